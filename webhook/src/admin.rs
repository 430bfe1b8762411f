//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use prometheus_client::encoding::text::encode;

use crate::{cluster::Cluster, lifecycle::Lifecycle, metrics::Metrics};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Served only once the certificate is loaded and the admission port is open.
pub(crate) fn router(lifecycle: Lifecycle, cluster: Arc<Cluster>, metrics: Arc<Metrics>) -> Router {
    let watched = cluster.clone();
    let ready = move || async move {
        if lifecycle.leaving.is_cancelled() {
            (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
        } else if cluster.is_synced() {
            (StatusCode::OK, "ready\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "waiting for the API server\n")
        }
    };
    let report = move || async move {
        metrics.undriven_rollouts.set(watched.undriven_rollouts().try_into().unwrap_or(i64::MAX));
        let mut text = String::new();
        let encoded = encode(&mut text, &metrics.registry());
        encoded
            .map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Router::new()
        // Restarting would not bring an API server back, so liveness does not depend on one.
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(report))
}
