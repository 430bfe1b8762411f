//! The clusters of a fleet, as a rollout sees them.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{Release, Rollout};
use crate::revision::api::{
    cluster::{Factor, Router},
    release_manager::{ClusterRecord, Share},
};

/// Percent by tag. A tag without traffic is left out.
pub(in crate::revision) type Weights = BTreeMap<String, i32>;

#[derive(Clone, Debug)]
pub(in crate::revision) struct Site {
    pub name: String,
    pub standby: bool,
    pub factor: Factor,
    pub refuses_event_driven: bool,
    /// What is there, or why that is not known.
    pub sight: Result<Sight, String>,
}

#[derive(Clone, Debug)]
pub(in crate::revision) struct Sight {
    pub router: Router,
    /// By tag, for each tag that has a ReplicaSet.
    pub pods: BTreeMap<String, Pods>,
    pub ledger: Option<Ledger>,
    /// Whether the Service's endpoints still list a pod that has been taken out of service.
    pub lingering: bool,
}

#[derive(Clone, Debug, Default)]
pub(in crate::revision) struct Pods {
    pub desired: i32,
    pub ready: i32,
    /// The ready ones that are labelled as serving.
    pub serving: i32,
    /// Why some are not ready, if Kubernetes says.
    pub trouble: Option<String>,
}

/// The shares that are in effect in one cluster. It is stored there after the routes have been
/// written, so it never runs ahead of them, and it outlasts the ReleaseManager's status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::revision) struct Ledger {
    pub step: i64,
    pub router: Router,
    pub weights: Weights,
}

impl Sight {
    fn reached_percent(&self, tag: &str, routed: i32) -> i32 {
        let serving: i64 = self.pods.values().map(|pods| i64::from(pods.serving)).sum();
        match self.pods.get(tag) {
            Some(pods) if self.router == Router::Replicas && serving > 0 => {
                let rounded = (i64::from(pods.serving) * 100 + serving / 2) / serving;
                rounded.try_into().unwrap_or(routed)
            }
            _ => routed,
        }
    }
}

/// A site, with what earlier passes have learnt of it.
pub(super) struct Member<'a> {
    pub site: &'a Site,
    pub record: ClusterRecord,
}

impl<'a> Member<'a> {
    pub(super) fn new(site: &'a Site, earlier: Option<&ClusterRecord>) -> Self {
        let record = ClusterRecord {
            name: site.name.clone(),
            standby: site.standby,
            problem: site.sight.as_ref().err().cloned(),
            ..earlier.cloned().unwrap_or_default()
        };
        Self { site, record }
    }

    pub(super) fn refresh(&mut self, releases: &[Release<'_>], step: i64, now: Timestamp) {
        let Some(sight) = self.sight() else {
            self.record.routed_at = None;
            return;
        };
        let shares = releases.iter().map(|release| {
            let (tag, percent) = (release.tag(), self.routed(release.tag()));
            let (desired, ready) = self.pods(tag).map_or((0, 0), |it| (it.desired, it.ready));
            let reached_percent = sight.reached_percent(tag, percent);
            Share { tag: tag.into(), percent, reached_percent, desired, ready }
        });
        let shares: Vec<_> = shares.filter(|it| it.percent > 0 || it.desired > 0).collect();
        let same_weights = self.record.releases.iter().all(|it| it.percent == self.routed(&it.tag))
            && self.record.releases.iter().any(|it| it.percent > 0);
        let in_effect = !sight.lingering && self.ledger().is_some_and(|it| it.step == step);

        let record = &mut self.record;
        let known_since = record.routed_at.take().filter(|_| same_weights);
        record.routed_at = in_effect.then(|| known_since.unwrap_or(MicroTime(now)));
        record.router = sight.router.into();
        if let Some(sole) = shares.iter().find(|it| it.percent == 100 && it.desired > 0) {
            record.demand = sole.desired;
        }
        record.releases = shares;
    }

    pub(super) fn name(&self) -> &'a str {
        &self.site.name
    }

    pub(super) fn sight(&self) -> Option<&'a Sight> {
        self.site.sight.as_ref().ok()
    }

    pub(super) fn ledger(&self) -> Option<&'a Ledger> {
        self.sight()?.ledger.as_ref()
    }

    pub(super) fn pods(&self, tag: &str) -> Option<&'a Pods> {
        self.sight()?.pods.get(tag)
    }

    pub(super) fn ready(&self, tag: &str) -> i32 {
        self.pods(tag).map_or(0, |pods| pods.ready)
    }

    /// The share that is in effect here.
    pub(super) fn routed(&self, tag: &str) -> i32 {
        self.ledger().and_then(|ledger| ledger.weights.get(tag)).copied().unwrap_or_default()
    }

    /// Whether it should run pods of `release`.
    pub(super) fn hosts(&self, release: &Release<'_>) -> bool {
        let event_driven = release.candidate.is_some_and(|it| it.revision.spec.event_driven);
        !(event_driven && self.site.refuses_event_driven)
    }
}

impl<'a> Rollout<'a> {
    pub(super) fn live(&self) -> impl Iterator<Item = &Member<'a>> + Clone {
        self.fleet.iter().filter(|member| !member.site.standby)
    }

    /// The live clusters that should run pods of `release`.
    pub(super) fn hosts_of(
        &self,
        release: &Release<'_>,
    ) -> impl Iterator<Item = &Member<'a>> + Clone {
        self.live().filter(|member| member.hosts(release))
    }

    /// The fleet's weights, as far as this cluster's pods allow. What cannot move yet stays where
    /// it is, so a cluster that lags holds no other back.
    pub(super) fn weights_in(&self, member: &Member<'_>) -> Weights {
        let guarded = self.is_withdrawing(member, |tag| member.ready(tag) > 0);
        let possible = self.releases.iter().map(|release| {
            let room = if guarded { self.room(release, member) } else { presence(release, member) };
            (release, release.percent().min(room.max(member.routed(release.tag()))))
        });
        let mut shares: Vec<_> = possible.collect();
        let mut shortfall = 100 - shares.iter().map(|(_, percent)| percent).sum::<i32>();
        shares.sort_by_key(|(it, _)| Reverse((member.ready(it.tag()) > 0, it.limit() > 0)));
        for (release, percent) in &mut shares {
            let kept = (member.routed(release.tag()) - *percent).min(shortfall).max(0);
            *percent += kept;
            shortfall -= kept;
        }
        let serving = shares.into_iter().filter(|(_, percent)| shortfall == 0 && *percent > 0);
        serving.map(|(release, percent)| (release.tag().into(), percent)).collect()
    }

    /// Whether it routes more to some tag that `counts` than that tag may have.
    pub(super) fn is_withdrawing(
        &self,
        member: &Member<'_>,
        counts: impl Fn(&str) -> bool,
    ) -> bool {
        let mut releases = self.releases.iter();
        releases.any(|it| member.routed(it.tag()) > it.limit().max(it.claim) && counts(it.tag()))
    }

    /// Since when it has routed all that it can of the fleet's weights.
    pub(super) fn routed_since(&self, member: &Member<'_>) -> Option<Timestamp> {
        let ledger = member.ledger().filter(|ledger| ledger.step == self.step)?;
        let since = member.record.routed_at.as_ref()?;
        (ledger.weights == self.weights_in(member)).then_some(since.0)
    }
}

fn presence(release: &Release<'_>, member: &Member<'_>) -> i32 {
    if member.ready(release.tag()) > 0 || !member.hosts(release) { 100 } else { 0 }
}
