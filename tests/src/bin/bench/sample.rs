//! Sampling beside `kubectl get nodes,pods -A -o json`, and on snapshots of two sizes.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use picchu_tests::{Call, ControlPlane, Sampler, program};
use serde_json::{Value, json};

use crate::{
    cost::{self, compare, measure},
    median, release_build,
};

const NODES: usize = 500;
const LARGE: usize = 5000;
const PODS_A_NODE: usize = 30;
const ROUNDS: usize = 5;
const REQUESTS: usize = 2000;
const SAMPLE: usize = 20;

pub(crate) fn run() -> Result<()> {
    let plane = ControlPlane::start_bare()?;
    plane.create_all((0..NODES).map(node).chain((0..NODES * PODS_A_NODE).map(pod)))?;
    fs::write(plane.file("pod.json"), candidate().to_string())?;
    let (plugin, output) = (release_build("kubectl-picchu")?, plane.file("output"));
    let sample =
        |flags: &str| timed(&plane, &plugin, &format!("sample -f pod.json -o json {flags}"));
    let check = |nodes: usize| {
        let answer: Value = serde_json::from_slice(&fs::read(&output)?)?;
        let found =
            answer["clusters"].as_object().and_then(|it| it.values().next()?["nodes"].as_array());
        // The pods leave room for two more on each node.
        ensure!(
            found
                .is_some_and(|it| it.len() == nodes && it.iter().all(|node| node["replicas"] == 2)),
            "a wrong answer"
        );
        Ok(())
    };

    let (mut ours, mut theirs) = (vec![], vec![]);
    for _ in 0..ROUNDS {
        ours.push(measure(sample(""))?);
        check(NODES)?;
        theirs.push(measure(timed(&plane, "kubectl", "get nodes,pods -A -o json"))?);
    }
    println!(
        "\nA real API server, {NODES} nodes and {} pods, medians of {ROUNDS} rounds",
        NODES * PODS_A_NODE
    );
    compare(("picchu sample", &ours), ("kubectl get", &theirs));

    let stored: Value = serde_json::from_slice(&fs::read(&output)?)?;
    let mut costs = vec![];
    for nodes in [NODES, LARGE] {
        write_snapshot(&plane.file(&format!("{nodes}.json")), &stored, nodes)?;
        costs.push(
            (0..ROUNDS)
                .map(|_| measure(sample(&format!("--snapshot {nodes}.json"))))
                .collect::<Result<Vec<_>>>()?,
        );
        check(nodes)?;
    }
    println!("\nSnapshots with {PODS_A_NODE} pods a node");
    compare((&format!("{LARGE} nodes"), &costs[1]), (&format!("{NODES} nodes"), &costs[0]));

    let serve = |nodes| {
        Sampler::start(
            program(&plugin, &format!("sample serve --snapshot {nodes}.json"))
                .within(plane.file("")),
        )
    };
    let (servers, mut times) = ([(NODES, serve(NODES)?), (LARGE, serve(LARGE)?)], vec![]);
    for _ in 0..REQUESTS {
        times.push([ask(&servers[0])?, ask(&servers[1])?]);
    }
    let (small, large) = (median(&times, |it| it[0]), median(&times, |it| it[1]));
    println!("\nThe server's time for {SAMPLE} nodes, medians of {REQUESTS} requests");
    println!(
        "{NODES} nodes {small:.0} µs, {LARGE} nodes {large:.0} µs, ratio {:.2}",
        large / small
    );
    Ok(())
}

fn timed(plane: &ControlPlane, name: impl AsRef<OsStr>, words: &str) -> Call {
    cost::timed(&plane.file(""), name, words).env("KUBECONFIG", plane.file("kubeconfig"))
}

/// Microseconds for one sample.
fn ask((nodes, server): &(usize, Sampler)) -> Result<f64> {
    let body =
        json!({ "podInfo": { "pod": candidate() }, "nodesToSampleBp": SAMPLE * 10_000 / nodes })
            .to_string();
    let started = Instant::now();
    let answer = server.ask("random", &body)?;
    let took = started.elapsed().as_secs_f64() * 1e6;
    ensure!(answer.body.matches("SamplingScore").count() == SAMPLE, "{answer:?}");
    Ok(took)
}

/// Repeats a node and a pod as the API server has stored them, under new names.
fn write_snapshot(path: &Path, stored: &Value, nodes: usize) -> Result<()> {
    let first = |kind| {
        stored["items"].as_array()?.iter().find(|it| it["kind"] == kind).map(|it| format!("{it:#}"))
    };
    let (node, pod) = first("Node").zip(first("Pod")).context("kubectl listed nothing")?;
    let nodes_text = (0..nodes).map(|index| node.replace(&node_name(0), &node_name(index)));
    let pods_text = (0..nodes * PODS_A_NODE).map(|index| {
        pod.replace(&node_name(0), &node_name(index / PODS_A_NODE))
            .replace(&pod_name(0), &pod_name(index))
    });
    let mut file = BufWriter::new(File::create(path)?);
    for (index, item) in nodes_text.chain(pods_text).enumerate() {
        write!(file, "{}{item}", if index == 0 { r#"{"items": ["# } else { "," })?;
    }
    write!(file, "]}}")?;
    Ok(file.flush()?)
}

fn node_name(index: usize) -> String {
    format!("node-{index:05}")
}

fn pod_name(index: usize) -> String {
    format!("web-{index:06}")
}

fn node(index: usize) -> Value {
    let name = node_name(index);
    let amounts =
        json!({ "cpu": "16", "memory": "64Gi", "ephemeral-storage": "100Gi", "pods": "110" });
    let images = (0..20).map(|it| json!({ "names": [format!("example.org/image-{it}@sha256:{it:064}")], "sizeBytes": 100_000_000 }));
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": { "name": name, "labels": { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux" } },
        "status": {
            "capacity": amounts,
            "allocatable": amounts,
            "conditions": [{ "type": "Ready", "status": "True" }],
            "images": Vec::from_iter(images),
        },
    })
}

fn candidate() -> Value {
    let env = (0..5).map(|it| json!({ "name": format!("SETTING_{it}"), "value": "some value" }));
    let container = json!({
        "name": "app",
        "image": "example.org/web:1.0.0",
        "env": Vec::from_iter(env),
        "ports": [{ "containerPort": 8080 }],
        "resources": { "requests": { "cpu": "500m", "memory": "1Gi" }, "limits": { "memory": "1Gi" } },
        "readinessProbe": { "httpGet": { "path": "/ready", "port": 8080 } },
    });
    let metadata = json!({ "name": "web", "labels": { "app": "web" } });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": { "containers": [container] } })
}

fn pod(index: usize) -> Value {
    let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|it| json!({ "type": it, "status": "True" }));
    let container = json!({ "name": "app", "ready": true, "image": "example.org/web:1.0.0", "state": { "running": {} } });
    let mut pod = candidate();
    let bound = json!({
        "metadata": { "name": pod_name(index) },
        "spec": { "nodeName": node_name(index / PODS_A_NODE) },
        "status": { "phase": "Running", "conditions": conditions, "containerStatuses": [container] },
    });
    json_patch::merge(&mut pod, &bound);
    pod
}
