//! Signatures, each made by one of picchu and cosign and checked by the other.

use std::fs;

use anyhow::{Result, ensure};
use picchu_tests::{Call, PASSWORD, Registry, wait_for};
use serde_json::json;

use super::{BARE_CAR, Desk, assert_no_secret, legion_zip};

#[test]
#[ignore = "needs docker-registry"]
fn picchu_and_cosign_accept_each_others_signatures_and_no_others() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let host = &registry.private;
    desk.log_in(host, PASSWORD)?;
    desk.make_key("ours")?;
    desk.make_key("theirs")?;
    let model =
        |words: &str| desk.model(&format!("{words} --plain-http")).env("COSIGN_PASSWORD", PASSWORD);
    let cosign = |words: &str| desk.call("cosign", words).env("COSIGN_PASSWORD", PASSWORD);
    let verify =
        |image: &str| cosign(&format!("verify --key ours.pub --insecure-ignore-tlog {image}"));
    let pull = |image: &str, key: &str| model(&format!("pull {image} --key {key}.pub --to {key}"));

    let image = &format!("{host}/wine:1");
    let push = || model(&format!("package --from model --to {image} --key ours.key"));
    push().env("COSIGN_PASSWORD", "wrong").exits(1, "the key's password is wrong")?;
    let without = desk.package(&format!("--from model --to {image} --key ours.key --plain-http"));
    without.exits(1, "set COSIGN_PASSWORD")?;
    desk.call("crane", &format!("manifest {image}")).exits(1, "MANIFEST_UNKNOWN")?;
    assert_no_secret(&push().exits(0, "packaged and signed")?.err);
    verify(image).ok()?;
    pull(image, "theirs").exits(1, "none of its signatures is by this key")?;
    assert!(!desk.path("theirs").exists());
    pull(image, "ours").exits(0, "It is signed by the key")?;
    desk.holds_the_model("ours")?;

    // Another image takes the tag, and the first one's signature does not cover it.
    let reference = model(&format!("package --from model --to {image} {BARE_CAR}")).ok()?;
    pull(image, "ours").exits(1, "it has no signature")?;
    let promote =
        || model(&format!("package --from {image} --from-key ours.pub --to {host}/live:1"));
    promote().exits(1, "it has no signature")?;
    assert_eq!(model(&format!("sign {image} --key ours.key")).ok()?, reference);
    verify(image).ok()?;
    promote().ok()?;

    // The older form, beside a newer one by another key, and the newer form.
    let sign = "sign --key theirs.key --use-signing-config=false --tlog-upload=false";
    cosign(&format!("{sign} --new-bundle-format=false {reference}")).ok()?;
    pull(image, "theirs").ok()?;
    cosign(&format!("{sign} {host}/live:1")).ok()?;
    pull(&format!("{host}/live:1"), "theirs").ok().map(drop)
}

const OLDER_FORM: (&str, &str) = ("COSIGN_NEW_BUNDLE_FORMAT", "false");

fn package(desk: &Desk, from: &str, to: &str) -> Call {
    desk.package(&format!("--from {from} --to {to} --plain-http -o json"))
        .env("COSIGN_PASSWORD", PASSWORD)
}

fn verify(desk: &Desk, key: &str, image: &str) -> Call {
    desk.call("cosign", &format!("verify --key {key}.pub --insecure-ignore-tlog {image}"))
}

#[test]
#[ignore = "needs docker-registry"]
fn a_copy_keeps_both_forms_of_signature_and_those_that_the_destination_has() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let [staging, live, bare] =
        ["staging", "live", "bare"].map(|it| format!("{}/{it}:1", registry.open));
    let copied = |from: &str, to: &str| {
        anyhow::Ok(package(&desk, from, to).json()?["signatures"]["copied"].take())
    };
    let signers = [
        ("a", &staging, "true"),
        ("b", &staging, "false"),
        ("c", &live, "true"),
        ("d", &live, "false"),
    ];
    for (key, image, is_bundle) in signers {
        desk.make_key(key)?;
        package(&desk, "model", image)
            .arg(format!("--key={key}.key"))
            .env(OLDER_FORM.0, is_bundle)
            .ok()?;
    }
    desk.call(
        "oras",
        &format!("attach --plain-http --artifact-type application/spdx+json {staging} a.pub"),
    )
    .ok()?;

    // As across an air gap. The second round finds everything there.
    for _ in 0..2 {
        assert_eq!([copied(&staging, "oci:carried")?, copied("oci:carried", &live)?], [2, 2]);
    }
    for (key, _, is_bundle) in signers {
        verify(&desk, key, &live).env(OLDER_FORM.0, is_bundle).ok()?;
    }
    assert_eq!(copied(&live, "oci:all")?, 4);
    let referrers = |image: &str| desk.call("oras", &format!("discover --plain-http {image}")).ok();
    assert!(referrers(&staging)?.contains("spdx") && !referrers(&live)?.contains("spdx"));

    package(&desk, &staging, &bare).arg("--no-signatures").ok()?;
    assert_eq!(copied(&bare, "oci:none")?, 0);
    // oras keeps bundles in a layout, in a way of its own.
    desk.call("oras", &format!("cp -r --from-plain-http --to-oci-layout {staging} by-oras:1"))
        .ok()?;
    assert_eq!(copied("oci:by-oras:1", "oci:bundles")?, 1);
    Ok(())
}

#[test]
#[ignore = "needs docker-registry"]
fn no_bundle_comes_to_hide_a_signature_of_the_older_form() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let [staging, live] = ["staging", "live"].map(|it| format!("{}/{it}:1", registry.open));
    desk.make_key("a")?;
    desk.make_key("b")?;
    package(&desk, "model", &staging).arg("--key=a.key").ok()?;
    let promoted = package(&desk, &staging, &live)
        .arg("--key=b.key")
        .env(OLDER_FORM.0, OLDER_FORM.1)
        .json()?;
    assert_eq!(promoted["signatures"], json!({ "copied": 0, "leftBehind": 1 }));
    desk.package(&format!("--from {staging} --to {live} --plain-http"))
        .exits(0, "1 signature left behind")?;
    package(&desk, "model", &live).arg("--key=a.key").ok()?;
    ["a", "b"].into_iter().try_for_each(|key| verify(&desk, key, &live).ok().map(drop))
}

#[test]
#[ignore = "needs docker-registry"]
fn an_attestation_is_no_signature_and_each_platform_gets_one() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let image = &format!("{}/wine:1", registry.open);
    let model = |words: &str| {
        desk.model(&format!("{words} {image} --plain-http")).env("COSIGN_PASSWORD", PASSWORD)
    };
    desk.make_key("ours")?;
    desk.write("scan.json", r#"{"passed": false}"#)?;
    model(&format!("package --from model {BARE_CAR} --platform linux/amd64,linux/arm64 --to"))
        .ok()?;
    let attest = "attest --key ours.key --use-signing-config=false --tlog-upload=false --predicate scan.json";
    desk.call("cosign", &format!("{attest} {image}")).env("COSIGN_PASSWORD", PASSWORD).ok()?;
    model("inspect --key ours.pub").exits(1, "only attested something")?;

    model("sign --key ours.key").ok()?;
    model("inspect --key ours.pub").ok()?;
    let arm =
        desk.call("crane", &format!("digest --full-ref --platform linux/arm64 {image}")).ok()?;
    verify(&desk, "ours", &arm).ok()?;
    assert_eq!(package(&desk, image, "oci:out").json()?["signatures"]["copied"], 4);
    Ok(())
}

#[test]
#[ignore = "needs docker-registry"]
fn the_login_and_the_unpacked_model_are_private_and_go_when_picchu_is_killed() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    desk.log_in(&registry.private, PASSWORD)?;
    desk.write("wine.zip", legion_zip()?)?;
    desk.write(
        "bin/cosign",
        r#"#!/bin/sh
[ "$1" = sign ] || exit 0
find tmp/* -maxdepth 1 \( -name config.json -o -name model \) -execdir stat --format %a . \; >modes
kill -KILL $PPID
"#,
    )?;
    desk.call("chmod", "+x bin/cosign").ok()?;
    let words =
        format!("--from wine.zip --to {}/wine --plain-http --key env://KEY", registry.private);
    desk.package(&words).preferring(desk.path("bin")).run()?;
    assert_eq!(fs::read_to_string(desk.path("modes"))?, "700\n700\n");
    wait_for("the folders to go", || {
        ensure!(fs::read_dir(desk.path("tmp"))?.count() == 0, "some are left");
        Ok(())
    })
}
