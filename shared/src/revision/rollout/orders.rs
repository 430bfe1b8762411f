//! What one cluster is to route and run.

use std::time::Duration;

use super::{Candidate, Ledger, Release, Rollout, Weights, after, capacity::scaled, fleet::Member};
use crate::revision::api::{cluster::Router, release_manager::State, target::Scale};

const DEFAULT_DRAIN_TIME: Duration = Duration::from_secs(10);

pub(in crate::revision) struct Orders<'a> {
    /// Its weights are empty until something can serve there.
    pub ledger: Ledger,
    /// Newest first.
    pub releases: Vec<Order<'a>>,
}

pub(in crate::revision) struct Order<'a> {
    pub tag: String,
    pub state: State,
    pub candidate: Option<&'a Candidate<'a>>,
    pub duty: Duty,
    pub serving: Serving,
    /// Whether it has ever had traffic, after which its pod template is fixed.
    pub has_served: bool,
    /// The pods that all the traffic here takes.
    pub full_size: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::revision) enum Duty {
    Run(Size),
    /// Change nothing: it has not begun, or still has traffic to lose.
    Keep,
    /// Scale to zero.
    Park,
    /// Delete its objects.
    Remove,
}

/// Without an autoscaler, the three counts are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::revision) struct Size {
    pub start: i32,
    pub min: i32,
    pub max: i32,
    /// The present share and the next. The autoscaler's targets are lowered in that ratio, so that
    /// the pods for a step are there before it.
    pub easing: Option<(i32, i32)>,
    /// False while pods that have just lost traffic are draining.
    pub may_shrink: bool,
}

/// Which of its pods the app's Service is to select, where a label decides that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::revision) struct Serving {
    /// `None` is all of them.
    pub pods: Option<i32>,
    /// Whether new pods serve at once, since no run may be there to label them.
    pub from_birth: bool,
}

impl<'a> Rollout<'a> {
    pub(super) fn orders_for(&self, member: &Member<'_>) -> Option<Orders<'a>> {
        let (router, weights) = (member.sight()?.router, self.weights_in(member));
        let drained = self.is_drained(member, &weights);
        let releases = self.releases.iter().map(|release| {
            let percent = weights.get(release.tag()).copied().unwrap_or_default();
            let has_served = release.entry.peak_percent > 0 || member.routed(release.tag()) > 0;
            let dispensable = percent == 0 && release.percent() == 0 && (drained || !has_served);
            let duty = match (release.state(), release.target()) {
                (State::Deleting | State::Deleted, _) if dispensable => Duty::Remove,
                (state, _) if dispensable && (state.is_over() || state == State::Created) => {
                    Duty::Park
                }
                (state, _) if state.is_over() || state == State::Created => Duty::Keep,
                (_, Some(_)) if !member.hosts(release) => Duty::Park,
                (_, Some(target)) => {
                    let may_shrink = drained || release.percent() >= release.entry.peak_percent;
                    Duty::Run(Size {
                        may_shrink,
                        ..self.size(release, &target.scale, member, router)
                    })
                }
                (_, None) => Duty::Keep,
            };
            let full_size = self.full_size(release, member);
            let serving = Serving {
                pods: (percent < 100).then(|| scaled(full_size, percent, 100)),
                from_birth: percent == 100 || (percent > 0 && release.entry.peak_percent == 100),
            };
            let (tag, candidate) = (release.tag().into(), release.candidate);
            Order { tag, state: release.state(), candidate, duty, serving, has_served, full_size }
        });
        let releases = releases.collect();
        Some(Orders { ledger: Ledger { step: self.step, router, weights }, releases })
    }

    /// Whether pods that lost traffic here may go: its weights have been in effect for the drain
    /// time, and all that have a share have a pod.
    fn is_drained(&self, member: &Member<'_>, weights: &Weights) -> bool {
        let drain_time = self.settings.drain_time.unwrap_or(DEFAULT_DRAIN_TIME);
        let can_serve = |tag: &String| {
            member.ready(tag) > 0 || self.release(tag).is_some_and(|it| !member.hosts(it))
        };
        let never_routed = member.ledger().is_none() && self.weights().is_empty();
        never_routed
            || (self.routed_since(member).is_some_and(|since| after(since, drain_time) <= self.now)
                && weights.keys().all(can_serve))
    }

    fn size(
        &self,
        release: &Release<'_>,
        scale: &Scale,
        member: &Member<'_>,
        router: Router,
    ) -> Size {
        let (spread, factor) = (self.spread(release), member.site.factor);
        let most = spread.share(scale.most(), 100);
        if !scale.is_autoscaled() {
            let count = factor.of(most);
            return Size { start: count, min: count, max: count, easing: None, may_shrink: true };
        }
        let (percent, aim) = (release.percent(), release.aim);
        let in_effect = member.routed(release.tag());
        let sized_for = match release.state() {
            State::Canarying => release.limit(),
            _ => aim.max(percent).max(release.claim).max(in_effect),
        };
        let [start, mut min, max] = [scale.initial(), scale.fewest(), scale.most()]
            .map(|count| spread.share(count, sized_for));
        let rising = aim > percent;
        // Without traffic an autoscaler sees no load. A first release has no traffic to match.
        if percent == 0 && release.claim == 0 && !self.weights().is_empty() {
            min = max;
        }
        if rising {
            min = min.max(spread.share_to_reach(self.need(release, scale, aim), most));
        }
        let mut min = factor.of(min);
        let due = release.claim.max(percent);
        if due > in_effect && (release.claim > 0 || self.is_withdrawing(member, |_| true)) {
            min = min.max(scaled(self.full_size(release, member), due, 100));
        }
        let max = factor.of(max).max(min);
        // Under the replicas router, load per pod does not grow with a step.
        let easing =
            (rising && percent > 0 && router != Router::Replicas).then_some((percent, aim));
        Size { start: factor.of(start).clamp(min, max), min, max, easing, may_shrink: true }
    }
}
