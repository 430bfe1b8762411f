//! Signing an image and checking its signature. cosign does the cryptography.

use std::{env, fs::File, io::ErrorKind, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use picchu::Digest;
use picchu_engine::Refusal;
use tokio::process::Command;

use super::AttachedSignatures;
use crate::{
    cosign::has_signature,
    files::read_within,
    model::store::{ImageStore, ModelRepository},
    process_runner::ProcessRunner,
};

const KEY_VARIABLE: &str = "PICCHU_COSIGN_KEY";
const FORM_VARIABLE: &str = "COSIGN_NEW_BUNDLE_FORMAT";
const TIME_LIMIT: Duration = Duration::from_mins(5);

/// A key's file, or a URI that cosign takes, such as `awskms://` or `env://`.
#[derive(Clone)]
pub(crate) struct CosignKey {
    uri: String,
    /// The file is read once, since it may be a pipe.
    pem: String,
    password: String,
}

/// What cosign has said of a failure.
struct Complaint(String);

impl CosignKey {
    /// The text is not repeated, since someone may have given the key itself.
    pub(crate) fn new(name: &str) -> Result<Self> {
        if name.contains("://") {
            return Ok(Self { uri: name.into(), pem: String::new(), password: String::new() });
        }
        let pem = File::open(name).and_then(|it| read_within(it, 1));
        let pem = pem.context("cannot read the key; name its file, or a URI that cosign takes")?;
        let pem = String::from_utf8_lossy(&pem).into_owned();
        ensure!(
            pem.contains("-----BEGIN "),
            "it is no key in PEM; make one with cosign generate-key-pair"
        );
        Ok(Self { uri: format!("env://{KEY_VARIABLE}"), pem, password: String::new() })
    }

    /// For a private key.
    pub(crate) fn with_password(self, password: String) -> Self {
        Self { password, ..self }
    }

    /// Finds a wrong password before a long push does.
    pub(in crate::model) async fn check_for(&self, store: &ImageStore) -> Result<()> {
        registry_of(store)?;
        run(&runner()?, &mut self.command("public-key"))
            .await?
            .map(drop)
            .map_err(Complaint::of_signing)
    }

    /// Nothing goes to Sigstore's public log, which would show the image's digest to everyone.
    pub(in crate::model) async fn sign(&self, store: &ImageStore, digest: Digest) -> Result<()> {
        let mut command = self.command("sign");
        // cosign 2 lacks the flag for this, and ignores the variable.
        command.env("COSIGN_USE_SIGNING_CONFIG", "false").args([
            "--tlog-upload=false",
            "--yes",
            "--recursive",
        ]);
        if env::var_os(FORM_VARIABLE).is_none()
            && AttachedSignatures::find(store, digest).await?.would_be_hidden()
        {
            command.env(FORM_VARIABLE, "false");
        }
        run_on(command, store, digest).await?.map(drop).map_err(Complaint::of_signing)
    }

    /// A signature of either form will do.
    pub(in crate::model) async fn verify(&self, store: &ImageStore, digest: Digest) -> Result<()> {
        let (mut complaints, mut is_attested) = (vec![], false);
        for is_bundle in ["true", "false"] {
            let mut command = self.command("verify");
            command.env(FORM_VARIABLE, is_bundle).args(["--insecure-ignore-tlog", "--output=json"]);
            match run_on(command, store, digest).await? {
                Ok(printed) if has_signature(&printed) => return Ok(()),
                Ok(_) => is_attested = true,
                Err(Complaint(text)) => complaints.push(text),
            }
        }
        let says = |words: &str| complaints.iter().any(|it| it.contains(words));
        let why = if is_attested {
            "this key has only attested something about it, which is no signature; add one with model sign"
        } else if says("no matching signatures") || says("no matching attestations") {
            "none of its signatures is by this key; check the key, and who has pushed the image"
        } else if says("no signatures found") {
            "it has no signature that cosign finds; add one with model sign, or install cosign 3 if that has signed it"
        } else {
            bail!(
                "cosign cannot check the signature: {:.400}",
                complaints.pop().unwrap_or_default()
            )
        };
        Err(Refusal(why.into()).into())
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new("cosign");
        command
            .arg(verb)
            .arg(format!("--key={}", self.uri))
            .env(KEY_VARIABLE, &self.pem)
            .env("COSIGN_PASSWORD", &self.password);
        command
    }
}

impl Complaint {
    fn of_signing(self) -> anyhow::Error {
        if self.0.contains("decryption failed") {
            return Refusal(
                "the key's password is wrong or missing; type it, or set COSIGN_PASSWORD".into(),
            )
            .into();
        }
        anyhow!("cosign cannot sign with the key: {:.400}", self.0)
    }
}

fn registry_of(store: &ImageStore) -> Result<&ModelRepository> {
    store.registry().context("cosign keeps signatures in a registry, and this is a folder")
}

async fn run_on(
    mut command: Command,
    store: &ImageStore,
    digest: Digest,
) -> Result<Result<Vec<u8>, Complaint>> {
    let (registry, runner) = (registry_of(store)?, runner()?);
    registry.cosign_flags().add_to(&mut command, runner.path())?;
    let outcome = run(&runner, command.arg("--").arg(registry.image(digest))).await?;
    Ok(outcome.map_err(|Complaint(text)| Complaint(registry.redact(&text))))
}

/// The credential helper of a key in a KMS may ask for a second factor.
fn runner() -> Result<ProcessRunner> {
    ProcessRunner::in_foreground().context("cannot make a folder in TMPDIR")
}

/// Gives what it has printed.
async fn run(runner: &ProcessRunner, command: &mut Command) -> Result<Result<Vec<u8>, Complaint>> {
    let output =
        runner.run(command, b"", TIME_LIMIT).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("cannot run cosign; install version 2 or newer"),
            _ => anyhow!("cannot run cosign: {error}"),
        })?;
    Ok(if output.succeeded { Ok(output.out) } else { Err(Complaint(output.complaint().into())) })
}
