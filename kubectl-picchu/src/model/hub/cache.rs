//! The cache of Hugging Face's tools, which picchu only reads:
//! <https://huggingface.co/docs/huggingface_hub/guides/manage-cache>.

use std::{
    fs,
    path::{Path, PathBuf},
};

use picchu::model::{HubModel, ModelPath};

const MODEL_PREFIX: &str = "models--";

/// A whole copy of a file. Where links cannot be made, it is in the snapshot and not among the blobs.
pub(super) fn find(
    cache: &Path,
    model: &HubModel,
    (path, hash): (&ModelPath, &str),
    size: u64,
) -> Option<PathBuf> {
    let folder = cache.join(format!("{MODEL_PREFIX}{}", model.id().replace('/', "--")));
    let in_snapshot = folder.join("snapshots").join(model.revision()).join(path.as_str());
    let is_whole = |it: &PathBuf| it.metadata().is_ok_and(|it| it.is_file() && it.len() == size);
    [folder.join("blobs").join(hash), in_snapshot].into_iter().find(is_whole)
}

/// If `folder` is a part of the cache that lies above a model's files, the folder that has them.
pub(in crate::model) fn snapshot_in(folder: &Path) -> Option<PathBuf> {
    let children = |it: &Path| fs::read_dir(it).into_iter().flatten().flatten().map(|it| it.path());
    let is_model = |it: &PathBuf| {
        let name = it.canonicalize().ok().and_then(|it| Some(it.file_name()?.to_str()?.to_owned()));
        it.join("snapshots").is_dir()
            && (name.is_some_and(|it| it.starts_with(MODEL_PREFIX))
                || (it.join("blobs").is_dir() && it.join("refs").is_dir()))
    };
    let above = folder.canonicalize().ok().filter(|it| it.ends_with("snapshots"));
    let around = [Some(folder.into()), above.and_then(|it| it.parent().map(PathBuf::from))];
    let model = around.into_iter().flatten().find(is_model)?;

    let snapshots = model.join("snapshots");
    let main = fs::read_to_string(model.join("refs/main")).map(|it| snapshots.join(it.trim()));
    let newest =
        || children(&snapshots).max_by_key(|it| it.metadata().and_then(|it| it.modified()).ok());
    main.ok().filter(|it| it.is_dir()).or_else(newest)
}
