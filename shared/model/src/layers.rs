//! Which files of a model go into which layer.

use std::collections::BTreeSet;

use crate::path::ModelPath;

/// A file this large gets a layer of its own, which the next version of the model can share.
const LARGE: u64 = 16 << 20;
/// Overlay file systems stack about 128 layers, and the base image needs some.
const MOST_LARGE_LAYERS: usize = 64;

/// ModelPack's kinds of layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum LayerKind {
    /// Weights, and whatever is not recognised.
    Weight,
    /// Settings and vocabularies.
    #[strum(serialize = "weight.config")]
    WeightConfig,
    /// For people.
    Doc,
    /// Programs.
    Code,
    /// Tables.
    Dataset,
}

fn name_and_extension(path: &ModelPath) -> (String, String) {
    let name = path.name().to_lowercase();
    name.rsplit_once('.')
        .map_or((name.clone(), String::new()), |(stem, it)| (stem.into(), it.into()))
}

impl LayerKind {
    /// A guess from the name.
    pub fn of(path: &ModelPath) -> Self {
        let (stem, extension) = name_and_extension(path);
        match (&*stem, &*extension) {
            ("readme" | "license" | "notice", _) | (_, "md" | "rst" | "pdf" | "html") => Self::Doc,
            ("requirements", "txt") | (_, "py" | "ipynb" | "sh" | "r") => Self::Code,
            ("mlmodel" | "tokenizer", _)
            | (_, "json" | "yaml" | "yml" | "toml" | "txt" | "pbtxt" | "jinja") => {
                Self::WeightConfig
            }
            (_, "csv" | "tsv" | "parquet" | "jsonl" | "arrow") => Self::Dataset,
            _ => Self::Weight,
        }
    }
}

fn format_of(path: &ModelPath) -> Option<&'static str> {
    let (stem, extension) = name_and_extension(path);
    Some(match &*extension {
        "safetensors" => "safetensors",
        "gguf" => "gguf",
        "onnx" => "onnx",
        "pt" | "pth" => "pt",
        "bin" if stem.contains("pytorch_model") => "pt",
        "h5" | "keras" => "tensorflow",
        "msgpack" if stem.starts_with("flax_model") => "flax",
        _ => return None,
    })
}

/// The weights that are nearest to the root. Those further down are exports, or parts of the model.
pub(crate) fn main_weights<'a>(paths: impl Iterator<Item = &'a ModelPath>) -> Vec<&'a ModelPath> {
    let mut weights = Vec::from_iter(paths.filter(|it| format_of(it).is_some()));
    let depth = weights.iter().map(|it| it.folders().count()).min();
    weights.retain(|it| Some(it.folders().count()) == depth);
    weights
}

/// The format of the weights, if the names show one. Of several, Transformers loads safetensors.
pub fn weight_format<'a>(paths: impl Iterator<Item = &'a ModelPath>) -> Option<&'static str> {
    let formats = BTreeSet::from_iter(main_weights(paths).into_iter().filter_map(format_of));
    formats.get("safetensors").or(formats.first().filter(|_| formats.len() == 1)).copied()
}

/// The layers of a modelcar: the large files, then all the small ones together.
pub fn car_layers<T: Clone>(files: &[T], size: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    let (large, small): (Vec<_>, Vec<_>) =
        files.iter().cloned().partition(|file| size(file) >= LARGE);
    let large = large.chunks(large.len().div_ceil(MOST_LARGE_LAYERS).max(1)).map(<[T]>::to_vec);
    large.chain([small]).filter(|layer| !layer.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn path(text: &str) -> ModelPath {
        ModelPath::parse(text).unwrap().unwrap()
    }

    #[test]
    fn a_name_suggests_a_part_and_a_format() {
        let names = [
            "a/model.safetensors",
            "README.md",
            "LICENSE",
            "config.json",
            "serve.py",
            "test.csv",
            "blob",
        ];
        let parts = names.map(|name| LayerKind::of(&path(name)).to_string());
        assert_eq!(parts, ["weight", "doc", "doc", "weight.config", "code", "dataset", "weight"]);
        assert_eq!(weight_format(names.map(path).iter()), Some("safetensors"));
        for (names, expected) in [
            (["a.onnx", "b.pt"], None),
            (["pytorch_model.bin", "onnx/model.onnx"], Some("pt")),
            (["pytorch_model.bin", "model.safetensors"], Some("safetensors")),
            (["training_args.bin", "onnx/model.onnx"], Some("onnx")),
        ] {
            assert_eq!(weight_format(names.map(path).iter()), expected, "{names:?}");
        }
    }

    #[test]
    fn a_large_file_has_a_layer_to_itself() {
        assert_eq!(
            car_layers(&[1, LARGE, 2, LARGE + 1], |it| *it),
            [vec![LARGE], vec![LARGE + 1], vec![1, 2]]
        );
    }

    proptest! {
        #![proptest_config(picchu_core::testing::seeded())]

        #[test]
        fn every_file_is_in_one_of_few_layers(mut sizes in prop::collection::vec(0..3 * LARGE, 0..400)) {
            let layers = car_layers(&sizes, |it| *it);
            prop_assert!(layers.len() <= MOST_LARGE_LAYERS + 1);
            let mut all = layers.concat();
            all.sort_unstable();
            sizes.sort_unstable();
            prop_assert_eq!(all, sizes);
        }
    }
}
