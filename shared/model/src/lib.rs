//! Legion's ModelPackaging, and the run that turns a trained model into something a cluster can pull.

mod admission;
mod api_form;
mod argument_rules;
mod arguments;
mod built_ins;
mod connection;
mod contract;
mod hub_model;
mod image_name;
mod integration;
mod layers;
mod metadata;
mod packaging;
mod path;
mod planner;
mod run;
mod run_spec;
mod status;
#[cfg(test)]
mod testing;
mod usage;
mod weights;

use kube::CustomResourceExt;
use picchu_core::{Feature, Kind};

pub use admission::{admit, integration_named};
pub use built_ins::{
    ModelFormat, NO_BASE, PULL_SLOT, PUSH_SLOT, PackagerArguments, integrations, operator_role,
};
pub use connection::{Connection, ConnectionSpec, ConnectionType, plain_url};
pub use contract::{DownloadSpec, HubOrigin, PackagerFile, StepReport, files};
pub use hub_model::HubModel;
pub use image_name::{ImageName, NameVariables};
pub use integration::{GROUP, PackagingIntegration};
pub use layers::{LayerKind, car_layers, weight_format};
pub use metadata::{MetadataField, ModelMetadata};
pub use packaging::ModelPackaging;
pub use path::ModelPath;
pub use planner::{PackagingCommand, PackagingSnapshot, PackagingSubject, plan};
pub use run::{Run, RunKind, RunStep, TaskRun, container_status};
pub use run_spec::{PackagingInputs, StartError};
pub use status::{PackagingState, PackagingSummary};
pub use usage::{ImageKind, UsageExamples};
pub use weights::{HeaderError, WeightsHeader};

/// The feature `packaging`.
pub fn feature() -> Feature {
    let legions = |kind| Kind { from_other_format: Some(api_form::to_stored), ..kind };
    let packaging = Kind {
        mutate: Some(|request| request.mutate_object(admission::mutate)),
        is_editable: true,
        ..Kind::custom::<ModelPackaging>(ModelPackaging::crd)
    };
    let integration = Kind {
        validate: Some(admission::admit_integration),
        ..Kind::custom::<PackagingIntegration>(PackagingIntegration::crd)
    };
    let connection = Kind {
        validate: Some(admission::admit_connection),
        secret_fields: &["/spec"],
        is_editable: true,
        ..Kind::custom::<Connection>(Connection::crd)
    };
    Feature {
        name: "packaging",
        kinds: [packaging, integration, connection].map(legions).into(),
        invalid_example: r#"{"spec": {"type": "Not A Name"}}"#,
        controller_rights: include_str!("../../../manifests/controller/packaging.yaml"),
    }
}
