//! Reading the small files that describe a model.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use super::entries::refuse;
use crate::model::{content::Content, transfer::from_io};

pub(in crate::model) const LARGEST_SMALL_FILE: u64 = 1 << 20;

/// It blocks.
pub(super) fn read_small(name: &str, content: &Content) -> Result<Vec<u8>> {
    if content.size > LARGEST_SMALL_FILE {
        return Err(refuse(name, "it is larger than the limit of 1 MiB"));
    }
    content.read().map_err(from_io).with_context(|| format!("cannot read {name}"))
}

/// Reads YAML or JSON as Python, which writes these files, would.
pub(in crate::model) fn first_document<T: Default + DeserializeOwned>(
    mut bytes: &[u8],
) -> Result<T, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
    };
    let first = serde_saphyr::read_with_options(&mut bytes, options).next().transpose();
    first.map(Option::unwrap_or_default)
}
