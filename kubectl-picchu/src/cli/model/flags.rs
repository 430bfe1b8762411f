//! What the commands for images share.

use std::{
    env, fs,
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use console::Term;
use picchu::model::ModelFormat;
use strum::VariantNames;

use crate::{
    cli::drive::interruption,
    model::{CosignKey, ImageLocation, Platform, RegistryAccess, StoredModel},
};

#[derive(clap::Args)]
pub(super) struct RegistryArgs {
    /// Reach the registry without TLS
    #[arg(long)]
    pub plain_http: bool,
    /// Trust this certificate authority too, in PEM, for registries
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

impl RegistryArgs {
    pub(super) fn authorities(&self) -> Result<String> {
        let text = self.ca_file.as_ref().map(fs::read_to_string).transpose();
        Ok(text.context("cannot read --ca-file")?.unwrap_or_default())
    }

    pub(super) fn locate(&self, reference: &str) -> Result<ImageLocation> {
        let access = RegistryAccess::of_user(self.plain_http, self.authorities()?);
        Ok(ImageLocation { address: reference.parse().context("the reference")?, access })
    }
}

#[derive(clap::Args)]
pub(super) struct ReadArgs {
    /// Refuse an image that this key has not signed. It is cosign's public key, or a URI that cosign takes
    #[arg(long, value_name = "FILE")]
    key: Option<String>,
    /// The image to read from an index [default: linux/amd64, or else the first]
    #[arg(long, value_name = "OS/ARCH")]
    platform: Option<Platform>,
    #[command(flatten)]
    registry: RegistryArgs,
}

impl ReadArgs {
    pub(super) fn verifies(&self) -> bool {
        self.key.is_some()
    }

    pub(super) async fn open(&self, reference: &str) -> Result<StoredModel> {
        let (location, key) =
            (self.registry.locate(reference)?, public_key(self.key.as_deref(), "--key")?);
        StoredModel::open(&location, self.platform.clone(), key.as_ref()).await
    }
}

pub(super) fn public_key(name: Option<&str>, flag: &'static str) -> Result<Option<CosignKey>> {
    name.map(CosignKey::new).transpose().context(flag)
}

/// Someone at a terminal is asked for its password now, and not after a long push.
pub(super) fn private_key(name: &str) -> Result<CosignKey> {
    let key = CosignKey::new(name).context("--key")?;
    let is_remote = name.contains("://") && !name.starts_with("env://");
    let terminal = Term::stderr();
    let password = match env::var("COSIGN_PASSWORD") {
        Ok(password) => password,
        Err(_) if is_remote || !terminal.is_term() || !io::stdin().is_terminal() => String::new(),
        Err(_) => {
            terminal.write_str("Password of the key: ")?;
            terminal.read_secure_line().context("cannot read the password; set COSIGN_PASSWORD")?
        }
    };
    Ok(key.with_password(password))
}

pub(super) fn format() -> impl TypedValueParser<Value = ModelFormat> {
    PossibleValuesParser::new(ModelFormat::VARIANTS).try_map(|it| it.parse::<ModelFormat>())
}

/// Dropping the work removes its temporary files.
pub(super) fn unless_interrupted<T>(
    work: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    let work = Box::pin(work);
    async {
        tokio::select! {
            biased;
            _ = interruption() => bail!("interrupted; run it again"),
            done = work => done,
        }
    }
}
