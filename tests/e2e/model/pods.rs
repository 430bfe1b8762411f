//! Packagings on real pods, between a real S3 server and a real registry.

use anyhow::{Context, Result, ensure};
use picchu_tests::{
    Lab, NODE, Registry, Storage, add_node, in_namespaces, load_picchu, program, wait_for,
};
use serde_json::{Value, json};

use super::{
    assert_no_secret, connections, legion_zip, make_operator, object, packaging, standing, zip,
};
use crate::fixtures::{eventually, field, list, reconcile_until, wait_to_hold};

#[test]
#[ignore = "needs root and a container runtime"]
fn a_zip_becomes_an_image_that_runs_and_every_failure_has_a_reason() -> Result<()> {
    in_namespaces(|| {
        let mut lab = Lab::start()?;
        add_node(&mut lab.plane)?;
        let (storage, registry) = (Storage::start_at(NODE)?, Registry::start_at(NODE)?);
        load_picchu(&registry.private)?;
        lab.apply(&connections(&storage.endpoint, &registry.private))?;
        make_operator(&lab, "--user carol", "carol")?;
        lab.kubectl("label namespace default pod-security.kubernetes.io/enforce=restricted")
            .ok()?;
        storage.put("trained/wine.zip", &legion_zip()?)?;
        for wish in ["count", "fail", "hang", "mute"] {
            storage.put(
                &format!("trained/{wish}.zip"),
                &zip([("wish", wish.as_bytes()), ("weights.bin", b"12345")])?,
            )?;
        }
        storage.put("trained/evil.zip", &zip([("../mp.json", &b"{}"[..])])?)?;

        let reference = modelcar(&lab, &registry)?;
        others(&lab)?;
        interrupted(&lab, &reference)?;
        assert_no_secret(&lab.kubectl("get mp,jobs,pods,events -o yaml").ok()?);
        assert_eq!(field(&lab, "secrets", "{.items[*].metadata.name}")?, "keys login");
        serve(&lab, &reference)
    })
}

fn results(lab: &Lab, name: &str) -> Result<Value> {
    Ok(lab.kubectl(&format!("picchu model status {name} -o json")).json()?["items"][0]["results"]
        .clone())
}

fn modelcar(lab: &Lab, registry: &Registry) -> Result<String> {
    let node_image = std::env::temp_dir().join("image.tar");
    program("crane", "push --insecure")
        .arg(node_image)
        .arg(format!("{}/base:1", registry.open))
        .ok()?;
    let arguments = json!({ "baseImage": format!("{}/base:1", registry.private), "imageName": "{{ Name }}:{{ Version }}" });
    lab.apply(&packaging("wine", &json!({ "arguments": arguments.to_string() })))?;

    let mut killed =
        lab.kubectl("picchu model run wine --wait --as carol").start(lab.file("killed.log"))?;
    killed.wait_to_say("waiting")?;
    killed.kill();
    let followed = lab
        .kubectl("picchu model logs wine -f --as carol")
        .exits(0, "unpacked s3://models/trained/wine.zip")?;
    let said = lab
        .kubectl("picchu model run wine --wait --timeout 3m --as carol")
        .exits(0, "succeeded")?
        .out;
    println!("{}{}{said}", killed.log(), followed.out);
    assert_no_secret(&(said + &followed.out));
    assert_eq!(lab.get("pods")?["items"].as_array().unwrap().len(), 1);

    let digest = program("crane", &format!("digest --insecure {}/models/wine:1.10", registry.open))
        .ok()?
        .trim()
        .to_owned();
    let (image, reference) = (
        format!("{}/models/wine:1.10", registry.private),
        format!("{}/models/wine@{digest}", registry.private),
    );
    assert_eq!(
        results(lab, "wine")?,
        json!({ "image": image, "digest": digest, "reference": reference })
    );
    assert!(followed.out.contains(&format!("reference: {reference}")));
    Ok(reference)
}

fn others(lab: &Lab) -> Result<()> {
    let slots = json!([{ "name": "docker-push", "connectionTypes": ["docker"], "required": true }]);
    let spec = json!({ "entrypoint": "/packagers/count", "defaultImage": "lab.local/app:v1", "schema": { "targets": slots, "arguments": { "properties": "[]" } } });
    lab.apply(&object("PackagingIntegration", "count", &spec))?;
    let wishing = |wish: &str| json!({ "type": "count", "artifactName": format!("{wish}.zip") });
    let with = |wish: &str, patch: Value| crate::fixtures::merged(wishing(wish), &patch);
    let cases = [
        ("pack", json!({ "type": "modelpack" }), "succeeded Succeeded", "/models/wine-1.10:"),
        ("script", wishing("count"), "succeeded Succeeded", "bytes=5 password=(hidden)"),
        ("corked", wishing("fail"), "failed StepFailed", "step packager exited with code 3"),
        ("mute", wishing("mute"), "failed ResultInvalid", "there is no file result.json"),
        ("missing", wishing("none"), "failed ArtifactNotFound", "s3://models/trained/none.zip"),
        ("evil", wishing("evil"), "failed ArtifactRefused", r#""../mp.json" is refused"#),
        ("slow", with("hang", json!({ "timeout": "15s" })), "failed Timeout", "within 15s"),
        (
            "homeless",
            with("count", json!({ "timeout": "15s", "nodeSelector": { "pool": "none" } })),
            "failed Timeout",
            "Unschedulable",
        ),
        (
            "imageless",
            with("count", json!({ "image": "localhost:1/none" })),
            "failed ImagePullBackOff",
            "step packager cannot start",
        ),
        ("deleted", wishing("hang"), "failed RunDeleted", "--again"),
    ];
    lab.apply(&list(cases.iter().map(|(name, spec, ..)| packaging(name, spec))))?;
    let mut waiting = lab
        .kubectl("picchu model run --wait --timeout 3m --as carol")
        .start(lab.file("waiting.log"))?;
    waiting
        .wait_until(|| lab.kubectl("picchu model logs deleted").exits(0, "waiting").map(drop))?;
    reconcile_until(lab, "mp/deleted", "running: step packager")?;
    lab.kubectl(&format!("delete job {}", field(lab, "mp deleted", "{.status.run.name}")?)).ok()?;
    assert_eq!(waiting.finish()?, Some(1), "{}", waiting.log());
    println!("{}{}", waiting.log(), lab.kubectl("picchu model status").run()?.out);

    for (name, _, expected, saying) in cases {
        assert_eq!(standing(lab, name)?, expected, "{name}");
        lab.kubectl(&format!("picchu model status {name}"))
            .exits(expected.starts_with("failed").into(), saying)?;
        let logs = lab.kubectl(&format!("picchu model logs {name}")).run()?;
        assert_no_secret(&(logs.out + &logs.err));
    }
    assert_eq!(field(lab, "mp corked", "{.status.exitCode}")?, "3");
    lab.kubectl("picchu model logs corked -f").exits(0, "this model is corked")?;
    lab.kubectl("picchu model logs script").exits(0, "counting as user 65532")?;
    lab.wait_gone(&format!("secret {}", field(lab, "mp deleted", "{.status.run.name}")?))
}

/// A result outlives its pod, and a log outlives a cancel.
fn interrupted(lab: &Lab, reference: &str) -> Result<()> {
    let arguments =
        json!({ "baseImage": "scratch", "imageName": "lost:{{ RandomUUID }}" }).to_string();
    lab.apply(&packaging("lost", &json!({ "arguments": arguments })))?;
    lab.apply(&packaging("cancelled", &json!({ "type": "count", "artifactName": "hang.zip" })))?;
    for name in ["lost", "cancelled"] {
        lab.kubectl(&format!("picchu model run {name} --as carol")).ok()?;
    }
    let job = field(lab, "mp lost", "{.status.run.name}")?;
    let describe =
        || lab.kubectl(&format!("describe pods -l job-name={job}")).ok().unwrap_or_default();
    lab.kubectl(&format!("wait job {job} --for condition=Complete --timeout 2m"))
        .ok()
        .with_context(describe)?;
    let pushed = lab.kubectl("picchu model logs lost").ok()?;
    lab.kubectl(&format!("delete pods -l job-name={job}")).ok()?;
    lab.kubectl("picchu model run lost --wait --timeout 2m --as carol").exits(0, "succeeded")?;
    let found = results(lab, "lost")?;
    assert!(
        pushed.contains(found["image"].as_str().unwrap()) && found["reference"] != reference,
        "{found}\n{pushed}"
    );

    let logs = || lab.kubectl("picchu model logs cancelled").exits(0, "waiting");
    wait_for("the packager", logs)?;
    lab.kubectl("picchu model cancel cancelled --as carol").exits(0, "it was cancelled")?;
    let job = field(lab, "mp cancelled", "{.status.run.name}")?;
    wait_to_hold(lab, &format!("pods -l job-name={job}"), "{.items[*].status.phase}", "Failed")?;
    logs().map(drop)
}

/// As KServe's sidecar would: another user, with the base image's shell.
fn serve(lab: &Lab, reference: &str) -> Result<()> {
    lab.kubectl("label namespace default pod-security.kubernetes.io/enforce-").ok()?;
    let container = json!({ "name": "car", "image": reference, "command": ["cat", "/models/weights.bin"], "securityContext": { "runAsUser": 1010 } });
    let spec = json!({ "containers": [container], "restartPolicy": "Never", "imagePullSecrets": [{ "name": "login" }] });
    eventually(|| {
        lab.kubectl("create -f -").input(&json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "car" }, "spec": spec }))
    })?;
    wait_for("the model", || {
        let read = lab.kubectl("logs car").ok()?;
        ensure!(read == "full-bodied", "{read}");
        Ok(())
    })
    .with_context(|| lab.kubectl("describe pod car").ok().unwrap_or_default())
}
