//! `model package`, judged by the tools that pull what it pushes.

use std::{
    fs::{self, File},
    io::{self, Read},
};

use anyhow::Result;
use picchu_tests::{PASSWORD, Registry, data};
use serde_json::{Value, json};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{BARE_CAR, Desk, MODEL, assert_no_secret, digest, legion_zip};

#[test]
#[ignore = "needs docker-registry and PICCHU_TEST_DATA"]
fn oras_and_crane_pull_a_modelpack_whose_config_passes_the_schema() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let (repository, push) = (format!("{}/wine", registry.private), |desk: &Desk| {
        desk.package(&format!("--from model --to {}/wine:1 --plain-http", registry.private))
    });
    push(&desk).exits(1, "the registry wants a login; log in with docker login")?;
    desk.write(".docker/config.json", "\u{feff}{}")?;
    push(&desk).exits(2, "config.json is not plain JSON")?;
    desk.write(".docker/config.json", "")?;
    desk.write(
        ".config/containers/auth.json",
        super::docker_config(&registry.private, &format!("{PASSWORD}x")),
    )?;
    assert_no_secret(&push(&desk).exits(1, "refused the login")?.err);
    desk.log_in(&registry.private, PASSWORD)?;
    desk.package(&format!("--from model --to {repository}")).exits(2, "pass --plain-http")?;

    let reference = push(&desk).ok()?.trim().to_owned();
    let pulled = desk.call("crane", &format!("digest {repository}:1")).ok()?;
    assert_eq!(reference, format!("{repository}@{}", pulled.trim()));
    desk.call("oras", &format!("pull --plain-http -o pulled {reference}")).ok()?;
    desk.holds_the_model("pulled")?;

    let manifest = desk.call("crane", &format!("manifest {reference}")).json()?;
    assert_eq!(manifest["artifactType"], "application/vnd.cncf.model.manifest.v1+json");
    let layers = manifest["layers"].as_array().unwrap();
    // Some registries refuse an empty blob, so the empty files are in a last layer of their own.
    let files = MODEL.iter().filter(|(_, content)| !content.is_empty()).map(|(name, _)| *name);
    assert_eq!(
        Vec::from_iter(layers.iter().map(|it| &it["annotations"]["org.cncf.model.filepath"])),
        Vec::from_iter(files.chain(["."]))
    );
    assert!(layers.iter().all(|it| it["size"] != 0));
    assert_eq!(layers[3]["mediaType"], "application/vnd.cncf.model.weight.v1.raw");
    let blob = |it: &Value| {
        desk.call("crane", &format!("blob {repository}@{}", it["digest"].as_str().unwrap()))
    };
    assert_eq!(blob(&layers[3]).ok()?, "full-bodied");

    let config = blob(&manifest["config"]).json()?;
    let schema: Value =
        serde_json::from_slice(&fs::read(data("modelpackaging/modelpack/config-schema.json")?)?)?;
    let schema = jsonschema::validator_for(&schema)?;
    assert!(schema.is_valid(&config) && !schema.is_valid(&json!({})), "{config}");
    assert_eq!(
        [&config["descriptor"], &config["config"]],
        [&json!({ "name": "Wine", "version": "1.10" }), &json!({ "format": "onnx" })]
    );
    assert_eq!(
        config["modelfs"]["diffIds"].as_array().unwrap()[..4],
        Vec::from_iter(layers[..4].iter().map(|it| it["digest"].clone()))
    );

    push(&desk).exits(0, "of which 0 B was new").map(drop)
}

#[test]
#[ignore = "needs docker-registry"]
fn a_modelcar_is_a_valid_image_on_the_right_platform_of_its_base() -> Result<()> {
    let (desk, registry, other) = (Desk::new()?, Registry::start()?, Registry::start()?);
    let (host, crane) = (&registry.open, |words: &str| desk.call("crane", words));
    desk.push_base(host)?;
    desk.write(&format!("model/{}/deep", "long".repeat(40)), "a name past tar's 100 bytes")?;

    let car = |to: &str, flags: &str| {
        desk.package(&format!("--from model --format modelcar --plain-http --to {to} {flags}"))
    };
    let on_base = format!("--base {host}/base:1 --platform linux/arm64");
    for (tag, flags) in [("bare", "--base scratch"), ("based", &on_base)] {
        let reference = car(&format!("{host}/wine:{tag}"), flags).ok()?;
        crane(&format!("export {reference} {tag}.tar")).ok()?;
        desk.call("tar", &format!("-xf {tag}.tar --one-top-level")).ok()?;
        desk.holds_the_model(&format!("{tag}/models"))?;
        desk.call("oras", &format!("cp --from-plain-http --to-oci-layout {reference} copy:{tag}"))
            .ok()?;
    }
    assert_eq!(fs::read_to_string(desk.path("based/architecture"))?, "arm64");
    let config = crane(&format!("config {host}/wine:based")).json()?;
    assert_eq!(
        json!([
            config["architecture"],
            config["config"]["Env"],
            config["history"].as_array().unwrap().len()
        ]),
        json!(["arm64", ["A=1"], 2])
    );

    let both = car(
        &format!("{host}/wine:both"),
        &format!("--base {host}/base:1 --platform linux/arm64,linux/amd64"),
    );
    let both = both.ok()?;
    crane(&format!("validate --remote {both}")).exits(0, "PASS")?;
    assert_eq!(
        crane(&format!("digest --platform linux/arm64 {both}")).ok()?,
        crane(&format!("digest {host}/wine:based")).ok()?
    );
    crane(&format!("export --platform linux/amd64 {both} amd64.tar")).ok()?;
    assert_eq!(desk.call("tar", "-xOf amd64.tar architecture").ok()?, "amd64");
    let repeated =
        format!("--base {host}/base:1 --platform linux/amd64 --platform linux/arm64,linux/amd64");
    assert!(both.contains(&digest(car("oci:out:both", &repeated))?));

    // Into a layout, the base's layers are copied and not mounted.
    assert_eq!(
        digest(car("oci:out:1", &on_base))?,
        crane(&format!("digest {host}/wine:based")).ok()?.trim()
    );
    desk.call("oras", &format!("cp --from-oci-layout --to-plain-http out:1 {}/wine:1", other.open))
        .ok()?;
    car("oci:out", &format!("--base {host}/base:1 --platform linux/s390x"))
        .exits(2, "it has no image for linux/s390x")?;
    car("oci:out", &format!("--base {host}/base:arm64"))
        .exits(2, "it is for linux/arm64, not linux/amd64")?;
    car("oci:out", &format!("--base {host}/base:none")).exits(2, "manifest unknown").map(drop)
}

#[test]
#[ignore = "needs docker-registry"]
fn a_base_has_a_shell_or_an_entrypoint_and_the_printed_pod_suits_it() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let (host, crane) = (&registry.open, |words: &str| desk.call("crane", words).ok());
    desk.push_base(host)?;
    desk.write("hardened/bin/.wh.sh", "")?;
    desk.call("tar", "-C hardened -cf hardened.tar bin").ok()?;
    crane(&format!("append -b {host}/base:amd64 -f hardened.tar -t {host}/base:hardened"))?;
    crane(&format!("mutate {host}/base:hardened --entrypoint /bin/wait -t {host}/base:sidecar"))?;
    let package = |words: String| desk.package(&format!("{words} --plain-http -o json"));
    let car = |base: &str| {
        package(format!(
            "--from model --format modelcar --base {host}/base:{base} --to {host}/wine:{base}"
        ))
    };

    car("hardened").exits(1, "it has no entrypoint and lacks sh, which")?;
    crane(&format!("append --oci-empty-base -f hardened.tar -t {host}/base:nowhere"))?;
    car("nowhere").exits(2, "it states no platform; set one")?;
    desk.call("crane", &format!("ls {host}/wine")).exits(1, "NAME_UNKNOWN")?;
    for (base, way) in [("amd64", "command: [cp,"), ("sidecar", "subPath: models")] {
        let promoted = || package(format!("--from {host}/wine:{base} --to {host}/live:{base}"));
        for printed in [car(base).json()?, promoted().json()?] {
            assert!(printed["pod"].as_str().unwrap().contains(way), "{printed}");
            assert!(printed["inferenceService"].is_string());
        }
    }
    let on_a_model = |from: &str| {
        package(format!("--from {from} --format modelcar --base {host}/wine:amd64 --to oci:out"))
    };
    on_a_model("model").exits(1, "the base is a modelcar that has this file too")?;
    desk.write("adapter.bin", "oak")?;
    on_a_model("adapter.bin").ok().map(drop)
}

#[test]
fn the_same_files_give_one_digest_whatever_their_times_and_their_source() -> Result<()> {
    // Users pin these, so a change takes an entry in the changelog.
    for (format, expected) in [
        (
            "--format modelpack",
            "sha256:78439d7af27628b4cfa102a5d0a09cd71d9997066d4fbf2c5e19e37e9457dd03",
        ),
        (BARE_CAR, "sha256:0f080d6a03e7e20d6304fc4c42ff912fd091cd896dc20638ec66c012f4c261c6"),
    ] {
        let desk = Desk::new()?;
        let package =
            |from: &str, to: &str| desk.package(&format!("--from {from} --to oci:{to} {format}"));
        assert_eq!(digest(package("model", "first"))?, expected);

        for litter in [".git/config", ".env", "._weights.bin", "legion_model/__pycache__/a.pyc"] {
            desk.write(&format!("model/{litter}"), "a token")?;
        }
        desk.call("find", "model -exec touch -d 2001-01-01 {} + -exec chmod 700 {} +").ok()?;
        desk.write("wine.zip", legion_zip()?)?;
        assert_eq!(
            [digest(package("model", "second"))?, digest(package("wine.zip", "third"))?],
            [expected; 2]
        );

        let dated =
            || digest(package("model", "first:dated").env("SOURCE_DATE_EPOCH", "1000000000"));
        assert!(dated()? != expected && dated()? == dated()?);
        assert_eq!(desk.call("oras", "repo tags --oci-layout first").ok()?, "dated\nlatest\n");
        desk.write("model/weights.bin", "full-bodiee")?;
        assert_ne!(digest(package("model", "first"))?, expected);
        assert_eq!(fs::read_dir(desk.path("tmp"))?.count(), 0);
    }
    Ok(())
}

#[test]
#[ignore = "needs docker-registry"]
fn a_file_larger_than_the_memory_limit_goes_from_a_zip64_to_a_registry() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let mut zip = ZipWriter::new(File::create(desk.path("large.zip"))?);
    zip.start_file(
        "weights.bin",
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true),
    )?;
    io::copy(&mut io::repeat(7).take(96 << 20), &mut zip)?;
    zip.finish()?;
    let words = format!(
        "--data={} kubectl-picchu model package --from large.zip {BARE_CAR} --plain-http --to {}/large",
        64 << 20,
        registry.open
    );
    desk.call("prlimit", &words).exits(0, "of which 96.01 MiB was new").map(drop)
}

#[test]
#[ignore = "needs docker-registry"]
fn a_credential_helper_is_asked_and_one_file_is_a_model() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let answer = json!({ "Username": picchu_tests::USER, "Secret": PASSWORD });
    desk.write(
        "bin/docker-credential-test",
        format!("#!/bin/sh\ncat >/dev/null\necho '{answer}'\n"),
    )?;
    desk.call("chmod", "+x bin/docker-credential-test").ok()?;
    desk.write(".docker/config.json", r#"{"credsStore": "test"}"#)?;
    let push = desk.package(&format!(
        "--from model/weights.bin --to {}/one --plain-http -o json",
        registry.private
    ));
    let packaged = push.preferring(desk.path("bin")).json()?;
    assert_eq!(packaged["image"], format!("{}/one:latest", registry.private));
    fs::remove_dir_all(desk.path(".docker"))?;
    desk.call(
        "oras",
        &format!(
            "pull --plain-http -o pulled {}/one@{}",
            registry.open,
            packaged["digest"].as_str().unwrap()
        ),
    )
    .ok()?;
    assert_eq!(fs::read(desk.path("pulled/weights.bin"))?, b"full-bodied");
    Ok(())
}
