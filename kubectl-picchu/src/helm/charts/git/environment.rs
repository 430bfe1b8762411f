//! git's environment, with only the credentials that the HelmRelease names.

use std::io;

use picchu::helm::{GitRemote, GitTransport};

use crate::{
    helm::charts::{Credentials, credentials::SourceLogin},
    process_runner::ProcessRunner,
};

/// One pack, which the limit on a file then covers, and no large blob in memory.
const SETTINGS: [(&str, &str); 3] =
    [("fetch.unpackLimit", "1"), ("core.bigFileThreshold", "8m"), ("pack.threads", "1")];
/// `printf` is built into the shell, so the token is in no process's arguments.
const HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$PICCHU_USER" "$PICCHU_TOKEN"; }; f"#;
const ASKPASS: &str = "#!/bin/sh\nprintf '%s\\n' \"$PICCHU_PASSPHRASE\"\n";

/// Writes the files that the variables name into a private folder.
pub(super) struct GitEnvironment<'a>(pub &'a ProcessRunner);

impl GitEnvironment<'_> {
    pub(super) fn variables(
        &self,
        remote: &GitRemote,
        credentials: &Credentials,
    ) -> io::Result<Vec<(String, String)>> {
        let SourceLogin { user, password, access_token, passphrase, .. } = &credentials.login;
        let home = self.0.path().display().to_string();
        let local = if remote.transport == GitTransport::Local { ":file" } else { "" };
        let mut variables = vec![
            // Without the caller's home there is no .gitconfig, no .netrc and no stored password.
            ("HOME", home.clone()),
            ("XDG_CONFIG_HOME", home),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("GIT_TERMINAL_PROMPT", "0".into()),
            ("GIT_ALLOW_PROTOCOL", format!("http:https:ssh{local}")),
            ("GIT_SSH_COMMAND", r#"ssh -F "$PICCHU_SSH_CONFIG""#.into()),
            ("PICCHU_SSH_CONFIG", self.file(&self.ssh_config(credentials)?)?),
            ("LC_ALL", "C".into()),
        ];
        let mut settings = Vec::from_iter(SETTINGS.map(|(key, value)| (key.to_owned(), value)));
        let token = if access_token.is_empty() { password.trim() } else { access_token };
        if let (GitTransport::Http(url), false) = (&remote.transport, token.is_empty()) {
            // git asks a helper only about the origin that it is set for, redirects included.
            let key = format!("credential.{}.helper", url.origin().ascii_serialization());
            settings.push((key, HELPER));
            variables.extend([
                ("PICCHU_USER", if user.is_empty() { "git".into() } else { user.clone() }),
                ("PICCHU_TOKEN", token.into()),
            ]);
        }
        if !credentials.authorities.is_empty() {
            variables.push(("GIT_SSL_CAINFO", self.file(&credentials.authorities)?));
        }
        variables.extend(credentials.insecure.then(|| ("GIT_SSL_NO_VERIFY", "1".into())));
        if !passphrase.is_empty() {
            let askpass = self.file(ASKPASS)?;
            #[cfg(unix)]
            std::fs::set_permissions(
                &askpass,
                std::os::unix::fs::PermissionsExt::from_mode(0o700),
            )?;
            variables.extend([
                ("SSH_ASKPASS", askpass),
                ("SSH_ASKPASS_REQUIRE", "force".into()),
                ("PICCHU_PASSPHRASE", passphrase.clone()),
            ]);
        }
        variables.push(("GIT_CONFIG_COUNT", settings.len().to_string()));
        let settings = settings.into_iter().enumerate().flat_map(|(number, (key, value))| {
            [
                (format!("GIT_CONFIG_KEY_{number}"), key),
                (format!("GIT_CONFIG_VALUE_{number}"), value.into()),
            ]
        });
        Ok(variables
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .chain(settings)
            .collect())
    }

    /// A host's key must be in the ConfigMap, or else known to the caller's own ssh.
    fn ssh_config(
        &self,
        Credentials { login, known_hosts, insecure, .. }: &Credentials,
    ) -> io::Result<String> {
        let mut lines = vec![
            "User git\nPreferredAuthentications publickey\nIdentitiesOnly yes\nIdentityAgent none"
                .into(),
            "UpdateHostKeys no\nConnectTimeout 30\nLogLevel ERROR".into(),
            format!("IdentityFile \"{}\"", self.file(&login.ssh_key)?),
            format!("BatchMode {}", if login.passphrase.is_empty() { "yes" } else { "no" }),
            format!("StrictHostKeyChecking {}", if *insecure { "no" } else { "yes" }),
        ];
        if *insecure || !known_hosts.is_empty() {
            lines.push(format!("UserKnownHostsFile \"{}\"", self.file(known_hosts)?));
        }
        Ok(lines.join("\n"))
    }

    fn file(&self, text: &str) -> io::Result<String> {
        Ok(self.0.keep(format!("{text}\n").as_bytes())?.display().to_string())
    }
}
