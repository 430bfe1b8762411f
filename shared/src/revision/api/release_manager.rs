//! The ReleaseManager.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{cluster::Router, status::Failure};
use crate::text::Spelled;

/// The app and target that it manages.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["app", "target", "fleet"]))]
#[kube(
    group = "picchu.medium.engineering",
    version = "v1alpha1",
    kind = "ReleaseManager",
    doc = "The releases of one app in one target. picchu makes one for each target of a Revision.",
    namespaced,
    status = "ReleaseManagerStatus",
    category = "picchu",
    printcolumn(name = "App", type_ = "string", json_path = ".spec.app"),
    printcolumn(name = "Target", type_ = "string", json_path = ".spec.target"),
    printcolumn(name = "Fleet", type_ = "string", json_path = ".spec.fleet"),
    printcolumn(name = "Traffic", type_ = "string", json_path = ".status.traffic"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct ReleaseManagerSpec {
    /// The app's name.
    pub(crate) app: String,
    /// The target's name.
    pub(crate) target: String,
    /// The target's fleet.
    pub(crate) fleet: String,
    /// The existing namespace that the target deploys into. Default: `APP-TARGET`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) namespace: String,
    /// Kept, and not acted on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) variants: Vec<Variant>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name"]))]
pub(crate) struct Variant {
    /// The variant's name.
    pub name: String,
    /// Whether it is on.
    pub enabled: bool,
}

/// The releases in this target.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ReleaseManagerStatus {
    /// When this status was written.
    pub(crate) last_updated: Option<Time>,
    /// One entry for each tag, oldest first.
    pub(crate) revisions: Vec<Incarnation>,
    /// The shares of traffic, for people to read.
    pub(crate) traffic: String,
    /// How often the shares have changed. It is absent until picchu manages the target.
    pub(crate) step: Option<i64>,
    /// Present while the rollout is unsettled. Once it has passed, nobody is driving the rollout.
    pub(crate) next_reconcile_by: Option<Time>,
    /// What was last seen in each cluster of the fleet.
    pub(crate) clusters: Vec<ClusterRecord>,
}

/// The target in one cluster.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClusterRecord {
    /// The Cluster's name.
    pub name: String,
    /// Whether it is a hot standby.
    pub standby: bool,
    /// What divides traffic there.
    pub router: Spelled<Router>,
    /// Why it could not be read. The rest is then what was seen before.
    pub problem: Option<String>,
    /// When its present shares were first seen to be in effect.
    pub routed_at: Option<MicroTime>,
    /// The pods that it ran when one Revision last had all traffic. A rollback scales to this.
    pub demand: i32,
    /// The tags that have traffic or pods there, newest first.
    pub releases: Vec<Share>,
}

/// One tag in one cluster.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Share {
    /// The Revision's tag.
    pub tag: String,
    /// The share of traffic that is routed to it, in percent.
    pub percent: i32,
    /// The share that it really gets. The replicas router can only come close, in whole pods.
    pub reached_percent: i32,
    /// Requested pods.
    pub desired: i32,
    /// Available pods.
    pub ready: i32,
}

/// Why a release is not moving.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Wait {
    /// The cause in a word, such as `Pods`, `Schedule` or `Check`.
    pub reason: Spelled<WaitReason>,
    /// The cause in full.
    pub message: String,
    /// When the wait ends, if time alone ends it.
    pub until: Option<MicroTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub(crate) enum WaitReason {
    Dependency,
    Pods,
    Test,
    Canary,
    Schedule,
    Freeze,
    Paused,
    Invalid,
    Delay,
    Health,
    Check,
    Cluster,
    Routing,
    Drain,
    Queue,
    Rollback,
    NoFallback,
    Reconcile,
}

/// One Revision in this target.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["tag"]))]
pub(crate) struct Incarnation {
    /// The Revision's tag.
    pub tag: String,
    /// The step that its release has reached.
    pub state: StateStatus,
    /// Its share of traffic now, in percent.
    pub current_percent: i32,
    /// The highest share that it ever had, in percent.
    pub peak_percent: i32,
    /// When its share last changed.
    pub last_updated: Option<Time>,
    /// Whether it may receive a share of traffic.
    pub release_eligible: bool,
    /// The alerts that failed it.
    pub triggered_alerts: Vec<String>,
    /// Its lifetime in seconds.
    pub ttl: i64,
    /// True when no cluster has its ReplicaSet.
    pub deleted: bool,
    /// Its pods across the fleet.
    pub scale: IncarnationScale,
    /// When its commit was made.
    pub git_timestamp: Option<Time>,
    /// When the Revision was created.
    pub revision_timestamp: Option<Time>,
    /// When deploying began.
    pub deploying_start_timestamp: Option<Time>,
    /// When the canary began.
    pub canary_start_timestamp: Option<Time>,
    /// When it began to wait for its schedule.
    pub pending_release_start_timestamp: Option<Time>,
    /// When the ramp began.
    pub release_start_timestamp: Option<Time>,
    /// The reference operator's timings. Kept, and not filled.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, i64>,
    /// The Revision's name.
    pub revision: String,
    /// What it waits for.
    pub waiting: Option<Wait>,
    /// Why it failed. This copy outlasts a Revision that is deleted and created again.
    pub failure: Option<Failure>,
    /// True once a newer Revision has taken its place.
    pub superseded: bool,
    /// True if it got all traffic at once, since nothing served before it.
    pub first_release: bool,
    /// Since when it has had traffic. Checks look back to this.
    pub serving_since: Option<Time>,
    /// Since when it has waited for pods.
    pub stalled_since: Option<Time>,
    /// The last retry that was acted on.
    pub retried_at: Option<MicroTime>,
    /// The last promotion that was acted on.
    pub promoted_at: Option<MicroTime>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StateStatus {
    /// The state, from created to released.
    pub current: Spelled<State>,
    /// The same as `current`.
    pub target: Spelled<State>,
    /// When the state was entered.
    pub last_updated: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct IncarnationScale {
    /// Available pods.
    pub current: i32,
    /// Requested pods.
    pub desired: i32,
    /// The most pods that were ever available.
    pub peak: i32,
}

/// The steps of a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum State {
    Created,
    Deploying,
    Deployed,
    PendingTest,
    Testing,
    Tested,
    Canarying,
    Canaried,
    PendingRelease,
    Releasing,
    Released,
    Retiring,
    Retired,
    TimingOut,
    Failing,
    Failed,
    Deleting,
    Deleted,
}

impl State {
    /// Whether it is entitled to a share of traffic beyond a canary's.
    pub(crate) fn is_release(self) -> bool {
        matches!(self, Self::Releasing | Self::Released)
    }

    /// Whether it is on its way out, or out.
    pub(crate) fn is_over(self) -> bool {
        use State::{Deleted, Deleting, Failed, Failing, Retired, Retiring, TimingOut};
        matches!(self, Retiring | Retired | TimingOut | Failing | Failed | Deleting | Deleted)
    }

    /// Whether it is out, with no pod left.
    pub(crate) fn is_final(self) -> bool {
        matches!(self, Self::Retired | Self::Failed | Self::Deleted)
    }
}

impl ReleaseManager {
    /// The namespace of its objects in each cluster of the fleet.
    pub(crate) fn workload_namespace(&self) -> String {
        let ReleaseManagerSpec { app, target, namespace, .. } = &self.spec;
        if namespace.is_empty() { format!("{app}-{target}") } else { namespace.clone() }
    }

    pub(crate) fn is_ignored(&self) -> bool {
        self.labels().contains_key(crate::keys::IGNORE)
    }

    /// When a run should next look at it, if its rollout is unsettled.
    #[doc(hidden)]
    pub fn next_reconcile_by(&self) -> Option<jiff::Timestamp> {
        self.status.as_ref()?.next_reconcile_by.as_ref().map(|time| time.0)
    }

    pub(crate) fn entries(&self) -> &[Incarnation] {
        self.status.as_ref().map_or(&[], |status| &status.revisions)
    }

    pub(crate) fn entry(&self, tag: &str) -> Option<&Incarnation> {
        self.entries().iter().find(|entry| entry.tag == tag)
    }
}

impl Incarnation {
    pub(crate) fn phase(&self) -> State {
        self.state.current.meaning().unwrap_or(State::Created)
    }

    pub(crate) fn wait_reason(&self) -> Option<WaitReason> {
        self.waiting.as_ref()?.reason.meaning()
    }

    /// Whether it may have pods. A state that this version does not know counts, so that the gate
    /// errs towards failing.
    pub(crate) fn is_deployed(&self) -> bool {
        use State::{Created, Deleted, Failed, Retired};
        let idle =
            matches!(self.state.current.parse(), Ok(Some(Created | Retired | Failed | Deleted)));
        self.current_percent > 0 || !(idle || self.deleted)
    }
}
