//! The Cluster.

use k8s_openapi::ByteString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How to reach the cluster, and its part in the fleet.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["enabled"]))]
#[kube(
    group = "picchu.medium.engineering",
    version = "v1alpha1",
    kind = "Cluster",
    doc = "A member of the fleet that its picchu.medium.engineering/fleet label names.",
    namespaced,
    status = "ClusterStatus",
    category = "picchu",
    printcolumn(
        name = "Fleet",
        type_ = "string",
        json_path = r".metadata.labels.picchu\.medium\.engineering/fleet"
    ),
    printcolumn(name = "Enabled", type_ = "boolean", json_path = ".spec.enabled"),
    printcolumn(name = "Ready", type_ = "boolean", json_path = ".status.kubernetes.ready"),
    printcolumn(name = "Version", type_ = "string", json_path = ".status.kubernetes.version"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct ClusterSpec {
    /// Whether the cluster takes part in its fleet.
    enabled: bool,
    /// A standby receives every object and is left out of all counts.
    hot_standby: bool,
    /// Its API server. Credentials come from the Secret of the Cluster's name.
    config: Option<Endpoint>,
    /// What its share of replicas is multiplied by. Default "1.0".
    scaling_factor_string: Option<String>,
    /// Its ingress gateways.
    ingresses: Ingresses,
    /// Run no replicas of Revisions that set `eventDriven`.
    disable_event_driven: bool,
    /// Kept, and not acted on.
    enable_dev_routes: bool,
    /// Kept, and not acted on.
    dev_route_tag_template: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["server", "certificate-authority-data"]))]
struct Endpoint {
    /// The API server's URL.
    server: String,
    /// Its certificate authority: PEM, in base64.
    #[serde(rename = "certificate-authority-data")]
    #[schemars(with = "String", extend("format" = "byte"))]
    certificate_authority_data: ByteString,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Ingresses {
    /// The gateway that the internet reaches.
    public: Ingress,
    /// The gateway that the private network reaches.
    private: Ingress,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Ingress {
    /// The gateway's DNS name.
    dns_name: String,
    /// The domains under which apps get generated host names.
    default_domains: Vec<String>,
    /// The name of the Gateway object.
    gateway: String,
}

/// What was last seen of the cluster.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    /// Its API server.
    kubernetes: Option<Kubernetes>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Kubernetes {
    /// Whether it answered.
    ready: bool,
    /// Its version, as major.minor.
    version: String,
}
