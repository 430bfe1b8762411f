//! What `model package` does not take.

use std::{
    fs,
    io::{Cursor, Write},
    os::unix::fs::symlink,
};

use anyhow::Result;
use zip::{CompressionMethod::Stored, ZipWriter, write::SimpleFileOptions};

use super::{Desk, zip};

/// Rewrites the size that a zip of one entry states, in the entry's header and in the directory.
fn stating(size: u32, mut zip: Vec<u8>) -> Vec<u8> {
    let directory = zip.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    for place in [22, directory + 24] {
        zip[place..place + 4].copy_from_slice(&size.to_le_bytes());
    }
    zip
}

#[test]
fn escapes_links_and_bombs_in_a_zip_are_refused_by_name() -> Result<()> {
    let (desk, one) = (Desk::new()?, |name, content: &[u8]| zip([(name, content)]));
    let mut linked = ZipWriter::new(Cursor::new(vec![]));
    linked.add_symlink("door", desk.path("").to_str().unwrap(), SimpleFileOptions::default())?;
    linked.start_file("door/escaped", SimpleFileOptions::default())?;
    let zeros = one("zeros", &vec![0; 2 << 20])?;
    let mut damaged = one("a", b"0123456789")?;
    damaged[33] ^= 1;
    let mut outer = ZipWriter::new(Cursor::new(vec![]));
    outer.start_file("inner.pt", SimpleFileOptions::default().compression_method(Stored))?;
    outer.write_all(&one("data.pkl", b"x")?)?;
    let mut cut_short = outer.finish()?.into_inner();
    cut_short.truncate(cut_short.len() - 30);
    for (content, flags, expected) in [
        (
            one("../../../escaped", b"x")?,
            "",
            r#""../../../escaped" is refused: it leads out of its folder"#,
        ),
        (one("/a/../../escaped", b"x")?, "", r#""/a/../../escaped" is refused"#),
        (one(r"..\escaped", b"x")?, "", r#""..\\escaped" is refused"#),
        (linked.finish()?.into_inner(), "", r#""door" is refused: it is a link"#),
        (
            stating(4_000_000_000, zeros.clone()),
            "",
            r#""zeros" is refused: with it the zip unpacks past the limit of 256.00 MiB"#,
        ),
        (
            zeros.clone(),
            "--max-unpacked-size 1Mi",
            r#""zeros" is refused: with it the zip unpacks past the limit of 1.00 MiB"#,
        ),
        (stating(10, zeros), "--max-unpacked-size 1Mi", r#""zeros" is refused"#),
        (
            zip([("a", &b"1"[..]), ("/a", b"2")])?,
            "",
            r#""a" is refused: an earlier entry has taken its place"#,
        ),
        (zip([("a", &b"1"[..]), ("a/b", b"2")])?, "", r#""a/b" is refused: an earlier entry"#),
        (damaged, "", r#""a" is refused"#),
        (
            one("legion.project.yaml", b"model: {workDir: ../etc}")?,
            "",
            r#""../etc" is refused: as the manifest's model.workDir"#,
        ),
        (
            one("odahuflow.project.yaml", b"binaries: {conda_path: a/../../b}")?,
            "",
            "binaries.conda_path",
        ),
        (one("legion.project.yaml", b"model: [")?, "", r#""legion.project.yaml" is refused"#),
        (
            one("a/.wh.sh", b"")?,
            "--format modelcar --base scratch --include .wh.sh",
            r#""a/.wh.sh" is refused"#,
        ),
        (cut_short, "", "it is cut short"),
        (
            one("a.bin", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n")?,
            "",
            "run git lfs pull",
        ),
        (zip([])?, "", "it holds no file"),
        (b"<html>".to_vec(), "", "it cannot be read as a zip"),
    ] {
        desk.write("bad.zip", content)?;
        desk.package(&format!("--from bad.zip --to oci:out {flags}")).exits(1, expected)?;
        assert!(!desk.path("escaped").exists() && !desk.path("out").exists());
        assert_eq!(fs::read_dir(desk.path("tmp"))?.count(), 0, "{expected}");
    }
    Ok(())
}

#[test]
fn a_link_in_a_folder_is_followed_only_on_request() -> Result<()> {
    let desk = Desk::new()?;
    desk.write("elsewhere", "linked")?;
    symlink("../elsewhere", desk.path("model/link"))?;
    symlink("model", desk.path("current"))?;
    desk.package("--from current --to oci:out")
        .exits(1, r#""link" is refused: it is a link; pass --follow-links"#)?;
    desk.package("--from current --to oci:out --follow-links").ok()?;
    desk.call("oras", "pull --oci-layout out:latest -o pulled").ok()?;
    desk.holds_the_model("pulled")?;
    desk.call("mkfifo", "model/pipe").ok()?;
    desk.package("--from model --to oci:out --follow-links")
        .exits(1, r#""pipe" is refused: it is not a regular file"#)
        .map(drop)
}

#[test]
fn a_mistaken_command_says_what_to_do_and_overwrites_nothing() -> Result<()> {
    let desk = Desk::new()?;
    desk.write("site/index.json", "mine")?;
    for (words, code, expected) in [
        ("--from model --to oci:site", 1, "the folder holds other files"),
        ("--from . --to oci:out", 2, "--to lies inside --from"),
        ("--from model --to oci:site/../model/new/out", 2, "--to lies inside --from"),
        ("--from s3://id:hush/x@a/b --to oci:out", 2, "--from holds credentials"),
        ("--from s3:///a --to oci:out", 2, "--from names no bucket"),
        ("--from model --to wine:1", 2, "name the registry"),
        ("--from modle --to oci:out", 2, "modle: No such file"),
        ("--from ftp://example.org/a --to oci:out", 2, "s3://BUCKET/PATH"),
        ("--from az://a/b?sig=hush --to oci:out", 2, "--from holds credentials"),
        (
            "--from model --to oci:out --format modelcar",
            2,
            "add --base busybox:1.37, or --base scratch",
        ),
        ("--from model --to oci:out --annotation team", 2, "use KEY=VALUE"),
        ("--from hf://me:hush@cellar/wine --to oci:out", 2, "use hf://ORG/MODEL"),
        ("--from model --to oci:out --from-key model/README.md", 2, "--from-key is for an image"),
        ("--from model --to oci:out --key hush", 2, "cannot read the key"),
        ("--from model --to oci:out --key model/README.md", 2, "it is no key in PEM"),
        ("--from model --to oci:out --key env://KEY", 2, "signatures in a registry"),
        ("--from model --to oci:out --base busybox", 2, "add --format modelcar"),
    ] {
        assert!(!desk.package(words).exits(code, expected)?.err.contains("hush"));
    }
    assert_eq!(fs::read_to_string(desk.path("site/index.json"))?, "mine");
    Ok(())
}
