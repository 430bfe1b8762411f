//! YAML as Helm reads it.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_saphyr::DuplicateKeyPolicy;

use crate::yaml::Tree;

/// An error gives only the line, since the text may be a Secret's.
fn documents<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<Vec<T>, String> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        emit_comments: false,
        // Many charts render a label twice.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // Every caller limits the size, and a large repository's index passes the parser's own limits.
        budget: serde_saphyr::budget! {
            max_nodes: 50_000_000,
            max_events: 100_000_000,
            max_documents: 100_000,
            max_total_scalar_bytes: 256 << 20,
            max_reader_input_bytes: None,
            max_recorded_anchor_events: 100_000,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::read_with_options(&mut bytes, options).collect::<Result<_, _>>().map_err(
        |error| {
            let line = error.location().map(|at| format!(" at line {}", at.line()));
            format!("is not the YAML that Helm expects{}", line.unwrap_or_default())
        },
    )
}

/// The first document. An empty text is the default.
pub(super) fn first<T: DeserializeOwned + Default>(bytes: &[u8]) -> Result<T, String> {
    Ok(documents(bytes)?.into_iter().next().unwrap_or_default())
}

pub(super) fn manifest(text: &str) -> Result<Vec<Value>, String> {
    Ok(documents(text.as_bytes())?.into_iter().map(|Tree(object)| object).collect())
}

pub(super) fn values(bytes: &[u8]) -> Result<Map<String, Value>, String> {
    match first(bytes)? {
        Tree(Value::Object(values)) => Ok(values),
        Tree(Value::Null) => Ok(Map::new()),
        Tree(_) => Err("is not a map of values; set targetPath to use it as one value".into()),
    }
}
