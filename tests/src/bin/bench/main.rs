//! `./dev bench`: picchu beside its peer, in one run.

mod cost;
mod helm;
mod model;
mod netpol;
mod sample;
mod webhook;

use std::{env, path::PathBuf};

use anyhow::Result;
use clap::Parser;
use picchu_tests::stop_waiting_on_signals;

/// Measures picchu beside a peer
#[derive(Parser)]
#[command(bin_name = "./dev bench")]
enum Benchmark {
    /// The webhook beside OPA with the same labelling rule
    Webhook,
    /// One NetworkPolicySet for 1,000 namespaces, beside kubectl apply
    Netpol,
    /// 100 HelmReleases, beside helm upgrade --install
    Helm,
    /// Sampling, beside kubectl get of the same nodes and pods
    Sample,
    /// A push of a 2 GiB model, beside oras push
    Model,
}

fn main() -> Result<()> {
    let benchmark = Benchmark::parse();
    stop_waiting_on_signals()?;
    match benchmark {
        Benchmark::Webhook => webhook::run(),
        Benchmark::Netpol => netpol::run(),
        Benchmark::Helm => helm::run(),
        Benchmark::Sample => sample::run(),
        Benchmark::Model => model::run(),
    }
}

fn release_build(program: &str) -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("../release").join(program))
}

fn median<T>(samples: &[T], figure: fn(&T) -> f64) -> f64 {
    let mut figures: Vec<_> = samples.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
