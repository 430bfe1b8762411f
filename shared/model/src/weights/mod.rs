//! What the headers of a model's weights say of it.

mod gguf;
mod safetensors;

use std::collections::BTreeMap;

use crate::{MetadataField, ModelMetadata, ModelPath, layers::main_weights};

/// Why the start of a file gave no header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderError {
    /// It takes at least this many bytes.
    Incomplete(u64),
    /// The file is not of the format that its name says.
    Invalid,
}

/// The header of one file.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct WeightsHeader {
    /// The count of parameters of each type. GGUF states one type for the whole file.
    parameters: BTreeMap<Option<&'static str>, u64>,
    stated: ModelMetadata,
}

impl WeightsHeader {
    /// Reads the first bytes of one of [`Self::files_among`].
    pub fn parse(path: &ModelPath, start: &[u8]) -> Result<Self, HeaderError> {
        match path.as_str().rsplit_once('.') {
            Some((_, "gguf")) => gguf::parse(start),
            _ => safetensors::parse(start),
        }
    }

    /// The files that hold the model once. A repository often has it several times, in other
    /// precisions or layouts, and then only the name that Transformers loads is taken.
    pub fn files_among<'a>(paths: impl Iterator<Item = &'a ModelPath>) -> Vec<&'a ModelPath> {
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        for path in main_weights(paths) {
            if let Some((stem, format @ ("safetensors" | "gguf"))) = path.as_str().rsplit_once('.')
            {
                let (name, count) = shard_of(stem).unwrap_or((stem, 1));
                sets.entry((name, format, count)).or_default().push(path);
            }
        }
        if sets.len() > 1 {
            sets.retain(|(name, format, _), _| (*name, *format) == ("model", "safetensors"));
        }
        match <[_; 1]>::try_from(Vec::from_iter(sets)) {
            Ok([((.., count), shards)]) if shards.len() == count => shards,
            _ => vec![],
        }
    }

    /// What the headers of all the shards say together.
    pub fn metadata(shards: &[Self]) -> ModelMetadata {
        let mut metadata =
            shards.iter().fold(ModelMetadata::default(), |all, it| all.or(&it.stated));
        let mut whole = Self::default();
        for (precision, count) in shards.iter().flat_map(|it| &it.parameters) {
            whole.add(*precision, *count);
        }
        let total = whole.parameters.values().fold(0, |sum, it| it.saturating_add(sum));
        let most = whole.parameters.into_iter().max_by_key(|(_, count)| *count);
        let precision = most.and_then(|(precision, _)| precision);
        // Quantized weights are packed into these, several to a number.
        if !matches!(precision, Some("uint8" | "int32" | "uint32")) {
            metadata.fill(MetadataField::Parameters, Some(total).filter(|it| *it > 0));
            metadata.fill(MetadataField::Precision, precision);
        }
        metadata
    }

    fn add(&mut self, precision: Option<&'static str>, count: u64) {
        let sum = self.parameters.entry(precision).or_default();
        *sum = sum.saturating_add(count);
    }
}

/// The name and the count of shards in `NAME-00001-of-00003`.
fn shard_of(stem: &str) -> Option<(&str, usize)> {
    let (first, count) = stem.rsplit_once("-of-")?;
    let (name, place) = first.rsplit_once('-')?;
    place.parse::<usize>().and(count.parse()).ok().map(|count| (name, count))
}

#[cfg(test)]
mod tests;
