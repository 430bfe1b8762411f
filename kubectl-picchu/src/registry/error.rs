//! How a request to a registry fails, and when to try it again.

use std::{io, time::Duration};

use http::{StatusCode, header::RETRY_AFTER};
use picchu_engine::RequestError;
use reqwest::Response;
use serde::Deserialize;

use crate::download;

const LARGEST_COMPLAINT: u64 = 64 << 10;
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

#[derive(Debug, thiserror::Error)]
pub(crate) enum RegistryError {
    #[error("the registry answered {status}{}{said}", if said.is_empty() { "" } else { ": " })]
    Refused { status: StatusCode, said: String, retry_after: Option<Duration> },
    #[error("{cause}")]
    Unreachable { cause: String, has_connected: bool },
    #[error("the registry has no TLS")]
    NoTls,
    #[error("its certificate is from an unknown authority")]
    UnknownAuthority,
    #[error("the registry was silent for {0:?}")]
    Silent(Duration),
    #[error("the registry's answer cannot be used: {0}")]
    Unusable(String),
    #[error("it redirects to another server, and credentials do not follow; name that one")]
    Redirected,
    #[error(transparent)]
    Local(#[from] io::Error),
}

/// The body of a refusal, by the distribution specification.
#[derive(Deserialize)]
struct RegistryErrorBody {
    errors: Vec<RegistryErrorEntry>,
}

#[derive(Deserialize)]
struct RegistryErrorEntry {
    message: String,
}

/// The URL is left out, since that of an upload is a credential.
impl From<reqwest::Error> for RegistryError {
    fn from(error: reqwest::Error) -> Self {
        let has_connected = !error.is_connect();
        match RequestError::root_cause(&error.without_url()) {
            cause if cause.contains("InvalidContentType") => Self::NoTls,
            cause if cause.contains("UnknownIssuer") => Self::UnknownAuthority,
            cause => Self::Unreachable { cause, has_connected },
        }
    }
}

impl RegistryError {
    /// Only a registry's own form of complaint is repeated. After a redirect, any other body may
    /// be that of a server that only this machine can reach.
    pub(super) async fn of(response: Response) -> Self {
        let status = response.status();
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let body = download::collect(response.bytes_stream(), LARGEST_COMPLAINT).await;
        let complaints =
            body.ok().and_then(|it| serde_json::from_slice::<RegistryErrorBody>(&it).ok());
        let messages = complaints.into_iter().flat_map(|it| it.errors).map(|it| it.message);
        let said = Vec::from_iter(messages).join("; ");
        Self::Refused { status, said, retry_after: seconds.map(Duration::from_secs) }
    }

    pub(crate) fn status(&self) -> Option<StatusCode> {
        if let Self::Refused { status, .. } = self { Some(*status) } else { None }
    }

    pub(crate) fn is_denial(&self) -> bool {
        matches!(self.status(), Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN))
    }

    /// How long to wait before another try, if that may help. A server that wants a new token may
    /// hang up on a body before it says so. One that has never answered is most likely misnamed.
    pub(super) fn pause(&self, usual: Duration, has_answered: bool) -> Option<Duration> {
        match self {
            Self::Refused { status, retry_after, .. } => {
                let may_pass = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
                let may_pass = may_pass && *status != StatusCode::NOT_IMPLEMENTED;
                may_pass.then(|| retry_after.map_or(usual, |it| it.clamp(usual, LONGEST_PAUSE)))
            }
            Self::Unreachable { has_connected, .. } => {
                (*has_connected || has_answered).then_some(usual)
            }
            Self::Silent(limit) => (has_answered && *limit <= super::TIMEOUT).then_some(usual),
            _ => None,
        }
    }
}

/// The longest that a small request may take.
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);
