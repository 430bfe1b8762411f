//! The manifest that Legion's and ODAHU's trainers put beside a model.

use std::path::Path;

use anyhow::Result;
use picchu::{model::ModelPath, null::or_default};
use serde::Deserialize;

use super::{
    entries::refuse,
    small_file::{first_document, read_small},
};
use crate::model::content::{Content, ModelFile};

const NAMES: [&str; 2] = ["legion.project.yaml", "odahuflow.project.yaml"];

/// A model needs none, so every field is optional.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::model) struct ProjectManifest {
    #[serde(deserialize_with = "or_default")]
    pub model: ProjectModel,
    #[serde(deserialize_with = "or_default")]
    binaries: ProjectBinaries,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::model) struct ProjectModel {
    pub name: Option<String>,
    pub version: Option<String>,
    work_dir: Option<String>,
}

#[derive(Default, Deserialize)]
struct ProjectBinaries {
    conda_path: Option<String>,
}

impl ProjectManifest {
    pub(in crate::model) fn read(folder: &Path) -> Result<Self> {
        let Some(name) = NAMES.into_iter().find(|name| folder.join(name).is_file()) else {
            return Ok(Self::default());
        };
        let path = folder.join(name);
        Self::parse(name, &Content::on_disk(path.clone(), path.metadata()?.len()))
    }

    /// It blocks.
    pub(super) fn among(files: &[ModelFile]) -> Result<Self> {
        let file = NAMES.iter().find_map(|name| files.iter().find(|it| it.path.as_str() == *name));
        file.map_or(Ok(Self::default()), |it| Self::parse(it.path.as_str(), &it.content))
    }

    fn parse(name: &str, content: &Content) -> Result<Self> {
        first_document(&read_small(name, content)?)
            .map_err(|error| refuse(name, &format!("{error}; correct it, and save it as UTF-8")))
    }

    /// Packagers follow these paths.
    pub(in crate::model) fn check(&self) -> Result<()> {
        for (field, path) in [
            ("model.workDir", &self.model.work_dir),
            ("binaries.conda_path", &self.binaries.conda_path),
        ] {
            let path = path.as_deref().unwrap_or_default();
            ModelPath::parse(path)
                .map_err(|why| refuse(path, &format!("as the manifest's {field}, {why}")))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_is_read_as_trainers_and_editors_save_it() {
        let folder = tempfile::tempdir().unwrap();
        for (text, expected) in [
            (&b"\xef\xbb\xbfmodel:\r\n  name: a\r\n"[..], Ok(Some("a"))),
            (b"model: {name: a}\nmetrics: {loss: .nan, best: .inf}\n---\n", Ok(Some("a"))),
            (b"model: {name: a}\nrun: 1\nrun: 2\nbinaries:\n", Ok(Some("a"))),
            (b"model:\n", Ok(None)),
            (b"# nothing\n", Ok(None)),
            (b"model: {name: \xe9t\xe9}", Err("save it as UTF-8")),
        ] {
            std::fs::write(folder.path().join(NAMES[0]), text).unwrap();
            match (ProjectManifest::read(folder.path()), expected) {
                (Ok(read), Ok(name)) => assert_eq!(read.model.name.as_deref(), name),
                (Err(error), Err(why)) => assert!(error.to_string().contains(why), "{error}"),
                (read, _) => panic!("{}: {:?}", text.escape_ascii(), read.err()),
            }
        }
    }
}
