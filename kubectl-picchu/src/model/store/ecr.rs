//! The two calls that Amazon's registry needs before a push:
//! <https://docs.aws.amazon.com/AmazonECR/latest/APIReference/API_Operations.html>.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::*;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use picchu::{ReadError, docker_config::RegistryLogin, model::ConnectionSpec};
use picchu_engine::{Refusal, RequestError};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use crate::download;

const LARGEST_ANSWER: u64 = 1 << 20;

pub(super) struct Ecr {
    client: reqwest::Client,
    endpoint: Url,
    region: String,
    account: String,
    key: AwsCredential,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EcrErrorBody {
    #[serde(rename = "__type")]
    kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EcrTokens {
    authorization_data: Vec<EcrToken>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EcrToken {
    authorization_token: String,
}

impl Ecr {
    pub(super) fn new(connection: &ConnectionSpec) -> Result<Self> {
        let (region, (host, _)) =
            (connection.region().unwrap_or_default(), connection.host_and_prefix());
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let default = format!("https://api.ecr.{region}.{domain}");
        let client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(download::AGENT)
            .timeout(Duration::from_mins(1))
            .tls_certs_merge(reqwest::Certificate::from_pem_bundle(connection.ca.as_bytes())?);
        Ok(Self {
            client: client.build()?,
            endpoint: if connection.endpoint.is_empty() { &default } else { &connection.endpoint }
                .parse()?,
            region: region.into(),
            account: host.split_once(".dkr.ecr.").map_or("", |(account, _)| account).into(),
            key: AwsCredential {
                key_id: connection.key_id.0.clone(),
                secret_key: connection.key_secret.0.clone(),
                token: None,
            },
        })
    }

    /// The inner error is ECR's name for its refusal.
    async fn call<T: DeserializeOwned>(
        &self,
        action: &str,
        body: &Value,
    ) -> Result<Result<T, ReadError>> {
        let mut request = http::Request::post(self.endpoint.as_str())
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", format!("AmazonEC2ContainerRegistry_V20150921.{action}"))
            .body(body.to_string().into())?;
        AwsAuthorizer::new(&self.key, "ecr", &self.region).try_authorize(&mut request, None)?;
        let request = self
            .client
            .post(self.endpoint.clone())
            .headers(request.headers().clone())
            .body(body.to_string());
        let response = request
            .send()
            .await
            .map_err(|error| anyhow!("cannot reach ECR: {}", RequestError::root_cause(&error)))?;
        let status = response.status();
        let answer = download::collect(response.bytes_stream(), LARGEST_ANSWER).await?;
        if status.is_success() {
            return serde_json::from_slice(&answer)
                .map(Ok)
                .ok()
                .with_context(|| format!("ECR's answer to {action} cannot be read"));
        }
        let EcrErrorBody { kind } = serde_json::from_slice(&answer).unwrap_or_default();
        Ok(Err(ReadError::new(format!("{status} {kind:.100}"))))
    }

    /// Keys that may push need not be allowed to create, so a refusal is left for the push to show.
    pub(super) async fn create_repository(&self, name: &str) -> Result<()> {
        let mut body = json!({ "repositoryName": name });
        if !self.account.is_empty() {
            body["registryId"] = json!(self.account);
        }
        self.call::<Value>("CreateRepository", &body).await.map(drop)
    }

    pub(super) async fn login(&self) -> Result<RegistryLogin> {
        let tokens: EcrTokens = match self.call("GetAuthorizationToken", &json!({})).await? {
            Ok(tokens) => tokens,
            Err(why) => bail!(Refusal(format!(
                "ECR gave no token: {why}; check the Connection's keys and their rights"
            ))),
        };
        let login = tokens.authorization_data.first().and_then(|it| {
            String::from_utf8(BASE64_STANDARD.decode(&it.authorization_token).ok()?).ok()
        });
        let (user, password) = login
            .as_deref()
            .and_then(|it| it.split_once(':'))
            .context("ECR's token cannot be read")?;
        Ok(RegistryLogin::Basic(user.into(), password.into()))
    }
}
