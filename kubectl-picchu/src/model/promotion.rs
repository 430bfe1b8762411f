//! Copying an image as it is, with its signatures. cosign keeps those beside the image, in one of two forms.

use std::sync::Arc;

use anyhow::{Result, bail};
use oci_client::manifest::{
    ImageIndexEntry, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest, OciManifest,
};
use picchu::Digest;
use serde_json::json;

use super::{blob::BlobContent, content::BlobId, store::ImageStore, upload::Uploader};
use crate::registry::Manifest;

/// How the artifact types of cosign's and Notation's signatures start. Nothing else that refers to an
/// image is copied, since nothing would show who has put it there.
const SIGNATURE_TYPES: [&str; 3] = [
    "application/vnd.dev.sigstore.bundle",
    "application/vnd.dev.cosign.artifact.sig",
    "application/vnd.cncf.notary.signature",
];

pub(super) struct ImageCopier<'a> {
    pub from: &'a Arc<ImageStore>,
    pub to: &'a Uploader<'a>,
}

impl ImageCopier<'_> {
    /// It sets no tag. Returns the digests of all its manifests.
    pub(super) async fn copy_image(&self, top: &Manifest) -> Result<Vec<Digest>> {
        let mut digests = vec![top.digest];
        if let OciManifest::ImageIndex(index) = &top.content {
            for entry in &index.manifests {
                let part = self.from.manifest_of(entry).await?;
                self.copy_manifest(&part, None).await?;
                digests.push(part.digest);
            }
            self.to.store.put_manifest(top, None).await?;
        } else {
            self.copy_manifest(top, None).await?;
        }
        Ok(digests)
    }

    /// Those that the destination has already stay. Returns how many the source has.
    pub(super) async fn copy_signatures(&self, subjects: &[Digest]) -> Result<usize> {
        let mut count = 0;
        for subject in subjects {
            count += self.copy_referrers(*subject).await?;
            // The older form has signatures and signed attestations apart.
            for ending in ["sig", "att"] {
                count += self.copy_tagged(&format!("sha256-{subject}.{ending}")).await?;
            }
        }
        Ok(count)
    }

    async fn copy_manifest(&self, manifest: &Manifest, tag: Option<&str>) -> Result<()> {
        let image = image_of(manifest)?;
        self.to.copy_all(self.from, image.layers.iter().chain([&image.config])).await?;
        self.to.store.put_manifest(manifest, tag).await
    }

    /// Each is a manifest.
    async fn copy_referrers(&self, subject: Digest) -> Result<usize> {
        let mut signatures = vec![];
        for entry in self.from.referrers(subject).await?.into_iter().filter(may_be_signature) {
            // A list under a tag outlives what it names.
            let Some(manifest) = self.from.find_manifest(&entry.digest).await? else { continue };
            if let Some(entry) = signature_entry(&manifest, subject) {
                self.copy_manifest(&manifest, None).await?;
                signatures.push(entry);
            }
        }
        let count = signatures.len();
        self.to.store.list_referrers(subject, signatures).await.map(|()| count)
    }

    /// Each is a layer of the manifest under `tag`.
    async fn copy_tagged(&self, tag: &str) -> Result<usize> {
        let Some(source) = self.from.find_manifest(tag).await? else { return Ok(0) };
        let signatures = &image_of(&source)?.layers;
        match self.to.store.find_manifest(tag).await? {
            Some(present) => self.append(image_of(&present)?.clone(), signatures, tag).await?,
            None => self.copy_manifest(&source, Some(tag)).await?,
        }
        Ok(signatures.len())
    }

    async fn append(
        &self,
        mut image: OciImageManifest,
        signatures: &[OciDescriptor],
        tag: &str,
    ) -> Result<()> {
        // The layer is what was signed, and an annotation holds the signature.
        let is_new = |new: &&OciDescriptor| {
            image
                .layers
                .iter()
                .all(|it| (&it.digest, &it.annotations) != (&new.digest, &new.annotations))
        };
        let new = Vec::from_iter(signatures.iter().filter(is_new));
        if new.is_empty() {
            return Ok(());
        }
        self.to.copy_all(self.from, new.iter().copied()).await?;
        image.layers.extend(new.into_iter().cloned());
        let diff_ids = Vec::from_iter(image.layers.iter().map(|it| &it.digest));
        let config = json!({ "architecture": "", "os": "", "rootfs": { "type": "layers", "diff_ids": diff_ids } });
        let config = serde_json::to_vec(&config)?;
        let BlobId { digest, size } = BlobId::of(&config);
        (image.config.digest, image.config.size) = (digest.qualified(), size.cast_signed());
        self.to.send_all(vec![BlobContent::Bytes(config)]).await?;
        self.to.store.put_manifest(&Manifest::new(OciManifest::Image(image))?, Some(tag)).await
    }
}

fn image_of(manifest: &Manifest) -> Result<&OciImageManifest> {
    match &manifest.content {
        OciManifest::Image(image) => Ok(image),
        OciManifest::ImageIndex(_) => {
            bail!("{} is an index, where an image belongs", manifest.digest.qualified())
        }
    }
}

fn is_signature(kind: &str) -> bool {
    SIGNATURE_TYPES.iter().any(|it| kind.starts_with(it))
}

/// Under a tag, cosign lists its signatures with the type of their empty config.
fn may_be_signature(entry: &ImageIndexEntry) -> bool {
    let kind =
        entry.artifact_type.as_deref().filter(|it| *it != "application/vnd.oci.empty.v1+json");
    entry.media_type == OCI_IMAGE_MEDIA_TYPE
        && entry.digest.parse::<Digest>().is_ok()
        && kind.is_none_or(is_signature)
}

/// How a list of referrers names it, if it is a signature of `subject`.
fn signature_entry(manifest: &Manifest, subject: Digest) -> Option<ImageIndexEntry> {
    let image = image_of(manifest).ok()?;
    let kind = image.artifact_type.as_ref().unwrap_or(&image.config.media_type);
    (is_signature(kind) && image.subject.as_ref()?.digest == subject.qualified()).then(|| {
        ImageIndexEntry {
            artifact_type: Some(kind.clone()),
            annotations: image.annotations.clone(),
            ..manifest.index_entry()
        }
    })
}
