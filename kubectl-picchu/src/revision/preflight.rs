//! Looking, before a Revision's first pod is created, whether each cluster has room for it.

use std::{collections::HashMap, time::Duration};

use futures::future::join_all;
use picchu::{
    keys,
    plan::{Change, ClusterId, ObjectId, Outcome, Plan},
    revision::planning::Shortages,
    sample::{
        Request,
        planning::{ClusterReport, Drawer, Verdict, Workload},
    },
};
use tokio::time::Instant;

use crate::{engine::Remotes, sample::Snapshot};

/// Listing every pod is too heavy for each pass of a run that waits for room.
const FRESH_FOR: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct Preflight {
    clusters: HashMap<ClusterId, (Instant, Result<Snapshot, String>)>,
}

/// A ReplicaSet that a plan is about to create.
struct Arrival<'a> {
    manager: &'a ObjectId,
    cluster: &'a ClusterId,
    tag: &'a str,
    workload: Result<Workload, String>,
}

fn arrivals(plan: &Plan) -> impl Iterator<Item = Arrival<'_>> {
    let actions = plan
        .lanes
        .iter()
        .flat_map(|lane| lane.stages.iter().flatten().map(|it| (&lane.cluster, it)));
    actions.filter_map(|(cluster, action)| {
        let Change::Create(set) = &action.change else { return None };
        let workload = Workload::of(set)?.map_err(|fault| fault.to_string());
        Some(Arrival {
            manager: &plan.subject,
            cluster,
            tag: set["metadata"]["labels"][keys::TAG].as_str()?,
            workload,
        })
    })
}

impl Preflight {
    /// What speaks against the ReplicaSets that `plans` would create. Each is looked at alone.
    pub(super) async fn check(&mut self, plans: &[Plan], remotes: &Remotes) -> Shortages {
        let arrivals: Vec<_> = plans.iter().flat_map(arrivals).collect();
        self.clusters.retain(|_, (read, _)| read.elapsed() < FRESH_FOR);
        let is_due = |id: &ClusterId| {
            !self.clusters.contains_key(id) && arrivals.iter().any(|it| it.cluster == id)
        };
        let reads = remotes.iter().filter(|(id, _)| is_due(id)).map(async |(id, connection)| {
            let snapshot = Snapshot::fetch(connection).await.map_err(|fault| fault.to_string());
            (id.clone(), (Instant::now(), snapshot))
        });
        let reads = join_all(Vec::from_iter(reads)).await;
        self.clusters.extend(reads);

        let mut shortages = Shortages::new();
        for arrival in arrivals {
            if let Some(shortage) = self.judge(&arrival) {
                shortages
                    .entry((arrival.manager.clone(), arrival.tag.into()))
                    .or_default()
                    .push(shortage);
            }
        }
        shortages
    }

    fn judge(
        &self,
        Arrival { cluster, tag, workload, .. }: &Arrival<'_>,
    ) -> Option<(Outcome, String)> {
        let (name, (_, snapshot)) = (&cluster.name, self.clusters.get(cluster)?);
        let (snapshot, workload) = match (snapshot, workload) {
            (Ok(snapshot), Ok(workload)) => (snapshot, workload),
            (Err(why), _) | (_, Err(why)) => {
                return Some((
                    Outcome::Unknown,
                    format!(
                        "preflight cannot tell whether cluster {name} has room for {tag}: {why}"
                    ),
                ));
            }
        };
        let sample =
            snapshot.sample(&Request::exhaustive(workload.candidate.clone()), &Drawer::default());
        let (report, needed) = (ClusterReport::from(Ok(sample)), workload.replicas.unwrap_or(1));
        let caveat = workload.candidate.unevaluated().join(", ");
        match report.verdict(needed) {
            Verdict::Fits if caveat.is_empty() => None,
            Verdict::Fits => {
                Some((Outcome::Settled, format!("preflight did not evaluate, for {tag}: {caveat}")))
            }
            Verdict::DoesNotFit | Verdict::Unknown => Some((
                Outcome::Failed,
                format!(
                    "{tag} is not deployed: it needs {needed} in cluster {name}, which has {}",
                    report.explanation()
                ),
            )),
        }
    }
}
