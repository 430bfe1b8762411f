//! The decisions of one target's rollout: states, shares of traffic and numbers of pods.
//!
//! Nothing here knows a Kubernetes object of the fleet. It is told counts and shares, and gives
//! [`Orders`], which [`super::workload`] turns into writes.

mod candidate;
mod capacity;
mod fleet;
pub(super) mod garbage;
mod hand_over;
mod intake;
mod orders;
mod ramp;
mod schedule;
mod states;
mod waits;

use std::time::Duration;

pub(super) use candidate::Candidate;
pub(super) use fleet::{Ledger, Pods, Sight, Site, Weights};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
#[cfg(test)]
pub(super) use orders::Serving;
pub(super) use orders::{Duty, Order, Orders, Size};
pub(super) use states::spoken;

use self::fleet::Member;
use super::api::{
    release_manager::{Incarnation, ReleaseManagerStatus, State, WaitReason},
    target::Target,
};
use crate::{settings::Settings, text::listed};

/// How long an unsettled rollout may go without a run before it counts as undriven.
const GRACE: Duration = Duration::from_mins(2);

/// The facts about one app in one target.
#[derive(Clone, Copy)]
pub(super) struct Situation<'a> {
    pub previous: &'a ReleaseManagerStatus,
    pub candidates: &'a [Candidate<'a>],
    pub fleet: &'a [Site],
    pub settings: &'a Settings,
    pub now: Timestamp,
}

pub(super) struct Decision<'a> {
    /// To be recorded before any order is carried out.
    pub status: ReleaseManagerStatus,
    /// For each site in turn; `None` for one that did not answer.
    pub orders: Vec<Option<Orders<'a>>>,
}

pub(super) fn decide(situation: Situation<'_>) -> Decision<'_> {
    let mut rollout = Rollout::take_in(situation);
    rollout.advance_states();
    rollout.divide_traffic();
    rollout.advance_states();
    rollout.explain();
    let orders = rollout.fleet.iter().map(|member| rollout.orders_for(member)).collect();
    Decision { status: rollout.into_status(situation.previous), orders }
}

/// A pass's working copy of the situation.
struct Rollout<'a> {
    /// Newest first.
    releases: Vec<Release<'a>>,
    fleet: Vec<Member<'a>>,
    step: i64,
    settings: &'a Settings,
    now: Timestamp,
}

/// One tag in this target.
struct Release<'a> {
    entry: Incarnation,
    /// `None` once its Revision is gone.
    candidate: Option<&'a Candidate<'a>>,
    /// The share that it should have pods for: its next step, or else what it has.
    aim: i32,
    /// The share that is due back to it from releases that must give theirs up.
    claim: i32,
}

impl<'a> Release<'a> {
    fn tag(&self) -> &str {
        &self.entry.tag
    }

    fn state(&self) -> State {
        self.entry.phase()
    }

    fn percent(&self) -> i32 {
        self.entry.current_percent
    }

    fn target(&self) -> Option<&'a Target> {
        self.candidate.map(|candidate| candidate.target)
    }

    fn is_accepted(&self) -> bool {
        let threshold = self.candidate.map(|it| it.revision.acceptance_percentage());
        threshold.is_some_and(|threshold| self.entry.peak_percent >= threshold)
    }

    /// The most traffic that its state and spec allow it.
    fn limit(&self) -> i32 {
        match (self.state(), self.target()) {
            (State::Canarying, Some(target)) => target.canary.percent.min(target.release.ceiling()),
            (state, Some(target)) if state.is_release() => target.release.ceiling(),
            _ => 0,
        }
    }

    fn set_percent(&mut self, percent: i32, now: Timestamp) {
        let entry = &mut self.entry;
        if percent != entry.current_percent {
            entry.last_updated = Some(Time(now));
        }
        entry.current_percent = percent;
        entry.peak_percent = entry.peak_percent.max(percent);
        entry.serving_since =
            (percent > 0).then(|| entry.serving_since.take().unwrap_or(Time(now)));
    }
}

impl Rollout<'_> {
    fn weights(&self) -> Weights {
        let serving = self.releases.iter().filter(|release| release.percent() > 0);
        serving.map(|release| (release.tag().into(), release.percent())).collect()
    }

    fn release(&self, tag: &str) -> Option<&Release<'_>> {
        self.releases.iter().find(|release| release.tag() == tag)
    }

    fn into_status(self, previous: &ReleaseManagerStatus) -> ReleaseManagerStatus {
        let serving = self.releases.iter().filter(|release| release.percent() > 0);
        let traffic = listed(serving.map(|it| format!("{} {}%", it.tag(), it.percent())));
        let next_reconcile_by = self.next_reconcile_by(previous.next_reconcile_by.as_ref());
        let entries = self.releases.into_iter().rev().map(|release| release.entry);
        let status = ReleaseManagerStatus {
            last_updated: previous.last_updated.clone(),
            revisions: entries.filter(|entry| garbage::is_remembered(entry, self.now)).collect(),
            traffic,
            step: Some(self.step),
            next_reconcile_by,
            clusters: self.fleet.into_iter().map(|member| member.record).collect(),
        };
        if status == *previous {
            return status;
        }
        ReleaseManagerStatus { last_updated: Some(Time(self.now)), ..status }
    }

    /// Renewed only when half of the grace has gone, so that most passes of a wait write nothing.
    fn next_reconcile_by(&self, recorded: Option<&Time>) -> Option<Time> {
        let needs = self.releases.iter().filter_map(|release| {
            let wait = release.entry.waiting.as_ref()?;
            match (wait.reason.meaning()?, &wait.until) {
                (WaitReason::Dependency, _) => None,
                (WaitReason::Schedule, Some(opens)) => Some(opens.0),
                _ => Some(self.now),
            }
        });
        let due = needs.min()?;
        let still_good = after(due, GRACE / 2)..=after(due, GRACE);
        let kept = recorded.filter(|time| still_good.contains(&time.0));
        Some(kept.cloned().unwrap_or(Time(*still_good.end())))
    }
}

/// Users' lifetimes can reach past the end of time.
pub(super) fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

pub(super) fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.try_into().unwrap_or_default())
}
