//! A real Prometheus, with alerts that always fire.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Answer, Daemon, free_port, program};

/// An alert to fire.
pub struct Alert<'a> {
    /// Its name.
    pub name: &'a str,
    /// The label that it has set to "true": `slo` or `canary`.
    pub class: &'a str,
    /// Its `app` label.
    pub app: &'a str,
    /// Its `tag` label.
    pub tag: &'a str,
}

/// A running Prometheus.
pub struct Prometheus {
    /// Its process.
    pub daemon: Daemon,
    /// Its port, in plain HTTP.
    pub port: u16,
    _folder: TempDir,
}

impl Prometheus {
    /// Starts one, and waits until all of `alerts` are firing.
    pub fn firing(alerts: &[Alert<'_>]) -> Result<Self> {
        let (folder, port) = (TempDir::with_prefix("picchu-prometheus-")?, free_port()?);
        let rule = |Alert { name, class, app, tag }: &Alert<'_>| json!({ "alert": name, "expr": "vector(1)", "labels": { *class: "true", "app": app, "tag": tag } });
        let rules = json!({ "groups": [{ "name": "test", "rules": alerts.iter().map(rule).collect::<Vec<_>>() }] });
        fs::write(folder.path().join("rules.yml"), rules.to_string())?;
        let config =
            json!({ "global": { "evaluation_interval": "1s" }, "rule_files": ["rules.yml"] });
        fs::write(folder.path().join("prometheus.yml"), config.to_string())?;

        let call = program("prometheus", &format!("--web.listen-address 127.0.0.1:{port}"));
        let mut daemon = call.within(&folder).start(folder.path().join("log"))?;
        daemon.wait_until(|| {
            let answer: Value =
                serde_json::from_str(&Answer::get(port, "/api/v1/query?query=ALERTS")?.body)?;
            ensure!(
                answer["data"]["result"].as_array().map(Vec::len) == Some(alerts.len()),
                "{answer}"
            );
            Ok(())
        })?;
        Ok(Self { daemon, port, _folder: folder })
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}
