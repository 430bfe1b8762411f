//! Bakes, and what fails a release at each share.

use picchu_core::{ObjectId, Outcome, testing::merged};
use serde_json::{Value, json};

use super::{
    ramps::v2_beside_v1,
    world::{Cluster, Fault, World, checked},
};
use crate::{
    AlertState, MetricsSnapshot, api::State, read_plan, rules::LoadedRules,
    steering::SteeringCommand,
};

fn by_default() -> Value {
    json!({ "release": { "bakeTime": "" } })
}

#[test]
fn a_gated_release_bakes_for_five_minutes_below_half_and_again_at_the_end() {
    let mut world = v2_beside_v1(&by_default());
    assert_eq!((world.ramp(295), world.wait("v2")), (vec![10, 20, 40], "baking for 5m before 80%"));
    assert_eq!((world.ramp(300), world.wait("v2")), (vec![80, 100], "baking for 5m at 100%"));
    assert_eq!((world.state("v2"), world.clusters[0].pods("v1").ready), (State::Releasing, 1));
    assert!(world.holds("v2", "Reconciling") && !world.holds("v2", "Ready"));
    world.run(40);
    assert_eq!((world.state("v2"), world.state("v1")), (State::Released, State::Retired));
    assert!(
        world.holds("v2", "Ready") && !world.holds("v1", "Ready") && !world.holds("v1", "Stalled")
    );
}

#[test]
fn an_alert_fails_a_release_or_holds_it_by_its_share_and_by_whom_it_fires_for() {
    let at_40 = "ErrorBudgetBurn fired while production had reached 40%, below 50%";
    let alone = |percent| {
        format!("ErrorBudgetBurn fired for v2 alone while production had reached {percent}%")
    };
    let cases: [(_, &[&str], _, String); 8] = [
        (100, &["v2"], "v1 100%", at_40.into()),
        (100, &["v1", "v2"], "v1 100%", at_40.into()),
        (305, &["v2"], "v1 100%", alone(80)),
        (305, &["v1", "v2"], "v2 80%, v1 20%", String::new()),
        (600, &["v2"], "v1 100%", alone(100)),
        (600, &["v1", "v2"], "v2 100%", String::new()),
        (600, &["v1"], "v2 100%", String::new()),
        (640, &["v2"], "v2 100%", String::new()),
    ];
    for (seconds, alerting, traffic, failure) in cases {
        let mut world = v2_beside_v1(&by_default());
        world.run(seconds);
        world.faults.extend(alerting.iter().map(|tag| ((*tag).into(), Fault::Alerting)));
        world.run(400);
        assert_eq!(
            (&*world.status().traffic, world.failure("v2")),
            (traffic, &*failure),
            "{seconds}s {alerting:?}"
        );
        let is_held = failure.is_empty() && alerting.len() == 2;
        assert_eq!(
            world.wait("v2") == "ErrorBudgetBurn is firing",
            is_held,
            "{seconds}s {alerting:?}"
        );
    }
}

#[test]
fn an_explicit_acceptance_percentage_spares_a_release_above_it() {
    let mut world = v2_beside_v1(&json!({}));
    world.revision_mut("v2").unwrap().spec.acceptance.percentage = Some(50);
    assert_eq!(world.ramp(35), [10, 20, 40, 80]);
    world.faults.insert("v2".into(), Fault::Alerting);
    assert_eq!((world.ramp(60), world.wait("v2")), (vec![], "ErrorBudgetBurn is firing"));
}

#[test]
fn a_check_fails_a_release_that_has_most_of_the_traffic() {
    let mut world =
        v2_beside_v1(&merged(checked("10s"), &json!({ "release": { "bakeTime": "1m" } })));
    assert_eq!(world.ramp(65), [10, 20, 40, 80]);
    world.faults.insert("v2".into(), Fault::Erring);
    assert_eq!(world.ramp(5), [0]);
    assert!(world.failure("v2").starts_with("at 80% of production, check up was worse for 10s"));
}

#[test]
fn a_ramp_that_ends_early_is_not_over_until_its_checks_have_looked() {
    let mut world = v2_beside_v1(&merged(checked("2m"), &json!({ "release": { "max": 10 } })));
    assert_eq!((world.ramp(100), world.wait("v2")), (vec![10], "check up needs 2m of data"));
    assert_eq!((world.ramp(40), world.wait("v2"), world.holds("v2", "Ready")), (vec![], "", true));
    world.faults.insert("v2".into(), Fault::Alerting);
    assert_eq!(world.ramp(2), [0], "it can still fail");
}

#[test]
fn nothing_bakes_where_no_rule_could_fail_it_and_a_rule_that_is_not_loaded_holds_the_ramp() {
    let mut world = v2_beside_v1(&by_default());
    world.snapshot.metrics.rules = LoadedRules::Listed([].into());
    assert_eq!(world.ramp(60), [10, 20, 40, 80, 100]);
    let conditions = &world.revision("v2").unwrap().status.as_ref().unwrap().conditions;
    let health = conditions.iter().find(|it| it.type_ == "Healthy").unwrap();
    assert_eq!((&*health.status, &*health.reason), ("Unknown", "Ungated"));
    assert!(
        health
            .message
            .contains("no alert rule that can give the labels slo=true, app=shop and tag")
    );

    let rule = json!({ "alert": "Errors", "expr": "errors > 0", "labels": { "slo": "true" } });
    world.apply("v3", &json!({ "alertRules": [rule] }));
    assert!(world.run(60).is_empty());
    assert!(world.wait("v3").starts_with("Prometheus has not loaded the rule Errors;"));
}

#[test]
fn a_first_release_waits_neither_for_prometheus_nor_for_a_bake() {
    let mut world = World::new(vec![Cluster::new("1", "replicas")]);
    world.prometheus_is_down = true;
    world.apply("v1", &merged(checked("2m"), &by_default()));
    assert_eq!((world.run(3), world.state("v1")), (vec!["v1 100%".into()], State::Released));
}

#[test]
fn a_release_without_a_ready_pod_loses_its_weight_and_a_crash_loop_fails_it() {
    let held = json!({ "release": { "geometricScaling": { "start": 40, "delay": "1h" } } });
    let mut world = v2_beside_v1(&held);
    world.run(5);
    world.clusters[0].observed.pods.get_mut("v2").unwrap().ready = 0;
    world.reconcile();
    assert_eq!((&*world.status().traffic, world.failure("v2")), ("v1 100%", ""));
    assert_eq!(world.run(2), ["v2 40%, v1 60%"], "it comes back with its pods");

    world.faults.insert("v2".into(), Fault::Crashing);
    assert_eq!(world.run(1), ["v1 100%"]);
    assert_eq!(
        world.failure("v2"),
        "in cluster c0, container shop of pod v2-abcde keeps crashing, with exit code 1 after restart 3"
    );

    let mut patient = v2_beside_v1(&json!({ "release": { "restartLimit": 0 } }));
    patient.faults.insert("v2".into(), Fault::Crashing);
    patient.run(60);
    assert_eq!(patient.state("v2"), State::Deploying);
}

#[test]
fn an_exposed_release_starts_only_the_pods_of_the_share_that_is_due() {
    let ten = json!({ "scale": { "min": 10 } });
    let mut world = World::serving(&["1"], &ten);
    world.is_exposed = true;
    world.apply("v2", &merged(ten.clone(), &json!({ "release": { "eligible": false } })));
    world.run(30);
    assert_eq!((world.state("v2"), world.clusters[0].pods("v2").desired), (State::Deployed, 0));
    world.apply("v2", &merged(ten, &by_default()));
    let pods =
        [5, 10, 200].map(|seconds| (world.ramp(seconds), world.clusters[0].pods("v2").desired));
    assert_eq!(pods, [(vec![10], 1), (vec![20], 2), (vec![40], 4)]);
    world.steer("v2", SteeringCommand::Abort);
    world.reconcile();
    assert_eq!(world.clusters[0].pods("v2").desired, 0, "they do not stay to drain");
}

#[test]
fn promote_skips_a_bake_and_is_refused_where_it_would_do_nothing() {
    let refusal =
        |why: &str| Some((Outcome::Failed, format!("it has no wait for time to skip: {why}")));
    let mut world = v2_beside_v1(&by_default());
    assert_eq!(
        world.steer("v2", SteeringCommand::Promote),
        refusal("no reconcile has taken it up in production")
    );
    world.run(60);
    world.prometheus_is_down = true;
    world.run(1);
    assert_eq!(world.steer("v2", SteeringCommand::Promote), refusal("in production, no answer"));
    world.prometheus_is_down = false;
    world.run(1);
    world.steer("v2", SteeringCommand::Promote);
    assert_eq!((world.ramp(60), world.wait("v2")), (vec![80, 100], "baking for 5m at 100%"));
    world.steer("v2", SteeringCommand::Promote);
    world.run(20);
    assert_eq!(
        world.steer("v2", SteeringCommand::PromoteFully),
        refusal("production has all that release.max allows")
    );
    assert_eq!(world.steer("v1", SteeringCommand::Promote), refusal("production is retired"));
}

#[test]
fn a_cluster_that_lacks_the_pods_of_a_stuck_release_holds_no_run_up() {
    let mut world = World::serving(&["1", "1"], &json!({}));
    world.clusters[1].observed.pods.remove("v1");
    world.steer("v1", SteeringCommand::Abort);
    world.apply("v2", &json!({ "release": { "max": 60 } }));
    world.run(100);
    assert_eq!((world.entry("v2").unwrap().percent(), world.wait("v2")), (60, ""));
    assert_eq!(world.clusters[1].weights(), [("v2".into(), 100)].into());
}

#[test]
fn checks_are_left_out_only_when_an_alert_fails_the_revision_anyway() {
    let mut world =
        v2_beside_v1(&merged(checked("10s"), &json!({ "release": { "bakeTime": "1m" } })));
    assert_eq!(world.ramp(65), [10, 20, 40, 80]);
    let firing = || vec!["Errors".to_owned()];
    for (is_gated, is_shared, queries) in [(true, false, 0), (true, true, 3), (false, false, 3)] {
        let revision = world.revision_mut("v2").unwrap();
        revision.spec.acceptance.targets = (!is_gated).then(Vec::new);
        let alerts = MetricsSnapshot {
            alerts: [(ObjectId::of(&*revision), AlertState::Firing(firing()))].into(),
            older_alerts: is_shared
                .then(|| (("shop".into(), "v1".into()), firing()))
                .into_iter()
                .collect(),
            ..MetricsSnapshot::default()
        };
        let wanted = read_plan(&world.snapshot).health;
        let request = wanted.iter().find(|it| it.revision.tag() == "v2").unwrap();
        assert_eq!(request.queries(&alerts).len(), queries, "{is_gated} {is_shared}");
    }
}
