//! Getting each chart once, with its dependencies.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use picchu::{
    Digest,
    helm::{Chart, ChartLocation, GitRef, GitRemote, GitTransport},
};
use tokio::time::Instant;
use url::Url;

use super::{
    archive,
    cache::ArchiveCache,
    credentials::Credentials,
    error::{ChartError, MOST_DEPENDENCIES},
    folder,
    git::Checkout,
    hosts::ChartHosts,
    index::ChartIndex,
    oci::OciChart,
    web,
};
use crate::helm::{blocking::blocking, memo::Memo};

/// How long a run that goes on takes a branch or a version range to stand still.
const FRESH_FOR: Duration = Duration::from_mins(5);

/// A pass waits for its charts, so a fetch that has failed must not be tried in each.
const RETRY_AFTER: Duration = Duration::from_secs(50);

/// One way to get a chart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::helm) struct ChartRequest {
    pub place: ChartLocation,
    pub credentials: Credentials,
    /// What the archive must hash to.
    pub digest: Option<Digest>,
    /// Whether an archive that somebody else's credentials fetched will do.
    pub trusted: bool,
}

pub(in crate::helm) struct ChartFetcher {
    cache: ArchiveCache,
    hosts: ChartHosts,
    since: Instant,
    fetched: Memo<ChartRequest, Arc<Chart>, ChartError>,
    indexes: Memo<(Url, Credentials), Arc<ChartIndex>, ChartError>,
    checkouts: Memo<(GitRemote, GitRef, Credentials), Arc<Checkout>, ChartError>,
}

impl ChartFetcher {
    pub(in crate::helm) fn new(cache: Option<PathBuf>) -> Self {
        Self::with(ArchiveCache::new(cache), ChartHosts::default())
    }

    fn with(cache: ArchiveCache, hosts: ChartHosts) -> Self {
        let (fetched, indexes, checkouts) = Default::default();
        Self { cache, hosts, since: Instant::now(), fetched, indexes, checkouts }
    }

    /// The one for the next burst. A burst that is under way keeps the charts that it has seen.
    pub(in crate::helm) fn renewed(self: &Arc<Self>) -> Arc<Self> {
        if self.since.elapsed() > FRESH_FOR {
            return Self::with(self.cache.clone(), self.hosts.clone()).into();
        }
        self.fetched.forget_failures(RETRY_AFTER);
        self.indexes.forget_failures(RETRY_AFTER);
        self.checkouts.forget_failures(RETRY_AFTER);
        self.clone()
    }

    async fn cached(&self, request: &ChartRequest, digest: Option<Digest>) -> Option<Vec<u8>> {
        let (cache, digest) = (self.cache.clone(), digest.filter(|_| request.trusted)?);
        blocking(move || cache.get(digest)).await
    }

    pub(in crate::helm) async fn get(
        &self,
        request: ChartRequest,
    ) -> Result<Arc<Chart>, ChartError> {
        let ChartLocation::Index { url, chart, range } = &request.place else {
            return self.find(request).await;
        };
        let key = (url.clone(), request.credentials.clone());
        let fetch = Box::pin(ChartIndex::fetch(&self.hosts, url, &request.credentials));
        let index = self.indexes.get(key, fetch).await?;
        let (places, listed) = index.choose(chart, range)?;
        let mut errors = vec![];
        for place in places {
            let credentials = request.credentials.for_place(&place, Some(url));
            // For a chart in a registry, an index may give the digest of the manifest.
            let digest =
                request.digest.or(listed.filter(|_| !matches!(place, ChartLocation::Oci { .. })));
            match self
                .find(ChartRequest { place: place.clone(), credentials, digest, ..request })
                .await
            {
                Ok(chart) => return Ok(chart),
                Err(error) => errors.push(error.after(format!("{place}: "))),
            }
        }
        Err(ChartError::Everywhere(errors))
    }

    pub(in crate::helm) async fn find(
        &self,
        request: ChartRequest,
    ) -> Result<Arc<Chart>, ChartError> {
        self.fetched.get(request.clone(), Box::pin(self.fetch(&request))).await
    }

    pub(in crate::helm) async fn fetch(
        &self,
        request @ ChartRequest { place, credentials, .. }: &ChartRequest,
    ) -> Result<Arc<Chart>, ChartError> {
        let build =
            |repository| DependencyBuilder { charts: self, request, repository, count: 0.into() };
        let (checkout, mut expected) = (self.checkout(request).await?, request.digest);
        let (bytes, was_folder) = match place {
            ChartLocation::Git { folder, .. } => {
                (build(checkout.as_deref().map(Checkout::path)).pack(folder.clone()).await?, true)
            }
            ChartLocation::File(path) if path.is_dir() => {
                (build(None).pack(path.clone()).await?, true)
            }
            ChartLocation::File(path) => (archive::read(path)?, false),
            _ if let Some(bytes) = self.cached(request, request.digest).await => (bytes, false),
            ChartLocation::Archive(url) | ChartLocation::Index { url, .. } => {
                let download = web::get(url, credentials, archive::LARGEST);
                (self.hosts.exchange(url.as_str(), download).await?, false)
            }
            ChartLocation::Oci { url, range, plain_http } => {
                let search = Box::pin(OciChart::find(url, range, *plain_http, credentials));
                let chart = self.hosts.exchange(url.as_str(), search).await?;
                expected.take_if(|digest| *digest == chart.manifest);
                match self.cached(request, Some(chart.archive)).await {
                    Some(bytes) => (bytes, false),
                    None => (self.hosts.exchange(url.as_str(), chart.pull()).await?, false),
                }
            }
        };
        let (expected, cache) = (expected.filter(|_| !was_folder), self.cache.clone());
        blocking(move || {
            let digest = Digest::of(&bytes);
            if let Some(expected) = expected.filter(|expected| *expected != digest) {
                return Err(ChartError::OtherDigest { digest, expected });
            }
            let (contents, _) = archive::inspect(&bytes)?;
            Ok(Chart { contents, archive: cache.put(digest, &bytes)?, was_folder }.into())
        })
        .await
    }

    pub(super) async fn checkout(
        &self,
        request: &ChartRequest,
    ) -> Result<Option<Arc<Checkout>>, ChartError> {
        let ChartLocation::Git { remote, at, .. } = &request.place else { return Ok(None) };
        let key = (remote.clone(), at.clone(), request.credentials.clone());
        let clone = Box::pin(Checkout::make(remote, at, &request.credentials));
        self.checkouts.get(key, self.hosts.exchange(&remote.address, clone)).await.map(Some)
    }
}

/// One chart's folder being packed.
pub(super) struct DependencyBuilder<'a> {
    pub charts: &'a ChartFetcher,
    /// Its credentials go to a dependency on the same server, and to no other.
    pub request: &'a ChartRequest,
    /// The checkout that it must stay inside. A folder of the caller's own has none.
    pub repository: Option<&'a Path>,
    pub count: AtomicUsize,
}

impl DependencyBuilder<'_> {
    /// The archive of the chart at `path`, with the dependencies that its `charts/` lacks.
    pub(super) fn pack(&self, path: PathBuf) -> BoxFuture<'_, Result<Vec<u8>, ChartError>> {
        async move {
            let (root, inner) = match self.repository {
                Some(root) => (root.to_owned(), path.clone()),
                None => (path.clone(), PathBuf::new()),
            };
            let pack = |subcharts: Vec<Vec<u8>>| {
                let (root, inner) = (root.clone(), inner.clone());
                blocking(move || {
                    let bytes = folder::pack(&root, &inner, &subcharts)?;
                    archive::inspect(&bytes).map(|(_, missing)| (missing, bytes))
                })
            };
            let (missing, bytes) = pack(vec![]).await?;
            let (mut subcharts, mut tally) = (vec![], archive::ArchiveSize::default());
            for wanted @ [name, ..] in missing.wanted()? {
                let archive = self.fetch(&path, wanted).await;
                let archive =
                    archive.map_err(|why| why.after(format!("its dependency {name:?}: ")))?;
                tally.add(archive.len() as u64)?;
                subcharts.push(archive);
            }
            if subcharts.is_empty() { Ok(bytes) } else { Ok(pack(subcharts).await?.1) }
        }
        .boxed()
    }

    async fn fetch(
        &self,
        parent: &Path,
        [name, repository, version]: [&str; 3],
    ) -> Result<Vec<u8>, ChartError> {
        if self.count.fetch_add(1, Relaxed) >= MOST_DEPENDENCIES {
            return Err(ChartError::TooManyDependencies);
        }
        if let Some(relative) = repository.strip_prefix("file://") {
            return self.pack(parent.join(relative)).await;
        }
        let place = version
            .parse()
            .and_then(|range| ChartLocation::of_dependency(repository, name, range))
            .map_err(ChartError::read)?;
        let credentials = self.request.credentials.for_place(&place, self.origin());
        let request =
            ChartRequest { place: place.clone(), credentials, digest: None, ..*self.request };
        let chart =
            self.charts.get(request).await.map_err(|why| why.after(format!("{place}: ")))?;
        fs::read(&chart.archive).map_err(ChartError::read)
    }

    fn origin(&self) -> Option<&Url> {
        match &self.request.place {
            ChartLocation::Git { remote, .. }
                if let GitTransport::Http(url) = &remote.transport =>
            {
                Some(url)
            }
            _ => None,
        }
    }
}
