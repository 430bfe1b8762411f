//! Checking who has signed a chart. helm and cosign do the cryptography.

use std::{collections::BTreeMap, fs, io, path::Path, time::Duration};

use picchu::{
    docker_config::RegistryLogin,
    helm::{ChartMetadata, SignatureKind},
};
use tokio::process::Command;
use url::Url;

use super::{Credentials, error::ChartError};
use crate::{
    cosign::{RegistryFlags, has_signature},
    process_runner::{self, ProcessRunner},
};

const TIME_LIMIT: Duration = Duration::from_mins(2);
pub(super) const LARGEST_PROVENANCE: u64 = 1 << 20;

/// The public keys of which one must have signed a chart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::helm) struct TrustedKeys {
    pub(super) kind: SignatureKind,
    keys: Vec<Vec<u8>>,
}

impl TrustedKeys {
    pub(in crate::helm) fn read(
        kind: SignatureKind,
        secret: &BTreeMap<String, Vec<u8>>,
    ) -> Result<Self, ChartError> {
        let ending = match kind {
            SignatureKind::Provenance => ".gpg",
            SignatureKind::Cosign => ".pub",
        };
        let keys = Vec::from_iter(
            secret.iter().filter(|(name, _)| name.ends_with(ending)).map(|(_, key)| key.clone()),
        );
        if keys.is_empty() { Err(ChartError::NoKeys(ending)) } else { Ok(Self { kind, keys }) }
    }

    pub(super) async fn check_provenance(
        &self,
        helm: &Path,
        chart: &ChartMetadata,
        archive: &[u8],
        provenance: &[u8],
    ) -> Result<(), ChartError> {
        // The signed text names the file as `helm package` wrote it.
        let name = format!("{}-{}.tgz", chart.name, chart.version).replace(['/', '\\'], "_");
        self.any_key(helm, "HELM_", |command, folder| {
            fs::write(folder.join(&name), archive)?;
            fs::write(folder.join(format!("{name}.prov")), provenance)?;
            command.args(["verify", "--keyring=key", "--", &name]);
            Ok(())
        })
        .await
    }

    /// `image` is `HOST/PATH@DIGEST`, in the registry at `url`. As in Flux, a key needs no entry in a transparency log.
    pub(super) async fn check_cosign(
        &self,
        image: &str,
        (url, plain_http): (&Url, bool),
        credentials: &Credentials,
    ) -> Result<(), ChartError> {
        self.any_key("cosign".as_ref(), "COSIGN_", |command, folder| {
            command.args(["verify", "--key=key", "--insecure-ignore-tlog", "--output=json"]);
            command.args(credentials.insecure.then_some("--allow-insecure-registry"));
            let login = credentials.basic(url).map(|(user, it)| RegistryLogin::Basic(user, it));
            let (server, authorities) = (url.authority(), &credentials.authorities);
            RegistryFlags { server, login, plain_http, authorities }.add_to(command, folder)?;
            command.args(["--", image]);
            Ok(())
        })
        .await
    }

    /// Runs `program` in a private folder that has a key in the file `key`, until it succeeds with one.
    async fn any_key(
        &self,
        program: &Path,
        variables: &str,
        prepare: impl Fn(&mut Command, &Path) -> io::Result<()>,
    ) -> Result<(), ChartError> {
        let unrun = |error: io::Error| {
            ChartError::NoVerifier(program.display().to_string(), error.to_string())
        };
        let (runner, mut complaint) = (ProcessRunner::open().map_err(unrun)?, String::new());
        // A path that is relative would be looked for in that folder.
        let program = &if program.components().count() > 1 {
            std::path::absolute(program).map_err(unrun)?
        } else {
            program.into()
        };
        for key in &self.keys {
            let mut command = process_runner::command(program, variables, &[]);
            fs::write(runner.path().join("key"), key)
                .and_then(|()| prepare(&mut command, runner.path()))
                .map_err(unrun)?;
            command.current_dir(runner.path()).env("HOME", runner.path());
            let output = runner.run(&mut command, b"", TIME_LIMIT).await.map_err(unrun)?;
            complaint = match self.kind {
                _ if !output.succeeded => output.complaint().into(),
                SignatureKind::Cosign if !has_signature(&output.out) => {
                    "the key has only attested something about it".into()
                }
                SignatureKind::Cosign | SignatureKind::Provenance => return Ok(()),
            };
        }
        Err(ChartError::Unsigned(complaint))
    }
}
