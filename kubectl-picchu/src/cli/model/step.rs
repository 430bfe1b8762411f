//! `kubectl picchu model step`: what a run's containers start.

use std::path::PathBuf;

use picchu::model::{ModelFormat, files};

use super::{
    flags::{format, unless_interrupted},
    report::announce,
};
use crate::{
    cli::{exit::Exit, terminal},
    model::{Packaged, steps},
};

/// The steps of a run, for use inside its pod
#[derive(clap::Subcommand)]
pub(in crate::cli) enum StepCommand {
    /// Download and unpack the model into the working directory
    Setup {
        /// The folder of the run's Secret
        #[arg(default_value = files::SECRET)]
        secret: PathBuf,
    },
    /// Be a built-in packager
    Pack {
        #[arg(value_parser = format())]
        format: ModelFormat,
        /// The model's folder
        model: PathBuf,
        /// The path of mp.json
        input: PathBuf,
    },
    /// Report result.json
    Result,
}

impl StepCommand {
    pub(super) async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Setup { secret } => {
                terminal::progress(
                    &unless_interrupted(steps::setup(&secret, terminal::progress)).await?,
                );
            }
            Self::Pack { format, model, input } => {
                let packed = steps::pack(format, &model, &input, terminal::progress);
                announce(&Packaged { usage: None, ..unless_interrupted(packed).await? });
            }
            Self::Result => {
                for (name, value) in steps::result()? {
                    terminal::progress(&format!("{name}: {value}"));
                }
            }
        }
        Ok(Exit::Done)
    }
}
