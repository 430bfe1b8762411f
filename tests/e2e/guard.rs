//! The widening guard, with real RBAC.

use std::fs;

use anyhow::{Result, ensure};
use picchu_tests::{Call, Lab, program, wait_for};
use serde_json::{Value, json};

use crate::fixtures::{eventually, list, policy};

const LABEL: &str = "picchu.medium.engineering/netpol-guard";
const EXAMPLE: &str = "NetworkPolicy shop/open would open traffic from 203.0.113.1 to any pod in shop on TCP 80, which policy \
    isolate keeps closed: that takes someone who may update NetworkPolicySet.picchu.medium.engineering default/tenants";

fn allow_all() -> Value {
    policy("open", &json!({ "ingress": [{}] }))
}

fn as_alice(lab: &Lab, words: &str, object: &Value) -> Call {
    lab.kubectl(&format!("{words} -n shop -f - --as alice")).input(object)
}

fn reviews(lab: &Lab) -> Result<String> {
    let metrics = lab.webhook.admin("/metrics")?.body;
    Ok(metrics
        .lines()
        .filter(|line| line.contains("_count{") && line.contains("\"NetworkPolicy\""))
        .collect())
}

#[test]
fn a_second_policy_cannot_undo_an_owned_one() -> Result<()> {
    let mut lab = Lab::start()?;
    lab.kubectl("apply -f manifests/examples/tenant.yaml -f manifests/examples/policy-set.yaml")
        .ok()?;
    let label = |value: &str| {
        lab.kubectl(&format!("label namespace shop tier=tenant {LABEL}{value} --overwrite"))
    };
    let rehearse = |object: &Value| as_alice(&lab, "create --dry-run=server", object);

    let before = reviews(&lab)?;
    eventually(|| as_alice(&lab, "create", &allow_all()))?;
    as_alice(&lab, "delete", &allow_all()).ok()?;
    assert_eq!(reviews(&lab)?, before, "an unguarded namespace's policy reached the webhook");

    label("=strict").exits(1, "must be enforce or warn")?;
    label("=enforce").ok()?;
    wait_for("the guard", || {
        rehearse(&allow_all()).exits(1, "guarded namespace shop has no owned policy yet")
    })?;
    assert_ne!(reviews(&lab)?, before);
    lab.kubectl("create configmap hers -n shop").ok()?;
    lab.kubectl(
        "picchu netpol create first -n shop --profile deny-all --owner configmap/hers --as alice",
    )
    .exits(1, "would be the first owned policy of guarded namespace shop")?;

    lab.kubectl("picchu netpol sync").exits(0, "networkpolicy/isolate created in shop")?;
    wait_for("the owned policy", || rehearse(&allow_all()).exits(1, EXAMPLE))?;
    let inside = policy(
        "open",
        &json!({ "ingress": [{ "from": [{ "podSelector": {} }], "ports": [{ "port": 80 }] }] }),
    );
    assert_eq!(as_alice(&lab, "create", &inside).exits(0, "created")?.err, "");
    as_alice(&lab, "replace", &allow_all()).exits(1, EXAMPLE)?;
    as_alice(&lab, "picchu netpol update open --adopt --owner configmap/hers", &allow_all())
        .exits(1, EXAMPLE)?;
    lab.kubectl("create -n shop -f - --dry-run=server")
        .input(&policy("entitled", &json!({ "ingress": [{}] })))
        .ok()?;

    // Files give the same verdicts, from the stored policies or from the set that made them.
    let (stored, namespace) = (lab.file("stored.json"), lab.file("namespace.json"));
    fs::write(&stored, lab.get("netpol -n shop")?.to_string())?;
    fs::write(&namespace, list([lab.get("namespace shop")?]).to_string())?;
    for cluster in [stored, "manifests/examples/policy-set.yaml".into()] {
        let admit = |object: &Value| {
            program("kubectl", "picchu admit -n default -f - --with")
                .arg(&namespace)
                .arg(&cluster)
                .input(object)
        };
        let in_shop = |mut object: Value| {
            object["metadata"]["namespace"] = "shop".into();
            object
        };
        admit(&in_shop(allow_all())).exits(1, EXAMPLE)?;
        admit(&in_shop(inside.clone())).exits(0, "networkpolicy/open admitted")?;
    }

    label("=warn").ok()?;
    let warned = eventually_replaced(&lab)?;
    assert_eq!(warned, format!("Warning: {EXAMPLE}\n"));
    for command in ["sync", "audit -n shop"] {
        lab.kubectl(&format!("picchu netpol {command}")).exits(1, "policy open undercuts it")?;
    }

    lab.webhook.daemon.kill();
    as_alice(&lab, "replace", &inside).ok()?;
    lab.kubectl(&format!("label namespace shop {LABEL}=enforce --overwrite")).ok()?;
    let other = policy("other", &json!({}));
    wait_for("the guard", || {
        as_alice(&lab, "create --dry-run=server", &other).exits(1, "failed calling webhook")
    })?;
    as_alice(&lab, "delete", &inside).ok().map(drop)
}

/// Gives what the replacement was warned of.
fn eventually_replaced(lab: &Lab) -> Result<String> {
    wait_for("a warning in place of the denial", || {
        let ran = as_alice(lab, "replace", &allow_all()).run()?;
        ensure!(ran.code == Some(0), "{}", ran.err);
        Ok(ran.err)
    })
}
