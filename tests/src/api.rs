//! Single requests to a control plane, for what is too brief to be timed through kubectl.

use anyhow::Result;
use axum::http::Request;
use kube::{Client, Config, config::Kubeconfig};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::ControlPlane;

/// An administrator's connection.
pub struct Api {
    pub(crate) client: Client,
    pub(crate) runtime: Runtime,
}

impl Api {
    /// It makes no request yet.
    pub fn of(plane: &ControlPlane) -> Result<Self> {
        let config = Config::try_from(Kubeconfig::read_from(plane.file("kubeconfig"))?)?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Self { client: runtime.block_on(async { Client::try_from(config) })?, runtime })
    }

    /// The object or the list at `path`.
    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(self.runtime.block_on(self.client.request(Request::get(path).body(vec![])?))?)
    }

    /// Server-side apply of the object at `path`.
    pub fn apply(&self, path: &str, object: &Value) -> Result<()> {
        let request = Request::patch(format!("{path}?fieldManager=tests&force=true"))
            .header("content-type", "application/apply-patch+yaml")
            .body(object.to_string().into())?;
        Ok(self.runtime.block_on(self.client.request_text(request)).map(drop)?)
    }
}
