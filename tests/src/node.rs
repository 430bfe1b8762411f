//! A node with real pods and Services, inside namespaces that have no way out. It needs root.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::{Call, ControlPlane, Ran, program, program::folders, root, wait_for};

/// Two nodes at once starve each other on a small machine.
static ONE_NODE: Mutex<()> = Mutex::new(());

/// Set inside the namespaces, to the folder that `tests/node/enter` has prepared.
const FOLDER: &str = "PICCHU_NODE_FOLDER";

/// The address of the node, which its pods can reach.
pub const NODE: &str = "10.244.0.1";

/// Whether this is the second start of a test. Only the first can reach the network.
pub fn is_in_namespaces() -> bool {
    env::var_os(FOLDER).is_some()
}

/// Runs `test` in network, mount and PID namespaces of its own. A thread cannot enter those, so
/// the test binary is started again there, for this one test.
pub fn in_namespaces(test: impl FnOnce() -> Result<()>) -> Result<()> {
    if is_in_namespaces() {
        return test();
    }
    let (current, is_slow) =
        (thread::current(), env::var("PICCHU_PACE").is_ok_and(|pace| pace == "default"));
    let words = format!(
        "{} --exact --include-ignored --nocapture",
        current.name().context("the test has no name")?
    );
    let _only_node = ONE_NODE.lock().unwrap_or_else(PoisonError::into_inner);
    let ran =
        start_again_in_namespaces(&words, Duration::from_mins(if is_slow { 40 } else { 12 }))?;
    println!("{}", ran.out);
    ensure!(
        ran.code == Some(0) && ran.out.contains("1 passed"),
        "the test failed in its namespaces: {}",
        ran.err
    );
    Ok(())
}

/// The same for a program that is no test. `words` are the arguments that lead it back here.
pub fn program_in_namespaces(words: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    if is_in_namespaces() {
        return work();
    }
    let ran = start_again_in_namespaces(words, Duration::from_mins(30))?;
    print!("{}", ran.out);
    ensure!(ran.code == Some(0), "{}", ran.err);
    Ok(())
}

fn start_again_in_namespaces(words: &str, limit: Duration) -> Result<Ran> {
    let folder = TempDir::with_prefix("picchu-node-")?;
    let call = program("unshare", "--net --mount --pid --fork --mount-proc --kill-child");
    let call = env::vars_os().fold(call, |call, (name, value)| call.env(name, value));
    let call = call.arg(root().join("tests/node/enter")).arg(env::current_exe()?);
    let call = words.split(' ').fold(call, Call::arg);
    let ran = call.env(FOLDER, folder.path()).env("TMPDIR", folder.path()).limit(limit).run();
    remove_cgroups(folder.path());
    ran
}

/// The containers have died with their namespace, and their cgroups would stay. Every later kubelet would
/// watch those too, and grow slow.
fn remove_cgroups(node: &Path) {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let root = Path::new("/sys/fs/cgroup");
    let hierarchies = Vec::from_iter(entries(root).map(|it| it.path()).chain([root.into()]));
    for container in entries(&node.join("containerd/io.containerd.runtime.v2.task/k8s.io")) {
        for hierarchy in &hierarchies {
            // Not every entry is a hierarchy.
            fs::remove_dir(hierarchy.join("k8s.io").join(container.file_name())).ok();
        }
    }
}

/// A control plane with a node, whose pods can reach the API server as in any cluster.
pub fn whole_cluster() -> Result<ControlPlane> {
    ensure!(is_in_namespaces(), "call this inside in_namespaces");
    let mut plane = ControlPlane::start_with(&format!(
        "--bind-address 0.0.0.0 --advertise-address {NODE} --endpoint-reconciler-type lease"
    ))?;
    add_node(&mut plane).map(|()| plane)
}

/// Gives `plane` a scheduler, a kubelet and kube-proxy, and the image `lab.local/app`.
pub fn add_node(plane: &mut ControlPlane) -> Result<()> {
    let folder = PathBuf::from(env::var_os(FOLDER).context("call this inside in_namespaces")?);
    let (folder, kubeconfig) = (folder.display(), "--kubeconfig kubeconfig");
    plane.spawn("containerd", &format!("--config {folder}/containerd.toml"))?;
    let import = format!("--namespace k8s.io images import {folder}/image.tar");
    wait_for("containerd", || program("ctr", &import).ok())?;

    let node = format!("{kubeconfig} --hostname-override node");
    plane.spawn("kube-scheduler", &format!("{kubeconfig} --secure-port 0 --leader-elect=false"))?;
    plane.spawn("kubelet", &format!("{node} --config {folder}/kubelet.yaml --node-ip {NODE}"))?;
    // The connection tracker's settings belong to the whole machine.
    let untouched = "--conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0";
    plane.spawn(
        "kube-proxy",
        &format!("{node} --proxy-mode iptables --cluster-cidr 10.244.0.0/24 {untouched}"),
    )?;
    wait_for("the node", || plane.kubectl("wait node/node --for condition=Ready --timeout 2s").ok())
        .map(drop)
}

/// Gives the node picchu's image, made from this build, and lets it pull from `registry` without TLS.
pub fn load_picchu(registry: &str) -> Result<()> {
    let folder = PathBuf::from(env::var_os(FOLDER).context("call this inside in_namespaces")?);
    let (archive, hosts) = (folder.join("picchu.tar"), folder.join("hosts").join(registry));
    program(root().join("image/archive"), "").arg(&folders()[0]).arg(&archive).ok()?;
    program("ctr", "--namespace k8s.io images import").arg(archive).ok()?;
    fs::create_dir_all(&hosts)?;
    Ok(fs::write(hosts.join("hosts.toml"), format!("[host.\"http://{registry}\"]\n"))?)
}
