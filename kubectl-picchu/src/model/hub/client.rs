//! Requests to the hub, and what to do about each way that they fail.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::{HeaderMap, StatusCode, header::RETRY_AFTER};
use picchu_engine::{Refusal, RequestError, TooLarge};
use reqwest::{Certificate, Client, Response, redirect::Policy};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};
use url::Url;

use super::HubAccess;
use crate::{
    download,
    model::transfer::{PAUSES, TIMEOUT},
};

const LARGEST_ANSWER: u64 = 8 << 20;
/// The hub counts requests in windows of five minutes: <https://huggingface.co/docs/hub/rate-limits>.
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60 + 5);

pub(super) struct HubClient {
    client: Client,
    access: HubAccess,
    has_answered: AtomicBool,
}

enum Failure {
    Final(anyhow::Error),
    /// With the wait that the server asks for.
    Passing(String, Option<Duration>),
}

impl HubClient {
    pub(super) fn new(access: HubAccess) -> Result<Self> {
        let is_token = |it: &String| it.bytes().all(|it| it.is_ascii_graphic());
        ensure!(access.token.iter().all(is_token), "the token has a space or a line break in it");
        let client = Client::builder()
            .user_agent(download::AGENT)
            .redirect(Policy::none())
            .connect_timeout(TIMEOUT)
            .tls_certs_merge(Certificate::from_pem_bundle(access.authorities.as_bytes())?);
        Ok(Self { client: client.build()?, access, has_answered: false.into() })
    }

    pub(super) fn url(&self, segments: Vec<&str>) -> Url {
        let mut url = self.access.endpoint.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// An answer of the API, and the address of its next page.
    pub(super) async fn json<T: DeserializeOwned>(&self, url: Url) -> Result<(T, Option<Url>)> {
        let read = || async {
            let response = self.send(&url, HeaderMap::new()).await?;
            // The hashes are in these answers, so nothing could show that one was changed.
            if self.access.endpoint.scheme() == "https" && response.url().scheme() != "https" {
                return Err(Failure::Final(anyhow!("the hub leads to a server with no TLS")));
            }
            let next = download::next_page(&response);
            Ok((body_of(response).await?, next))
        };
        let (bytes, next) = self.retrying(read).await?;
        let answer = serde_json::from_slice(&bytes).ok();
        let host = self.access.endpoint.authority();
        Ok((answer.with_context(|| format!("{host} does not answer as a hub does"))?, next))
    }

    /// Only a success is an answer.
    pub(super) async fn get(&self, url: &Url, headers: HeaderMap) -> Result<Response> {
        self.retrying(|| self.send(url, headers.clone())).await
    }

    async fn retrying<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let mut pauses = PAUSES.into_iter().map(Duration::from_millis);
        loop {
            let (cause, asked) = match attempt().await {
                Ok(answer) => return Ok(answer),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Passing(cause, asked)) => (cause, asked),
            };
            let Some(usual) = pauses.next() else { bail!("{cause}; try again later") };
            let (wait, seconds) =
                (usual.max(asked.unwrap_or_default()), asked.unwrap_or(usual).as_secs());
            ensure!(wait <= LONGEST_WAIT, "{cause}; try again in {seconds}s");
            if wait > Duration::from_secs(1) {
                (self.access.notify)(&format!("{cause}; waiting {}s", wait.as_secs()));
            }
            sleep(wait).await;
        }
    }

    /// A page's link may name another server, as a redirect may. Neither gets the token.
    async fn send(&self, url: &Url, headers: HeaderMap) -> Result<Response, Failure> {
        let mut request = self.client.get(url.clone()).headers(headers);
        if let Some(token) = self.access.token.as_ref().filter(|_| self.is_hub(url)) {
            request = request.bearer_auth(token);
        }
        let sent = async { download::execute(&self.client, request.build()?).await };
        let response = match timeout(2 * TIMEOUT, sent).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return Err(self.unreachable(error)),
            Err(_) => return Err(Failure::Passing("the hub is silent".into(), None)),
        };
        self.has_answered.store(true, Relaxed);
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(&response)) }
    }

    fn is_hub(&self, url: &Url) -> bool {
        url.origin() == self.access.endpoint.origin()
    }

    /// The rest of the URL is left out, since that of a download is a credential.
    fn unreachable(&self, error: reqwest::Error) -> Failure {
        let host = error
            .url()
            .unwrap_or(&self.access.endpoint)
            .authority()
            .rsplit('@')
            .next()
            .unwrap_or_default()
            .to_owned();
        // A hub that has never answered is most likely misnamed.
        let may_pass = !error.is_connect() || self.has_answered.load(Relaxed);
        let cause =
            format!("cannot reach {host}: {}", RequestError::root_cause(&error.without_url()));
        if may_pass { Failure::Passing(cause, None) } else { Failure::Final(anyhow!(cause)) }
    }

    fn refusal(&self, response: &Response) -> Failure {
        let (status, advice) = (response.status(), self.access.advice);
        let header = |name: &str| response.headers().get(name).and_then(|it| it.to_str().ok());
        if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
            // `RateLimit: "api";r=0;t=55` has the seconds that are left of the window.
            let window = header("ratelimit").filter(|_| status == StatusCode::TOO_MANY_REQUESTS);
            let window =
                window.and_then(|it| it.split(';').find_map(|it| it.trim().strip_prefix("t=")));
            let seconds = window.or(header(RETRY_AFTER.as_str())).and_then(|it| it.parse().ok());
            return Failure::Passing(
                format!("the hub answered {status}"),
                seconds.map(Duration::from_secs),
            );
        }
        let has_token = self.access.token.is_some();
        let why = match (header("x-error-code").unwrap_or_default(), status.as_u16()) {
            _ if !self.is_hub(response.url()) => {
                let host = response.url().host_str().unwrap_or_default();
                return Failure::Final(anyhow!("the hub leads to {host}, which gets no token and answered {status}"));
            }
            ("GatedRepo", _) if has_token => {
                "the model is gated, and this token has no access; accept the model's terms on its page".into()
            }
            ("GatedRepo", _) => {
                format!("the model is gated; accept its terms on its page, and give a token {advice}")
            }
            ("RevisionNotFound", _) => "the model has no such branch, tag or commit".into(),
            ("EntryNotFound", _) => "the hub lists it, but does not have it".into(),
            (_, 401) if has_token => format!("the hub refused the token; give a valid one {advice}"),
            (_, 403 | 404) if response.url().path().contains("/resolve") => {
                format!("the hub lists it, but its download was refused ({status}); check any mirror or proxy in between")
            }
            // A mirror may send no code.
            ("", 404) if response.url().path().rsplit_once("/revision/").is_some_and(|(_, it)| it != "main") => {
                format!("there is no such model or revision, or it is private; check both, or give a token {advice}")
            }
            (_, 403 | 404) if has_token => {
                format!("there is no such model, or this token may not read it ({status}); check the name")
            }
            (_, 401 | 403 | 404) => format!(
                "there is no such model, or it is private ({status}); check the name, or give a token {advice}"
            ),
            _ => return Failure::Final(anyhow!("the hub answered {status}")),
        };
        Failure::Final(Refusal(why).into())
    }
}

async fn body_of(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut bytes = vec![];
    while bytes.len() as u64 <= LARGEST_ANSWER {
        let cause = match timeout(TIMEOUT, response.chunk()).await {
            Ok(Ok(Some(chunk))) => {
                bytes.extend(chunk);
                continue;
            }
            Ok(Ok(None)) => return Ok(bytes),
            Ok(Err(error)) => RequestError::root_cause(&error.without_url()),
            Err(_) => "the hub is silent".into(),
        };
        return Err(Failure::Passing(cause, None));
    }
    Err(Failure::Final(anyhow!(TooLarge(LARGEST_ANSWER)).context("the hub's answer")))
}
