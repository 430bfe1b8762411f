//! `--from hf://`, against a stand-in for the hub.

use std::fs;

use anyhow::Result;
use picchu_tests::{COMMIT, Call, HUB_MODEL, HUB_TOKEN, Hub, HubFault, PASSWORD, Registry, USER};
use serde_json::{Value, json};

use super::{BARE_CAR, Desk, assert_no_secret, digest};

/// The weights are then large enough for a layer of their own in a modelcar.
const LARGE: usize = 9 << 20;
/// They are then too large to be held in memory.
const SMALL: usize = 3 << 19;

fn package(desk: &Desk, hub: &Hub, to: &str, flags: &str) -> Call {
    hub.reached_by(desk.package(&format!("--from hf://{HUB_MODEL} --to {to} --plain-http {flags}")))
}

#[test]
#[ignore = "needs docker-registry"]
fn a_model_streams_to_a_registry_with_its_origin_and_is_never_downloaded_twice() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let hub = desk.hub_at("127.0.0.1", LARGE)?;
    fs::remove_dir(desk.path("tmp"))?;
    for (name, flags) in [("pack", ""), ("car", BARE_CAR)] {
        let (repository, before) = (format!("{}/{name}", registry.open), hub.downloads().len());
        let push = |tag: &str| {
            package(&desk, &hub, &format!("{repository}:{tag}"), &format!("{flags} -o json"))
        };
        let first = push("1").json()?;
        assert_eq!(hub.downloads()[before..], [""]);
        let again = push("1").json()?;
        // As on another machine, and under another tag.
        fs::remove_dir_all(desk.path(".cache"))?;
        for it in [again, push("2").json()?] {
            assert_eq!([&it["digest"], &it["written"]], [&first["digest"], &json!(0)]);
        }
        assert_eq!(hub.downloads().len(), before + 1);

        desk.model(&format!("pull {repository}:2 --plain-http --to {name}")).ok()?;
        desk.has_the_same("hub", name)?;
        let found = desk.model(&format!("inspect {repository}:1 --plain-http -o json")).json()?;
        let expected = json!({
            "name": "wine", "license": "apache-2.0", "source": "hf://cellar/wine", "revision": COMMIT, "architecture": "BertModel",
            "family": "bert", "format": "safetensors", "parameters": LARGE.to_string(), "precision": "bfloat16",
        });
        assert_eq!(found["metadata"], expected);
    }
    let config = desk.call("crane", &format!("config {}/pack:1", registry.open)).json()?;
    assert_eq!(
        json!([
            config["descriptor"]["licenses"],
            config["descriptor"]["revision"],
            config["config"]["paramSize"]
        ]),
        json!([["apache-2.0"], COMMIT, "9.4M"])
    );
    assert_eq!(hub.api.heard().iter().filter(|it| it.line.contains("cursor=4")).count(), 6);
    Ok(())
}

#[test]
fn a_list_of_files_that_someone_has_planted_is_not_believed() -> Result<()> {
    let desk = Desk::new()?;
    let hub = desk.hub_at("127.0.0.1", LARGE)?;
    let only_weights = format!("{BARE_CAR} --exclude * --include *.safetensors");
    let honest = digest(package(&desk, &hub, "oci:out:1", &only_weights))?;
    let blob = |digest: &str| desk.path(&format!("out/blobs/{}", digest.replace(':', "/")));
    let manifest = fs::read_to_string(blob(&honest))?;
    let layer = serde_json::from_str::<Value>(&manifest)?["layers"][0]["digest"]
        .as_str()
        .unwrap()
        .to_owned();
    let mut bytes = fs::read(blob(&layer))?;
    bytes[LARGE] ^= 1;
    fs::remove_file(blob(&layer))?;
    let planted = |bytes: &[u8]| {
        desk.write("planted", bytes)?;
        let digest = format!("sha256:{:.64}", desk.call("sha256sum", "planted").ok()?);
        anyhow::Ok(fs::write(blob(&digest), bytes).map(|()| digest)?)
    };
    let forged = planted(manifest.replace(&layer, &planted(&bytes)?).as_bytes())?;
    desk.write(
        "out/index.json",
        fs::read_to_string(desk.path("out/index.json"))?.replace(&honest, &forged),
    )?;

    assert_eq!(digest(package(&desk, &hub, "oci:out:1", &only_weights))?, honest);
    assert_eq!(hub.downloads().len(), 2);
    Ok(())
}

#[test]
#[ignore = "needs docker-registry"]
fn each_fault_of_the_hub_ends_in_the_right_image_or_in_no_tag() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let (mut cases, weights) = (0.., "model.safetensors");
    for flags in ["", BARE_CAR] {
        let expected = digest(package(&desk, &desk.hub_at("127.0.0.1", SMALL)?, "oci:out", flags))?;
        for (fault, outcome) in [
            (HubFault::Throttles(0), Ok(1)),
            (HubFault::Cuts(1 << 20), Ok(4)),
            (HubFault::CutsAndRestarts(1 << 20), Ok(2)),
            (HubFault::Throttles(3600), Err((2, "429 Too Many Requests; try again in 3600s"))),
            (
                HubFault::Corrupts(weights),
                Err((1, "model.safetensors: it does not match the hash")),
            ),
            (
                HubFault::Corrupts("config.json"),
                Err((1, "config.json: it does not match the hash")),
            ),
            (HubFault::Gated, Err((1, "the model is gated; accept its terms"))),
            (HubFault::Loops, Err((2, "the list of its files does not end"))),
        ] {
            let hub = Hub::start_at("127.0.0.1", &desk.path("hub"))?;
            hub.misbehave(Some(fault));
            let image = format!("{}/wine{}:1", registry.open, cases.next().unwrap());
            let push = package(&desk, &hub, &image, flags);
            match outcome {
                Ok(requests) => {
                    assert_eq!(digest(push)?, expected, "{fault:?}");
                    let ranges = hub.downloads();
                    assert!(
                        ranges.len() >= requests && ranges[1..].iter().all(|it| it.ends_with('-')),
                        "{ranges:?}"
                    );
                }
                Err((code, saying)) => {
                    push.exits(code, saying)?;
                    desk.call("crane", &format!("manifest {image}"))
                        .exits(1, "MANIFEST_UNKNOWN")?;
                }
            }
        }
    }
    Ok(())
}

#[test]
fn the_token_goes_to_the_hub_and_nowhere_else() -> Result<()> {
    let desk = Desk::new()?;
    let hub = desk.hub_at("127.0.0.1", 10)?;
    let from =
        |name: &str| hub.reached_by(desk.package(&format!("--from hf://{name} --to oci:out")));
    from("cellar/beer").exits(1, "hf://cellar/beer: there is no such model, or it is private")?;
    from("cellar/wine@v9").exits(1, "no such branch, tag or commit")?;
    from("cellar/wine@unmirrored").exits(1, "there is no such model or revision")?;
    from(&format!("{HUB_MODEL}@{}", "b".repeat(40)))
        .exits(2, "the hub answers with another commit")?;
    from(HUB_MODEL).env("HF_HUB_OFFLINE", "1").exits(2, "HF_HUB_OFFLINE is set")?;
    let with_password =
        from(HUB_MODEL).env("HF_ENDPOINT", format!("http://a:{PASSWORD}@{}", hub.api.address));
    assert_no_secret(&with_password.exits(2, "with no credentials")?.err);

    hub.misbehave(Some(HubFault::Gated));
    from(HUB_MODEL).env("HF_TOKEN", "hf_other").exits(1, "this token has no access")?;
    let said = from(HUB_MODEL).env("HF_TOKEN", HUB_TOKEN).exits(0, "packaged")?;
    desk.write(".cache/huggingface/token", format!("{HUB_TOKEN}\n"))?;
    for revision in ["main", "refs/pr/1", COMMIT] {
        assert_eq!(from(&format!("{HUB_MODEL}@{revision}")).ok()?, said.out);
    }
    assert_eq!(from("old-name").ok()?, said.out);
    from(HUB_MODEL).env("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1").exits(1, "accept its terms")?;
    desk.call("grep", &format!("-r {HUB_TOKEN} out")).exits(1, "")?;
    let heard = hub.cdn.heard();
    assert_eq!(Vec::from_iter(heard.iter().map(|it| it.header("authorization"))), ["", ""]);
    Ok(())
}

#[test]
fn the_local_cache_is_read_and_checked_and_its_upper_folders_are_refused() -> Result<()> {
    let desk = Desk::new()?;
    let hub = desk.hub_at("127.0.0.1", 10)?;
    let (model, hash) = (
        ".cache/huggingface/hub/models--cellar--wine",
        desk.call("sha256sum", "hub/model.safetensors").ok()?,
    );
    let (blob, snapshot) =
        (format!("{model}/blobs/{hash:.64}"), format!("{model}/snapshots/{COMMIT}"));
    let mut weights = fs::read(desk.path("hub/model.safetensors"))?;
    desk.write(&blob, &weights)?;
    desk.write(&format!("{model}/refs/main"), COMMIT)?;
    desk.write(&format!("{model}/snapshots/{}/README.md", "f".repeat(40)), "another version")?;
    fs::create_dir(desk.path(&snapshot))?;
    std::os::unix::fs::symlink(
        desk.path(&blob),
        desk.path(&format!("{snapshot}/model.safetensors")),
    )?;

    let whole = package(&desk, &hub, "oci:out", "").ok()?;
    weights[8] ^= 1;
    desk.write(&blob, &weights)?;
    assert_eq!(package(&desk, &hub, "oci:out", "").ok()?, whole);
    assert!(hub.downloads().is_empty());
    package(&desk, &hub, "oci:other", "").exits(1, &format!("{blob} is damaged; delete that"))?;

    for folder in [".cache/huggingface", model, &format!("{model}/snapshots")] {
        let call = desk.package(&format!("--from {folder} --to oci:other --follow-links"));
        call.exits(1, &format!("{snapshot} --follow-links"))?;
    }
    desk.package(&format!("--from {snapshot} --to oci:other --follow-links")).ok().map(drop)
}

#[test]
fn a_dry_run_applies_the_patterns_and_downloads_no_weights() -> Result<()> {
    let desk = Desk::new()?;
    for (name, content) in [
        (".gitattributes", "*"),
        (".modelignore", "pooling/\n"),
        ("id_rsa", "a key"),
        ("c:1.md", "odd"),
    ] {
        desk.write(&format!("hub/{name}"), content)?;
    }
    let hub = desk.hub_at("127.0.0.1", 10)?;
    let listed = package(&desk, &hub, "oci:out", "--dry-run --exclude *.md -o json").json()?;
    let paths = Vec::from_iter(listed["files"].as_array().unwrap().iter().map(|it| &it["path"]));
    assert_eq!(paths, ["config.json", "model.safetensors"]);
    assert!(hub.downloads().is_empty() && !desk.path("out").exists());
    package(&desk, &hub, "oci:out", "").exits(1, r#""c:1.md" is refused"#)?;
    package(&desk, &hub, "oci:out", "--exclude *.md")
        .exits(0, "left out: id_rsa (named like credentials)")
        .map(drop)
}

#[test]
#[ignore = "needs docker-registry"]
fn the_steps_of_a_run_make_the_same_image_with_or_without_a_copy_in_the_workspace() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let hub = desk.hub_at("127.0.0.1", 10)?;
    let expected =
        digest(package(&desk, &hub, "oci:out", "--exclude *.md --annotation team=retail"))?;
    hub.misbehave(Some(HubFault::Gated));
    let entity = |spec: Value| json!({ "id": "a", "spec": spec });
    let target = json!({ "type": "docker", "uri": registry.private, "username": USER, "password": PASSWORD, "plainHttp": true });
    let arguments = json!({ "imageName": "{{ Name }}:{{ Version }}", "exclude": ["*.md"], "annotations": { "team": "retail" } });
    let input = json!({
        "modelPackaging": entity(json!({ "arguments": arguments })), "packagingIntegration": entity(json!({})),
        "modelHolder": entity(json!({ "type": "huggingface", "uri": hub.endpoint() })), "trainingZipName": "",
        "targets": [{ "name": "docker-push", "connection": entity(target) }],
    });
    desk.write("secret/mp.json", input.to_string())?;
    for (name, streams, token) in
        [("streams", true, HUB_TOKEN), ("copies", false, HUB_TOKEN), ("barred", true, "hf_other")]
    {
        let storage = json!({ "type": "huggingface", "uri": hub.endpoint(), "keySecret": token });
        let download = json!({ "storage": storage, "artifactName": format!("hf://{HUB_MODEL}"), "packagerStreams": streams });
        desk.write("secret/storage.json", download.to_string())?;
        fs::create_dir(desk.path(name))?;
        let step = |words: &str| desk.model(&format!("step {words}")).within(desk.path(name));
        if token != HUB_TOKEN {
            step("setup ../secret").exits(1, "this token has no access")?;
            continue;
        }
        step("setup ../secret").exits(0, COMMIT)?;
        assert_eq!(desk.path(name).join("output").exists(), !streams);
        desk.call("grep", &format!("-r {HUB_TOKEN} {name}")).exits((!streams).into(), "")?;
        let pack = || step("pack modelpack output mp.json");
        pack().exits(0, &format!("/wine:{COMMIT:.12} packaged"))?;
        assert_eq!(digest(pack().env("PICCHU_LOOK_UP", "true"))?, expected);
    }
    desk.has_the_same("hub", "copies/output")
}
