//! Copying an image as it is, with its signatures. Nothing else that refers to it is copied, since
//! nothing would show who has put that there.

use std::sync::Arc;

use anyhow::Result;
use oci_client::manifest::{OciDescriptor, OciImageManifest, OciManifest};
use picchu::Digest;
use serde::Serialize;
use serde_json::json;

use super::{
    blob::BlobContent, content::BlobId, signature::AttachedSignatures, store::ImageStore,
    upload::Uploader,
};
use crate::registry::Manifest;

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SignatureCounts {
    /// Those that the destination had already count too.
    pub copied: usize,
    /// The bundles that would have hidden the destination's own signatures.
    pub left_behind: usize,
}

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

    /// Those that the destination has already stay, and cosign still sees them.
    pub(super) async fn copy_signatures(&self, subjects: &[Digest]) -> Result<SignatureCounts> {
        let mut counts = SignatureCounts::default();
        for &subject in subjects {
            let mut found = AttachedSignatures::find(self.from, subject).await?;
            if !found.referrers.is_empty()
                && AttachedSignatures::find(&self.to.store, subject).await?.would_be_hidden()
            {
                counts.left_behind += found.remove_bundles();
            }
            let (manifests, entries): (Vec<_>, _) = found.referrers.into_iter().unzip();
            for manifest in &manifests {
                self.copy_manifest(manifest, None).await?;
            }
            self.to.store.list_referrers(subject, entries).await?;
            counts.copied += manifests.len();
            for (tag, manifest) in &found.tagged {
                let signatures = &manifest.image()?.layers;
                match self.to.store.find_manifest(tag).await? {
                    Some(present) => self.append(present.image()?.clone(), signatures, tag).await?,
                    None => self.copy_manifest(manifest, Some(tag)).await?,
                }
                counts.copied += signatures.len();
            }
        }
        Ok(counts)
    }

    async fn copy_manifest(&self, manifest: &Manifest, tag: Option<&str>) -> Result<()> {
        let image = manifest.image()?;
        self.to.copy_all(self.from, image.layers.iter().chain([&image.config])).await?;
        self.to.store.put_manifest(manifest, tag).await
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
