//! Signatures, each made by one of picchu and cosign and checked by the other.

use anyhow::Result;
use picchu_tests::{PASSWORD, Registry};

use super::{BARE_CAR, Desk, assert_no_secret};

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
