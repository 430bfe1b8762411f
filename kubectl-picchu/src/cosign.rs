//! Telling cosign how picchu reaches a registry, and reading its answer.

use std::{collections::BTreeMap, fs, io, path::Path};

use base64::prelude::*;
use picchu::docker_config::RegistryLogin;
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

pub(crate) struct RegistryFlags<'a> {
    /// `HOST[:PORT]`
    pub server: &'a str,
    pub login: Option<RegistryLogin>,
    pub plain_http: bool,
    /// In PEM.
    pub authorities: &'a str,
}

impl RegistryFlags<'_> {
    /// The login goes through a file in `folder`, which must be private: arguments are public.
    pub(crate) fn add_to(self, command: &mut Command, folder: &Path) -> io::Result<()> {
        let entry = self.login.map(|login| match login {
            RegistryLogin::Basic(user, password) => {
                json!({ "auth": BASE64_STANDARD.encode(format!("{user}:{password}")) })
            }
            RegistryLogin::IdentityToken(token) => json!({ "identitytoken": token }),
        });
        let key =
            if self.server == "docker.io" { "https://index.docker.io/v1/" } else { self.server };
        let auths = BTreeMap::from_iter(entry.map(|it| (key, it)));
        fs::write(folder.join("config.json"), json!({ "auths": auths }).to_string())?;
        command
            .env("DOCKER_CONFIG", folder)
            .args(self.plain_http.then_some("--allow-http-registry"));
        if !self.authorities.is_empty() {
            fs::write(folder.join("authorities"), self.authorities)?;
            command.arg("--registry-cacert").arg(folder.join("authorities"));
        }
        Ok(())
    }
}

/// One thing that the key has signed.
#[derive(Deserialize)]
struct Verified {
    critical: Claim,
}

#[derive(Deserialize)]
struct Claim {
    r#type: String,
}

/// Reads what `cosign verify --output=json` has printed. cosign 3.0 also accepts any attestation,
/// such as that of a failed scan. The type of an attestation is a URI.
pub(crate) fn has_signature(printed: &[u8]) -> bool {
    let all: Vec<Verified> = serde_json::from_slice(printed).unwrap_or_default();
    let mut types = all.iter().map(|it| &it.critical.r#type);
    types.any(|it| it == "https://sigstore.dev/cosign/sign/v1" || !it.contains(':'))
}
