//! The digests that layers came to, kept in the user's cache. A tar's digest cannot be worked out
//! from the hashes of its files, so without this they would have to be read again.

use std::{fs, path::PathBuf};

use etcetera::BaseStrategy;
use picchu::Digest;
use serde::{Deserialize, Serialize};

use crate::model::{
    blob::{BlobContent, BlobSummary},
    content::{BlobId, ContentHash},
    tar_layer::ListedFile,
};

#[derive(Deserialize, Serialize)]
struct KnownLayer {
    digest: String,
    size: u64,
    diff_id: String,
    files: Vec<ListedFile>,
}

/// A damaged record counts as none.
pub(super) fn find(content: &BlobContent) -> Option<BlobSummary> {
    let KnownLayer { digest, size, diff_id, files } =
        serde_json::from_slice(&fs::read(place(content)?).ok()?).ok()?;
    Some(BlobSummary {
        id: BlobId { digest: digest.parse().ok()?, size },
        diff_id: diff_id.parse().ok()?,
        files,
    })
}

/// A cache that cannot be written costs only time.
pub(super) fn record(
    content: &BlobContent,
    BlobSummary { id, diff_id, files }: &BlobSummary,
) -> Option<()> {
    let (place, known) = (
        place(content)?,
        KnownLayer {
            digest: id.digest.qualified(),
            size: id.size,
            diff_id: diff_id.qualified(),
            files: files.clone(),
        },
    );
    fs::create_dir_all(place.parent()?).ok()?;
    fs::write(place, serde_json::to_vec(&known).ok()?).ok()
}

/// It is named after all that decides the layer's bytes. `None` if a file has no hash.
fn place(content: &BlobContent) -> Option<PathBuf> {
    let tar = if let BlobContent::Tar(it) = content { Some((it.top, it.time)) } else { None };
    let files = content.files().iter().map(|file| {
        let hash = match file.content.hash? {
            ContentHash::Sha256(it) => it.to_string(),
            ContentHash::GitBlob(it) => hex::encode(it),
        };
        Some((file.path.as_str(), file.content.size, hash))
    });
    let recipe = (env!("CARGO_PKG_VERSION"), tar, files.collect::<Option<Vec<_>>>()?);
    let name = Digest::of(serde_json::to_vec(&recipe).ok()?).to_string();
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("picchu/layers").join(name))
}
