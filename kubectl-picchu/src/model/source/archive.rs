//! Unpacking a zip that anyone may have made.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter, ErrorKind, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, bail};
use indicatif::{HumanBytes, MultiProgress, ProgressBar};
use picchu::model::ModelPath;
use picchu_engine::Refusal;
use zip::ZipArchive;

use super::{
    SourceOptions,
    entries::{MOST_ENTRIES, refuse, too_many, unpacked_limit},
};
use crate::model::transfer::{CHUNK, meter};

/// Makes `folder`, which must not exist. It creates no link, so nothing can be written through one.
pub(in crate::model) async fn unpack(
    zip: &Path,
    folder: &Path,
    rules: &SourceOptions,
    progress: &MultiProgress,
) -> Result<()> {
    let (file, folder, bar) =
        (File::open(zip)?, folder.to_owned(), meter(progress, "unpacking", 0));
    let default = unpacked_limit(file.metadata()?.len());
    let limit = rules.max_unpacked_size.unwrap_or(default);
    tokio::task::spawn_blocking(move || write_out(file, &folder, limit, &bar)).await?
}

fn write_out(file: File, folder: &Path, limit: u64, bar: &ProgressBar) -> Result<()> {
    let mut zip = ZipArchive::new(BufReader::new(file))
        .map_err(|error| Refusal(format!("it cannot be read as a zip: {error}")))?;
    // The library looks backwards for a directory, and so may find that of a zip inside this one.
    if zip.offset() != 0 {
        bail!(Refusal(
            "it is cut short, or has something before its first entry; make the zip again".into()
        ));
    }
    let entries = survey(&zip, limit)?;
    bar.set_length(entries.iter().map(|it| it.size).sum());
    fs::create_dir(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for entry in entries {
        let name = entry.path.as_str();
        let content = zip
            .by_index(entry.index)
            .map_err(|error| refuse(name, &format!("{error}; use deflate, with no password")))?;
        match entry.write(bar.wrap_read(content), folder) {
            Err(error)
                if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotADirectory) =>
            {
                return Err(refuse(name, "an earlier entry has taken its place; rename one"));
            }
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::InvalidData | ErrorKind::InvalidInput | ErrorKind::UnexpectedEof
                ) =>
            {
                return Err(refuse(name, &format!("{error}; make the zip again")));
            }
            written => written.with_context(|| format!("cannot unpack {name:?}"))?,
        }
    }
    Ok(())
}

struct ZipEntry {
    index: usize,
    path: ModelPath,
    is_folder: bool,
    size: u64,
    #[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has modes"))]
    mode: u32,
}

/// Refuses what the directory gives away, before a byte is written.
fn survey(zip: &ZipArchive<BufReader<File>>, limit: u64) -> Result<Vec<ZipEntry>> {
    if zip.len() > MOST_ENTRIES {
        return Err(too_many());
    }
    let (mut entries, mut total) = (vec![], 0_u64);
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index)?;
        let name = entry.name()?;
        if entry.is_symlink() {
            return Err(refuse(&name, "it is a link; zip what it points to"));
        }
        total = total.saturating_add(entry.size());
        if total > limit {
            let limit = HumanBytes(limit);
            let why = format!(
                "with it the zip unpacks past the limit of {limit}; if that is meant, raise --max-unpacked-size or spec.maxUnpackedSize"
            );
            return Err(refuse(&name, &why));
        }
        let Some(path) = ModelPath::parse(&name).map_err(|why| refuse(&name, why))? else {
            continue;
        };
        entries.push(ZipEntry {
            index,
            path,
            is_folder: entry.is_dir(),
            size: entry.size(),
            mode: entry.unix_mode().unwrap_or_default(),
        });
    }
    Ok(entries)
}

impl ZipEntry {
    fn write(&self, content: impl Read, folder: &Path) -> io::Result<()> {
        let place = folder.join(self.path.as_str());
        if self.is_folder {
            return fs::create_dir_all(place);
        }
        fs::create_dir_all(place.parent().unwrap_or(folder))?;
        let mut options = File::options();
        // The packager may be another user.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, self.mode & 0o777 | 0o644);
        let mut file =
            BufWriter::with_capacity(CHUNK, options.write(true).create_new(true).open(place)?);
        // The limit was checked against the sizes that the directory states, and those can lie.
        if io::copy(&mut content.take(self.size.saturating_add(1)), &mut file)? != self.size {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "its size is not the one that the zip states",
            ));
        }
        file.flush()
    }
}
