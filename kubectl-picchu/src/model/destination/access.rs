//! How to reach a registry, and log in to it.

use anyhow::{Result, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::{Reference, secrets::RegistryAuth};
use picchu::{
    docker_config,
    model::planning::{ConnectionSpec, ConnectionType},
};

use super::ecr::Ecr;

/// Azure's registry takes an identity token as the password of this user.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

#[derive(Clone)]
pub(crate) struct Access {
    pub(super) plain_http: bool,
    /// In PEM.
    pub(super) authorities: String,
    login: Login,
}

#[derive(Clone)]
enum Login {
    /// The one that Docker or Podman has for the registry, if any.
    Stored,
    Connection(Box<ConnectionSpec>),
    None,
}

impl Access {
    pub(crate) fn of_user(plain_http: bool, authorities: String) -> Self {
        Self { plain_http, authorities, login: Login::Stored }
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
                plain_http: it.plain_http,
                authorities: it.ca.clone(),
                login: Login::Connection(it.clone().into()),
            },
            None => Self { plain_http: false, authorities: String::new(), login: Login::None },
        }
    }

    /// Where the login comes from, as advice.
    pub(super) fn advice(&self) -> &'static str {
        match self.login {
            Login::Stored => "log in with docker login, podman login or oras login",
            Login::Connection(_) => "check the Connection's credentials",
            Login::None => "bind the slot docker-pull to a Connection for that registry",
        }
    }

    /// ECR takes no push to a repository that has not been created.
    pub(super) async fn log_in(
        &self,
        reference: &Reference,
        to_push: bool,
    ) -> Result<RegistryAuth> {
        match &self.login {
            Login::Stored => stored(reference.registry()),
            Login::Connection(it) if it.kind() == Some(ConnectionType::Ecr) => {
                let ecr = Ecr::new(it)?;
                if to_push {
                    ecr.create_repository(reference.repository()).await?;
                }
                ecr.login().await
            }
            Login::Connection(it) if !it.anonymous => {
                Ok(RegistryAuth::Basic(it.username.clone(), it.password.0.clone()))
            }
            Login::Connection(_) | Login::None => Ok(RegistryAuth::Anonymous),
        }
    }
}

fn stored(registry: &str) -> Result<RegistryAuth> {
    use CredentialRetrievalError::{
        ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured,
    };
    let key = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    for find in [docker_credential::get_credential, docker_credential::get_podman_credential] {
        match find(key) {
            Ok(DockerCredential::UsernamePassword(user, password)) => {
                return Ok(RegistryAuth::Basic(user, password));
            }
            Ok(DockerCredential::IdentityToken(token)) => {
                return Ok(RegistryAuth::Basic(TOKEN_USER.into(), token));
            }
            Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured) => {}
            // That is how the helpers' protocol says that there is none.
            Err(HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {}
            Err(HelperFailure { helper, stderr, .. }) => {
                bail!("Docker's credential helper {helper} failed: {:.300}", stderr.trim())
            }
            Err(error) => bail!(
                "cannot read Docker's login for {registry}: {error}; see credsStore and credHelpers in its config.json"
            ),
        }
    }
    Ok(RegistryAuth::Anonymous)
}
