//! A file or a blob that can be read any number of times, wherever it is.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use oci_client::manifest::OciDescriptor;
use picchu::{Digest, model::ModelPath};
use picchu_engine::Refusal;
use sha1::Sha1;
use sha2::{Digest as _, Sha256};

use super::{hub::HubFile, store::ImageStore, stored_gzip};

pub(super) const CHANGED: &str = "it changed while it was being packaged; try again";

#[derive(Clone)]
pub(crate) struct ModelFile {
    pub path: ModelPath,
    pub content: Content,
}

/// The sizes are those that a source states, so their sum may not fit.
pub(super) fn total_size<'a>(files: impl IntoIterator<Item = &'a ModelFile>) -> u64 {
    files.into_iter().map(|it| it.content.size).fold(0, u64::saturating_add)
}

#[derive(Clone)]
pub(crate) struct Content {
    pub size: u64,
    /// What its source promises. Every whole read is checked against it.
    pub(super) hash: Option<ContentHash>,
    pub(super) location: Location,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ContentHash {
    Sha256(Digest),
    /// A hub has only this for a file that is not in Git LFS.
    GitBlob([u8; 20]),
}

#[derive(Clone)]
pub(super) enum Location {
    Disk(PathBuf),
    Hub(HubFile),
    /// A whole blob.
    Blob(Arc<ImageStore>, BlobId),
    /// At this offset in the tar of a layer that picchu has made.
    InLayer(Arc<ImageStore>, BlobId, u64),
    /// A file in a layer that was read and not kept.
    Packed,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct BlobId {
    pub digest: Digest,
    pub size: u64,
}

impl BlobId {
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self { digest: Digest::of(bytes), size: bytes.len() as u64 }
    }
}

impl TryFrom<&OciDescriptor> for BlobId {
    type Error = anyhow::Error;

    fn try_from(descriptor: &OciDescriptor) -> anyhow::Result<Self> {
        let id = descriptor.digest.parse().ok().zip(descriptor.size.try_into().ok());
        let (digest, size) = id.context("the manifest names a blob with no SHA-256 or no size")?;
        Ok(Self { digest, size })
    }
}

impl Content {
    pub(super) fn on_disk(path: PathBuf, size: u64) -> Self {
        Self { size, hash: None, location: Location::Disk(path) }
    }

    pub(super) fn of_blob(store: &Arc<ImageStore>, blob: BlobId) -> Self {
        let location = Location::Blob(store.clone(), blob);
        Self { size: blob.size, hash: Some(ContentHash::Sha256(blob.digest)), location }
    }

    /// The same bytes in another place.
    pub(super) fn at(&self, location: Location) -> Self {
        Self { location, ..self.clone() }
    }

    pub(crate) fn digest(&self) -> Option<Digest> {
        match self.hash? {
            ContentHash::Sha256(digest) => Some(digest),
            ContentHash::GitBlob(_) => None,
        }
    }

    pub(super) fn is_on_disk(&self) -> bool {
        matches!(self.location, Location::Disk(_))
    }

    /// The reader blocks. If the bytes are wrong, it fails in place of giving the last of them.
    pub(super) fn open(&self) -> io::Result<impl Read> {
        let hasher = self.hash.map(|hash| match hash {
            ContentHash::Sha256(_) => Hasher::Sha256(Sha256::new()),
            ContentHash::GitBlob(_) => {
                Hasher::Git(Sha1::new_with_prefix(format!("blob {}\0", self.size)))
            }
        });
        let source = self.open_part(0..self.size)?;
        Ok(CheckedReader { source, content: self, left: self.size, hasher })
    }

    /// All of it, for a small one. It blocks.
    pub(super) fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![];
        self.open()?.read_to_end(&mut bytes).map(|_| bytes)
    }

    /// A part cannot be checked. The reader blocks.
    pub(super) fn open_part(&self, part: Range<u64>) -> io::Result<Box<dyn Read>> {
        Ok(match &self.location {
            _ if part.is_empty() => Box::new(io::empty()),
            Location::Disk(path) => Box::new(open_file(path, part)?),
            Location::Hub(file) => Box::new(file.open(part, self.size)),
            Location::Blob(store, blob) => store.open_blob(*blob, part)?,
            Location::InLayer(store, blob, offset) => {
                let part = offset + part.start..offset + part.end;
                Box::new(stored_gzip::read(part, |it| store.open_blob(*blob, it))?)
            }
            Location::Packed => return Err(io::Error::other("its layer has not been unpacked")),
        })
    }

    fn mismatch(&self) -> io::Error {
        let why = match &self.location {
            Location::Disk(_) if self.hash.is_none() => return io::Error::other(CHANGED),
            Location::Disk(path) => format!("its copy {} is damaged; delete that", path.display()),
            Location::Hub(_) => {
                "it does not match the hash that the hub lists; check any mirror or proxy in between".into()
            }
            Location::Blob(..) | Location::InLayer(..) | Location::Packed => {
                "it does not match its digest, so it has been changed since the push".into()
            }
        };
        io::Error::other(Refusal(why))
    }
}

pub(super) fn open_file(path: &Path, part: Range<u64>) -> io::Result<impl Read + use<>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(part.start))?;
    Ok(file.take(part.end - part.start))
}

enum Hasher {
    Sha256(Sha256),
    Git(Sha1),
}

struct CheckedReader<'a> {
    source: Box<dyn Read>,
    content: &'a Content,
    left: u64,
    hasher: Option<Hasher>,
}

impl Read for CheckedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 || buffer.is_empty() {
            return Ok(0);
        }
        let count = self.source.read(buffer)?;
        self.left -= count as u64;
        match &mut self.hasher {
            Some(Hasher::Sha256(it)) => it.update(&buffer[..count]),
            Some(Hasher::Git(it)) => it.update(&buffer[..count]),
            None => {}
        }
        let is_right = if self.left == 0 { self.is_whole()? } else { count > 0 };
        if is_right { Ok(count) } else { Err(self.content.mismatch()) }
    }
}

impl CheckedReader<'_> {
    fn is_whole(&mut self) -> io::Result<bool> {
        let hash = self.hasher.take().map(|hasher| match hasher {
            Hasher::Sha256(it) => ContentHash::Sha256(Digest(it.finalize().into())),
            Hasher::Git(it) => ContentHash::GitBlob(it.finalize().into()),
        });
        let has_grown = match &self.content.location {
            Location::Disk(path) => path.metadata()?.len() != self.content.size,
            _ => false,
        };
        Ok(hash == self.content.hash && !has_grown)
    }
}
