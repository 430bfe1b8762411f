//! `kubectl picchu model diff`

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use indicatif::HumanBytes;
use picchu::model::MetadataField;
use serde::Serialize;

use super::{
    flags::{ReadArgs, unless_interrupted},
    inspect::read,
    report::FileOutput,
};
use crate::{
    cli::{
        exit::Exit,
        terminal::{self, BAD, DOUBTFUL, DocumentFormat, GOOD, Stream},
    },
    model::StoredModel,
};

/// Compare the metadata and the files of two models
///
/// The exit status is 1 if they differ. The same model in two formats does not.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl picchu model diff example.org/models/wine:1.0 example.org/models/wine:1.1"
)]
pub(in crate::cli) struct DiffCommand {
    /// HOST/REPOSITORY[:TAG|@DIGEST], or oci:FOLDER[:TAG]
    #[arg(value_name = "OLD")]
    old: String,
    /// The same
    #[arg(value_name = "NEW")]
    new: String,
    #[command(flatten)]
    read: ReadArgs,
    /// Print a document instead of lines
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<DocumentFormat>,
}

#[derive(Serialize)]
struct DiffOutput<'a> {
    old: &'a str,
    new: &'a str,
    metadata: Vec<Difference<String>>,
    files: Vec<Difference<FileOutput>>,
}

#[derive(Serialize)]
struct Difference<T> {
    name: String,
    old: Option<T>,
    new: Option<T>,
}

impl<T: PartialEq> Difference<T> {
    fn all(mut old: BTreeMap<String, T>, mut new: BTreeMap<String, T>) -> Vec<Self> {
        let names = BTreeSet::from_iter(old.keys().chain(new.keys()).cloned());
        let all = names.into_iter().map(|name| Self {
            old: old.remove(&name),
            new: new.remove(&name),
            name,
        });
        all.filter(|it| it.old != it.new).collect()
    }

    fn print(&self, show: impl Fn(&T) -> String) {
        let (style, sign) = match (&self.old, &self.new) {
            (None, _) => (GOOD, '+'),
            (_, None) => (BAD, '-'),
            _ => (DOUBTFUL, '~'),
        };
        let values = Vec::from_iter(self.old.iter().chain(&self.new).map(show)).join(" -> ");
        Stream::Out.line(&[(style, &format!("{sign} {}: {values}", self.name))]);
    }
}

impl DiffCommand {
    pub(super) async fn run(self) -> Result<Exit> {
        let both =
            async { tokio::try_join!(read(&self.read, &self.old), read(&self.read, &self.new)) };
        let ((old, old_files), (new, new_files)) = unless_interrupted(both).await?;
        // Only one of the formats has a base.
        let ignored = if old.format == new.format { &[][..] } else { &[MetadataField::Base] };
        let by_name = |model: &StoredModel| {
            let metadata = model.metadata.clone().without(ignored);
            let fields = metadata.fields().map(|(field, it)| (field.to_string(), it.into()));
            fields
                .chain(metadata.others().map(|(key, it)| (format!("annotation {key}"), it.into())))
                .collect()
        };
        let by_path =
            |files: Vec<FileOutput>| files.into_iter().map(|it| (it.path.clone(), it)).collect();
        let output = DiffOutput {
            old: &old.reference,
            new: &new.reference,
            metadata: Difference::all(by_name(&old), by_name(&new)),
            files: Difference::all(by_path(old_files), by_path(new_files)),
        };
        match self.output {
            Some(format) => format.print(&output)?,
            None => output.print(old.digest() == new.digest()),
        }
        Ok(if output.metadata.is_empty() && output.files.is_empty() {
            Exit::Done
        } else {
            Exit::Failed
        })
    }
}

impl DiffOutput<'_> {
    fn print(&self, is_one_image: bool) {
        for it in &self.metadata {
            it.print(String::clone);
        }
        for it in &self.files {
            it.print(|file| {
                format!(
                    "{} {:.19}",
                    HumanBytes(file.size),
                    file.digest.as_deref().unwrap_or_default()
                )
            });
        }
        terminal::progress(&match (self.files.len(), self.metadata.len()) {
            _ if is_one_image => "they are the same image".into(),
            (0, 0) => "the images differ, but their files and metadata are the same".into(),
            (0, _) => "their files are the same".into(),
            (count, _) => picchu::counted(count, "file differs", "files differ"),
        });
    }
}
