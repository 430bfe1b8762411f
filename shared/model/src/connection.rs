//! The Connection: a bucket, a hub or a registry, and the credentials for it.
#![expect(clippy::duplicated_attributes, reason = "clippy misreads kube's printer columns")]

use std::fmt;

use base64::prelude::*;
use k8s_openapi::api::core::v1::Secret;
use kube::{CustomResource, ResourceExt};
use picchu_core::{
    Advice, FieldPath, Lenient, NameSyntax, ObjectId, Redactor, Validation,
    docker_config::{DockerConfig, RegistryLogin},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{image_name::is_repository, path::ModelPath};

/// What is at the other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ConnectionType {
    /// Amazon S3, or a server like it.
    S3,
    /// Google Cloud Storage.
    Gcs,
    /// Azure Blob Storage.
    AzureBlob,
    /// A registry.
    Docker,
    /// Amazon's registry.
    Ecr,
    /// A git repository.
    Git,
    /// Hugging Face's hub, or a mirror of it.
    HuggingFace,
}

impl ConnectionType {
    pub(super) const ADVICE: Advice = "use s3, gcs, azureblob, docker, ecr, git or huggingface";
}

/// Text that `Debug` does not show.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct SecretText(pub String);

impl SecretText {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Debug for SecretText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

/// Where it is, and how to log in.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "legion.legion-platform.org",
    version = "v1alpha1",
    kind = "Connection",
    doc = "A bucket, a hub or a registry that ModelPackagings use.",
    namespaced,
    status = "ConnectionStatus",
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(name = "URI", type_ = "string", json_path = ".spec.uri"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct ConnectionSpec {
    /// s3, gcs, azureblob, docker, ecr, git or huggingface.
    #[serde(rename = "type")]
    kind: Lenient<ConnectionType>,
    /// `s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX`, `CONTAINER/PREFIX`, a registry's `HOST/PREFIX`, or a hub's URL.
    pub uri: String,
    /// The cloud's region.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    region: String,
    /// A registry's user.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub username: String,
    /// A registry's password. Prefer secretRef.
    #[serde(default, skip_serializing_if = "SecretText::is_empty")]
    pub password: SecretText,
    /// An AWS access key's id.
    #[serde(rename = "keyID", default, skip_serializing_if = "SecretText::is_empty")]
    pub key_id: SecretText,
    /// An AWS secret key, a Google service account's JSON, an Azure URL with its SAS token, or a hub's token. Prefer secretRef.
    #[serde(default, skip_serializing_if = "SecretText::is_empty")]
    pub key_secret: SecretText,
    /// A Secret in this namespace, whose keys username, password, keyID and keySecret fill those fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret_ref: Option<SecretReference>,
    /// Use no credentials, for s3, docker or huggingface.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub anonymous: bool,
    /// The URL of the API in place of Amazon's, for s3 or ecr.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub endpoint: String,
    /// Certificate authorities to trust as well, in PEM.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ca: String,
    /// Reach a registry without TLS.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plain_http: bool,
    /// Refused for s3 and gcs.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    role: String,
    /// A git server's SSH key, in base64. Only packagers read it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    public_key: String,
    /// A git branch or tag. Only packagers read it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    reference: String,
    /// For people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    description: String,
    /// For people.
    #[serde(rename = "webUILink", default, skip_serializing_if = "String::is_empty")]
    web_ui_link: String,
    /// ODAHU's guard against deletion. It has no effect.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    vital: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct SecretReference {
    /// The Secret's name.
    name: String,
}

/// What Legion recorded. picchu writes none of it.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionStatus {
    /// A Secret that Legion made.
    secret_name: Option<String>,
    /// A ServiceAccount that Legion made.
    service_account: Option<String>,
}

impl Connection {
    /// The Secret that it names.
    pub fn secret(&self) -> Option<ObjectId> {
        let name = &self
            .spec
            .secret_ref
            .as_ref()
            .filter(|it| NameSyntax::DnsSubdomain.allows(&it.name))?
            .name;
        Some(ObjectId::named::<Secret>(&self.namespace()?, name))
    }
}

impl ConnectionSpec {
    /// Hugging Face's own hub, with no token.
    pub fn public_hub() -> Self {
        let (kind, uri) = (ConnectionType::HuggingFace.into(), "https://huggingface.co".into());
        Self { kind, uri, anonymous: true, ..Self::default() }
    }

    /// `None` if it is mistyped.
    pub fn kind(&self) -> Option<ConnectionType> {
        self.kind.meaning()
    }

    /// The bucket, container or registry, and the path in it.
    pub fn host_and_prefix(&self) -> (&str, &str) {
        let place =
            self.uri.split_once("://").map_or(&*self.uri, |(_, place)| place).trim_end_matches('/');
        place.split_once('/').unwrap_or((place, ""))
    }

    /// For ECR, the default is in the host's name.
    pub fn region(&self) -> Option<&str> {
        let in_host = || self.host_and_prefix().0.split_once(".dkr.ecr.")?.1.split('.').next();
        Some(&*self.region).filter(|it| !it.is_empty()).or_else(in_host)
    }

    /// Teaches `redactor` its secrets.
    pub fn hide_from(&self, redactor: &mut Redactor) {
        let signed = Url::parse(&self.key_secret.0).ok();
        let signature = signed.iter().flat_map(Url::query_pairs).filter(|(name, _)| name == "sig");
        let login =
            (!self.password.is_empty()).then(|| format!("{}:{}", self.username, self.password.0));
        let whole = [&self.password, &self.key_id, &self.key_secret].map(|it| it.0.clone());
        let secrets = signature.map(|(_, it)| it.into_owned()).chain(login).chain(whole);
        // What is part of the address is no secret, and hiding it would spoil an image's name.
        let (host, prefix) = self.host_and_prefix();
        for secret in secrets.filter(|it| !host.contains(it) && !prefix.contains(it)) {
            redactor.hide(&secret.into());
        }
    }

    pub(super) fn without_credentials(self) -> Self {
        Self {
            password: SecretText::default(),
            key_id: SecretText::default(),
            key_secret: SecretText::default(),
            ..self
        }
    }

    /// With the Secret's values in place of the reference to it.
    pub(super) fn filled_from(mut self, secret: &Secret) -> Self {
        let value = |key: &str| {
            Some(String::from_utf8_lossy(&secret.data.as_ref()?.get(key)?.0).into_owned())
        };
        let login = value(".dockerconfigjson")
            .and_then(|it| serde_json::from_str::<DockerConfig>(&it).ok());
        let (server, prefix) = self.host_and_prefix();
        let (user, password) =
            login.and_then(|it| it.login(server, prefix)).map(RegistryLogin::into_basic).unzip();
        for (field, found) in [
            (&mut self.username, value("username").or(user)),
            (&mut self.password.0, value("password").or(password)),
            (&mut self.key_id.0, value("keyID").or(value("AWS_ACCESS_KEY_ID"))),
            (
                &mut self.key_secret.0,
                ["keySecret", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN"].into_iter().find_map(value),
            ),
        ] {
            // A value from a file or from echo ends in a line break.
            found.inspect(|it| it.trim_end_matches(['\r', '\n']).clone_into(field));
        }
        Self { secret_ref: None, ..self }
    }

    /// No message repeats a credential, or a URL that may hold one.
    pub(super) fn check(&self) -> Validation {
        let (mut findings, spec) = (Validation::default(), FieldPath::Root("spec"));
        let Some(kind) = self.kind() else {
            findings.invalid(spec.field("type"), self.kind.as_str(), ConnectionType::ADVICE);
            return findings;
        };
        if let Err(form) = self.check_uri(kind) {
            let shown = if self.uri.contains(['@', '?']) { "(hidden)" } else { &self.uri };
            findings.invalid(spec.field("uri"), shown, format_args!("use {form}"));
        }
        if !self.endpoint.is_empty() && plain_url(&self.endpoint).is_none() {
            findings.refuse(
                spec.field("endpoint"),
                "Invalid value: use https://HOST[:PORT], with no credentials or query",
            );
        }
        let needs_region = kind == ConnectionType::Ecr
            || kind == ConnectionType::Gcs
            || (kind == ConnectionType::S3 && self.endpoint.is_empty());
        let region = self.region().unwrap_or_default();
        if (needs_region || !region.is_empty()) && !NameSyntax::LabelName.allows(region) {
            findings.invalid(spec.field("region"), region, "use a region such as eu-west-1");
        }
        if !self.role.is_empty() && matches!(kind, ConnectionType::S3 | ConnectionType::Gcs) {
            findings.refuse(spec.field("role"), "Forbidden: no role is assumed; give a key");
        }
        match &self.secret_ref {
            Some(it) => drop(findings.name(
                spec.field("secretRef").field("name"),
                &it.name,
                NameSyntax::DnsSubdomain,
                "a Secret's name",
            )),
            None => self.check_credentials(&mut findings, spec, kind),
        }
        self.warn_of_idle_fields(&mut findings, spec, kind);
        findings
    }

    fn check_uri(&self, kind: ConnectionType) -> Result<(), Advice> {
        let ((host, prefix), scheme) =
            (self.host_and_prefix(), self.uri.split_once("://").map(|(it, _)| it));
        let is_host = !host.is_empty()
            && host.chars().all(|it| it.is_ascii_alphanumeric() || "._-:[]".contains(it));
        let is_bucket = is_host && ModelPath::parse(prefix).is_ok() && !prefix.contains('?');
        let is_registry =
            is_host && scheme.is_none() && (prefix.is_empty() || is_repository(prefix));
        let (is_valid, form) = match kind {
            ConnectionType::S3 => (is_bucket && scheme == Some("s3"), "s3://BUCKET[/PREFIX]"),
            ConnectionType::Gcs => (is_bucket && scheme == Some("gs"), "gs://BUCKET[/PREFIX]"),
            ConnectionType::AzureBlob => {
                (is_bucket && scheme.is_none(), "CONTAINER[/PREFIX], with no scheme")
            }
            ConnectionType::Docker => {
                (is_registry, "HOST[/PREFIX], in lower case and with no scheme")
            }
            ConnectionType::Ecr => (is_registry, "ACCOUNT.dkr.ecr.REGION.amazonaws.com[/PREFIX]"),
            ConnectionType::Git => (!self.uri.is_empty(), "the repository's address"),
            ConnectionType::HuggingFace => {
                (plain_url(&self.uri).is_some(), "https://huggingface.co, or the URL of a mirror")
            }
        };
        is_valid.then_some(()).ok_or(form)
    }

    fn check_credentials(
        &self,
        findings: &mut Validation,
        spec: FieldPath<'_>,
        kind: ConnectionType,
    ) {
        let key = ("keySecret", &self.key_secret.0);
        let required = match kind {
            ConnectionType::S3 | ConnectionType::Docker | ConnectionType::HuggingFace
                if self.anonymous =>
            {
                vec![]
            }
            ConnectionType::S3 | ConnectionType::Ecr => vec![("keyID", &self.key_id.0), key],
            ConnectionType::Gcs | ConnectionType::AzureBlob | ConnectionType::HuggingFace => {
                vec![key]
            }
            ConnectionType::Docker => {
                vec![("username", &self.username), ("password", &self.password.0)]
            }
            ConnectionType::Git => vec![],
        };
        for (field, _) in required.into_iter().filter(|(_, value)| value.is_empty()) {
            findings.refuse(
                spec.field(field),
                "Required value: give it here, or under that key of the Secret in secretRef",
            );
        }
        let is_signed = Url::parse(key.1).is_ok_and(|url| url.has_host() && url.query().is_some());
        if kind == ConnectionType::AzureBlob && !key.1.is_empty() && !is_signed {
            findings.refuse(
                spec.field(key.0),
                "Invalid value: use https://ACCOUNT.blob.core.windows.net/?SAS-TOKEN",
            );
        }
        for (field, value) in [key, ("publicKey", &self.public_key)] {
            if kind == ConnectionType::Git && BASE64_STANDARD.decode(value.trim()).is_err() {
                findings.refuse(spec.field(field), "Invalid value: use base64");
            }
        }
    }

    fn warn_of_idle_fields(
        &self,
        findings: &mut Validation,
        spec: FieldPath<'_>,
        kind: ConnectionType,
    ) {
        use ConnectionType::{Docker, Ecr, HuggingFace, S3};
        for (field, is_set, users) in [
            ("endpoint", !self.endpoint.is_empty(), &[S3, Ecr][..]),
            ("anonymous", self.anonymous, &[S3, Docker, HuggingFace]),
            ("plainHttp", self.plain_http, &[Docker, Ecr]),
            ("vital", self.vital, &[]),
        ] {
            if is_set && !users.contains(&kind) {
                findings.warn(
                    spec.field(field),
                    format_args!("kept, but it has no effect on this {kind} Connection"),
                );
            }
        }
    }
}

/// `None` unless it is HTTP or HTTPS, with no credentials and no query.
pub fn plain_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && url.query().is_none()
    })
}
