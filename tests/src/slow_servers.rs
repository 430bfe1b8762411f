//! Servers that keep their callers waiting.

use std::{io, time::Duration};

use anyhow::Result;
use futures::future::pending;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    runtime::{Builder, Runtime},
    sync::watch,
    time::sleep,
};

/// Dropping it stops it.
pub struct SlowServer {
    _runtime: Runtime,
    delayed: watch::Receiver<usize>,
    /// Its `HOST:PORT`.
    pub address: String,
}

impl SlowServer {
    /// It takes connections, and never answers.
    pub fn silent() -> Result<Self> {
        Self::start(async |_caller, delayed| {
            delayed.send_modify(|count| *count += 1);
            pending().await
        })
    }

    /// It answers each HTTP request with a byte every five seconds.
    pub fn dripping() -> Result<Self> {
        Self::start(async |mut caller, delayed| {
            caller.read_u8().await?;
            caller.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 100000\r\n\r\n").await?;
            delayed.send_modify(|count| *count += 1);
            loop {
                caller.write_all(b"x").await?;
                sleep(Duration::from_secs(5)).await;
            }
        })
    }

    /// It passes HTTP requests on to a port of this machine, except those that hold `word`.
    pub fn holding_back(word: &'static str, port: u16) -> Result<Self> {
        Self::start(move |mut caller, delayed| async move {
            let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
            let ((mut asks, mut hears), (mut answers, mut gets)) = (caller.split(), server.split());
            let requests = async {
                let mut request = Vec::with_capacity(1 << 16);
                while asks.read_buf(&mut request).await? > 0 {
                    if String::from_utf8_lossy(&request).contains(word) {
                        delayed.send_modify(|count| *count += 1);
                    } else {
                        gets.write_all(&request).await?;
                    }
                    request.clear();
                }
                gets.shutdown().await
            };
            tokio::try_join!(requests, tokio::io::copy(&mut answers, &mut hears)).map(drop)
        })
    }

    fn start<F: Future<Output = io::Result<()>> + Send + 'static>(
        serve: impl Fn(TcpStream, watch::Sender<usize>) -> F + Send + 'static,
    ) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let (address, (count, delayed)) = (listener.local_addr()?.to_string(), watch::channel(0));
        runtime.spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                let _ = caller.set_nodelay(true);
                tokio::spawn(serve(caller, count.clone()));
            }
        });
        Ok(Self { _runtime: runtime, delayed, address })
    }

    /// Waits until it has kept so many requests waiting.
    pub fn wait_to_delay(&self, requests: usize) -> Result<()> {
        crate::wait_for("requests to a slow server", || {
            let delayed = *self.delayed.borrow();
            anyhow::ensure!(delayed >= requests, "it has had {delayed} of {requests}");
            Ok(())
        })
    }
}
