//! Running helm, git and cosign, so that neither they nor their credentials outlive picchu.

use std::{
    fs::File,
    io::{self, Seek, Write},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
    time::timeout,
};

use crate::private_folder::PrivateFolder;

/// How long a program has to record that it was stopped.
const GRACE: Duration = Duration::from_secs(10);

const LARGEST_OUTPUT_MIB: u64 = 64;

/// A private folder, and the programs that work in it.
pub(crate) struct ProcessRunner {
    folder: PrivateFolder,
    #[cfg(unix)]
    process_group: Option<i32>,
}

/// What a program said.
pub(crate) struct ProcessOutput {
    pub succeeded: bool,
    pub out: Vec<u8>,
    pub err: String,
}

impl ProcessOutput {
    /// The line in which helm or cosign says why it has failed, without their warnings.
    pub(crate) fn complaint(&self) -> &str {
        let error = self.err.lines().find_map(|it| it.strip_prefix("Error: "));
        error.or(self.err.lines().last()).unwrap_or("it ended without a word")
    }
}

impl ProcessRunner {
    pub(crate) fn open() -> io::Result<Self> {
        let folder = PrivateFolder::new()?;
        Ok(Self {
            #[cfg(unix)]
            process_group: Some(folder.process_group().unwrap_or(0)),
            folder,
        })
    }

    /// Its programs stay in picchu's process group, so they may ask something on the terminal. If
    /// picchu is killed outright, they go on without their folder.
    pub(crate) fn in_foreground() -> io::Result<Self> {
        Ok(Self {
            folder: PrivateFolder::new()?,
            #[cfg(unix)]
            process_group: None,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A folder for one job.
    pub(crate) fn scratch_folder(&self) -> io::Result<TempDir> {
        TempDir::new_in(self.path())
    }

    /// Writes a file that only this user can read, as ssh and helm demand of credentials.
    pub(crate) fn keep(&self, content: &[u8]) -> io::Result<PathBuf> {
        let (mut file, path) = tempfile::NamedTempFile::new_in(self.path())?.keep()?;
        file.write_all(content).map(|()| path)
    }

    /// Output goes to unnamed files. A pipe would kill a program that has yet to record its failure,
    /// once picchu is gone.
    pub(crate) async fn run(
        &self,
        command: &mut Command,
        input: &[u8],
        limit: Duration,
    ) -> io::Result<ProcessOutput> {
        let (out, err) = (tempfile::tempfile_in(self.path())?, tempfile::tempfile_in(self.path())?);
        command.stdin(Stdio::piped()).stdout(out.try_clone()?).stderr(err.try_clone()?);
        #[cfg(unix)]
        if let Some(group) = self.process_group {
            command.process_group(group);
        }
        let mut running = RunningProcess(command.spawn()?);
        let work = async {
            if let Some(mut stdin) = running.0.stdin.take() {
                // A program that fails early does not read it, and says why.
                let _ = stdin.write_all(input).await;
            }
            running.0.wait().await
        };
        let Ok(status) = timeout(limit, work).await else {
            running.stop();
            if timeout(GRACE, running.0.wait()).await.is_err() {
                running.0.kill().await?;
            }
            return Err(io::Error::other(format!("it was stopped after {limit:?}")));
        };
        let (succeeded, err) =
            (status?.success(), String::from_utf8_lossy(&contents(err)?).trim().into());
        Ok(ProcessOutput { succeeded, out: contents(out)?, err })
    }
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    file.rewind()?;
    crate::files::read_within(file, LARGEST_OUTPUT_MIB)
}

struct RunningProcess(Child);

impl RunningProcess {
    /// On SIGTERM, helm marks its revision as failed. SIGKILL would leave it pending.
    #[cfg(unix)]
    fn stop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process};
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process(pid, Signal::TERM);
        }
    }

    #[cfg(not(unix))]
    fn stop(&mut self) {
        let _ = self.0.start_kill();
    }
}

impl Drop for RunningProcess {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A command that inherits no variable whose name starts with `prefix`, other than the `spared`.
pub(crate) fn command(program: impl AsRef<Path>, prefix: &str, spared: &[&str]) -> Command {
    let mut command = Command::new(program.as_ref());
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if name.starts_with(prefix) && !spared.contains(&&*name) {
            command.env_remove(name);
        }
    }
    command
}
