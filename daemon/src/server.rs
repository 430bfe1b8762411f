//! Connections: accepting them, timing out slow ones, and draining them.
//!
//! Only HTTP/1.1 is offered, since that is all an API server speaks to a Service.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Context;
use axum::{
    Router,
    http::{HeaderValue, header::CONNECTION},
    serve::Listener,
};
use futures::TryFutureExt;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use crate::lifecycle::Lifecycle;

const MOST_CONNECTIONS: usize = 1024;
/// For the TLS handshake, and again for the head of the first request.
const GREETING: Duration = Duration::from_secs(5);
/// Longer than the 90 seconds after which an API server drops an idle connection, so that it never
/// sends a request into one that is being closed.
const IDLE: Duration = Duration::from_mins(2);
const DRAIN: Duration = Duration::from_secs(10);
/// Bounds a request's head, and what a connection holds while it waits.
const READ_BUFFER: usize = 64 * 1024;

/// `flag` is the one that gave the address.
pub async fn bind(address: &str, flag: &str) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {flag} {address}"))?;
    tracing::info!(address = %listener.local_addr()?, flag, "listening");
    Ok(listener)
}

/// Serves until `lifecycle` closes, and then until open requests are answered.
pub async fn serve(
    mut listener: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    lifecycle: Lifecycle,
) {
    let (connections, room) = (TaskTracker::new(), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    let accept = async {
        while let Ok(slot) = room.clone().acquire_owned().await {
            // axum's `accept` waits out errors such as a full table of file descriptors.
            let (stream, _) = Listener::accept(&mut listener).await;
            let greeted = greet(stream, tls.clone(), router.clone(), lifecycle.clone());
            connections.spawn(async move {
                greeted.await;
                drop(slot);
            });
        }
    };
    lifecycle.closing.run_until_cancelled(accept).await;
    drop(listener);
    connections.close();
    if timeout(DRAIN, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "dropped connections that did not drain");
    }
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router, lifecycle: Lifecycle) {
    if let Err(error) = stream.set_nodelay(true) {
        return tracing::debug!(%error, "lost a new connection");
    }
    let Some(tls) = tls else { return converse(stream, router, lifecycle).await };
    match timeout(GREETING, tls.accept(stream)).await {
        Ok(Ok(stream)) => converse(stream, router, lifecycle).await,
        Ok(Err(error)) => tracing::info!(%error, "TLS handshake failed"),
        Err(_) => tracing::debug!("TLS handshake timed out"),
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    lifecycle: Lifecycle,
) {
    let active = AtomicBool::new(false);
    let service = service_fn(|request| {
        active.store(true, Relaxed);
        let leaving = lifecycle.leaving.is_cancelled();
        router.clone().oneshot(request).map_ok(move |mut response| {
            if leaving {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    });
    // hyper's own timer has one limit for a slow first request and for an idle connection.
    let silent = async {
        sleep(GREETING).await;
        while active.swap(false, Relaxed) {
            sleep(IDLE).await;
        }
    };
    let mut builder = http1::Builder::new();
    let connection =
        builder.max_buf_size(READ_BUFFER).serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    let ended = tokio::select! {
        ended = connection.as_mut() => ended,
        () = silent => Ok(()),
        () = lifecycle.closing.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!(%error, "connection failed");
    }
}
