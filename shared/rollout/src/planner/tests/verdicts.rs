//! What a pass records about Revisions, whatever their rollouts are doing.

use jiff::Timestamp;
use picchu_core::{
    Change, Listed, ObjectId, Outcome, Plan, Requeue, keys,
    testing::{merged, seeded},
};
use proptest::{collection, prelude::*};
use serde_json::{Value, json};

use super::super::plan;
use crate::{
    read_plan,
    rollout::{AlertState, RECHECK},
    snapshot::{RolloutPurpose, RolloutSnapshot},
    steering::{SteeringCommand, plan_steering},
    testing::{revision, target},
};

/// Stored objects, and passes that carry their plans out on them. The fleets are empty, so the
/// ReleaseManagers keep the status that they are given.
struct World {
    revisions: Vec<Value>,
    managers: Vec<Value>,
    health: AlertState,
    purpose: RolloutPurpose,
    now: Timestamp,
}

impl World {
    fn new(revisions: impl Into<Vec<Value>>, health: AlertState) -> Self {
        let now = "2026-03-10T14:30:00.25Z".parse().unwrap();
        Self {
            revisions: revisions.into(),
            managers: vec![],
            health,
            purpose: RolloutPurpose::Progress,
            now,
        }
    }

    /// Gives tag v2 an entry in the ReleaseManager of `target`.
    fn deployed(mut self, target: &str, state: &str, peak: i32) -> Self {
        let entry = json!({ "tag": "v2", "state": { "current": state }, "peakPercent": peak });
        self.managers.push(json!({
            "metadata": { "name": format!("shop-{target}"), "namespace": "retail" },
            "spec": { "app": "shop", "target": target, "fleet": "us" },
            "status": { "revisions": [{ "tag": "v1", "currentPercent": 100 }, entry] },
        }));
        self
    }

    /// Gives the Revisions' plans.
    fn pass(&mut self) -> Vec<Plan> {
        fn listed<K: serde::de::DeserializeOwned>(objects: &[Value]) -> Listed<K> {
            Listed { objects: serde_json::from_value(json!(objects)).unwrap(), unreadable: vec![] }
        }
        let (revisions, managers) = (listed(&self.revisions), listed(&self.managers));
        let mut snapshot =
            RolloutSnapshot { revisions, managers, time: self.now, ..RolloutSnapshot::default() };
        snapshot.intent.purpose = self.purpose;
        let asked = read_plan::read_plan(&snapshot).health.into_iter();
        snapshot.metrics.alerts =
            asked.map(|it| (ObjectId::of(it.revision), self.health.clone())).collect();
        let mut plans = plan(&snapshot, self.now);
        for plan in &plans {
            self.carry_out(plan);
        }
        self.now += RECHECK;
        plans.retain(|plan| plan.subject.resource.kind == "Revision");
        plans
    }

    fn carry_out(&mut self, plan: &Plan) {
        let named = |it: &Value| it["metadata"]["name"] == plan.subject.name;
        for action in plan.stages.iter().flatten() {
            match (&action.change, self.revisions.iter_mut().find(|it| named(it))) {
                (Change::Create(manager), _) => self.managers.push(manager.clone()),
                (Change::Patch(_, patch), Some(revision)) => json_patch::merge(revision, patch),
                (Change::ReplaceStatus(_, status), Some(revision)) => {
                    revision["status"] = status.clone();
                }
                (Change::Delete(_), Some(_)) => self.revisions.retain(|it| !named(it)),
                other => panic!("{} gets {other:?}", plan.subject),
            }
        }
    }

    fn outcome(&mut self) -> Outcome {
        self.pass()[0].outcome
    }

    fn failed_at(&self) -> &Value {
        &self.revisions[0]["metadata"]["annotations"][keys::FAILED_AT]
    }
}

fn firing() -> AlertState {
    AlertState::Firing(vec!["ErrorBudgetBurn".into()])
}

fn shop(spec: &Value) -> Value {
    revision(&json!({ "spec": spec }))
}

fn writes(plan: &Plan) -> Vec<String> {
    plan.stages
        .iter()
        .flatten()
        .map(|action| format!("{} {}", action.object, action.done))
        .collect()
}

fn events(plan: &Plan) -> Vec<&str> {
    let events = plan.stages.iter().flatten().flat_map(|action| &action.events);
    events.filter_map(|event| event.reason.as_deref()).collect()
}

#[test]
fn a_new_revision_gets_status_labels_and_a_release_manager() {
    let mut world = World::new([shop(&json!({}))], AlertState::Ungated);
    let plan = world.pass().remove(0);
    let expected = ["revision/shop-v2 status updated", "revision/shop-v2 labelled"];
    assert_eq!(writes(&plan), expected);
    assert_eq!((plan.outcome, plan.requeue), (Outcome::Waiting, Requeue::After(RECHECK)));
    assert_eq!(plan.summary, "production created; ungated: no Prometheus is configured");
    assert_eq!(world.revisions[0]["status"]["targets"][0]["state"], "created");
    assert_eq!(world.managers[0]["metadata"]["labels"][keys::FLEET], "us");
}

#[test]
fn alerts_fail_a_revision_until_it_is_released_in_a_deployed_acceptance_target() {
    let flagged = json!({ "name": "eu", "acceptanceTarget": true });
    let targets =
        [json!({ "name": "staging" }), json!({ "name": "non-production" }), flagged, json!({})];
    let targets = json!({ "targets": targets.map(|patch| target(&patch)) });
    let plain = json!({});
    let fixed = json!({ "acceptance": { "percentage": 50 } });
    let unnamed = json!({ "targets": [target(&json!({ "name": "prod" }))] });
    let nowhere = merged(unnamed.clone(), &json!({ "acceptance": { "targets": [] } }));
    let higher = json!({ "acceptance": { "percentage": 80 } });
    let renamed = json!({ "acceptance": { "targets": ["staging"] } });
    let cases = [
        (&plain, vec![("production", "deploying", 0)], Some("production")),
        (&plain, vec![("production", "releasing", 49)], Some("production")),
        (&plain, vec![("production", "from-the-future", 49)], Some("production")),
        (&plain, vec![("production", "releasing", 99)], Some("production")),
        (&plain, vec![("production", "released", 100)], None),
        (&fixed, vec![("production", "releasing", 50)], None),
        (&unnamed, vec![("prod", "releasing", 10)], Some("prod")),
        (&nowhere, vec![("prod", "releasing", 10)], None),
        (&plain, vec![("production", "retired", 30)], None),
        (&plain, vec![("staging", "releasing", 10)], None),
        (&plain, vec![("non-production", "releasing", 10)], None),
        (&plain, vec![("eu", "releasing", 10)], Some("eu")),
        (
            &plain,
            vec![("eu", "released", 100), ("production", "releasing", 10)],
            Some("production"),
        ),
        (&json!({ "ignoreSLOs": true }), vec![("production", "releasing", 10)], None),
        (&higher, vec![("production", "releasing", 79)], Some("production")),
        (&higher, vec![("production", "releasing", 80)], None),
        (&renamed, vec![("production", "releasing", 10)], None),
        (&renamed, vec![("staging", "releasing", 10)], Some("staging")),
    ];
    for (spec, entries, failed_in) in cases {
        let mut world = World::new([shop(&merged(targets.clone(), spec))], firing());
        for (target, state, peak) in &entries {
            world = world.deployed(target, state, *peak);
        }
        assert_eq!(world.outcome() == Outcome::Failed, failed_in.is_some(), "{spec} {entries:?}");
        assert_eq!(world.revisions[0]["status"]["failure"]["target"].as_str(), failed_in);
    }
}

#[test]
fn a_failure_outlasts_the_alert_the_annotation_and_the_status_until_retried() {
    let mut world =
        World::new([shop(&json!({}))], firing()).deployed("production", "releasing", 49);
    assert_eq!(events(&world.pass()[0]), ["Failed"]);
    assert_eq!(world.revisions[0]["status"]["failure"]["alerts"], json!(["ErrorBudgetBurn"]));
    assert_eq!(world.revisions[0]["spec"], shop(&json!({}))["spec"]);

    world.health = AlertState::Quiet;
    world.revisions[0]["metadata"]["annotations"] = json!({});
    assert_eq!(writes(&world.pass()[0]), ["revision/shop-v2 annotated"]);
    assert_eq!(world.failed_at(), "2026-03-10T14:30:00Z");

    world.revisions[0]["status"] = Value::Null;
    assert_eq!(world.outcome(), Outcome::Failed);
    assert_eq!(world.revisions[0]["status"]["failure"]["reason"], "Restored");

    let stored = serde_json::from_value(world.revisions[0].clone()).unwrap();
    world.carry_out(&plan_steering(&stored, &[], SteeringCommand::Retry, world.now));
    assert_eq!((world.outcome(), world.failed_at()), (Outcome::Waiting, &Value::Null));
}

#[test]
fn spec_failed_fails_a_revision_for_as_long_as_it_is_set() {
    let mut world = World::new([shop(&json!({ "failed": true }))], AlertState::Quiet);
    assert_eq!(world.pass()[0].summary, "spec.failed is true; to try again, set it to false");
    assert!(world.failed_at().is_string());
    world.revisions[0]["spec"]["failed"] = json!(false);
    assert_eq!((world.outcome(), world.failed_at()), (Outcome::Waiting, &Value::Null));
}

#[test]
fn silence_from_prometheus_is_unknown_and_is_announced_once() {
    let spec = json!({ "targets": [target(&json!({ "release": { "eligible": true } }))] });
    let down = AlertState::Unknown("no answer".into());
    let mut world = World::new([shop(&spec)], down).deployed("production", "releasing", 20);
    let plan = world.pass().remove(0);
    assert_eq!((plan.outcome, events(&plan)), (Outcome::Unknown, vec!["PrometheusUnavailable"]));
    world.health = AlertState::Unknown("refused".into());
    assert!(events(&world.pass()[0]).is_empty());
    world.health = AlertState::Quiet;
    let plan = world.pass().remove(0);
    assert_eq!((plan.outcome, events(&plan)), (Outcome::Settled, vec!["NoAlerts"]));
}

#[test]
fn only_eligible_targets_are_waited_for() {
    let targets = [
        json!({ "name": "staging" }),
        json!({ "after": ["staging"], "release": { "eligible": true } }),
    ];
    let spec = json!({ "targets": targets.map(|patch| target(&patch)) });
    let cases = [
        ("released", Value::Null, Outcome::Settled),
        ("created", json!({ "reason": "Dependency" }), Outcome::Failed),
    ];
    for (state, wait, outcome) in cases {
        let world = World {
            purpose: RolloutPurpose::Release,
            ..World::new([shop(&spec)], AlertState::Quiet)
        };
        let mut world =
            world.deployed("staging", "pendingtest", 0).deployed("production", state, 100);
        world.managers[0]["status"]["revisions"][1]["waiting"] = json!({ "reason": "Test" });
        world.managers[1]["status"]["revisions"][1]["waiting"] = wait;
        let plan = world.pass().remove(0);
        assert_eq!((plan.outcome, plan.under_way), (outcome, false), "{}", plan.summary);
    }
}

#[test]
fn of_two_colliding_revisions_the_later_is_refused_and_creates_nothing() {
    let cases = [
        (json!({}), json!({ "name": "a-b" }), "revision/shop-v2 already has tag v2 of shop in a-b"),
        (json!({ "tag": "v3" }), json!({ "name": "a-b", "fleet": "eu" }), "in fleet us, not eu"),
        (
            json!({ "name": "shop-a" }),
            json!({ "name": "b" }),
            "shop-a-b belongs to app shop in target a-b",
        ),
    ];
    for (app, patch, reason) in cases {
        let first = shop(&json!({ "targets": [target(&json!({ "name": "a-b" }))] }));
        let spec = json!({ "app": app, "targets": [target(&patch), target(&json!({}))] });
        let second = revision(&json!({ "metadata": { "name": "z" }, "spec": spec }));
        let mut world = World::new([second, first], AlertState::Quiet);
        for _ in 0..2 {
            let plans = world.pass();
            assert_eq!((plans[0].outcome, plans[1].outcome), (Outcome::Waiting, Outcome::Failed));
            assert!(plans[1].summary.contains(reason), "{}", plans[1].summary);
            assert_eq!(world.managers.len(), 1);
        }
    }
}

#[test]
fn an_invalid_revision_creates_nothing_but_is_still_gated() {
    let targets =
        [json!({ "release": { "max": 0 } }), json!({ "name": "new" })].map(|it| target(&it));
    let world = World::new([shop(&json!({ "targets": targets }))], AlertState::Quiet);
    let mut world = world.deployed("production", "releasing", 10);
    assert!(world.pass()[0].summary.starts_with("spec.targets[0].release.max: Invalid value 0"));
    world.health = firing();
    assert!(world.pass()[0].summary.starts_with("ErrorBudgetBurn fired"));
    assert_eq!(world.managers.len(), 1);
}

#[test]
fn a_revision_is_deleted_only_when_every_target_says_true() {
    let two = json!([target(&json!({ "name": "a" })), target(&json!({ "name": "b" }))]);
    for (targets, b, deleted) in
        [(&two, "true", true), (&two, "false", false), (&json!([]), "true", false)]
    {
        let label = |target| format!("{}{target}", keys::DELETABLE_PREFIX);
        let metadata = json!({ "labels": { label("a"): "true", label("b"): b } });
        let object = revision(&json!({ "metadata": metadata, "spec": { "targets": targets } }));
        let mut world = World::new([object], AlertState::Quiet);
        assert_eq!(world.pass()[0].requeue == Requeue::No, deleted);
        assert_eq!(world.revisions.is_empty(), deleted);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_second_pass_writes_nothing(
        specs in collection::vec(("shop|shop-a", "v[12]", "production|a-b|b|B", "us|eu", any::<bool>()), 1..5),
        health in prop::sample::select(vec![AlertState::Ungated, AlertState::Quiet, firing()]),
        peak in 0..100,
    ) {
        let revisions = specs.iter().enumerate().map(|(index, (app, tag, name, fleet, failed))| {
            let targets = [target(&json!({ "name": name, "fleet": fleet }))];
            let spec = json!({ "app": { "name": app, "tag": tag }, "failed": failed, "targets": targets });
            revision(&json!({ "metadata": { "name": format!("r{index}") }, "spec": spec }))
        });
        let world = World::new(revisions.collect::<Vec<_>>(), health);
        let mut world = world.deployed("production", "releasing", peak);
        let first = world.pass();
        for (first, second) in first.iter().zip(world.pass()) {
            prop_assert_eq!(writes(&second), Vec::<String>::new());
            prop_assert_eq!(first.outcome, second.outcome);
        }
    }
}
