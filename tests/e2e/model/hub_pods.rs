//! From a hub to a real pod.

use std::{env, fs, path::Path};

use anyhow::{Context, Result};
use picchu_tests::{
    COMMIT, HUB_MODEL, HUB_TOKEN, HubFault, Lab, NODE, PASSWORD, Registry, add_node, in_namespaces,
    is_in_namespaces, load_picchu, program, root, wait_for,
};
use serde_json::{Value, json};

use super::{Desk, assert_no_secret, connections, object, packaging};
use crate::fixtures::{eventually, list};

const PUBLIC_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// The repository also has the weights in five other formats.
const CHOSEN: &str =
    "--exclude * --include *.json --include *.txt --include *.md --include *.safetensors";

#[test]
#[ignore = "needs root, a container runtime and Hugging Face's hub"]
fn a_public_model_is_signed_and_pulled_and_the_printed_pods_read_it() -> Result<()> {
    // The node has no way out, so the model reaches it through a folder.
    let layout = Path::new(env!("CARGO_TARGET_TMPDIR")).join("public-model");
    if !is_in_namespaces() {
        sign_and_pull(&layout)?;
    }
    in_namespaces(|| {
        let (desk, mut lab) = (Desk::new()?, Lab::start()?);
        add_node(&mut lab.plane)?;
        let registry = Registry::start_at(NODE)?;
        load_picchu(&registry.open)?;
        let (host, images) = (&registry.open, env::temp_dir());
        program("ctr", "--namespace k8s.io images import").arg(images.join("public.tar")).ok()?;
        program("crane", "push --insecure")
            .arg(images.join("image.tar"))
            .arg(format!("{host}/base:1"))
            .ok()?;
        load_oras(&desk, host)?;

        let from = format!("oci:{}", layout.display());
        let found = desk.model(&format!("inspect {from} -o json")).json()?;
        let weights =
            found["files"].as_array().unwrap().iter().find(|it| it["path"] == "model.safetensors");
        for (name, flags) in
            [("pack", String::new()), ("car", format!("--format modelcar --base {host}/base:1"))]
        {
            let pushed = desk
                .package(&format!(
                    "--from {from} --to {host}/{name}:1 --plain-http -o json {flags}"
                ))
                .json()?;
            eventually(|| lab.kubectl("create -f -").input(pushed["pod"].as_str().unwrap()))?;
            let describe = || lab.kubectl("describe pods").ok().unwrap_or_default();
            lab.kubectl(&format!("wait pod/model-{name} --for condition=Ready --timeout 2m"))
                .ok()
                .with_context(describe)?;
            let read = wait_for("the pod", || {
                lab.kubectl(&format!("exec model-{name} -- sha256sum /model/model.safetensors"))
                    .ok()
            })?;
            assert_eq!(weights.unwrap()["digest"], format!("sha256:{read:.64}"));
        }
        Ok(())
    })
}

fn sign_and_pull(layout: &Path) -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let (pack, car) = (format!("{}/pack:1", registry.open), format!("{}/car:1", registry.open));
    desk.make_key("cosign")?;
    let model = |words: &str| {
        let call = desk.model(&format!("{words} --plain-http")).env("COSIGN_PASSWORD", PASSWORD);
        call.env("HF_ENDPOINT", env::var("HF_ENDPOINT").unwrap_or_default())
    };
    for (image, name, flags) in [(&pack, "pack", ""), (&car, "car", super::BARE_CAR)] {
        model(&format!(
            "package --from hf://{PUBLIC_MODEL} {CHOSEN} --to {image} --key cosign.key {flags}"
        ))
        .ok()?;
        desk.call("cosign", &format!("verify --key cosign.pub --insecure-ignore-tlog {image}"))
            .ok()?;
        model(&format!("pull {image} --key cosign.pub --to {name}")).ok()?;
    }
    desk.call("oras", &format!("pull --plain-http -o by-oras {pack}")).ok()?;
    desk.has_the_same("pack", "by-oras")?;
    desk.has_the_same("car", "by-oras")?;
    desk.call("crane", &format!("validate --remote {car}")).exits(0, "PASS")?;
    let Value::Object(metadata) =
        model(&format!("inspect {pack} -o json")).json()?["metadata"].take()
    else {
        panic!()
    };
    assert_eq!([&metadata["license"], &metadata["parameters"]], ["apache-2.0", "22713728"]);
    fs::remove_dir_all(layout).ok();
    model(&format!("package --from {pack} --to oci:{}", layout.display())).ok().map(drop)
}

/// Gives the node an image with the tests' own oras, under the name that the printed Pod has.
fn load_oras(desk: &Desk, host: &str) -> Result<()> {
    desk.call("tar", "-cf oras.tar -C").arg(root().join(".tools/models")).arg("bin/oras").ok()?;
    desk.call("crane", &format!("mutate --insecure {host}/base:1 --append oras.tar --entrypoint /bin/oras -t {host}/oras:1")).ok()?;
    let ctr = |words: &str| program("ctr", &format!("--namespace k8s.io images {words}")).ok();
    ctr(&format!("pull --plain-http {host}/oras:1"))?;
    ctr(&format!("tag {host}/oras:1 ghcr.io/oras-project/oras:v1.2.3")).map(drop)
}

#[test]
#[ignore = "needs root and a container runtime"]
fn a_packaging_reads_a_gated_model_and_only_a_built_in_packager_gets_the_token() -> Result<()> {
    in_namespaces(|| {
        let (desk, mut lab) = (Desk::new()?, Lab::start()?);
        add_node(&mut lab.plane)?;
        desk.write("hub/wish", "count")?;
        desk.write("hub/weights.bin", "12345")?;
        let (hub, registry) = (desk.hub_at(NODE, 10)?, Registry::start_at(NODE)?);
        let local = hub.reached_by(desk.package(&format!("--from hf://{HUB_MODEL} --to oci:out")));
        let expected = super::digest(local)?;
        hub.misbehave(Some(HubFault::Gated));
        load_picchu(&registry.private)?;
        lab.apply(&connections("http://unused", &registry.private))?;
        lab.kubectl(&format!("create secret generic token --from-literal HF_TOKEN={HUB_TOKEN}"))
            .ok()?;
        let slots =
            json!([{ "name": "docker-push", "connectionTypes": ["docker"], "required": true }]);
        let count = json!({ "entrypoint": "/packagers/count", "defaultImage": "lab.local/app:v1", "schema": { "targets": slots, "arguments": { "properties": "[]" } } });
        let from = |kind: &str, connection: &str| json!({ "type": kind, "artifactName": format!("hf://{HUB_MODEL}"), "outputConnection": connection });
        lab.apply(&list([
            object("Connection", "hub", &json!({ "type": "huggingface", "uri": hub.endpoint(), "secretRef": { "name": "token" } })),
            object("Connection", "open", &json!({ "type": "huggingface", "uri": hub.endpoint(), "anonymous": true })),
            object("PackagingIntegration", "count", &count),
            packaging("ours", &from("modelpack", "hub")),
            packaging("theirs", &from("count", "hub")),
            packaging("barred", &from("modelpack", "open")),
        ]))?;
        lab.kubectl("picchu model run --wait --timeout 3m").exits(1, "the model is gated")?;
        for (name, result, log) in
            [("ours", &*expected, "found"), ("theirs", "bytes=5", "downloaded")]
        {
            lab.kubectl(&format!("picchu model status {name}")).exits(0, result)?;
            let logs = lab.kubectl(&format!("picchu model logs {name}"));
            assert_no_secret(&logs.exits(0, &format!("{log} hf://{HUB_MODEL}@{COMMIT}"))?.out);
        }
        assert_no_secret(&lab.kubectl("get mp,jobs,pods,events -o yaml").ok()?);
        Ok(())
    })
}
