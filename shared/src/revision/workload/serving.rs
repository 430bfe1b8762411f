//! Pods: how many are ready, and which of them the app's Service selects.
//!
//! The serving label is not in any ReplicaSet's selector, so changing it restarts nothing.

use std::cmp::Reverse;

use k8s_openapi::api::{
    apps::v1::ReplicaSet,
    core::v1::{Pod, PodCondition},
};
use kube::ResourceExt;
use serde_json::json;

use super::{Workload, replica_set::replicas_of};
use crate::{
    keys,
    plan::{Action, Change, ObjectId},
    revision::rollout::{Orders, Pods},
};

/// A ReplicaSet that is scaled down removes the cheapest pods first.
const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

impl<'a> Workload<'a> {
    fn pods_of(self, set: &ReplicaSet) -> impl Iterator<Item = &'a Pod> + Clone {
        self.inventory.pods.iter().filter(|pod| {
            let mut owners = pod.owner_references().iter();
            let ended = pod
                .status
                .as_ref()
                .is_some_and(|it| matches!(it.phase.as_deref(), Some("Failed" | "Succeeded")));
            owners.any(|owner| Some(&owner.uid) == set.metadata.uid.as_ref())
                && pod.metadata.deletion_timestamp.is_none()
                && !ended
        })
    }

    pub(super) fn count_pods(self, set: &ReplicaSet) -> Pods {
        let count = |count: usize| count.try_into().unwrap_or(i32::MAX);
        let (desired, status) = (replicas_of(set), set.status.clone().unwrap_or_default());
        let ready = self.pods_of(set).filter(|pod| is_ready(pod));
        let failure =
            status.conditions.into_iter().flatten().find(|it| it.type_ == "ReplicaFailure");
        // Only the ReplicaSet knows of `minReadySeconds`, and only the pods are up to date.
        let available = status.available_replicas.unwrap_or_default();
        Pods {
            desired,
            ready: count(ready.clone().count()).min(available).min(desired),
            serving: count(ready.filter(|pod| is_serving(pod)).count()),
            trouble: failure
                .and_then(|it| it.message)
                .map(|it| steady(&it, set))
                .or_else(|| self.pods_of(set).find_map(trouble)),
        }
    }

    pub(super) fn has_lingering_endpoints(self) -> bool {
        let endpoints = self.inventory.slices.iter().flat_map(|slice| &slice.endpoints);
        let usable =
            endpoints.filter(|it| it.conditions.as_ref().is_none_or(|it| it.ready != Some(false)));
        let mut names = usable.filter_map(|endpoint| endpoint.target_ref.as_ref()?.name.as_ref());
        names.any(|name| {
            self.inventory.pods.iter().any(|pod| pod.name_any() == *name && !is_serving(pod))
        })
    }

    /// The pods to put into service, and those to take out of it.
    pub(super) fn relabel(self, orders: &Orders<'_>) -> [Vec<Action>; 2] {
        let (mut joining, mut leaving) = (vec![], vec![]);
        for (tag, set) in self.replica_sets() {
            let Some(order) = orders.releases.iter().find(|order| order.tag == tag) else {
                continue;
            };
            let wanted =
                order.serving.pods.map_or(usize::MAX, |count| count.try_into().unwrap_or_default());
            let mut pods: Vec<_> = self.pods_of(&set).collect();
            pods.sort_by_key(|pod| Reverse((is_ready(pod), is_serving(pod))));
            for (rank, pod) in pods.into_iter().enumerate() {
                match (rank < wanted, is_serving(pod)) {
                    (true, false) => joining.push(label(pod, true)),
                    (false, true) => leaving.push(label(pod, false)),
                    (true, true) | (false, false) => {}
                }
            }
        }
        [joining, leaving]
    }
}

fn label(pod: &Pod, serving: bool) -> Action {
    let metadata = json!({
        "labels": { keys::SERVING: serving.then_some("true") },
        "annotations": { DELETION_COST: (!serving).then_some("-1") },
    });
    let change = Change::Patch((&pod.metadata).into(), json!({ "metadata": metadata }));
    let done = if serving { "put into service" } else { "taken out of service" };
    Action::new(ObjectId::of(pod), change, done).routine()
}

fn is_serving(pod: &Pod) -> bool {
    pod.labels().contains_key(keys::SERVING)
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

/// Of a container only the reason, since its message can hold whatever it printed.
fn trouble(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let containers =
        status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let mut waiting =
        containers.filter_map(|it| it.state.as_ref()?.waiting.as_ref()?.reason.clone());
    let mut conditions = status.conditions.iter().flatten();
    let unscheduled = conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False");
    waiting
        .find(|reason| !matches!(reason.as_str(), "ContainerCreating" | "PodInitializing"))
        .or_else(|| {
            let PodCondition { reason, message, .. } = unscheduled?;
            // What follows the first sentence is about claims and preemption, and seldom helps.
            let cause = message
                .as_deref()
                .and_then(|it| it.split(". ").next())
                .map(|it| it.trim_end_matches('.'));
            Some(Vec::from_iter(reason.as_deref().into_iter().chain(cause)).join(": "))
        })
}

/// Leaves out the name of the pod that was refused, which is new with each attempt.
fn steady(refusal: &str, set: &ReplicaSet) -> String {
    let named = refusal.strip_prefix(&format!("pods \"{}-", set.name_any()));
    named
        .and_then(|rest| rest.split_once('"'))
        .map_or(refusal.into(), |(_, rest)| format!("a pod{rest}"))
}
