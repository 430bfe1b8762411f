//! Where images are kept: a registry's repository, or a folder in OCI layout.

mod access;
mod address;
mod ecr;
mod layout;
mod referrers;
mod registry;
mod stored_login;

use std::{
    io::{self, Read},
    ops::Range,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use layout::OciLayout;
use oci_client::manifest::{ImageIndexEntry, OciImageManifest};
use picchu::Digest;

use super::{
    blob::{BlobContent, BlobSummary},
    content::{BlobId, Content},
    transfer::blocking,
};
use crate::registry::Manifest;

pub(crate) use access::RegistryAccess;
pub(crate) use address::{ImageAddress, parse_reference};
pub(super) use layout::is_layout;
pub(super) use referrers::is_signature_tag;
pub(super) use registry::ModelRepository;

/// An image's address, and how to get there.
#[derive(Clone)]
pub(crate) struct ImageLocation {
    pub address: ImageAddress,
    pub access: RegistryAccess,
}

pub(super) enum ImageStore {
    Registry(Arc<ModelRepository>),
    Layout(OciLayout),
}

impl ImageLocation {
    /// It writes nothing yet.
    pub(super) async fn open_for_push(&self) -> Result<Arc<ImageStore>> {
        Ok(Arc::new(match &self.address {
            ImageAddress::Registry(it) => {
                ImageStore::Registry(ModelRepository::for_push(it, &self.access).await?.into())
            }
            ImageAddress::Layout { folder, .. } => ImageStore::Layout(OciLayout::for_push(folder)?),
        }))
    }

    pub(super) async fn open_for_pull(&self) -> Result<Arc<ImageStore>> {
        Ok(Arc::new(match &self.address {
            ImageAddress::Registry(it) => {
                ImageStore::Registry(ModelRepository::for_pull(it, &self.access).await?.into())
            }
            ImageAddress::Layout { folder, .. } => ImageStore::Layout(OciLayout::for_pull(folder)?),
        }))
    }
}

impl ImageStore {
    pub(super) fn registry(&self) -> Option<&ModelRepository> {
        if let Self::Registry(registry) = self { Some(registry) } else { None }
    }

    pub(super) async fn tags(&self) -> Result<Vec<String>> {
        match self {
            Self::Registry(registry) => registry.tags().await,
            Self::Layout(layout) => layout.tags(),
        }
    }

    /// `name` is a tag or a digest.
    pub(super) async fn manifest(&self, name: &str) -> Result<Manifest> {
        match self {
            Self::Registry(registry) => registry.manifest(name).await,
            Self::Layout(layout) => layout.manifest(name),
        }
    }

    /// The same, if it may be absent.
    pub(super) async fn find_manifest(&self, name: &str) -> Result<Option<Manifest>> {
        match self {
            Self::Registry(registry) => registry.find_manifest(name).await,
            Self::Layout(layout) => layout.find_manifest(name),
        }
    }

    /// An index that named a tag could be changed under its own digest.
    pub(super) async fn manifest_of(&self, entry: &ImageIndexEntry) -> Result<Manifest> {
        let digest: Digest =
            entry.digest.parse().ok().context("the index names an image with no SHA-256")?;
        self.manifest(&digest.qualified()).await
    }

    pub(super) async fn config(self: &Arc<Self>, manifest: &OciImageManifest) -> Result<Vec<u8>> {
        let config = Content::of_blob(self, BlobId::try_from(&manifest.config)?);
        ensure!(config.size <= Manifest::LARGEST, "its config is larger than the limit of 4 MiB");
        blocking(move || config.read()).await.context("cannot read its config")
    }

    pub(super) fn open_blob(&self, blob: BlobId, part: Range<u64>) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::Registry(registry) => Box::new(registry.clone().open_blob(blob, part)),
            Self::Layout(layout) => Box::new(layout.open_blob(blob, part)?),
        })
    }

    pub(super) async fn has(&self, blob: BlobId) -> Result<bool> {
        match self {
            Self::Registry(registry) => registry.has(blob).await,
            Self::Layout(layout) => Ok(layout.has(blob)),
        }
    }

    /// Takes a blob from another repository of the same registry, and says whether that worked.
    pub(super) async fn mount(&self, from: &Self, digest: Digest) -> bool {
        let Some((to, from)) = self.registry().zip(from.registry()) else { return false };
        to.mount(from, digest).await
    }

    pub(super) async fn put(
        &self,
        content: &Arc<BlobContent>,
        id: BlobId,
        bar: ProgressBar,
    ) -> Result<()> {
        let content = content.clone();
        match self {
            Self::Registry(registry) => registry.put(content, id, &bar).await,
            Self::Layout(layout) => {
                let layout = layout.clone();
                blocking(move || layout.put(&content, Some(id), &bar).map(drop)).await
            }
        }
    }

    /// Reads the content once, and finds its digest on the way.
    pub(super) async fn put_unhashed(
        &self,
        content: &Arc<BlobContent>,
        bar: ProgressBar,
    ) -> Result<BlobSummary> {
        let content = content.clone();
        match self {
            Self::Registry(registry) => registry.put_unhashed(content, &bar).await,
            Self::Layout(layout) => {
                let layout = layout.clone();
                blocking(move || layout.put(&content, None, &bar)).await
            }
        }
    }

    /// With no tag, only its digest finds it.
    pub(super) async fn put_manifest(&self, manifest: &Manifest, tag: Option<&str>) -> Result<()> {
        match self {
            Self::Registry(registry) => registry.put_manifest(manifest, tag).await,
            Self::Layout(layout) => layout.put_manifest(manifest, tag),
        }
    }
}
