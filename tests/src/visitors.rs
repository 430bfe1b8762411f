//! Steady requests through a Service, each on a new connection.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    sync::mpsc::{Receiver, channel},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};

const PAUSE: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(10);

/// An answer of the app in `tests/node`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Visit {
    /// The HTTP status.
    pub status: u16,
    /// The tag of the pod that answered.
    pub tag: String,
}

/// The requests go on until this is dropped.
pub struct Visitors(Receiver<Result<Visit>>);

impl Visitors {
    /// Waits until `address` answers, and then keeps asking.
    pub fn start(address: SocketAddr) -> Result<Self> {
        crate::wait_for("the Service", || visit(address))?;
        let (sender, receiver) = channel();
        thread::spawn(move || {
            while sender.send(visit(address)).is_ok() {
                thread::sleep(PAUSE);
            }
        });
        Ok(Self(receiver))
    }

    /// The answers since the last call. A connection that failed is an error.
    pub fn so_far(&self) -> Result<Vec<Visit>> {
        self.0.try_iter().collect()
    }

    /// Waits for the next `count` answers.
    pub fn next(&self, count: usize) -> Result<Vec<Visit>> {
        self.0.iter().take(count).collect()
    }
}

fn visit(address: SocketAddr) -> Result<Visit> {
    let mut stream =
        TcpStream::connect_timeout(&address, PATIENCE).context("a connection failed")?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(b"GET /cgi-bin/visit HTTP/1.0\r\n\r\n")?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).context("a connection broke")?;
    let mut words = answer.split_whitespace();
    let (status, tag) = words.nth(1).zip(words.last()).context("a connection gave no answer")?;
    Ok(Visit { status: status.parse()?, tag: tag.into() })
}
