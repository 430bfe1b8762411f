//! Writing a model's files into a folder. None gets its name before all are whole and checked.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use indicatif::MultiProgress;
use picchu::model::ModelPath;
use picchu_engine::Refusal;
use serde::Serialize;

use super::{
    content::{Content, ContentHash, Location, ModelFile, total_size},
    source::refuse,
    stored::StoredModel,
    transfer::{AT_ONCE, blocking, copy, meter},
};

const STAGING: &str = ".picchu-pull";

/// What came of it.
#[derive(Serialize)]
pub(crate) struct Pulled {
    pub files: usize,
    /// The bytes of all its files.
    pub size: u64,
    /// The bytes of those that were not there yet.
    pub written: u64,
}

pub(crate) struct PullTarget<'a> {
    pub folder: &'a Path,
    /// Whether a file with other content is replaced.
    pub overwrite: bool,
    pub progress: &'a MultiProgress,
}

/// The files that a folder has already, with the right content.
type Present = HashSet<(String, Option<ContentHash>)>;

fn key(file: &ModelFile) -> (String, Option<ContentHash>) {
    (file.path.to_string(), file.content.hash)
}

impl PullTarget<'_> {
    pub(crate) async fn pull(&self, model: &StoredModel) -> Result<Pulled> {
        let staging = Staging::create(self.folder)?;
        // What the manifest names is looked at first, so that a refusal costs no download.
        let mut present = self.survey(model.listed_files()).await?;
        let wants = |file: &ModelFile| !present.contains(&key(file));
        let files = model.files(wants, Some(&staging.path), self.progress).await?;
        let listed: Present = model.listed_files().map(key).collect();
        present.extend(self.survey(files.iter().filter(|it| !listed.contains(&key(it)))).await?);
        let missing = Vec::from_iter(files.iter().filter(|it| !present.contains(&key(it))));
        self.write(&missing, &staging).await?;
        Ok(Pulled { files: files.len(), size: total_size(&files), written: total_size(missing) })
    }

    /// For a folder that is still empty.
    pub(super) async fn download(&self, files: &[ModelFile]) -> Result<()> {
        self.write(&Vec::from_iter(files), &Staging::create(self.folder)?).await
    }

    async fn survey(&self, files: impl Iterator<Item = &ModelFile>) -> Result<Present> {
        let mut present = Present::new();
        for file @ ModelFile { path, content } in files {
            let place = self.place(path)?;
            let Ok(found) = place.symlink_metadata() else { continue };
            if found.is_file() && found.len() == content.size {
                let (found, bar) =
                    (content.at(Location::Disk(place)), self.meter("checking", file));
                if blocking(move || copy(bar.wrap_read(found.open()?), io::sink())).await.is_ok() {
                    present.insert(key(file));
                    continue;
                }
            }
            if found.is_dir() {
                return Err(refuse(
                    path.as_str(),
                    "a folder has its place; pull into a new folder",
                ));
            } else if !self.overwrite {
                return Err(refuse(
                    path.as_str(),
                    "it is there with other content; pull into a new folder, or pass --overwrite",
                ));
            }
        }
        Ok(present)
    }

    /// Refuses a path that would be written through a link.
    fn place(&self, path: &ModelPath) -> Result<PathBuf> {
        if path.as_str().split('/').next() == Some(STAGING) {
            return Err(refuse(path.as_str(), "picchu needs that name for itself"));
        }
        let is_no_folder =
            |it: &&str| self.folder.join(it).symlink_metadata().is_ok_and(|it| !it.is_dir());
        match path.folders().find(is_no_folder) {
            Some(folder) => Err(refuse(
                path.as_str(),
                &format!("{folder} is a link or a file; pull into a new folder"),
            )),
            None => Ok(self.folder.join(path.as_str())),
        }
    }

    async fn write(&self, files: &[&ModelFile], staging: &Staging) -> Result<()> {
        let drafts = files.iter().enumerate().map(async |(number, file)| {
            let (content, bar) = (file.content.clone(), self.meter("downloading", file));
            let draft = match &content {
                Content { location: Location::Disk(it), .. } if it.starts_with(&staging.path) => {
                    it.clone()
                }
                _ => {
                    let draft = staging.path.join(number.to_string());
                    let out = bar.wrap_write(File::create_new(&draft)?);
                    blocking(move || copy(content.open()?, out))
                        .await
                        .context(file.path.to_string())?;
                    draft
                }
            };
            anyhow::Ok((draft, self.place(&file.path)?))
        });
        let drafts: Vec<_> = stream::iter(drafts).buffer_unordered(AT_ONCE).try_collect().await?;
        for (draft, place) in drafts {
            let name = || format!("cannot write {}", place.display());
            // Where case does not count, two names of a model may be one.
            ensure!(
                self.overwrite || place.symlink_metadata().is_err(),
                "{}: it is there by now",
                name()
            );
            fs::create_dir_all(place.parent().unwrap_or(self.folder)).with_context(name)?;
            fs::rename(draft, &place).with_context(name)?;
        }
        Ok(())
    }

    fn meter(
        &self,
        doing: &str,
        ModelFile { path, content }: &ModelFile,
    ) -> indicatif::ProgressBar {
        meter(self.progress, &format!("{doing} {path}"), content.size)
    }
}

/// A hidden folder inside the target, and so on its file system. It goes when this does, or else
/// at the next pull.
struct Staging {
    path: PathBuf,
    /// The target, if it was made for this.
    made: Option<PathBuf>,
    _lock: File,
}

impl Staging {
    fn create(folder: &Path) -> Result<Self> {
        let (path, made) = (folder.join(STAGING), (!folder.exists()).then(|| folder.to_owned()));
        let create = || {
            fs::create_dir_all(&path)?;
            ensure!(!path.is_symlink(), Refusal(format!("{STAGING} is a link; remove it")));
            let lock = match File::create_new(path.join("lock")) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    File::open(path.join("lock"))
                }
                lock => lock,
            }?;
            // Some network file systems have no locks.
            let is_taken = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
            ensure!(!is_taken, "another pull is writing there; wait for it");
            for entry in fs::read_dir(&path)?.flatten().filter(|it| it.file_name() != "lock") {
                fs::remove_file(entry.path())?;
            }
            Ok(lock)
        };
        let lock = create().with_context(|| format!("cannot write into {}", folder.display()))?;
        Ok(Self { path, made, _lock: lock })
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.path).ok();
        // This fails unless it is empty.
        self.made.as_ref().map(fs::remove_dir);
    }
}
