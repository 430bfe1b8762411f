//! Moving a model's bytes: how many at once, and showing it.

use std::{
    io::{self, BufReader, Read, Write},
    time::Duration,
};

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use picchu::model::ModelPath;
use picchu_engine::Refusal;

/// The size of every buffer.
pub(super) const CHUNK: usize = 256 << 10;

/// How many blobs or objects are under way.
pub(super) const AT_ONCE: usize = 4;

/// Between the tries of a request, in milliseconds. They see a server through a restart.
pub(super) const PAUSES: [u64; 6] = [200, 1000, 4000, 10_000, 20_000, 30_000];

/// The longest that a server may be silent.
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);

/// A bar that is drawn only on a terminal, and goes when it is dropped.
pub(super) fn meter(progress: &MultiProgress, doing: &str, bytes: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg:40!} {bar:24} {bytes}/{total_bytes} {bytes_per_sec}");
    let bar =
        ProgressBar::new(bytes).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    progress.add(
        bar.with_message(doing.replace(char::is_control, "")).with_finish(ProgressFinish::AndClear),
    )
}

pub(super) fn copy(from: impl Read, mut to: impl Write) -> io::Result<u64> {
    io::copy(&mut BufReader::with_capacity(CHUNK, from), &mut to)
}

/// Runs `work` on a thread of its own.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?.map_err(from_io)
}

/// A refusal decides the exit status, so it keeps its type on the way through a reader.
pub(super) fn into_io(error: &anyhow::Error) -> io::Error {
    let message = format!("{error:#}");
    if error.is::<Refusal>() {
        io::Error::other(Refusal(message))
    } else {
        io::Error::other(message)
    }
}

pub(super) fn from_io(error: io::Error) -> anyhow::Error {
    error.downcast::<Refusal>().map_or_else(Into::into, Into::into)
}

/// Names the file that a failure is about. A closed pipe is about no file.
pub(super) fn about(path: &ModelPath, error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::BrokenPipe {
        error
    } else {
        into_io(&from_io(error).context(path.to_string()))
    }
}
