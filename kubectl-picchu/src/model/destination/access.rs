//! How to reach a registry, and log in to it.

use std::{env, fs, path::PathBuf};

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
            Login::Stored => {
                // A helper may wait for a passphrase, and Ctrl-C must still be heard.
                let registry = reference.registry().to_owned();
                tokio::task::spawn_blocking(move || stored(&registry)).await?
            }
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

/// Where Docker keeps its logins, and then where Podman does.
fn login_files() -> impl Iterator<Item = PathBuf> {
    let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let at_home = |name, default| variable(name).or_else(|| Some(env::home_dir()?.join(default)));
    let files = [
        at_home("DOCKER_CONFIG", ".docker").map(|it| it.join("config.json")),
        variable("REGISTRY_AUTH_FILE"),
        variable("XDG_RUNTIME_DIR").map(|it| it.join("containers/auth.json")),
        at_home("XDG_CONFIG_HOME", ".config").map(|it| it.join("containers/auth.json")),
    ];
    files.into_iter().flatten()
}

fn stored(registry: &str) -> Result<RegistryAuth> {
    use CredentialRetrievalError::{ConfigReadError, HelperFailure, NoCredentialConfigured};
    let key = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    for path in login_files() {
        let (Ok(config), path) = (fs::read(&path), path.display()) else { continue };
        match docker_credential::get_credential_from_reader(&*config, key) {
            Ok(DockerCredential::UsernamePassword(user, password)) => {
                return Ok(RegistryAuth::Basic(user, password));
            }
            Ok(DockerCredential::IdentityToken(token)) => {
                return Ok(RegistryAuth::Basic(TOKEN_USER.into(), token));
            }
            Err(NoCredentialConfigured) => {}
            Err(ConfigReadError) if config.trim_ascii().is_empty() => {}
            Err(ConfigReadError) => bail!(
                "{path} is not plain JSON; remove any byte order mark, comment or trailing comma"
            ),
            // That is how the helpers' protocol says that there is none.
            Err(HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {}
            Err(HelperFailure { helper, stdout, stderr }) => {
                let said = if stderr.trim().is_empty() { stdout } else { stderr };
                bail!("Docker's credential helper {helper} failed: {:.300}", said.trim())
            }
            Err(error) => bail!(
                "cannot read the login for {registry}: {error}; see auths, credsStore and credHelpers in {path}"
            ),
        }
    }
    Ok(RegistryAuth::Anonymous)
}
