//! The config of a KitOps ModelKit, which is its Kitfile: <https://kitops.org/docs/kitfile/format/>.

use picchu::model::{MetadataField, ModelMetadata};
use serde::Deserialize;

pub(super) const CONFIG: &str = "application/vnd.kitops.modelkit.config.v1+json";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kitfile {
    package: Section,
    model: Section,
}

#[derive(Default, Deserialize)]
struct Section {
    name: Option<String>,
    version: Option<String>,
    license: Option<String>,
    format: Option<String>,
}

/// The package's name and version come first, as in a ModelPack that KitOps makes. The licence is the model's own.
pub(super) fn stated_in(config: &[u8]) -> ModelMetadata {
    let Kitfile { package, model } = serde_json::from_slice(config).unwrap_or_default();
    let mut metadata = ModelMetadata::default();
    metadata.fill(MetadataField::Name, package.name.or(model.name));
    metadata.fill(MetadataField::Version, package.version.or(model.version));
    metadata.fill(MetadataField::License, model.license.or(package.license));
    metadata.fill(MetadataField::Format, model.format);
    metadata
}
