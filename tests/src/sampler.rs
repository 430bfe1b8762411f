//! A running `kubectl picchu sample serve`.

use std::net::TcpStream;

use anyhow::Result;
use tempfile::TempDir;

use crate::{Answer, Call, Daemon, free_port};

/// A sampler on loopback.
pub struct Sampler {
    /// Its process.
    pub daemon: Daemon,
    /// Its port.
    pub port: u16,
    _folder: TempDir,
}

impl Sampler {
    /// Starts `serve`, and waits until its port is open.
    pub fn start(serve: Call) -> Result<Self> {
        let (folder, port) = (TempDir::with_prefix("picchu-sampler-")?, free_port()?);
        let mut daemon =
            serve.arg(format!("--listen=127.0.0.1:{port}")).start(folder.path().join("log"))?;
        daemon.wait_until(|| Ok(TcpStream::connect(("127.0.0.1", port)).map(drop)?))?;
        Ok(Self { daemon, port, _folder: folder })
    }

    /// Its URL, in plain HTTP.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Asks for a sample.
    pub fn ask(&self, strategy: &str, body: &str) -> Result<Answer> {
        Answer::post(
            self.port,
            &format!("/samples/{strategy}"),
            "Content-Type: application/json\r\n",
            body,
        )
    }
}
