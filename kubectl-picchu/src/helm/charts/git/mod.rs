//! Checking out one commit and its submodules, within limits: a few kilobytes of git objects can
//! stand for gigabytes of files.

mod environment;

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use picchu::helm::{GitRef, GitRemote};

use self::environment::GitEnvironment;
use super::{Credentials, error::ChartError, hosts::LONGEST_EXCHANGE};
use crate::process_runner::{self, ProcessOutput, ProcessRunner};

/// These belong to git's installation, and not to the caller's identity.
const INHERITED: [&str; 3] = ["GIT_EXEC_PATH", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH"];
/// Of the download, and of the files.
const LARGEST_MIB: u64 = 200;
const MOST_FILES: usize = 100_000;
const MOST_SUBMODULES: usize = 50;
/// Room for the names of that many files.
const LARGEST_LISTING_MIB: u64 = 20;

pub(super) struct Checkout {
    _process_runner: ProcessRunner,
    tree: PathBuf,
}

/// A commit that is still to be checked out.
struct PendingCheckout {
    folder: PathBuf,
    address: String,
    at: String,
}

struct GitClient<'a> {
    process_runner: &'a ProcessRunner,
    variables: Vec<(String, String)>,
    bytes: u64,
    files: usize,
}

impl Checkout {
    pub(super) async fn make(
        remote: &GitRemote,
        at: &GitRef,
        credentials: &Credentials,
    ) -> Result<Arc<Self>, ChartError> {
        let process_runner =
            ProcessRunner::open().map_err(|error| ChartError::NoFolder(error.to_string()))?;
        let tree = process_runner.path().join("tree");
        let top = PendingCheckout {
            folder: tree.clone(),
            address: remote.address.clone(),
            at: at.0.clone(),
        };
        let fill = async {
            let variables = GitEnvironment(&process_runner).variables(remote, credentials)?;
            GitClient { process_runner: &process_runner, variables, bytes: 0, files: 0 }
                .fill(top)
                .await
        };
        fill.await.map_err(ChartError::read)?;
        Ok(Self { _process_runner: process_runner, tree }.into())
    }

    pub(super) fn path(&self) -> &Path {
        &self.tree
    }
}

impl GitClient<'_> {
    async fn fill(mut self, top: PendingCheckout) -> io::Result<()> {
        fs::create_dir(&top.folder)?;
        let mut pending = vec![top];
        for _ in 0..=MOST_SUBMODULES {
            let Some(next) = pending.pop() else { return Ok(()) };
            pending.extend(self.check_out(&next).await?);
        }
        if pending.is_empty() {
            Ok(())
        } else {
            Err(over(&format!("{MOST_SUBMODULES} submodules")))
        }
    }

    /// Gives its submodules. `git submodule update` would check them out uncounted.
    async fn check_out(
        &mut self,
        PendingCheckout { folder, address, at }: &PendingCheckout,
    ) -> io::Result<Vec<PendingCheckout>> {
        let is_sha256 = at.len() == 64 && !at.contains('/');
        let format = if is_sha256 { "--object-format=sha256" } else { "--object-format=sha1" };
        self.run(folder, &["init", "--quiet", "--template=", format]).await?;
        // A submodule's address may be relative to this one.
        self.run(folder, &["remote", "add", "--", "origin", address]).await?;
        self.run(folder, &["fetch", "--quiet", "--depth=1", "--no-tags", "origin", at]).await?;
        let commits = self.count(folder).await?;
        self.run(folder, &["checkout", "--quiet", "--detach", "FETCH_HEAD"]).await?;
        if commits.is_empty() || !folder.join(".gitmodules").is_file() {
            return Ok(vec![]);
        }
        self.run(folder, &["submodule", "--quiet", "init"]).await?;
        let declared = self.config(folder, "--file=.gitmodules").await?;
        let (resolved, mut submodules) = (self.config(folder, "--local").await?, vec![]);
        for (key, path) in &declared {
            let Some((module, at)) = key.strip_suffix(".path").zip(commits.get(path)) else {
                continue;
            };
            let setting = |name| resolved.get(&format!("{module}.{name}"));
            let is_skipped = setting("update").is_some_and(|it| it == "none");
            let Some(address) = setting("url").filter(|_| !is_skipped) else { continue };
            // Where names ignore case, a link of the same name could stand in its place.
            let place = folder.canonicalize()?.join(path);
            if place.canonicalize()? != place {
                return Err(io::Error::other(format!("the submodule {path:?} is behind a link")));
            }
            submodules.push(PendingCheckout {
                folder: place,
                address: address.clone(),
                at: at.clone(),
            });
        }
        Ok(submodules)
    }

    /// Counts what a checkout would write, and gives the commit of each submodule by its path.
    async fn count(&mut self, folder: &Path) -> io::Result<HashMap<String, String>> {
        let list = ["ls-tree", "-r", "-t", "-l", "-z", "FETCH_HEAD"];
        let output = self.limited(folder, &list, LARGEST_LISTING_MIB).await?;
        let mut commits = HashMap::new();
        for line in String::from_utf8_lossy(&output.out).split_terminator('\0') {
            let (about, path) = line.split_once('\t').unwrap_or_default();
            if let [_, kind, id, size] = Vec::from_iter(about.split_whitespace())[..] {
                self.bytes = self.bytes.saturating_add(size.parse().unwrap_or(0));
                commits.extend((kind == "commit").then(|| (path.into(), id.into())));
            }
            self.files += 1;
        }
        if self.bytes > LARGEST_MIB << 20 {
            return Err(over(&format!("{LARGEST_MIB} MiB")));
        }
        if self.files > MOST_FILES || output.out.len() as u64 >= LARGEST_LISTING_MIB << 20 {
            return Err(over(&format!("{MOST_FILES} files")));
        }
        success(output).map(|_| commits)
    }

    async fn config(&self, folder: &Path, file: &str) -> io::Result<HashMap<String, String>> {
        let listed =
            self.run(folder, &["config", file, "--no-includes", "--null", "--list"]).await?;
        let listed = String::from_utf8_lossy(&listed);
        let settings = listed.split('\0').filter_map(|it| it.split_once('\n'));
        Ok(settings.map(|(key, value)| (key.into(), value.into())).collect())
    }

    async fn run(&self, folder: &Path, arguments: &[&str]) -> io::Result<Vec<u8>> {
        success(self.limited(folder, arguments, LARGEST_MIB).await?)
    }

    /// git may write no file larger than so many MiB, and has 256 MiB of memory.
    async fn limited(
        &self,
        folder: &Path,
        arguments: &[&str],
        mebibytes: u64,
    ) -> io::Result<ProcessOutput> {
        let mut git =
            process_runner::command(if cfg!(unix) { "/bin/sh" } else { "git" }, "GIT_", &INHERITED);
        if cfg!(unix) {
            let blocks = mebibytes << 11;
            let limits = format!("ulimit -c 0; ulimit -f {blocks}; ulimit -d 262144; trap '' XFSZ");
            git.args(["-c", &format!(r#"{{ {limits}; }} 2>/dev/null; exec git "$@""#), "sh"]);
        }
        git.env_remove("SSH_ASKPASS")
            .env_remove("SSH_AUTH_SOCK")
            .envs(self.variables.iter().cloned());
        git.current_dir(folder).args(arguments);
        self.process_runner.run(&mut git, b"", LONGEST_EXCHANGE).await
    }
}

fn over(limit: &str) -> io::Error {
    io::Error::other(format!(
        "the checkout passes the limit of {limit}; publish the chart as an archive, or keep it in a smaller repository"
    ))
}

fn success(output: ProcessOutput) -> io::Result<Vec<u8>> {
    match &output.err {
        _ if output.succeeded => Ok(output.out),
        err if ["File too large", "Out of memory"].iter().any(|it| err.contains(it)) => {
            Err(over(&format!("{LARGEST_MIB} MiB")))
        }
        err => Err(io::Error::other(explain(err))),
    }
}

/// The first line names the cause, and the rest is general advice.
fn explain(complaint: &str) -> String {
    const CAUSES: [(&str, &str); 4] = [
        ("exec: git: not found", "git is not on the PATH; install git 2.32 or newer"),
        (
            "could not read Username",
            "the server wants a login; name a Secret with user and accessToken in secretRef",
        ),
        (
            "Host key verification failed",
            "the host's key is not known; put it under knownHosts in a ConfigMap, and name that in configMapRef",
        ),
        (
            "Permission denied (publickey",
            "the server refused the key; check sshKey and passphrase in the Secret of secretRef",
        ),
    ];
    match CAUSES.iter().find(|(sign, _)| complaint.contains(sign)) {
        Some((_, cause)) => (*cause).into(),
        None => format!(
            "git: {}",
            complaint.lines().next().unwrap_or("it failed").trim_start_matches("fatal: ")
        ),
    }
}
