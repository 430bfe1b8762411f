//! The manifests that refer to an image, such as its signatures. Where a registry does not list them,
//! its clients do, in an index under a tag:
//! <https://github.com/opencontainers/distribution-spec/blob/main/spec.md#referrers-tag-schema>.

use anyhow::{Context, Result};
use oci_client::manifest::{ImageIndexEntry, OciManifest};
use picchu::Digest;

use super::ImageStore;
use crate::registry::Manifest;

impl ImageStore {
    /// What may refer to `subject`. Only a manifest itself says whether it does.
    pub(in crate::model) async fn referrers(
        &self,
        subject: Digest,
    ) -> Result<Vec<ImageIndexEntry>> {
        let mut all = match self {
            Self::Registry(registry) => registry.referrers(subject).await?.unwrap_or_default(),
            Self::Layout(layout) => layout.untagged()?,
        };
        // A registry that has gained the API may not have read the old tags.
        add_new(&mut all, self.tagged_referrers(subject).await?.unwrap_or_default());
        Ok(all)
    }

    /// Lets others find manifests that have been put here.
    pub(in crate::model) async fn list_referrers(
        &self,
        subject: Digest,
        entries: Vec<ImageIndexEntry>,
    ) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        if let Self::Registry(registry) = self
            && registry.referrers(subject).await?.is_some()
        {
            return Ok(());
        }
        let (all, tag) = (self.tagged_referrers(subject).await?, tag(subject));
        let mut all =
            all.with_context(|| format!("the tag {tag} names an image, and no list of referrers"))?;
        if add_new(&mut all, entries) {
            self.put_manifest(&Manifest::index(all, None)?, Some(&tag)).await?;
        }
        Ok(())
    }

    /// `None` if something else has the tag. While there is none, GitLab's registry answers with the subject.
    async fn tagged_referrers(&self, subject: Digest) -> Result<Option<Vec<ImageIndexEntry>>> {
        let found = self.find_manifest(&tag(subject)).await?.filter(|it| it.digest != subject);
        Ok(match found.map(|it| it.content) {
            Some(OciManifest::ImageIndex(index)) => Some(index.manifests),
            Some(OciManifest::Image(_)) => None,
            None => Some(vec![]),
        })
    }
}

/// cosign's older form has such tags too.
pub(in crate::model) fn is_signature_tag(tag: &str) -> bool {
    tag.starts_with("sha256-")
}

fn tag(subject: Digest) -> String {
    format!("sha256-{subject}")
}

/// Says whether there was any.
fn add_new(all: &mut Vec<ImageIndexEntry>, mut entries: Vec<ImageIndexEntry>) -> bool {
    entries.retain(|new| all.iter().all(|it| it.digest != new.digest));
    let has_new = !entries.is_empty();
    all.extend(entries);
    has_new
}
