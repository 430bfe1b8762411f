//! A real OCI registry, in plain HTTP.

use std::{fs, net::TcpStream, path::Path};

use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;

use crate::{Daemon, Helm, USER, free_port, program};

/// [`crate::PASSWORD`] in bcrypt, which is all that the registry reads.
const HASH: &str = "$2b$04$daWRGdXn0JiSPvq1FA9Lu.ZuaHHcXmFLnED51JSXSmNQKHaBiCy42";

/// Two servers over one store: one is open, and one wants [`USER`] and [`crate::PASSWORD`].
pub struct Registry {
    _daemons: Vec<Daemon>,
    folder: TempDir,
    /// The open one's `HOST:PORT`.
    pub open: String,
    /// The other's.
    pub private: String,
}

impl Registry {
    /// Starts an empty one.
    pub fn start() -> Result<Self> {
        Self::start_at("127.0.0.1")
    }

    /// The same, at another address of this machine.
    pub fn start_at(host: &str) -> Result<Self> {
        let folder = TempDir::with_prefix("picchu-registry-")?;
        fs::write(folder.path().join("users"), format!("{USER}:{HASH}\n"))?;
        let (open, private) =
            (format!("{host}:{}", free_port()?), format!("{host}:{}", free_port()?));
        let mut daemons = vec![];
        for (name, address) in [("open", &open), ("private", &private)] {
            let storage = json!({ "filesystem": { "rootdirectory": folder.path().join("store") } });
            let mut config =
                json!({ "version": "0.1", "storage": storage, "http": { "addr": address } });
            if name == "private" {
                config["auth"] = json!({ "htpasswd": { "realm": "test", "path": "users" } });
            }
            fs::write(folder.path().join(name), config.to_string())?;
            let server = program("docker-registry", &format!("serve {name}")).within(&folder);
            let mut daemon = server.start(folder.path().join(format!("{name}.log")))?;
            daemon.wait_until(|| Ok(TcpStream::connect(address).map(drop)?))?;
            daemons.push(daemon);
        }
        Ok(Self { _daemons: daemons, folder, open, private })
    }

    /// Pushes a chart's archive under `/charts`.
    pub fn push_chart(&self, archive: &Path) -> Result<()> {
        let push = Helm::Four
            .call("push --plain-http")
            .arg(archive)
            .arg(format!("oci://{}/charts", self.open));
        push.env("HOME", self.folder.path()).ok().map(drop)
    }
}
