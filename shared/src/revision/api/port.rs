//! A target's ports, and the ingresses that reach them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::EnumString;

use crate::{
    duration::GoDuration,
    text::{Advice, Spelled},
};

/// A port that the app serves.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name"]))]
pub(crate) struct Port {
    /// The port's name, in the container and in the Service.
    pub name: String,
    /// Who reaches it, unless `ingresses` says: public, private (the default) or local.
    pub mode: Spelled<Mode>,
    /// The Service's port. Default 80.
    pub port: i32,
    /// The container's port. Default 80.
    pub container_port: i32,
    /// The ingress gateway's port. Default 443.
    pub ingress_port: i32,
    /// TCP (the default), UDP or SCTP.
    pub protocol: Spelled<Protocol>,
    /// Host names that route to this port.
    pub hosts: Vec<String>,
    /// The ingresses that reach this port. Default: those that `mode` implies.
    pub ingresses: Vec<String>,
    /// Makes this the default port of its ingresses.
    pub default: bool,
    /// Istio settings for this port's routes.
    pub istio: PortIstio,
}

impl Port {
    pub(crate) fn in_service(&self) -> i32 {
        if self.port == 0 { 80 } else { self.port }
    }

    pub(crate) fn in_container(&self) -> i32 {
        if self.container_port == 0 { 80 } else { self.container_port }
    }

    pub(crate) fn at_ingress(&self) -> i32 {
        if self.ingress_port == 0 { 443 } else { self.ingress_port }
    }

    pub(crate) fn transport(&self) -> Protocol {
        self.protocol.meaning().unwrap_or(Protocol::Tcp)
    }

    /// The ingresses that reach the port. The default is applied here and never stored, since
    /// GitOps tools would show a change inside `spec.targets` as drift.
    pub(crate) fn effective_ingresses(&self) -> Vec<&str> {
        if !self.ingresses.is_empty() {
            return self.ingresses.iter().map(String::as_str).collect();
        }
        match self.mode.parse() {
            Ok(Some(Mode::Public)) => vec!["private", "public"],
            Ok(Some(Mode::Private) | None) => vec!["private"],
            Ok(Some(Mode::Local)) | Err(_) => vec![],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "lowercase", parse_err_ty = Advice, parse_err_fn = Mode::advice)]
pub(crate) enum Mode {
    Public,
    Private,
    Local,
}

impl Mode {
    fn advice(_: &str) -> Advice {
        "use public, private or local"
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, strum::Display)]
#[strum(serialize_all = "UPPERCASE", parse_err_ty = Advice, parse_err_fn = Protocol::advice)]
pub(crate) enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

impl Protocol {
    fn advice(_: &str) -> Advice {
        "use TCP, UDP or SCTP"
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PortIstio {
    /// Settings for HTTP routes.
    pub http: Http,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Http {
    /// The time limit of a request.
    pub timeout: Spelled<GoDuration>,
    /// How failed requests are retried.
    pub retries: Option<Retries>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Retries {
    /// The number of retries.
    pub attempts: i32,
    /// The time limit of each attempt.
    pub per_try_timeout: Spelled<GoDuration>,
    /// Envoy's conditions for a retry, such as 5xx.
    pub retry_on: String,
}
