//! The ConfigMaps, Secrets and ExternalSecrets that a target selects.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{ResourceExt, core::DynamicObject};
use picchu_core::{Change, Plan, ReadError, keys, stated};
use serde_json::Value;

/// What each selector matches, by namespace and selector, or why that is not known.
#[derive(Debug, Default)]
pub struct Configs(pub(super) HashMap<(String, String), Result<SelectedConfigs, ReadError>>);

impl Configs {
    /// Records what a selector matches. Credentials are left out whatever their labels say, and
    /// so are picchu's own copies.
    pub fn record(
        &mut self,
        namespace_and_selector: (String, String),
        found: Result<MatchedConfigs, ReadError>,
    ) {
        let selected = found.map(|(mut maps, mut secrets, mut external)| {
            external.retain(|it| !it.labels().contains_key(keys::DELIVERY_NAMESPACE));
            // Such a Secret has its ExternalSecret's labels, and the copy of that makes its own.
            secrets.retain(|secret| external.iter().all(|it| secret_name(it) != secret.name_any()));
            maps.retain(|map| !map.labels().contains_key(keys::DELIVERY_NAMESPACE));
            secrets.retain(|secret| {
                !secret.labels().contains_key(keys::DELIVERY_NAMESPACE)
                    && !secret.data.as_ref().is_some_and(|data| data.contains_key(keys::AUTH_INFO))
                    && secret.type_.as_deref() != Some("kubernetes.io/service-account-token")
            });
            SelectedConfigs { maps, secrets, external }
        });
        self.0.insert(namespace_and_selector, selected);
    }
}

/// The ConfigMaps, Secrets and ExternalSecrets that one selector matches.
pub type MatchedConfigs = (Vec<ConfigMap>, Vec<Secret>, Vec<DynamicObject>);

#[derive(Debug, Default)]
pub(super) struct SelectedConfigs {
    pub maps: Vec<ConfigMap>,
    pub secrets: Vec<Secret>,
    pub external: Vec<DynamicObject>,
}

impl SelectedConfigs {
    pub(super) fn is_empty(&self) -> bool {
        self.maps.is_empty() && self.secrets.is_empty() && self.external.is_empty()
    }

    /// Points every reference to a selected object, anywhere in `pod`, at its copy.
    pub(super) fn redirect(&self, pod: &mut Value, copy_name: &impl Fn(&str) -> String) {
        match pod {
            Value::Array(items) => items.iter_mut().for_each(|item| self.redirect(item, copy_name)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    for field in ["name", "secretName"] {
                        let name = value[field].as_str().filter(|name| self.has(key, name));
                        if let Some(copy) = name.map(copy_name) {
                            value[field] = copy.into();
                        }
                    }
                    if let ("imagePullSecrets", Value::Array(secrets)) = (key.as_str(), &mut *value)
                    {
                        for secret in secrets {
                            if let Some(name) =
                                secret["name"].as_str().filter(|it| self.has("secret", it))
                            {
                                secret["name"] = copy_name(name).into();
                            }
                        }
                    }
                    self.redirect(value, copy_name);
                }
            }
            _ => {}
        }
    }

    fn has(&self, reference: &str, name: &str) -> bool {
        match reference {
            "configMap" | "configMapRef" | "configMapKeyRef" => {
                self.maps.iter().any(|it| it.name_any() == name)
            }
            "secret" | "secretRef" | "secretKeyRef" => {
                self.secrets.iter().any(|it| it.name_any() == name)
                    || self.external.iter().any(|it| secret_name(it) == name)
            }
            _ => false,
        }
    }
}

/// Whether the plans write a copy of a config, or make or remove a ReplicaSet. No other write in a
/// cluster depends on what the selectors match.
pub fn writes_rest_on_configs(plans: &[Plan]) -> bool {
    let stages = plans.iter().flat_map(|plan| &plan.cluster_plans).flat_map(|it| &it.stages);
    stages.flatten().any(|action| match &*action.object.resource.kind {
        "ConfigMap" | "Secret" | "ExternalSecret" => true,
        "ReplicaSet" => !matches!(action.change, Change::Patch(..)),
        _ => false,
    })
}

/// The Secret that an ExternalSecret fills.
pub(super) fn secret_name(external: &DynamicObject) -> String {
    external.data["spec"]["target"]["name"]
        .as_str()
        .and_then(stated)
        .unwrap_or_else(|| external.name_any())
}
