//! A layer that is an archive. Nothing of the machine goes in: no owner, no mode and no time of a file.

use std::{
    collections::HashSet,
    io::{self, BufReader, Write},
};

use picchu::Digest;
use serde::{Deserialize, Serialize};
use tar::{Builder, EntryType, Header};

use super::{
    content::ModelFile,
    hashing::Hashing,
    stored_gzip,
    transfer::{CHUNK, about},
};

const TAR_BLOCK: u64 = 512;

#[derive(Clone)]
pub(super) struct TarLayer {
    /// The folder that the files are put under, with its slash, or nothing.
    pub top: &'static str,
    pub files: Vec<ModelFile>,
    /// That of every entry.
    pub time: u64,
}

/// A file in such a layer. A list of these is stored in images.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct ListedFile {
    pub path: String,
    pub size: u64,
    pub digest: String,
    /// The place of its first byte in the tar.
    pub offset: u64,
}

impl ListedFile {
    /// The size of a layer that ends with this file. A tar ends with two empty blocks.
    pub(super) fn layer_size(&self) -> Option<u64> {
        let end = self.offset.checked_add(self.size)?.checked_next_multiple_of(TAR_BLOCK)?;
        end.checked_add(2 * TAR_BLOCK).map(stored_gzip::size_for)
    }
}

impl TarLayer {
    /// It blocks.
    pub(super) fn write_to(&self, out: impl Write) -> io::Result<()> {
        let mut gzip = stored_gzip::Writer::new(out)?;
        self.write_tar(&mut gzip, false)?;
        gzip.finish()
    }

    /// The same, and gives the digest of the tar, and its files.
    pub(super) fn list_into(&self, out: impl Write) -> io::Result<(Digest, Vec<ListedFile>)> {
        let mut gzip = stored_gzip::Writer::new(out)?;
        let mut tar = Hashing::new(&mut gzip);
        let (files, digest) = (self.write_tar(&mut tar, true)?, tar.finish().digest);
        gzip.finish().map(|()| (digest, files))
    }

    /// Unless it `hashes`, it lists only the files whose digests are known.
    fn write_tar(&self, out: impl Write, hashes: bool) -> io::Result<Vec<ListedFile>> {
        let (mut tar, top) = (Builder::new(Counting { out, position: 0 }), self.top);
        let (mut made, mut listed) = (HashSet::new(), vec![]);
        for ModelFile { path, content } in &self.files {
            let folders = (!top.is_empty()).then_some("").into_iter().chain(path.folders());
            for folder in folders.filter(|it| made.insert(*it)) {
                let header = &mut self.header(EntryType::Directory, 0o755, 0);
                tar.append_data(header, format!("{top}{folder}"), io::empty())?;
            }
            let (name, size) = (format!("{top}{path}"), content.size);
            let header = &mut self.header(EntryType::Regular, 0o644, size);
            let mut append = || {
                let reader = BufReader::with_capacity(CHUNK, content.open()?);
                if !hashes || content.digest().is_some() {
                    return tar.append_data(header, &name, reader).map(|()| content.digest());
                }
                let mut reader = Hashing::new(reader);
                tar.append_data(header, &name, &mut reader).map(|()| Some(reader.finish().digest))
            };
            // A layer of one file is named after it already.
            let digest =
                append().map_err(|it| if self.files.len() > 1 { about(path, it) } else { it })?;
            let offset = tar.get_ref().position - size.next_multiple_of(TAR_BLOCK);
            listed.extend(digest.map(|it| ListedFile {
                path: path.to_string(),
                size,
                digest: it.qualified(),
                offset,
            }));
        }
        tar.finish().map(|()| listed)
    }

    fn header(&self, kind: EntryType, mode: u32, size: u64) -> Header {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(self.time);
        header
    }
}

struct Counting<W> {
    out: W,
    position: u64,
}

impl<W: Write> Write for Counting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|count| self.position += *count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
