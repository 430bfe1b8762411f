//! Reading tags, referrers, manifests and blobs.

use std::io::Write;

use http::{
    HeaderMap, StatusCode,
    header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE},
};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, ImageIndexEntry,
    OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use picchu::{Digest, null::or_default};
use picchu_engine::TooLarge;
use reqwest::Response;
use serde::{Deserialize, de::DeserializeOwned};
use sha2::{Digest as _, Sha256};

use super::{
    Manifest, RegistryError, Repository,
    error::TIMEOUT,
    response::{read, within},
};
use crate::download::next_page;

const LARGEST_PAGE: u64 = 4 << 20;
const MOST_PAGES: usize = 200;
const MOST_LISTED: usize = 200_000;
const MANIFESTS: [&str; 4] = [
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];

#[derive(Deserialize)]
struct TagPage {
    #[serde(default, deserialize_with = "or_default")]
    tags: Vec<String>,
}

#[derive(Deserialize)]
struct ReferrerPage {
    #[serde(deserialize_with = "or_default")]
    manifests: Vec<ImageIndexEntry>,
}

impl Repository {
    pub(crate) async fn tags(&self) -> Result<Vec<String>, RegistryError> {
        let first = self.ask(|| self.client.get(self.at("tags", "list"))).await?;
        self.list(first, ("tags", "name one version"), |it: TagPage| it.tags).await
    }

    /// `None` if the registry lacks this API. It should then answer 404, but some refuse in another
    /// way, or send a web page.
    pub(crate) async fn referrers(
        &self,
        subject: Digest,
    ) -> Result<Option<Vec<ImageIndexEntry>>, RegistryError> {
        let is_json = |it: &Response| {
            it.headers()
                .get(CONTENT_TYPE)
                .is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("json")))
        };
        match self.ask(|| self.client.get(self.at("referrers", &subject.qualified()))).await {
            Err(error)
                if error.status().is_some_and(|it| matches!(it.as_u16(), 400..=406 | 501)) =>
            {
                Ok(None)
            }
            Ok(response) if !is_json(&response) => Ok(None),
            first => self
                .list(first?, ("referrers", "delete some"), |it: ReferrerPage| it.manifests)
                .await
                .map(Some),
        }
    }

    /// Each page names the next. Amazon's registry takes nothing else for where to go on.
    async fn list<P: DeserializeOwned, T>(
        &self,
        mut response: Response,
        (what, advice): (&str, &str),
        items_of: impl Fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, RegistryError> {
        let mut items = vec![];
        for count in 1..=MOST_PAGES {
            let next = next_page(&response);
            let page = serde_json::from_slice(&read(response, LARGEST_PAGE).await?)
                .or(Err(RegistryError::Unusable(format!("it is no list of {what}"))))?;
            items.extend(items_of(page));
            match next {
                _ if items.len() > MOST_LISTED => break,
                None => return Ok(items),
                Some(_) if count == MOST_PAGES => break,
                Some(url) => response = self.ask(|| self.client.get(url.clone())).await?,
            }
        }
        Err(RegistryError::Unusable(format!(
            "its {what} pass the limit of {MOST_PAGES} pages or {MOST_LISTED} {what}; {advice}"
        )))
    }

    /// The manifest under a tag or a digest.
    pub(crate) async fn manifest(&self, name: &str) -> Result<Manifest, RegistryError> {
        let request =
            || self.client.get(self.at("manifests", name)).header(ACCEPT, MANIFESTS.join(", "));
        let bytes = read(self.ask(request).await?, Manifest::LARGEST).await?;
        Manifest::parse(bytes, name).map_err(|why| RegistryError::Unusable(why.to_string()))
    }

    /// The answer's body is neither limited nor checked. `headers` may ask for a range.
    pub(crate) async fn blob(
        &self,
        digest: Digest,
        headers: HeaderMap,
    ) -> Result<Response, RegistryError> {
        let url = self.at("blobs", &digest.qualified());
        self.ask(|| self.client.get(url.clone()).headers(headers.clone())).await
    }

    /// One of another size does not count. Not every server states the size.
    pub(crate) async fn has_blob(&self, digest: Digest, size: u64) -> Result<bool, RegistryError> {
        match self.ask(|| self.client.head(self.at("blobs", &digest.qualified()))).await {
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(false),
            answer => {
                let stated = answer?
                    .headers()
                    .get(CONTENT_LENGTH)
                    .and_then(|it| it.to_str().ok()?.parse().ok());
                Ok(stated.is_none_or(|it: u64| it == size || it == 0))
            }
        }
    }

    /// After an error, what has been written is not to be used.
    pub(crate) async fn download(
        &self,
        digest: Digest,
        limit: u64,
        mut out: impl Write,
    ) -> Result<(), RegistryError> {
        let mut response = self.blob(digest, HeaderMap::new()).await?;
        let (mut hash, mut size) = (Sha256::new(), 0);
        while let Some(chunk) = within(TIMEOUT, async { Ok(response.chunk().await?) }).await? {
            size += chunk.len() as u64;
            if size > limit {
                return Err(RegistryError::Unusable(TooLarge(limit).to_string()));
            }
            hash.update(&chunk);
            out.write_all(&chunk)?;
        }
        if Digest(hash.finalize().into()) != digest {
            return Err(RegistryError::Unusable(format!("the blob does not hash to {digest}")));
        }
        Ok(out.flush()?)
    }
}
