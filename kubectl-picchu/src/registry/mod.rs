//! One repository of an OCI registry, for charts and models. Every answer is limited in size.

mod auth;
mod error;
mod manifest;
mod pull;
mod push;
mod response;

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use http::{HeaderValue, StatusCode, header::AUTHORIZATION};
use picchu::{Redactor, docker_config::RegistryLogin};
use reqwest::{Certificate, Client, RequestBuilder, Response, redirect::Policy};
use tokio::{sync::Mutex, time::sleep};
use url::Url;

use self::{
    auth::Challenge,
    error::TIMEOUT,
    response::{success, within},
};
use crate::download;

pub(crate) use error::RegistryError;
pub(crate) use manifest::Manifest;

/// How to reach a repository.
pub(crate) struct RepositoryOptions<'a> {
    pub plain_http: bool,
    pub insecure: bool,
    /// In PEM. They are trusted beside the system's.
    pub authorities: &'a str,
    pub login: Option<RegistryLogin>,
    pub pushes: bool,
    /// The pauses between the tries of a request, in milliseconds.
    pub pauses: &'static [u64],
}

pub(crate) struct Repository {
    client: Client,
    /// Ends in `/v2/NAME/`.
    url: Url,
    name: String,
    scope: String,
    login: Option<RegistryLogin>,
    pauses: &'static [u64],
    answered: Mutex<AuthState>,
    has_answered: AtomicBool,
}

/// The last challenge, and the answer to it.
#[derive(Clone, Default)]
struct AuthState {
    challenge: Option<Challenge>,
    authorization: Option<HeaderValue>,
}

impl Repository {
    /// `server` is `HOST[:PORT]`. It makes no request yet.
    pub(crate) fn new(
        server: &str,
        name: &str,
        settings: RepositoryOptions<'_>,
    ) -> Result<Self, &'static str> {
        let RepositoryOptions { plain_http, insecure, authorities, login, pushes, pauses } =
            settings;
        let certificates = Certificate::from_pem_bundle(authorities.as_bytes()).ok();
        let certificates = certificates.filter(|all| all.is_empty() == authorities.is_empty());
        let not_pem = "the certificate authority is not a certificate in PEM";
        let client = Client::builder()
            .user_agent(download::AGENT)
            .redirect(Policy::none())
            .connect_timeout(TIMEOUT)
            .tls_certs_merge(certificates.ok_or(not_pem)?)
            .tls_danger_accept_invalid_certs(insecure);
        let scheme = if plain_http { "http" } else { "https" };
        let server = if server == "docker.io" { "registry-1.docker.io" } else { server };
        Ok(Self {
            client: client.build().or(Err(not_pem))?,
            url: format!("{scheme}://{server}/v2/{name}/").parse().or(Err("that is no address"))?,
            name: name.into(),
            scope: format!("repository:{name}:{}", if pushes { "pull,push" } else { "pull" }),
            login,
            pauses,
            answered: Mutex::default(),
            has_answered: false.into(),
        })
    }

    pub(crate) fn login(&self) -> Option<&RegistryLogin> {
        self.login.as_ref()
    }

    /// A server may repeat in its error what it was sent.
    pub(crate) fn redact(&self, text: &str) -> String {
        let mut redactor = Redactor::default();
        match &self.login {
            Some(RegistryLogin::Basic(user, password)) => redactor.hide_login(user, password),
            Some(RegistryLogin::IdentityToken(token)) => redactor.hide(&token.as_str().into()),
            None => {}
        }
        redactor.text(text)
    }

    fn at(&self, folder: &str, name: &str) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(folder.split('/')).push(name);
        }
        url
    }

    /// Tries again after a fault that may pass.
    async fn retrying<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, RegistryError>
    where
        F: Future<Output = Result<T, RegistryError>>,
    {
        for usual in self.pauses.iter().copied().map(Duration::from_millis) {
            let error = match attempt().await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            sleep(error.pause(usual, self.has_answered.load(Relaxed)).ok_or(error)?).await;
        }
        attempt().await
    }

    /// A request whose answer starts soon, with its retries. Only a success is an answer.
    async fn ask(&self, request: impl Fn() -> RequestBuilder) -> Result<Response, RegistryError> {
        self.retrying(|| within(TIMEOUT, self.send(&request))).await
    }

    /// Sends a request, and again with the answer to its own challenge: a registry may want a login
    /// for writes alone. A second refusal is of the login, and more tries could lock the account.
    async fn send(&self, request: &impl Fn() -> RequestBuilder) -> Result<Response, RegistryError> {
        let AuthState { challenge: last, authorization: used } = self.answered.lock().await.clone();
        let mut response = self.authorized(request(), used.clone()).await?;
        // A token that expires during an upload may be refused with no challenge.
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(challenge) = Challenge::of(response.headers()).or(last)
        {
            if response.url().origin() != self.url.origin() {
                return Err(RegistryError::Redirected);
            }
            if let Some(fresh) = self.renew(used.as_ref(), challenge).await? {
                response = self.authorized(request(), Some(fresh)).await?;
            }
        }
        success(response).await
    }

    /// Requests that are refused together share one renewal.
    async fn renew(
        &self,
        stale: Option<&HeaderValue>,
        challenge: Challenge,
    ) -> Result<Option<HeaderValue>, RegistryError> {
        let mut current = self.answered.lock().await;
        if current.authorization.as_ref() == stale {
            let answer = challenge.clone().answer(
                (&self.client, &self.url),
                self.login.as_ref(),
                &self.scope,
            );
            *current = AuthState {
                authorization: within(TIMEOUT, answer).await?,
                challenge: Some(challenge),
            };
        }
        Ok(current.authorization.clone())
    }

    /// The registry may name another server for an upload.
    async fn authorized(
        &self,
        request: RequestBuilder,
        authorization: Option<HeaderValue>,
    ) -> Result<Response, RegistryError> {
        let mut request = request.build()?;
        let authorization = authorization.filter(|_| request.url().origin() == self.url.origin());
        request.headers_mut().extend(authorization.map(|it| (AUTHORIZATION, it)));
        let response = download::execute(&self.client, request).await?;
        self.has_answered.store(true, Relaxed);
        Ok(response)
    }
}
