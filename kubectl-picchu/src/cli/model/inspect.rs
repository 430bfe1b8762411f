//! `kubectl picchu model inspect`

use std::collections::BTreeMap;

use anyhow::Result;
use indicatif::{HumanBytes, MultiProgress};
use picchu::{listed, model::MetadataField};
use serde::Serialize;

use super::{
    flags::{ReadArgs, unless_interrupted},
    report::{FileOutput, total_size},
};
use crate::{
    cli::{
        exit::Exit,
        terminal::{self, DocumentFormat, PLAIN, Stream},
    },
    model::StoredModel,
};

/// Show what a model is, where it came from, and its files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl picchu model inspect example.org/models/wine:1.0")]
pub(in crate::cli) struct InspectCommand {
    /// HOST/REPOSITORY[:TAG|@DIGEST], or oci:FOLDER[:TAG]
    #[arg(value_name = "REF")]
    reference: String,
    #[command(flatten)]
    read: ReadArgs,
    /// Print a document instead of tables
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<DocumentFormat>,
}

#[derive(Serialize)]
struct InspectOutput<'a> {
    reference: &'a str,
    digest: String,
    format: String,
    platforms: Vec<String>,
    /// Whether a signature was checked.
    verified: bool,
    /// The bytes of its files.
    size: u64,
    metadata: BTreeMap<String, &'a str>,
    annotations: BTreeMap<&'a str, &'a str>,
    files: Vec<FileOutput>,
}

pub(super) async fn read(
    args: &ReadArgs,
    reference: &str,
) -> Result<(StoredModel, Vec<FileOutput>)> {
    let model = args.open(reference).await?;
    let files = model.files(|_| false, None, &MultiProgress::new()).await?;
    Ok((model, files.iter().map(FileOutput::from).collect()))
}

impl InspectCommand {
    pub(super) async fn run(self) -> Result<Exit> {
        let (model, files) = unless_interrupted(read(&self.read, &self.reference)).await?;
        let output = InspectOutput {
            reference: &model.reference,
            digest: model.digest().qualified(),
            format: model.format.map_or("artifact".into(), |it| it.to_string()),
            platforms: model.platforms.iter().map(ToString::to_string).collect(),
            verified: self.read.verifies(),
            size: total_size(&files),
            metadata: model.metadata.fields().map(|(field, it)| (field.to_string(), it)).collect(),
            annotations: model.metadata.others().collect(),
            files,
        };
        match self.output {
            Some(format) => format.print(&output)?,
            None => print(&output, &model),
        }
        Ok(Exit::Done)
    }
}

fn print(output: &InspectOutput<'_>, StoredModel { metadata, .. }: &StoredModel) {
    let signature = if output.verified { "by the key" } else { "not checked; --key does that" };
    let image = [
        ("reference", output.reference.into()),
        ("packaged as", output.format.clone()),
        ("platforms", listed(&output.platforms)),
        ("signature", signature.into()),
        ("size", HumanBytes(output.size).to_string()),
    ];
    let fields = metadata.fields().map(|(field, value)| {
        let short = metadata
            .parameter_size()
            .filter(|it| field == MetadataField::Parameters && it != value);
        [format!("{field}:"), short.map_or(value.into(), |it| format!("{it} ({value})"))]
    });
    let image = image
        .into_iter()
        .filter(|(_, it)| !it.is_empty())
        .map(|(name, it)| [format!("{name}:"), it]);
    let others =
        metadata.others().map(|(key, value)| ["annotation:".into(), format!("{key}={value}")]);
    terminal::table(&Vec::from_iter(image.chain(fields).chain(others)));
    Stream::Out.line(&[(PLAIN, "")]);
    let files = output.files.iter().map(|FileOutput { path, size, digest }| {
        [
            path.clone(),
            HumanBytes(*size).to_string(),
            format!("{:.19}", digest.as_deref().unwrap_or_default()),
        ]
    });
    terminal::table(&Vec::from_iter(
        [["FILE", "SIZE", "DIGEST"].map(String::from)].into_iter().chain(files),
    ));
}
