//! `/healthz`, `/readyz` and `/metrics`.

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use prometheus_client::{encoding::text::encode, registry::Registry};

use crate::Lifecycle;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// `is_synced` says whether the program's caches are filled.
pub fn admin(
    lifecycle: Lifecycle,
    is_synced: impl Fn() -> bool + Clone + Send + Sync + 'static,
    metrics: impl Fn() -> Registry + Clone + Send + Sync + 'static,
) -> Router {
    let ready = move || async move {
        if lifecycle.leaving.is_cancelled() {
            (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
        } else if is_synced() {
            (StatusCode::OK, "ready\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "waiting for the API server\n")
        }
    };
    let report = move || async move {
        let mut text = String::new();
        let encoded = encode(&mut text, &metrics());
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
