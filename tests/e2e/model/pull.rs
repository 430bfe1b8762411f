//! `model pull`, of images that picchu and other tools have made.

use std::{fs, os::unix::fs::symlink};

use anyhow::Result;
use picchu_tests::{Registry, root};
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use super::{BARE_CAR, Desk, digest};

fn blob(digest: &Value) -> String {
    format!("out/blobs/{}", digest.as_str().unwrap().replace(':', "/"))
}

#[test]
fn a_changed_blob_or_manifest_is_refused_and_nothing_is_written() -> Result<()> {
    for flags in ["", BARE_CAR] {
        let desk = Desk::new()?;
        let pushed = json!(digest(desk.package(&format!("--from model --to oci:out {flags}")))?);
        let manifest: Value = serde_json::from_slice(&fs::read(desk.path(&blob(&pushed)))?)?;
        let blobs = manifest["layers"].as_array().unwrap().iter().chain([&manifest["config"]]);
        for name in blobs.map(|it| blob(&it["digest"])) {
            let whole = fs::read(desk.path(&name))?;
            let flipped = |place: usize| {
                let mut bytes = whole.clone();
                bytes[place] ^= 1;
                bytes
            };
            for bytes in
                [flipped(0), flipped(whole.len() - 1), whole[1..].to_vec(), whole.repeat(2)]
            {
                desk.write(&name, bytes)?;
                desk.model("pull oci:out --to pulled").exits(1, "has been changed")?;
                assert!(!desk.path("pulled").exists());
            }
            desk.write(&name, whole)?;
        }
        desk.write(&blob(&manifest["config"]["digest"]), "{")?;
        desk.write("out/.picchu-draft-1", "half")?;
        desk.package(&format!("--from model --to oci:out {flags}")).ok()?;
        assert!(!desk.path("out/.picchu-draft-1").exists());
        desk.model("pull oci:out --to mended").ok()?;
        desk.write(&blob(&pushed), format!("{manifest} "))?;
        desk.model("pull oci:out --to pulled").exits(2, "the manifest does not hash to")?;
    }
    Ok(())
}

#[test]
fn what_a_folder_has_is_kept_and_no_link_in_it_is_followed() -> Result<()> {
    for flags in ["", BARE_CAR] {
        let desk = Desk::new()?;
        desk.package(&format!("--from model --to oci:out {flags}")).ok()?;
        let pull = |flags: &str| desk.model(&format!("pull oci:out --to pulled {flags}"));
        desk.write("pulled/weights.bin", "full-bodiee")?;
        pull("").exits(1, r#""weights.bin" is refused: it is there with other content"#)?;
        assert_eq!(desk.call("ls", "-A pulled").ok()?, "weights.bin\n");

        desk.write("outside/README.md", "mine")?;
        symlink("../outside", desk.path("pulled/legion_model"))?;
        pull("--overwrite").exits(1, "legion_model is a link")?;
        fs::remove_file(desk.path("pulled/legion_model"))?;
        symlink("../outside/README.md", desk.path("pulled/README.md"))?;
        // As a pull that was killed leaves it.
        desk.write("pulled/.picchu-pull/0", "half")?;
        pull("--overwrite").ok()?;
        desk.holds_the_model("pulled")?;
        assert_eq!(desk.call("grep", "-r . outside").ok()?, "outside/README.md:mine\n");
        pull("").exits(0, "of which 0 B was new")?;
    }
    Ok(())
}

/// A name that ends in `@` is a link.
fn tar(desk: &Desk, file: &str, names: &[&str]) -> Result<()> {
    let mut tar = Builder::new(vec![]);
    for name in names {
        let (mut header, link) = (Header::new_old(), name.strip_suffix('@'));
        let (name, content) = link.map_or((*name, file), |name| (name, ""));
        // The library would refuse some of these names.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(if link.is_some() { EntryType::Symlink } else { EntryType::Regular });
        header.set_link_name("/etc")?;
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content.as_bytes())?;
    }
    desk.write(file, tar.into_inner()?)
}

#[test]
#[ignore = "needs docker-registry"]
fn the_images_of_other_tools_are_pulled_as_a_runtime_would_see_them() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let image = format!("{}/wine:1", registry.open);
    let pull = |to: &str| desk.model(&format!("pull {image} --plain-http --to {to}"));
    let append = |layers: &str| desk.call("crane", &format!("append -f {layers} -t {image}")).ok();
    tar(&desk, "first", &["bin/sh@", "etc/c:", "./models/a", "models/b", "models/old/c"])?;
    tar(&desk, "second", &["models/a", "models/.wh.old"])?;
    append("first,second")?;
    pull("car").ok()?;
    desk.package(&format!("--from {image} --to oci:out --format modelpack --plain-http")).ok()?;
    desk.model("pull oci:out --to pack").ok()?;
    desk.has_the_same("car", "pack")?;
    assert_eq!(
        desk.call("sh", "-c").arg("grep -r . car | sort").ok()?,
        "car/a:second\ncar/b:first\n"
    );

    for (names, why) in [
        (&["models/../../escaped"][..], "it leads out of its folder"),
        (&["models/etc@", "models/etc/escaped"], "it is a link"),
        (&["models/.picchu-pull/lock"], "picchu needs that name"),
        (&["app/model"], "it holds no file under /models"),
    ] {
        tar(&desk, "bad", names)?;
        append("bad")?;
        pull("deep/refused").exits(1, why)?;
        assert_eq!(desk.call("find", "deep -mindepth 1").ok()?, "");
    }

    let mut long = Builder::new(vec![]);
    let mut header = Header::new_gnu();
    header.set_size(0);
    long.append_data(&mut header, "a/".repeat(1 << 20), &b""[..])?;
    desk.write("bad", long.into_inner()?)?;
    append("bad")?;
    pull("deep/refused").exits(1, "a name in it is larger than the limit")?;

    let oras = |words: &str| desk.call("oras", &format!("push --plain-http {image} {words}"));
    oras("README.md legion.project.yaml legion_model weights.bin")
        .within(desk.path("model"))
        .ok()?;
    pull("plain").ok()?;
    desk.holds_the_model("plain")?;
    oras("--disable-path-validation ../first").within(desk.path("model")).ok()?;
    pull("deep/refused").exits(1, r#""../first" is refused"#).map(drop)
}

#[test]
fn a_modelkit_in_zstd_gives_its_files_and_what_its_kitfile_says() -> Result<()> {
    let desk = Desk::new()?;
    desk.call("tar", "-C model -cf model.tar .").ok()?;
    // Some tools write several frames.
    let tar = fs::read(desk.path("model.tar"))?;
    let frames = tar.chunks(4000).map(|it| zstd::encode_all(it, 0).unwrap());
    desk.write("layer", Vec::from_iter(frames.flatten()))?;
    let kitfile = json!({ "package": { "name": "cellar", "license": "MIT" }, "model": { "version": "3", "license": "Apache-2.0" } });
    desk.write("kitfile", kitfile.to_string())?;
    let kind = "application/vnd.kitops.modelkit";
    desk.call("oras", &format!("push --oci-layout kit:1 --config kitfile:{kind}.config.v1+json layer:{kind}.model.v1.tar+zstd")).ok()?;

    desk.model("pull oci:kit:1 --to pulled").ok()?;
    desk.holds_the_model("pulled")?;
    desk.package("--from oci:kit:1 --to oci:out --format modelpack").ok()?;
    let metadata = desk.model("inspect oci:out -o json").json()?["metadata"].take();
    assert_eq!(
        [&metadata["name"], &metadata["version"], &metadata["license"]],
        ["cellar", "3", "Apache-2.0"]
    );
    Ok(())
}

/// The archive has [`super::MODEL`] as picchu packaged it before layers had gzip or a list of files.
#[test]
fn images_of_an_earlier_release_are_pulled_and_converted() -> Result<()> {
    let desk = Desk::new()?;
    desk.call("tar", "--one-top-level=old -xf")
        .arg(root().join("tests/e2e/stored/model-images.tar.gz"))
        .ok()?;
    for (format, other) in [("modelpack", BARE_CAR), ("modelcar", "--format modelpack")] {
        desk.model(&format!("pull oci:old:{format} --to {format}")).ok()?;
        desk.holds_the_model(format)?;
        assert_eq!(
            digest(desk.package(&format!("--from oci:old:{format} --to oci:out {other}")))?,
            digest(desk.package(&format!("--from model --to oci:out {other}")))?
        );
    }
    Ok(())
}
