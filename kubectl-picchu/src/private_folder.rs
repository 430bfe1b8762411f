//! A temporary folder that no other user can read, and that does not outlive picchu.

use std::{io, path::Path};

use tempfile::TempDir;

pub(crate) struct PrivateFolder {
    folder: TempDir,
    /// `None` in an image with no shell. There, everything ends with the container.
    #[cfg(unix)]
    watchdog: Option<tokio::process::Child>,
}

impl PrivateFolder {
    /// picchu may be killed outright. A shell then sees its input end, stops the programs of its process
    /// group, and removes the folder.
    #[cfg(unix)]
    pub(crate) fn new() -> io::Result<Self> {
        use std::{fs::Permissions, os::unix::fs::PermissionsExt, process::Stdio};
        const WATCH: &str = r#"trap '' TERM HUP; read -r _; kill -TERM 0; rm -rf -- "$0""#;
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("picchu-").permissions(private).tempdir()?;
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell.args(["-c", WATCH]).arg(folder.path()).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = match shell.spawn() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            spawned => Some(spawned?),
        };
        Ok(Self { folder, watchdog })
    }

    #[cfg(not(unix))]
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { folder: TempDir::with_prefix("picchu-")? })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The process group that is stopped before the folder goes.
    #[cfg(unix)]
    pub(crate) fn process_group(&self) -> Option<i32> {
        self.watchdog.as_ref()?.id()?.try_into().ok()
    }
}
