//! Versions 2 and 3, little-endian: <https://github.com/ggml-org/ggml/blob/master/docs/gguf.md>.

use super::{HeaderError, WeightsHeader};
use crate::MetadataField;

const UINT32: u32 = 4;
const STRING: u32 = 8;
const ARRAY: u32 = 9;

/// The values of `general.file_type` that are quantized, as llama.cpp names them.
#[rustfmt::skip]
const QUANTIZATIONS: [(u32, &str); 30] = [
    (2, "Q4_0"), (3, "Q4_1"), (7, "Q8_0"), (8, "Q5_0"), (9, "Q5_1"), (10, "Q2_K"), (11, "Q3_K_S"),
    (12, "Q3_K_M"), (13, "Q3_K_L"), (14, "Q4_K_S"), (15, "Q4_K_M"), (16, "Q5_K_S"), (17, "Q5_K_M"),
    (18, "Q6_K"), (19, "IQ2_XXS"), (20, "IQ2_XS"), (21, "Q2_K_S"), (22, "IQ3_XS"), (23, "IQ3_XXS"),
    (24, "IQ1_S"), (25, "IQ4_NL"), (26, "IQ3_S"), (27, "IQ3_M"), (28, "IQ2_S"), (29, "IQ2_M"),
    (30, "IQ4_XS"), (31, "IQ1_M"), (36, "TQ1_0"), (37, "TQ2_0"), (38, "MXFP4_MOE"),
];
const PRECISIONS: [(u32, &str); 3] = [(0, "float32"), (1, "float16"), (32, "bfloat16")];

pub(super) fn parse(start: &[u8]) -> Result<WeightsHeader, HeaderError> {
    let (mut reader, mut header) = (Reader { start, position: 0 }, WeightsHeader::default());
    if reader.bytes(4)? != b"GGUF" || !matches!(reader.u32()?, 2 | 3) {
        return Err(HeaderError::Invalid);
    }
    let (tensors, pairs) = (reader.u64()?, reader.u64()?);
    for _ in 0..pairs {
        let stated = &mut header.stated;
        match (reader.string()?, reader.u32()?) {
            (b"general.name", STRING) => stated.fill(MetadataField::Name, reader.text()?),
            (b"general.license", STRING) => stated.fill(MetadataField::License, reader.text()?),
            (b"general.architecture", STRING) => {
                let name = reader.text()?;
                stated.fill(MetadataField::Architecture, name);
                stated.fill(MetadataField::Family, name);
            }
            (b"general.file_type", UINT32) => {
                let number = reader.u32()?;
                let name = |all: &[(u32, &'static str)]| {
                    all.iter().find(|(it, _)| *it == number).map(|(_, name)| *name)
                };
                stated.fill(MetadataField::Precision, name(&PRECISIONS));
                stated.fill(MetadataField::Quantization, name(&QUANTIZATIONS));
            }
            (_, ARRAY) => {
                let (kind, count) = (reader.u32()?, reader.u64()?);
                reader.skip(kind, count)?;
            }
            (_, kind) => reader.skip(kind, 1)?,
        }
    }
    for _ in 0..tensors {
        let (_name, dimensions) = (reader.string()?, reader.u32()?);
        let count = (0..dimensions)
            .try_fold(1, |count, _| reader.u64()?.checked_mul(count).ok_or(HeaderError::Invalid))?;
        let (_kind, _offset) = (reader.u32()?, reader.u64()?);
        header.add(None, count);
    }
    Ok(header)
}

struct Reader<'a> {
    start: &'a [u8],
    position: usize,
}

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: u64) -> Result<&'a [u8], HeaderError> {
        let end = count.saturating_add(self.position as u64);
        let bytes = usize::try_from(end).ok().and_then(|end| self.start.get(self.position..end));
        let bytes = bytes.ok_or(HeaderError::Incomplete(end))?;
        self.position += bytes.len();
        Ok(bytes)
    }

    fn u32(&mut self) -> Result<u32, HeaderError> {
        self.bytes(4)?.try_into().map(u32::from_le_bytes).or(Err(HeaderError::Invalid))
    }

    fn u64(&mut self) -> Result<u64, HeaderError> {
        self.bytes(8)?.try_into().map(u64::from_le_bytes).or(Err(HeaderError::Invalid))
    }

    fn string(&mut self) -> Result<&'a [u8], HeaderError> {
        self.u64().and_then(|length| self.bytes(length))
    }

    fn text(&mut self) -> Result<Option<&'a str>, HeaderError> {
        Ok(str::from_utf8(self.string()?).ok())
    }

    /// Like llama.cpp, it takes no array of arrays.
    fn skip(&mut self, kind: u32, count: u64) -> Result<(), HeaderError> {
        let width = match kind {
            0 | 1 | 7 => 1,
            2 | 3 => 2,
            4..=6 => 4,
            10..=12 => 8,
            STRING => return (0..count).try_for_each(|_| self.string().map(drop)),
            _ => return Err(HeaderError::Invalid),
        };
        self.bytes(count.saturating_mul(width)).map(drop)
    }
}
