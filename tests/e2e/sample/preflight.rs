//! What a rollout says when a cluster has no room.

use anyhow::Result;
use serde_json::json;

use super::node;
use crate::fixtures::{
    eventually, field, follow, grant, merged, plane_for_rollouts, reconcile_until, release,
};

#[test]
fn preflight_withholds_a_revision_that_has_no_room_and_a_waiting_one_says_why() -> Result<()> {
    let (mut plane, readiness) = plane_for_rollouts()?;
    // With no kubelet the node never becomes ready, which the Revision has to put up with.
    let heavy = |cpu: &str| json!({ "resources": { "requests": { "cpu": cpu } }, "tolerations": [{ "operator": "Exists" }] });
    plane.create_all([node("only", 3, &json!({}))].into_iter())?;
    plane.apply(&release("v1", &heavy("2")))?;
    let no_room = "v1 is not deployed: v1 needs 2 in cluster local, which has room for 1 replica on 1 of 1 node";
    plane.kubectl("picchu reconcile --preflight --dry-run").exits(1, no_room)?;
    follow(&plane, "v1", "--preflight").exits(1, no_room)?;
    assert_eq!(field(&plane, "replicasets -A", "{.items}")?, "[]");

    let kinds = "revisions,releasemanagers,clusters,namespaces,replicasets,horizontalpodautoscalers,services,configmaps,pods,endpointslices";
    grant(&plane, "eve", &format!("--verb get,list --resource {kinds}"))?;
    eventually(|| plane.kubectl("get revisions --as eve"))?;
    plane
        .kubectl("picchu reconcile --preflight --dry-run --as eve")
        .exits(2, "preflight cannot tell whether cluster local has room for v1")?;

    // An autoscaled release starts with one pod, and needs room for all.
    let autoscaled =
        json!({ "scale": { "min": 4, "max": 9, "targetCPUUtilizationPercentage": 50 } });
    plane.apply(&release("v1", &merged(heavy("1"), &autoscaled)))?;
    plane.kubectl("picchu reconcile --preflight").exits(1, "v1 needs 4 in cluster local")?;

    plane.apply(&release("v1", &heavy("1")))?;
    follow(&plane, "v1", "--preflight").exits(0, "traffic is v1 100%")?;

    readiness.limit("v2", 0);
    plane.start_scheduler()?;
    plane.apply(&release("v2", &heavy("4")))?;
    plane
        .kubectl("picchu reconcile --preflight")
        .exits(1, "which has no room on any node (1 node: not enough cpu)")?;
    let reason = "Unschedulable: 0/1 nodes are available: 1 Insufficient cpu";
    reconcile_until(&plane, "", reason)?;
    plane.kubectl("picchu revision status shop-v2").exits(0, reason).map(drop)
}

#[test]
fn preflight_waits_for_a_cluster_that_is_down_and_leaves_no_ramp_unwatched() -> Result<()> {
    let (plane, _readiness) = plane_for_rollouts()?;
    plane.create_all([node("only", 3, &json!({}))].into_iter())?;
    let member = |name: &str, spec| {
        let metadata =
            json!({ "name": name, "labels": { "picchu.medium.engineering/fleet": "local" } });
        plane.apply(&json!({ "apiVersion": "picchu.medium.engineering/v1alpha1", "kind": "Cluster", "metadata": metadata, "spec": spec }))
    };
    let anywhere = json!({ "tolerations": [{ "operator": "Exists" }] });
    member("here", json!({ "enabled": true }))?;
    member("away", json!({ "enabled": true, "context": "away" }))?;
    plane.apply(&release("v1", &anywhere))?;
    plane.kubectl("picchu reconcile --preflight").exits(2, "cluster away")?;
    assert_eq!(field(&plane, "replicasets -A", "{.items}")?, "[]");
    member("away", json!({ "enabled": true, "context": "away", "hotStandby": true }))?;
    follow(&plane, "v1", "--preflight").ok()?;

    let slowly = json!({ "release": { "geometricScaling": { "delay": "2s" } } });
    plane.apply(&release("v2", &merged(anywhere.clone(), &slowly)))?;
    reconcile_until(&plane, "--preflight", "traffic is v2 10%")?;
    plane.apply(&release(
        "v3",
        &merged(anywhere, &json!({ "resources": { "requests": { "cpu": "4" } } })),
    ))?;
    let ran = follow(&plane, "v3", "--preflight").exits(1, "v3 is not deployed")?;
    assert!(ran.out.contains("traffic is v2 100%"), "{ran:?}");
    Ok(())
}
