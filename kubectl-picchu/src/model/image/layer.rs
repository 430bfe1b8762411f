//! What both formats are made of.

use std::collections::BTreeMap;

use oci_client::manifest::OciDescriptor;

use crate::model::{
    blob::{BlobContent, BlobSummary},
    content::BlobId,
    tar_layer::ListedFile,
};

/// The annotation that lists a tar layer's files, so that nobody has to download it to know them.
const FILES: &str = "picchu.medium.engineering/files";
/// In bytes. The lists of all layers must fit into one manifest.
const LONGEST_LIST: usize = 32 << 10;

/// A layer that has not been read yet.
pub(in crate::model) struct Layer {
    pub content: BlobContent,
    pub label: LayerMetadata,
}

/// A layer that has been read.
pub(in crate::model) struct HashedLayer {
    pub descriptor: OciDescriptor,
    /// The digest of its content without compression.
    pub diff_id: String,
}

/// What a manifest says of a blob, besides its digest and size.
pub(in crate::model) struct LayerMetadata {
    pub(super) media_type: String,
    pub(super) annotations: BTreeMap<String, String>,
}

impl LayerMetadata {
    pub(super) fn plain(media_type: &str) -> Self {
        Self { media_type: media_type.into(), annotations: BTreeMap::new() }
    }

    pub(in crate::model) fn describe(
        mut self,
        BlobSummary { id, diff_id, files }: &BlobSummary,
    ) -> HashedLayer {
        let list = serde_json::to_string(files).ok();
        let list = list.filter(|it| !files.is_empty() && it.len() <= LONGEST_LIST);
        self.annotations.extend(list.map(|it| (FILES.into(), it)));
        let annotations = Some(self.annotations).filter(|it| !it.is_empty());
        let descriptor = OciDescriptor { annotations, ..descriptor(&self.media_type, *id) };
        HashedLayer { descriptor, diff_id: diff_id.qualified() }
    }
}

pub(super) fn descriptor(media_type: &str, BlobId { digest, size }: BlobId) -> OciDescriptor {
    OciDescriptor {
        media_type: media_type.into(),
        digest: digest.qualified(),
        size: size.cast_signed(),
        ..OciDescriptor::default()
    }
}

/// `None` if the layer has no list, or if another tool has compressed the layer since.
pub(in crate::model) fn listed_files(layer: &OciDescriptor) -> Option<Vec<ListedFile>> {
    let files: Vec<ListedFile> =
        serde_json::from_str(layer.annotations.as_ref()?.get(FILES)?).ok()?;
    let size = files.iter().try_fold(0, |most, it| Some(it.layer_size()?.max(most)))?;
    (size.cast_signed() == layer.size).then_some(files)
}
