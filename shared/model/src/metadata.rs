//! What an image says of its model. Both formats keep it in the manifest's annotations.

use std::collections::BTreeMap;

use picchu_core::Advice;
use strum::IntoEnumIterator;

/// The most bytes of an annotation's key, and of a value that comes from a model's files.
const LONGEST: usize = 256;

/// The annotations that picchu knows. Their keys are stored in images, so none may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum MetadataField {
    /// The model's name.
    Name,
    /// Its version.
    Version,
    /// An SPDX expression, or the name that the model's card has.
    License,
    /// Where it came from.
    Source,
    /// The commit there.
    Revision,
    /// Such as `LlamaForCausalLM`.
    Architecture,
    /// Such as `llama`.
    Family,
    /// That of the weights, such as `safetensors`.
    Format,
    /// Their exact count.
    Parameters,
    /// The type of most of them, such as `bfloat16`.
    Precision,
    /// Such as `awq` or `Q4_K_M`.
    Quantization,
    /// `SOURCE_DATE_EPOCH`
    Created,
    /// The digest of the image under a modelcar.
    Base,
}

impl MetadataField {
    /// Those that change with the choice of files.
    pub const OF_WEIGHTS: [Self; 4] =
        [Self::Format, Self::Parameters, Self::Precision, Self::Quantization];

    /// Its annotation.
    pub fn key(self) -> &'static str {
        match self {
            Self::Name => "org.opencontainers.image.title",
            Self::Version => "org.opencontainers.image.version",
            Self::License => "org.opencontainers.image.licenses",
            Self::Source => "org.opencontainers.image.source",
            Self::Revision => "org.opencontainers.image.revision",
            Self::Architecture => "picchu.medium.engineering/model-architecture",
            Self::Family => "picchu.medium.engineering/model-family",
            Self::Format => "picchu.medium.engineering/model-format",
            Self::Parameters => "picchu.medium.engineering/model-parameters",
            Self::Precision => "picchu.medium.engineering/model-precision",
            Self::Quantization => "picchu.medium.engineering/model-quantization",
            Self::Created => "org.opencontainers.image.created",
            Self::Base => "org.opencontainers.image.base.digest",
        }
    }
}

/// A manifest's annotations. The first value given for a key stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModelMetadata(pub BTreeMap<String, String>);

impl ModelMetadata {
    /// Reads a user's `KEY=VALUE`.
    pub fn annotation(text: &str) -> Result<(String, String), Advice> {
        let (key, value) = text.split_once('=').ok_or("use KEY=VALUE")?;
        if !(1..=LONGEST).contains(&key.len()) || !key.bytes().all(|it| it.is_ascii_graphic()) {
            return Err("use a key such as org.example.team, of at most 256 bytes and no space");
        }
        Ok((key.into(), value.into()))
    }

    /// The value of a field.
    pub fn get(&self, field: MetadataField) -> Option<&str> {
        self.0.get(field.key()).map(String::as_str).filter(|it| !it.is_empty())
    }

    /// Gives a field a value if it has none. Anyone may have written the value, so one that is not
    /// a short line is dropped.
    pub fn fill(&mut self, field: MetadataField, value: Option<impl ToString>) {
        let value = value.map(|it| it.to_string().trim().to_owned());
        let is_line =
            |it: &String| (1..=LONGEST).contains(&it.len()) && !it.contains(char::is_control);
        if let Some(value) = value.filter(is_line) {
            self.0.entry(field.key().into()).or_insert(value);
        }
    }

    /// With `other`'s values for the keys that it lacks.
    pub fn or(self, other: &Self) -> Self {
        Self(other.0.clone().into_iter().chain(self.0).collect())
    }

    /// With these fields gone.
    pub fn without(mut self, fields: &[MetadataField]) -> Self {
        self.0.retain(|key, _| fields.iter().all(|it| it.key() != key));
        self
    }

    /// The fields that have a value.
    pub fn fields(&self) -> impl Iterator<Item = (MetadataField, &str)> {
        MetadataField::iter().filter_map(|field| Some((field, self.get(field)?)))
    }

    /// The annotations that are no field.
    pub fn others(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        all.filter(|(key, _)| MetadataField::iter().all(|it| it.key() != *key))
    }

    /// The count of parameters as ModelPack writes it, such as `6.7B`.
    pub fn parameter_size(&self) -> Option<String> {
        let text = self.get(MetadataField::Parameters)?;
        let Ok(count) = text.parse::<u64>().map(u128::from) else { return Some(text.into()) };
        let units = (1..).map(|power| 1000_u128.pow(power));
        let tenths = ['K', 'M', 'B', 'T', 'Q'].into_iter().zip(units);
        let mut tenths = tenths.map(|(letter, unit)| (letter, (count * 10 + unit / 2) / unit));
        let (letter, tenths) = tenths.find(|(letter, it)| *it < 10_000 || *letter == 'Q')?;
        Some(if count < 1000 {
            text.into()
        } else {
            format!("{}.{}{letter}", tenths / 10, tenths % 10)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{MetadataField::*, *};

    #[test]
    fn the_first_value_that_is_a_short_line_stands() {
        let mut metadata = ModelMetadata::default();
        for name in ["", "a\u{1b}[2J", &"a".repeat(257), " wine ", "beer"] {
            metadata.fill(Name, Some(name));
        }
        let other = [(Name.key(), "cider"), ("team", "retail")];
        let metadata = metadata.or(&ModelMetadata(other.map(|(a, b)| (a.into(), b.into())).into()));
        assert_eq!(Vec::from_iter(metadata.fields()), [(Name, "wine")]);
        assert_eq!(Vec::from_iter(metadata.others()), [("team", "retail")]);
    }

    #[test]
    fn a_count_has_one_decimal_and_the_smallest_unit_that_fits() {
        for (count, expected) in [
            ("999", "999"),
            ("1000", "1.0K"),
            ("22713728", "22.7M"),
            ("999960000", "1.0B"),
            ("6738415616", "6.7B"),
            ("18446744073709551615", "18446.7Q"),
            ("8x7B", "8x7B"),
        ] {
            let mut metadata = ModelMetadata::default();
            metadata.fill(Parameters, Some(count));
            assert_eq!(metadata.parameter_size().unwrap(), expected);
        }
    }

    #[test]
    fn an_annotation_is_split_at_its_first_sign() {
        assert_eq!(ModelMetadata::annotation("a.b=c=d e"), Ok(("a.b".into(), "c=d e".into())));
        for (text, why) in [("a", "KEY=VALUE"), ("=a", "use a key"), ("a b=c", "no space")] {
            assert!(ModelMetadata::annotation(text).unwrap_err().contains(why), "{text}");
        }
    }
}
