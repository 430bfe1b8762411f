//! Which files beside a model are part of it. Patterns are written as in `.gitignore`.

use std::{fmt, fs, io::ErrorKind, path::Path};

use anyhow::{Context, Result};
use ignore::{
    Match,
    gitignore::{Gitignore, GitignoreBuilder},
};
use serde::Serialize;

pub(super) const IGNORE_FILE: &str = ".modelignore";
/// What tools leave beside a model. It changes with every download or run.
const LITTER: [&str; 2] = ["__pycache__", "__MACOSX"];
/// Names that credentials have, and no model's files.
const CREDENTIALS: [&str; 12] = [
    "*.env",
    "*.key",
    "*.pem",
    "credentials",
    "credentials.json",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "kubeconfig",
    "stored_tokens",
    "token",
];
/// Checkpoints of Zarr, Orbax and PyTorch do not load without these.
const CHECKPOINT_FILES: [&str; 5] = [".metadata", ".zarray", ".zattrs", ".zgroup", ".zmetadata"];

/// A file or a whole folder that is not packaged.
#[derive(Clone, Serialize)]
pub(crate) struct LeftOut {
    pub path: String,
    pub reason: LeftOutReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LeftOutReason {
    /// It may hold credentials.
    Hidden,
    Credentials,
    /// A private key, whatever its name.
    Key,
    Litter,
    Ignored,
    Excluded,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self.reason {
            LeftOutReason::Hidden => "hidden",
            LeftOutReason::Credentials => "named like credentials",
            LeftOutReason::Key => "a private key",
            LeftOutReason::Litter => "a tool's leftover",
            LeftOutReason::Ignored => "in .modelignore",
            LeftOutReason::Excluded => "--exclude",
        };
        write!(out, "{} ({reason})", self.path)
    }
}

pub(super) struct FileFilter {
    excluded: Gitignore,
    included: Gitignore,
    ignored: Gitignore,
    credentials: Gitignore,
    /// The patterns that bring a file back and spell a leading dot. `*.json` must not bring back
    /// `.docker/config.json`.
    unhidden: Gitignore,
    /// All that bring a file back.
    wanted: Vec<String>,
}

fn matcher<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    for pattern in patterns {
        builder.add_line(None, pattern)?;
    }
    Ok(builder.build()?)
}

impl FileFilter {
    /// Reads the ignore file of `root`, if it has one.
    pub(super) fn new(root: &Path, include: &[String], exclude: &[String]) -> Result<Self> {
        let text = match fs::read_to_string(root.join(IGNORE_FILE)) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                String::new()
            }
            text => text.with_context(|| format!("cannot read {IGNORE_FILE}; save it as UTF-8"))?,
        };
        Self::of(&text, include, exclude)
    }

    pub(super) fn of(ignore_file: &str, include: &[String], exclude: &[String]) -> Result<Self> {
        let ignore_file = ignore_file.trim_start_matches('\u{feff}');
        let [include, exclude] =
            [include, exclude].map(|all| all.iter().map(|it| it.trim_start_matches("./")));
        let taken_back = ignore_file.lines().filter_map(|line| line.strip_prefix('!'));
        let wanted = Vec::from_iter(include.clone().chain(taken_back));
        let dotted = wanted.iter().filter(|it| it.split('/').any(|part| part.starts_with('.')));
        Ok(Self {
            excluded: matcher(exclude).context("--exclude")?,
            included: matcher(include).context("--include")?,
            ignored: matcher(ignore_file.lines()).context(IGNORE_FILE)?,
            credentials: matcher(CREDENTIALS)?,
            unhidden: matcher(dotted.copied())?,
            wanted: wanted.iter().map(|it| it.trim_start_matches('/').into()).collect(),
        })
    }

    /// Why `path`, which is relative to the model, is left out.
    pub(super) fn reason(&self, path: &Path, is_folder: bool) -> Option<LeftOutReason> {
        let covers = |patterns: &Gitignore| {
            patterns.matched_path_or_any_parents(path, is_folder).is_ignore()
        };
        let name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut is_named = false;
        let is_hidden = path.ancestors().any(|part| {
            let is_part_a_folder = is_folder || part != path;
            is_named |= self.unhidden.matched(part, is_part_a_folder).is_ignore();
            let is_needed = !is_part_a_folder && CHECKPOINT_FILES.contains(&&*name(part));
            name(part).starts_with('.') && !is_named && !is_needed
        });
        if is_hidden {
            Some(LeftOutReason::Hidden)
        } else if !is_folder
            && !self.spells(path)
            && self.credentials.matched(path, false).is_ignore()
            && !name(path).starts_with('.')
        {
            Some(LeftOutReason::Credentials)
        } else if self.excludes(path, is_folder) {
            Some(LeftOutReason::Excluded)
        } else if covers(&self.included) {
            None
        } else if covers(&self.ignored) {
            Some(LeftOutReason::Ignored)
        } else {
            path.ancestors()
                .any(|part| LITTER.contains(&&*name(part)))
                .then_some(LeftOutReason::Litter)
        }
    }

    /// Whether a pattern has its very name. `*.json` must not bring back `credentials.json`.
    pub(super) fn spells(&self, path: &Path) -> bool {
        self.wanted.iter().any(|it| Path::new(it).file_name() == path.file_name())
    }

    /// Whether `--exclude` leaves it out. An included folder is an exception to `*`, but not to a
    /// narrower pattern.
    pub(super) fn excludes(&self, path: &Path, is_folder: bool) -> bool {
        let included = match self.excluded.matched_path_or_any_parents(path, is_folder) {
            Match::Ignore(it) if matches!(it.original(), "*" | "**") => {
                self.included.matched_path_or_any_parents(path, is_folder)
            }
            Match::Ignore(_) => self.included.matched(path, is_folder),
            Match::None | Match::Whitelist(_) => return false,
        };
        !included.is_ignore()
    }

    /// Whether `--include` could match a file in any folder.
    pub(super) fn includes_at_any_depth(&self) -> bool {
        self.wanted.iter().any(|pattern| !pattern.contains('/'))
    }

    /// Whether a pattern names something inside a folder that is left out.
    pub(super) fn reaches_into(&self, folder: &Path) -> bool {
        self.wanted.iter().any(|pattern| Path::new(pattern).starts_with(folder))
    }
}

#[cfg(test)]
mod tests {
    use super::{LeftOutReason::*, *};

    #[test]
    fn a_hidden_file_is_packaged_only_if_a_pattern_spells_its_dot() {
        let include = ["*.json", "./.config", ".hub/refs/*", "runs/best.pt"].map(String::from);
        let exclude = ["*.bak".into(), ".config/old".into(), "/old/*".into()];
        let selection = FileFilter::of("runs/\r\n*.log\r\n!.keep\r\n", &include, &exclude).unwrap();
        let cases = [
            ("weights.bin", None),
            (".env.local", Some(Hidden)),
            ("a/.ssh/id_rsa", Some(Hidden)),
            (".docker/config.json", Some(Hidden)),
            (".config/a", None),
            (".config/.netrc", Some(Hidden)),
            (".config/old", Some(Excluded)),
            (".hub/refs/main", None),
            (".hub/token", Some(Hidden)),
            ("a/.keep", None),
            ("params/.zarray", None),
            ("a/__pycache__/b.pyc", Some(Litter)),
            ("train.log", Some(Ignored)),
            ("runs/1.pt", Some(Ignored)),
            ("runs/best.pt", None),
            ("a.json.bak", Some(Excluded)),
            ("old/config.json", None),
            ("old/weights.bin", Some(Excluded)),
            ("credentials.json", Some(Credentials)),
            ("deploy/prod.env", Some(Credentials)),
        ];
        for (path, expected) in cases {
            assert_eq!(selection.reason(path.as_ref(), false), expected, "{path}");
        }
        assert_eq!(
            [".hub", "runs", ".git"].map(|it| selection.reaches_into(it.as_ref())),
            [true, true, false]
        );
    }

    #[test]
    fn a_folder_can_be_the_only_thing_that_is_packaged() {
        let selection =
            FileFilter::of("", &["unet/".into()], &["*".into(), "*.bin".into()]).unwrap();
        let paths = ["unet/a/config.json", "unet/weights.bin", "vae/config.json"];
        assert_eq!(
            paths.map(|it| selection.reason(it.as_ref(), false)),
            [None, Some(Excluded), Some(Excluded)]
        );
    }
}
