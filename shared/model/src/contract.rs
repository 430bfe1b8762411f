//! The files through which the reconciler and a run's three steps speak.
//!
//! A run may use an older or newer image than the plugin that made it, so fields are only added.

use std::collections::BTreeMap;

use picchu_core::Redactor;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{arguments::Property, built_ins::PackagerArguments, connection::ConnectionSpec};

/// Where things are in a run's pod.
pub mod files {
    /// The folder that all steps share, and their working directory.
    pub const WORKSPACE: &str = "/workspace";
    /// The unpacked model, in the workspace.
    pub const MODEL: &str = "output";
    /// The packager's input, in the workspace and in the run's Secret.
    pub const PACKAGER: &str = "mp.json";
    /// The packager's output, in the workspace.
    pub const RESULT: &str = "result.json";
    /// Where a model from a hub came from, in the workspace.
    pub const HUB_ORIGIN: &str = "hub.json";
    /// The run's Secret, which only the first step has.
    pub const SECRET: &str = "/run/picchu";
    /// The first step's input, in that Secret.
    pub const DOWNLOAD: &str = "storage.json";
    /// The variable that names the file for a step's report.
    pub const REPORT_VARIABLE: &str = "PICCHU_REPORT";
    /// The variable from which a built-in packager derives `RandomUUID`.
    pub const SEED_VARIABLE: &str = "PICCHU_SEED";
    /// If this variable is set, a built-in packager pushes nothing, and reports what is there.
    pub const LOOK_UP_VARIABLE: &str = "PICCHU_LOOK_UP";
}

/// An object in API form.
#[derive(Deserialize, Serialize)]
pub(super) struct ApiEntity<T> {
    id: String,
    spec: T,
    #[serde(default)]
    status: BTreeMap<String, Value>,
}

impl<T> ApiEntity<T> {
    pub(super) fn new(id: String, spec: T) -> Self {
        Self { id, spec, status: BTreeMap::new() }
    }
}

/// `mp.json`, as Legion wrote it, less the storage's credentials.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PackagerFile {
    pub(super) model_packaging: ApiEntity<Value>,
    pub(super) packaging_integration: ApiEntity<Value>,
    pub(super) model_holder: ApiEntity<ConnectionSpec>,
    pub(super) training_zip_name: String,
    pub(super) targets: Vec<BoundTarget>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct BoundTarget {
    pub name: String,
    pub connection: ApiEntity<ConnectionSpec>,
}

impl PackagerFile {
    /// The Connection in a slot.
    pub fn target(&self, slot: &str) -> Option<&ConnectionSpec> {
        self.targets.iter().find(|it| it.name == slot).map(|it| &it.connection.spec)
    }

    /// The given arguments over the schema's defaults, as ODAHU's packagers take them.
    pub fn arguments(&self) -> serde_json::Result<PackagerArguments> {
        let properties = &self.packaging_integration.spec["schema"]["arguments"]["properties"];
        let properties = Vec::<Property>::deserialize(properties).unwrap_or_default();
        let given = self.model_packaging.spec["arguments"].as_object().cloned().unwrap_or_default();
        PackagerArguments::of(properties, given)
    }

    /// It knows the secrets of every target.
    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        for target in &self.targets {
            target.connection.spec.hide_from(&mut redactor);
        }
        redactor
    }
}

/// What the first step is to fetch.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DownloadSpec {
    /// Where from.
    pub storage: ConnectionSpec,
    /// The zip, under the storage's path, or a model on a hub.
    pub artifact_name: String,
    /// In bytes.
    pub max_unpacked_size: Option<u64>,
    /// Whether the packager is picchu's, in the first step's own image. It may then have a hub's
    /// token, and needs no copy of the model.
    #[serde(default)]
    pub packager_streams: bool,
}

/// What the first step tells a built-in packager of a model on a hub.
#[derive(Deserialize, Serialize)]
pub struct HubOrigin {
    /// `hf://ORG/MODEL@COMMIT`
    pub model: String,
    /// The hub, if the files have not been downloaded.
    pub connection: Option<ConnectionSpec>,
}

/// A step's last word. It travels in a termination message.
#[derive(Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum StepReport {
    /// What the packager produced.
    Results(BTreeMap<String, String>),
    /// Why a step failed.
    Failure {
        /// In one word.
        reason: String,
        /// In full.
        message: String,
    },
}

impl StepReport {
    /// The most bytes of JSON. Tekton shares a pod's 12 KiB among its containers, and quotes ours.
    pub const LONGEST: usize = 1536;

    /// With the message cut to fit.
    pub fn failure(reason: &str, message: &str) -> Self {
        let message = message[..message.floor_char_boundary(Self::LONGEST / 2)].into();
        Self::Failure { reason: reason.into(), message }
    }
}
