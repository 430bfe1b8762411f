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

/// If `folder` is a model's folder in the cache, or its `snapshots`, the folder that has the model's files.
pub(in crate::model) fn snapshot_in(folder: &Path) -> Option<PathBuf> {
    let above = folder.canonicalize().ok().filter(|it| it.ends_with("snapshots"));
    let model = above.as_deref().and_then(Path::parent).unwrap_or(folder);
    let snapshots = model.join("snapshots");
    let is_named =
        || model.file_name().is_some_and(|it| it.to_string_lossy().starts_with(MODEL_PREFIX));
    if !(snapshots.is_dir()
        && (is_named() || model.join("blobs").is_dir() && model.join("refs").is_dir()))
    {
        return None;
    }
    let main = fs::read_to_string(model.join("refs/main")).map(|it| snapshots.join(it.trim()));
    let all = fs::read_dir(&snapshots).ok()?.flatten();
    let newest =
        all.max_by_key(|it| it.metadata().and_then(|it| it.modified()).ok()).map(|it| it.path());
    main.ok().filter(|it| it.is_dir()).or(newest)
}
