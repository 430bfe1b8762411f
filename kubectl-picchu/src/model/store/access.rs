//! How to reach a registry, and log in to it.

use anyhow::Result;
use oci_client::Reference;
use picchu::{
    docker_config::{self, RegistryLogin},
    model::{ConnectionSpec, ConnectionType},
};

use super::{ecr::Ecr, stored_login};

#[derive(Clone)]
pub(crate) struct RegistryAccess {
    pub(in crate::model) plain_http: bool,
    /// The flag that would set that.
    pub(super) plain_http_flag: &'static str,
    /// In PEM.
    pub(super) authorities: String,
    login: LoginOrigin,
}

#[derive(Clone)]
enum LoginOrigin {
    /// The one that Docker or Podman has for the registry, if any.
    Stored,
    Connection(Box<ConnectionSpec>),
    None,
}

impl RegistryAccess {
    pub(crate) fn of_user(plain_http: bool, authorities: String) -> Self {
        Self {
            plain_http,
            plain_http_flag: "--plain-http",
            authorities,
            login: LoginOrigin::Stored,
        }
    }

    /// For the registry in `--from`.
    pub(crate) fn of_source(plain_http: bool, authorities: String) -> Self {
        Self { plain_http_flag: "--from-plain-http", ..Self::of_user(plain_http, authorities) }
    }

    /// By the first of `connections` that is for its registry. A login goes to no other.
    pub(in crate::model) fn to<'a>(
        reference: &Reference,
        connections: impl IntoIterator<Item = &'a ConnectionSpec>,
    ) -> Self {
        let is_for = |it: &&ConnectionSpec| {
            docker_config::registry(it.host_and_prefix().0)
                == docker_config::registry(reference.registry())
        };
        match connections.into_iter().find(is_for) {
            Some(it) => Self {
                login: LoginOrigin::Connection(it.clone().into()),
                ..Self::of_user(it.plain_http, it.ca.clone())
            },
            None => Self { login: LoginOrigin::None, ..Self::of_user(false, String::new()) },
        }
    }

    /// Where the login comes from, as advice.
    pub(super) fn advice(&self) -> &'static str {
        match self.login {
            LoginOrigin::Stored => "log in with docker login, podman login or oras login",
            LoginOrigin::Connection(_) => "check the Connection's credentials",
            LoginOrigin::None => "bind the slot docker-pull to a Connection for that registry",
        }
    }

    /// ECR takes no push to a repository that has not been created.
    pub(super) async fn log_in(
        &self,
        reference: &Reference,
        to_push: bool,
    ) -> Result<Option<RegistryLogin>> {
        match &self.login {
            LoginOrigin::Stored => {
                // A helper may wait for a passphrase, and Ctrl-C must still be heard.
                let it = reference.clone();
                tokio::task::spawn_blocking(move || {
                    stored_login::find(it.registry(), it.repository())
                })
                .await?
            }
            LoginOrigin::Connection(it) if it.kind() == Some(ConnectionType::Ecr) => {
                let ecr = Ecr::new(it)?;
                if to_push {
                    ecr.create_repository(reference.repository()).await?;
                }
                ecr.login().await.map(Some)
            }
            LoginOrigin::Connection(it) if !it.anonymous => {
                Ok(Some(RegistryLogin::Basic(it.username.clone(), it.password.0.clone())))
            }
            LoginOrigin::Connection(_) | LoginOrigin::None => Ok(None),
        }
    }
}
