//! An HTTP/1.1 client that can also send what no well-behaved client would.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::Value;

/// One TLS connection to a loopback port.
pub struct Https(BufReader<StreamOwned<ClientConnection, TcpStream>>);

/// An HTTP response.
#[derive(Debug)]
pub struct Answer {
    /// Its status code.
    pub status: u16,
    /// Whether the server will close the connection.
    pub closing: bool,
    /// Its body.
    pub body: String,
}

fn connect(port: u16) -> Result<TcpStream> {
    let socket = TcpStream::connect(("127.0.0.1", port))?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(Duration::from_mins(1)))?;
    Ok(socket)
}

impl Https {
    /// Connects with a full handshake, trusting only `ca`.
    pub fn connect(port: u16, ca: &Path) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(ca)?)?;
        let config = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut tls = ClientConnection::new(Arc::new(config), "127.0.0.1".try_into()?)?;
        let mut socket = connect(port)?;
        tls.complete_io(&mut socket)?;
        Ok(Self(BufReader::new(StreamOwned::new(tls, socket))))
    }

    /// The certificate that the server showed.
    pub fn certificate(&self) -> Option<&CertificateDer<'static>> {
        self.0.get_ref().conn.peer_certificates()?.first()
    }

    /// Sends bytes as they are.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())?;
        Ok(self.0.get_mut().flush()?)
    }

    /// Sends the head of a POST that promises `length` bytes.
    pub fn begin(&mut self, path: &str, length: usize) -> Result<()> {
        self.send(format!(
            "POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {length}\r\n\r\n"
        ))
    }

    /// Says that no more will be sent.
    pub fn end_sending(&mut self) -> Result<()> {
        self.0.get_mut().conn.send_close_notify();
        self.send([])
    }

    /// Reads the `100 Continue` by which the server shows that it has begun on a request.
    pub fn go_ahead(&mut self) -> Result<()> {
        let head = head(&mut self.0)?;
        ensure!(head == ["http/1.1 100 continue"], "{head:?}");
        Ok(())
    }

    /// Reads one response.
    pub fn answer(&mut self) -> Result<Answer> {
        Answer::read(&mut self.0)
    }

    /// One whole exchange.
    pub fn post(&mut self, path: &str, body: impl AsRef<[u8]>) -> Result<Answer> {
        self.begin(path, body.as_ref().len())?;
        self.send(body)?;
        self.answer()
    }
}

impl Answer {
    /// Fetches `path` from a loopback port in plain HTTP.
    pub fn get(port: u16, path: &str) -> Result<Self> {
        let mut socket = connect(port)?;
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        Self::read(&mut BufReader::new(socket))
    }

    /// Posts to a loopback port in plain HTTP. Each of the `headers` ends in CRLF.
    pub fn post(port: u16, path: &str, headers: &str, body: &str) -> Result<Self> {
        let (mut socket, length) = (connect(port)?, body.len());
        socket.write_all(
            format!("POST {path} HTTP/1.0\r\nContent-Length: {length}\r\n{headers}\r\n{body}")
                .as_bytes(),
        )?;
        Self::read(&mut BufReader::new(socket))
    }

    /// The `response` of an AdmissionReview.
    pub fn response(&self) -> Result<Value> {
        Ok(serde_json::from_str::<Value>(&self.body).with_context(|| format!("{self:?}"))?["response"].take())
    }

    fn read(stream: &mut impl BufRead) -> Result<Self> {
        let head = head(stream)?;
        let status = head
            .first()
            .and_then(|line| line.split(' ').nth(1))
            .context("closed with no answer")?;
        let length =
            head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = String::new();
        stream.take(length.unwrap_or(u64::MAX)).read_to_string(&mut body)?;
        Ok(Self {
            status: status.parse()?,
            closing: head.contains(&"connection: close".into()),
            body,
        })
    }
}

/// The lines of a response's head, in lower case.
fn head(stream: &mut impl BufRead) -> Result<Vec<String>> {
    let lines = stream.lines().take_while(|line| !matches!(line.as_deref(), Ok("")));
    lines.map(|line| Ok(line?.to_lowercase())).collect()
}
