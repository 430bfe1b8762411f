//! Reading a response from a server that may send anything.

use std::{error::Error, io::Write, pin::pin};

use futures::{Stream, StreamExt};
use http::header::{AUTHORIZATION, LINK, LOCATION};
use picchu::ReadError;
pub(crate) use picchu_engine::AGENT;
use picchu_engine::{RequestError, TooLarge};
use reqwest::{Client, Request, Response};
use url::Url;

const MOST_REDIRECTS: usize = 10;

/// Follows redirects for a client that does not. The library's own following brings a login back
/// if the other server redirects to itself. Here neither a login nor a body leaves the first origin.
pub(crate) async fn execute(client: &Client, mut request: Request) -> reqwest::Result<Response> {
    for _ in 0..MOST_REDIRECTS {
        let (again, response) = (request.try_clone(), client.execute(request).await?);
        let location =
            response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
        let location = location.and_then(|it| response.url().join(it.to_str().ok()?).ok());
        let Some((again, location)) = again.zip(location) else { return Ok(response) };
        request = again;
        if location.origin() != request.url().origin() {
            if request.body().is_some() {
                return Ok(response);
            }
            request.headers_mut().remove(AUTHORIZATION);
        }
        *request.url_mut() = location;
    }
    client.execute(request).await
}

/// Reads `Link: <URL>; rel="next"`.
pub(crate) fn next_page(response: &Response) -> Option<Url> {
    let headers = response.headers().get_all(LINK).iter().filter_map(|it| it.to_str().ok());
    let mut links = headers.flat_map(|it| it.split('<')).filter_map(|it| it.split_once('>'));
    let (target, _) = links.find(|(_, about)| about.contains("next"))?;
    response.url().join(target).ok()
}

/// Stops reading at the limit.
pub(crate) async fn collect(
    chunks: impl Stream<Item = Result<impl AsRef<[u8]>, impl Error + 'static>>,
    limit: u64,
) -> Result<Vec<u8>, ReadError> {
    let mut bytes = vec![];
    copy(chunks, limit, &mut bytes).await.map(|()| bytes)
}

/// The same, into `out`.
pub(crate) async fn copy(
    chunks: impl Stream<Item = Result<impl AsRef<[u8]>, impl Error + 'static>>,
    limit: u64,
    mut out: impl Write,
) -> Result<(), ReadError> {
    let (mut chunks, mut size) = (pin!(chunks), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| ReadError::new(RequestError::root_cause(&error)))?;
        size += chunk.as_ref().len() as u64;
        if size > limit {
            return Err(ReadError::new(TooLarge(limit)));
        }
        out.write_all(chunk.as_ref()).map_err(ReadError::new)?;
    }
    Ok(())
}
