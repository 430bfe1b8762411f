//! What the webhook says to the three kinds.

use std::collections::BTreeMap;

use json_patch::{AddOperation, PatchOperation, jsonptr::PointerBuf};
use picchu_core::{AdmissionRequest, Denial, FieldPath, NameSyntax, Verdict};
use serde::Deserialize;
use serde_json::json;

use crate::{
    Connection, ModelFormat, ModelPackaging, PackagerArguments, PackagingIntegration,
    arguments::Arguments,
};

/// Legion's label, by which packagings are listed by integration.
const TYPE: &str = "type";

#[derive(Deserialize)]
struct PackagingOutline {
    metadata: PackagingMetadata,
    spec: PackagingSpecOutline,
}

#[derive(Deserialize)]
struct PackagingMetadata {
    labels: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct PackagingSpecOutline {
    #[serde(rename = "type")]
    integration: String,
}

/// The integration that a request is to be judged against.
pub fn integration_named(request: &AdmissionRequest<'_>) -> Option<String> {
    let object = request.object.filter(|_| request.is::<ModelPackaging>())?;
    Some(serde_json::from_str::<PackagingOutline>(object.get()).ok()?.spec.integration)
}

/// The patch that labels a ModelPackaging, given as JSON.
pub(crate) fn mutate(object: &str) -> Verdict {
    let Ok(PackagingOutline { metadata, spec: PackagingSpecOutline { integration } }) =
        serde_json::from_str(object)
    else {
        return Verdict::default();
    };
    let (path, value) = match metadata.labels {
        _ if !NameSyntax::LabelName.allows(&integration) => return Verdict::default(),
        Some(labels) if labels.get(TYPE) == Some(&integration) => return Verdict::default(),
        Some(_) => (PointerBuf::from_tokens(["metadata", "labels", TYPE]), json!(integration)),
        None => (PointerBuf::from_tokens(["metadata", "labels"]), json!({ TYPE: integration })),
    };
    Verdict { patch: vec![PatchOperation::Add(AddOperation { path, value })], ..Verdict::default() }
}

/// Judges a ModelPackaging, against the integration that was `found` for it or else a built-in one.
pub fn admit(
    request: &AdmissionRequest<'_>,
    found: Option<&PackagingIntegration>,
) -> Result<Verdict, Denial> {
    request.judge_spec(|new: ModelPackaging, old| {
        let name = &new.spec.integration;
        let integration = found.cloned().or_else(|| PackagingIntegration::built_in(name));
        let mut findings = new.spec.check(integration.as_ref());
        if integration.is_none() && NameSyntax::DnsSubdomain.allows(name) {
            let remark = format_args!("PackagingIntegration {name} is not there yet, so the arguments and targets are checked when it runs");
            findings.warn(FieldPath::Root("spec.type"), remark);
        }
        // One that was stored without a base still runs, as with `scratch`.
        let lacks_base = |it: &ModelPackaging| {
            it.integration() == name && integration.as_ref().is_some_and(|of| lacks_base(it, of))
        };
        if lacks_base(&new) && !old.as_ref().is_some_and(lacks_base) {
            findings.refuse(
                FieldPath::Root("spec.arguments"),
                "Required value: KServe cannot start a modelcar with no base; set baseImage to busybox:1.37, or to scratch for an image volume",
            );
        }
        findings
    })
}

fn lacks_base(packaging: &ModelPackaging, integration: &PackagingIntegration) -> bool {
    let properties = integration.spec.schema.arguments.properties().unwrap_or_default();
    let arguments = packaging.spec.arguments.parse().ok();
    let arguments = arguments.and_then(|Arguments(it)| PackagerArguments::of(properties, it).ok());
    ModelFormat::of(integration) == Some(ModelFormat::ModelCar)
        && arguments.is_some_and(|it| it.base_image.is_none())
}

pub(crate) fn admit_integration(request: &AdmissionRequest<'_>) -> Result<Verdict, Denial> {
    request.judge_spec(|new: PackagingIntegration, _| new.check())
}

/// Only for files: a Connection may hold credentials, so the webhook is not registered for it.
pub(crate) fn admit_connection(request: &AdmissionRequest<'_>) -> Result<Verdict, Denial> {
    request.judge_spec(|new: Connection, _| new.spec.check())
}

#[cfg(test)]
mod tests;
