//! Reading a tar that anyone may have made.

use std::{
    cell::Cell,
    io::{self, BufReader, Read},
};

use anyhow::Result;
use flate2::bufread::MultiGzDecoder;
use indicatif::{HumanBytes, ProgressBar};
use picchu_engine::Refusal;
use tar::Archive;

use crate::model::{
    content::Content,
    source::refuse,
    transfer::{CHUNK, copy, from_io},
};

/// What may lie between two files of a tar. The library holds a long name in memory.
const LARGEST_HEADERS: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::model) enum Compression {
    None,
    Gzip,
    Zstd,
}

pub(in crate::model) type Member<'a, 'b> = tar::Entry<'a, Bounded<'b>>;

impl Compression {
    /// `None` unless the end of the type says that it is a tar.
    pub(in crate::model) fn of_tar(media_type: &str) -> Option<Self> {
        match media_type.rsplit(['.', '+']).next()? {
            "tar" => Some(Self::None),
            "gzip" => Some(Self::Gzip),
            "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// Gives `visit` each member and its name, within `limit` unpacked bytes. It reads to the end, so that the digest is checked. It blocks.
pub(in crate::model) fn read_archive(
    blob: &Content,
    compression: Compression,
    limit: u64,
    bar: &ProgressBar,
    visit: impl FnMut(&str, Member<'_, '_>) -> Result<()>,
) -> Result<()> {
    let mut bytes = BufReader::with_capacity(CHUNK, bar.wrap_read(blob.open().map_err(from_io)?));
    let tar: Box<dyn Read> = match compression {
        Compression::None => Box::new(&mut bytes),
        Compression::Gzip => Box::new(MultiGzDecoder::new(&mut bytes)),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(&mut bytes)?),
    };
    let read = visit_members(tar, limit, visit);
    // If a changed byte has made the archive unreadable, the digest says so best.
    if !read.as_ref().is_err_and(anyhow::Error::is::<Refusal>) {
        copy(bytes, io::sink()).map_err(from_io)?;
    }
    read
}

fn visit_members(
    tar: Box<dyn Read + '_>,
    limit: u64,
    mut visit: impl FnMut(&str, Member<'_, '_>) -> Result<()>,
) -> Result<()> {
    let end = &Cell::new(LARGEST_HEADERS);
    for member in Archive::new(Bounded { tar, position: 0, end }).entries()? {
        let member = member.map_err(from_io)?;
        let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        let reach = member.raw_file_position().saturating_add(member.size());
        if reach > limit {
            let why = format!("with it the layer unpacks past the limit of {}", HumanBytes(limit));
            return Err(refuse(&name, &why));
        }
        end.set(reach.saturating_add(LARGEST_HEADERS));
        visit(&name, member)?;
    }
    Ok(())
}

/// Fails at `end`, which its user moves on.
pub(in crate::model) struct Bounded<'a> {
    tar: Box<dyn Read + 'a>,
    position: u64,
    end: &'a Cell<u64>,
}

impl Read for Bounded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.end.get() {
            return Err(io::Error::other(Refusal(
                "a name in it is larger than the limit of 1 MiB".into(),
            )));
        }
        self.tar.read(buffer).inspect(|count| self.position += *count as u64)
    }
}
