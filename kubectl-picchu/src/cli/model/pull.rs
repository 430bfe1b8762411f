//! `kubectl picchu model pull`

use std::path::PathBuf;

use anyhow::Result;
use indicatif::{HumanBytes, MultiProgress};
use picchu::counted;
use serde::Serialize;

use super::flags::{ReadArgs, unless_interrupted};
use crate::{
    cli::{
        exit::Exit,
        terminal::{self, DocumentFormat, PLAIN, Stream},
    },
    model::{PullTarget, Pulled},
};

/// Write a model's files into a folder
///
/// Every file is checked against its digest, and none appears before all are whole. Files that are
/// there already are not downloaded. The line on standard output is the reference with its digest.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl picchu model pull example.org/models/wine:1.0 --to ./wine --key cosign.pub"
)]
pub(in crate::cli) struct PullCommand {
    /// HOST/REPOSITORY[:TAG|@DIGEST], or oci:FOLDER[:TAG]
    #[arg(value_name = "REF")]
    reference: String,
    /// The folder. It is made if it is not there
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// Replace files that are there with other content
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    read: ReadArgs,
    /// Print a document instead of the reference
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<DocumentFormat>,
}

#[derive(Serialize)]
struct PullOutput {
    reference: String,
    /// Whether a signature was checked.
    verified: bool,
    #[serde(flatten)]
    pulled: Pulled,
}

impl PullCommand {
    pub(super) async fn run(self) -> Result<Exit> {
        let target = PullTarget {
            folder: &self.to,
            overwrite: self.overwrite,
            progress: &MultiProgress::new(),
        };
        let pull = async {
            let model = self.read.open(&self.reference).await?;
            let pulled = target.pull(&model).await?;
            Ok(PullOutput { reference: model.reference, verified: self.read.verifies(), pulled })
        };
        let output = unless_interrupted(pull).await?;
        if let Some(format) = self.output {
            return format.print(&output).map(|()| Exit::Done);
        }
        let PullOutput { reference, verified, pulled: Pulled { files, size, written } } = output;
        terminal::progress(&format!(
            "{} pulled into {}: {}, of which {} was new. {}",
            counted(files, "file", "files"),
            self.to.display(),
            HumanBytes(size),
            HumanBytes(written),
            if verified {
                "It is signed by the key"
            } else {
                "No signature was checked; --key does that"
            }
        ));
        Stream::Out.line(&[(PLAIN, &reference)]);
        Ok(Exit::Done)
    }
}
