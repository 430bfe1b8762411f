//! A model that has been pushed, by picchu or by another tool.

mod archive;
mod layer;
mod modelkit;
mod overlay;

use std::{collections::BTreeSet, path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use indicatif::MultiProgress;
use picchu::model::{ImageKind, MetadataField, ModelFormat, ModelMetadata};
use picchu_engine::Refusal;

use self::overlay::{Entry, overlay};
use super::{
    content::ModelFile,
    image::{ImageConfig, Platform, stated_in},
    signature::CosignKey,
    store::{ImageLocation, ImageStore},
    transfer::{AT_ONCE, meter},
};
use crate::registry::Manifest;

pub(super) use archive::{Compression, read_archive};
pub(super) use layer::StoredLayer;

pub(crate) struct StoredModel {
    /// With its digest.
    pub reference: String,
    /// `None` for an artifact of another kind, such as a ModelKit.
    pub format: Option<ModelFormat>,
    /// All those of an index, or that of a container image.
    pub platforms: Vec<Platform>,
    pub metadata: ModelMetadata,
    pub(super) store: Arc<ImageStore>,
    /// What the address names. Everything else is found from here by digests.
    pub(super) top: Manifest,
    /// `None` if picchu's example of a Pod would not get its files.
    pub(super) kind: Option<ImageKind>,
    layers: Vec<StoredLayer>,
}

impl StoredModel {
    /// With a key, nothing but the manifest is read before the signature has been checked.
    pub(crate) async fn open(
        location: &ImageLocation,
        platform: Option<Platform>,
        key: Option<&CosignKey>,
    ) -> Result<Self> {
        let open = async {
            let store = location.open_for_pull().await?;
            let top = store.manifest(location.address.name()).await?;
            if let Some(key) = key {
                key.verify(&store, top.digest).await?;
            }
            let platform = platform.unwrap_or_else(|| Platform::default().or_any_in(&top));
            Self::read(location.address.at(top.digest), store, top, &platform).await
        };
        open.await.with_context(|| location.address.to_string())
    }

    async fn read(
        reference: String,
        store: Arc<ImageStore>,
        top: Manifest,
        platform: &Platform,
    ) -> Result<Self> {
        let (manifest, _) = platform.image_in(&top, &store).await?;
        let (layers, config) =
            (StoredLayer::all_of(&manifest, &store)?, store.config(&manifest).await?);
        let (format, mut platforms) = (layer::format_of(&manifest), Platform::all_in(&top));
        let mut metadata = ModelMetadata(manifest.annotations.unwrap_or_default());
        let kind = match format {
            Some(ModelFormat::ModelPack) => {
                metadata = metadata.or(&stated_in(&config));
                layers.iter().all(|it| it.suits_oras).then_some(ImageKind::Artifact)
            }
            Some(ModelFormat::ModelCar) => {
                let config = serde_json::from_slice::<ImageConfig>(&config).ok();
                if platforms.is_empty() {
                    platforms.extend(config.as_ref().map(|it| it.platform.clone()));
                }
                let based = config.filter(|_| metadata.get(MetadataField::Base).is_some());
                Some(based.map_or(ImageKind::Bare, |it| it.kind()))
            }
            None => {
                if manifest.config.media_type == modelkit::CONFIG {
                    metadata = metadata.or(&modelkit::stated_in(&config));
                }
                None
            }
        };
        Ok(Self { reference, format, platforms, metadata, store, top, kind, layers })
    }

    /// The image of an index that stands for `wanted`, or for all if it has none of those. They
    /// must have the same files, since a new image gives all its platforms the same.
    pub(crate) async fn narrowed_to(
        self,
        wanted: &[Platform],
        progress: &MultiProgress,
    ) -> Result<Self> {
        let chosen = Vec::from_iter(
            self.platforms.iter().filter(|it| wanted.iter().any(|wanted| wanted.accepts(it))),
        );
        let chosen = if chosen.is_empty() { Vec::from_iter(&self.platforms) } else { chosen };
        let mut images = vec![];
        for platform in chosen {
            images.push(
                Self::read(self.reference.clone(), self.store.clone(), self.top.clone(), platform)
                    .await?,
            );
        }
        let mut contents = BTreeSet::new();
        for image in images.iter().filter(|_| images.len() > 1) {
            let files = image.files(|_| false, None, progress).await?;
            contents.insert(Vec::from_iter(
                files.into_iter().map(|it| (it.path, it.content.digest().map(|it| it.0))),
            ));
        }
        ensure!(
            contents.len() <= 1,
            "{}: its platforms have different files; choose one with --platform",
            self.reference
        );
        Ok(images.into_iter().next().unwrap_or(self))
    }

    pub(crate) fn digest(&self) -> picchu::Digest {
        self.top.digest
    }

    pub(crate) async fn sign(&self, key: &CosignKey) -> Result<()> {
        key.sign(&self.store, self.top.digest).await.with_context(|| self.reference.clone())
    }

    /// The files that the manifest names. It need not name all, and a later layer may replace one.
    pub(super) fn listed_files(&self) -> impl Iterator<Item = &ModelFile> {
        self.layers.iter().flat_map(|it| &it.listed).flatten()
    }

    /// In order of path, each with its digest. An archive is downloaded if it has no list of files,
    /// or if `wants` one of those. Its files then go into `scratch`, under names of picchu's own.
    pub(crate) async fn files(
        &self,
        wants: impl Fn(&ModelFile) -> bool,
        scratch: Option<&Path>,
        progress: &MultiProgress,
    ) -> Result<Vec<ModelFile>> {
        let reads = self.layers.iter().map(async |layer| match &layer.listed {
            Some(files) if !layer.is_archive() || !files.iter().any(&wants) => {
                Ok(files.iter().cloned().map(Entry::File).collect())
            }
            _ => {
                let name = format!(
                    "layer {}",
                    layer.blob.digest().map(|it| it.short(6)).unwrap_or_default()
                );
                let bar = meter(progress, &format!("reading {name}"), layer.blob.size);
                let (layer, scratch) = (layer.clone(), scratch.map(Path::to_owned));
                tokio::task::spawn_blocking(move || layer.unpack(scratch.as_deref(), &bar))
                    .await?
                    .context(name)
            }
        });
        let read = async {
            let layers: Vec<_> = stream::iter(reads).buffered(AT_ONCE).try_collect().await?;
            let is_image = self.format == Some(ModelFormat::ModelCar);
            let files = overlay(layers, is_image)?;
            let place = if is_image { " under /models" } else { "" };
            ensure!(
                !files.is_empty(),
                Refusal(format!("it holds no file{place}, so it is no model"))
            );
            Ok(files)
        };
        read.await.with_context(|| self.reference.clone())
    }
}
