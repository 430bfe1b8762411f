//! The ReleaseManager.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct ReleaseManagerSpec {
    /// The app's name.
    pub(crate) app: String,
    /// The target's name.
    pub(crate) target: String,
    /// The target's fleet.
    pub(crate) fleet: String,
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
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ReleaseManagerStatus {
    /// When this status was written.
    pub(crate) last_updated: Option<Time>,
    /// One entry for each tag, oldest first.
    pub(crate) revisions: Vec<Incarnation>,
}

/// One Revision in this target.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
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
    /// How many seconds each step took.
    pub metrics: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StateStatus {
    /// The state, from created to released.
    pub current: Spelled<State>,
    /// The same as `current`.
    pub target: Spelled<State>,
    /// When the state was entered.
    pub last_updated: Option<Time>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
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

impl Incarnation {
    /// Whether it may have pods. A state that this version does not know counts, so that the gate
    /// errs towards failing.
    pub(crate) fn is_deployed(&self) -> bool {
        use State::{Created, Deleted, Failed, Retired};
        let idle =
            matches!(self.state.current.parse(), Ok(Some(Created | Retired | Failed | Deleted)));
        self.current_percent > 0 || !(idle || self.deleted)
    }
}
