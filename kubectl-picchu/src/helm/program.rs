//! The helm program, 3 or 4, and its command lines.

use std::{
    env, io,
    path::{Path, PathBuf},
    time::Duration,
};

use picchu::{
    ServiceAccount,
    helm::{
        DeployStep, HelmInput, ReleaseAddress, RenderInput, RollbackStep, without_quoted_objects,
    },
};
use picchu_engine::{Connection, RequestError};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::{charts, post_renderer, storage_proxy::StorageProxy};
use crate::process_runner::{self, ProcessOutput, ProcessRunner};

const WAY_OUT: &str = "install Helm 3.13 or newer, or 4 (https://helm.sh), or name it with --helm";
/// helm is short-lived, and by default spends a fifth of its CPU time on collecting garbage. The soft
/// limit keeps a large chart from taking five times its memory.
const COLLECTOR: [(&str, &str); 2] = [("GOGC", "400"), ("GOMEMLIMIT", "512MiB")];

pub(super) struct HelmProgram {
    program: PathBuf,
    is_four: bool,
    kubeconfig: PathBuf,
    process_runner: ProcessRunner,
}

impl HelmProgram {
    pub(super) async fn find(program: &Path, connection: &Connection) -> Result<Self, NoHelm> {
        let unprepared = |error: io::Error| NoHelm::NoFolder(error);
        let process_runner = ProcessRunner::open().map_err(unprepared)?;
        let kubeconfig = process_runner.keep(json!(connection.kubeconfig()).to_string().as_bytes());
        let mut helm = Self {
            program: program.into(),
            is_four: false,
            kubeconfig: kubeconfig.map_err(unprepared)?,
            process_runner,
        };
        let (mut command, name) = (helm.command(), program.display());
        command.args(["version", "--template={{.Version}}"]);
        let output = helm.process_runner.run(&mut command, b"", Duration::from_secs(30)).await;
        let output = output.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => NoHelm::NotFound(name.to_string()),
            _ => NoHelm::NotRun(name.to_string(), error),
        })?;
        let version = String::from_utf8_lossy(&output.out);
        helm.is_four = is_four(&version)
            .ok_or_else(|| NoHelm::Version(name.to_string(), version.trim().to_string()))?;
        Ok(helm)
    }

    /// The caller's repositories, plugins and settings play no part.
    fn command(&self) -> Command {
        let mut command = process_runner::command(&self.program, "HELM_", &[]);
        for home in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            command.env(home, self.process_runner.path().join(home));
        }
        command.env("HELM_DRIVER", "secret").env("KUBECONFIG", &self.kubeconfig);
        if COLLECTOR.iter().all(|(name, _)| env::var_os(name).is_none()) {
            command.envs(COLLECTOR);
        }
        command
    }

    /// `connection` acts as `identity`.
    pub(super) fn on<'a>(
        &'a self,
        release: &'a ReleaseAddress,
        (connection, identity): (&'a Connection, Option<&'a ServiceAccount>),
        timeout: Duration,
    ) -> HelmCall<'a> {
        HelmCall { helm: self, release, connection, identity, timeout }
    }
}

/// `None` for a version that will not do: 3.13 brought `--labels`. Distributions add suffixes, and some
/// leave out the third number.
fn is_four(version: &str) -> Option<bool> {
    let mut numbers =
        version.trim().strip_prefix('v')?.split(['.', '-', '+']).map(str::parse::<u32>);
    match (numbers.next()?.ok()?, numbers.next()?.ok()?) {
        (3, 13..) => Some(false),
        (4, _) => Some(true),
        _ => None,
    }
}

/// What templates may ask about the cluster.
pub(super) struct Capabilities {
    pub version: String,
    /// Each as `GROUP/VERSION`, and as `GROUP/VERSION/KIND`.
    pub kinds: Vec<String>,
}

/// helm, aimed at one release.
pub(super) struct HelmCall<'a> {
    helm: &'a HelmProgram,
    pub release: &'a ReleaseAddress,
    pub connection: &'a Connection,
    pub identity: Option<&'a ServiceAccount>,
    timeout: Duration,
}

impl HelmCall<'_> {
    pub(super) async fn deploy(&self, deployment: &DeployStep) -> io::Result<ProcessOutput> {
        let DeployStep { rendering, marks, server_side, replaces, wait, .. } = deployment;
        let labels: Vec<_> =
            marks.labels().iter().map(|(key, value)| format!("{key}={value}")).collect();
        let mut flags = vec![format!("--labels={}", labels.join(","))];
        flags.extend(self.method(*server_side, *wait));
        if rendering.installs {
            flags.extend((marks.revision > 1).then(|| "--replace".into()));
        } else {
            flags.push(format!("--history-max={}", deployment.max_history));
        }
        flags.extend(
            replaces.then(|| if self.helm.is_four { "--force-replace" } else { "--force" }.into()),
        );
        self.install_or_upgrade(flags, rendering).await
    }

    /// Prints the release as JSON, and changes nothing.
    pub(super) async fn dry_run(&self, rendering: &RenderInput) -> io::Result<ProcessOutput> {
        self.install_or_upgrade(vec!["--dry-run=server".into(), "--output=json".into()], rendering)
            .await
    }

    /// Prints the manifest. It needs none of the chart's kinds in the cluster.
    pub(super) async fn template(
        &self,
        rendering: &RenderInput,
        Capabilities { version, kinds }: &Capabilities,
        with_crds: bool,
    ) -> io::Result<ProcessOutput> {
        let mut flags = Vec::from_iter(kinds.iter().map(|kind| format!("--api-versions={kind}")));
        flags.extend([format!("--kube-version={version}"), format!("--include-crds={with_crds}")]);
        flags.push(format!("--is-upgrade={}", !rendering.installs));
        // It lets `lookup` see the cluster. Helm 4 would then ask for the kinds too.
        flags.extend((!self.helm.is_four).then(|| "--dry-run=server".into()));
        self.with_chart("template", flags, rendering).await
    }

    async fn install_or_upgrade(
        &self,
        mut flags: Vec<String>,
        rendering: &RenderInput,
    ) -> io::Result<ProcessOutput> {
        // Given no values, an upgrade would otherwise keep the old ones.
        flags.extend((!rendering.installs).then(|| "--reset-values".into()));
        flags.push("--skip-crds".into());
        self.with_chart(if rendering.installs { "install" } else { "upgrade" }, flags, rendering)
            .await
    }

    async fn with_chart(
        &self,
        verb: &str,
        mut flags: Vec<String>,
        RenderInput { chart, values, kustomizations, .. }: &RenderInput,
    ) -> io::Result<ProcessOutput> {
        let HelmInput { document, settings } = values.input();
        flags.push("--values=-".into());
        flags.extend(settings.iter().map(|setting| format!("--set={setting}")));
        let folder = self.helm.process_runner.scratch_folder()?;
        let path = if chart.was_folder {
            charts::unpack(&chart.archive, folder.path())?
        } else {
            chart.archive.clone()
        };
        if !kustomizations.is_empty() {
            flags.extend(post_renderer::prepare(folder.path(), kustomizations, self.helm.is_four)?);
        }
        let mut command = self.command(verb, &flags);
        command.envs((!kustomizations.is_empty()).then(|| ("HELM_PLUGINS", folder.path())));
        self.run(command.arg(path), document.as_bytes()).await
    }

    pub(super) async fn test(&self) -> io::Result<ProcessOutput> {
        self.run(&mut self.command("test", &[]), b"").await
    }

    pub(super) async fn roll_back(&self, rollback: &RollbackStep) -> io::Result<ProcessOutput> {
        let mut flags = self.method(rollback.server_side, rollback.wait);
        flags.push(format!("--history-max={}", rollback.max_history));
        self.run(self.command("rollback", &flags).arg(rollback.to.to_string()), b"").await
    }

    pub(super) async fn uninstall(&self, hooks: bool) -> io::Result<ProcessOutput> {
        let flags = ["--keep-history".into(), format!("--no-hooks={}", !hooks)];
        self.run(&mut self.command("uninstall", &flags), b"").await
    }

    /// As with Helm 3, the chart wins a field that somebody else has changed.
    fn method(&self, server_side: bool, wait: bool) -> Vec<String> {
        let mut flags = vec![];
        if self.helm.is_four {
            flags.push(format!("--server-side={server_side}"));
            // Even as false, it is refused beside --force-replace.
            flags.extend(server_side.then(|| "--force-conflicts".into()));
        }
        if wait {
            let flag = if self.helm.is_four { "--wait=watcher" } else { "--wait" };
            flags.extend([flag.into(), "--wait-for-jobs".into()]);
        }
        flags
    }

    fn command(&self, verb: &str, flags: &[String]) -> Command {
        let mut command = self.helm.command();
        command.arg(verb).arg(format!("--namespace={}", self.release.namespace));
        let account = self.identity.filter(|_| !self.needs_proxy());
        command.args(account.map(|account| format!("--kube-as-user={account}")));
        command.arg(format!("--timeout={}ms", self.timeout.as_millis())).args(flags);
        command.args(["--", &self.release.name]);
        command
    }

    fn needs_proxy(&self) -> bool {
        self.release.storage != self.release.namespace
    }

    /// Helm's own limit is for each hook and each wait, and not for the whole.
    async fn run(&self, command: &mut Command, input: &[u8]) -> io::Result<ProcessOutput> {
        let limit = self.timeout.saturating_mul(3).saturating_add(Duration::from_mins(2));
        let runner = &self.helm.process_runner;
        if !self.needs_proxy() {
            return runner.run(command, input, limit).await;
        }
        let (proxy, folder) =
            (StorageProxy::start(self.connection, self.release).await?, runner.scratch_folder()?);
        let mut kubeconfig = NamedTempFile::new_in(&folder)?;
        serde_json::to_writer(&mut kubeconfig, &proxy.kubeconfig())?;
        // Its cache is named after the server, which is another each time.
        command.env("KUBECONFIG", kubeconfig.path()).env("KUBECACHEDIR", folder.path());
        runner.run(command, input, limit).await
    }
}

/// Helm's warnings come before its error.
pub(super) fn success(output: io::Result<ProcessOutput>) -> Result<ProcessOutput, RequestError> {
    let output =
        output.map_err(|error| RequestError::Failed(format!("helm did not finish: {error}")))?;
    if output.succeeded {
        return Ok(output);
    }
    let lines = format!("\n{}", output.err);
    let error = lines.split_once("\nError: ").map_or(&*output.err, |(_, error)| error);
    Err(RequestError::Failed(without_quoted_objects(if error.is_empty() {
        "helm was killed"
    } else {
        error
    })))
}

#[derive(Debug, thiserror::Error)]
pub(super) enum NoHelm {
    #[error("cannot make a private folder for helm: {0}")]
    NoFolder(io::Error),
    #[error("cannot find {0}; {WAY_OUT}")]
    NotFound(String),
    #[error("cannot run {0}: {1}; {WAY_OUT}")]
    NotRun(String, io::Error),
    #[error("{0} gives its version as {1:.40?}; {WAY_OUT}")]
    Version(String, String),
}

#[cfg(test)]
mod tests {
    #[test]
    fn helm_is_known_by_its_first_two_numbers() {
        let cases = [
            ("v3.13.0-rc.1", Some(false)),
            ("v3.14+unreleased", Some(false)),
            ("v4.2.0+conda-forge\n", Some(true)),
            ("v3.12.3", None),
            ("v5.0.0", None),
            ("Client: v2.17.0", None),
        ];
        for (version, expected) in cases {
            assert_eq!(super::is_four(version), expected, "{version}");
        }
    }
}
