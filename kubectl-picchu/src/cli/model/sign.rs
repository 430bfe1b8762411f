//! `kubectl picchu model sign`

use anyhow::Result;

use super::flags::{RegistryArgs, private_key, unless_interrupted};
use crate::{
    cli::{
        exit::Exit,
        terminal::{self, PLAIN, Stream},
    },
    model::StoredModel,
};

/// Sign a model in a registry, with cosign
///
/// The password comes from COSIGN_PASSWORD, or from the terminal. Nothing goes to Sigstore's public
/// log. The line on standard output is the reference with the digest that was signed.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl picchu model sign example.org/models/wine:1.0 --key cosign.key"
)]
pub(in crate::cli) struct SignCommand {
    /// HOST/REPOSITORY[:TAG|@DIGEST]. With a tag, you sign whatever it names now
    #[arg(value_name = "REF")]
    reference: String,
    /// cosign's private key, or a URI that cosign takes
    #[arg(long, value_name = "FILE")]
    key: String,
    #[command(flatten)]
    registry: RegistryArgs,
}

impl SignCommand {
    pub(super) async fn run(self) -> Result<Exit> {
        let (location, key) = (self.registry.locate(&self.reference)?, private_key(&self.key)?);
        let sign = async {
            let model = StoredModel::open(&location, None, None).await?;
            model.sign(&key).await.map(|()| model.reference)
        };
        let reference = unless_interrupted(sign).await?;
        terminal::progress(&format!("{} signed", location.address));
        Stream::Out.line(&[(PLAIN, &reference)]);
        Ok(Exit::Done)
    }
}
