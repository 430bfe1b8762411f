//! gzip with no compression: RFC 1952, with the stored blocks of RFC 1951. Weights hardly compress,
//! but `crane validate` and oras take no other archive. The blocks have one size, which no library
//! promises. So a digest never drifts, and a file can be read from the middle of a layer.

use std::{
    io::{self, Read, Write},
    ops::Range,
};

use flate2::Crc;

/// It has no name and no time, and its system is "unknown".
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const BLOCK: u16 = u16::MAX;
const BLOCK_HEADER: usize = 5;
const TRAILER: u64 = 8;

/// Where a byte of the content is in the gzip.
fn place(offset: u64) -> u64 {
    let framing = HEADER.len() as u64 + (offset / u64::from(BLOCK) + 1) * BLOCK_HEADER as u64;
    offset.saturating_add(framing)
}

pub(super) fn size_for(content: u64) -> u64 {
    place(content).saturating_add(TRAILER)
}

/// Gives a part of the content. `open` gives a part of the gzip.
pub(super) fn read<R: Read>(
    part: Range<u64>,
    open: impl FnOnce(Range<u64>) -> io::Result<R>,
) -> io::Result<io::Take<Reader<R>>> {
    let framed = open(place(part.start)..place(part.end))?;
    let block = framed.take(u64::from(BLOCK) - part.start % u64::from(BLOCK));
    Ok(Reader(block).take(part.end - part.start))
}

/// Its limit is what is left of a block.
pub(super) struct Reader<R>(io::Take<R>);

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.limit() == 0 {
            self.0.get_mut().read_exact(&mut [0; BLOCK_HEADER])?;
            self.0.set_limit(BLOCK.into());
        }
        self.0.read(buffer)
    }
}

pub(super) struct Writer<W> {
    out: W,
    block: Vec<u8>,
    crc: Crc,
}

impl<W: Write> Writer<W> {
    pub(super) fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&HEADER)?;
        Ok(Self { out, block: Vec::with_capacity(BLOCK.into()), crc: Crc::new() })
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.write_block(true)?;
        self.out.write_all(&[self.crc.sum(), self.crc.amount()].map(u32::to_le_bytes).concat())
    }

    fn write_block(&mut self, is_last: bool) -> io::Result<()> {
        let length = u16::try_from(self.block.len()).map_err(io::Error::other)?;
        self.out.write_all(
            &[&[u8::from(is_last)][..], &length.to_le_bytes(), &(!length).to_le_bytes()].concat(),
        )?;
        self.out.write_all(&self.block)?;
        self.crc.update(&self.block);
        self.block.clear();
        Ok(())
    }
}

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(usize::from(BLOCK) - self.block.len());
        self.block.extend(&bytes[..count]);
        if self.block.len() == usize::from(BLOCK) {
            self.write_block(false)?;
        }
        Ok(count)
    }

    /// A block is never cut short.
    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use flate2::read::GzDecoder;

    use super::*;

    fn all(mut reader: impl Read) -> Vec<u8> {
        let mut bytes = vec![];
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn a_library_reads_it_and_any_part_can_be_read_alone() {
        let edges = [0, 1, 65_534, 65_535, 65_536, 131_070, 140_000];
        let index = |part: Range<u64>| {
            usize::try_from(part.start).unwrap()..usize::try_from(part.end).unwrap()
        };
        for size in edges {
            let (content, mut gzip) =
                (Vec::from_iter((0..251).cycle().take(index(0..size).end)), vec![]);
            let mut writer = Writer::new(&mut gzip).unwrap();
            content.chunks(9973).for_each(|it| writer.write_all(it).unwrap());
            writer.finish().unwrap();
            assert_eq!(gzip.len() as u64, size_for(size));
            assert!(all(GzDecoder::new(&gzip[..])) == content, "{size}");
            let parts = edges.iter().flat_map(|start| edges.map(|end| *start..end));
            for part in parts.filter(|it| it.start <= it.end && it.end <= size) {
                let found = all(read(part.clone(), |it| Ok(&gzip[index(it)])).unwrap());
                assert!(found == content[index(part.clone())], "{part:?} of {size}");
            }
        }
    }
}
