//! Signatures, each made by one of picchu and cosign and checked by the other.

use std::fs;

use anyhow::{Result, ensure};
use picchu_tests::{PASSWORD, Registry, wait_for};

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

#[test]
#[ignore = "needs docker-registry"]
fn a_copy_keeps_both_forms_of_signature_and_those_that_the_destination_has() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let [staging, live] = ["staging", "live"].map(|it| format!("{}/{it}:1", registry.open));
    let package = |from: &str, to: &str| {
        desk.package(&format!("--from {from} --to {to} --plain-http -o json"))
    };
    let signers = [
        ("a", &staging, "true"),
        ("b", &staging, "false"),
        ("c", &live, "true"),
        ("d", &live, "false"),
    ];
    for (key, image, is_bundle) in signers {
        desk.make_key(key)?;
        let signed = package("model", image).arg(format!("--key={key}.key"));
        signed.env("COSIGN_PASSWORD", PASSWORD).env("COSIGN_NEW_BUNDLE_FORMAT", is_bundle).ok()?;
    }
    desk.call(
        "oras",
        &format!("attach --plain-http --artifact-type application/spdx+json {staging} a.pub"),
    )
    .ok()?;

    // As across an air gap. The second round finds everything there.
    for _ in 0..2 {
        assert_eq!(package(&staging, "oci:carried").json()?["copiedSignatures"], 2);
        assert_eq!(package("oci:carried", &live).json()?["copiedSignatures"], 2);
    }
    for (key, _, is_bundle) in signers {
        let flags =
            format!("--key {key}.pub --insecure-ignore-tlog --new-bundle-format={is_bundle}");
        desk.call("cosign", &format!("verify {flags} {live}")).ok()?;
    }
    assert_eq!(package(&live, "oci:counted").json()?["copiedSignatures"], 4);
    for (name, flag) in [("bare", "--no-signatures"), ("resigned", "--key=c.key")] {
        let copy = format!("{}/{name}:1", registry.open);
        package(&staging, &copy).arg(flag).env("COSIGN_PASSWORD", PASSWORD).ok()?;
        let count = usize::from(name == "resigned");
        assert_eq!(package(&copy, "oci:counted").json()?["copiedSignatures"], count);
    }
    // oras keeps the newer form in a layout, in a way of its own.
    desk.call("oras", &format!("cp -r --from-plain-http --to-oci-layout {staging} by-oras:1"))
        .ok()?;
    assert_eq!(package("oci:by-oras:1", "oci:counted").json()?["copiedSignatures"], 1);
    let referrers = |image: &str| desk.call("oras", &format!("discover --plain-http {image}")).ok();
    assert!(referrers(&staging)?.contains("spdx") && !referrers(&live)?.contains("spdx"));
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
