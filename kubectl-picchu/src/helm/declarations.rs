//! The HelmReleases that the cluster holds, and whose CRD they are under.

use kube::Resource;
use picchu::{Listed, helm::HelmRelease};
use picchu_engine::{Connection, RequestError, Scope};

/// Whose CRD the cluster has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InstalledCrd {
    Absent,
    Ours,
    /// It prunes picchu's fields.
    Ocm,
}

impl InstalledCrd {
    /// Everyone may read discovery, and few may read CRDs.
    pub(crate) async fn of(connection: &Connection) -> Result<Self, RequestError> {
        let version = HelmRelease::api_version(&());
        let kinds =
            match connection.call(connection.client().list_api_group_resources(&version)).await {
                Err(fault) if fault.is_not_found() => vec![],
                kinds => kinds?.resources,
            };
        Ok(match kinds.into_iter().find(|kind| kind.name == HelmRelease::plural(&())) {
            None => Self::Absent,
            Some(kind) if kind.categories.iter().flatten().any(|it| it == "picchu") => Self::Ours,
            Some(_) => Self::Ocm,
        })
    }

    /// Adds the way out to the error of a cluster with no CRD.
    pub(super) fn explain(fault: RequestError) -> RequestError {
        let RequestError::NotServed(kind, _) = fault else { return fault };
        RequestError::NotServed(kind, "run kubectl picchu install, or sync from a file with -f")
    }
}

/// The stored HelmReleases in a scope.
pub(crate) async fn stored(
    connection: &Connection,
    scope: &Scope,
) -> Result<Listed<HelmRelease>, RequestError> {
    scope.read(connection).await.map_err(InstalledCrd::explain)
}
