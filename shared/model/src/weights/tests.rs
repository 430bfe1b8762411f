use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn path(text: &str) -> ModelPath {
    ModelPath::parse(text).unwrap().unwrap()
}

fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&(bytes.as_ref().len() as u64).to_le_bytes(), bytes.as_ref()].concat()
}

fn safetensors(tensors: &Value) -> WeightsHeader {
    WeightsHeader::parse(&path("a.safetensors"), &sized(tensors.to_string())).unwrap()
}

fn gguf() -> Vec<u8> {
    let (small, large) = (|it: u32| it.to_le_bytes().to_vec(), |it: u64| it.to_le_bytes().to_vec());
    let parts = [
        vec![b"GGUF".to_vec(), small(3), large(1), large(5)],
        vec![sized("general.architecture"), small(8), sized("llama")],
        vec![sized("tokens"), small(9), small(8), large(2), sized("a"), sized("bc")],
        vec![sized("scores"), small(9), small(6), large(2), small(0), small(0)],
        vec![sized("general.license"), small(8), sized("mit")],
        vec![sized("general.file_type"), small(4), small(15)],
        vec![sized("weight"), small(2), large(256), large(3), small(12), large(0)],
    ];
    parts.concat().concat()
}

fn said(shards: &[WeightsHeader]) -> String {
    let metadata = WeightsHeader::metadata(shards);
    picchu_core::listed(metadata.fields().map(|(field, value)| format!("{field} {value}")))
}

#[test]
fn shards_add_up_and_the_commonest_type_is_the_precision() {
    let shards = [
        json!({ "__metadata__": { "format": "pt" }, "a": { "dtype": "F32", "shape": [5] }, "b": { "dtype": "BF16", "shape": [2, 2] } }),
        json!({ "c": { "dtype": "BF16", "shape": [3] }, "scalar": { "dtype": "F4", "shape": [] } }),
    ];
    assert_eq!(said(&shards.each_ref().map(safetensors)), "parameters 13, precision bfloat16");
    assert_eq!(said(&[]), "");
    assert_eq!(said(&[safetensors(&json!({ "qweight": { "dtype": "I32", "shape": [8] } }))]), "");
}

#[test]
fn a_gguf_file_names_its_model_and_asks_for_more_until_its_header_is_whole() {
    let (name, bytes) = (path("a.gguf"), gguf());
    assert_eq!(
        said(&[WeightsHeader::parse(&name, &bytes).unwrap()]),
        "license mit, architecture llama, family llama, parameters 768, quantization Q4_K_M"
    );
    for length in 0..bytes.len() {
        let read = WeightsHeader::parse(&name, &bytes[..length]);
        let wanted = length as u64 + 1..=bytes.len() as u64;
        assert!(
            matches!(read, Err(HeaderError::Incomplete(it)) if wanted.contains(&it)),
            "{read:?}"
        );
    }
    assert_eq!(WeightsHeader::parse(&name, b"<html>"), Err(HeaderError::Invalid));
}

#[test]
fn a_model_is_counted_once_or_not_at_all() {
    let shards = "model-00001-of-00002.safetensors model-00002-of-00002.safetensors";
    for (names, expected) in [
        ("README.md wine.safetensors", "wine.safetensors"),
        (&format!("consolidated.safetensors {shards}"), shards),
        ("model.safetensors model.fp16.safetensors 2_Dense/model.safetensors", "model.safetensors"),
        ("q4/a-00001-of-00001.gguf", "q4/a-00001-of-00001.gguf"),
        ("pytorch_model.bin 2_Dense/model.safetensors", ""),
        ("a.Q4_K_M.gguf a.Q8_0.gguf", ""),
        ("unet/model.safetensors vae/model.safetensors", ""),
        ("model-00001-of-00002.safetensors", ""),
        (&format!("model.safetensors {shards}"), ""),
    ] {
        let paths = Vec::from_iter(names.split(' ').map(path));
        let chosen = WeightsHeader::files_among(paths.iter()).into_iter().map(ModelPath::as_str);
        assert_eq!(Vec::from_iter(chosen).join(" "), expected, "{names}");
    }
}

proptest! {
    #![proptest_config(picchu_core::testing::seeded())]

    #[test]
    fn a_damaged_header_never_asks_for_bytes_that_it_has(place: prop::sample::Index, byte: u8) {
        let tensors = json!({ "a": { "dtype": "F32", "shape": [u64::MAX, 1] } });
        for (name, mut bytes) in [("a.gguf", gguf()), ("a.safetensors", sized(tensors.to_string()))] {
            *place.get_mut(&mut bytes) = byte;
            if let Err(HeaderError::Incomplete(wanted)) = WeightsHeader::parse(&path(name), &bytes) {
                prop_assert!(wanted > bytes.len() as u64);
            }
        }
    }
}
