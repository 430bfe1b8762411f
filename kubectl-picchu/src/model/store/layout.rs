//! A folder in OCI layout: <https://github.com/opencontainers/image-spec/blob/main/image-layout.md>.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use oci_client::manifest::{ImageIndexEntry, OCI_IMAGE_INDEX_MEDIA_TYPE};
use picchu::{Digest, listed_briefly};
use picchu_engine::Refusal;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tempfile::NamedTempFile;

use super::is_signature_tag;
use crate::{
    files::read_within,
    model::{
        blob::{BlobContent, BlobSummary},
        content::{BlobId, CHANGED, open_file},
    },
    registry::Manifest,
};

const MARKER: &str = "oci-layout";
const INDEX: &str = "index.json";
const DRAFT: &str = ".picchu-draft-";
const TAG: &str = "org.opencontainers.image.ref.name";

#[derive(Clone)]
pub(in crate::model) struct OciLayout {
    folder: PathBuf,
}

/// What other tools have put there is kept whole.
#[derive(Deserialize, Serialize)]
struct LayoutIndex {
    manifests: Option<Vec<Value>>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

pub(in crate::model) fn is_layout(folder: &Path) -> bool {
    folder.join(MARKER).is_file()
}

impl OciLayout {
    pub(super) fn for_push(folder: &Path) -> Result<Self> {
        let is_free = !folder.exists() || fs::read_dir(folder)?.next().is_none();
        ensure!(
            is_free || is_layout(folder),
            Refusal("the folder holds other files, and no OCI layout; name a new one".into())
        );
        Ok(Self { folder: folder.into() })
    }

    pub(super) fn for_pull(folder: &Path) -> Result<Self> {
        ensure!(is_layout(folder), "there is no OCI layout in that folder");
        Ok(Self { folder: folder.into() })
    }

    fn place(&self, digest: Digest) -> PathBuf {
        self.folder.join("blobs/sha256").join(digest.to_string())
    }

    pub(super) fn has(&self, blob: BlobId) -> bool {
        self.place(blob.digest).metadata().is_ok_and(|it| it.len() == blob.size)
    }

    /// A file gets its name only once it is whole.
    fn draft(&self) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.folder)?;
        match File::create_new(self.folder.join(MARKER)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            marker => marker?.write_all(br#"{"imageLayoutVersion":"1.0.0"}"#)?,
        }
        fs::create_dir_all(self.folder.join("blobs/sha256"))?;
        let draft = tempfile::Builder::new()
            .prefix(DRAFT)
            .make_in(&self.folder, |path| File::create_new(path))?;
        // Some network file systems have no locks. There, no draft is ever taken for abandoned.
        draft.as_file().try_lock().ok();
        Ok(draft)
    }

    /// Those of runs that were interrupted. A run locks its draft before it writes the first byte.
    fn remove_abandoned_drafts(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let is_draft = entry.file_name().to_string_lossy().starts_with(DRAFT);
            let is_abandoned =
                |it: File| it.metadata().is_ok_and(|it| it.len() > 0) && it.try_lock().is_ok();
            if is_draft && File::open(entry.path()).is_ok_and(is_abandoned) {
                fs::remove_file(entry.path()).ok();
            }
        }
        Ok(())
    }

    pub(super) fn put(
        &self,
        content: &BlobContent,
        expected: Option<BlobId>,
        bar: &ProgressBar,
    ) -> io::Result<BlobSummary> {
        let mut draft = self.draft()?;
        let summary = content.hash_into(bar.wrap_write(&mut draft))?;
        if expected.is_some_and(|it| it != summary.id) {
            return Err(io::Error::other(CHANGED));
        }
        draft.persist(self.place(summary.id.digest))?;
        Ok(summary)
    }

    pub(super) fn put_manifest(&self, manifest: &Manifest, tag: Option<&str>) -> Result<()> {
        self.put(&BlobContent::Bytes(manifest.bytes.clone()), None, &ProgressBar::hidden())?;
        let Some(tag) = tag else { return Ok(()) };
        self.remove_abandoned_drafts()?;
        // Another run may be adding its own tag.
        let marker = File::open(self.folder.join(MARKER))?;
        marker.lock()?;
        let mut index = self.index()?;
        let manifests = index.manifests.get_or_insert_default();
        manifests.retain(|it| it["annotations"][TAG] != tag);
        manifests.push(json!({
            "mediaType": manifest.media_type(),
            "digest": manifest.digest.qualified(),
            "size": manifest.bytes.len(),
            "annotations": { TAG: tag },
        }));
        let mut draft = self.draft()?;
        draft.write_all(&serde_json::to_vec(&index)?)?;
        draft.persist(self.folder.join(INDEX))?;
        Ok(())
    }

    fn index(&self) -> Result<LayoutIndex> {
        Ok(match fs::read(self.folder.join(INDEX)) {
            Err(error) if error.kind() == ErrorKind::NotFound => serde_json::from_value(
                json!({ "schemaVersion": 2, "mediaType": OCI_IMAGE_INDEX_MEDIA_TYPE }),
            )?,
            stored => serde_json::from_slice(&stored?).context("its index.json cannot be read")?,
        })
    }

    pub(super) fn tags(&self) -> Result<Vec<String>> {
        let entries = self.index()?.manifests.unwrap_or_default();
        Ok(entries.iter().filter_map(|it| Some(it["annotations"][TAG].as_str()?.into())).collect())
    }

    /// oras and Notation keep referrers among these.
    pub(super) fn untagged(&self) -> Result<Vec<ImageIndexEntry>> {
        let entries = self.index()?.manifests.unwrap_or_default().into_iter();
        let untagged = entries.filter(|it| it["annotations"][TAG].is_null());
        Ok(untagged.filter_map(|it| serde_json::from_value(it).ok()).collect())
    }

    pub(super) fn manifest(&self, name: &str) -> Result<Manifest> {
        self.find_manifest(name)?.with_context(|| {
            let tags = self.tags().unwrap_or_default().into_iter();
            let tags = listed_briefly(tags.filter(|it| !is_signature_tag(it)));
            let what = if name.contains(':') { "manifest" } else { "tag" };
            format!("the layout has no {what} {name}; it has [{tags}]")
        })
    }

    pub(super) fn find_manifest(&self, name: &str) -> Result<Option<Manifest>> {
        let entries = self.index()?.manifests.unwrap_or_default();
        let tagged = entries.iter().find(|it| it["annotations"][TAG] == name);
        let digest = tagged.and_then(|it| it["digest"].as_str()).unwrap_or(name).parse().ok();
        let Some(digest) = digest.filter(|it| tagged.is_some() || self.place(*it).exists()) else {
            return Ok(None);
        };
        let bytes =
            File::open(self.place(digest)).and_then(|it| read_within(it, Manifest::LARGEST >> 20));
        Ok(Some(Manifest::parse(bytes.context("cannot read the manifest")?, &digest.qualified())?))
    }

    pub(super) fn open_blob(
        &self,
        blob: BlobId,
        part: Range<u64>,
    ) -> io::Result<impl Read + use<>> {
        let path = self.place(blob.digest);
        if path.metadata()?.len() != blob.size {
            return Err(io::Error::other(Refusal(format!("{} has been changed", path.display()))));
        }
        open_file(&path, part)
    }
}
