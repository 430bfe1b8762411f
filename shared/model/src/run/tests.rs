use picchu_core::{ModelSettings, NameSyntax, testing::merged};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::{ended, inputs, integration, manifest, packaging, pod, run, step, typed};

const REPORT: &str = r#"{"results":{"image":"a:1"}}"#;
const MISSING: &str = r#"{"failure":{"reason":"ArtifactNotFound","message":"no zip"}}"#;

fn desired_status(runner: RunKind, status: &Value, its_pod: &Value) -> String {
    let (run, its_pod) = (
        run(&typed(packaging(&json!({}))), runner, status),
        its_pod.is_object().then(|| pod(its_pod)),
    );
    run.desired_status(its_pod.as_ref(), None).map_or("unchanged".into(), |it| {
        format!("{} {} {:?} {:?} {}", it.state, it.reason, it.exit_code, it.results, it.message)
    })
}

#[test]
fn each_row_of_legions_state_table_holds() {
    let says = |status: &str, reason: &str| {
        let conditions = [
            json!({ "type": "Other", "status": "False" }),
            json!({ "type": "Succeeded", "status": status, "reason": reason, "message": "said" }),
        ];
        json!({ "podName": "pod", "conditions": conditions })
    };
    let (going, phase) = (says("Unknown", "Running"), |phase: &str| json!({ "phase": phase }));
    let reporting = |status, report: &str| {
        merged(
            status,
            &json!({ "results": [{ "name": "report", "type": "string", "value": report }] }),
        )
    };
    let exited = json!({ "steps": [{ "terminated": { "exitCode": 0 } }, { "terminated": { "exitCode": 3 } }] });
    for (status, its_pod, expected) in [
        (json!({}), json!(null), "scheduling Pending"),
        (
            merged(says("Unknown", "ExceededResourceQuota"), &json!({ "podName": "" })),
            json!(null),
            "scheduling ExceededResourceQuota",
        ),
        (
            going.clone(),
            json!({ "phase": "Running", "reason": "Evicted", "message": "low on disk" }),
            "failed Evicted None {} low on disk",
        ),
        (going.clone(), phase("Pending"), "scheduling"),
        (going.clone(), phase("Unknown"), "scheduling"),
        (going.clone(), phase("Running"), "running"),
        (going.clone(), phase("Succeeded"), "unchanged"),
        (going.clone(), phase("Failed"), "unchanged"),
        (going, json!(null), "unchanged"),
        (
            reporting(says("True", "Succeeded"), REPORT),
            json!(null),
            r#"succeeded Succeeded None {"image": "a:1"} said"#,
        ),
        (says("True", "Succeeded"), json!(null), "failed ResultMissing"),
        (reporting(says("True", "Succeeded"), "{"), json!(null), "failed ResultMissing"),
        (
            merged(says("False", "StepFailed"), &exited),
            json!(null),
            "failed StepFailed Some(3) {} said",
        ),
        (says("False", "TaskRunTimeout"), json!(null), "failed TaskRunTimeout None {} said"),
        (says("False", "TaskRunCancelled"), json!(null), "failed TaskRunCancelled"),
        (
            reporting(says("False", "Failed"), MISSING),
            json!(null),
            "failed ArtifactNotFound None {} no zip",
        ),
    ] {
        let found = desired_status(RunKind::TaskRun, &status, &its_pod);
        assert!(found.starts_with(expected), "{status} {its_pod}: {found}");
    }
}

#[test]
fn a_job_and_its_pod_give_a_state_and_a_reason() {
    let exit = |name, code: i32, reason: &str, message: &str| {
        step(
            name,
            &json!({ "terminated": { "exitCode": code, "reason": reason, "message": message } }),
        )
    };
    let (failed, unplaced) = (
        ended("Failed", "BackoffLimitExceeded"),
        json!({ "type": "PodScheduled", "status": "False", "message": "no node" }),
    );
    for (status, its_pod, expected) in [
        (json!({}), json!(null), "scheduling Pending"),
        (
            json!({}),
            json!({ "conditions": [unplaced] }),
            "scheduling Unschedulable None {} no node",
        ),
        (
            json!({}),
            step("packager", &json!({ "running": {} })),
            "running Running None {} step packager",
        ),
        (json!({}), exit("setup", 0, "", ""), "unchanged"),
        (
            json!({}),
            step("packager", &json!({ "waiting": { "reason": "ImagePullBackOff" } })),
            "failed ImagePullBackOff",
        ),
        (
            ended("Complete", ""),
            exit("result", 0, "", REPORT),
            r#"succeeded Succeeded None {"image": "a:1"}"#,
        ),
        (ended("Complete", ""), json!(null), "failed ResultMissing"),
        (
            ended("FailureTarget", "DeadlineExceeded"),
            json!({}),
            "failed Timeout None {} it did not finish within 3600s",
        ),
        (failed.clone(), exit("setup", 1, "Error", MISSING), "failed ArtifactNotFound Some(1)"),
        (
            failed.clone(),
            exit("packager", 3, "Error", "its password"),
            "failed StepFailed Some(3) {} step packager exited with code 3",
        ),
        (failed.clone(), exit("packager", 137, "OOMKilled", ""), "failed StepOOM Some(137)"),
        (
            failed.clone(),
            json!({ "reason": "Evicted", "message": "low on disk" }),
            "failed Evicted None {} low on disk",
        ),
        (failed.clone(), json!({ "reason": "OutOfcpu" }), "failed OutOfcpu"),
        (failed, json!(null), "failed PodLost"),
    ] {
        let found = desired_status(RunKind::Job, &status, &its_pod);
        assert!(found.starts_with(expected), "{status} {its_pod}: {found}");
    }
}

fn packager(patch: &Value, its: &Value) -> Value {
    let inputs =
        crate::run_spec::PackagingInputs { integration: Some(typed(integration(its))), ..inputs() };
    manifest(&typed(packaging(patch)), &inputs, RunKind::Job)["spec"]["template"]["spec"]["initContainers"][1].clone()
}

#[test]
fn only_the_integrations_own_image_is_privileged_and_only_if_it_asks() {
    for (image, asks, expected) in
        [("", false, false), ("", true, true), ("rest:1", true, true), ("mine:1", true, false)]
    {
        let context = &packager(&json!({ "image": image }), &json!({ "privileged": asks }))["securityContext"];
        assert_eq!(
            (context["privileged"] == true, context["runAsNonRoot"] == true),
            (expected, !expected),
            "{image} {asks}"
        );
    }
}

#[test]
fn each_half_of_the_resources_stands_alone() {
    for (given, expected) in [
        (
            json!(null),
            json!({ "requests": { "cpu": "1", "memory": "1Gi" }, "limits": { "cpu": "2", "memory": "2Gi" } }),
        ),
        (json!({ "limits": { "cpu": "3" } }), json!({ "requests": {}, "limits": { "cpu": "3" } })),
        (
            json!({ "requests": { "cpu": "3", "gpu": "1" } }),
            json!({ "requests": { "cpu": "3", "nvidia.com/gpu": "1" }, "limits": { "nvidia.com/gpu": "1" } }),
        ),
    ] {
        assert_eq!(packager(&json!({ "resources": given }), &json!({}))["resources"], expected);
    }
}

#[test]
fn the_packager_gets_legions_contract_and_no_storage_key() {
    let container = packager(&json!({}), &json!({}));
    assert_eq!(
        [&container["command"], &container["args"]],
        [&json!(["/pack"]), &json!(["/workspace/output", "/workspace/mp.json"])]
    );
    assert_eq!(
        (&container["env"], container["volumeMounts"].as_array().unwrap().len()),
        (&Value::Null, 1)
    );

    let (packaging, inputs) = (typed(packaging(&json!({ "arguments": "null" }))), inputs());
    let [(_, download), (_, file)] =
        RunSpec::new(&packaging, &inputs, &ModelSettings::default(), false).unwrap().files();
    let file: Value = serde_json::from_slice(&file.0).unwrap();
    let spec = &file["modelPackaging"]["spec"];
    assert_eq!(
        json!([spec["integrationName"], spec["arguments"], spec["image"], file["trainingZipName"]]),
        json!(["rest", {}, "rest:1", "wine.zip"])
    );
    assert_eq!(
        file["packagingIntegration"]["spec"]["schema"]["arguments"]["properties"][0]["name"],
        "port"
    );
    assert_eq!(file["targets"][0]["connection"]["spec"]["password"], "registry-password");
    assert_eq!(
        file["modelHolder"]["spec"],
        json!({ "type": "s3", "uri": "s3://models", "region": "eu-west-1" })
    );
    assert!(String::from_utf8(download.0).unwrap().contains("storage-key"));
}

#[test]
fn only_picchus_own_program_in_its_own_image_may_have_a_hubs_token() {
    let (ours, entrypoint) = (crate::built_ins::IMAGE, "/usr/local/bin/picchu-modelpack");
    for (image, its, streams) in [
        ("", json!({ "entrypoint": entrypoint, "defaultImage": ours }), true),
        ("other:1", json!({ "entrypoint": entrypoint, "defaultImage": ours }), false),
        ("", json!({ "entrypoint": entrypoint }), false),
        ("", json!({ "defaultImage": ours }), false),
    ] {
        let packaging =
            typed(packaging(&json!({ "artifactName": "hf://cellar/wine", "image": image })));
        let inputs =
            crate::PackagingInputs { integration: Some(typed(integration(&its))), ..inputs() };
        let [(_, download), _] =
            RunSpec::new(&packaging, &inputs, &ModelSettings::default(), false).unwrap().files();
        let download: crate::DownloadSpec = serde_json::from_slice(&download.0).unwrap();
        assert_eq!(
            (download.packager_streams, &*download.storage.uri),
            (streams, "https://huggingface.co"),
            "{its}"
        );
    }
}

proptest! {
    #![proptest_config(picchu_core::testing::seeded())]

    #[test]
    fn each_turn_has_a_valid_name_of_its_own(name in "[a-z0-9]([a-z.-]{0,100}[a-z])?", generation in 1..100_i64) {
        let named = |uid: &str, generation: i64| {
            let metadata = json!({ "metadata": { "name": name, "uid": uid, "generation": generation } });
            typed::<ModelPackaging>(merged(packaging(&json!({})), &metadata)).run_name()
        };
        prop_assert!(NameSyntax::DnsLabel.allows(&named("a", generation)));
        prop_assert_ne!(named("a", generation), named("a", generation + 1));
        prop_assert_ne!(named("a", generation), named("b", generation));
    }
}
