//! Getting blobs into a store, and moving as few bytes as that takes.

mod known_layers;
mod stored_copies;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use indicatif::{MultiProgress, ProgressBar};
use oci_client::manifest::OciDescriptor;
use tokio::sync::OnceCell;

use self::stored_copies::StoredCopies;
use super::{
    blob::{BlobContent, BlobSummary},
    content::{BlobId, Content, Location},
    store::ImageStore,
    tar_layer::TarLayer,
    transfer::{AT_ONCE, blocking, meter},
};

/// A remote layer of at most this size is held in memory, to ask for it before sending it.
const LARGEST_HELD: u64 = 2 << 20;

pub(super) struct Uploader<'a> {
    pub store: Arc<ImageStore>,
    /// The tag that the image is to get.
    tag: &'a str,
    /// It only finds digests.
    is_read_only: bool,
    progress: &'a MultiProgress,
    copies: OnceCell<StoredCopies>,
    totals: Mutex<Totals>,
}

#[derive(Default)]
struct Totals {
    seen: HashSet<BlobId>,
    written: u64,
}

impl<'a> Uploader<'a> {
    pub(super) fn new(store: Arc<ImageStore>, tag: &'a str, progress: &'a MultiProgress) -> Self {
        Self {
            store,
            tag,
            is_read_only: false,
            progress,
            copies: OnceCell::new(),
            totals: Mutex::default(),
        }
    }

    pub(super) fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }

    /// The bytes of all the blobs so far, and of those that were not there yet.
    pub(super) fn totals(&self) -> (u64, u64) {
        let totals = self.totals.lock().unwrap_or_else(PoisonError::into_inner);
        (totals.seen.iter().map(|it| it.size).fold(0, u64::saturating_add), totals.written)
    }

    /// The summaries are in the order of `contents`.
    pub(super) async fn send_all(&self, contents: Vec<BlobContent>) -> Result<Vec<BlobSummary>> {
        let sends = contents.into_iter().enumerate().map(async |(place, content)| {
            let name = content.name();
            self.send(content.into()).await.context(name).map(|summary| (place, summary))
        });
        let mut sent: Vec<_> = stream::iter(sends).buffer_unordered(AT_ONCE).try_collect().await?;
        sent.sort_by_key(|(place, _)| *place);
        Ok(sent.into_iter().map(|(_, summary)| summary).collect())
    }

    /// Blobs of another image.
    pub(super) async fn copy_all(
        &self,
        from: &Arc<ImageStore>,
        blobs: impl Iterator<Item = &OciDescriptor>,
    ) -> Result<()> {
        let copies = blobs.map(|it| Ok(BlobContent::Copy(Content::of_blob(from, it.try_into()?))));
        self.send_all(copies.collect::<Result<_>>()?).await.map(drop)
    }

    async fn send(&self, content: Arc<BlobContent>) -> Result<BlobSummary> {
        if let Some(id) = content.id() {
            return self.send_known(&content, id.into()).await;
        }
        if let Some(summary) = known_layers::find(&content)
            && self.store.has(summary.id).await?
        {
            return Ok(self.count(summary, false));
        }
        let summary = self.send_unhashed(&content).await?;
        known_layers::record(&content, &summary);
        Ok(summary)
    }

    /// What is on a disk is read twice, to send only what is missing. Anything else is read once.
    async fn send_unhashed(&self, content: &Arc<BlobContent>) -> Result<BlobSummary> {
        if let Some(copy) = self.stored_copy_of(content).await
            && let Ok(summary) = copy.hash(self.meter("checking", content)).await
        {
            return self.send_known(&copy, summary).await;
        }
        if self.is_read_only || content.files().iter().all(|it| it.content.is_on_disk()) {
            let summary = content.hash(self.meter("hashing", content)).await?;
            return self.send_known(content, summary).await;
        }
        if content.size() <= LARGEST_HELD {
            let (content, mut bytes) = (content.clone(), vec![]);
            let (summary, bytes) =
                blocking(move || content.hash_into(&mut bytes).map(|it| (it, bytes))).await?;
            return self.send_known(&BlobContent::Bytes(bytes).into(), summary).await;
        }
        let summary = self.store.put_unhashed(content, self.meter("writing", content)).await?;
        Ok(self.count(summary, true))
    }

    async fn send_known(
        &self,
        content: &Arc<BlobContent>,
        summary: BlobSummary,
    ) -> Result<BlobSummary> {
        let id = summary.id;
        let is_there = self.is_read_only
            || self.store.has(id).await?
            || match content.store() {
                Some(from) => self.store.mount(from, id.digest).await,
                None => false,
            };
        if !is_there {
            self.store.put(content, id, self.meter("writing", content)).await?;
        }
        Ok(self.count(summary, !is_there))
    }

    /// A tar of the hub's files, made from the copies that the store has of them.
    async fn stored_copy_of(&self, content: &BlobContent) -> Option<Arc<BlobContent>> {
        let BlobContent::Tar(tar) = content else { return None };
        let may_have_copy =
            |it: &Content| matches!(it.location, Location::Hub(_)) && it.digest().is_some();
        if !tar.files.iter().all(|it| may_have_copy(&it.content)) {
            return None;
        }
        let copies = self.copies.get_or_init(|| StoredCopies::find(&self.store, self.tag)).await;
        let files = tar.files.iter().map(|it| copies.of(it)).collect::<Option<_>>()?;
        Some(BlobContent::Tar(TarLayer { files, ..*tar }).into())
    }

    fn meter(&self, doing: &str, content: &BlobContent) -> ProgressBar {
        meter(self.progress, &format!("{doing} {}", content.name()), content.size())
    }

    fn count(&self, summary: BlobSummary, is_written: bool) -> BlobSummary {
        let mut totals = self.totals.lock().unwrap_or_else(PoisonError::into_inner);
        if totals.seen.insert(summary.id) && is_written {
            totals.written += summary.id.size;
        }
        summary
    }
}
