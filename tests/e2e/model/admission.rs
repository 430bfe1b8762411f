//! The three kinds, before the webhook and before `admit`.

use std::fs;

use anyhow::Result;
use picchu_tests::{Lab, data, program};
use serde_json::json;

use super::{object, packaging};
use crate::fixtures::{field, read_yaml};

#[test]
fn the_webhook_labels_a_packaging_and_checks_it_against_the_nearest_integration() -> Result<()> {
    let lab = Lab::start()?;
    let apply = |object| lab.kubectl("apply -f -").input(&object);
    lab.kubectl("apply -f manifests/examples/packaging --warnings-as-errors").ok()?;
    assert_eq!(field(&lab, "mp wine", "{.metadata.labels.type}")?, "modelcar");
    assert_eq!(
        field(
            &lab,
            "packagingintegrations -n picchu-system --as anyone",
            "{.items[*].metadata.name}"
        )?,
        "modelcar modelpack"
    );
    apply(packaging("typo", &json!({ "arguments": r#"{"imageName": "{{ Nmae }}"}"# })))
        .exits(1, "there is no variable Nmae")?;

    apply(packaging("bare", &json!({ "arguments": "{}" })))
        .exits(1, "set baseImage to busybox:1.37")?;

    let rest = |name: &str| packaging(name, &json!({ "type": "rest" }));
    apply(rest("early")).exits(0, "PackagingIntegration rest is not there yet")?;
    let integration = |slot: &str| {
        let schema = json!({ "targets": [{ "name": slot, "connectionTypes": ["docker"], "required": true }], "arguments": { "properties": "[]" } });
        object(
            "PackagingIntegration",
            "rest",
            &json!({ "entrypoint": "/pack", "defaultImage": "rest:1", "schema": schema }),
        )
    };
    apply(integration("")).exits(1, "give each slot a name")?;
    lab.kubectl("create namespace legion").ok()?;
    apply(integration("shared")).arg("-nlegion").ok()?;
    apply(rest("late")).exits(1, "use one of the slots of rest: [shared]")?;
    apply(integration("docker-push")).ok()?;
    apply(rest("late")).arg("--warnings-as-errors").ok().map(drop)
}

#[test]
#[ignore = "needs PICCHU_TEST_DATA"]
fn legions_samples_are_accepted_or_refused_as_their_notes_say() -> Result<()> {
    let samples = data("modelpackaging/samples")?;
    let admit = |words: &str| program("kubectl-picchu", &format!("admit {words}")).within(&samples);
    let odahu = "odahu/pi-docker-cli.yaml odahu/pi-docker-rest.yaml";
    let (lab, mut count) = (Lab::start()?, 0);
    for (project, integrations) in [("legion", "legion/pi-docker-rest.yaml"), ("odahu", odahu)] {
        for file in fs::read_dir(samples.join(project))? {
            let name = file?.file_name().into_string().unwrap();
            let call = admit(&format!("-f {project}/{name} -o yaml --with {integrations}"));
            let reason = match name.trim_end_matches(".yaml") {
                "mp-empty-artifact" | "mp-resources-no-artifact" => {
                    "spec.artifactName: Required value"
                }
                "mp-invalid-argument-cli" => r#"spec.arguments["timeout"]: Unknown argument"#,
                "mp-invalid-argument-rest" => r#"spec.arguments["port"]: Invalid value"#,
                "mp-invalid-target-cli" | "mp-invalid-target-rest" => {
                    r#"Invalid value "not-valid-target""#
                }
                "pi-invalid-no-required-params" => "spec.entrypoint: Required value",
                _ => "",
            };
            let ran = call.exits((!reason.is_empty()).into(), reason)?;
            if reason.is_empty() {
                lab.kubectl("create --dry-run=server -f -").input(&ran.out).ok()?;
            }
            count += 1;
        }
    }
    assert_eq!(count, 14);

    let converted = admit("-f legion/mp-wine.yaml -o json").json()?;
    let mut stored = read_yaml(&samples.join("cluster-form/legion-mp-wine.yaml"))?;
    stored["spec"].as_object_mut().unwrap().remove("arguments");
    assert_eq!(
        [&converted["spec"], &converted["metadata"]["labels"]],
        [&stored["spec"], &stored["metadata"]["labels"]]
    );
    for (namespace, name) in [("legion", "pi-docker-rest"), ("legion-packaging", "mp-wine")] {
        lab.kubectl(&format!("create namespace {namespace}")).ok()?;
        lab.kubectl("apply --warnings-as-errors -f")
            .arg(samples.join(format!("cluster-form/legion-{name}.yaml")))
            .ok()?;
    }
    admit("-f odahu/mp-image-name-rest.yaml --with legion/pi-docker-rest.yaml")
        .exits(1, r#"is not of type "integer""#)
        .map(drop)
}
