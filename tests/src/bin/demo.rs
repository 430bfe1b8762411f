//! `./dev demo`: picchu on a real control plane.

use std::io::{Write, stdout};

use anyhow::Result;
use clap::Parser;
use picchu_tests::{Alert, Lab, Prometheus, stop_waiting_on_signals, until_interrupted, wait_for};
use serde_json::json;

/// Shows picchu on a real control plane, and cleans up
#[derive(Parser)]
#[command(bin_name = "./dev demo")]
struct Args {
    /// Leave the cluster up until Ctrl-C
    #[arg(long)]
    keep: bool,
}

fn main() -> std::process::ExitCode {
    match demo(&Args::parse()) {
        Ok(()) => 0.into(),
        Err(error) => {
            eprintln!("The demo stopped, and cleaned up: {error:#}");
            1.into()
        }
    }
}

fn demo(args: &Args) -> Result<()> {
    stop_waiting_on_signals()?;
    say("Starting etcd, kube-apiserver, kube-controller-manager and the webhook...")?;
    let lab = Lab::start()?;
    labels(&lab)?;
    ownership(&lab)?;
    let _prometheus = gate(&lab)?;
    if args.keep {
        let (kubeconfig, path) = (lab.file("kubeconfig"), Lab::path()?);
        say(&format!(
            "\nThe cluster stays up until Ctrl-C. In another terminal:\n\n  \
             export KUBECONFIG='{}'\n  export PATH='{}':$PATH\n  kubectl picchu doctor",
            kubeconfig.display(),
            path.display()
        ))?;
        until_interrupted();
    }
    say("\nCleaning up.")
}

fn labels(lab: &Lab) -> Result<()> {
    say("\n# The webhook labels a Revision with its app and fleets.")?;
    show(lab, "apply -f manifests/examples", 0)?;
    show(lab, "label revision shop-v2 --list", 0)
}

fn ownership(lab: &Lab) -> Result<()> {
    say("\n# Alice may edit namespace shop, but not a policy that the Namespace itself owns.")?;
    wait_for("alice's role", || {
        lab.kubectl("auth can-i delete networkpolicies -n shop --as alice").ok()
    })?;
    show(
        lab,
        "picchu netpol create deny-all -n shop --profile deny-all --owner namespace/shop",
        0,
    )?;
    show(lab, "delete networkpolicy deny-all -n shop --as alice", 1)
}

fn gate(lab: &Lab) -> Result<Prometheus> {
    say("\n# A reconcile does the Revision's work, with no controller running.")?;
    show(lab, "picchu reconcile", 0)?;

    say(
        "\n# The demo now records production at 20%, and starts a Prometheus that fires an SLO alert.",
    )?;
    let prometheus = Prometheus::firing(&[Alert {
        name: "ErrorBudgetBurn",
        class: "slo",
        app: "shop",
        tag: "v2",
    }])?;
    let entry = json!({ "tag": "v2", "state": { "current": "releasing" }, "currentPercent": 20, "peakPercent": 20 });
    lab.patch(
        "releasemanager shop-production --subresource status",
        &json!({ "status": { "revisions": [entry] } }),
    )
    .ok()?;
    lab.patch(
        "configmap picchu-config -n picchu-system",
        &json!({ "data": { "prometheus.address": prometheus.url() } }),
    )
    .ok()?;
    show(lab, "picchu reconcile revision/shop-v2", 1)?;
    show(lab, "get revisions", 0)?;
    Ok(prometheus)
}

/// Runs a kubectl command for the audience, and fails if it ends otherwise than with `code`.
fn show(lab: &Lab, words: &str, code: i32) -> Result<()> {
    say(&format!("$ kubectl {words}"))?;
    let ran = lab.kubectl(words).exits(code, "")?;
    say([ran.out, ran.err].concat().trim_end())
}

fn say(text: &str) -> Result<()> {
    Ok(writeln!(stdout(), "{text}")?)
}
