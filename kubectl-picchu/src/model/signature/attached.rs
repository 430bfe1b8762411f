//! The signatures that a store has for a manifest. None of them has been checked.

use anyhow::Result;
use oci_client::manifest::{ImageIndexEntry, OCI_IMAGE_MEDIA_TYPE};
use picchu::Digest;

use crate::{model::store::ImageStore, registry::Manifest};

const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// How the artifact types of cosign's and Notation's signatures start.
const SIGNATURE_TYPES: [&str; 3] =
    [BUNDLE, "application/vnd.dev.cosign.artifact.sig", "application/vnd.cncf.notary.signature"];

#[derive(Default)]
pub(in crate::model) struct AttachedSignatures {
    /// Each is one signature, with its entry for a list of referrers.
    pub referrers: Vec<(Manifest, ImageIndexEntry)>,
    /// By their tags. Each layer is one signature.
    pub tagged: Vec<(String, Manifest)>,
}

impl AttachedSignatures {
    /// Signed attestations count too.
    pub(in crate::model) async fn find(store: &ImageStore, subject: Digest) -> Result<Self> {
        let mut found = Self::default();
        for entry in store.referrers(subject).await?.into_iter().filter(may_be_signature) {
            // A list under a tag outlives what it names.
            let manifest = store.find_manifest(&entry.digest).await?;
            found.referrers.extend(
                manifest.and_then(|it| signature_entry(&it, subject).map(|entry| (it, entry))),
            );
        }
        for tag in ["sig", "att"].map(|it| format!("sha256-{subject}.{it}")) {
            found.tagged.extend(store.find_manifest(&tag).await?.map(|it| (tag, it)));
        }
        Ok(found)
    }

    /// Whether a first bundle would keep cosign from seeing these.
    pub(in crate::model) fn would_be_hidden(&self) -> bool {
        !self.tagged.is_empty() && !self.referrers.iter().any(|(_, it)| is_bundle(it))
    }

    /// Returns how many there were.
    pub(in crate::model) fn remove_bundles(&mut self) -> usize {
        self.referrers.extract_if(.., |(_, it)| is_bundle(it)).count()
    }
}

fn is_bundle(entry: &ImageIndexEntry) -> bool {
    entry.artifact_type.as_ref().is_some_and(|it| it.starts_with(BUNDLE))
}

fn is_signature(kind: &str) -> bool {
    SIGNATURE_TYPES.iter().any(|it| kind.starts_with(it))
}

/// Under a tag, cosign lists its bundles with the type of their empty config.
fn may_be_signature(entry: &ImageIndexEntry) -> bool {
    let kind =
        entry.artifact_type.as_deref().filter(|it| *it != "application/vnd.oci.empty.v1+json");
    entry.media_type == OCI_IMAGE_MEDIA_TYPE
        && entry.digest.parse::<Digest>().is_ok()
        && kind.is_none_or(is_signature)
}

/// `None` unless it is a signature of `subject`.
fn signature_entry(manifest: &Manifest, subject: Digest) -> Option<ImageIndexEntry> {
    let image = manifest.image().ok()?;
    let kind = image.artifact_type.as_ref().unwrap_or(&image.config.media_type);
    (is_signature(kind) && image.subject.as_ref()?.digest == subject.qualified()).then(|| {
        ImageIndexEntry {
            artifact_type: Some(kind.clone()),
            annotations: image.annotations.clone(),
            ..manifest.index_entry()
        }
    })
}
