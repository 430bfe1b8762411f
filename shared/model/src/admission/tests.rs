use picchu_core::{
    Review,
    testing::{merged, review},
};
use serde_json::{Value, json};

use super::*;
use crate::{
    integration::GROUP,
    testing::{integration, object, packaging, taking, typed},
};

/// The denial, or else the warnings.
fn said(resource: &str, object: &Value, integration: Option<&Value>) -> String {
    let integration = integration.cloned().map(typed::<PackagingIntegration>);
    let body = review(GROUP, resource, &Value::Null, object).to_string();
    let request = &Review::parse(body.as_bytes()).unwrap().request;
    let verdict = match resource {
        "modelpackagings" => super::admit(request, integration.as_ref()),
        "connections" => super::admit_connection(request),
        _ => super::admit_integration(request),
    };
    let verdict = verdict.unwrap_or_else(Verdict::from);
    verdict.denial.map_or(verdict.warnings.join("\n"), |it| format!("denied: {it}"))
}

fn check(said: &str, expected: &str, case: &Value) {
    let is_denial = !expected.is_empty() && !expected.starts_with("warning ");
    let holds = said.contains(expected.trim_start_matches("warning "))
        && said.is_empty() == expected.is_empty();
    assert!(holds && said.starts_with("denied") == is_denial, "{case}: {said}");
}

#[test]
fn a_packaging_is_judged_against_its_integration() {
    let push = json!({ "name": "push", "connectionName": "registry" });
    for (patch, expected) in [
        (json!({}), ""),
        (json!({ "arguments": "null" }), ""),
        (json!({ "arguments": r#"{"port":80}"#, "resources": { "limits": { "gpu": "1" } } }), ""),
        (
            json!({ "arguments": r#"{"port":"80"}"# }),
            r#"spec.arguments["port"]: Invalid value: "80" is not of type "integer""#,
        ),
        (
            json!({ "arguments": r#"{"prot":80}"# }),
            r#"spec.arguments["prot"]: Unknown argument: use one of [port]"#,
        ),
        (json!({ "arguments": "[1]" }), "write a JSON object"),
        (json!({ "arguments": " ".repeat(20_000) }), "limit of 16 KiB"),
        (json!({ "artifactName": "" }), "spec.artifactName: Required value"),
        (json!({ "artifactName": "../other/wine.zip" }), "leads out of its folder"),
        (json!({ "image": "$(params.a)" }), "spec.image: Invalid value"),
        (json!({ "targets": [] }), "bind the slot push"),
        (json!({ "targets": [push, push] }), "an earlier target binds that slot"),
        (
            json!({ "targets": [push, { "name": "pull", "connectionName": "a" }] }),
            "use one of the slots of rest: [push]",
        ),
        (
            json!({ "targets": [{ "name": "push", "connectionName": "../a" }] }),
            "spec.targets[0].connectionName",
        ),
        (json!({ "resources": { "limits": { "cpu": "two" } } }), "spec.resources.limits.cpu"),
        (
            json!({ "resources": { "limits": { "cpu": "1" }, "requests": { "cpu": "1500m" } } }),
            "use at most the limit, 1",
        ),
        (json!({ "resources": { "requests": { "memory": "-1" } } }), "use 0 or more"),
        (json!({ "resources": { "limits": { "gpu": "0.5" } } }), "use a whole number"),
        (
            json!({ "resources": { "limits": { "gpu": "2" }, "requests": { "gpu": "1" } } }),
            "use the same as the limit, 2",
        ),
        (json!({ "timeout": "0" }), "use 1s or more"),
        (json!({ "maxUnpackedSize": "0" }), "use a size such as"),
        (json!({ "nodeSelector": { "a b": "c" } }), "use a label key"),
    ] {
        check(
            &said("modelpackagings", &packaging(&patch), Some(&integration(&json!({})))),
            expected,
            &patch,
        );
    }
}

#[test]
fn what_the_integration_says_changes_the_verdict() {
    let named =
        |template: &str| json!({ "arguments": json!({ "imageName": template }).to_string() });
    let (template, slot) = (
        taking("imageName", &json!({})),
        json!({ "name": "push", "connectionTypes": ["docker"], "required": true, "default": "registry" }),
    );
    for (its, patch, expected) in [
        (
            json!({ "schema": { "arguments": { "required": ["port"] } } }),
            json!({}),
            r#""port" is a required property"#,
        ),
        (json!({ "schema": { "targets": [slot] } }), json!({ "targets": [] }), ""),
        (
            json!({ "privileged": true }),
            json!({ "image": "mine:1" }),
            "warning it runs without privileges",
        ),
        (
            taking("port", &json!({ "minimum": 1, "exclusiveMinimum": true })),
            json!({ "arguments": r#"{"port":1}"# }),
            "minimum of 1",
        ),
        (
            taking("a", &json!({ "items": { "allOf": vec![false; 4000] } })),
            json!({ "arguments": json!({ "a": vec![0; 7000] }).to_string() }),
            "they do not fit the schema of rest",
        ),
        (template.clone(), named("{{ Nmae }}"), "there is no variable Nmae"),
        (template.clone(), named("{{ Name | title }}"), "warning not checked"),
        (
            merged(template, &json!({ "entrypoint": "/usr/local/bin/picchu-modelcar" })),
            named("{{ Name | title }}"),
            "only the filters",
        ),
    ] {
        check(
            &said("modelpackagings", &packaging(&patch), Some(&integration(&its))),
            expected,
            &its,
        );
    }
}

#[test]
fn a_missing_integration_is_a_warning_and_a_built_in_one_is_never_missing() {
    for (name, expected) in [
        ("rest", "warning PackagingIntegration rest is not there yet"),
        ("modelcar", "bind the slot docker-push"),
    ] {
        check(
            &said("modelpackagings", &packaging(&json!({ "type": name })), None),
            expected,
            &json!(name),
        );
    }
    for built_in in crate::built_ins::integrations(None) {
        assert_eq!(said("packagingintegrations", &json!(built_in), None), "");
    }
}

#[test]
fn an_integration_must_be_runnable_and_its_schema_must_compile() {
    let slots = |slots: Value| json!({ "schema": { "targets": slots } });
    for (patch, expected) in [
        (json!({ "schema": { "arguments": { "properties": "null" } } }), ""),
        (json!({ "entrypoint": "" }), "spec.entrypoint: Required value"),
        (json!({ "entrypoint": "/$(context.task.name)" }), "with no $(...)"),
        (json!({ "defaultImage": null }), "spec.defaultImage: Required value"),
        (slots(json!([{ "connectionTypes": ["s3"] }])), "give each slot a name"),
        (
            slots(json!([{ "name": "a".repeat(64), "connectionTypes": ["s3"] }])),
            "at most 63 characters",
        ),
        (slots(json!([{ "name": "a" }])), "connectionTypes: Required value"),
        (
            slots(json!([{ "name": "a", "connectionTypes": ["ftp"] }])),
            r#"connectionTypes[0]: Invalid value "ftp""#,
        ),
        (json!({ "schema": { "arguments": { "properties": "{}" } } }), "write a JSON array"),
        (taking("a", &json!({ "type": "text" })), "/properties/a/type"),
        (taking("a", &json!({ "$ref": "file:///etc/passwd" })), "$ref is not followed"),
        (taking("a", &json!({ "pattern": "(a{1000}){1000}" })), "properties: Invalid value"),
        (
            taking("a", &json!({ "anyOf": vec![json!({ "pattern": "a" }); 65] })),
            "limit of 64 patterns",
        ),
    ] {
        check(&said("packagingintegrations", &integration(&patch), None), expected, &patch);
    }
}

#[test]
fn each_type_of_connection_has_its_needs_and_no_message_holds_a_secret() {
    let keys = json!({ "keyID": "hush", "keySecret": "hush" });
    let of =
        |kind: &str, uri: &str, patch: &Value| merged(json!({ "type": kind, "uri": uri }), patch);
    let s3 = |patch| merged(of("s3", "s3://a/b", &keys), &patch);
    for (spec, expected) in [
        (s3(json!({ "region": "eu-west-1" })), ""),
        (s3(json!({ "endpoint": "http://s3:9000" })), ""),
        (s3(json!({})), "spec.region: Required value"),
        (s3(json!({ "region": "a.org/" })), "spec.region: Invalid value"),
        (s3(json!({ "region": "a", "role": "r" })), "spec.role: Forbidden"),
        (s3(json!({ "region": "a", "keyID": null })), "spec.keyID: Required value"),
        (s3(json!({ "region": "a", "keyID": null, "secretRef": { "name": "keys" } })), ""),
        (s3(json!({ "region": "a", "plainHttp": true })), "warning spec.plainHttp: kept"),
        (s3(json!({ "endpoint": "https://u:hush@s3" })), "with no credentials"),
        (s3(json!({ "region": "a", "uri": "s3://u:hush@a" })), "use s3://BUCKET"),
        (of("gcs", "s3://a", &keys), "use gs://BUCKET"),
        (of("azureblob", "a/b", &json!({ "keySecret": "https://a.example.org/?sig=hush" })), ""),
        (of("azureblob", "a/b", &keys), "?SAS-TOKEN"),
        (of("docker", "example.org", &json!({ "username": "a" })), "spec.password: Required value"),
        (of("docker", "example.org:5000/a", &json!({ "anonymous": true })), ""),
        (of("docker", "https://example.org", &json!({ "anonymous": true })), "with no scheme"),
        (of("ecr", "1.dkr.ecr.eu-west-1.amazonaws.com/a", &keys), ""),
        (of("ecr", "example.org", &keys), "spec.region: Required value"),
        (of("git", "git@example.org:a", &json!({ "keySecret": "hush!" })), "use base64"),
        (of("ftp", "a", &keys), "use s3, gcs"),
    ] {
        let connection = object("Connection", "a", &spec);
        let said = said("connections", &connection, None);
        check(&said, expected, &spec);
        assert!(!said.contains("hush"), "{said}");
    }
    assert!(
        !format!("{:?}", typed::<Connection>(object("Connection", "a", &s3(json!({})))))
            .contains("hush")
    );
}

#[test]
fn a_packaging_is_labelled_with_its_type_once() {
    for labels in [json!(null), json!({ "team": "a" }), json!({ "type": "old" })] {
        let mut object =
            merged(packaging(&json!({})), &json!({ "metadata": { "labels": labels } }));
        let patch = mutate(&object.to_string()).patch;
        json_patch::patch(&mut object, &patch).unwrap();
        assert_eq!(object["metadata"]["labels"], merged(labels, &json!({ "type": "rest" })));
        assert!(mutate(&object.to_string()).patch.is_empty());
    }
}

#[test]
fn a_modelcar_needs_a_base_unless_it_was_stored_without_one() {
    let targets = json!([{ "name": "docker-push", "connectionName": "registry" }]);
    let car = |patch: Value| {
        packaging(&merged(json!({ "type": "modelcar", "targets": targets }), &patch))
    };
    let (bare, based) =
        (car(json!({})), car(json!({ "arguments": r#"{"baseImage": "scratch"}"# })));
    for (old, new, expected) in [
        (&Value::Null, &bare, "KServe cannot start a modelcar with no base"),
        (&based, &bare, "KServe cannot start a modelcar with no base"),
        (&Value::Null, &based, ""),
        (&bare, &car(json!({ "artifactName": "beer.zip" })), ""),
    ] {
        let body = review(GROUP, "modelpackagings", old, new).to_string();
        let verdict = super::admit(&Review::parse(body.as_bytes()).unwrap().request, None).unwrap();
        check(&verdict.denial.map(|it| format!("denied: {it}")).unwrap_or_default(), expected, new);
    }
}

#[test]
fn a_model_on_a_hub_is_named_as_on_the_command_line() {
    for (name, expected) in [
        ("hf://cellar/wine@v1", ""),
        ("hf://cellar/wine/model.gguf", "name a whole model"),
        ("hf://me:hush@cellar/wine", r#""(hidden)": use hf://ORG/MODEL"#),
    ] {
        let packaging = packaging(&json!({ "artifactName": name }));
        check(
            &said("modelpackagings", &packaging, Some(&integration(&json!({})))),
            expected,
            &packaging,
        );
    }
}
