//! Which hub to ask, and as whom:
//! <https://huggingface.co/docs/huggingface_hub/package_reference/environment_variables>.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use picchu::{
    model::{ConnectionSpec, plain_url},
    stated,
};
use url::Url;

pub(in crate::model) struct HubAccess {
    pub(super) endpoint: Url,
    pub(super) token: Option<String>,
    /// In PEM.
    pub(super) authorities: String,
    /// The folder in which Hugging Face's tools keep their downloads.
    pub(super) cache: Option<PathBuf>,
    /// How to give a token.
    pub(super) advice: &'static str,
    /// Is told of a long wait.
    pub(super) notify: fn(&str),
}

impl HubAccess {
    pub(in crate::model) fn of_environment(notify: fn(&str)) -> Result<Self> {
        ensure!(
            !is_set("HF_HUB_OFFLINE"),
            "HF_HUB_OFFLINE is set; unset it, or name the model's folder in the cache with --follow-links"
        );
        let caches = folder("XDG_CACHE_HOME").or(env::home_dir().map(|it| it.join(".cache")));
        let home = folder("HF_HOME").or(caches.map(|it| it.join("huggingface")));
        let in_home = |name| home.as_ref().map(|it| it.join(name));
        let stored = || {
            stated(fs::read_to_string(folder("HF_TOKEN_PATH").or(in_home("token"))?).ok()?.trim())
        };
        let endpoint = variable("HF_ENDPOINT").unwrap_or(ConnectionSpec::public_hub().uri);
        Ok(Self {
            endpoint: parse_endpoint(&endpoint).context("HF_ENDPOINT")?,
            token: variable("HF_TOKEN")
                .or(variable("HUGGING_FACE_HUB_TOKEN"))
                .or_else(stored)
                .filter(|_| !is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
            authorities: String::new(),
            cache: folder("HF_HUB_CACHE").or(folder("HUGGINGFACE_HUB_CACHE")).or(in_home("hub")),
            advice: "in HF_TOKEN, or with hf auth login",
            notify,
        })
    }

    /// Nothing of the machine's own is used.
    pub(in crate::model) fn of_connection(
        connection: &ConnectionSpec,
        notify: fn(&str),
    ) -> Result<Self> {
        Ok(Self {
            endpoint: parse_endpoint(&connection.uri)?,
            token: stated(connection.key_secret.0.trim()).filter(|_| !connection.anonymous),
            authorities: connection.ca.clone(),
            cache: None,
            advice: "in a huggingface Connection, and name that in spec.outputConnection",
            notify,
        })
    }
}

fn variable(name: &str) -> Option<String> {
    stated(env::var(name).ok()?.trim())
}

fn is_set(name: &str) -> bool {
    variable(name).is_some_and(|it| matches!(&*it.to_lowercase(), "1" | "on" | "yes" | "true"))
}

/// Hugging Face's tools expand a tilde, which a shell leaves in a quoted value.
fn folder(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(variable(name)?);
    path.strip_prefix("~").map_or(Some(path.clone()), |rest| Some(env::home_dir()?.join(rest)))
}

/// The text is not repeated, since it may hold a password.
fn parse_endpoint(text: &str) -> Result<Url> {
    plain_url(text).context("use https://HOST[:PORT][/PATH], with no credentials or query")
}
