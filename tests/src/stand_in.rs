//! An HTTP server that plays a cloud's part, where the real program cannot be had.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::DefaultBodyLimit,
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use tokio::{net::TcpListener, runtime::Runtime};

/// One request.
#[derive(Clone, Debug)]
pub struct Heard {
    /// `METHOD /path?query`
    pub line: String,
    headers: HeaderMap,
    /// Its body.
    pub body: Bytes,
}

impl Heard {
    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default()
    }
}

/// Dropping it stops it.
pub struct StandIn {
    _runtime: Runtime,
    heard: Arc<Mutex<Vec<Heard>>>,
    /// Its `HOST:PORT`.
    pub address: String,
}

impl StandIn {
    /// `answer` gets each request, and those that came before it.
    pub fn start(
        answer: impl Fn(&Heard, &[Heard]) -> Response + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::start_at("127.0.0.1", answer)
    }

    /// The same, at another address of this machine.
    pub fn start_at(
        host: &str,
        answer: impl Fn(&Heard, &[Heard]) -> Response + Send + Sync + 'static,
    ) -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((host, 0)))?;
        let (address, heard, answer) =
            (listener.local_addr()?.to_string(), Arc::<Mutex<Vec<_>>>::default(), Arc::new(answer));
        let log = heard.clone();
        let router =
            Router::new().fallback(async move |method: Method, uri: Uri, headers, body| {
                let request = Heard { line: format!("{method} {uri}"), headers, body };
                let mut log = log.lock().unwrap_or_else(PoisonError::into_inner);
                let response = answer(&request, &log);
                log.push(request);
                response
            });
        runtime
            .spawn(axum::serve(listener, router.layer(DefaultBodyLimit::disable())).into_future());
        Ok(Self { _runtime: runtime, heard, address })
    }

    /// Every request so far.
    pub fn heard(&self) -> Vec<Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
