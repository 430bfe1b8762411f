//! A real S3 server: SeaweedFS.

use std::fs;

use anyhow::Result;
use object_store::{ObjectStoreExt, RetryConfig, aws::AmazonS3Builder, path::Path};
use serde_json::json;
use tempfile::TempDir;

use crate::{Call, Daemon, free_port, program};

/// The one access key's id.
pub const KEY_ID: &str = "AKIATESTKEY4711";
/// Its secret.
pub const KEY_SECRET: &str = "s3cret-key-0815";

/// It has the bucket `models`.
pub struct Storage {
    _daemon: Daemon,
    _folder: TempDir,
    /// Its URL.
    pub endpoint: String,
}

impl Storage {
    /// Starts one at an address of this machine.
    pub fn start_at(host: &str) -> Result<Self> {
        let (folder, port) = (TempDir::with_prefix("picchu-storage-")?, free_port()?);
        let identity = json!({ "name": "test", "credentials": [{ "accessKey": KEY_ID, "secretKey": KEY_SECRET }], "actions": ["Admin"] });
        fs::write(folder.path().join("s3.json"), json!({ "identities": [identity] }).to_string())?;
        let mut server = program(
            "weed",
            &format!(
                "server -dir . -ip {host} -s3 -s3.config s3.json -s3.port {port} -s3.port.iceberg 0"
            ),
        )
        .arg("-master.telemetry=false")
        .arg("-master.volumeSizeLimitMB=64")
        .arg("-volume.max=20");
        for flag in [
            "master.port",
            "master.port.grpc",
            "volume.port",
            "volume.port.grpc",
            "filer.port",
            "filer.port.grpc",
            "s3.port.grpc",
        ] {
            server = server.arg(format!("-{flag}={}", free_port()?));
        }
        let (mut daemon, endpoint) = (
            server.within(&folder).start(folder.path().join("weed.log"))?,
            format!("http://{host}:{port}"),
        );
        daemon.wait_until(|| put(&endpoint, "ready", b"yes"))?;
        Ok(Self { _daemon: daemon, _folder: folder, endpoint })
    }

    /// Stores an object.
    pub fn put(&self, key: &str, content: &[u8]) -> Result<()> {
        put(&self.endpoint, key, content)
    }

    /// Gives a call the variables with which AWS's tools would reach it.
    pub fn reached_by(&self, call: Call) -> Call {
        call.env("AWS_ENDPOINT_URL", &self.endpoint)
            .env("AWS_ACCESS_KEY_ID", KEY_ID)
            .env("AWS_SECRET_ACCESS_KEY", KEY_SECRET)
    }
}

fn put(endpoint: &str, key: &str, content: &[u8]) -> Result<()> {
    let store = AmazonS3Builder::new()
        .with_endpoint(endpoint)
        .with_allow_http(true)
        .with_bucket_name("models");
    let once = RetryConfig { max_retries: 0, ..RetryConfig::default() };
    let store = store
        .with_access_key_id(KEY_ID)
        .with_secret_access_key(KEY_SECRET)
        .with_retry(once)
        .build()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(store.put(&Path::parse(key)?, content.to_vec().into()))?;
    Ok(())
}
