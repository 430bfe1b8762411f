//! The built-in profiles.

use k8s_openapi::{
    api::networking::v1::{
        NetworkPolicyEgressRule, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort,
        NetworkPolicySpec,
    },
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};

/// A named set of rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Profile {
    /// Nothing in, nothing out.
    DenyAll,
    /// Nothing in.
    DenyAllIngress,
    /// Nothing out.
    DenyAllEgress,
    /// In from the policy's own namespace only.
    AllowSameNamespace,
    /// Out to the cluster's DNS only.
    AllowDnsEgress,
}

impl Profile {
    /// The spec for the chosen pods, in the form that the API server stores. `policyTypes` is
    /// always explicit, since the server would add `Ingress` to an egress-only policy.
    pub(super) fn spec(self, pods: LabelSelector) -> NetworkPolicySpec {
        let types: &[&str] = match self {
            Self::DenyAll => &["Ingress", "Egress"],
            Self::DenyAllIngress | Self::AllowSameNamespace => &["Ingress"],
            Self::DenyAllEgress | Self::AllowDnsEgress => &["Egress"],
        };
        NetworkPolicySpec {
            pod_selector: Some(pods),
            policy_types: Some(types.iter().copied().map(String::from).collect()),
            ingress: (self == Self::AllowSameNamespace).then(|| vec![from_own_namespace()]),
            egress: (self == Self::AllowDnsEgress).then(|| vec![to_cluster_dns()]),
        }
    }
}

fn from_own_namespace() -> NetworkPolicyIngressRule {
    let every_pod = Some(LabelSelector::default());
    let peer = NetworkPolicyPeer { pod_selector: every_pod, ..NetworkPolicyPeer::default() };
    NetworkPolicyIngressRule { from: Some(vec![peer]), ports: None }
}

/// Port 53 to every address would be a way out for any data.
fn to_cluster_dns() -> NetworkPolicyEgressRule {
    let labelled = |key: &str, value: &str| LabelSelector {
        match_labels: Some([(key.into(), value.into())].into()),
        match_expressions: None,
    };
    let resolver = NetworkPolicyPeer {
        namespace_selector: Some(labelled("kubernetes.io/metadata.name", "kube-system")),
        pod_selector: Some(labelled("k8s-app", "kube-dns")),
        ip_block: None,
    };
    let ports = ["UDP", "TCP"].map(|protocol| NetworkPolicyPort {
        protocol: Some(protocol.into()),
        port: Some(IntOrString::Int(53)),
        end_port: None,
    });
    NetworkPolicyEgressRule { to: Some(vec![resolver]), ports: Some(ports.into()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::merged;

    #[test]
    fn each_profile_states_its_directions_and_rules() {
        let resolver = json!({
            "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": "kube-system" } },
            "podSelector": { "matchLabels": { "k8s-app": "kube-dns" } },
        });
        let dns = json!([{ "port": 53, "protocol": "UDP" }, { "port": 53, "protocol": "TCP" }]);
        let cases = [
            ("Deny-All", json!({ "policyTypes": ["Ingress", "Egress"] })),
            ("deny-all-ingress", json!({ "policyTypes": ["Ingress"] })),
            ("deny-all-egress", json!({ "policyTypes": ["Egress"] })),
            (
                "allow-same-namespace",
                json!({ "policyTypes": ["Ingress"], "ingress": [{ "from": [{ "podSelector": {} }] }] }),
            ),
            (
                "allow-dns-egress",
                json!({ "policyTypes": ["Egress"], "egress": [{ "to": [resolver], "ports": dns }] }),
            ),
        ];
        for (name, expected) in cases {
            let spec = name.parse::<Profile>().unwrap().spec(LabelSelector::default());
            assert_eq!(json!(spec), merged(json!({ "podSelector": {} }), &expected), "{name}");
        }
    }
}
