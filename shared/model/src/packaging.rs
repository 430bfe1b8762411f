//! The ModelPackaging, and the rules that it must meet.
#![expect(clippy::duplicated_attributes, reason = "clippy misreads kube's printer columns")]

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use k8s_openapi::{api::core::v1::ResourceRequirements, apimachinery::pkg::api::resource};
use kube::{CustomResource, ResourceExt};
use picchu_core::{
    Advice, FieldPath, GoDuration, Lenient, NameSyntax, Quantity, Validation, listed,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    HubModel, PackagingIntegration, argument_rules,
    arguments::Arguments,
    integration::{LONGEST_SLOT, check_image},
    path::ModelPath,
    status::{ModelPackagingStatus, PackagingSummary},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_hours(1);

/// What to package, with which packager, and where to.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "legion.legion-platform.org",
    version = "v1alpha1",
    kind = "ModelPackaging",
    doc = "Runs a packager over a trained model, and records what it produced.",
    namespaced,
    shortname = "mp",
    status = "ModelPackagingStatus",
    category = "picchu",
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(name = "Artifact", type_ = "string", json_path = ".spec.artifactName"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct ModelPackagingSpec {
    /// The PackagingIntegration, such as modelcar or modelpack.
    #[serde(rename = "type")]
    pub(super) integration: String,
    /// The zip's name, under the storage Connection's path, or `hf://ORG/MODEL[@REVISION]`.
    #[serde(default)]
    pub(super) artifact_name: String,
    /// The packager's image. Default: the integration's.
    #[serde(default)]
    pub(super) image: String,
    /// The packager's arguments, as a JSON object in a string.
    #[serde(default)]
    pub(super) arguments: String,
    /// A Connection for each of the integration's slots.
    #[serde(default)]
    pub(super) targets: Vec<Target>,
    /// For the packager. Default: requests of 1 CPU and 1Gi, and limits of twice that.
    pub(super) resources: Option<Resources>,
    /// The Connection that holds the zip. Default: the setting model.outputConnection, or for `hf://` the public hub.
    #[serde(default)]
    pub(super) output_connection: String,
    /// The labels of the nodes to run on.
    #[serde(default)]
    pub(super) node_selector: BTreeMap<String, String>,
    /// How long a run may take. Default: 1h.
    #[serde(default)]
    timeout: Lenient<GoDuration>,
    /// The ServiceAccount that reads the Connections and creates the run. Default: the caller.
    #[serde(default)]
    pub(super) service_account_name: String,
    /// The most that the zip may unpack to. Default: 100 times its size, or 256Mi if that is more.
    #[serde(default)]
    pub(super) max_unpacked_size: Lenient<Quantity>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Target {
    /// The slot.
    pub name: String,
    /// The Connection.
    pub connection_name: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub(super) struct Resources {
    /// The most that it may use.
    limits: Amounts,
    /// What is set aside for it.
    requests: Amounts,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Amounts {
    /// Such as "500m".
    cpu: Lenient<Quantity>,
    /// Such as "2Gi".
    memory: Lenient<Quantity>,
    /// A count of nvidia.com/gpu.
    gpu: Lenient<Quantity>,
}

const GPU: &str = "nvidia.com/gpu";

impl Amounts {
    fn each(&self) -> [(&'static str, &Lenient<Quantity>); 3] {
        [("cpu", &self.cpu), ("memory", &self.memory), ("gpu", &self.gpu)]
    }

    fn stated(&self) -> BTreeMap<String, resource::Quantity> {
        let stated = self.each().into_iter().filter(|(_, amount)| !amount.as_str().is_empty());
        quantities(
            stated.map(|(name, amount)| (if name == "gpu" { GPU } else { name }, amount.as_str())),
        )
    }
}

pub(super) fn quantities<'a>(
    amounts: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> BTreeMap<String, resource::Quantity> {
    amounts
        .into_iter()
        .map(|(name, amount)| (name.into(), resource::Quantity(amount.into())))
        .collect()
}

impl Resources {
    fn check(&self, findings: &mut Validation, path: FieldPath<'_>) {
        let (limits, requests) = (path.field("limits"), path.field("requests"));
        for ((name, limit), (_, request)) in
            self.limits.each().into_iter().zip(self.requests.each())
        {
            let [most, least] = [(limits, limit), (requests, request)].map(|(side, text)| {
                let amount = findings.parse(side.field(name), text)?;
                if amount < Quantity::default() {
                    findings.invalid(side.field(name), text.as_str(), "use 0 or more");
                } else if name == "gpu" && amount != Quantity::of_units(amount.units()) {
                    findings.invalid(side.field(name), text.as_str(), "use a whole number");
                }
                Some(amount)
            });
            // Kubernetes does not overcommit a device.
            let bound = match most.zip(least) {
                Some((most, least)) if name == "gpu" && least != most => "the same as",
                Some((most, least)) if least > most => "at most",
                _ => continue,
            };
            let advice = format_args!("use {bound} the limit, {}", limit.as_str());
            findings.invalid(requests.field(name), request.as_str(), advice);
        }
    }
}

impl ModelPackagingSpec {
    pub(super) fn timeout(&self) -> Duration {
        self.timeout.meaning().map_or(DEFAULT_TIMEOUT, |GoDuration(timeout)| timeout)
    }

    pub(super) fn requirements(&self) -> ResourceRequirements {
        let (requests, mut limits) = match &self.resources {
            Some(given) => (given.requests.stated(), given.limits.stated()),
            None => (
                quantities([("cpu", "1"), ("memory", "1Gi")]),
                quantities([("cpu", "2"), ("memory", "2Gi")]),
            ),
        };
        // Kubernetes takes a request for a device only beside a limit.
        if let Some(count) = requests.get(GPU) {
            limits.entry(GPU.into()).or_insert_with(|| count.clone());
        }
        ResourceRequirements { requests: Some(requests), limits: Some(limits), claims: None }
    }

    /// Its own targets, then the defaults of the slots that it leaves unbound.
    pub(super) fn bound_targets(&self, integration: &PackagingIntegration) -> Vec<Target> {
        let unbound = integration
            .slots()
            .iter()
            .filter(|slot| self.targets.iter().all(|it| it.name != slot.name));
        let defaults = unbound
            .filter(|slot| !slot.default.is_empty())
            .map(|slot| Target { name: slot.name.clone(), connection_name: slot.default.clone() });
        self.targets.iter().cloned().chain(defaults).collect()
    }

    /// The rules that need no Connection. Without the integration, those that need it are left out.
    pub(super) fn check(&self, integration: Option<&PackagingIntegration>) -> Validation {
        let (mut findings, spec) = (Validation::default(), FieldPath::Root("spec"));
        findings.name(
            spec.field("type"),
            &self.integration,
            NameSyntax::DnsSubdomain,
            "a PackagingIntegration's name",
        );
        if let Err(why) = self.check_artifact() {
            let name = &self.artifact_name;
            let may_hold_token = HubModel::is_meant_by(name) && name.contains(['@', '?']);
            findings.invalid(
                spec.field("artifactName"),
                if may_hold_token { "(hidden)" } else { name },
                why,
            );
        }
        check_image(&mut findings, spec.field("image"), &self.image);
        for (field, name, role) in [
            ("outputConnection", &self.output_connection, "a Connection's name"),
            ("serviceAccountName", &self.service_account_name, "a ServiceAccount's name"),
        ] {
            if !name.is_empty() {
                findings.name(spec.field(field), name, NameSyntax::DnsSubdomain, role);
            }
        }
        self.check_limits(&mut findings, spec);
        self.check_targets(&mut findings, spec.field("targets"), integration);
        match (self.arguments.parse::<Arguments>(), integration) {
            (Err(why), _) => {
                findings.refuse(spec.field("arguments"), format_args!("Invalid value: {why}"));
            }
            (Ok(arguments), Some(integration)) => {
                argument_rules::check(
                    arguments,
                    &mut findings,
                    spec.field("arguments"),
                    integration,
                );
            }
            (Ok(_), None) => {}
        }
        if integration.is_some_and(|it| it.spec.privileged && !it.is_privileged_in(&self.image)) {
            findings.warn(
                spec.field("image"),
                "it runs without privileges, which only the integration's own image gets",
            );
        }
        findings
    }

    fn check_artifact(&self) -> Result<(), Advice> {
        if self.is_from_hub() {
            return self.artifact_name.parse::<HubModel>().map(drop);
        }
        ModelPath::parse(&self.artifact_name)?.map(drop).ok_or("name the zip")
    }

    pub(super) fn is_from_hub(&self) -> bool {
        HubModel::is_meant_by(&self.artifact_name)
    }

    fn check_limits(&self, findings: &mut Validation, spec: FieldPath<'_>) {
        if let Some(resources) = &self.resources {
            resources.check(findings, spec.field("resources"));
        }
        if findings
            .parse(spec.field("timeout"), &self.timeout)
            .is_some_and(|it| it.0.as_secs() == 0)
        {
            findings.invalid(spec.field("timeout"), self.timeout.as_str(), "use 1s or more");
        }
        let size = spec.field("maxUnpackedSize");
        if findings.parse(size, &self.max_unpacked_size).is_some_and(|it| it <= Quantity::default())
        {
            findings.invalid(size, self.max_unpacked_size.as_str(), "use a size such as 20Gi");
        }
        findings.labels(spec.field("nodeSelector"), &self.node_selector);
    }

    fn check_targets(
        &self,
        findings: &mut Validation,
        list: FieldPath<'_>,
        integration: Option<&PackagingIntegration>,
    ) {
        let mut seen = HashSet::new();
        for (index, Target { name, connection_name }) in self.targets.iter().enumerate() {
            let path = list.item(index, name);
            findings.name(
                path.field("connectionName"),
                connection_name,
                NameSyntax::DnsSubdomain,
                "a Connection's name",
            );
            if !seen.insert(name) {
                findings.invalid(path.field("name"), name, "an earlier target binds that slot");
            } else if let Some(integration) = integration.filter(|it| it.slot(name).is_none()) {
                let slots = integration.slots().iter().take(20);
                let slots = listed(slots.map(|slot| format!("{:.LONGEST_SLOT$}", slot.name)));
                let advice =
                    format_args!("use one of the slots of {}: [{slots}]", self.integration);
                findings.invalid(path.field("name"), name, advice);
            }
        }
        for slot in integration.iter().flat_map(|it| it.slots()) {
            if slot.required && slot.default.is_empty() && !seen.contains(&slot.name) {
                findings.refuse(
                    list,
                    format_args!("Required value: bind the slot {} to a Connection", slot.name),
                );
            }
        }
    }
}

impl ModelPackaging {
    /// Its status, unless that is about an earlier spec. Legion records no generation, so
    /// what it has finished counts as done.
    pub(super) fn current_status(&self) -> ModelPackagingStatus {
        let generation = self.metadata.generation;
        let current = self.status.as_ref().filter(|status| match status.observed_generation {
            None => status.state().is_final(),
            observed => observed == generation,
        });
        ModelPackagingStatus {
            observed_generation: generation,
            ..current.cloned().unwrap_or_default()
        }
    }

    /// How its present spec stood at the last reconcile.
    pub fn summary(&self) -> PackagingSummary {
        let status = self.current_status();
        PackagingSummary {
            namespace: self.namespace().unwrap_or_default(),
            name: self.name_any(),
            integration: self.spec.integration.clone(),
            artifact_name: self.spec.artifact_name.clone(),
            state: status.state(),
            reason: status.reason,
            message: status.message,
            results: status.results.into_iter().map(|it| (it.name, it.value)).collect(),
        }
    }
}
