//! What the commands for images share.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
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
            (self.registry.locate(reference)?, key(self.key.as_deref(), "--key")?);
        StoredModel::open(&location, self.platform.clone(), key.as_ref()).await
    }
}

pub(super) fn key(name: Option<&str>, flag: &'static str) -> Result<Option<CosignKey>> {
    name.map(CosignKey::new).transpose().context(flag)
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
            _ = interruption() => bail!("interrupted; run it again, and what has been written is skipped"),
            done = work => done,
        }
    }
}
