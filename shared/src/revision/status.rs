//! Putting what a pass found into words: the status, its events and the outcome.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::ResourceExt;

use super::{
    Health, Revision,
    api::{
        release_manager::State,
        status::{
            Failure, FailureReason, ReleaseStatus, RevisionStatus, ScaleStatus, TargetStatus,
        },
    },
    managers::{Link, Placement},
};
use crate::{
    admission::Violation,
    conditions::Statement,
    plan::{Outcome, Severity, event},
};

/// What a pass found out about one Revision.
pub(super) struct Assessment<'a> {
    pub revision: &'a Revision,
    pub placements: Vec<Placement<'a>>,
    pub violations: Vec<Violation>,
    /// `None` when Prometheus was not asked.
    pub health: Option<&'a Health>,
    pub failure: Option<Failure>,
}

impl Assessment<'_> {
    pub(super) fn status(&self, now: Timestamp) -> RevisionStatus {
        let generation = self.revision.metadata.generation;
        let previous = self.revision.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let statements = [self.validity(), self.health(), self.failed()];
        RevisionStatus {
            observed_generation: generation,
            conditions: statements.map(|it| it.into_condition(previous, generation, now)).into(),
            failure: self.failure.clone(),
            targets: self.placements.iter().map(target_status).collect(),
            ..RevisionStatus::default()
        }
    }

    /// An event for each condition whose reason is new, except a good one at first sight.
    pub(super) fn events(&self, now: Timestamp) -> Vec<Event> {
        let previous = || self.revision.status.iter().flat_map(|status| &status.conditions);
        let (validity, health, failed) = (self.validity(), self.health(), self.failed());
        let unanswered = matches!(self.health, Some(Health::Unknown(_)));
        let mut news = vec![(validity.holds == Some(false), validity)];
        if self.failure.is_none() {
            news.push((unanswered || health.holds == Some(false), health));
        }
        news.push((self.failure.is_some(), failed));
        let events = news.into_iter().filter_map(|(bad, statement)| {
            let before = previous().find(|condition| condition.type_ == statement.kind);
            let severity = if bad { Severity::Warning } else { Severity::Normal };
            let reason =
                if bad && statement.kind == "Failed" { "Failed" } else { statement.reason };
            before
                .map_or(bad, |before| before.reason != statement.reason)
                .then(|| event(self.revision, severity, reason, &statement.message, now))
        });
        events.collect()
    }

    pub(super) fn is_valid(&self) -> bool {
        self.validity().holds == Some(true)
    }

    /// Where each release that is on its way up stands.
    pub(super) fn rising(&self) -> impl Iterator<Item = String> {
        self.placements.iter().filter_map(still_rising)
    }

    /// The outcome, and the one thing that the caller most needs to know.
    pub(super) fn outcome(&self) -> (Outcome, String) {
        if let Some(failure) = &self.failure {
            let way_out = if self.revision.spec.failed {
                "set it to false".into()
            } else {
                format!("run kubectl picchu revision retry {}", self.revision.name_any())
            };
            return (Outcome::Failed, format!("{}; to try again, {way_out}", failure.message));
        }
        let (validity, health) = (self.validity(), self.health());
        let rising = self.rising().collect::<Vec<_>>().join(", ");
        match (validity.holds, self.health) {
            (Some(false), _) => (Outcome::Failed, validity.message),
            (None, _) => (Outcome::Unknown, validity.message),
            (_, Some(Health::Unknown(_))) => (Outcome::Unknown, health.message),
            _ if rising.is_empty() => (Outcome::Settled, health.message),
            _ => (Outcome::Waiting, format!("{rising}; {}", health.message)),
        }
    }

    fn validity(&self) -> Statement {
        let says = |holds, reason, message| Statement { kind: "Valid", holds, reason, message };
        if !self.violations.is_empty() {
            let violations: Vec<_> = self.violations.iter().map(ToString::to_string).collect();
            return says(Some(false), "InvalidSpec", violations.join("\n"));
        }
        let obstacle = self.placements.iter().find_map(|placement| match &placement.link {
            Link::Found | Link::Missing(_) => None,
            Link::Conflict(conflict) => Some(says(Some(false), "Conflict", conflict.clone())),
            Link::Unreadable(manager) => Some(says(None, "Unreadable", manager.to_string())),
        });
        obstacle.unwrap_or_else(|| says(Some(true), "Valid", "the spec passes every rule".into()))
    }

    fn health(&self) -> Statement {
        let (holds, reason, message) = match (&self.failure, self.health) {
            (Some(failure), _) => (Some(false), reason_of(failure), failure.message.clone()),
            (None, None) => {
                (None, "Ignored", "alerts do not count: spec.ignoreSLOs is true".into())
            }
            (None, Some(Health::Ungated)) => {
                (None, "Ungated", "ungated: no Prometheus is configured".into())
            }
            (None, Some(Health::Unknown(why))) => (None, "PrometheusUnavailable", why.clone()),
            (None, Some(Health::Quiet)) => (Some(true), "NoAlerts", "no alert is firing".into()),
            (None, Some(Health::Firing(alerts))) => {
                let (alerts, threshold) =
                    (alerts.join(", "), self.revision.acceptance_percentage());
                let spared = format!("no deployed acceptance target is below {threshold}%");
                (Some(false), "AlertsFiring", format!("{alerts} is firing, but {spared}"))
            }
        };
        Statement { kind: "Healthy", holds, reason, message }
    }

    fn failed(&self) -> Statement {
        let (reason, message) = match &self.failure {
            Some(failure) => (reason_of(failure), failure.message.clone()),
            None => ("NotFailed", "nothing has failed the Revision".into()),
        };
        Statement { kind: "Failed", holds: Some(self.failure.is_some()), reason, message }
    }
}

fn reason_of(failure: &Failure) -> &'static str {
    failure.reason.parse().ok().flatten().map_or("Failed", <&str as From<FailureReason>>::from)
}

fn target_status(placement: &Placement<'_>) -> TargetStatus {
    let name = placement.target.name.clone();
    let Some(entry) = placement.incarnation else {
        return TargetStatus { name, state: State::Created.into(), ..TargetStatus::default() };
    };
    let scale = &entry.scale;
    TargetStatus {
        name,
        state: entry.state.current.clone(),
        scale: ScaleStatus { current: scale.current, desired: scale.desired, peak: scale.peak },
        release: ReleaseStatus {
            current_percent: entry.current_percent,
            peak_percent: entry.peak_percent,
        },
    }
}

fn still_rising(placement: &Placement<'_>) -> Option<String> {
    let (target, entry) = (placement.target, placement.deployed()?);
    let ceiling = target.release.ceiling();
    (target.release.eligible && entry.peak_percent < ceiling)
        .then(|| format!("{} is at {}% of {ceiling}%", target.name, entry.current_percent))
}
