//! Which files go into an image.

use std::fs;

use anyhow::Result;

use super::{Desk, MODEL, digest};

#[test]
fn hidden_files_are_left_out_and_named_unless_they_are_asked_for() -> Result<()> {
    let desk = Desk::new()?;
    let clean = digest(desk.package("--from model --to oci:out"))?;
    for name in [".aws/credentials", ".ssh/id_rsa", ".netrc", "legion_model/.env.local"] {
        desk.write(&format!("model/{name}"), "a token")?;
    }
    let said = desk.package("--from model --to oci:out").exits(0, &clean)?.err;
    assert!([".aws", ".ssh", ".netrc", ".env.local"].iter().all(|it| said.contains(it)), "{said}");

    desk.write("model/.modelignore", "\u{feff}# notes\r\n*.md\r\n")?;
    let flags = "--from model --to oci:chosen --exclude *.bin --include .netrc";
    let listed = desk.package(&format!("{flags} --dry-run")).ok()?;
    assert!(!desk.path("chosen").exists());
    let shown = MODEL.iter().map(|(name, _)| *name).chain([".netrc", "id_rsa"]);
    let shown = Vec::from_iter(shown.filter(|name| listed.contains(name)));
    assert_eq!(shown, [MODEL[1].0, MODEL[2].0, MODEL[3].0, ".netrc"], "{listed}");

    desk.package(flags).ok()?;
    desk.call("oras", "pull --oci-layout chosen:latest -o pulled").ok()?;
    assert_eq!(desk.call("ls", "-A pulled").ok()?, ".netrc\nlegion.project.yaml\nlegion_model\n");
    Ok(())
}

#[test]
fn a_private_key_is_left_out_whatever_its_name() -> Result<()> {
    let desk = Desk::new()?;
    let clean = digest(desk.package("--from model --to oci:out"))?;
    desk.make_key("model/cosign")?;
    fs::remove_file(desk.path("model/cosign.pub"))?;
    fs::copy(desk.path("model/cosign.key"), desk.path("model/signer.txt"))?;
    let said = desk.package("--from model --to oci:out --include *.txt").exits(0, &clean)?.err;
    for line in ["cosign.key (named like credentials)", "signer.txt (a private key)"] {
        assert!(said.contains(line), "{said}");
    }
    assert_ne!(digest(desk.package("--from model --to oci:out --include signer.txt"))?, clean);
    desk.package("--from out --to oci:other").exits(1, "it is an OCI layout").map(drop)
}

#[test]
fn a_zipped_folder_keeps_its_ignore_file() -> Result<()> {
    let desk = Desk::new()?;
    desk.write(
        "m.zip",
        super::zip([
            ("m/.modelignore", &b"/notes"[..]),
            ("m/notes", b"mine"),
            ("m/weights.bin", b"1"),
        ])?,
    )?;
    let ran = desk
        .package("--from m.zip --to oci:out --dry-run")
        .exits(0, "m/notes (in .modelignore)")?;
    assert!(ran.out.contains("m/weights.bin") && !ran.out.contains("notes"), "{ran:?}");
    Ok(())
}

#[test]
fn a_zip_in_deflate64_is_unpacked() -> Result<()> {
    let desk = Desk::new()?;
    // Deflate64 reads a deflated stream with no long match as Deflate does.
    let mut zip = super::zip([("weights.bin", &b"full-bodied, full-bodied, full-bodied"[..])])?;
    fs::write(desk.path("plain.zip"), &zip)?;
    let directory = zip.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    for method in [8, directory + 10] {
        assert_eq!(std::mem::replace(&mut zip[method], 9), 8);
    }
    fs::write(desk.path("windows.zip"), zip)?;
    let of = |name: &str| digest(desk.package(&format!("--from {name}.zip --to oci:out")));
    assert_eq!(of("windows")?, of("plain")?);
    Ok(())
}
