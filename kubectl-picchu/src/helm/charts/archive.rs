//! Chart archives: checking one before Helm sees it, and making one of a folder.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use picchu::helm::planning::{Contents, Digest, whole_numbers};
use serde_json::Value;
use tar::{Archive, EntryType};
use walkdir::WalkDir;

use crate::helm::yaml;

pub(super) const LARGEST: usize = 32 << 20;
const LARGEST_UNPACKED: u64 = 100 << 20;
const MOST_FILES: usize = 10_000;
const DEEPEST_NESTING: usize = 8;
/// The folder that a packed chart is in.
const TOP: &str = "chart";

/// What a chart has used of its limits, with its subcharts.
#[derive(Default)]
struct Tally {
    bytes: u64,
    files: usize,
}

impl Tally {
    fn add(&mut self, size: u64) -> Result<(), String> {
        (self.bytes, self.files) = (self.bytes.saturating_add(size), self.files + 1);
        if self.bytes > LARGEST_UNPACKED {
            return Err(format!(
                "the chart unpacks past the limit of {} MiB",
                LARGEST_UNPACKED >> 20
            ));
        }
        if self.files > MOST_FILES {
            return Err(format!("the chart passes the limit of {MOST_FILES} files"));
        }
        Ok(())
    }

    /// Shows `file` each file of an archive, by its path inside the chart.
    fn scan(
        &mut self,
        bytes: &[u8],
        depth: usize,
        file: &mut dyn FnMut(&str, Vec<u8>),
    ) -> Result<(), String> {
        let damaged =
            |error: io::Error| format!("it is not a chart archive (a gzipped tar): {error}");
        // The tar reader holds a long name whole, before its entry can be counted.
        let mut archive = Archive::new(MultiGzDecoder::new(bytes).take(2 * LARGEST_UNPACKED));
        for entry in archive.entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            self.add(entry.size())?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            let path = inside(&name)?;
            match entry.header().entry_type() {
                EntryType::Regular => {}
                EntryType::Directory | EntryType::XGlobalHeader => continue,
                _ => return Err(format!("the archive's entry {name:.200?} is a link or a device")),
            }
            let mut content = vec![];
            entry.read_to_end(&mut content).map_err(damaged)?;
            if is_subchart(&path) {
                if depth == DEEPEST_NESTING {
                    return Err(format!("subcharts pass the limit of {DEEPEST_NESTING} levels"));
                }
                self.scan(&content, depth + 1, &mut |_, _| ())
                    .map_err(|why| format!("{path}: {why}"))?;
            }
            file(&path, content);
        }
        Ok(())
    }
}

/// An entry's path without the chart's own folder.
fn inside(name: &str) -> Result<String, String> {
    let parts: Vec<_> = name.split('/').filter(|part| !["", "."].contains(part)).collect();
    let has_drive = parts.iter().take(2).any(|part| part.len() == 2 && part.ends_with(':'));
    if name.starts_with('/') || parts.contains(&"..") || has_drive {
        return Err(format!("the archive's entry {name:.200?} leads out of the chart"));
    }
    Ok(parts.get(1..).unwrap_or_default().join("/"))
}

/// Helm unpacks these too.
fn is_subchart(path: &str) -> bool {
    let path = Path::new(path);
    path.extension().is_some_and(|it| it == "tgz")
        && path.parent().is_some_and(|it| it.ends_with("charts"))
}

pub(super) fn inspect(bytes: &[u8]) -> Result<Contents, String> {
    let (mut contents, mut chart_yaml, mut values_yaml) = (Contents::default(), None, vec![]);
    Tally::default().scan(bytes, 0, &mut |path, content| {
        contents.files.insert(path.into(), Digest::of(&content));
        match path {
            "Chart.yaml" => chart_yaml = Some(content),
            "values.yaml" => values_yaml = content,
            _ => {}
        }
    })?;
    let chart_yaml = chart_yaml.ok_or("there is no Chart.yaml in it")?;
    contents.metadata = yaml::first(&chart_yaml).map_err(|why| format!("its Chart.yaml {why}"))?;
    // They only help to recognise a release, and Helm says better what is wrong with them.
    let mut defaults = Value::from(yaml::values(&values_yaml).unwrap_or_default());
    whole_numbers(&mut defaults);
    contents.defaults = serde_json::from_value(defaults).unwrap_or_default();
    Ok(contents)
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = vec![];
    let read =
        File::open(path).and_then(|file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? > LARGEST {
        return Err(format!("it is larger than the limit of {} MiB", LARGEST >> 20));
    }
    Ok(bytes)
}

/// Packs `folder` of `root`, always to the same bytes. A link may lead anywhere in `root`.
pub(super) fn pack(root: &Path, folder: &Path) -> Result<Vec<u8>, String> {
    let root = root.canonicalize().map_err(|error| error.to_string())?;
    let chart = root.join(folder);
    if !chart.join("Chart.yaml").exists() {
        return Err(format!("there is no Chart.yaml in /{}", folder.display()));
    }
    let mut archive = tar::Builder::new(GzEncoder::new(vec![], Compression::fast()));
    let mut tally = Tally::default();
    let walk = WalkDir::new(&chart).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry.map_err(|error| error.to_string())?;
        let name = entry.path().strip_prefix(&chart).unwrap_or(entry.path());
        let failed = |error: io::Error| format!("{}: {error}", name.display());
        let real = entry.path().canonicalize().map_err(failed)?;
        if !real.strip_prefix(&root).is_ok_and(|rest| rest.iter().all(|part| part != ".git")) {
            return Err(format!(
                "the link /{} leads out of the repository",
                folder.join(name).display()
            ));
        }
        let is_file = entry.file_type().is_file();
        tally.add(if is_file { fs::metadata(&real).map_err(failed)?.len() } else { 0 })?;
        if is_file {
            let (content, mut header) = (fs::read(real).map_err(failed)?, tar::Header::new_gnu());
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            archive
                .append_data(&mut header, Path::new(TOP).join(name), &*content)
                .map_err(failed)?;
        }
    }
    archive.into_inner().and_then(GzEncoder::finish).map_err(|error| error.to_string())
}

/// Unpacks what [`pack`] made, and gives the chart's folder.
pub(in crate::helm) fn unpack(archive: &Path, into: &Path) -> io::Result<std::path::PathBuf> {
    Archive::new(MultiGzDecoder::new(File::open(archive)?)).unpack(into)?;
    Ok(into.join(TOP))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHART: (&str, &[u8]) = ("a/Chart.yaml", b"name: a\nversion: 1.0.0\nappVersion: 1.10\n");

    /// Writes names as they are, which the library refuses to do.
    fn archive(kind: EntryType, files: &[(&str, &[u8])]) -> Vec<u8> {
        let mut archive = tar::Builder::new(GzEncoder::new(vec![], Compression::fast()));
        for (name, content) in files {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(kind);
            header.set_size(content.len() as u64);
            header.set_cksum();
            archive.append(&header, *content).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    fn refusal(files: &[(&str, &[u8])]) -> String {
        inspect(&archive(EntryType::Regular, files)).unwrap_err()
    }

    #[test]
    fn a_chart_is_known_by_its_files_and_not_by_its_folder() {
        let contents =
            inspect(&archive(EntryType::Regular, &[CHART, ("./a/templates/x", b"")])).unwrap();
        assert_eq!(contents.metadata.app_version.as_deref(), Some("1.10"));
        assert_eq!(Vec::from_iter(contents.files.keys()), ["Chart.yaml", "templates/x"]);
    }

    #[test]
    fn paths_that_escape_and_links_are_refused_at_any_depth() {
        for name in ["../x", "a/../../x", "/etc/x", r"a\..\..\x", "C:/x", "a/c:/x"] {
            assert!(refusal(&[CHART, (name, b"")]).contains("leads out of the chart"), "{name}");
        }
        for kind in [EntryType::Symlink, EntryType::Link, EntryType::Fifo] {
            let inner = archive(kind, &[("b/x", b"")]);
            let expected = r#"charts/b.tgz: the archive's entry "b/x" is a link or a device"#;
            assert_eq!(refusal(&[CHART, ("a/charts/b.tgz", &inner)]), expected);
        }
    }

    #[test]
    fn the_limits_count_subcharts() {
        let half = archive(EntryType::Directory, &vec![("b/", &b""[..]); MOST_FILES / 2]);
        let both = [CHART, ("a/charts/b.tgz", &half), ("a/charts/c/charts/d.tgz", &half)];
        assert!(refusal(&both).ends_with("the limit of 10000 files"));
        let nest = |inner: Vec<u8>, _| archive(EntryType::Regular, &[("a/charts/a.tgz", &inner)]);
        let deep = (0..=DEEPEST_NESTING).fold(vec![], nest);
        assert!(inspect(&deep).unwrap_err().ends_with("the limit of 8 levels"));
    }
}
