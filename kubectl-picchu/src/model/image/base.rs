//! The image under a modelcar.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, ensure};
use oci_client::manifest::{
    IMAGE_DOCKER_LAYER_GZIP_MEDIA_TYPE, IMAGE_DOCKER_LAYER_TAR_MEDIA_TYPE,
    IMAGE_LAYER_GZIP_MEDIA_TYPE, IMAGE_LAYER_MEDIA_TYPE, OciDescriptor,
};
use picchu::{Digest, null::or_default};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Platform;
use crate::{
    model::store::{ImageLocation, ImageStore},
    registry::Manifest,
};

/// An image's config. What picchu does not change is kept whole.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct ImageConfig {
    #[serde(flatten)]
    pub platform: Platform,
    pub rootfs: RootFs,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Value>,
    #[serde(default, deserialize_with = "or_default")]
    pub config: ContainerConfig,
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

/// What it is, for one platform.
pub(in crate::model) struct BaseImage {
    pub store: Arc<ImageStore>,
    pub(super) digest: Digest,
    /// Under the media types of OCI.
    pub layers: Vec<OciDescriptor>,
    pub(super) config: ImageConfig,
}

impl BaseImage {
    /// One for each platform, all from the same reading of the tag.
    pub(in crate::model) async fn read(
        base: &ImageLocation,
        platforms: &[Platform],
    ) -> Result<Vec<Self>> {
        let store = base.open_for_pull().await?;
        let (top, mut images) = (store.manifest(base.address.name()).await?, vec![]);
        for platform in platforms {
            images.push(Self::of(store.clone(), &top, platform).await?);
        }
        Ok(images)
    }

    async fn of(store: Arc<ImageStore>, top: &Manifest, platform: &Platform) -> Result<Self> {
        let (mut manifest, digest) = platform.image_in(top, &store).await?;
        let config = serde_json::from_slice(&store.config(&manifest).await?);
        let config: ImageConfig = config.ok().context("it is not a container image")?;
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
        Ok(Self { store, digest, layers: manifest.layers, config })
    }
}
