//! A pass over settled apps, beside `kubectl get` of the objects that it reads.

use std::{ops::Range, path::Path, time::Duration};

use anyhow::{Result, ensure};
use picchu_tests::{ControlPlane, Fault, Proxy, Readiness, program, wait_for};
use serde_json::{Value, json};

use crate::{
    cost::{Cost, compare, measure, timed},
    release_build,
};

pub(crate) const TAGS: [&str; 3] = ["v1", "v2", "v3"];
const ROUNDS: usize = 5;
/// So many are rolled out at once, to stay within the time limit of each run.
const BATCH: usize = 3000;
const GET: &str = "get revisions,releasemanagers,namespaces,replicasets,pods,services,endpointslices,\
    serviceaccounts,configmaps,poddisruptionbudgets -A -l picchu.medium.engineering/app -o json";

/// Both sizes are measured in each round, so that the machine's drift cannot pass for growth.
pub(crate) fn run() -> Result<()> {
    let [mut small, mut large] = [Fleet::settled(100)?, Fleet::settled(1000)?];
    for _ in 0..ROUNDS {
        small.measure()?;
        large.measure()?;
    }
    for Fleet { apps, ours, theirs, .. } in [&small, &large] {
        println!("\n{apps} apps with {} Revisions each, medians of {ROUNDS} rounds", TAGS.len());
        compare(("reconcile -A", ours), ("kubectl get", theirs));
    }
    println!("\nThe growth of reconcile -A");
    compare(("1000 apps", &large.ours), ("100 apps", &small.ours));
    Ok(())
}

struct Fleet {
    plane: ControlPlane,
    apps: usize,
    ours: Vec<Cost>,
    theirs: Vec<Cost>,
}

impl Fleet {
    fn settled(apps: usize) -> Result<Self> {
        let plugin = release_build("kubectl-picchu")?;
        let plane = empty_plane(&plugin)?;
        add_apps(&plane, &plugin, 0..apps, &TAGS)?;
        // Those runs have waited for the newest Revisions, and not for the tidying up behind them.
        let requests = wait_for("a pass with no write", || {
            let proxy = Proxy::start(&plane, &plane.token, Fault::None)?;
            let pass = program(&plugin, "reconcile -A");
            let said = pass.env("KUBECONFIG", &proxy.kubeconfig).ok()?;
            ensure!(proxy.writes().is_empty(), "it wrote {:?}", proxy.writes().first());
            ensure!(said.matches(": production released 100%").count() == apps, "{said}");
            Ok(proxy.requests())
        })?;
        println!("Over {apps} apps, reconcile -A makes {requests} requests, and no write");
        Ok(Self { plane, apps, ours: vec![], theirs: vec![] })
    }

    fn measure(&mut self) -> Result<()> {
        let (plugin, folder) = (release_build("kubectl-picchu")?, self.plane.file(""));
        let direct = |name, words| {
            timed(&folder, name, words).env("KUBECONFIG", self.plane.file("kubeconfig"))
        };
        self.ours.push(measure(direct(plugin.as_os_str(), "reconcile -A"))?);
        self.theirs.push(measure(direct("kubectl".as_ref(), GET))?);
        Ok(())
    }
}

pub(crate) fn empty_plane(plugin: &Path) -> Result<ControlPlane> {
    let plane = ControlPlane::start()?;
    program(plugin, "install --crds-only").env("KUBECONFIG", plane.file("kubeconfig")).ok()?;
    let settings = json!({ "data": { "release.drainTime": "0s" } });
    plane.patch("configmap picchu-config -n picchu-system", &settings).ok()?;
    Ok(plane)
}

/// By real rollouts, so that all is as `plugin` leaves it.
pub(crate) fn add_apps(
    plane: &ControlPlane,
    plugin: &Path,
    apps: Range<usize>,
    tags: &[&str],
) -> Result<()> {
    let (_readiness, limit) = (Readiness::start(plane)?, Duration::from_mins(30));
    for first in apps.clone().step_by(BATCH) {
        for tag in tags {
            let batch = first..apps.end.min(first + BATCH);
            let items =
                batch.flat_map(|index| version(&format!("app{index}"), tag, &first.to_string()));
            let list =
                json!({ "apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items) });
            plane.kubectl("create --validate=false -f -").input(&list).ok()?;
            let words = format!("reconcile revisions -l batch={first} --wait --request-timeout 5m");
            program(plugin, &words)
                .env("KUBECONFIG", plane.file("kubeconfig"))
                .limit(limit)
                .ok()?;
        }
    }
    Ok(())
}

/// A Revision with one pod, and its own ConfigMap.
pub(crate) fn version(app: &str, tag: &str, batch: &str) -> [Value; 2] {
    let (name, labels) = (format!("{app}-{tag}"), json!({ "config": format!("{app}-{tag}") }));
    let target = json!({
        "name": "production", "fleet": "local", "scale": { "min": 1 }, "configSelector": { "matchLabels": labels },
        "release": { "eligible": true, "schedule": "always", "geometricScaling": { "start": 100, "delay": "0s" } },
        "ports": [{ "name": "http", "containerPort": 8080 }],
        "resources": { "requests": { "cpu": "100m", "memory": "128Mi" } },
    });
    let spec = json!({ "app": { "name": app, "ref": "main", "tag": tag, "image": format!("example.org/{app}:{tag}") }, "targets": [target] });
    [
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name, "labels": labels }, "data": { "TAG": tag } }),
        json!({ "apiVersion": "picchu.medium.engineering/v1alpha1", "kind": "Revision", "metadata": { "name": name, "labels": { "batch": batch } }, "spec": spec }),
    ]
}
