//! The files of a model's folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use picchu::model::ModelPath;
use picchu_engine::Refusal;
use walkdir::{DirEntry, WalkDir};

use super::{
    LeftOut, SourceOptions,
    entries::{MOST_ENTRIES, refuse, too_many},
    selection::{FileFilter, LeftOutReason},
};
use crate::model::{
    content::{Content, ModelFile},
    hub::snapshot_in,
    store::is_layout,
};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";
const LONGEST_LFS_POINTER: u64 = 1024;
const LONGEST_KEY: u64 = 16 << 10;

fn only_folder_in(root: &Path) -> Option<PathBuf> {
    let entries = fs::read_dir(root).ok()?.flatten().filter(|it| it.file_name() != "__MACOSX");
    let [only] = <[_; 1]>::try_from(Vec::from_iter(entries.take(2))).ok()?;
    only.file_type().ok()?.is_dir().then(|| only.path())
}

fn whole_cache(snapshot: &Path) -> Refusal {
    Refusal(format!(
        "it holds Hugging Face's cache, which has every version and each file twice; use --from {} --follow-links",
        snapshot.display()
    ))
}

/// In PEM, as cosign, OpenSSL and OpenSSH write one.
fn is_private_key(entry: &DirEntry) -> bool {
    let is_key = |text: String| {
        let first = text.trim_start_matches('\u{feff}').trim_start().lines().next();
        first.is_some_and(|it| it.starts_with("-----BEGIN ") && it.contains("PRIVATE KEY"))
    };
    entry.metadata().is_ok_and(|it| it.is_file() && it.len() <= LONGEST_KEY)
        && fs::read_to_string(entry.path()).is_ok_and(is_key)
}

/// What is packaged, and what is not. `root` may be one file.
pub(super) fn list(root: &Path, rules: &SourceOptions) -> Result<(Vec<ModelFile>, Vec<LeftOut>)> {
    ensure!(
        !is_layout(root),
        Refusal(
            "it is an OCI layout, and no model's files; name an image in it, as oci:FOLDER:TAG"
                .into()
        )
    );
    let (selection, mut left_out) =
        (FileFilter::new(root, &rules.include, &rules.exclude)?, vec![]);
    // A folder that was zipped whole has its ignore file one level down.
    let inner = only_folder_in(root)
        .map(|it| Ok::<_, anyhow::Error>((FileFilter::new(&it, &rules.include, &[])?, it)));
    let inner = inner.transpose()?;
    let is_wanted = |entry: &DirEntry| {
        let (path, is_folder) = (entry.path().strip_prefix(root), entry.file_type().is_dir());
        let Some(path) = path.ok().filter(|_| entry.depth() > 0) else { return true };
        let reason = selection.reason(path, is_folder);
        let may_hold_wanted = |reason: &LeftOutReason| {
            selection.reaches_into(path)
                || (*reason == LeftOutReason::Excluded && selection.includes_at_any_depth())
        };
        let reason = reason.filter(|it| !(is_folder && may_hold_wanted(it)));
        let reason = reason.or_else(|| {
            let (selection, folder) = inner.as_ref()?;
            let path = entry.path().strip_prefix(folder).ok()?;
            selection
                .reason(path, is_folder)
                .filter(|it| *it == LeftOutReason::Ignored && !selection.reaches_into(path))
        });
        let reason = reason.or_else(|| {
            (!selection.spells(path) && is_private_key(entry)).then_some(LeftOutReason::Key)
        });
        let path = format!("{}{}", path.display(), if is_folder { "/" } else { "" });
        left_out.extend(reason.map(|reason| LeftOut { path, reason }));
        reason.is_none()
    };
    let mut files = vec![];
    for (count, entry) in WalkDir::new(root)
        .sort_by_file_name()
        .follow_links(rules.follow_links || !root.is_dir())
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
            snapshot_in(entry.path()).map_or(Ok(()), |it| Err(whole_cache(&it)))?;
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
        files.push(ModelFile { path, content: Content::on_disk(location, size) });
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok((files, left_out))
}
