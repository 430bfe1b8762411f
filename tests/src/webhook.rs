//! The webhook's binary, with its certificate mounted the way that the kubelet does it.

use std::{
    ffi::OsStr,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::{Answer, Authority, Daemon, Https, KeyKind, free_port, program};

/// A running `picchu-webhook`.
pub struct Webhook {
    /// Its process.
    pub daemon: Daemon,
    /// Its admission port.
    pub port: u16,
    admin_port: u16,
    ca: PathBuf,
    volume: TempDir,
}

impl Webhook {
    /// Starts this build's webhook with no cluster.
    pub fn alone(authority: &Authority) -> Result<Self> {
        Self::start("picchu-webhook", authority, free_port()?, None)
    }

    /// Starts `binary`, and waits until it is ready.
    pub fn start(
        binary: impl AsRef<OsStr>,
        authority: &Authority,
        port: u16,
        kubeconfig: Option<&Path>,
    ) -> Result<Self> {
        let (volume, admin_port) = (TempDir::with_prefix("picchu-webhook-")?, free_port()?);
        publish(volume.path(), |folder| authority.issue(KeyKind::SHIPPED, folder))?;
        for name in ["tls.crt", "tls.key"] {
            symlink(Path::new("..data").join(name), volume.path().join(name))?;
        }
        let words = format!(
            "--listen 127.0.0.1:{port} --admin-listen 127.0.0.1:{admin_port} \
             --tls-cert tls.crt --tls-key tls.key"
        );
        let mut call = program(binary, &words).within(&volume);
        if let Some(kubeconfig) = kubeconfig {
            call = call.arg("--kubeconfig").arg(kubeconfig);
        }
        let mut daemon = call.start(volume.path().join("log"))?;
        daemon.wait_until(|| {
            let ready = Answer::get(admin_port, "/readyz")?;
            ensure!(ready.status == 200, "{ready:?}");
            Ok(())
        })?;
        Ok(Self { daemon, port, admin_port, ca: authority.file(), volume })
    }

    /// A new connection to its admission port.
    pub fn connect(&self) -> Result<Https> {
        Https::connect(self.port, &self.ca)
    }

    /// Fetches a path from its admin port.
    pub fn admin(&self, path: &str) -> Result<Answer> {
        Answer::get(self.admin_port, path)
    }

    /// Swaps in the files that `fill` writes, and gives the path of the certificate.
    pub fn swap(&self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        publish(self.volume.path(), fill)?;
        Ok(self.volume.path().join("tls.crt"))
    }
}

/// Fills a new folder, renames a link to it over `..data`, and removes the old folder.
fn publish(volume: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let (current, next) = (volume.join("..data"), volume.join("..data_tmp"));
    let old = fs::read_link(&current).ok();
    let folder = TempDir::with_prefix_in("..", volume)?.keep();
    fill(&folder)?;
    symlink(folder, &next)?;
    fs::rename(next, current)?;
    Ok(old.map_or(Ok(()), fs::remove_dir_all)?)
}
