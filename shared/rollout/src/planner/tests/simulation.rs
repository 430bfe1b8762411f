//! Random histories of one app.

use picchu_core::testing::{merged, seeded};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use super::{
    invariants::Referee,
    world::{Cluster, Fault, World, checked},
};
use crate::steering::SteeringCommand;

/// A Revision is named by how many are newer.
#[derive(Clone, Debug)]
pub(super) enum Event {
    /// So many seconds pass, so many pods become ready, and a run makes so many passes.
    Run(u64, i32, usize),
    /// A pass that is killed after so many writes.
    KilledPass(usize),
    Create(Value),
    /// A GitOps tool applies a new Revision and prunes all the others.
    Replace(Value),
    Delete(usize),
    /// A Revision that was deleted or collected is applied again.
    Reapply(usize),
    /// `kubectl replace --force`, which loses the status.
    Recreate(usize),
    MarkFailed(usize, bool),
    SetEligible(usize, bool),
    Steer(usize, SteeringCommand),
    RollBack,
    Afflict(usize, Option<Fault>),
    /// All its pods in one cluster stop being ready.
    Crash(usize, usize),
    Outage(usize, bool),
    PrometheusOutage(bool),
    /// Another Service selects all the app's pods, or no longer does.
    Expose(bool),
}

pub(super) fn target() -> impl Strategy<Value = Value> {
    let scale = select(vec![
        json!({ "min": 1 }),
        json!({ "min": 6 }),
        json!({ "min": 3, "default": 12, "max": 30, "targetCPUUtilizationPercentage": 70 }),
    ]);
    let release = select(vec![
        json!({}),
        json!({ "bakeTime": "" }),
        json!({ "bakeTime": "40s" }),
        json!({ "max": 60 }),
        json!({ "ttl": 60, "geometricScaling": { "start": 70, "delay": "0s" } }),
        json!({ "scalingStrategy": "linear", "linearScaling": { "increment": 30 } }),
    ]);
    let canary = json!({ "canary": { "percent": 5, "ttl": 30 } });
    let checks = select(vec![json!({}), checked("2m"), merged(checked("2m"), &canary)]);
    (scale, release, checks).prop_map(|(scale, release, checks)| {
        merged(checks, &json!({ "scale": scale, "release": release }))
    })
}

pub(super) fn event() -> impl Strategy<Value = Event> {
    use SteeringCommand::{Abort, Pause, Promote, PromoteFully, Resume, Retry};
    let revision = || select(vec![0, 0, 0, 1, 1, 2]);
    let command = select(vec![Pause, Resume, Promote, PromoteFully, Abort, Retry]);
    let fault =
        select(vec![Fault::Alerting, Fault::Erring, Fault::Mute, Fault::Unready, Fault::Crashing]);
    let seconds = select(vec![0, 4, 11, 11, 11, 70, 1000]);
    prop_oneof![
        40 => (seconds, select(vec![1, 100, 100]), 1..4_usize).prop_map(|(a, b, c)| Event::Run(a, b, c)),
        6 => (0..5_usize).prop_map(Event::KilledPass),
        5 => target().prop_map(Event::Create),
        2 => target().prop_map(Event::Replace),
        2 => revision().prop_map(Event::Delete),
        3 => (0..5_usize).prop_map(Event::Reapply),
        2 => revision().prop_map(Event::Recreate),
        1 => prop::bool::weighted(0.5).prop_map(Event::Expose),
        1 => (revision(), any::<bool>()).prop_map(|(it, on)| Event::MarkFailed(it, on)),
        1 => (revision(), any::<bool>()).prop_map(|(it, on)| Event::SetEligible(it, on)),
        5 => (revision(), command).prop_map(|(it, command)| Event::Steer(it, command)),
        1 => Just(Event::RollBack),
        3 => (revision(), prop::option::weighted(0.7, fault)).prop_map(|(it, fault)| Event::Afflict(it, fault)),
        1 => (revision(), 0..3_usize).prop_map(|(it, cluster)| Event::Crash(it, cluster)),
        3 => (0..3_usize, prop::bool::weighted(0.3)).prop_map(|(it, on)| Event::Outage(it, on)),
        3 => prop::bool::weighted(0.4).prop_map(Event::PrometheusOutage),
    ]
}

pub(super) fn fleet() -> impl Strategy<Value = Vec<Cluster>> {
    let routers = select(vec!["istio", "replicas"]);
    let cluster = (select(vec!["1", "0.5", "2"]), routers, prop::bool::weighted(0.2));
    vec(cluster, 1..=3).prop_map(|clusters| {
        let clusters =
            clusters.into_iter().enumerate().map(|(index, (factor, router, standby))| Cluster {
                standby: standby && index > 0,
                ..Cluster::new(factor, router)
            });
        clusters.collect()
    })
}

pub(super) struct History {
    pub world: World,
    pub referee: Referee,
    /// The target of each Revision that was ever created.
    targets: Vec<Value>,
}

impl History {
    /// It starts with a first Revision.
    pub(super) fn new(clusters: Vec<Cluster>, first: Value) -> Self {
        let mut history =
            Self { world: World::new(clusters), referee: Referee::default(), targets: vec![] };
        for event in [Event::Create(first), Event::Run(0, 100, 3), Event::Run(1, 100, 3)] {
            history.happen(&event);
        }
        history
    }

    pub(super) fn newest(&self) -> String {
        format!("v{}", self.targets.len())
    }

    pub(super) fn happen(&mut self, event: &Event) {
        let Self { world, referee, targets } = self;
        let (created, size) = (targets.len(), world.clusters.len());
        let number = |newer: &usize| created.saturating_sub(*newer).max(1);
        let tag = |newer: &usize| format!("v{}", number(newer));
        match event {
            Event::Run(seconds, pods, passes) => {
                world.elapse(*seconds, *pods);
                (0..*passes).any(|_| referee.pass(world, usize::MAX) == 0);
            }
            Event::KilledPass(writes) => drop(referee.pass(world, *writes)),
            Event::Create(target) | Event::Replace(target) => {
                if matches!(event, Event::Replace(_)) {
                    world.snapshot.revisions.objects.clear();
                }
                targets.push(target.clone());
                world.apply(&format!("v{}", created + 1), target);
            }
            Event::Delete(it) => world.delete(&tag(it)),
            Event::Reapply(it) => {
                if world.revision(&tag(it)).is_none() {
                    world.apply(&tag(it), &targets[number(it) - 1]);
                }
            }
            Event::Recreate(it) => {
                if world.revision(&tag(it)).is_some() {
                    world.delete(&tag(it));
                    world.apply(&tag(it), &targets[number(it) - 1]);
                }
            }
            Event::Expose(on) => world.is_exposed = *on,
            Event::MarkFailed(it, on) => {
                if let Some(revision) = world.revision_mut(&tag(it)) {
                    revision.spec.failed = *on;
                }
            }
            Event::SetEligible(it, on) => {
                if let Some(revision) = world.revision_mut(&tag(it)) {
                    revision.spec.targets[0].release.eligible = *on;
                }
            }
            Event::Steer(it, command) => referee.steer(world, &tag(it), *command),
            // A refusal changes nothing.
            Event::RollBack => drop(world.roll_back(None)),
            Event::Afflict(it, Some(fault)) => drop(world.faults.insert(tag(it), *fault)),
            Event::Afflict(it, None) => drop(world.faults.remove(&tag(it))),
            Event::Crash(it, cluster) => {
                let pods = world.clusters[cluster % size].observed.pods.get_mut(&tag(it));
                if let Some(pods) = pods {
                    pods.ready = 0;
                }
            }
            Event::Outage(cluster, on) => world.clusters[cluster % size].down = *on,
            Event::PrometheusOutage(on) => world.prometheus_is_down = *on,
        }
    }

    pub(super) fn end_faults(&mut self) {
        let Self { world, referee, targets } = self;
        (world.prometheus_is_down, world.faults) = (false, [].into());
        world.clusters.iter_mut().for_each(|cluster| cluster.down = false);
        (1..=targets.len())
            .for_each(|it| referee.steer(world, &format!("v{it}"), SteeringCommand::Resume));
    }

    /// Every fault ends, and runs go on until nothing is left to wait for.
    fn calm_down(&mut self) {
        self.end_faults();
        let Self { world, referee, .. } = self;
        let rests = (0..100).any(|_| {
            world.elapse(45, 100);
            let before = world.entries().to_vec();
            (0..3).any(|_| referee.pass(world, usize::MAX) == 0);
            let mut sets = world.clusters.iter().flat_map(|it| it.observed.pods.values());
            world.entries() == before
                && sets.all(|pods| pods.ready == pods.desired)
                && before.iter().all(|it| it.waiting.as_ref().is_none_or(|it| it.until.is_none()))
        });
        assert!(rests, "it never rests: {world}");
    }
}

/// `PROPTEST_CASES` asks for more.
fn cases() -> u32 {
    ProptestConfig::default().cases.max(600)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: cases(), ..seeded() })]

    #[test]
    fn every_history_keeps_the_rules(
        clusters in fleet(),
        first in target(),
        events in vec(event(), 0..60),
        last in prop::option::of(target()),
    ) {
        let mut history = History::new(clusters, first);
        for event in &events { history.happen(event); }
        if let Some(target) = &last {
            history.happen(&Event::Create(target.clone()));
        }
        // An app whose Revisions are all gone is left as it is.
        if history.world.snapshot.revisions.objects.is_empty() {
            return Ok(());
        }
        history.calm_down();
        let released = Referee::check_the_end(&history.world, &history.newest());
        prop_assert!(released || last.is_none(), "{}", history.world);
    }
}
