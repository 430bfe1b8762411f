//! Objects and set-ups that several tests share.

use std::{fs, path::Path};

use anyhow::Result;
use picchu_tests::{Call, ControlPlane, wait_for};
use serde_json::{Value, json};

pub const APP: &str = "picchu.medium.engineering/app";

pub fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

pub fn target(name: &str, fleet: &str) -> Value {
    json!({ "name": name, "fleet": fleet, "scale": { "min": 1 }, "release": { "eligible": true } })
}

/// Revision `APP-v2`, for production in fleet us, with `spec` merged in.
pub fn revision(app: &str, spec: &Value) -> Value {
    let base = json!({
        "app": { "name": app, "ref": "main", "tag": "v2", "image": "example.org/app:v2" },
        "failed": false,
        "targets": [target("production", "us")],
    });
    json!({
        "apiVersion": "picchu.medium.engineering/v1alpha1",
        "kind": "Revision",
        "metadata": { "name": format!("{app}-v2") },
        "spec": merged(base, spec),
    })
}

/// The labels that a Revision of `app` in `fleets` should have.
pub fn labels(app: &str, fleets: &[&str]) -> Value {
    let fleets =
        fleets.iter().map(|fleet| (format!("fleet.picchu.medium.engineering/{fleet}"), ""));
    fleets.chain([(APP.into(), app)]).collect()
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({ "apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items) })
}

pub fn read_yaml(path: &Path) -> Result<Value> {
    Ok(serde_saphyr::from_str(&fs::read_to_string(path)?)?)
}

/// A control plane with the CRDs and the settings, and no webhook.
pub fn plane_with_crds() -> Result<ControlPlane> {
    let plane = ControlPlane::start()?;
    plane.kubectl("picchu install --crds-only").ok()?;
    Ok(plane)
}

pub fn configure(plane: &ControlPlane, data: &Value) -> Result<()> {
    plane.patch("configmap picchu-config -n picchu-system", &json!({ "data": data })).ok().map(drop)
}

/// Plays the rollout's part: records that tag v2 has reached `percent` in a ReleaseManager.
pub fn reach(plane: &ControlPlane, manager: &str, percent: u8) -> Result<()> {
    let entry = json!({
        "tag": "v2",
        "state": { "current": "releasing", "target": "releasing" },
        "currentPercent": percent,
        "peakPercent": percent,
        "scale": { "Current": 2, "Desired": 3, "Peak": 2 },
    });
    let status = json!({ "status": { "revisions": [entry] } });
    plane.patch(&format!("releasemanager {manager} --subresource status"), &status).ok().map(drop)
}

/// Gives `user` a cluster-wide role with `rules`, the flags of `kubectl create clusterrole`.
pub fn grant(plane: &ControlPlane, user: &str, rules: &str) -> Result<()> {
    let role = format!("{user}-{}", rules.replace(|c: char| !c.is_ascii_lowercase(), ""));
    plane.kubectl(&format!("create clusterrole {role} {rules}")).ok()?;
    plane
        .kubectl(&format!("create clusterrolebinding {role} --clusterrole {role} --user {user}"))
        .ok()
        .map(drop)
}

/// Repeats a call until it succeeds, for changes that take a moment to reach a cache.
pub fn eventually(call: impl Fn() -> Call) -> Result<String> {
    wait_for("a command to succeed", || call().ok())
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let conditions = object["status"]["conditions"].as_array().unwrap();
    conditions.iter().find(|condition| condition["type"] == kind).unwrap()
}
