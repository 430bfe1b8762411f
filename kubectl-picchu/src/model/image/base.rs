//! The image under a modelcar.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use indicatif::MultiProgress;
use oci_client::manifest::{
    IMAGE_DOCKER_LAYER_GZIP_MEDIA_TYPE, IMAGE_DOCKER_LAYER_TAR_MEDIA_TYPE,
    IMAGE_LAYER_GZIP_MEDIA_TYPE, IMAGE_LAYER_MEDIA_TYPE, OciDescriptor,
};
use picchu::{
    Digest, listed,
    model::{ImageKind, ModelPath, NO_BASE},
    null::or_default,
};
use picchu_engine::Refusal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Platform, shell::missing_programs};
use crate::{
    model::{
        content::ModelFile,
        source::refuse,
        store::{ImageLocation, ImageStore},
        stored::StoredLayer,
    },
    registry::Manifest,
};

/// An image's config. What picchu does not change is kept whole.
#[derive(Clone, Deserialize, Serialize)]
pub(in crate::model) struct ImageConfig {
    #[serde(flatten)]
    pub platform: Platform,
    pub(super) rootfs: RootFs,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Value>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) config: ContainerConfig,
    #[serde(flatten)]
    pub others: BTreeMap<String, Value>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct ContainerConfig {
    #[serde(
        rename = "Labels",
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub labels: BTreeMap<String, String>,
    #[serde(flatten)]
    pub others: BTreeMap<String, Value>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(tag = "type", rename = "layers")]
pub(super) struct RootFs {
    #[serde(default, deserialize_with = "or_default")]
    pub diff_ids: Vec<String>,
}

impl ImageConfig {
    /// For a base, or an image that has one.
    pub(in crate::model) fn kind(&self) -> ImageKind {
        let entrypoint = self.config.others.get("Entrypoint").and_then(Value::as_array);
        // Docker and containerd take `[""]` for none.
        if entrypoint.is_some_and(|it| it.iter().any(|it| it != "")) {
            ImageKind::WithEntrypoint
        } else {
            ImageKind::WithShell
        }
    }
}

/// What it is, for one platform.
pub(in crate::model) struct BaseImage {
    pub store: Arc<ImageStore>,
    pub(super) digest: Digest,
    /// Under the media types of OCI.
    pub layers: Vec<OciDescriptor>,
    pub(super) config: ImageConfig,
    /// Those of a modelcar that picchu has made.
    model_files: BTreeSet<ModelPath>,
}

impl BaseImage {
    /// One for each platform, all from the same reading of the tag.
    pub(in crate::model) async fn read(
        base: &ImageLocation,
        platforms: &[Platform],
        progress: &MultiProgress,
    ) -> Result<Vec<Self>> {
        let store = base.open_for_pull().await?;
        let (top, mut images) = (store.manifest(base.address.name()).await?, vec![]);
        for platform in platforms {
            let image = Self::of(store.clone(), &top, platform).await?;
            image.check_shell(progress).await?;
            images.push(image);
        }
        Ok(images)
    }

    pub(in crate::model) fn kind(&self) -> ImageKind {
        self.config.kind()
    }

    /// Two models in one folder would be neither.
    pub(in crate::model) fn check_room_for(&self, files: &[ModelFile]) -> Result<()> {
        files.iter().find(|it| self.model_files.contains(&it.path)).map_or(Ok(()), |it| {
            Err(refuse(it.path.as_str(), "the base is a modelcar that has this file too; use the base of that, such as busybox:1.37"))
        })
    }

    /// KServe gives its command to an entrypoint as arguments, and some bases have one in place of a shell.
    async fn check_shell(&self, progress: &MultiProgress) -> Result<()> {
        if self.kind() == ImageKind::WithEntrypoint {
            return Ok(());
        }
        let missing = missing_programs(&self.store, &self.layers, progress).await?;
        ensure!(
            missing.is_empty(),
            Refusal(format!(
                "it has no entrypoint and lacks {}, which KServe or an init container needs; use busybox:1.37, or {NO_BASE} for an image volume",
                listed(missing)
            ))
        );
        Ok(())
    }

    async fn of(store: Arc<ImageStore>, top: &Manifest, platform: &Platform) -> Result<Self> {
        let (mut manifest, digest) = platform.image_in(top, &store).await?;
        let config = serde_json::from_slice(&store.config(&manifest).await?);
        let config: ImageConfig = config.ok().context("it is not a container image")?;
        ensure!(
            config.platform.is_stated(),
            "it states no platform; set one, as with crane mutate --set-platform"
        );
        ensure!(
            platform.accepts(&config.platform),
            "it is for {}, not {platform}; name that platform",
            config.platform
        );
        for layer in &mut manifest.layers {
            ensure!(
                layer.urls.take().is_none_or(|it| it.is_empty()),
                "it has a layer that is kept outside the registry"
            );
            match &*layer.media_type {
                IMAGE_DOCKER_LAYER_GZIP_MEDIA_TYPE => {
                    layer.media_type = IMAGE_LAYER_GZIP_MEDIA_TYPE.into();
                }
                IMAGE_DOCKER_LAYER_TAR_MEDIA_TYPE => {
                    layer.media_type = IMAGE_LAYER_MEDIA_TYPE.into();
                }
                _ => {}
            }
        }
        let listed = StoredLayer::all_of(&manifest, &store)?.into_iter().filter_map(|it| it.listed);
        let model_files = listed.flatten().map(|it| it.path).collect();
        Ok(Self { store, digest, layers: manifest.layers, config, model_files })
    }
}
