//! Reading the clusters of the fleets, side by side and each within a time limit.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, future::join_all, stream};
use kube::ResourceExt;
use picchu::{
    plan::{ClusterId, ObjectId},
    revision::{
        Cluster,
        planning::{Errand, Inventory},
    },
};
use tokio::time::Instant;

use super::{reach::Reach, survey::Outpost};
use crate::engine::{Connection, Fault, Remotes};

/// How long a connection, and what its cluster serves, is used before it is made anew.
const RENEWAL: Duration = Duration::from_mins(1);
/// How long a cluster that was silent is left alone, so that the others' passes stay quick.
const RESPITE: Duration = Duration::from_secs(20);
const CONCURRENT_ERRANDS: usize = 8;

/// The connections of a run.
#[derive(Default)]
pub(crate) struct Fleets {
    reach: Reach,
    links: HashMap<ClusterId, Link>,
}

#[derive(Clone)]
struct Link {
    /// The Cluster's uid and generation.
    made_for: Option<(Option<String>, Option<i64>)>,
    expires: Instant,
    outpost: Result<Arc<Outpost>, Setback>,
}

/// Why a cluster was not read.
#[derive(Clone)]
struct Setback {
    message: String,
    /// False if the fault lies with the caller or the set-up, and says nothing of the cluster.
    down: bool,
    slow: bool,
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        let slow = matches!(fault, Fault::TimedOut { .. });
        Self { down: fault.is_silence(), slow, message: fault.to_string() }
    }
}

/// What the errands of a pass have found.
#[derive(Default)]
pub(super) struct Findings {
    pub versions: HashMap<ClusterId, Option<String>>,
    pub inventories: HashMap<(ObjectId, ClusterId), Result<Inventory, String>>,
}

impl Fleets {
    pub(crate) fn new(reach: Reach) -> Self {
        Self { reach, links: HashMap::new() }
    }

    pub(super) fn remotes(&self) -> Remotes {
        let links = self.links.iter();
        links
            .filter_map(|(id, link)| {
                Some((id.clone(), link.outpost.as_ref().ok()?.connection.clone()))
            })
            .collect()
    }

    pub(super) async fn survey(&mut self, home: &Connection, errands: &[Errand<'_>]) -> Findings {
        let mut by_cluster: HashMap<_, Vec<_>> = HashMap::new();
        for errand in errands {
            by_cluster.entry(&errand.cluster).or_default().push(errand);
        }
        let visits: Vec<_> =
            by_cluster.iter().map(|(id, errands)| self.visit(home, id, errands)).collect();
        let visits = join_all(visits).await;

        let mut findings = Findings::default();
        self.links.clear();
        for ((id, errands), (link, inventories)) in by_cluster.into_iter().zip(visits) {
            let version = match &link.outpost {
                Ok(outpost) => Some(Some(outpost.version.clone())),
                Err(setback) => setback.down.then_some(None),
            };
            findings.versions.extend(version.map(|version| (id.clone(), version)));
            let mut inventories = inventories.into_iter();
            for errand in errands {
                let inventory = match &link.outpost {
                    Ok(_) => inventories.next().unwrap_or(Err("it was not read".into())),
                    Err(setback) => Err(setback.message.clone()),
                };
                findings.inventories.insert((errand.manager.clone(), id.clone()), inventory);
            }
            self.links.insert(id.clone(), link);
        }
        findings
    }

    /// Runs one cluster's errands, and stops at its first silence.
    async fn visit(
        &self,
        home: &Connection,
        id: &ClusterId,
        errands: &[&Errand<'_>],
    ) -> (Link, Vec<Result<Inventory, String>>) {
        let cluster = errands.first().and_then(|errand| errand.object);
        let made_for = cluster.map(|it| (it.uid(), it.metadata.generation));
        let known =
            self.links.get(id).filter(|it| it.made_for == made_for && Instant::now() < it.expires);
        let link = match known {
            Some(link) => link.clone(),
            None => Link::new(made_for, self.open(home, cluster).await),
        };
        let Ok(outpost) = link.outpost.clone() else { return (link, vec![]) };
        let surveys: Vec<_> = errands.iter().map(|errand| outpost.survey(errand)).collect();
        let mut surveys = stream::iter(surveys).buffered(CONCURRENT_ERRANDS);
        let mut inventories = vec![];
        while let Some(survey) = surveys.next().await {
            match survey {
                Err(fault) if fault.is_silence() => {
                    return (Link::new(link.made_for, Err(fault.into())), vec![]);
                }
                other => inventories.push(other.map_err(|fault| fault.to_string())),
            }
        }
        (link, inventories)
    }

    async fn open(
        &self,
        home: &Connection,
        cluster: Option<&Cluster>,
    ) -> Result<Arc<Outpost>, Setback> {
        let unusable = |error| Setback { message: format!("{error:#}"), down: false, slow: false };
        let connection = self.reach.connect(home, cluster).await.map_err(unusable)?;
        Ok(Arc::new(Outpost::establish(connection).await?))
    }
}

impl Link {
    fn new(
        made_for: Option<(Option<String>, Option<i64>)>,
        outpost: Result<Arc<Outpost>, Setback>,
    ) -> Self {
        let life = match &outpost {
            Ok(_) => RENEWAL,
            Err(setback) if setback.slow => RESPITE,
            Err(_) => Duration::ZERO,
        };
        Self { made_for, expires: Instant::now() + life, outpost }
    }
}
