//! The objects that would use a pushed model. They are text, since their comments are for the reader.

use serde::Serialize;

use crate::{MetadataField, ModelMetadata};

const ORAS: &str = "ghcr.io/oras-project/oras:v1.2.3";
const LONGEST_NAME: usize = 40;

/// What decides how a pod gets a model's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageKind {
    /// A modelpack, which no container runtime mounts.
    Artifact,
    /// A modelcar with no base.
    Bare,
    /// A modelcar with `sh` and `cp`, and no entrypoint.
    WithShell,
    /// A modelcar whose base has an entrypoint, and perhaps no other program.
    WithEntrypoint,
}

/// Each is one YAML document.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageExamples {
    /// A Pod that has the files in `/model`.
    pub pod: String,
    /// For a modelcar that KServe can start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inference_service: Option<String>,
}

impl UsageExamples {
    /// `reference` is a valid `HOST/REPOSITORY@DIGEST`.
    pub fn new(
        reference: &str,
        kind: ImageKind,
        metadata: &ModelMetadata,
        plain_http: bool,
    ) -> Self {
        let name = object_name(reference);
        let filled_by = |image: &str, command: &str| {
            format!(
                "  initContainers:
    - name: model
      image: {image}
      {command}
      volumeMounts: [{{name: model, mountPath: /model}}]
  volumes: [{{name: model, emptyDir: {{}}}}]"
            )
        };
        let (volume, sub_path) = match kind {
            ImageKind::Artifact => {
                let flag = if plain_http { " --plain-http," } else { "" };
                let pull = format!("args: [pull,{flag} --output, /model, \"{reference}\"]");
                let hint =
                    "# For a private registry, mount its login at /root/.docker/config.json.";
                (filled_by(ORAS, &format!("{pull}\n      {hint}")), "")
            }
            ImageKind::WithShell => {
                (filled_by(reference, "command: [cp, -R, /models/., /model]"), "")
            }
            ImageKind::Bare | ImageKind::WithEntrypoint => (
                format!(
                    "  volumes: # needs the feature ImageVolume
    - name: model
      image: {{reference: \"{reference}\"}}"
                ),
                ", subPath: models",
            ),
        };
        let pod = format!(
            "apiVersion: v1
kind: Pod
metadata: {{name: {name}}}
spec:
{volume}
  containers:
    - name: server # put your model server here
      image: busybox:1.37
      command: [sleep, \"3600\"]
      volumeMounts: [{{name: model, mountPath: /model{sub_path}, readOnly: true}}]
"
        );
        let condition = match kind {
            ImageKind::Artifact | ImageKind::Bare => None,
            ImageKind::WithShell => Some(""),
            ImageKind::WithEntrypoint => Some(
                "\n      # The base's entrypoint must run its arguments, or be made for KServe.",
            ),
        };
        let inference_service = condition.map(|condition| {
            format!(
                "apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {{name: {name}}}
spec:
  predictor:
    model:
      modelFormat: {}
      storageUri: oci://{reference}{condition}
",
                kserve_format(metadata)
            )
        });
        Self { pod, inference_service }
    }
}

fn kserve_format(metadata: &ModelMetadata) -> &'static str {
    match (metadata.get(MetadataField::Format), metadata.get(MetadataField::Family)) {
        (Some("onnx"), _) => "{name: onnx}",
        (format, Some(_)) if format != Some("gguf") => "{name: huggingface}",
        _ => "{name: FORMAT} # such as sklearn, xgboost or tensorflow",
    }
}

/// KServe makes Services of it, so it starts with a letter. The prefix also keeps it a string in YAML.
fn object_name(reference: &str) -> String {
    let repository = reference.split('@').next().unwrap_or_default();
    let name = repository.rsplit('/').next().unwrap_or_default().replace(['.', '_'], "-");
    format!("model-{name:.LONGEST_NAME$}").trim_end_matches('-').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_modelcar_with_a_base_is_offered_to_kserve() {
        let reference = "example.org:5000/team/3b_wine.v2@sha256:0";
        let mut metadata = ModelMetadata::default();
        metadata.fill(MetadataField::Family, Some("bert"));
        let examples = |kind| UsageExamples::new(reference, kind, &metadata, false);
        for (kind, way, is_offered) in [
            (ImageKind::Artifact, ORAS, false),
            (ImageKind::Bare, "subPath: models", false),
            (ImageKind::WithShell, "command: [cp,", true),
            (ImageKind::WithEntrypoint, "subPath: models", true),
        ] {
            let UsageExamples { pod, inference_service } = examples(kind);
            assert!(pod.contains(way), "{pod}");
            assert_eq!(inference_service.is_some(), is_offered, "{kind:?}");
        }
        let service = examples(ImageKind::WithShell).inference_service.unwrap();
        for part in
            ["{name: model-3b-wine-v2}", "{name: huggingface}", &format!("oci://{reference}")]
        {
            assert!(service.contains(part), "{service}");
        }
    }
}
