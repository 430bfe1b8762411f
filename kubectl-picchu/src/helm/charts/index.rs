//! A chart repository's `index.yaml`.

use std::{collections::HashMap, fmt, sync::Arc};

use picchu::{
    Digest,
    helm::{ChartLocation, MOST_URLS, VersionRange},
    null::or_default,
};
use serde::{
    Deserialize, Deserializer,
    de::{SeqAccess, Visitor},
};
use url::Url;

use super::{Credentials, document, error::ChartError, hosts::ChartHosts, web};
use crate::helm::blocking::blocking;

const LARGEST: u64 = 128 << 20;

pub(super) struct ChartIndex {
    url: Url,
    charts: HashMap<String, Option<IndexEntries>>,
}

#[derive(Default, Deserialize)]
struct IndexFile {
    entries: Option<HashMap<String, Option<IndexEntries>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IndexEntry {
    #[serde(deserialize_with = "or_default")]
    version: String,
    #[serde(deserialize_with = "or_default")]
    urls: Vec<String>,
    digest: Option<String>,
}

/// A chart's versions. As in Helm, a broken entry is skipped; it takes no memory either.
#[derive(Default)]
struct IndexEntries(Vec<IndexEntry>);

impl<'de> Deserialize<'de> for IndexEntries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for IndexEntries {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list of versions")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut all: A) -> Result<Self, A::Error> {
        while let Some(entry) = all.next_element::<Option<IndexEntry>>()? {
            if let Some(mut entry) = entry.filter(|it| !it.version.is_empty()) {
                entry.urls.truncate(MOST_URLS);
                self.0.push(entry);
            }
        }
        Ok(self)
    }
}

impl ChartIndex {
    pub(super) async fn fetch(
        hosts: &ChartHosts,
        repository: &Url,
        credentials: &Credentials,
    ) -> Result<Arc<Self>, ChartError> {
        let url = resolve(repository, "index.yaml").ok_or(ChartError::NoIndexFolder)?;
        let bytes = hosts.exchange(url.as_str(), web::get(&url, credentials, LARGEST)).await?;
        let parse = move || document::read(&bytes).map_err(|why| why.after("its index.yaml "));
        let IndexFile { entries } = blocking(parse).await?;
        Ok(Self { url, charts: entries.unwrap_or_default() }.into())
    }

    /// Where the newest version in `range` is, and its digest.
    pub(super) fn choose(
        &self,
        chart: &str,
        range: &VersionRange,
    ) -> Result<(Vec<ChartLocation>, Option<Digest>), ChartError> {
        let IndexEntries(entries) = self
            .charts
            .get(chart)
            .and_then(Option::as_ref)
            .ok_or_else(|| ChartError::NoChart(chart.to_string()))?;
        let Some(entry) = range.newest(entries, |entry| &entry.version) else {
            return Err(none_in(range, entries.iter().map(|entry| &entry.version)));
        };
        let urls = entry.urls.iter().filter_map(|url| resolve(&self.url, url));
        let places: Vec<_> = urls.filter_map(|url| place(url, &entry.version)).collect();
        if places.is_empty() {
            return Err(ChartError::NoUrl(entry.version.clone()));
        }
        Ok((places, entry.digest.as_ref().and_then(|digest| digest.parse().ok())))
    }
}

/// As in Helm, a relative address keeps the repository's query, which may be its token.
fn resolve(base: &Url, reference: &str) -> Option<Url> {
    let mut url = base.join(reference).ok()?;
    if url.query().is_none() && url.origin() == base.origin() {
        url.set_query(base.query());
    }
    Some(url)
}

/// An index may not name a local file.
fn place(mut url: Url, version: &str) -> Option<ChartLocation> {
    match url.scheme() {
        "http" | "https" => Some(ChartLocation::Archive(url)),
        "oci" => {
            let path = url.path().to_owned();
            let (repository, tag) = path.split_once(':').unwrap_or((&path, version));
            url.set_path(repository);
            Some(ChartLocation::Oci {
                url,
                range: tag.replace('_', "+").parse().ok()?,
                plain_http: false,
            })
        }
        _ => None,
    }
}

pub(super) fn none_in<'a>(
    range: &VersionRange,
    versions: impl Iterator<Item = &'a String>,
) -> ChartError {
    let newest = "*".parse().ok().and_then(|any: VersionRange| any.newest(versions, |it| it));
    let hint = newest.map(|newest| format!("; its newest is {newest}")).unwrap_or_default();
    ChartError::NoVersion(range.to_string(), hint.clone())
}
