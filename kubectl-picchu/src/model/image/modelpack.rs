//! A CNCF ModelPack: <https://github.com/modelpack/model-spec/blob/main/docs/spec.md>.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use picchu::model::{LayerKind, MetadataField, ModelMetadata};
use picchu_engine::Refusal;
use serde::{Deserialize, Serialize};

use super::{ImageOptions, Layer, layer::LayerMetadata};
use crate::model::{
    blob::BlobContent, content::ModelFile, source::ModelFiles, tar_layer::TarLayer,
};

pub(super) const ARTIFACT: &str = "application/vnd.cncf.model.manifest.v1+json";
pub(super) const CONFIG: &str = "application/vnd.cncf.model.config.v1+json";
pub(in crate::model) const PATH: &str = "org.cncf.model.filepath";
/// oras writes a layer to the file that this names.
pub(in crate::model) const TITLE: &str = "org.opencontainers.image.title";
pub(in crate::model) const ORAS_UNPACK: &str = "io.deis.oras.content.unpack";
/// Each is a layer, and registries take a manifest of 4 MiB.
const MOST_FILES: usize = 1000;

#[derive(Serialize)]
struct FileMetadata<'a> {
    name: &'a str,
    mode: u32,
    uid: u32,
    gid: u32,
    size: u64,
    mtime: Timestamp,
    typeflag: u8,
}

pub(super) fn layers(options: &ImageOptions, files: &ModelFiles) -> Result<Vec<Layer>> {
    let count = files.all.len();
    ensure!(
        count <= MOST_FILES,
        Refusal(format!(
            "the model has {count} files, and a modelpack's limit is {MOST_FILES}; use modelcar"
        ))
    );
    let layer = |file @ ModelFile { path, content }: &ModelFile| {
        let mtime = options.created.unwrap_or_default();
        let metadata = FileMetadata {
            name: path.name(),
            mode: 0o644,
            uid: 0,
            gid: 0,
            size: content.size,
            mtime,
            typeflag: b'0',
        };
        let annotations = [
            (PATH, path.to_string()),
            ("org.cncf.model.file.metadata+json", serde_json::to_string(&metadata)?),
            ("org.cncf.model.file.mediatype.untested", "true".into()),
            (TITLE, path.to_string()),
        ];
        let label = LayerMetadata {
            media_type: format!("application/vnd.cncf.model.{}.v1.raw", LayerKind::of(path)),
            annotations: annotations.map(|(key, value)| (key.into(), value)).into(),
        };
        Ok(Layer { content: BlobContent::File(file.clone()), label })
    };
    let (empty, others): (Vec<_>, Vec<_>) =
        files.all.iter().cloned().partition(|it| it.content.size == 0);
    let of_empty = (!empty.is_empty()).then(|| layer_of_empty_files(options, empty));
    others.iter().map(layer).chain(of_empty.map(Ok)).collect()
}

/// Amazon's and Google's registries refuse an empty blob, so these share an archive.
fn layer_of_empty_files(options: &ImageOptions, files: Vec<ModelFile>) -> Layer {
    let annotations = [
        (PATH, "."),
        ("org.cncf.model.file.mediatype.untested", "true"),
        (TITLE, "."),
        (ORAS_UNPACK, "true"),
    ];
    let label = LayerMetadata {
        media_type: format!("application/vnd.cncf.model.{}.v1.tar+gzip", LayerKind::Code),
        annotations: annotations.map(|(key, value)| (key.into(), value.into())).into(),
    };
    Layer { content: BlobContent::Tar(TarLayer { top: "", files, time: options.time() }), label }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct ModelPackConfig {
    descriptor: ModelDescriptor,
    #[serde(rename = "config")]
    technique: ModelConfig,
    #[serde(skip_deserializing)]
    modelfs: ModelFs,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct ModelDescriptor {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    family: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    licenses: Option<Vec<String>>,
    #[serde(rename = "sourceURL", skip_serializing_if = "Option::is_none")]
    source_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    created_at: Option<Timestamp>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct ModelConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    architecture: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    param_size: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    precision: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    quantization: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "layers", rename_all = "camelCase")]
struct ModelFs {
    diff_ids: Vec<String>,
}

pub(super) fn config(
    options: &ImageOptions,
    metadata: &ModelMetadata,
    diff_ids: Vec<String>,
) -> serde_json::Result<Vec<u8>> {
    let field = |field| metadata.get(field).map(String::from);
    serde_json::to_vec(&ModelPackConfig {
        descriptor: ModelDescriptor {
            name: field(MetadataField::Name),
            version: field(MetadataField::Version),
            family: field(MetadataField::Family),
            licenses: field(MetadataField::License).map(|it| vec![it]),
            source_url: field(MetadataField::Source),
            revision: field(MetadataField::Revision),
            created_at: options.created,
        },
        technique: ModelConfig {
            architecture: field(MetadataField::Architecture),
            format: field(MetadataField::Format),
            param_size: metadata.parameter_size(),
            precision: field(MetadataField::Precision),
            quantization: field(MetadataField::Quantization),
        },
        modelfs: ModelFs { diff_ids },
    })
}

/// What a config says. Other tools write no annotations.
pub(in crate::model) fn stated_in(config: &[u8]) -> ModelMetadata {
    let ModelPackConfig { descriptor, technique, .. } =
        serde_json::from_slice(config).unwrap_or_default();
    let mut metadata = ModelMetadata::default();
    for (field, value) in [
        (MetadataField::Name, descriptor.name),
        (MetadataField::Version, descriptor.version),
        (MetadataField::Family, descriptor.family),
        (MetadataField::License, descriptor.licenses.map(|it| it.join(" AND "))),
        (MetadataField::Source, descriptor.source_url),
        (MetadataField::Revision, descriptor.revision),
        (MetadataField::Created, descriptor.created_at.map(|it| it.to_string())),
        (MetadataField::Architecture, technique.architecture),
        (MetadataField::Format, technique.format),
        (MetadataField::Parameters, technique.param_size),
        (MetadataField::Precision, technique.precision),
        (MetadataField::Quantization, technique.quantization),
    ] {
        metadata.fill(field, value);
    }
    metadata
}
