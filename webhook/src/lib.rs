//! picchu's admission webhook: TLS, HTTP, caches and access reviews around the rules in [`picchu`].
//!
//! This library exists for the `picchu-webhook` binary and is not a public API.
#![doc(hidden)]

mod access;
mod admin;
mod args;
mod body;
mod cache;
mod certificate;
mod cluster;
mod hooks;
mod lifecycle;
mod metrics;
mod namespaces;
mod server;

use std::{io, num::NonZero, process::ExitCode, sync::Arc, thread};

use anyhow::Context;
use tokio::net::TcpListener;

pub use args::Args;
use certificate::Certificate;
use cluster::Cluster;
use lifecycle::Lifecycle;
use metrics::Metrics;

/// A review takes microseconds, so more threads would only cost memory on a large node.
const MOST_THREADS: usize = 4;

/// Serves until SIGTERM or SIGINT.
pub fn main(args: Args) -> ExitCode {
    let logs = tracing_subscriber::fmt().json().flatten_event(true).with_writer(io::stderr);
    logs.with_max_level(args.log_level).init();

    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    match runtime.map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(run(args))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!(error = format!("{error:#}"), "cannot start");
            ExitCode::FAILURE
        }
    }
}

async fn run(args: Args) -> anyhow::Result<()> {
    let lifecycle =
        Lifecycle::follow_signals(args.shutdown_delay.0).context("cannot watch signals")?;
    let metrics = Arc::new(Metrics::default());
    let certificate = Certificate::watch(args.tls_cert, args.tls_key, metrics.clone())?;
    let cluster = Cluster::watch(args.kubeconfig.as_deref())?;
    let listener = bind(&args.listen, "--listen").await?;
    if let Some(address) = &args.admin_listen {
        let router = admin::router(lifecycle.clone(), cluster.clone(), metrics.clone());
        let listener = bind(address, "--admin-listen").await?;
        tokio::spawn(server::serve(listener, None, router, Lifecycle::endless()));
    }
    let router = hooks::router(cluster, metrics);
    server::serve(listener, Some(certificate.acceptor()?), router, lifecycle).await;
    tracing::info!("stopped");
    Ok(())
}

async fn bind(address: &str, flag: &str) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {flag} {address}"))?;
    tracing::info!(address = %listener.local_addr()?, flag, "listening");
    Ok(listener)
}
