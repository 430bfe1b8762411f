//! Declaring pods ready on a control plane that has no node.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    thread,
    time::Duration,
};

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use serde_json::json;

use crate::ControlPlane;

type Limits = Mutex<HashMap<String, usize>>;

/// Writes the one thing that a rollout needs of a kubelet: that a pod is ready. The pods, and all
/// that counts them, are the real controllers' work. It stops when dropped.
pub struct Readiness(Arc<Limits>);

impl Readiness {
    /// Starts declaring every pod of `plane` ready.
    pub fn start(plane: &ControlPlane) -> Result<Self> {
        let crate::Api { client, runtime } = crate::Api::of(plane)?;
        let limits = Arc::default();
        let watched = Arc::downgrade(&limits);
        thread::spawn(move || runtime.block_on(work(client, watched)));
        Ok(Self(limits))
    }

    /// From now on, makes no more than `count` pods of `tag` ready in a namespace.
    pub fn limit(&self, tag: &str, count: usize) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(tag.into(), count);
    }
}

async fn work(client: Client, limits: Weak<Limits>) {
    while let Some(limits) =
        limits.upgrade().map(|it| it.lock().unwrap_or_else(PoisonError::into_inner).clone())
    {
        // A test may have stopped the API server, or a pod may have just gone.
        let _ = tokio::time::timeout(Duration::from_secs(10), round(&client, &limits)).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn round(client: &Client, limits: &HashMap<String, usize>) -> Result<()> {
    // Only a limit needs the pods that run already, which may be thousands.
    let pending = ListParams::default().fields("status.phase!=Running").match_any();
    let wanted = if limits.is_empty() { pending } else { ListParams::default() };
    let mut pods = Api::<Pod>::all(client.clone()).list(&wanted).await?.items;
    let running =
        |pod: &Pod| pod.status.as_ref().is_some_and(|it| it.phase.as_deref() == Some("Running"));
    pods.sort_by_key(|pod| !running(pod));
    let mut counts = HashMap::new();
    for pod in pods {
        let tag = pod.labels().get(picchu::keys::TAG).cloned().unwrap_or_default();
        let (limit, namespace) = (limits.get(&tag).copied(), pod.namespace().unwrap_or_default());
        let count = counts.entry((namespace.clone(), tag)).or_insert(0);
        *count += 1;
        if !running(&pod) && limit.is_none_or(|limit| *count <= limit) {
            let status = json!({ "status": { "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] } });
            let pods = Api::<Pod>::namespaced(client.clone(), &namespace);
            pods.patch_status(&pod.name_any(), &PatchParams::default(), &Patch::Merge(status))
                .await?;
        }
    }
    Ok(())
}
