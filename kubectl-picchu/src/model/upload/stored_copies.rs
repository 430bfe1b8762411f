//! The files that a repository has inside its images. Anyone who may push can write such a list,
//! so it says only where to look: the bytes are still checked against the hub's hash.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use picchu::Digest;

use crate::model::{
    Platform,
    content::{Location, ModelFile},
    store::{ImageStore, is_signature_tag},
    stored::StoredLayer,
};

const MOST_TAGS: usize = 20;

pub(super) struct StoredCopies(HashMap<Digest, Location>);

impl StoredCopies {
    /// Looks at `tag`, and at the last of the others. What cannot be read is passed over.
    pub(super) async fn find(store: &Arc<ImageStore>, tag: &str) -> Self {
        let tags = store.tags().await.unwrap_or_default();
        let others =
            tags.iter().map(String::as_str).filter(|it| *it != tag && !is_signature_tag(it));
        let mut copies = HashMap::new();
        for tag in others.rev().take(MOST_TAGS).chain([tag]) {
            let files = files_under(store, tag).await.unwrap_or_default();
            copies.extend(
                files
                    .into_iter()
                    .filter_map(|it| Some((it.content.digest()?, it.content.location))),
            );
        }
        Self(copies)
    }

    pub(super) fn of(&self, ModelFile { path, content }: &ModelFile) -> Option<ModelFile> {
        let location = self.0.get(&content.digest()?)?.clone();
        Some(ModelFile { path: path.clone(), content: content.at(location) })
    }
}

async fn files_under(store: &Arc<ImageStore>, tag: &str) -> Result<Vec<ModelFile>> {
    let top = store.manifest(tag).await?;
    let (manifest, _) = Platform::default().or_any_in(&top).image_in(&top, store).await?;
    Ok(StoredLayer::all_of(&manifest, store)?
        .into_iter()
        .filter_map(|it| it.listed)
        .flatten()
        .collect())
}
