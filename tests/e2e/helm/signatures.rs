//! Charts that helm or cosign have really signed.

use std::fs;

use anyhow::Result;
use picchu_tests::{Helm, Registry, program};
use serde_json::{Value, json};

use super::{Shop, index, oci};

#[test]
#[ignore = "needs Debian's docker-registry and gnupg"]
fn only_a_chart_with_a_trusted_signature_is_installed() -> Result<()> {
    let (shop, registry) = (Shop::open(Helm::Four)?, Registry::start()?);
    let tool = |name: &str, words: &str| {
        program(name, words)
            .env("HOME", shop.file(""))
            .env("COSIGN_PASSWORD", "")
            .within(shop.file(""))
    };
    for who in ["maker", "stranger"] {
        tool("gpg", &format!("--batch --passphrase= --quick-generate-key {who} rsa2048 sign"))
            .ok()?;
        tool("gpg", &format!("--output {who}.gpg --export {who}")).ok()?;
        tool("cosign", &format!("generate-key-pair --output-key-prefix {who}")).ok()?;
        let files = format!("--from-file {who}.gpg --from-file {who}.pub");
        shop.kubectl(&format!("create secret generic {who} {files}")).within(shop.file("")).ok()?;
    }
    tool("gpg", "--output secret.gpg --export-secret-keys maker").ok()?;
    tool("gpgconf", "--kill all").ok()?;
    let sync = |source: Value, provider: &str, keys: &str| {
        let verify = json!({ "provider": provider, "secretRef": { "name": keys } });
        let repo = json!({ "version": "1.0.0", "source": source, "secretRef": { "name": "login" }, "verify": verify });
        shop.picchu("sync -f -").input(&shop.release("shop", &json!({ "repo": repo })))
    };
    let (charts, archive) =
        (index(&shop.depot.url("private")), shop.depot.file("storefront-1.0.0.tgz"));
    let reindex = || Helm::Four.call("repo index .").within(shop.depot.file("")).ok();
    let unsigned = "it is not signed with a key of repo.verify";

    sync(charts.clone(), "provenance", "maker").exits(1, "cannot get its provenance file")?;
    let package = Helm::Four
        .call("package shop.git/chart --sign --key maker --keyring")
        .arg(shop.file("secret.gpg"));
    package.within(shop.depot.file("")).ok()?;
    reindex()?;
    registry.push_chart(&archive)?;
    for source in [charts.clone(), oci(&registry.private)] {
        sync(source.clone(), "provenance", "stranger").exits(1, unsigned)?;
        sync(source.clone(), "provenance", "login")
            .exits(1, "Secret login has no key whose name ends in .gpg")?;
        sync(source, "provenance", "maker").exits(0, "as revision 1")?;
    }

    sync(oci(&registry.private), "cosign", "maker").exits(1, unsigned)?;
    let sign = format!(
        "sign --yes --key maker.key --use-signing-config=false --tlog-upload=false {}/charts/storefront:1.0.0",
        registry.open
    );
    let attest = sign.replacen("sign", "attest --predicate maker.pub", 1);
    tool("cosign", &attest).ok()?;
    sync(oci(&registry.private), "cosign", "maker").exits(1, "only attested something")?;
    tool("cosign", &sign).ok()?;
    sync(oci(&registry.private), "cosign", "stranger").exits(1, unsigned)?;
    sync(oci(&registry.private), "cosign", "maker").exits(0, "as revision 1")?;

    // Somebody replaces the chart, and leaves its signatures.
    shop.add_to_chart("templates/more.yaml", "")?;
    reindex()?;
    sync(charts, "provenance", "maker").exits(1, "sha256 sum does not match")?;
    fs::remove_file(archive.with_added_extension("prov"))?;
    registry.push_chart(&archive)?;
    sync(oci(&registry.private), "cosign", "maker").exits(1, unsigned)?;
    assert_eq!(shop.revisions("shop")?, "deployed");
    Ok(())
}
