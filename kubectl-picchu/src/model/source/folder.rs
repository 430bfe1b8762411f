//! The files of a model's folder.

use std::{fs, path::Path};

use anyhow::Result;
use picchu::model::planning::ModelPath;
use walkdir::{DirEntry, WalkDir};

use super::{MOST_ENTRIES, ModelFile, refuse, too_many};

/// What tools leave beside a model. It changes with every download or run, or may hold a token.
const LITTER: [&str; 7] =
    [".git", ".env", ".cache/huggingface", ".huggingface", "__pycache__", "__MACOSX", ".DS_Store"];
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";
const LONGEST_LFS_POINTER: u64 = 1024;

fn is_litter(path: &Path) -> bool {
    // macOS keeps a file's attributes under such a name, on a disk that has no place for them.
    let is_attributes = path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"._"));
    is_attributes || LITTER.iter().any(|it| path.ends_with(it))
}

/// `root` may be one file.
pub(super) fn list(root: &Path, follow_links: bool) -> Result<Vec<ModelFile>> {
    let is_wanted = |entry: &DirEntry| entry.depth() == 0 || !is_litter(entry.path());
    let mut files = vec![];
    for (count, entry) in WalkDir::new(root)
        .follow_links(follow_links || !root.is_dir())
        .into_iter()
        .filter_entry(is_wanted)
        .enumerate()
    {
        let entry = entry.map_err(|error| {
            error.io_error().map_or_else(
                || anyhow::anyhow!("{error}"),
                |it| {
                    anyhow::anyhow!("cannot read {}: {it}", error.path().unwrap_or(root).display())
                },
            )
        })?;
        if count > MOST_ENTRIES {
            return Err(too_many());
        }
        if entry.file_type().is_dir() || (entry.depth() == 0 && root.is_dir()) {
            continue;
        }
        let relative = if entry.depth() == 0 {
            entry.file_name()
        } else {
            entry.path().strip_prefix(root)?.as_os_str()
        };
        let name = relative.to_str().ok_or_else(|| {
            refuse(&relative.to_string_lossy(), "its name is not UTF-8; rename it")
        })?;
        if entry.file_type().is_symlink() {
            return Err(refuse(
                name,
                "it is a link; pass --follow-links to package what it points to",
            ));
        }
        if !entry.file_type().is_file() {
            return Err(refuse(name, "it is not a regular file; remove it"));
        }
        let path = ModelPath::parse(name).map_err(|why| refuse(name, why))?;
        let path = path
            .filter(|_| cfg!(windows) || !name.contains('\\'))
            .ok_or_else(|| refuse(name, "it holds a backslash; rename it"))?;
        let (size, location) = (entry.metadata()?.len(), entry.path().to_owned());
        if size < LONGEST_LFS_POINTER
            && fs::read(&location).is_ok_and(|it| it.starts_with(LFS_POINTER))
        {
            return Err(refuse(name, "it is only a pointer of Git LFS; run git lfs pull"));
        }
        files.push(ModelFile { path, location, size });
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}
