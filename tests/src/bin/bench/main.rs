//! `./dev bench`: picchu beside its peer, in one run.

mod admit;
mod controller;
mod cost;
mod create;
mod deployment;
mod diff;
mod fleet;
mod guard;
mod helm;
mod hub;
mod judge;
mod load;
mod model;
mod netpol;
mod sample;
mod webhook;

use std::{env, path::PathBuf};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use picchu_tests::stop_waiting_on_signals;

/// Measures picchu beside a peer
#[derive(Parser)]
#[command(bin_name = "./dev bench")]
struct Args {
    /// Which to run [default: all]
    names: Vec<Benchmark>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Benchmark {
    /// The webhook beside OPA with the same labelling rule, and at 512 connections
    Webhook,
    /// The creation of a Revision with no webhook, picchu, OPA and an admission policy
    Create,
    /// A Deployment's rollout beside Kubernetes' rolling update, and its review beside OPA. It needs root
    Deployment,
    /// The comparison of canary and stable on synthetic traffic, beside a threshold and Mann-Whitney
    Judge,
    /// The guard among 100 policies and among 10,000, and with 20 and 200 in one namespace
    Guard,
    /// netpol diff over 1,000 workloads and 1,000 policies, beside netpol matrix
    Diff,
    /// admit, beside kubectl version --client
    Admit,
    /// A pass over 1,000 settled apps, beside kubectl get
    Fleet,
    /// The controller's time to a rollback, and its cost at rest, as the apps grow
    Controller,
    /// One NetworkPolicySet for 1,000 namespaces, beside kubectl apply
    Netpol,
    /// 100 HelmReleases, beside helm upgrade --install and its dry run
    Helm,
    /// Sampling, beside kubectl get of the same nodes and pods
    Sample,
    /// A push of a 2 GiB model, beside oras push
    Model,
    /// A 2 GiB model from a hub to a registry, beside a download and then oras push
    Hub,
}

fn main() -> Result<()> {
    let Args { names } = Args::parse();
    stop_waiting_on_signals()?;
    for benchmark in if names.is_empty() { Benchmark::value_variants() } else { &names } {
        println!("\n== {benchmark:?}");
        match benchmark {
            Benchmark::Webhook => webhook::run(),
            Benchmark::Create => create::run(),
            Benchmark::Deployment => deployment::run(),
            Benchmark::Judge => judge::run(),
            Benchmark::Guard => guard::run(),
            Benchmark::Diff => diff::run(),
            Benchmark::Admit => admit::run(),
            Benchmark::Fleet => fleet::run(),
            Benchmark::Controller => controller::run(),
            Benchmark::Netpol => netpol::run(),
            Benchmark::Helm => helm::run(),
            Benchmark::Sample => sample::run(),
            Benchmark::Model => model::run(),
            Benchmark::Hub => hub::run(),
        }?;
    }
    Ok(())
}

fn release_build(program: &str) -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("../release").join(program))
}

fn median<T>(samples: &[T], figure: fn(&T) -> f64) -> f64 {
    let mut figures: Vec<_> = samples.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
