//! A blob that can be produced any number of times, and is never held in memory unless it is small.

use std::{
    io::{self, BufWriter, Write},
    sync::Arc,
};

use anyhow::Result;
use indicatif::ProgressBar;
use picchu::Digest;

use super::{
    content::{BlobId, Content, Location, ModelFile, total_size},
    hashing::Hashing,
    store::ImageStore,
    tar_layer::{ListedFile, TarLayer},
    transfer::{CHUNK, blocking, copy},
};

pub(super) enum BlobContent {
    Bytes(Vec<u8>),
    File(ModelFile),
    Tar(TarLayer),
    /// A blob of another image.
    Copy(Content),
}

/// What content comes to.
#[derive(Clone)]
pub(super) struct BlobSummary {
    pub id: BlobId,
    /// For a tar, its digest without the gzip.
    pub diff_id: Digest,
    /// Empty unless it is a tar.
    pub files: Vec<ListedFile>,
}

impl From<BlobId> for BlobSummary {
    fn from(id: BlobId) -> Self {
        Self { id, diff_id: id.digest, files: vec![] }
    }
}

impl BlobContent {
    /// The files that it is made of.
    pub(super) fn files(&self) -> &[ModelFile] {
        match self {
            Self::File(file) => std::slice::from_ref(file),
            Self::Tar(tar) => &tar.files,
            Self::Bytes(_) | Self::Copy(_) => &[],
        }
    }

    /// What to call it.
    pub(super) fn name(&self) -> String {
        match (self, self.files()) {
            (Self::Copy(blob), _) => {
                format!("blob {}", blob.digest().map(|it| it.short(6)).unwrap_or_default())
            }
            (_, []) => "config".into(),
            (_, [file]) => file.path.to_string(),
            (_, files) => format!("{} files", files.len()),
        }
    }

    /// Not counting a tar's headers.
    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Copy(blob) => blob.size,
            _ => total_size(self.files()),
        }
    }

    /// If that takes no reading of a file.
    pub(super) fn id(&self) -> Option<BlobId> {
        let digest = match self {
            Self::Bytes(bytes) => Some(Digest::of(bytes)),
            Self::File(ModelFile { content, .. }) | Self::Copy(content) => content.digest(),
            Self::Tar(..) => None,
        };
        Some(BlobId { digest: digest?, size: self.size() })
    }

    /// Where it is a whole blob already.
    pub(super) fn store(&self) -> Option<&ImageStore> {
        let (Self::File(ModelFile { content, .. }) | Self::Copy(content)) = self else {
            return None;
        };
        if let Location::Blob(store, _) = &content.location { Some(store) } else { None }
    }

    /// It blocks.
    pub(super) fn write_to(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(CHUNK, out);
        match self {
            Self::Bytes(bytes) => out.write_all(bytes)?,
            Self::File(ModelFile { content, .. }) | Self::Copy(content) => {
                copy(content.open()?, &mut out)?;
            }
            Self::Tar(tar) => tar.write_to(&mut out)?,
        }
        out.flush()
    }

    /// The same, and hashes what it writes.
    pub(super) fn hash_into(&self, out: impl Write) -> io::Result<BlobSummary> {
        let mut out = Hashing::new(out);
        let Self::Tar(tar) = self else {
            return self.write_to(&mut out).map(|()| out.finish().into());
        };
        let mut buffered = BufWriter::with_capacity(CHUNK, out);
        let (diff_id, files) = tar.list_into(&mut buffered)?;
        Ok(BlobSummary { id: buffered.into_inner()?.finish(), diff_id, files })
    }

    pub(super) async fn hash(self: &Arc<Self>, bar: ProgressBar) -> Result<BlobSummary> {
        let content = self.clone();
        blocking(move || content.hash_into(bar.wrap_write(io::sink()))).await
    }
}
