//! NetworkPolicy ownership, with real RBAC and a real garbage collector.

use anyhow::{Result, ensure};
use kube::core::ObjectMeta;
use picchu::netpol::Owner;
use picchu_tests::{Call, Lab, wait_for};
use serde_json::{Value, json};

use crate::fixtures::{configure, eventually, grant, merged};

const HASH: &str = "picchu.medium.engineering/owner-hash";
const OWNER: &str = "picchu.medium.engineering/owner";
const NOT_ALICE: &str = "is owned by ConfigMap platform/rules, which user \"alice\" may not update";

/// Alice and Pat edit namespace shop. Only Pat may update the owner of its policy `deny`.
fn shop() -> Result<Lab> {
    let lab = Lab::start()?;
    for words in [
        "apply -f manifests/examples/tenant.yaml",
        "create namespace platform",
        "create configmap rules -n platform",
        "create configmap hers -n shop",
        "create rolebinding pat -n shop --clusterrole edit --user pat",
        "create role owner -n platform --verb get,update --resource configmaps --resource-name rules",
        "create rolebinding pat -n platform --role owner --user pat",
    ] {
        lab.kubectl(words).ok()?;
    }
    eventually(|| lab.kubectl("auth can-i update configmap/rules -n platform --as pat"))?;
    lab.kubectl("picchu netpol create deny -n shop --profile deny-all --owner cm/rules --owner-namespace platform --as pat").ok()?;
    Ok(lab)
}

fn mark(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Value {
    let mut metadata = ObjectMeta::default();
    Owner {
        group: group.into(),
        kind: kind.into(),
        namespace: namespace.map(Into::into),
        name: name.into(),
    }
    .mark(&mut metadata);
    json!({ "metadata": metadata })
}

fn policy(name: &str, patch: &Value) -> Value {
    let metadata = json!({ "name": name, "namespace": "shop" });
    merged(
        json!({ "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata }),
        patch,
    )
}

fn create(lab: &Lab, user: &str, patch: &Value) -> Call {
    lab.kubectl(&format!("create -f - {user}")).input(&policy("new", patch))
}

#[test]
fn a_tenant_cannot_touch_an_owned_policy() -> Result<()> {
    let lab = shop()?;
    let before = lab.get("netpol deny -n shop")?;
    let absent = json!({ "apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": "0" });
    let attacks = [
        (json!({ "spec": { "ingress": [{}] } }), NOT_ALICE),
        (json!({ "spec": { "podSelector": { "matchLabels": { "no": "pod" } } } }), NOT_ALICE),
        (json!({ "metadata": { "labels": { HASH: null } } }), NOT_ALICE),
        (json!({ "metadata": { "labels": null, "annotations": null } }), NOT_ALICE),
        (mark("", "ConfigMap", Some("shop"), "hers"), NOT_ALICE),
        (json!({ "metadata": { "ownerReferences": [absent] } }), NOT_ALICE),
        (json!({ "metadata": { "finalizers": ["example.org/stay"] } }), NOT_ALICE),
        (
            json!({ "metadata": { "labels": { HASH: "0" } } }),
            "is owned by ConfigMap platform/rules, and would have a false",
        ),
        (
            json!({ "metadata": { "annotations": { OWNER: null } } }),
            "is owned by ConfigMap platform/rules, and would have a false",
        ),
    ];
    for (patch, reason) in attacks {
        lab.patch("netpol deny -n shop --as alice", &patch).exits(1, reason)?;
    }
    let open = policy("deny", &json!({ "spec": { "ingress": [{}] } }));
    for words in ["replace", "apply --server-side --force-conflicts", "replace --force"] {
        lab.kubectl(&format!("{words} -f - --as alice")).input(&open).exits(1, NOT_ALICE)?;
    }
    let collection = "--raw /apis/networking.k8s.io/v1/namespaces/shop/networkpolicies";
    for words in [
        "netpol deny -n shop",
        "netpol --all -n shop",
        "netpol deny -n shop --dry-run=server",
        collection,
    ] {
        lab.kubectl(&format!("delete {words} --as alice"))
            .exits(1, &format!("NetworkPolicy shop/deny {NOT_ALICE}"))?;
    }
    lab.kubectl(
        "picchu netpol delete deny -n shop --owner cm/rules --owner-namespace platform --as alice",
    )
    .exits(1, NOT_ALICE)?;

    let forged = mark("", "ConfigMap", Some("platform"), "rules");
    let not_hers =
        "would be owned by ConfigMap platform/rules, which user \"alice\" may not update";
    create(&lab, "--as alice", &forged).exits(1, not_hers)?;
    create(&lab, "--as alice", &json!({ "metadata": { "labels": { HASH: "0" } } }))
        .exits(1, "false owner mark")?;
    create(&lab, "--as alice", &json!({})).ok()?;
    lab.patch("netpol new -n shop --as alice", &forged).exits(1, not_hers)?;
    assert_eq!(lab.get("netpol deny -n shop")?, before);

    lab.kubectl("label netpol deny -n shop team=retail --as alice").ok()?;
    lab.kubectl("annotate netpol deny -n shop note=hello --as alice").ok().map(drop)
}

#[test]
fn whoever_may_update_the_owner_can() -> Result<()> {
    let lab = shop()?;
    let opened = json!({ "spec": { "ingress": [{}] } });
    lab.patch("netpol deny -n shop --as pat", &opened)
        .exits(0, "Warning: ConfigMap platform/rules owns this policy")?;

    // An answer is cached for the whole identity, not for the name.
    lab.kubectl("create rolebinding team -n platform --role owner --group platform-team").ok()?;
    let dry_delete = |identity: &str| {
        lab.kubectl(&format!("delete netpol deny -n shop --dry-run=server {identity}"))
    };
    eventually(|| dry_delete("--as alice --as-group platform-team"))?;
    dry_delete("--as alice").exits(1, NOT_ALICE)?;
    lab.kubectl("delete rolebinding team -n platform").ok()?;
    wait_for("the right to lapse", || {
        dry_delete("--as alice --as-group platform-team").exits(1, NOT_ALICE)
    })?;

    configure(&lab, &json!({ "netpol.restoreUsers": "alice" }))?;
    eventually(|| dry_delete("--as alice"))?;

    let to_namespace = mark("", "Namespace", None, "shop");
    lab.patch("netpol deny -n shop --as pat", &to_namespace)
        .exits(1, "would be owned by Namespace shop, which user \"pat\"")?;
    let netpol = |words: &str| lab.kubectl(&format!("picchu netpol {words} -n shop --as pat"));
    let again =
        netpol("create deny --profile deny-all --owner configmap/rules --owner-namespace platform");
    again.exits(0, "its rules differ from these and were left alone")?;
    netpol("create deny --profile deny-all --owner cm/hers")
        .exits(1, "already exists and is owned by ConfigMap platform/rules")?;
    netpol("delete deny --owner cm/hers")
        .exits(1, "is owned by ConfigMap platform/rules, so it was not deleted")?;
    netpol("create web --profile deny-all --owner cm/absent")
        .exits(2, "the owner, ConfigMap shop/absent, does not exist")?;
    netpol("create web --profile deny-all --owner ns/shop --owner-namespace a")
        .exits(2, "a Namespace has no namespace")?;
    netpol("create web --profile deny-all --owner ns/shop")
        .exits(1, "would be owned by Namespace shop")?;
    let deleting = "delete deny --owner cm/rules --owner-namespace platform";
    netpol(deleting).exits(0, "networkpolicy/deny deleted")?;
    netpol(deleting).exits(0, "it does not exist")?;

    // Each profile comes back from the API server as it was sent, so a second create has no remark.
    for profile in [
        "deny-all",
        "deny-all-ingress",
        "deny-all-egress",
        "allow-same-namespace",
        "allow-dns-egress",
    ] {
        let words =
            format!("create {profile} --profile {profile} --owner cm/hers --pod-selector app=web");
        netpol(&words).exits(0, "shares the policy's namespace")?;
        assert_eq!(netpol(&words).exits(0, "it already exists")?.err, "");
    }
    assert_eq!(
        lab.get("netpol deny-all -n shop")?["spec"]["podSelector"],
        json!({ "matchLabels": { "app": "web" } })
    );

    lab.kubectl("delete clusterrolebinding picchu-webhook").ok()?;
    let unchecked = || {
        lab.kubectl("delete netpol deny-all -n shop --dry-run=server")
            .exits(1, "could not be checked")
    };
    wait_for("the webhook to lose its rights", unchecked)?;
    lab.kubectl("picchu doctor").exits(1, "could not be checked").map(drop)
}

#[test]
fn owners_must_be_of_a_served_kind_but_orphans_can_go() -> Result<()> {
    let lab = shop()?;
    let wrong = [
        mark("example.org", "Team", None, "a"),
        mark("", "Nothing", None, "a"),
        mark("", "ConfigMap", None, "rules"),
        mark("", "Namespace", Some("shop"), "shop"),
    ];
    for mark in &wrong {
        create(&lab, "", mark).exits(1, "the cluster has no such kind at that scope")?;
    }

    let version = json!({ "name": "v1", "served": true, "storage": true, "schema": { "openAPIV3Schema": { "type": "object" } } });
    lab.apply(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": "teams.example.org" },
        "spec": { "group": "example.org", "scope": "Cluster", "names": { "kind": "Team", "plural": "teams" }, "versions": [version] },
    }))?;
    eventually(|| create(&lab, "", &wrong[0]))?;
    lab.kubectl("delete crd teams.example.org").ok()?;
    wait_for("the kind to be forgotten", || {
        lab.kubectl("delete netpol new -n shop --as pat")
            .exits(1, "someone who may update all Namespaces can delete")
    })?;
    lab.patch("netpol new -n shop", &json!({ "spec": { "ingress": [{}] } }))
        .exits(1, "no such kind")?;
    lab.kubectl("delete netpol new -n shop").ok()?;

    // A finalizer keeps the policy, and so its namespace, from going before the janitor tries.
    lab.patch(
        "netpol deny -n shop",
        &json!({ "metadata": { "finalizers": ["example.org/stay"] } }),
    )
    .ok()?;
    grant(&lab, "janitor", "--verb delete --resource networkpolicies")?;
    let sweep = || lab.kubectl("delete netpol deny -n shop --wait=false --as janitor");
    wait_for("the janitor's role", || sweep().exits(1, "which user \"janitor\" may not update"))?;
    lab.kubectl("delete namespace shop --wait=false").ok()?;
    eventually(sweep).map(drop)
}

#[test]
fn deleting_an_owner_or_a_namespace_completes_with_the_webhook_up_or_down() -> Result<()> {
    const CASCADES: [&str; 3] = ["background", "foreground", "orphan"];
    let mut lab = Lab::start()?;
    for namespace in ["up", "down"] {
        lab.kubectl(&format!("create namespace {namespace}")).ok()?;
        let own = |name: &str, owner: &str| {
            lab.kubectl(&format!(
                "picchu netpol create {name} -n {namespace} --profile deny-all --owner {owner}"
            ))
            .ok()
        };
        for cascade in CASCADES {
            lab.kubectl(&format!("create configmap {cascade} -n {namespace}")).ok()?;
            own(cascade, &format!("configmap/{cascade}"))?;
        }
        own("by-namespace", &format!("namespace/{namespace}"))?;
        own("from-afar", "service/kubernetes --owner-namespace default")?;
    }
    for namespace in ["up", "down"] {
        if namespace == "down" {
            lab.webhook.daemon.kill();
            lab.kubectl("delete netpol orphan -n down").exits(1, "failed calling webhook")?;
            let unowned = policy("unowned", &json!({ "metadata": { "namespace": "down" } }));
            lab.apply(&unowned)?;
        }
        for cascade in CASCADES {
            lab.kubectl(&format!(
                "delete configmap {cascade} -n {namespace} --cascade={cascade} --wait=false"
            ))
            .ok()?;
            lab.wait_gone(&format!("configmap {cascade} -n {namespace}"))?;
        }
        lab.wait_gone(&format!("netpol background -n {namespace}"))?;
        lab.wait_gone(&format!("netpol foreground -n {namespace}"))?;
        for survivor in ["orphan", "from-afar"] {
            let metadata =
                lab.get(&format!("netpol {survivor} -n {namespace}"))?["metadata"].take();
            ensure!(
                metadata["ownerReferences"].is_null() && metadata["labels"][HASH].is_string(),
                "{metadata}"
            );
        }
        lab.kubectl(&format!("delete namespace {namespace} --wait=false")).ok()?;
        lab.wait_gone(&format!("namespace {namespace}"))?;
    }
    Ok(())
}

#[test]
fn only_an_administrator_may_change_a_namespaces_trust_labels() -> Result<()> {
    let lab = Lab::start()?;
    lab.kubectl("create namespace shop").ok()?;
    lab.kubectl("create rolebinding boss -n shop --clusterrole cluster-admin --user boss").ok()?;
    grant(&lab, "boss", "--verb create --resource namespaces")?;
    let refusal = "only someone who may update all Namespaces may change the labels";
    for key in ["picchu.medium.engineering/trusted", "picchu.medium.engineering/netpol-guard"] {
        let labelled = |value: Value| json!({ "metadata": { "labels": { key: value } } });
        let by_boss = |flags: &str, value| {
            lab.patch(&format!("namespace shop --as boss {flags}"), &labelled(value))
        };
        wait_for("the policy", || by_boss("--dry-run=server", json!("warn")).exits(1, refusal))?;
        by_boss("--subresource status", json!("warn")).exits(1, refusal)?;
        let new = merged(
            json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "new" } }),
            &labelled(json!("warn")),
        );
        lab.kubectl("create -f - --as boss").input(&new).exits(1, refusal)?;
        lab.patch("namespace shop", &labelled(json!("warn"))).ok()?;
        by_boss("", Value::Null).exits(1, refusal)?;
    }
    lab.kubectl("label namespace shop team=retail --as boss").ok()?;
    lab.kubectl("create namespace new --as boss").ok().map(drop)
}
