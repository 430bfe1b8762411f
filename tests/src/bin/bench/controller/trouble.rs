//! A hung cluster, a dripping chart server, slow checks and a values file past the limit, all at once.

use std::fs;

use anyhow::Result;
use base64::prelude::*;
use picchu_tests::{Api, ControlPlane, SlowServer};
use serde_json::{Value, json};

use super::process::{Controller, NEW_TAG, ROLLOUTS, time_until, waiting_ramp};

/// Prometheus never answers a query for it.
pub(super) const SLOW_METRIC: &str = "never_answered";
const SLOW_CHECKS: usize = 40;
/// So many apps wait for the cluster, and so many releases for the chart server. They outnumber the
/// controller's slots.
const WAITING: usize = 20;

/// Makes the namespace of the HelmReleases, whose authors the controller trusts.
pub(super) fn admit_releases(plane: &ControlPlane) -> Result<()> {
    let metadata = json!({ "name": "releases", "labels": { picchu::keys::TRUSTED: "true" } });
    plane.apply(&json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata }))
}

pub(super) fn declare(api: &Api, name: &str, url: &str, sync: &Value) -> Result<()> {
    let source = json!({ "type": "helmrepo", "helmRepo": { "urls": [url] } });
    let group = "apps.open-cluster-management.io/v1";
    let release = json!({
        "apiVersion": group, "kind": "HelmRelease", "metadata": { "name": name },
        "repo": { "chartName": "storefront", "source": source }, "spec": { "replicas": 0 }, "sync": sync,
    });
    api.apply(&format!("/apis/{group}/namespaces/releases/helmreleases/{name}"), &release)
}

pub(super) struct Trouble {
    _servers: [SlowServer; 2],
    checked_app: String,
}

impl Trouble {
    /// Returns once the controller has met each.
    pub(super) fn cause(
        controller: &Controller<'_>,
        app: &str,
        prometheus: &SlowServer,
    ) -> Result<Self> {
        let [cluster, charts] = [SlowServer::silent()?, SlowServer::dripping()?];
        slow_checks(controller, app)?;
        hung_cluster(controller, &cluster)?;
        for index in 0..WAITING {
            let url = format!("http://{}/{index}.tgz", charts.address);
            declare(&controller.api, &format!("dripping{index}"), &url, &json!({}))?;
        }
        large_values(controller)?;
        [&cluster, &charts, prometheus].into_iter().try_for_each(|it| it.wait_to_delay(1))?;
        controller.daemon.wait_to_say("of ConfigMap large passes the limit")?;
        Ok(Self { _servers: [cluster, charts], checked_app: app.into() })
    }

    pub(super) fn end(self, Controller { plane, .. }: &Controller<'_>) -> Result<()> {
        let stuck = Vec::from_iter((0..WAITING).map(|index| format!("stuck{index}"))).join(",");
        let of_stuck = format!("{} in ({stuck})", picchu::keys::APP);
        plane.kubectl("delete revisions,releasemanagers -l").arg(of_stuck).ok()?;
        plane.kubectl(&format!("delete revision {}-{NEW_TAG}", self.checked_app)).ok()?;
        plane.kubectl("delete clusters --all").ok()?;
        plane.kubectl("delete helmreleases --all -n releases").ok().map(drop)
    }
}

fn slow_checks(controller: &Controller<'_>, app: &str) -> Result<()> {
    let check = |index| {
        let [errors, total] = ["errors", "total"].map(|it| format!("{SLOW_METRIC}_{it}_{index}"));
        let canary = json!({ "enabled": true, "allowancePercent": 1, "failAfter": "1h" });
        let indicator = json!({ "errorQuery": errors, "totalQuery": total, "canary": canary });
        json!({ "name": format!("check{index}"), "enabled": true, "serviceLevelIndicator": indicator })
    };
    let mut target = waiting_ramp();
    target["serviceLevelObjectives"] = (0..SLOW_CHECKS).map(check).collect();
    controller.release(app, &target)?;
    time_until("the first step", || controller.serves_new_tag(app)).map(drop)
}

fn hung_cluster(controller: &Controller<'_>, server: &SlowServer) -> Result<()> {
    let login = json!({ "auth-info": r#"{"token": "a"}"# });
    let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "far" }, "stringData": login });
    controller.plane.apply(&secret)?;
    let authority = BASE64_STANDARD.encode(fs::read(controller.plane.authority.file())?);
    let config = json!({ "server": format!("https://{}", server.address), "certificate-authority-data": authority });
    let cluster = json!({
        "apiVersion": "picchu.medium.engineering/v1alpha1", "kind": "Cluster",
        "metadata": { "name": "far", "labels": { picchu::keys::FLEET: "far" } },
        "spec": { "enabled": true, "config": config },
    });
    controller.api.apply(&format!("{ROLLOUTS}/clusters/far"), &cluster)?;
    (0..WAITING)
        .try_for_each(|it| controller.release(&format!("stuck{it}"), &json!({ "fleet": "far" })))
}

fn large_values(Controller { api, .. }: &Controller<'_>) -> Result<()> {
    let data = json!({ "values.yaml": format!("list: [{}]", "{a: 1},".repeat(140_000)) });
    let values = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "large" }, "data": data });
    api.apply("/api/v1/namespaces/releases/configmaps/large", &values)?;
    let sync = json!({ "valuesFrom": [{ "kind": "ConfigMap", "name": "large" }] });
    declare(api, "large", "http://127.0.0.1/never-fetched.tgz", &sync)
}
