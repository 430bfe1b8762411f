//! Reading the clusters of the fleets, side by side and each within a time limit.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::future::join_all;
use kube::ResourceExt;
use picchu::{
    ClusterId, ObjectId, ReadError,
    revision::{Cluster, InventoryRequest, RawInventory},
};
use picchu_engine::{ClusterConnections, Connection, Freshness, Limiter, RequestError};
use tokio::time::{Instant, timeout};

use super::{cluster_client::ClusterClient, connector::ClusterConnector};

/// How long a connection, and what its cluster serves, is used before it is made anew.
pub(super) const RENEWAL: Duration = Duration::from_mins(1);
/// How long a cluster that was silent is left alone, so that the others' passes stay quick.
const RESPITE: Duration = Duration::from_secs(20);
/// Reading a cluster may take as long as so many of its slowest answers.
const REQUESTS_IN_A_ROW: u32 = 6;
/// So many runs may read one other cluster at once.
const VISITS_AT_ONCE: usize = 8;

/// The connections of a run. A clone shares them.
#[derive(Clone, Default)]
pub(super) struct FleetReader {
    connector: ClusterConnector,
    /// `None` is the current cluster, which the fleets `local` of all namespaces share.
    links: Arc<Mutex<HashMap<Option<ClusterId>, CachedClient>>>,
    limiter: Limiter<ClusterId, VISITS_AT_ONCE>,
    remotes: ClusterConnections,
}

/// A Cluster's uid and generation.
type ClusterVersion = (Option<String>, Option<i64>);

#[derive(Clone)]
struct CachedClient {
    made_for: Option<ClusterVersion>,
    expires: Instant,
    cluster_client: Result<ClusterClient, ClusterError>,
}

enum Age {
    Fresh,
    Expired,
}

/// Why a cluster was not read.
#[derive(Clone)]
struct ClusterError {
    cause: ReadError,
    /// False if the fault lies with the caller or the set-up, and says nothing of the cluster.
    down: bool,
    slow: bool,
}

impl From<RequestError> for ClusterError {
    fn from(fault: RequestError) -> Self {
        let slow = matches!(fault, RequestError::TimedOut { .. });
        Self { down: fault.is_silence(), slow, cause: fault.into() }
    }
}

/// What the inventory requests of a pass have found.
#[derive(Default)]
pub(super) struct FleetObservation {
    pub versions: HashMap<ClusterId, Option<String>>,
    pub inventories: HashMap<(ObjectId, ClusterId), Result<RawInventory, ReadError>>,
}

impl FleetReader {
    pub(crate) fn new(connector: ClusterConnector) -> Self {
        Self { connector, ..Self::default() }
    }

    pub(super) fn remotes(&self) -> ClusterConnections {
        self.remotes.clone()
    }

    pub(super) async fn survey(
        &mut self,
        home: &Connection,
        inventory_requests: &[InventoryRequest<'_>],
    ) -> FleetObservation {
        let mut by_cluster: HashMap<_, Vec<_>> = HashMap::new();
        for request in inventory_requests {
            by_cluster
                .entry(request.object.map(|_| request.cluster.clone()))
                .or_default()
                .push(request);
        }
        let visits = by_cluster.iter().map(async |(id, requests)| {
            let visit = Box::pin(self.visit(home, id.as_ref(), requests));
            match id {
                Some(id) => self.limiter.run(id.clone(), visit).await,
                None => visit.await,
            }
        });
        let visits = join_all(Vec::from_iter(visits)).await;

        let mut findings = FleetObservation::default();
        self.remotes.clear();
        for (inventory_requests, (link, raw_inventories)) in by_cluster.into_values().zip(visits) {
            let mut raw_inventories = raw_inventories.into_iter();
            for InventoryRequest { manager, cluster, .. } in inventory_requests {
                let (version, raw) = match &link.cluster_client {
                    Ok(client) => {
                        self.remotes
                            .entry(cluster.clone())
                            .or_insert_with(|| client.connection.clone());
                        let raw = raw_inventories
                            .next()
                            .unwrap_or(Err(ReadError::new("it was not read")));
                        (Some(Some(client.version.clone())), raw)
                    }
                    Err(last_error) => {
                        (last_error.down.then_some(None), Err(last_error.cause.clone()))
                    }
                };
                findings.versions.extend(version.map(|version| (cluster.clone(), version)));
                findings.inventories.insert((manager.clone(), cluster.clone()), raw);
            }
        }
        findings
    }

    /// Runs one cluster's inventory requests.
    async fn visit(
        &self,
        home: &Connection,
        id: Option<&ClusterId>,
        inventory_requests: &[&InventoryRequest<'_>],
    ) -> (CachedClient, Vec<Result<RawInventory, ReadError>>) {
        let cluster = inventory_requests.first().and_then(|request| request.object);
        let link = self.link(home, id, cluster).await;
        let Ok(client) = &link.cluster_client else { return (link, vec![]) };
        let client = client.with_freshness(home.freshness());
        // Each request has a limit, but a list need never end.
        let limit = cluster
            .map_or(Duration::MAX, |_| self.connector.timeout().saturating_mul(REQUESTS_IN_A_ROW));
        let late = RequestError::TimedOut {
            server: "the cluster".into(),
            limit,
            flag: "--cluster-timeout",
        };
        match timeout(limit, client.survey(inventory_requests)).await.unwrap_or(Err(late)) {
            Ok(raw_inventories) => (link, raw_inventories),
            Err(silence) => {
                (self.remember(id, CachedClient::new(link.made_for, Err(silence.into()))), vec![])
            }
        }
    }

    /// What is known of a cluster, found out anew if that is too old.
    async fn link(
        &self,
        home: &Connection,
        id: Option<&ClusterId>,
        cluster: Option<&Cluster>,
    ) -> CachedClient {
        let made_for = cluster.map(|it| (it.uid(), it.metadata.generation));
        let silent = match self.claim(id, made_for.as_ref()) {
            Some((link, Age::Fresh)) => return link,
            Some((link, Age::Expired)) => Some(link).filter(CachedClient::is_silent),
            None => None,
        };
        let (reader, home, id, cluster) =
            (self.clone(), home.clone(), id.cloned(), cluster.cloned());
        let renewal = Box::pin(async move {
            let opened = reader.open(&home, cluster.as_ref()).await;
            reader.remember(id.as_ref(), CachedClient::new(made_for, opened))
        });
        let Some(link) = silent else { return renewal.await };
        // It is likely to be silent still, and a rollback in the other clusters must not wait for that.
        tokio::spawn(renewal);
        link
    }

    /// Only one caller is told that a link has expired. The others go on with it meanwhile.
    fn claim(
        &self,
        id: Option<&ClusterId>,
        made_for: Option<&ClusterVersion>,
    ) -> Option<(CachedClient, Age)> {
        let (mut links, now) =
            (self.links.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        links.retain(|_, link| now < link.expires + RENEWAL);
        let link = links.get_mut(&id.cloned()).filter(|it| it.made_for.as_ref() == made_for)?;
        if now < link.expires {
            return Some((link.clone(), Age::Fresh));
        }
        *link = CachedClient::new(link.made_for.clone(), link.cluster_client.clone());
        Some((link.clone(), Age::Expired))
    }

    fn remember(&self, id: Option<&ClusterId>, link: CachedClient) -> CachedClient {
        self.links.lock().unwrap_or_else(PoisonError::into_inner).insert(id.cloned(), link.clone());
        link
    }

    async fn open(
        &self,
        home: &Connection,
        cluster: Option<&Cluster>,
    ) -> Result<ClusterClient, ClusterError> {
        // It outlives the pass that opens it.
        let home = &home.with_freshness(Freshness::Live);
        let unusable =
            |error| ClusterError { cause: ReadError::new(error), down: false, slow: false };
        let connection = self.connector.connect(home, cluster).await.map_err(unusable)?;
        Ok(ClusterClient::open_client(connection).await?)
    }
}

impl CachedClient {
    fn is_silent(&self) -> bool {
        self.cluster_client.as_ref().is_err_and(|error| error.slow)
    }

    fn new(
        made_for: Option<ClusterVersion>,
        cluster_client: Result<ClusterClient, ClusterError>,
    ) -> Self {
        let life = match &cluster_client {
            Ok(_) => RENEWAL,
            Err(last_error) if last_error.slow => RESPITE,
            Err(_) => Duration::ZERO,
        };
        Self { made_for, expires: Instant::now() + life, cluster_client }
    }
}
