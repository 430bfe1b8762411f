//! Answering a registry's challenge: <https://distribution.github.io/distribution/spec/auth/token/>.

use std::collections::BTreeSet;

use base64::prelude::*;
use http::{
    HeaderMap, HeaderValue,
    header::{CONTENT_TYPE, WWW_AUTHENTICATE},
};
use picchu::docker_config::RegistryLogin;
use reqwest::Client;
use serde::Deserialize;
use url::{Url, form_urlencoded::Serializer};

use super::{
    RegistryError,
    response::{read, success},
};
use crate::download;

const LARGEST_ANSWER: u64 = 1 << 20;

#[derive(Clone)]
pub(super) enum Challenge {
    Basic,
    Bearer { realm: Url, service: Option<String>, scopes: BTreeSet<String> },
}

#[derive(Deserialize)]
struct TokenResponse {
    token: Option<String>,
    access_token: Option<String>,
}

impl Challenge {
    /// The one to answer, among those of a response.
    pub(super) fn of(headers: &HeaderMap) -> Option<Self> {
        let texts = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok());
        let all = Vec::from_iter(texts.flat_map(http_auth::parse_challenges).flatten());
        let named = |scheme| all.iter().find(|it| it.scheme.eq_ignore_ascii_case(scheme));
        let Some(bearer) = named("Bearer") else { return named("Basic").map(|_| Self::Basic) };
        let parameter = |name| {
            let found = bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let scopes = parameter("scope").unwrap_or_default();
        Some(Self::Bearer {
            realm: parameter("realm")?.parse().ok()?,
            service: parameter("service"),
            scopes: scopes.split_whitespace().map(String::from).collect(),
        })
    }

    /// The Authorization header for `registry`, which is to cover `scope` too. `None` if it takes a
    /// login and there is none.
    pub(super) async fn answer(
        self,
        (client, registry): (&Client, &Url),
        login: Option<&RegistryLogin>,
        scope: &str,
    ) -> Result<Option<HeaderValue>, RegistryError> {
        let Self::Bearer { mut realm, service, mut scopes } = self else {
            return login.map(basic).transpose();
        };
        if login.is_some() && registry.scheme() == "https" && realm.scheme() != "https" {
            return Err(RegistryError::Unusable("its token server has no TLS".into()));
        }
        scopes.insert(scope.into());
        let service = service.map(|it| ("service", it));
        let request = if let Some(RegistryLogin::IdentityToken(token)) = login {
            let form = Serializer::new(String::new())
                .extend_pairs([("grant_type", "refresh_token"), ("client_id", "picchu")])
                .append_pair("refresh_token", token)
                .append_pair("scope", &Vec::from_iter(scopes).join(" "))
                .extend_pairs(service)
                .finish();
            client.post(realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
        } else {
            realm
                .query_pairs_mut()
                .extend_pairs(service)
                .extend_pairs(scopes.iter().map(|it| ("scope", it)));
            let headers = login.map(basic).transpose()?.map(|it| (http::header::AUTHORIZATION, it));
            client.get(realm).headers(headers.into_iter().collect())
        };
        let response = download::execute(client, request.build()?).await?;
        let body = read(success(response).await?, LARGEST_ANSWER).await?;
        let token =
            serde_json::from_slice(&body).ok().and_then(|TokenResponse { token, access_token }| {
                token.filter(|it| !it.is_empty()).or(access_token)
            });
        let token =
            token.ok_or(RegistryError::Unusable("its token server gave no token".into()))?;
        header(&format!("Bearer {token}")).map(Some)
    }
}

fn basic(login: &RegistryLogin) -> Result<HeaderValue, RegistryError> {
    let (user, password) = login.clone().into_basic();
    header(&format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

fn header(text: &str) -> Result<HeaderValue, RegistryError> {
    let unusable = |_| RegistryError::Unusable("its token cannot go in a header".into());
    let mut header = HeaderValue::try_from(text).map_err(unusable)?;
    header.set_sensitive(true);
    Ok(header)
}
