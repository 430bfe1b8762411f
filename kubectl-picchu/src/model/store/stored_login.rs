//! The login that Docker, Podman or oras has on this machine.

use std::{
    env, fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use picchu::docker_config::{DockerConfig, LoginSource, RegistryLogin};
use serde::Deserialize;

/// See <https://github.com/docker/docker-credential-helpers>.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    username: String,
    secret: String,
}

/// Those that a variable names, then Docker's, then Podman's.
fn files() -> impl Iterator<Item = PathBuf> {
    let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let (docker, home) = (variable("DOCKER_CONFIG"), env::home_dir());
    let settings = variable("XDG_CONFIG_HOME").or(home.as_ref().map(|it| it.join(".config")));
    let files = [
        docker.as_ref().map(|it| it.join("config.json")),
        variable("REGISTRY_AUTH_FILE"),
        home.filter(|_| docker.is_none()).map(|it| it.join(".docker/config.json")),
        variable("XDG_RUNTIME_DIR").map(|it| it.join("containers/auth.json")),
        settings.map(|it| it.join("containers/auth.json")),
    ];
    files.into_iter().flatten()
}

/// It blocks. A helper that fails is an error only if nothing else has a login.
pub(super) fn find(server: &str, repository: &str) -> Result<Option<RegistryLogin>> {
    let mut failure = None;
    for path in files() {
        let Some(bytes) = fs::read(&path).ok().filter(|it| !it.trim_ascii().is_empty()) else {
            continue;
        };
        let config: DockerConfig = serde_json::from_slice(&bytes).ok().with_context(|| {
            let path = path.display();
            format!(
                "{path} is not plain JSON; remove any byte order mark, comment or trailing comma"
            )
        })?;
        for source in config.sources(server, repository) {
            match source {
                LoginSource::Stored(login) => return Ok(Some(login)),
                LoginSource::Helper { program, server } => match ask_helper(program, server) {
                    Ok(None) => {}
                    Ok(login) => return Ok(login),
                    Err(error) => failure = failure.or(Some(error.context(format!(
                        "cannot get the login for {server}; see credsStore and credHelpers in {}",
                        path.display()
                    )))),
                },
            }
        }
    }
    failure.map_or(Ok(None), Err)
}

fn ask_helper(name: &str, server: &str) -> Result<Option<RegistryLogin>> {
    let program = format!("docker-credential-{name}");
    let run = || {
        let mut helper = Command::new(&program);
        helper.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut helper = helper.spawn()?;
        // One that does not read it says why, or has no need to.
        let _ = helper.stdin.take().map(|mut input| input.write_all(server.as_bytes()));
        helper.wait_with_output()
    };
    let output = run().with_context(|| format!("cannot run {program}"))?;
    let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    if !output.status.success() {
        // That is how the helpers' protocol says that there is none.
        if out.contains("credentials not found") {
            return Ok(None);
        }
        bail!("{program} failed: {:.300}", if err.trim().is_empty() { out } else { err }.trim());
    }
    let answer =
        serde_json::from_str(&out).ok().with_context(|| format!("{program} gave no login"));
    let HelperAnswer { username, secret } = answer?;
    Ok(match &*username {
        _ if secret.is_empty() => None,
        "<token>" => Some(RegistryLogin::IdentityToken(secret)),
        _ => Some(RegistryLogin::Basic(username, secret)),
    })
}
