//! Charts in a registry.

use http::StatusCode;
use oci_client::manifest::OciManifest;
use picchu::{Digest, helm::VersionRange};
use url::Url;

use super::{
    Credentials, archive, error::ChartError, index::none_in, signature::LARGEST_PROVENANCE, web,
};
use crate::registry::{Manifest, RegistryError, Repository, RepositoryOptions};

/// The second is from before Helm 3.7.
const CHART_LAYERS: [&str; 2] =
    ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const PROVENANCE_LAYER: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";
/// In milliseconds. A sync waits for its charts, so it does not try for long.
const PAUSES: [u64; 3] = [200, 1000, 4000];

/// One version of a chart.
pub(super) struct OciChart {
    repository: Repository,
    /// The digest that `helm push` prints.
    pub manifest: Digest,
    pub archive: Digest,
    provenance: Option<Digest>,
    /// Where it was found.
    pub url: Url,
}

enum OciError {
    /// Registries also refuse a repository that they do not have, to keep its name private.
    NoRepository(ChartError),
    Other(ChartError),
}

impl OciChart {
    /// The newest version in `range`. The chart's name has been added to `url`, which may have
    /// ended in it already. Some publishers do have it twice, so that is tried first.
    pub(super) async fn find(
        url: &Url,
        range: &VersionRange,
        plain_http: bool,
        credentials: &Credentials,
    ) -> Result<Self, ChartError> {
        let mut found = Self::choose(url, range, plain_http, credentials).await;
        if let Err(OciError::NoRepository(_)) = found
            && let Some((parent, name)) = url.path().rsplit_once('/')
            && parent.ends_with(&format!("/{name}"))
        {
            let mut shorter = url.clone();
            shorter.set_path(parent);
            found = Self::choose(&shorter, range, plain_http, credentials).await;
        }
        found.map_err(|(OciError::NoRepository(why) | OciError::Other(why))| why)
    }

    async fn choose(
        url: &Url,
        range: &VersionRange,
        plain_http: bool,
        credentials: &Credentials,
    ) -> Result<Self, OciError> {
        let settings = RepositoryOptions {
            plain_http,
            insecure: credentials.insecure,
            authorities: &credentials.authorities,
            login: credentials.login_for(url),
            pushes: false,
            pauses: &PAUSES,
        };
        let repository =
            Repository::new(url.authority(), url.path().trim_start_matches('/'), settings)
                .map_err(|why| OciError::Other(ChartError::read(why)))?;
        let fail = |context: &str, error: RegistryError| {
            let is_absent = error.is_denial() || error.status() == Some(StatusCode::NOT_FOUND);
            let failure = if is_absent { OciError::NoRepository } else { OciError::Other };
            failure(ChartError::read(explain(&repository, &error)).after(context))
        };
        // A tag cannot hold a plus, so Helm writes an underscore.
        let version = if let Some(exact) = range.exact() {
            exact.to_owned()
        } else {
            let tags = repository.tags().await.map_err(|error| fail("", error))?;
            let versions = tags.iter().map(|tag| tag.replace('_', "+"));
            let versions = Vec::from_iter(versions.filter(|it| range.considers_tag(it)));
            let newest = range.newest(&versions, |it| it);
            newest.ok_or_else(|| OciError::Other(none_in(range, versions.iter())))?.clone()
        };
        let answer = repository.manifest(&version.replace('+', "_")).await;
        let Manifest { content, digest, .. } =
            answer.map_err(|error| fail(&format!("version {version}: "), error))?;
        let layers = if let OciManifest::Image(image) = content { image.layers } else { vec![] };
        let chart = layers.iter().find(|layer| CHART_LAYERS.contains(&layer.media_type.as_str()));
        let archive = chart.and_then(|it| it.digest.parse().ok());
        let archive = archive.ok_or(OciError::Other(ChartError::read(format!(
            "version {version} is not a Helm chart"
        ))))?;
        let provenance = layers
            .iter()
            .find(|it| it.media_type == PROVENANCE_LAYER)
            .and_then(|it| it.digest.parse().ok());
        Ok(Self { repository, manifest: digest, archive, provenance, url: url.clone() })
    }

    /// As cosign takes it.
    pub(super) fn image(&self) -> String {
        format!("{}{}@{}", self.url.authority(), self.url.path(), self.manifest.qualified())
    }

    pub(super) async fn pull(&self) -> Result<Vec<u8>, ChartError> {
        self.blob(self.archive, archive::LARGEST).await
    }

    pub(super) async fn provenance(&self) -> Result<Vec<u8>, ChartError> {
        self.blob(
            self.provenance.ok_or(ChartError::read("it was pushed without one"))?,
            LARGEST_PROVENANCE,
        )
        .await
    }

    async fn blob(&self, digest: Digest, limit: u64) -> Result<Vec<u8>, ChartError> {
        let mut bytes = vec![];
        let pulled = self.repository.download(digest, limit, &mut bytes).await;
        pulled.map(|()| bytes).map_err(|error| ChartError::read(explain(&self.repository, &error)))
    }
}

fn explain(repository: &Repository, error: &RegistryError) -> String {
    match error {
        _ if error.is_denial() && repository.login().is_some() => {
            "the registry refused the Secret's login".into()
        }
        _ if error.is_denial() => {
            "the registry wants a login; name a Secret with user and password, \
                                   or with .dockerconfigjson, in secretRef"
                .into()
        }
        RegistryError::NoTls => format!("{error}; set oci.plainHttp if that is meant"),
        RegistryError::UnknownAuthority => format!("{error}; {}", web::NAME_THE_AUTHORITY),
        _ => repository.redact(&error.to_string()),
    }
}
