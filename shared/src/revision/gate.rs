//! The gate: alerts and checks fail a Revision until its acceptance targets have accepted it.

use jiff::Timestamp;
use kube::ResourceExt;

use super::{
    Revision,
    api::{
        status::{Failure, FailureReason},
        target::Target,
    },
    checks::{Exposure, Reading},
    managers::Placement,
    snapshot::{Purpose, Snapshot},
};
use crate::{keys, plan::ObjectId, text::listed};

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
    /// The Revision has `ignoreSLOs`.
    Ignored,
    /// It was not asked, since the Revision has failed or the run only rolls back.
    NotAsked,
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
    pub(super) fn needs_health(&self) -> bool {
        !self.spec.ignore_slos && !self.spec.failed && self.lasting_failure().is_none()
    }

    pub(super) fn recorded_failure(&self) -> Option<&Failure> {
        self.status.as_ref()?.failure.as_ref()
    }

    /// A failure that only `retry` clears.
    pub(super) fn lasting_failure(&self) -> Option<Failure> {
        if self.status.is_some() {
            return self.recorded_failure().filter(|failure| failure.is_lasting()).cloned();
        }
        // A restore from backup keeps annotations and drops the status.
        let time = self.annotations().get(keys::FAILED_AT)?.parse().ok()?;
        let message = format!("it arrived with the annotation {}", keys::FAILED_AT);
        (!self.spec.failed).then(|| Failure::new(FailureReason::Restored, message, time))
    }
}

impl<'a> Placement<'a> {
    /// Whether its entry has yet to hear of a retry, and so tells of an attempt that is over.
    pub(super) fn awaits_retry(&self, revision: &Revision) -> bool {
        let retried = revision.status.as_ref().and_then(|status| status.retried_at.as_ref());
        retried.is_some() && self.incarnation.is_some_and(|it| it.retried_at.as_ref() != retried)
    }

    pub(super) fn exposure(&self, revision: &'a Revision, time: Timestamp) -> Option<Exposure<'a>> {
        Exposure::of(revision, self.target, self.incarnation?, time)
    }
}

impl Snapshot {
    /// A question that went unanswered leaves health unknown, unless an alert settles it.
    pub(super) fn health(&self, revision: &Revision, placements: &[Placement<'_>]) -> Health {
        if revision.spec.ignore_slos && self.intent.purpose != Purpose::Withdrawal {
            return Health::Ignored;
        }
        let health = self.alerts.get(&ObjectId::of(revision)).cloned().unwrap_or(Health::NotAsked);
        let exposures = placements.iter().filter_map(|it| it.exposure(revision, self.time));
        let mut questions = exposures.flat_map(Exposure::questions);
        match (questions.find_map(|it| self.answers.get(&it)?.as_ref().err()), health) {
            (Some(why), Health::Quiet) => Health::Unknown(why.clone()),
            (_, health) => health,
        }
    }

    /// One for each check that counts.
    pub(super) fn readings(
        &self,
        revision: &Revision,
        placement: &Placement<'_>,
        health: &Health,
    ) -> Vec<Reading> {
        let counts = !matches!(health, Health::Ungated | Health::Ignored);
        let checks =
            placement.target.service_level_objectives.iter().filter(|it| counts && it.is_check());
        let exposure = placement.exposure(revision, self.time);
        checks
            .map(|it| {
                exposure.map_or_else(|| Reading::without_data(it), |e| e.read(it, &self.answers))
            })
            .collect()
    }

    /// Why `revision` is failed, if it is.
    pub(super) fn judge(
        &self,
        revision: &Revision,
        placements: &[Placement<'_>],
        health: &Health,
        now: Timestamp,
    ) -> Option<Failure> {
        let current = || placements.iter().filter(|it| !it.awaits_retry(revision));
        // A Revision that was deleted and created again has lost its status, but not its entries.
        let mut copies = current().filter_map(|it| it.incarnation?.failure.as_ref());
        let copy = copies.find(|it| it.is_lasting() && !it.concerns_one_target());
        if let Some(lasting) = revision.lasting_failure().or(copy.cloned()) {
            return Some(lasting);
        }
        if revision.spec.failed {
            let new = || Failure::new(FailureReason::MarkedFailed, "spec.failed is true", now);
            return Some(revision.recorded_failure().cloned().unwrap_or_else(new));
        }
        let mut gated = current().filter(|placement| revision.is_gated_in(placement.target));
        gated.find_map(|placement| self.judge_in(revision, placement, health, now))
    }

    fn judge_in(
        &self,
        revision: &Revision,
        placement: &Placement<'_>,
        health: &Health,
        now: Timestamp,
    ) -> Option<Failure> {
        let threshold = revision.acceptance_percentage();
        let peak =
            placement.deployed().map(|it| it.peak_percent).filter(|peak| *peak < threshold)?;
        let mut alerts = match health {
            Health::Firing(alerts) => alerts.clone(),
            Health::Quiet | Health::Unknown(_) => vec![],
            Health::Ungated | Health::Ignored | Health::NotAsked => return None,
        };
        alerts.extend(
            placement
                .exposure(revision, self.time)
                .into_iter()
                .flat_map(|it| it.past_alerts(&self.answers)),
        );
        alerts.sort();
        alerts.dedup();
        let target = &placement.target.name;
        let (reason, message) = if alerts.is_empty() {
            let failed =
                self.readings(revision, placement, health).iter().find_map(Reading::failure)?;
            (FailureReason::CheckFailed, format!("at {peak}% of {target}, {failed}"))
        } else {
            let names = listed(&alerts);
            (
                FailureReason::AlertsFiring,
                format!("{names} fired while {target} had reached {peak}%, below {threshold}%"),
            )
        };
        Some(Failure { target: Some(target.clone()), alerts, ..Failure::new(reason, message, now) })
    }
}
