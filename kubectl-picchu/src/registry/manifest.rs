//! A manifest or an index, with the bytes that its digest is of.

use std::collections::BTreeMap;

use oci_client::manifest::{
    ImageIndexEntry, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciImageIndex,
    OciImageManifest, OciManifest,
};
use picchu::Digest;

#[derive(Clone)]
pub(crate) struct Manifest {
    pub bytes: Vec<u8>,
    pub digest: Digest,
    pub content: OciManifest,
}

impl Manifest {
    /// Registries need not store a larger one.
    pub(crate) const LARGEST: u64 = 4 << 20;

    /// `name` is the tag or the digest under which it was found.
    pub(crate) fn parse(bytes: Vec<u8>, name: &str) -> Result<Self, ManifestError> {
        let digest = Digest::of(&bytes);
        if name.contains(':') && name != digest.qualified() {
            return Err(ManifestError::Changed(name.into()));
        }
        let content = serde_json::from_slice(&bytes).or(Err(ManifestError::Malformed))?;
        Ok(Self { bytes, digest, content })
    }

    pub(crate) fn new(content: OciManifest) -> serde_json::Result<Self> {
        let bytes = serde_json::to_vec(&content)?;
        Ok(Self { digest: Digest::of(&bytes), bytes, content })
    }

    pub(crate) fn index(
        manifests: Vec<ImageIndexEntry>,
        annotations: Option<BTreeMap<String, String>>,
    ) -> serde_json::Result<Self> {
        Self::new(OciManifest::ImageIndex(OciImageIndex {
            schema_version: 2,
            media_type: Some(OCI_IMAGE_INDEX_MEDIA_TYPE.into()),
            manifests,
            artifact_type: None,
            annotations,
        }))
    }

    pub(crate) fn image(&self) -> Result<&OciImageManifest, ManifestError> {
        match &self.content {
            OciManifest::Image(image) => Ok(image),
            OciManifest::ImageIndex(_) => Err(ManifestError::NoImage(self.digest)),
        }
    }

    pub(crate) fn index_entry(&self) -> ImageIndexEntry {
        ImageIndexEntry {
            media_type: self.media_type().into(),
            digest: self.digest.qualified(),
            size: (self.bytes.len() as u64).cast_signed(),
            platform: None,
            annotations: None,
            artifact_type: None,
        }
    }

    pub(crate) fn media_type(&self) -> &str {
        match &self.content {
            OciManifest::Image(it) => it.media_type.as_deref().unwrap_or(OCI_IMAGE_MEDIA_TYPE),
            OciManifest::ImageIndex(it) => {
                it.media_type.as_deref().unwrap_or(OCI_IMAGE_INDEX_MEDIA_TYPE)
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ManifestError {
    #[error("the manifest does not hash to {0}")]
    Changed(String),
    #[error("it is no manifest")]
    Malformed,
    #[error("sha256:{0} is an index, where an image belongs")]
    NoImage(Digest),
}
