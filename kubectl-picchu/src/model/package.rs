//! Packaging: the layers, then what the files say of the model, and the tag last.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, ensure};
use indicatif::MultiProgress;
use picchu::{
    Digest,
    model::{ImageKind, ModelFormat, ModelMetadata, UsageExamples},
};
use serde::Serialize;

use super::{
    blob::{BlobContent, BlobSummary},
    content::{Location, ModelFile},
    description::{PushedFile, describe},
    image::{self, BaseImage, ImageOptions, Layer},
    promotion::{ImageCopier, SignatureCounts},
    signature::CosignKey,
    source::{LeftOut, ModelFiles},
    store::{ImageLocation, ImageStore},
    stored::StoredModel,
    upload::Uploader,
};
use crate::registry::Manifest;

/// Where an image goes.
pub(crate) struct Destination {
    pub location: ImageLocation,
    /// The key to sign it with.
    pub key: Option<CosignKey>,
}

/// What came of it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Packaged {
    /// With its tag.
    pub image: String,
    pub digest: String,
    /// With its digest.
    pub reference: String,
    /// The bytes of all its blobs.
    pub size: u64,
    /// The bytes of those that were not there yet.
    pub written: u64,
    /// Whether this run has signed it.
    pub signed: bool,
    /// For a copy that was to keep its signatures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signatures: Option<SignatureCounts>,
    /// The files and folders of the source that it does not hold.
    pub left_out: Vec<LeftOut>,
    /// For an image in a registry.
    #[serde(flatten)]
    pub usage: Option<UsageExamples>,
}

/// An image whose blobs are in the store.
struct Built {
    /// An index, or the only manifest.
    top: Manifest,
    /// Those that the index names.
    parts: Vec<Manifest>,
    metadata: ModelMetadata,
}

impl Destination {
    /// It is opened before `files` is awaited, so that a wrong login or key costs no download.
    pub(crate) async fn package(
        &self,
        files: impl Future<Output = Result<ModelFiles>>,
        options: &ImageOptions,
        progress: &MultiProgress,
    ) -> Result<Packaged> {
        let bases = read_bases(options, progress).await?;
        let uploader = self.open(progress).await?;
        let files = files.await?;
        let layers = image::layers(options, &files)?;
        bases.iter().try_for_each(|it| it.check_room_for(&files.all))?;
        let write = async {
            let built = build(&files, layers, options, &bases, &uploader).await?;
            for part in &built.parts {
                uploader.store.put_manifest(part, None).await?;
            }
            self.sign(&uploader.store, &built.top).await?;
            self.tag(&uploader.store, &built.top).await.map(|()| built)
        };
        let Built { top, metadata, .. } = write.await.with_context(|| self.failure())?;
        let kind = match options.format {
            ModelFormat::ModelPack => ImageKind::Artifact,
            ModelFormat::ModelCar => bases.first().map_or(ImageKind::Bare, BaseImage::kind),
        };
        let packaged = self.report(top.digest, &uploader, Some((kind, &metadata)));
        Ok(Packaged { left_out: files.left_out, ..packaged })
    }

    /// Copies an image as it is, so it keeps its digest.
    pub(crate) async fn promote(
        &self,
        model: &StoredModel,
        keeps_signatures: bool,
        progress: &MultiProgress,
    ) -> Result<Packaged> {
        let uploader = self.open(progress).await?;
        // The signatures do not count towards the image's size.
        let apart = Uploader::new(uploader.store.clone(), self.location.address.name(), progress);
        let write = async {
            let from = &model.store;
            let digests = ImageCopier { from, to: &uploader }.copy_image(&model.top).await?;
            // The new signature comes first, so that its form decides which others would hide it.
            self.sign(&uploader.store, &model.top).await?;
            let counts =
                if keeps_signatures {
                    let counts = ImageCopier { from, to: &apart }.copy_signatures(&digests).await;
                    Some(counts.context(
                        "cannot copy its signatures, which --no-signatures leaves behind",
                    )?)
                } else {
                    None
                };
            self.tag(&uploader.store, &model.top).await.map(|()| counts)
        };
        let signatures = write.await.with_context(|| self.failure())?;
        let packaged =
            self.report(model.top.digest, &uploader, model.kind.map(|it| (it, &model.metadata)));
        Ok(Packaged { signatures, ..packaged })
    }

    /// What an earlier run has pushed, if the tag names exactly these files. It writes nothing.
    pub(super) async fn look_up(
        &self,
        files: &ModelFiles,
        options: &ImageOptions,
        progress: &MultiProgress,
    ) -> Result<Packaged> {
        let (address, store) = (&self.location.address, self.location.open_for_pull().await?);
        let found = store.manifest(address.name()).await?.digest;
        let uploader = Uploader::new(store, address.name(), progress).read_only();
        let layers = image::layers(options, files)?;
        let built =
            build(files, layers, options, &read_bases(options, progress).await?, &uploader).await?;
        ensure!(
            found == built.top.digest,
            "{address} is not made of the files that the model has now"
        );
        Ok(self.report(found, &uploader, None))
    }

    async fn open<'a>(&'a self, progress: &'a MultiProgress) -> Result<Uploader<'a>> {
        let store = self.location.open_for_push().await.with_context(|| self.failure())?;
        if let Some(key) = &self.key {
            key.check_for(&store).await.context("--key")?;
        }
        Ok(Uploader::new(store, self.location.address.name(), progress))
    }

    async fn sign(&self, store: &ImageStore, top: &Manifest) -> Result<()> {
        let Some(key) = &self.key else { return Ok(()) };
        store.put_manifest(top, None).await?;
        key.sign(store, top.digest).await
    }

    /// The tag comes last, so that it never names something incomplete or not yet signed.
    async fn tag(&self, store: &ImageStore, top: &Manifest) -> Result<()> {
        store.put_manifest(top, Some(self.location.address.name())).await
    }

    fn failure(&self) -> String {
        format!("cannot make {}", self.location.address)
    }

    fn report(
        &self,
        digest: Digest,
        uploader: &Uploader<'_>,
        model: Option<(ImageKind, &ModelMetadata)>,
    ) -> Packaged {
        let (ImageLocation { address, access }, (size, written)) =
            (&self.location, uploader.totals());
        let reference = address.at(digest);
        let usage = model.filter(|_| address.registry().is_some()).map(|(kind, metadata)| {
            UsageExamples::new(&reference, kind, metadata, access.plain_http)
        });
        let (image, digest, signed) = (address.to_string(), digest.qualified(), self.key.is_some());
        Packaged {
            image,
            digest,
            reference,
            size,
            written,
            signed,
            signatures: None,
            left_out: vec![],
            usage,
        }
    }
}

/// Empty if there is no base.
async fn read_bases(options: &ImageOptions, progress: &MultiProgress) -> Result<Vec<BaseImage>> {
    let Some(base) = &options.base else { return Ok(vec![]) };
    let images = BaseImage::read(base, &options.distinct_platforms(), progress).await;
    images.with_context(|| format!("cannot use the base image {}", base.address))
}

async fn build(
    files: &ModelFiles,
    layers: Vec<Layer>,
    options: &ImageOptions,
    bases: &[BaseImage],
    uploader: &Uploader<'_>,
) -> Result<Built> {
    for base in bases {
        uploader.copy_all(&base.store, base.layers.iter()).await.context("the base image")?;
    }
    let (contents, labels): (Vec<_>, Vec<_>) =
        layers.into_iter().map(|it| (it.content, it.label)).unzip();
    let members = Vec::from_iter(contents.iter().map(|it| it.files().to_vec()));
    let summaries = uploader.send_all(contents).await?;
    let pushed = pushed_files(&files.all, members.iter().zip(&summaries), &uploader.store);
    let described = tokio::task::spawn_blocking(move || describe(&pushed)).await??;
    let metadata = options.metadata.clone().or(&files.metadata).or(&described);

    let layers =
        Vec::from_iter(labels.into_iter().zip(&summaries).map(|(label, it)| label.describe(it)));
    let platforms = options.distinct_platforms().into_iter().enumerate();
    let images = platforms
        .map(|(place, it)| image::seal(options, metadata.clone(), (it, bases.get(place)), &layers));
    let mut images = images.collect::<Result<Vec<_>>>()?;
    uploader
        .send_all(images.iter().map(|it| BlobContent::Bytes(it.config.clone())).collect())
        .await?;
    let metadata = images.first().map_or(metadata, |it| it.metadata.clone());
    let top = if images.len() == 1 { images.remove(0).manifest } else { image::index(&images)? };
    Ok(Built { top, parts: images.into_iter().map(|it| it.manifest).collect(), metadata })
}

fn pushed_files<'a>(
    files: &[ModelFile],
    layers: impl Iterator<Item = (&'a Vec<ModelFile>, &'a BlobSummary)>,
    store: &Arc<ImageStore>,
) -> Vec<PushedFile> {
    let mut copies = HashMap::new();
    for (members, BlobSummary { id, files, .. }) in layers {
        for (place, file) in members.iter().enumerate() {
            let copy = match files.get(place) {
                Some(listed) => Location::InLayer(store.clone(), *id, listed.offset),
                None => Location::Blob(store.clone(), *id),
            };
            copies.insert(file.path.as_str(), copy);
        }
    }
    let pushed = |ModelFile { path, content }: &ModelFile| {
        let copy = copies.remove(path.as_str()).filter(|_| content.hash.is_some());
        PushedFile {
            path: path.clone(),
            source: content.clone(),
            copy: copy.map(|it| content.at(it)),
        }
    };
    files.iter().map(pushed).collect()
}
