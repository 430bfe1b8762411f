//! The files that layers come to, one upon the other:
//! <https://github.com/opencontainers/image-spec/blob/main/layer.md#whiteouts>.

use std::collections::BTreeMap;

use anyhow::Result;
use picchu::model::ModelPath;

use crate::model::{
    content::ModelFile,
    source::{MOST_ENTRIES, refuse, too_many},
};

pub(super) enum Entry {
    File(ModelFile),
    /// The file of this path is gone from the layers below, or all that the folder had. An empty
    /// path is the model's own folder.
    Deletion(String),
}

impl Entry {
    pub(super) const OPAQUE: &str = ".wh..wh..opq";

    pub(super) fn of_whiteout(path: &ModelPath) -> Option<Self> {
        let folder = path.as_str().strip_suffix(path.name())?;
        Some(Self::Deletion(match path.name() {
            Self::OPAQUE => folder.trim_end_matches('/').into(),
            name => format!("{folder}{}", name.strip_prefix(".wh.")?),
        }))
    }
}

/// In an image, a later file takes the place of whatever was there. In an artifact that is a fault.
pub(super) fn overlay(layers: Vec<Vec<Entry>>, is_image: bool) -> Result<Vec<ModelFile>> {
    let mut files = BTreeMap::new();
    for mut layer in layers {
        // A deletion does not reach the files of its own layer.
        layer.sort_by_key(|it| matches!(it, Entry::File(_)));
        for entry in layer {
            match entry {
                Entry::Deletion(path) => drop(remove(&mut files, &path)),
                Entry::File(file) => {
                    let mut gone = remove(&mut files, file.path.as_str());
                    gone.extend(file.path.folders().filter_map(|it| files.remove(it)));
                    let differs = |it: &ModelFile| {
                        (&it.path, it.content.hash) != (&file.path, file.content.hash)
                    };
                    if !is_image && gone.iter().any(differs) {
                        return Err(refuse(file.path.as_str(), "another file has taken its place"));
                    }
                    files.insert(file.path.to_string(), file);
                }
            }
        }
        if files.len() > MOST_ENTRIES {
            return Err(too_many());
        }
    }
    Ok(files.into_values().collect())
}

fn remove(files: &mut BTreeMap<String, ModelFile>, path: &str) -> Vec<ModelFile> {
    let folder = if path.is_empty() { String::new() } else { format!("{path}/") };
    let below =
        files.range(folder.clone()..).map(|(it, _)| it).take_while(|it| it.starts_with(&folder));
    let gone = Vec::from_iter(below.cloned().chain([path.into()]));
    gone.iter().filter_map(|it| files.remove(it)).collect()
}

#[cfg(test)]
mod tests {
    use picchu::Digest;

    use super::*;
    use crate::model::content::{Content, ContentHash, Location};

    /// Each file is `PATH` and the number of its layer.
    fn said(layers: &str, is_image: bool) -> String {
        let layers = layers.split(" | ").zip(1..).map(|(names, size)| {
            let entry = |name| {
                let path = ModelPath::parse(name).unwrap().unwrap();
                let hash = Some(ContentHash::Sha256(Digest::of(format!("{size}"))));
                let content = Content { size, hash, location: Location::Packed };
                Entry::of_whiteout(&path).unwrap_or(Entry::File(ModelFile { path, content }))
            };
            names.split(' ').map(entry).collect()
        });
        match overlay(layers.collect(), is_image) {
            Ok(files) => {
                picchu::listed(files.iter().map(|it| format!("{}{}", it.path, it.content.size)))
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_later_layer_of_an_image_replaces_and_deletes() {
        for (layers, expected) in [
            ("a b | a", "a2, b1"),
            ("a/x a.b ab | .wh.a", "a.b1, ab1"),
            ("a/x a/y | a/.wh.x", "a/y1"),
            ("a/x b | a/y a/.wh..wh..opq", "a/y2, b1"),
            ("a/x b | c .wh..wh..opq", "c2"),
            ("a/x b | a b/y", "a2, b/y2"),
        ] {
            assert_eq!(said(layers, true), expected, "{layers}");
        }
    }

    #[test]
    fn an_artifact_has_one_file_in_each_place() {
        for layers in ["a | a", "a | a/x", "a/x a"] {
            assert!(said(layers, false).contains("another file has taken its place"), "{layers}");
        }
        assert_eq!(said("a a | b", false), "a1, b2");
    }
}
