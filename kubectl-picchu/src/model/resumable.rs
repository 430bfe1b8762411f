//! A download that goes on where a broken connection has left it.

use std::{
    io::{self, Read},
    ops::Range,
    time::Duration,
};

use anyhow::{Result, anyhow, bail, ensure};
use bytes::{Buf, Bytes};
use http::{
    HeaderMap, StatusCode,
    header::{CONTENT_RANGE, RANGE},
};
use picchu_engine::{Refusal, RequestError};
use reqwest::Response;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use super::transfer::{PAUSES, TIMEOUT, into_io};

/// The hub's content server refuses a request for a very large file, unless it has a range.
const LARGEST_REQUEST: u64 = 8 << 30;

/// Gives `part` of something that has `size` bytes. `request` gets it with the given headers.
/// The reader blocks, and dropping it ends the download.
pub(super) fn download<F>(
    part: Range<u64>,
    size: u64,
    request: impl Fn(HeaderMap) -> F + Send + Sync + 'static,
) -> impl Read
where
    F: Future<Output = Result<Response>> + Send,
{
    let (sender, chunks) = mpsc::channel(4);
    tokio::spawn(async move {
        let mut transfer = Transfer { left: part, size, sender: sender.clone() };
        tokio::select! {
            () = sender.closed() => {}
            done = transfer.run(request) => if let Err(error) = done {
                sender.send(Err(into_io(&error))).await.ok();
            }
        }
    });
    ChunkReader { chunks, current: Bytes::new() }
}

struct Transfer {
    left: Range<u64>,
    size: u64,
    sender: mpsc::Sender<io::Result<Bytes>>,
}

impl Transfer {
    /// It gives up only after several tries in a row that brought nothing new.
    async fn run<F: Future<Output = Result<Response>>>(
        &mut self,
        request: impl Fn(HeaderMap) -> F,
    ) -> Result<()> {
        let mut pauses = PAUSES.iter();
        loop {
            let (before, response) = (self.left.start, request(self.headers()?).await?);
            let start = self.start_of(&response)?;
            let Err(cause) = self.forward(response, start).await else { return Ok(()) };
            if self.left.start > before {
                pauses = PAUSES.iter();
                continue;
            }
            let Some(pause) = pauses.next() else {
                bail!("the download keeps breaking off at byte {before}: {cause}")
            };
            sleep(Duration::from_millis(*pause)).await;
        }
    }

    fn headers(&self) -> Result<HeaderMap> {
        let range = range_header(&self.left, self.size).map(TryInto::try_into).transpose()?;
        Ok(range.map(|it| (RANGE, it)).into_iter().collect())
    }

    /// The place of the body's first byte. A server may ignore a range, and send everything.
    fn start_of(&self, response: &Response) -> Result<u64> {
        if response.status() != StatusCode::PARTIAL_CONTENT {
            let (size, sent) = (self.size, response.content_length().unwrap_or(self.size));
            ensure!(
                sent == size,
                Refusal(format!(
                    "it has {sent} bytes, and should have {size}, so it has been changed"
                ))
            );
            return Ok(0);
        }
        let range = response.headers().get(CONTENT_RANGE).and_then(|it| it.to_str().ok());
        let start = range.and_then(|it| it.strip_prefix("bytes ")?.split('-').next()?.parse().ok());
        start.filter(|it| *it <= self.left.start).ok_or(anyhow!("the server sent another range"))
    }

    /// The error says why the body ended early.
    async fn forward(&mut self, mut response: Response, mut position: u64) -> Result<(), String> {
        while !self.left.is_empty() {
            let chunk = timeout(TIMEOUT, response.chunk()).await.or(Err("the server is silent"))?;
            let chunk = chunk.map_err(|error| RequestError::root_cause(&error.without_url()))?;
            let chunk = chunk.ok_or("the server sends no more")?;
            let [from, to] = [self.left.start, self.left.end].map(|place| {
                usize::try_from(place - position).map_or(chunk.len(), |it| it.min(chunk.len()))
            });
            position += chunk.len() as u64;
            self.left.start += (to - from) as u64;
            self.sender.send(Ok(chunk.slice(from..to))).await.ok();
        }
        Ok(())
    }
}

fn range_header(left: &Range<u64>, size: u64) -> Option<String> {
    match (left.start, left.end.min(left.start.saturating_add(LARGEST_REQUEST))) {
        (0, end) if end == size => None,
        (start, end) if end == size && size <= LARGEST_REQUEST => Some(format!("bytes={start}-")),
        (start, end) => Some(format!("bytes={start}-{}", end - 1)),
    }
}

struct ChunkReader {
    chunks: mpsc::Receiver<io::Result<Bytes>>,
    current: Bytes,
}

impl Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let Some(chunk) = self.chunks.blocking_recv() else { return Ok(0) };
            self.current = chunk?;
        }
        (&mut self.current).reader().read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_very_large_file_is_asked_for_in_parts() {
        let large = LARGEST_REQUEST + 10;
        for (left, size, expected) in [
            (0..10, 10, None),
            (4..10, 10, Some("bytes=4-")),
            (0..4, 10, Some("bytes=0-3")),
            (0..large, large, Some("bytes=0-8589934591")),
            (LARGEST_REQUEST..large, large, Some("bytes=8589934592-8589934601")),
        ] {
            assert_eq!(range_header(&left, size).as_deref(), expected);
        }
    }
}
