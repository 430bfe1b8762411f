//! A Revision's status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{release_manager::State, revision::Sentry};
use crate::{crd::embedded, text::Spelled};

/// How the Revision stands, as of the last reconcile.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RevisionStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) observed_generation: Option<i64>,
    /// Valid: whether picchu can act on the spec. Healthy: what Prometheus says. Failed: whether
    /// the Revision has failed.
    #[schemars(transform = embedded)]
    pub(crate) conditions: Vec<Condition>,
    /// Why and when the Revision failed. Re-applying the manifest does not clear it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<Failure>,
    /// Each target's state, in the order of the spec.
    pub(crate) targets: Vec<TargetStatus>,
    /// Always empty.
    pub(crate) sentry: Sentry,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Failure {
    /// `AlertsFiring`, `MarkedFailed` (by `spec.failed`), or `Restored` (from the failed-at
    /// annotation, after the status was lost).
    pub reason: Spelled<FailureReason>,
    /// The reason in words.
    pub message: String,
    /// When it failed.
    pub time: Time,
    /// The acceptance target that had not yet accepted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The alerts that were firing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alerts: Vec<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
pub(crate) enum FailureReason {
    AlertsFiring,
    MarkedFailed,
    Restored,
}

/// How the Revision stands in one target.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name"]))]
pub(crate) struct TargetStatus {
    /// The target's name.
    pub name: String,
    /// The step that the release has reached, from created to released.
    pub state: Spelled<State>,
    /// Pods across the fleet.
    pub scale: ScaleStatus,
    /// Its share of traffic.
    pub release: ReleaseStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ScaleStatus {
    /// Available pods.
    pub current: i32,
    /// Requested pods.
    pub desired: i32,
    /// The most pods that were ever available.
    pub peak: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ReleaseStatus {
    /// The share now, in percent.
    pub current_percent: i32,
    /// The highest share that it ever had, in percent.
    pub peak_percent: i32,
}
