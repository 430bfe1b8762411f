//! A ModelPackaging joined with its integration and its Connections: all that a run is made from.

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::ResourceExt;
use picchu_core::{Lenient, ModelSettings, Validation, keys, listed, stated};
use serde::Serialize;
use serde_json::json;

use crate::{
    Connection, ModelPackaging, PackagingIntegration, api_form,
    built_ins::{IMAGE, ModelFormat},
    connection::{ConnectionSpec, ConnectionType},
    contract::{ApiEntity, BoundTarget, DownloadSpec, PackagerFile, files},
};

impl ModelPackaging {
    pub(super) fn ways_to_trust(&self) -> String {
        picchu_core::trust::ways_out(self.metadata.namespace.as_deref().unwrap_or_default())
    }
}

const STORAGE: [ConnectionType; 3] =
    [ConnectionType::S3, ConnectionType::Gcs, ConnectionType::AzureBlob];

/// What a ModelPackaging names, as far as it was found.
#[derive(Default)]
pub struct PackagingInputs {
    /// Its integration.
    pub integration: Option<PackagingIntegration>,
    /// Each Connection by name, with the Secret that it names.
    pub connections: HashMap<String, (Connection, Option<Secret>)>,
    /// The namespaces in which Connections were looked for.
    pub searched: Vec<String>,
    /// Those that may hold what was not found, and that this caller cannot look in.
    pub closed: BTreeSet<String>,
}

/// Why a run cannot start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StartError {
    /// The spec is at fault, so only an edit helps.
    Invalid(String),
    /// Something that it names is missing or at fault: a reason, and a message.
    Unmet(&'static str, String),
    /// This caller may not, though another might.
    Forbidden(String),
    /// The API server has found fault with the run, or with its Secret.
    Refused(String),
    /// picchu could not find out.
    Unknown(String),
}

impl ModelPackaging {
    /// The name of its integration.
    pub fn integration(&self) -> &str {
        &self.spec.integration
    }

    /// The Connections that a run needs.
    pub fn connections(
        &self,
        integration: &PackagingIntegration,
        settings: &ModelSettings,
    ) -> BTreeSet<String> {
        let targets = self.spec.bound_targets(integration).into_iter().map(|it| it.connection_name);
        targets.chain(self.storage(settings)).collect()
    }

    /// The public hub needs no Connection.
    fn storage(&self, settings: &ModelSettings) -> Option<String> {
        let default = (!self.spec.is_from_hub()).then(|| settings.output_connection.clone());
        stated(&self.spec.output_connection).or(default)
    }
}

pub(super) struct RunSpec<'a> {
    pub packaging: &'a ModelPackaging,
    pub integration: &'a PackagingIntegration,
    /// The packager's.
    pub image: String,
    /// That of the first and the last step.
    pub helper_image: String,
    pub privileged: bool,
    pub warnings: Vec<String>,
    storage: (String, ConnectionSpec),
    targets: Vec<(String, (String, ConnectionSpec))>,
}

impl<'a> RunSpec<'a> {
    pub(super) fn new(
        packaging: &'a ModelPackaging,
        inputs: &'a PackagingInputs,
        settings: &ModelSettings,
        confined: bool,
    ) -> Result<Self, StartError> {
        let (spec, name) = (&packaging.spec, packaging.integration());
        spec.check(None).into_result().map_err(|it| StartError::Invalid(it.to_string()))?;
        let integration = inputs.integration.as_ref().ok_or_else(|| {
            let message = format!("there is no PackagingIntegration {name} in {}; create it, or use modelcar or modelpack", listed(&inputs.searched));
            inputs.lack("IntegrationNotFound", message)
        })?;
        Validation::into_result(integration.check()).map_err(|faults| {
            StartError::Unmet(
                "InvalidIntegration",
                format!("PackagingIntegration {name} is invalid:\n{faults}"),
            )
        })?;
        // An edit of the integration can mend these too.
        let warnings = Validation::into_result(spec.check(Some(integration)))
            .map_err(|faults| StartError::Unmet("IntegrationMismatch", faults.to_string()))?;
        let privileged = integration.is_privileged_in(&spec.image);
        if privileged && confined {
            return Err(StartError::Forbidden(format!(
                "{name} wants a privileged pod; {}",
                packaging.ways_to_trust()
            )));
        }
        let mut targets = vec![];
        for target in spec.bound_targets(integration) {
            let types =
                integration.slot(&target.name).into_iter().flat_map(|it| &it.connection_types);
            let types: Vec<_> = types.filter_map(Lenient::meaning).collect();
            let connection = inputs.connection(
                target.connection_name,
                &format!("the slot {}", target.name),
                &types,
            )?;
            targets.push((target.name, connection));
        }
        let types = if spec.is_from_hub() { &[ConnectionType::HuggingFace][..] } else { &STORAGE };
        let storage = match packaging.storage(settings) {
            Some(name) => inputs.connection(name, "spec.outputConnection", types)?,
            None => (String::new(), ConnectionSpec::public_hub()),
        };
        let configured =
            settings.image.clone().filter(|_| integration.labels().contains_key(keys::COMPONENT));
        Ok(Self {
            packaging,
            integration,
            image: stated(&spec.image)
                .or(configured)
                .unwrap_or_else(|| integration.spec.default_image.clone()),
            helper_image: settings.image.clone().unwrap_or_else(|| IMAGE.into()),
            privileged,
            warnings,
            storage,
            targets,
        })
    }

    /// The data of the run's Secret.
    pub(super) fn files(&self) -> [(String, ByteString); 2] {
        let mut spec = self.packaging.spec.clone();
        (spec.image, spec.targets) = (self.image.clone(), spec.bound_targets(self.integration));
        spec.output_connection.clone_from(&self.storage.0);
        let download = DownloadSpec {
            storage: self.storage.1.clone(),
            artifact_name: spec.artifact_name.clone(),
            max_unpacked_size: spec.max_unpacked_size.meaning().map(|it| it.units().unsigned_abs()),
            packager_streams: ModelFormat::of(self.integration).is_some()
                && self.image == self.helper_image,
        };
        let targets = self.targets.iter().cloned();
        let packager = PackagerFile {
            model_packaging: ApiEntity::new(
                self.packaging.name_any(),
                api_form::spec_from(json!(spec)),
            ),
            packaging_integration: ApiEntity::new(
                self.integration.name_any(),
                api_form::spec_from(json!(self.integration.spec)),
            ),
            model_holder: ApiEntity::new(
                self.storage.0.clone(),
                self.storage.1.clone().without_credentials(),
            ),
            training_zip_name: spec.artifact_name,
            targets: targets
                .map(|(name, (id, spec))| BoundTarget {
                    name,
                    connection: ApiEntity::new(id, spec),
                })
                .collect(),
        };
        [file(files::DOWNLOAD, &download), file(files::PACKAGER, &packager)]
    }
}

fn file(name: &str, content: &impl Serialize) -> (String, ByteString) {
    (name.into(), ByteString(json!(content).to_string().into()))
}

impl PackagingInputs {
    fn lack(&self, reason: &'static str, message: String) -> StartError {
        if self.closed.is_empty() {
            return StartError::Unmet(reason, message);
        }
        StartError::Forbidden(format!(
            "{message}. This caller cannot look in {}",
            listed(&self.closed)
        ))
    }

    fn connection(
        &self,
        name: String,
        user: &str,
        types: &[ConnectionType],
    ) -> Result<(String, ConnectionSpec), StartError> {
        let (connection, secret) = self.connections.get(&name).ok_or_else(|| {
            let message = format!(
                "there is no Connection {name} in {}; create it, or name another for {user}",
                listed(&self.searched)
            );
            self.lack("ConnectionNotFound", message)
        })?;
        let spec = match (connection.secret(), secret) {
            (Some(id), None) => {
                let message = format!(
                    "Connection {name} names {id}, which is not in {}; create it",
                    id.namespace.as_deref().unwrap_or_default()
                );
                return Err(StartError::Unmet("SecretNotFound", message));
            }
            (_, Some(secret)) => connection.spec.clone().filled_from(secret),
            (None, None) => connection.spec.clone(),
        };
        let invalid =
            |why| StartError::Unmet("InvalidConnection", format!("Connection {name} {why}"));
        Validation::into_result(spec.check())
            .map_err(|faults| invalid(format!("is invalid:\n{faults}")))?;
        match spec.kind().filter(|kind| !types.contains(kind)) {
            Some(kind) => {
                Err(invalid(format!("has the type {kind}, and {user} takes {}", listed(types))))
            }
            None => Ok((name, spec)),
        }
    }
}
