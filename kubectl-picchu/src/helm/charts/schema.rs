//! A chart's `values.schema.json`, which can have Helm read any file of this machine.

use serde_json::Value;
use url::Url;

const ADDRESSES: [&str; 6] = ["$ref", "$dynamicRef", "$recursiveRef", "$schema", "$id", "id"];

/// Whether Helm might open a local file for it. An address is relative to `file:///`, unless the schema
/// has one of its own.
pub(super) fn may_read_files(text: &[u8]) -> bool {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
    let Ok(schema) = serde_json::from_slice::<Value>(text) else { return !text.is_empty() };
    let is_remote = |text: &str| Url::parse(text).is_ok_and(|url| url.scheme() != "file");
    // Before draft 6, Helm would not take `$id` for the schema's address.
    let is_old = schema["$schema"].as_str().is_some_and(|it| it.contains("draft-04"));
    let has_base =
        schema["$id"].as_str().is_some_and(is_remote) && !is_old && schema["$ref"].is_null();
    let is_local = |key: &str, text: &str| match Url::parse(text) {
        Ok(url) => url.scheme() == "file",
        Err(_) => !(has_base || text.is_empty() || text.starts_with('#') || key.ends_with("id")),
    };
    let mut pending = vec![&schema];
    while let Some(value) = pending.pop() {
        if ADDRESSES.iter().any(|key| value[key].as_str().is_some_and(|text| is_local(key, text))) {
            return true;
        }
        pending.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
        pending.extend(value.as_array().into_iter().flatten());
    }
    false
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_reference_that_can_lead_to_a_file_counts() {
        let cases = [
            ("", false),
            (
                r##"{"$schema": "http://json-schema.org/schema#", "items": [{"$ref": "#/$defs/a"}]}"##,
                false,
            ),
            (r#"{"$id": "https://example.org/a", "not": {"$ref": "b.json"}}"#, false),
            (r#"{"properties": {"$ref": {"type": "string"}}, "default": {"id": "web"}}"#, false),
            (r#"{"allOf": [{"$ref": "FILE:///etc/a#/b"}]}"#, true),
            (r#"{"not": {"$ref": "/etc/a"}}"#, true),
            (
                r#"{"$id": "https://example.org/a", "not": {"$id": "file:///etc/", "$ref": "a"}}"#,
                true,
            ),
            ("$ref: /etc/a", true),
        ];
        for (text, expected) in cases {
            assert_eq!(super::may_read_files(text.as_bytes()), expected, "{text}");
        }
    }
}
