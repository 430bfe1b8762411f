//! A real SSH server, which lets one key in as the current user.

use std::{fs, net::TcpStream, path::Path};

use anyhow::Result;
use tempfile::TempDir;

use crate::{Daemon, PASSWORD, free_port, program, root};

/// A running sshd.
pub struct Sshd {
    _daemon: Daemon,
    _folder: TempDir,
    address: String,
    /// The private key that it accepts. Its passphrase is [`PASSWORD`].
    pub key: String,
    /// Its own key, as a line of `known_hosts`.
    pub known_host: String,
}

impl Sshd {
    /// Starts one. As root, it needs the user `sshd` and the folder `/var/empty`.
    pub fn start() -> Result<Self> {
        let (folder, port) = (TempDir::with_prefix("picchu-sshd-")?, free_port()?);
        for (name, passphrase) in [("host", ""), ("user", PASSWORD)] {
            let words = format!("-q -t ed25519 -a 1 -f {name} -N");
            program("ssh-keygen", &words).arg(passphrase).within(&folder).ok()?;
        }
        let home = folder.path().display();
        let words = format!(
            "-D -e -f /dev/null -p {port} -h {home}/host -o ListenAddress=127.0.0.1 -o PidFile=none \
             -o AuthorizedKeysFile={home}/user.pub -o StrictModes=no -o PerSourcePenalties=no"
        );
        let server = program(root().join(".tools/charts/bin/sshd"), &words);
        let mut daemon = server.start(folder.path().join("log"))?;
        daemon.wait_until(|| Ok(TcpStream::connect(("127.0.0.1", port)).map(drop)?))?;
        let read = |name| fs::read_to_string(folder.path().join(name));
        Ok(Self {
            address: format!("{}@127.0.0.1:{port}", program("id", "-un").ok()?.trim()),
            key: read("user")?,
            known_host: format!("[127.0.0.1]:{port} {}", read("host.pub")?),
            _daemon: daemon,
            _folder: folder,
        })
    }

    /// The URL of a folder on this machine.
    pub fn url(&self, folder: &Path) -> String {
        format!("ssh://{}{}", self.address, folder.display())
    }
}
