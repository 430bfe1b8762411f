//! Writing blobs and manifests. A blob goes up in one request, since registries
//! disagree on chunks.

use std::{
    io::{self, Write},
    pin::pin,
    sync::Mutex,
    time::Duration,
};

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use http::{
    StatusCode,
    header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION},
};
use indicatif::ProgressBar;
use picchu::Digest;
use reqwest::{Body, RequestBuilder, Response};
use tokio::{sync::mpsc, time::timeout};
use url::Url;

use super::{Manifest, RegistryError, Repository, error::TIMEOUT, response::within};

/// The longest that an upload may stand still. After the last byte, a registry moves the whole blob.
const UPLOAD_TIMEOUT: Duration = Duration::from_mins(10);

impl Repository {
    /// Takes a blob from another repository of the same registry, and says whether that worked.
    pub(crate) async fn mount(&self, from: &Self, digest: Digest) -> bool {
        let mut url = self.at("blobs/uploads", "");
        url.query_pairs_mut()
            .append_pair("mount", &digest.qualified())
            .append_pair("from", &from.name);
        let request = || self.client.post(url.clone()).header(CONTENT_LENGTH, 0);
        self.url.origin() == from.url.origin()
            && within(TIMEOUT, self.send(&request))
                .await
                .is_ok_and(|it| it.status() == StatusCode::CREATED)
    }

    /// `write` produces the blob, once for each try, and may block.
    pub(crate) async fn upload(
        &self,
        (digest, size): (Digest, u64),
        bar: &ProgressBar,
        write: impl Fn(&mut dyn Write) -> io::Result<()> + Clone + Send + 'static,
    ) -> Result<(), RegistryError> {
        self.retrying(|| async {
            let url = naming(within(TIMEOUT, self.start_upload()).await?, digest);
            let request = || self.client.put(url.clone()).header(CONTENT_LENGTH, size);
            self.send_body(request, bar, &write).await.map(drop)
        })
        .await
    }

    /// For a blob whose digest `write` finds out. As in Docker, one PATCH has all of it.
    pub(crate) async fn upload_unhashed<T: Send + 'static>(
        &self,
        bar: &ProgressBar,
        write: impl Fn(&mut dyn Write) -> io::Result<(Digest, T)> + Clone + Send + 'static,
    ) -> Result<T, RegistryError> {
        self.retrying(|| async {
            let url = within(TIMEOUT, self.start_upload()).await?;
            let (response, written) =
                self.send_body(|| self.client.patch(url.clone()), bar, &write).await?;
            let (digest, written) = written
                .ok_or(RegistryError::Unusable("it came before the upload had ended".into()))?;
            let url = naming(upload_place(&response)?, digest);
            let request = || self.client.put(url.clone()).header(CONTENT_LENGTH, 0);
            within(UPLOAD_TIMEOUT, self.send(&request)).await.map(|_| written)
        })
        .await
    }

    /// A failure of `write` is the cause of whatever the registry then says.
    async fn send_body<T: Send + 'static>(
        &self,
        request: impl Fn() -> RequestBuilder,
        bar: &ProgressBar,
        write: &(impl Fn(&mut dyn Write) -> io::Result<T> + Clone + Send + 'static),
    ) -> Result<(Response, Option<T>), RegistryError> {
        let (sender, mut outcomes) = mpsc::unbounded_channel();
        let produce = || {
            bar.reset();
            stream_of(write.clone(), bar.clone(), sender.clone()).peekable()
        };
        // The source may have to wait for minutes, and a proxy would not keep an idle request open.
        let mut first = Box::pin(produce());
        first.as_mut().peek().await;
        let first = Mutex::new(Some(first));
        let request = || {
            let chunks = first
                .lock()
                .ok()
                .and_then(|mut it| it.take())
                .unwrap_or_else(|| Box::pin(produce()));
            request()
                .header(CONTENT_TYPE, "application/octet-stream")
                .body(Body::wrap_stream(chunks))
        };
        let sent = while_moving(bar, self.send(&request)).await;
        let written = outcomes.try_recv().ok().transpose()?;
        Ok((sent?, written))
    }

    async fn start_upload(&self) -> Result<Url, RegistryError> {
        let request = || self.client.post(self.at("blobs/uploads", "")).header(CONTENT_LENGTH, 0);
        upload_place(&self.send(&request).await?)
    }

    /// `name` is a tag, or the manifest's digest.
    pub(crate) async fn put_manifest(
        &self,
        name: &str,
        manifest: &Manifest,
    ) -> Result<(), RegistryError> {
        let request = || {
            let request = self.client.put(self.at("manifests", name));
            request.header(CONTENT_TYPE, manifest.media_type()).body(manifest.bytes.clone())
        };
        self.retrying(|| within(UPLOAD_TIMEOUT, self.send(&request))).await.map(drop)
    }
}

fn upload_place(response: &Response) -> Result<Url, RegistryError> {
    let location = response.headers().get(LOCATION);
    let url = location.and_then(|it| response.url().join(it.to_str().ok()?).ok());
    url.ok_or(RegistryError::Unusable("it names no place for an upload".into()))
}

fn naming(mut upload: Url, digest: Digest) -> Url {
    upload.query_pairs_mut().append_pair("digest", &digest.qualified());
    upload
}

async fn while_moving<T>(
    bar: &ProgressBar,
    upload: impl Future<Output = Result<T, RegistryError>>,
) -> Result<T, RegistryError> {
    let mut upload = pin!(upload);
    loop {
        let position = bar.position();
        match timeout(UPLOAD_TIMEOUT, &mut upload).await {
            Ok(result) => return result,
            Err(_) if bar.position() == position => {
                return Err(RegistryError::Silent(UPLOAD_TIMEOUT));
            }
            Err(_) => {}
        }
    }
}

/// What `write` produces on a thread of its own. Its outcome is sent before the body ends, unless
/// the request has ended first.
fn stream_of<T: Send + 'static>(
    write: impl FnOnce(&mut dyn Write) -> io::Result<T> + Send + 'static,
    bar: ProgressBar,
    outcomes: mpsc::UnboundedSender<io::Result<T>>,
) -> impl Stream<Item = io::Result<Bytes>> {
    let (sender, mut receiver) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        let outcome = write(&mut bar.wrap_write(Pipe(sender.clone())));
        let failure = outcome.as_ref().err().map(io::Error::kind);
        if failure != Some(io::ErrorKind::BrokenPipe) {
            outcomes.send(outcome).ok();
        }
        // A body of unknown length must not seem whole.
        failure.map(|kind| sender.blocking_send(Err(kind.into())))
    });
    stream::poll_fn(move |context| receiver.poll_recv(context))
}

/// Carries bytes from a thread that reads to the request that sends.
struct Pipe(mpsc::Sender<io::Result<Bytes>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .blocking_send(Ok(Bytes::copy_from_slice(bytes)))
            .or(Err(io::ErrorKind::BrokenPipe))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
