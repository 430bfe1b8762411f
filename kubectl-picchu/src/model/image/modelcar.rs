//! A modelcar: an ordinary image with the model under `/models`.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use oci_client::manifest::{IMAGE_CONFIG_MEDIA_TYPE, IMAGE_LAYER_GZIP_MEDIA_TYPE};
use picchu::model::{ModelMetadata, car_layers};
use picchu_engine::Refusal;
use serde_json::json;

use super::{
    BaseImage, ImageOptions, Layer, Platform,
    base::{ContainerConfig, ImageConfig, RootFs},
    layer::LayerMetadata,
};
use crate::model::{blob::BlobContent, source::ModelFiles, tar_layer::TarLayer};

pub(super) const CONFIG: &str = IMAGE_CONFIG_MEDIA_TYPE;

pub(super) fn layers(options: &ImageOptions, files: &ModelFiles) -> Result<Vec<Layer>> {
    if let Some(file) = files.all.iter().find(|it| it.path.is_whiteout()) {
        bail!(Refusal(format!(
            "{:?} is refused: in an image, a name that starts with .wh. deletes a file; rename it",
            file.path.as_str()
        )));
    }
    let layers = car_layers(&files.all, |file| file.content.size).into_iter();
    Ok(layers
        .map(|files| Layer {
            content: BlobContent::Tar(TarLayer { top: "models/", files, time: options.time() }),
            label: LayerMetadata::plain(IMAGE_LAYER_GZIP_MEDIA_TYPE),
        })
        .collect())
}

pub(super) fn config(
    options: &ImageOptions,
    metadata: &ModelMetadata,
    (platform, base): (&Platform, Option<&BaseImage>),
    diff_ids: Vec<String>,
) -> serde_json::Result<Vec<u8>> {
    let mut config = base.map_or_else(
        || ImageConfig {
            platform: platform.clone(),
            rootfs: RootFs::default(),
            history: vec![],
            config: ContainerConfig::default(),
            others: BTreeMap::new(),
        },
        |base| base.config.clone(),
    );
    // Tools pair a history with the layers, so it is whole or absent.
    if !config.history.is_empty() {
        config.history.extend(
            diff_ids.iter().map(|_| json!({ "created_by": "kubectl picchu model package" })),
        );
    }
    config.config.labels.extend(metadata.0.clone());
    config.rootfs.diff_ids.extend(diff_ids);
    config.others.extend(options.created.map(|it| ("created".into(), json!(it))));
    serde_json::to_vec(&config)
}
