//! Filling a cluster with thousands of nodes and pods, which kubectl would send one by one.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Client,
    api::{Patch, PatchParams, PostParams},
    core::Request,
};
use serde_json::{Value, json};

use crate::{Api, ControlPlane};

const AT_ONCE: usize = 16;

impl ControlPlane {
    /// Creates Nodes, and Pods in the namespace `default`, each with the status that it states.
    pub fn create_all(&self, objects: impl Iterator<Item = Value>) -> Result<()> {
        let Api { client, runtime } = Api::of(self)?;
        let creates = stream::iter(objects).map(|object| create(&client, object));
        runtime.block_on(creates.buffer_unordered(AT_ONCE).try_collect())
    }
}

async fn create(client: &Client, object: Value) -> Result<()> {
    let is_pod = object["kind"] == "Pod";
    let endpoint =
        Request::new(if is_pod { "/api/v1/namespaces/default/pods" } else { "/api/v1/nodes" });
    let created = client
        .request_text(endpoint.create(&PostParams::default(), object.to_string().into())?)
        .await;
    created.with_context(|| object.to_string())?;
    // A Node is created with its status, and a Pod is not.
    if let (true, Some(status), Some(name)) =
        (is_pod, object.get("status"), object["metadata"]["name"].as_str())
    {
        let patch = Patch::Merge(json!({ "status": status }));
        let patched = client
            .request_text(endpoint.patch_subresource(
                "status",
                name,
                &PatchParams::default(),
                &patch,
            )?)
            .await;
        patched.with_context(|| object.to_string())?;
    }
    Ok(())
}
