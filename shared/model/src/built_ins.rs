//! What picchu ships for packaging: its two packagers, and the role that the reconciler needs.

use std::collections::BTreeMap;

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::core::ObjectMeta;
use picchu_core::keys;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use crate::{
    PackagingIntegration,
    arguments::{ArgumentSchema, Parameter, Property},
    connection::ConnectionType,
    image_name::ImageName,
    integration::{GROUP, PackagingIntegrationSpec, Schema, Slot},
};

/// The name that `./dev image` gives picchu's image.
pub(super) const IMAGE: &str = concat!("localhost/picchu:", env!("CARGO_PKG_VERSION"));

/// The slot of the registry to push to.
pub const PUSH_SLOT: &str = "docker-push";
/// The slot of the base image's registry.
pub const PULL_SLOT: &str = "docker-pull";
/// The base of a modelcar that has none, as in a Dockerfile.
pub const NO_BASE: &str = "scratch";

/// What a built-in packager makes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum ModelFormat {
    /// A CNCF ModelPack artifact.
    ModelPack,
    /// An image with the files under `/models`.
    ModelCar,
}

/// The arguments of a built-in packager.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PackagerArguments {
    /// The template of the name.
    pub image_name: Option<String>,
    /// The image under a modelcar.
    pub base_image: Option<String>,
    /// A modelcar's platforms, with commas between them.
    pub platform: Option<String>,
    /// Patterns of files to package, though they would be left out.
    pub include: Vec<String>,
    /// Patterns of files to leave out.
    pub exclude: Vec<String>,
    /// For the manifest.
    pub annotations: BTreeMap<String, String>,
}

impl PackagerArguments {
    pub(super) const IMAGE_NAME: &str = "imageName";

    /// The given ones, over the defaults of a schema's properties.
    pub(super) fn of(
        properties: Vec<Property>,
        given: Map<String, Value>,
    ) -> serde_json::Result<Self> {
        let defaults = properties.into_iter().filter_map(|Property { name, parameters }| {
            Some((name, parameters?.into_iter().rfind(|it| it.name == "default")?.value))
        });
        serde_json::from_value(defaults.chain(given).collect())
    }
}

impl ModelFormat {
    fn entrypoint(self) -> String {
        format!("/usr/local/bin/picchu-{self}")
    }

    /// The packager whose entrypoint has this file name.
    pub fn started_as(name: &str) -> Option<Self> {
        name.strip_prefix("picchu-")?.parse().ok()
    }

    /// `None` for anybody else's packager.
    pub(super) fn of(integration: &PackagingIntegration) -> Option<Self> {
        Self::iter().find(|format| format.entrypoint() == integration.spec.entrypoint)
    }

    fn integration(self, image: &str) -> PackagingIntegration {
        let slot = |name: &str, required| Slot {
            name: name.into(),
            connection_types: vec![ConnectionType::Docker.into(), ConnectionType::Ecr.into()],
            required,
            default: String::new(),
        };
        let mut targets = vec![slot(PUSH_SLOT, true)];
        let patterns = json!({ "type": "array", "items": { "type": "string" } });
        let mut properties = vec![
            property(
                PackagerArguments::IMAGE_NAME,
                "A Jinja template with Name, Version and RandomUUID.",
                &json!({ "type": "string", "default": ImageName::DEFAULT }),
            ),
            property(
                "include",
                "Patterns of files to package, though they would be left out.",
                &patterns,
            ),
            property("exclude", "Patterns of files to leave out.", &patterns),
            property(
                "annotations",
                "For the manifest.",
                &json!({ "type": "object", "additionalProperties": { "type": "string" } }),
            ),
        ];
        if self == Self::ModelCar {
            targets.push(slot(PULL_SLOT, false));
            properties.push(property(
                "baseImage",
                "The image under /models: one with a shell for KServe, or scratch for none.",
                &json!({ "type": "string", "pattern": "^[A-Za-z0-9._/:@-]+$" }),
            ));
            properties.push(property(
                "platform",
                "Such as linux/amd64,linux/arm64. Default: linux/amd64.",
                &json!({ "type": "string", "pattern": "^([a-z0-9]+(/[a-z0-9]+){1,2}(,|$))+$" }),
            ));
        }
        let arguments =
            ArgumentSchema { required: vec![], properties: json!(properties).to_string() };
        PackagingIntegration {
            metadata: ObjectMeta {
                name: Some(self.to_string()),
                namespace: Some(keys::SYSTEM_NAMESPACE.into()),
                labels: Some([(keys::COMPONENT.into(), "packagers".into())].into()),
                ..ObjectMeta::default()
            },
            spec: PackagingIntegrationSpec {
                entrypoint: self.entrypoint(),
                default_image: image.into(),
                privileged: false,
                schema: Schema { targets, arguments },
            },
        }
    }
}

fn property(name: &str, description: &str, schema: &Value) -> Property {
    let keywords = schema.as_object().cloned().unwrap_or_default();
    let keywords = [("description".into(), description.into())].into_iter().chain(keywords);
    let parameters = keywords.map(|(name, value)| Parameter { name, value });
    Property { name: name.into(), parameters: Some(parameters.collect()) }
}

/// The built-in packagers, in `image` or else in the default one.
pub fn integrations(image: Option<&str>) -> Vec<PackagingIntegration> {
    ModelFormat::iter().map(|format| format.integration(image.unwrap_or(IMAGE))).collect()
}

impl PackagingIntegration {
    /// It serves where none of that name is stored.
    pub fn built_in(name: &str) -> Option<Self> {
        Some(name.parse::<ModelFormat>().ok()?.integration(IMAGE))
    }
}

/// Every right that `model run`, `status`, `logs` and `cancel` use in a namespace.
pub fn operator_role() -> ClusterRole {
    let words = |text: &str| text.split(' ').map(String::from).collect();
    let rules = [
        (GROUP, "modelpackagings", "get list watch"),
        (GROUP, "modelpackagings/status", "update"),
        (GROUP, "packagingintegrations connections", "get"),
        ("batch", "jobs", "get list create delete"),
        ("tekton.dev", "taskruns", "get list create patch delete"),
        ("", "secrets", "get create delete"),
        ("", "pods", "get list patch"),
        ("", "pods/log", "get"),
        ("", "events", "list create"),
    ];
    let rules = rules.map(|(group, resources, verbs)| PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(words(resources)),
        verbs: words(verbs),
        ..PolicyRule::default()
    });
    let metadata =
        ObjectMeta { name: Some("picchu-model-operator".into()), ..ObjectMeta::default() };
    ClusterRole { metadata, rules: Some(rules.into()), aggregation_rule: None }
}
