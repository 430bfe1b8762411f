//! The files in one layer of an image that anyone may have made.

use std::{fs::File, io, path::Path, sync::Arc};

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use oci_client::manifest::{
    IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE, OciDescriptor, OciImageManifest,
};
use picchu::model::{ModelFormat, ModelPath};
use picchu_engine::Refusal;
use tar::EntryType;

use super::{
    archive::{Compression, Member, read_archive},
    overlay::Entry,
};
use crate::model::{
    content::{BlobId, Content, ContentHash, Location, ModelFile},
    hashing::Hashing,
    image::{ORAS_UNPACK, PATH, TITLE, listed_files},
    source::{MOST_ENTRIES, refuse, too_many, unpacked_limit},
    store::ImageStore,
    tar_layer::ListedFile,
    transfer::{copy, from_io},
};

/// ModelPack, its drafts and KitOps. The end of a layer's type says how it is packed.
const MODEL_TYPES: [&str; 3] = [
    "application/vnd.cncf.model.",
    "application/vnd.cnai.model.",
    "application/vnd.kitops.modelkit.",
];

const DRAFT_PATH: &str = "org.cnai.model.filepath";

#[derive(Clone)]
pub(in crate::model) struct StoredLayer {
    pub(super) blob: Content,
    /// Its files, if the manifest says which they are.
    pub listed: Option<Vec<ModelFile>>,
    /// Whether `oras pull` writes its files.
    pub(super) suits_oras: bool,
    /// `None` unless it is a tar.
    compression: Option<Compression>,
    is_in_image: bool,
}

pub(super) fn format_of(manifest: &OciImageManifest) -> Option<ModelFormat> {
    match &*manifest.config.media_type {
        IMAGE_CONFIG_MEDIA_TYPE | IMAGE_DOCKER_CONFIG_MEDIA_TYPE => Some(ModelFormat::ModelCar),
        other => MODEL_TYPES[..2]
            .iter()
            .any(|it| other.starts_with(it))
            .then_some(ModelFormat::ModelPack),
    }
}

fn plain_path(name: &str) -> Result<ModelPath> {
    let path = ModelPath::parse(name).map_err(|why| refuse(name, why))?;
    path.ok_or_else(|| refuse(name, "it names no file"))
}

impl StoredLayer {
    pub(in crate::model) fn all_of(
        manifest: &OciImageManifest,
        store: &Arc<ImageStore>,
    ) -> Result<Vec<Self>> {
        let is_in_image = format_of(manifest) == Some(ModelFormat::ModelCar);
        manifest.layers.iter().map(|it| Self::new(it, is_in_image, store)).collect()
    }

    fn new(layer: &OciDescriptor, is_in_image: bool, store: &Arc<ImageStore>) -> Result<Self> {
        let annotation = |key| layer.annotations.as_ref()?.get(key);
        let (kind, id) = (&*layer.media_type, BlobId::try_from(layer)?);
        // oras calls any file a tar, and marks those that are.
        let is_typed = is_in_image || MODEL_TYPES.iter().any(|it| kind.starts_with(it));
        let compression = match annotation(ORAS_UNPACK) {
            Some(it) if it == "true" => Some(Compression::Gzip),
            _ => Compression::of_tar(kind).filter(|_| is_typed),
        };
        let blob = Content::of_blob(store, id);
        let inside = |ListedFile { path, size, digest, offset }| {
            let hash = digest.parse().map_err(|why| refuse(&path, why))?;
            let location = Location::InLayer(store.clone(), id, offset);
            let content = Content { size, hash: Some(ContentHash::Sha256(hash)), location };
            Ok(ModelFile { path: plain_path(&path)?, content })
        };
        let listed = match (compression, [PATH, DRAFT_PATH, TITLE].into_iter().find_map(annotation))
        {
            (None, Some(name)) => {
                Some(vec![ModelFile { path: plain_path(name)?, content: blob.clone() }])
            }
            (None, None) => {
                bail!(Refusal(format!(
                    "it is no model: a layer of the type {kind:.100} names no file"
                )))
            }
            (Some(Compression::Gzip), _) => listed_files(layer)
                .map(|it| it.into_iter().map(inside).collect::<Result<_>>())
                .transpose()?,
            (Some(Compression::None | Compression::Zstd), _) => None,
        };
        let is_as_oras_has_it = compression.is_none() || annotation(ORAS_UNPACK).is_some();
        let suits_oras = is_as_oras_has_it && annotation(TITLE).is_some();
        Ok(Self { blob, listed, suits_oras, compression, is_in_image })
    }

    pub(super) fn is_archive(&self) -> bool {
        self.compression.is_some()
    }

    /// For an archive. It blocks.
    pub(super) fn unpack(&self, scratch: Option<&Path>, bar: &ProgressBar) -> Result<Vec<Entry>> {
        let (compression, mut entries) = (self.compression.unwrap_or(Compression::None), vec![]);
        read_archive(
            &self.blob,
            compression,
            unpacked_limit(self.blob.size),
            bar,
            |name, member| {
                entries.extend(self.entry(name, member, scratch)?);
                if entries.len() > MOST_ENTRIES { Err(too_many()) } else { Ok(()) }
            },
        )?;
        Ok(entries)
    }

    fn entry(
        &self,
        name: &str,
        member: Member<'_, '_>,
        scratch: Option<&Path>,
    ) -> Result<Option<Entry>> {
        let Some(path) = self.path_in_model(name)? else { return Ok(None) };
        if let Some(deletion) = Entry::of_whiteout(&path).filter(|_| self.is_in_image) {
            return Ok(Some(deletion));
        }
        match member.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => Ok(None),
            _ if name.contains(char::REPLACEMENT_CHARACTER) => {
                Err(refuse(name, "its name is not UTF-8"))
            }
            EntryType::Regular | EntryType::Continuous => {
                let content = keep(member, scratch).with_context(|| path.to_string())?;
                Ok(Some(Entry::File(ModelFile { path, content })))
            }
            _ => Err(refuse(name, "it is a link or a device, and picchu writes only files")),
        }
    }

    /// `None` for the model's own folder, and for what an image has outside it.
    fn path_in_model(&self, name: &str) -> Result<Option<ModelPath>> {
        let parse = |name| ModelPath::parse(name).map_err(|why| refuse(name, why));
        if !self.is_in_image {
            return parse(name);
        }
        // A base image may have names that no model could have.
        let mut parts = name.split('/').filter(|it| !matches!(*it, "" | "."));
        match parts.next() {
            _ if name.split('/').any(|it| it == "..") => parse(name),
            Some("models") => {
                ModelPath::parse(&Vec::from_iter(parts).join("/")).map_err(|why| refuse(name, why))
            }
            Some(".wh.models" | Entry::OPAQUE) => parse(Entry::OPAQUE),
            _ => Ok(None),
        }
    }
}

/// Hashes a file, and writes it into `scratch`.
fn keep(member: Member<'_, '_>, scratch: Option<&Path>) -> Result<Content> {
    let (stated, mut reader) = (member.size(), Hashing::new(member));
    let location = if let Some(folder) = scratch {
        let (file, path) =
            tempfile::Builder::new().make_in(folder, |it| File::create_new(it))?.keep()?;
        copy(&mut reader, file).map(|_| Location::Disk(path))
    } else {
        copy(&mut reader, io::sink()).map(|_| Location::Packed)
    };
    let (location, BlobId { digest, size }) = (location.map_err(from_io)?, reader.finish());
    anyhow::ensure!(size == stated, "the archive ends inside it");
    Ok(Content { size, hash: Some(ContentHash::Sha256(digest)), location })
}
