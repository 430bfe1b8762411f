//! A control plane with picchu installed.

use std::{
    env,
    ffi::{OsStr, OsString},
    ops::Deref,
};

use anyhow::{Result, ensure};

use crate::{ControlPlane, Webhook, free_port, program::folders, wait_for};

/// A control plane, and a webhook that holds exactly the shipped ServiceAccount's rights.
pub struct Lab {
    /// The webhook.
    pub webhook: Webhook,
    /// The control plane.
    pub plane: ControlPlane,
}

impl Lab {
    /// Starts a control plane and runs `kubectl picchu install` against it.
    pub fn start() -> Result<Self> {
        Self::with_webhook("picchu-webhook")
    }

    /// The same, with another build of the webhook.
    pub fn with_webhook(program: impl AsRef<OsStr>) -> Result<Self> {
        let (plane, port) = (ControlPlane::start()?, free_port()?);
        // The install waits for the webhook, which needs the ServiceAccount that the install makes.
        let install = plane
            .kubectl(&format!("picchu install --webhook-url https://127.0.0.1:{port} --ca-file"));
        let mut install = install.arg(plane.authority.file()).start(plane.file("install.log"))?;
        install
            .wait_until(|| plane.kubectl("get clusterrolebinding picchu-webhook").ok().map(drop))?;
        let token = wait_for("a token", || {
            plane.kubectl("create token picchu-webhook -n picchu-system --duration 24h").ok()
        })?;
        let kubeconfig = plane.write_kubeconfig("webhook-kubeconfig", &token)?;
        let webhook = Webhook::start(program, &plane.authority, port, Some(&kubeconfig))?;
        ensure!(install.finish()? == Some(0), "the install failed:\n{}", install.log());
        Ok(Self { webhook, plane })
    }

    /// What to put before `PATH` for a shell to find kubectl, helm and this build's plugin.
    pub fn path() -> Result<OsString> {
        Ok(env::join_paths(folders().into_iter().take(3))?)
    }
}

impl Deref for Lab {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}
