//! A running controller, and the rollouts that it is given.

use std::{
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use picchu::keys;
use picchu_tests::{Answer, Api, ControlPlane, Daemon, Helm, free_port, program};
use serde_json::{Value, json};

use crate::fleet;

pub(super) const ROLLOUTS: &str = "/apis/picchu.medium.engineering/v1alpha1/namespaces/default";
/// The tag that follows those of [`fleet::TAGS`].
pub(super) const NEW_TAG: &str = "v4";

/// The seconds until `holds`. It looks often, since that time is what is measured.
pub(super) fn time_until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<f64> {
    let started = Instant::now();
    while !holds()? {
        ensure!(started.elapsed() < Duration::from_mins(15), "gave up waiting for {what}");
        sleep(Duration::from_millis(20));
    }
    Ok(started.elapsed().as_secs_f64())
}

/// The sum of the series that start with `prefix` and pass `counts`.
pub(super) fn sum(metrics: &str, prefix: &str, counts: impl Fn(&str) -> bool) -> f64 {
    let series = metrics.lines().filter(|it| it.starts_with(prefix) && counts(it));
    series.filter_map(|it| it.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}

pub(super) struct Controller<'a> {
    pub plane: &'a ControlPlane,
    pub api: Api,
    pub daemon: Daemon,
    port: u16,
}

impl<'a> Controller<'a> {
    /// Starts it as its Deployment does, for every kind. Returns once it has fallen silent.
    pub(super) fn start(plane: &'a ControlPlane, plugin: &Path, prometheus: &str) -> Result<Self> {
        let port = free_port()?;
        let words = format!(
            "reconcile -A --watch --leader-elect --prometheus {prometheus} --admin-listen 127.0.0.1:{port}"
        );
        let call = program(plugin, &words).preferring(Helm::Four.folder());
        let call = call.env("KUBECONFIG", plane.file("kubeconfig")).env("HOME", plane.file(""));
        let daemon = call.start(plane.file(&format!("controller-{port}.log")))?;
        daemon.wait_to_say("production released")?;
        let controller = Self { plane, api: Api::of(plane)?, daemon, port };
        controller.await_silence().map(|()| controller)
    }

    pub(super) fn await_silence(&self) -> Result<()> {
        let is_silent = || {
            let said = self.daemon.log().len();
            sleep(Duration::from_secs(10));
            Ok(self.daemon.log().len() == said)
        };
        time_until("silence", is_silent).map(drop)
    }

    /// Waits for the resync that the start of its watches has called for. Gives the mean of the two.
    pub(super) fn seconds_a_resync(&self) -> Result<f64> {
        let read = |part| {
            let name = format!("picchu_controller_resync_duration_seconds_{part}");
            let metrics = Answer::get(self.port, "/metrics")?.body;
            anyhow::Ok(sum(&metrics, &name, |it| it.contains(r#"kind="revision""#)))
        };
        time_until("two resyncs", || {
            sleep(Duration::from_secs(1));
            Ok(read("count")? >= 2.0)
        })?;
        Ok(read("sum")? / read("count")?)
    }

    /// Creates an app's next Revision, with `patch` merged into its target. It has its labels, as the
    /// webhook would have seen to.
    pub(super) fn release(&self, app: &str, patch: &Value) -> Result<()> {
        let [config, mut revision] = fleet::version(app, NEW_TAG, "new");
        json_patch::merge(&mut revision["spec"]["targets"][0], patch);
        let fleet = revision["spec"]["targets"][0]["fleet"].as_str().unwrap_or_default();
        let fleet = format!("fleet.picchu.medium.engineering/{fleet}");
        revision["metadata"]["labels"] = json!({ keys::APP: app, fleet: "" });
        self.api
            .apply(&format!("/api/v1/namespaces/default/configmaps/{app}-{NEW_TAG}"), &config)?;
        self.api.apply(&format!("{ROLLOUTS}/revisions/{app}-{NEW_TAG}"), &revision)
    }

    /// Whether the app's Service selects a pod of its new Revision.
    pub(super) fn serves_new_tag(&self, app: &str) -> Result<bool> {
        let selector = format!("{},{}%3D{NEW_TAG}", keys::SERVING, keys::TAG);
        let path = format!("/api/v1/namespaces/{app}-production/pods?labelSelector={selector}");
        Ok(self.api.get(&path)?["items"][0].is_object())
    }
}

/// A target's patch for a ramp that stays at its first step.
pub(super) fn waiting_ramp() -> Value {
    json!({ "release": { "geometricScaling": { "start": 10, "delay": "1h" } } })
}
