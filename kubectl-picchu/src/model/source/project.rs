//! The manifest that Legion's and ODAHU's trainers put beside a model.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result};
use picchu::model::planning::ModelPath;
use serde::Deserialize;

use super::refuse;

const NAMES: [&str; 2] = ["legion.project.yaml", "odahuflow.project.yaml"];
const LARGEST: u64 = 1 << 20;

/// A model needs none, so every field is optional.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::model) struct Project {
    pub model: Model,
    binaries: Binaries,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::model) struct Model {
    pub name: Option<String>,
    pub version: Option<String>,
    work_dir: Option<String>,
}

#[derive(Default, Deserialize)]
struct Binaries {
    conda_path: Option<String>,
}

impl Project {
    pub(in crate::model) fn read(folder: &Path) -> Result<Self> {
        let Some(name) = NAMES.into_iter().find(|name| folder.join(name).is_file()) else {
            return Ok(Self::default());
        };
        let file = File::open(folder.join(name)).with_context(|| format!("cannot read {name}"))?;
        if file.metadata()?.len() > LARGEST {
            return Err(refuse(name, "it is larger than the limit of 1 MiB"));
        }
        let options = serde_saphyr::options! { with_snippet: false };
        let project: Option<Self> =
            serde_saphyr::from_reader_with_options(file.take(LARGEST), options)
                .map_err(|error| refuse(name, &error.to_string()))?;
        Ok(project.unwrap_or_default())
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
