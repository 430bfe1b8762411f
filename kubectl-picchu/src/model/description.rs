//! What a model's own files say of it: its card, its config and the headers of its weights.
//! A file that is not what its name says adds nothing. One that cannot be read is an error, since
//! the same files must give the same digest.

use std::io::{self, Read};

use anyhow::{Context, Result};
use picchu::model::{
    HeaderError, MetadataField, ModelMetadata, ModelPath, WeightsHeader, weight_format,
};
use serde_json::Value;

use super::{
    content::Content,
    source::{LARGEST_SMALL_FILE, first_document},
    transfer::from_io,
};

const FIRST_READ: u64 = 16 << 10;
/// GGUF has the whole vocabulary in its header.
const LARGEST_HEADER: u64 = 16 << 20;

/// A file that has been pushed.
pub(super) struct PushedFile {
    pub path: ModelPath,
    pub source: Content,
    /// Reading this spares the hub, and a cache that may not have been checked. Some registries serve no blob until a manifest names it.
    pub copy: Option<Content>,
}

impl PushedFile {
    fn read<T>(&self, read: impl Fn(&Content) -> io::Result<T>) -> Result<T> {
        let copied = self.copy.as_ref().and_then(|it| read(it).ok());
        let read = copied.map_or_else(|| read(&self.source), Ok);
        read.map_err(from_io).with_context(|| format!("cannot read {}", self.path))
    }
}

/// It blocks.
pub(super) fn describe(files: &[PushedFile]) -> Result<ModelMetadata> {
    // A folder that was zipped whole has its files one level down.
    let top = files.first().and_then(|it| it.path.folders().next());
    let top = top.filter(|top| files.iter().all(|it| it.path.folders().next() == Some(top)));
    let small = |name: &str| {
        let path = top.map_or(name.into(), |top| format!("{top}/{name}"));
        let file = files
            .iter()
            .find(|it| it.path.as_str() == path && it.source.size <= LARGEST_SMALL_FILE);
        file.map_or(Ok(vec![]), |it| it.read(Content::read))
    };
    let (card, config) = (of_card(&small("README.md")?), of_config(&small("config.json")?));

    let shards = WeightsHeader::files_among(files.iter().map(|it| &it.path));
    let shards = files.iter().filter(|it| shards.contains(&&it.path));
    let headers = shards.map(|file| file.read(|content| read_header(&file.path, content)));
    let headers = headers.collect::<Result<Option<Vec<_>>>>()?.unwrap_or_default();
    let mut weights = WeightsHeader::metadata(&headers);
    // Quantized tensors pack several parameters into one number.
    if config.get(MetadataField::Quantization).is_some() {
        weights = weights.without(&[MetadataField::Parameters, MetadataField::Precision]);
    }
    weights.fill(MetadataField::Format, weight_format(files.iter().map(|it| &it.path)));
    Ok(card.or(&weights).or(&config))
}

fn read_header(path: &ModelPath, content: &Content) -> io::Result<Option<WeightsHeader>> {
    let (mut start, limit) = (vec![], content.size.min(LARGEST_HEADER));
    loop {
        match WeightsHeader::parse(path, &start) {
            Err(HeaderError::Incomplete(wanted)) if wanted <= limit => {
                let had = start.len() as u64;
                let end = wanted.max(2 * had).max(FIRST_READ).min(limit);
                if content.open_part(had..end)?.read_to_end(&mut start)? as u64 != end - had {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            header => return Ok(header.ok()),
        }
    }
}

/// The YAML at the top of a README: <https://huggingface.co/docs/hub/model-cards>.
fn of_card(readme: &[u8]) -> ModelMetadata {
    let text = String::from_utf8_lossy(readme);
    let mut lines = text.trim_start_matches('\u{feff}').trim_start().lines().map(str::trim_end);
    let has_card = lines.next() == Some("---");
    let yaml = Vec::from_iter(lines.take_while(|it| has_card && *it != "---")).join("\n");
    let card: Value = first_document(yaml.as_bytes()).unwrap_or_default();
    let licenses =
        card["license"].as_array().map_or(std::slice::from_ref(&card["license"]), |it| it);
    let licenses = licenses.iter().filter_map(Value::as_str);
    let licenses =
        licenses.map(|it| card["license_name"].as_str().filter(|_| it == "other").unwrap_or(it));
    let mut metadata = ModelMetadata::default();
    metadata.fill(MetadataField::License, Some(Vec::from_iter(licenses).join(" AND ")));
    metadata.fill(MetadataField::Name, card["model_name"].as_str());
    metadata
}

/// That of Transformers, timm or MLX. `_name_or_path` is not taken: it is often a path on the trainer's machine.
fn of_config(json: &[u8]) -> ModelMetadata {
    let (config, mut metadata): (Value, _) =
        (first_document(json).unwrap_or_default(), ModelMetadata::default());
    for (field, places) in [
        (MetadataField::Architecture, &["/architectures/0", "/architecture", "/model_type"][..]),
        (MetadataField::Family, &["/model_type"]),
        (MetadataField::Precision, &["/dtype", "/torch_dtype"]),
        (MetadataField::Quantization, &["/quantization_config/quant_method"]),
    ] {
        metadata.fill(field, places.iter().find_map(|it| config.pointer(it)?.as_str()));
    }
    let bits = config["quantization"]["bits"].as_u64();
    metadata.fill(MetadataField::Quantization, bits.map(|it| format!("{it}-bit")));
    metadata
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(metadata: &ModelMetadata) -> String {
        picchu::listed(metadata.fields().map(|(field, value)| format!("{field} {value}")))
    }

    #[test]
    fn a_card_gives_its_licence_however_it_was_saved() {
        for (readme, expected) in [
            ("---\nlicense: mit\n---\nlicense: gpl", "license mit"),
            (
                "\u{feff}\r\n--- \r\nlicense: mit\r\nmodel_name: Wine\r\n---\r\n",
                "name Wine, license mit",
            ),
            ("---\nlicense: [mit, other]\nlicense_name: qwen\n---", "license mit AND qwen"),
            ("---\nlicense: other\nlanguage: no\n---", "license other"),
            ("# Wine\n---\nlicense: mit\n---", ""),
            ("---\nlicense: [\n---", ""),
            ("---\njust a rule", ""),
        ] {
            assert_eq!(said(&of_card(readme.as_bytes())), expected, "{readme:?}");
        }
    }

    #[test]
    fn a_config_is_read_as_python_writes_it() {
        for (json, expected) in [
            (
                "{\n\t\"architectures\": [\"Mamba2\"],\n\t\"model_type\": \"mamba\", \"limit\": [0.0, Infinity], \"torch_dtype\": \"bfloat16\"\n}",
                "architecture Mamba2, family mamba, precision bfloat16",
            ),
            (
                r#"{"architecture": "resnet18", "_name_or_path": "/home/a"}"#,
                "architecture resnet18",
            ),
            (
                r#"{"architectures": null, "quantization_config": {"quant_method": "awq"}}"#,
                "quantization awq",
            ),
            (r#"{"quantization": {"bits": 4}}"#, "quantization 4-bit"),
            ("[1]", ""),
            ("{", ""),
        ] {
            assert_eq!(said(&of_config(json.as_bytes())), expected, "{json}");
        }
    }
}
