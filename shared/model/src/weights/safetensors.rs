//! A length, then so many bytes of JSON: <https://github.com/huggingface/safetensors#format>.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{HeaderError, WeightsHeader};

/// The format's types, and ModelPack's names for them.
const PRECISIONS: [(&str, &str); 16] = [
    ("BOOL", "bool"),
    ("BF16", "bfloat16"),
    ("C64", "complex64"),
    ("F8_E4M3", "float8_e4m3"),
    ("F8_E5M2", "float8_e5m2"),
    ("F16", "float16"),
    ("F32", "float32"),
    ("F64", "float64"),
    ("I8", "int8"),
    ("I16", "int16"),
    ("I32", "int32"),
    ("I64", "int64"),
    ("U8", "uint8"),
    ("U16", "uint16"),
    ("U32", "uint32"),
    ("U64", "uint64"),
];

#[derive(Deserialize)]
struct Tensor {
    dtype: String,
    shape: Vec<u64>,
}

pub(super) fn parse(start: &[u8]) -> Result<WeightsHeader, HeaderError> {
    let (length, rest) = start.split_first_chunk().ok_or(HeaderError::Incomplete(8))?;
    let length = u64::from_le_bytes(*length);
    let json = usize::try_from(length).ok().and_then(|it| rest.get(..it));
    let json = json.ok_or(HeaderError::Incomplete(length.saturating_add(8)))?;
    let mut tensors: BTreeMap<String, &RawValue> =
        serde_json::from_slice(json).or(Err(HeaderError::Invalid))?;
    tensors.remove("__metadata__");
    let mut header = WeightsHeader::default();
    for tensor in tensors.values() {
        let Tensor { dtype, shape } =
            serde_json::from_str(tensor.get()).or(Err(HeaderError::Invalid))?;
        let precision = PRECISIONS.iter().find(|(name, _)| *name == dtype).map(|(_, it)| *it);
        let count = shape.into_iter().try_fold(1, u64::checked_mul);
        header.add(precision, count.ok_or(HeaderError::Invalid)?);
    }
    Ok(header)
}
