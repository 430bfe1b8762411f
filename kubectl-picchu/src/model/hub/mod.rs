//! Reading a model from Hugging Face's hub: <https://huggingface.co/docs/hub/api>.

mod access;
mod cache;
mod client;

use std::{io::Read, ops::Range, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use http::HeaderMap;
use picchu::model::{HubModel, ModelPath};
use serde::Deserialize;
use url::Url;

use self::client::HubClient;
use super::{
    content::{Content, ContentHash, Location, ModelFile},
    resumable,
    source::{MOST_ENTRIES, too_many},
};

pub(super) use access::HubAccess;
pub(super) use cache::snapshot_in;

/// The hub lists 1,000 entries on a page, and a mirror may list fewer.
const MOST_PAGES: usize = 2000;

/// A model at one commit.
pub(super) struct HubSnapshot {
    /// Its revision is that commit.
    pub model: HubModel,
    pub files: Vec<ModelFile>,
    /// The names that no file of a model may have. They matter only if they are not left out.
    pub unusable: Vec<String>,
}

#[derive(Clone)]
pub(super) struct HubFile {
    client: Arc<HubClient>,
    url: Url,
}

#[derive(Deserialize)]
struct ModelInfo {
    /// Its present name, which may differ from the one that was asked for.
    id: Option<String>,
    sha: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum TreeEntry {
    File(TreeFile),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct TreeFile {
    path: String,
    size: u64,
    /// For a file in Git LFS, that of its pointer.
    oid: String,
    lfs: Option<LfsObject>,
}

#[derive(Deserialize)]
struct LfsObject {
    oid: String,
}

impl HubSnapshot {
    /// Every later request names the commit, so a push to the branch cannot mix two versions.
    pub(super) async fn list(model: &HubModel, access: HubAccess) -> Result<Self> {
        let (cache, client) = (access.cache.clone(), Arc::new(HubClient::new(access)?));
        let id = Vec::from_iter(model.id().split('/'));
        let api =
            |what, revision| client.url([&["api", "models"], &id[..], &[what, revision]].concat());
        let (ModelInfo { id: name, sha }, _) =
            client.json(api("revision", model.revision())).await?;
        ensure!(is_commit(&sha), "the hub names no commit for it");
        ensure!(
            !is_commit(model.revision()) || sha.eq_ignore_ascii_case(model.revision()),
            "the hub answers with another commit, {sha}; check any mirror in between"
        );
        let (model, mut url) = (model.at(&sha), api("tree", &sha));
        url.set_query(Some("recursive=true"));
        let (mut files, mut unusable) = (vec![], vec![]);
        for file in list_tree(&client, url).await? {
            let path = ModelPath::parse(&file.path).ok().flatten();
            let Some(path) = path.filter(|it| it.as_str() == file.path) else {
                unusable.push(file.path);
                continue;
            };
            let url = client
                .url([&id[..], &["resolve", &sha], &Vec::from_iter(file.path.split('/'))].concat());
            let Some(hash) = file.hash() else {
                // The hub masks the hashes of a gated model, and says why when asked for a file.
                client.get(&url, HeaderMap::new()).await?;
                bail!("the hub lists no hash for {path}, so it cannot be checked")
            };
            let oid = file.lfs.as_ref().map_or(&file.oid, |it| &it.oid);
            let cached =
                cache.as_ref().and_then(|it| cache::find(it, &model, (&path, oid), file.size));
            let location = cached.map_or_else(
                || Location::Hub(HubFile { client: client.clone(), url }),
                Location::Disk,
            );
            files.push(ModelFile {
                path,
                content: Content { size: file.size, hash: Some(hash), location },
            });
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        let renamed = name.and_then(|it| format!("hf://{it}@{sha}").parse().ok());
        Ok(Self { model: renamed.unwrap_or(model), files, unusable })
    }
}

fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|it| it.is_ascii_hexdigit())
}

async fn list_tree(client: &HubClient, mut url: Url) -> Result<Vec<TreeFile>> {
    let mut files = vec![];
    for _ in 0..MOST_PAGES {
        let (page, next): (Vec<TreeEntry>, _) =
            client.json(url.clone()).await.context("cannot list its files")?;
        files.extend(page.into_iter().filter_map(|entry| match entry {
            TreeEntry::File(file) => Some(file),
            TreeEntry::Other => None,
        }));
        match next {
            _ if files.len() > MOST_ENTRIES => return Err(too_many()),
            Some(next) if next == url => break,
            Some(next) => url = next,
            None => return Ok(files),
        }
    }
    bail!("the list of its files does not end within {MOST_PAGES} pages")
}

impl TreeFile {
    fn hash(&self) -> Option<ContentHash> {
        match &self.lfs {
            Some(lfs) => {
                hex::FromHex::from_hex(&lfs.oid).ok().map(picchu::Digest).map(ContentHash::Sha256)
            }
            None => hex::FromHex::from_hex(&self.oid).ok().map(ContentHash::GitBlob),
        }
    }
}

impl HubFile {
    pub(super) fn open(&self, part: Range<u64>, size: u64) -> impl Read + use<> {
        let file = self.clone();
        resumable::download(part, size, move |headers| {
            let Self { client, url } = file.clone();
            async move { client.get(&url, headers).await }
        })
    }
}
