//! The files in one layer of an image that anyone may have made.

use std::{
    cell::Cell,
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use flate2::bufread::MultiGzDecoder;
use indicatif::{HumanBytes, ProgressBar};
use oci_client::manifest::{
    IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE, OciDescriptor, OciImageManifest,
};
use picchu::model::{ModelFormat, ModelPath};
use picchu_engine::Refusal;
use tar::{Archive, EntryType};

use super::overlay::Entry;
use crate::model::{
    content::{BlobId, Content, ContentHash, Location, ModelFile},
    hashing::Hashing,
    image::{ORAS_UNPACK, PATH, TITLE, listed_files},
    source::{MOST_ENTRIES, refuse, too_many, unpacked_limit},
    store::ImageStore,
    tar_layer::ListedFile,
    transfer::{CHUNK, copy, from_io},
};

/// ModelPack, its drafts and KitOps. The end of a layer's type says how it is packed.
const MODEL_TYPES: [&str; 3] = [
    "application/vnd.cncf.model.",
    "application/vnd.cnai.model.",
    "application/vnd.kitops.modelkit.",
];

const DRAFT_PATH: &str = "org.cnai.model.filepath";
/// What may lie between two files of a tar. The library holds a long name in memory.
const LARGEST_HEADERS: u64 = 1 << 20;

#[derive(Clone)]
pub(in crate::model) struct StoredLayer {
    pub(super) blob: Content,
    /// Its files, if the manifest says which they are.
    pub listed: Option<Vec<ModelFile>>,
    /// Whether `oras pull` writes its files.
    pub(super) suits_oras: bool,
    packing: Packing,
    is_in_image: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Packing {
    Raw,
    Tar,
    TarGzip,
    TarZstd,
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
        let packing = match kind.rsplit(['.', '+']).next() {
            _ if annotation(ORAS_UNPACK).is_some_and(|it| it == "true") => Packing::TarGzip,
            Some("tar") if is_typed => Packing::Tar,
            Some("gzip") if is_typed => Packing::TarGzip,
            Some("zstd") if is_typed => Packing::TarZstd,
            _ => Packing::Raw,
        };
        let blob = Content::of_blob(store, id);
        let inside = |ListedFile { path, size, digest, offset }| {
            let hash = digest.parse().map_err(|why| refuse(&path, why))?;
            let location = Location::InLayer(store.clone(), id, offset);
            let content = Content { size, hash: Some(ContentHash::Sha256(hash)), location };
            Ok(ModelFile { path: plain_path(&path)?, content })
        };
        let listed = match (packing, [PATH, DRAFT_PATH, TITLE].into_iter().find_map(annotation)) {
            (Packing::Raw, Some(name)) => {
                Some(vec![ModelFile { path: plain_path(name)?, content: blob.clone() }])
            }
            (Packing::Raw, None) => {
                bail!(Refusal(format!(
                    "it is no model: a layer of the type {kind:.100} names no file"
                )))
            }
            (Packing::TarGzip, _) => listed_files(layer)
                .map(|it| it.into_iter().map(inside).collect::<Result<_>>())
                .transpose()?,
            (Packing::Tar | Packing::TarZstd, _) => None,
        };
        let is_as_oras_has_it = packing == Packing::Raw || annotation(ORAS_UNPACK).is_some();
        let suits_oras = is_as_oras_has_it && annotation(TITLE).is_some();
        Ok(Self { blob, listed, suits_oras, packing, is_in_image })
    }

    pub(super) fn is_archive(&self) -> bool {
        self.packing != Packing::Raw
    }

    /// Reads an archive to its end, so that its digest is checked. It blocks.
    pub(super) fn unpack(&self, scratch: Option<&Path>, bar: &ProgressBar) -> Result<Vec<Entry>> {
        if self.packing == Packing::TarZstd {
            bail!(
                "picchu does not read zstd; push the model again with gzip, or with no compression"
            );
        }
        let mut blob =
            BufReader::with_capacity(CHUNK, bar.wrap_read(self.blob.open().map_err(from_io)?));
        let entries = match self.packing {
            Packing::TarGzip => self.read_entries(MultiGzDecoder::new(&mut blob), scratch),
            _ => self.read_entries(&mut blob, scratch),
        };
        // If a changed byte has made the archive unreadable, the digest says so best.
        if !entries.as_ref().is_err_and(anyhow::Error::is::<Refusal>) {
            copy(blob, io::sink()).map_err(from_io)?;
        }
        entries
    }

    fn read_entries(&self, tar: impl Read, scratch: Option<&Path>) -> Result<Vec<Entry>> {
        let (limit, end) = (unpacked_limit(self.blob.size), &Cell::new(LARGEST_HEADERS));
        let (mut archive, mut entries) = (Archive::new(Bounded { tar, position: 0, end }), vec![]);
        for member in archive.entries()? {
            let member = member.map_err(from_io)?;
            let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
            let reach = member.raw_file_position().saturating_add(member.size());
            if reach > limit {
                let why =
                    format!("with it the layer unpacks past the limit of {}", HumanBytes(limit));
                return Err(refuse(&name, &why));
            }
            end.set(reach.saturating_add(LARGEST_HEADERS));
            let Some(path) = self.path_in_model(&name)? else { continue };
            let deletion = Entry::of_whiteout(&path).filter(|_| self.is_in_image);
            entries.push(match (deletion, member.header().entry_type()) {
                (Some(deletion), _) => deletion,
                (_, EntryType::Directory | EntryType::XGlobalHeader) => continue,
                _ if name.contains(char::REPLACEMENT_CHARACTER) => {
                    return Err(refuse(&name, "its name is not UTF-8"));
                }
                (_, EntryType::Regular | EntryType::Continuous) => {
                    let content = keep(member, scratch).with_context(|| path.to_string())?;
                    Entry::File(ModelFile { path, content })
                }
                _ => {
                    return Err(refuse(
                        &name,
                        "it is a link or a device, and picchu writes only files",
                    ));
                }
            });
            if entries.len() > MOST_ENTRIES {
                return Err(too_many());
            }
        }
        Ok(entries)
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

/// Fails at `end`, which its user moves on.
struct Bounded<'a, R> {
    tar: R,
    position: u64,
    end: &'a Cell<u64>,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.end.get() {
            return Err(io::Error::other(Refusal(
                "a name in it is larger than the limit of 1 MiB".into(),
            )));
        }
        self.tar.read(buffer).inspect(|count| self.position += *count as u64)
    }
}

/// Hashes a file, and writes it into `scratch`.
fn keep(member: tar::Entry<'_, impl Read>, scratch: Option<&Path>) -> Result<Content> {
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
