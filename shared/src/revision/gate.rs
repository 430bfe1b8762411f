//! The gate: firing alerts fail a Revision until its acceptance targets have accepted it.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use super::{
    Revision,
    api::{
        status::{Failure, FailureReason},
        target::Target,
    },
    managers::Placement,
};
use crate::keys;

/// The share of traffic at which a target has accepted a Revision, so that alerts no longer fail
/// it. `spec.acceptance.percentage` overrides it.
pub const ACCEPTANCE_PERCENTAGE: i32 = 50;

/// The targets that are behind the gate by their name alone. `spec.acceptance.targets` overrides
/// them, and `acceptanceTarget: true` adds to them.
pub const ACCEPTANCE_TARGETS: &[&str] = &["production"];

/// What Prometheus said of one Revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// No Prometheus is configured.
    Ungated,
    /// It gave no full answer, for this reason.
    Unknown(String),
    /// No alert is firing.
    Quiet,
    /// These alerts are firing.
    Firing(Vec<String>),
}

impl Revision {
    pub(super) fn acceptance_percentage(&self) -> i32 {
        // Validation refuses other numbers. One that got in anyway must not open the gate.
        let stated = self.spec.acceptance.percentage;
        stated.filter(|percent| (1..=100).contains(percent)).unwrap_or(ACCEPTANCE_PERCENTAGE)
    }

    pub(super) fn is_gated_in(&self, target: &Target) -> bool {
        target.acceptance_target
            || match &self.spec.acceptance.targets {
                Some(names) => names.contains(&target.name),
                None => ACCEPTANCE_TARGETS.contains(&target.name.as_str()),
            }
    }

    /// Whether Prometheus's answer could change how the Revision stands.
    #[doc(hidden)]
    pub fn needs_health(&self) -> bool {
        !self.spec.ignore_slos && !self.spec.failed && self.lasting_failure().is_none()
    }

    pub(super) fn recorded_failure(&self) -> Option<&Failure> {
        self.status.as_ref()?.failure.as_ref()
    }

    /// A failure that only `retry` clears.
    pub(super) fn lasting_failure(&self) -> Option<Failure> {
        if self.status.is_some() {
            let marked = FailureReason::MarkedFailed.into();
            return self.recorded_failure().filter(|failure| failure.reason != marked).cloned();
        }
        // A restore from backup keeps annotations and drops the status.
        let time = self.annotations().get(keys::FAILED_AT)?.parse().ok()?;
        let message = format!("it arrived with the annotation {}", keys::FAILED_AT);
        (!self.spec.failed).then(|| failure(FailureReason::Restored, message, time))
    }
}

/// Why `revision` is failed, if it is.
pub(super) fn judge(
    revision: &Revision,
    placements: &[Placement<'_>],
    health: Option<&Health>,
    now: Timestamp,
) -> Option<Failure> {
    if let Some(lasting) = revision.lasting_failure() {
        return Some(lasting);
    }
    if revision.spec.failed {
        let new = || failure(FailureReason::MarkedFailed, "spec.failed is true".into(), now);
        return Some(revision.recorded_failure().cloned().unwrap_or_else(new));
    }
    let Some(Health::Firing(alerts)) = health.filter(|_| !revision.spec.ignore_slos) else {
        return None;
    };
    let threshold = revision.acceptance_percentage();
    placements.iter().filter(|placement| revision.is_gated_in(placement.target)).find_map(
        |placement| {
            let peak =
                placement.deployed().map(|it| it.peak_percent).filter(|peak| *peak < threshold)?;
            let (target, names) = (placement.target.name.clone(), alerts.join(", "));
            let message =
                format!("{names} fired while {target} had reached {peak}%, below {threshold}%");
            let failure = failure(FailureReason::AlertsFiring, message, now);
            Some(Failure { target: Some(target), alerts: alerts.clone(), ..failure })
        },
    )
}

fn failure(reason: FailureReason, message: String, time: Timestamp) -> Failure {
    Failure { reason: reason.into(), message, time: Time(time), target: None, alerts: vec![] }
}
