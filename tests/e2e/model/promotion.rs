//! An image as the source, and `model inspect` and `diff`.

use std::fs;

use anyhow::Result;
use picchu_tests::{HUB_MODEL, PASSWORD, Registry};
use serde_json::json;

use super::{BARE_CAR, Desk, digest};

#[test]
#[ignore = "needs docker-registry"]
fn a_promoted_image_keeps_its_digest_and_within_a_registry_moves_nothing() -> Result<()> {
    let (desk, registry, other) = (Desk::new()?, Registry::start()?, Registry::start()?);
    let host = &registry.private;
    desk.push_base(&registry.open)?;
    desk.log_in(host, PASSWORD)?;
    let index =
        format!("--format modelcar --base {host}/base:1 --platform linux/amd64,linux/arm64");
    for (name, flags) in [("pack", ""), ("car", &index)] {
        let package = |from: &str, to: &str, flags: &str| {
            desk.package(&format!("--from {from} --to {to} --plain-http -o json {flags}")).json()
        };
        let staged = format!("{host}/staging/{name}:1");
        let first = package("model", &staged, flags)?;
        let near = package(&format!("oci://{staged}"), &format!("{host}/{name}:1"), "")?;
        let far = package(&staged, &format!("{}/{name}:1", other.open), "")?;
        assert_eq!([&near["digest"], &far["digest"]], [&first["digest"]; 2]);
        assert_eq!([&near["written"], &far["written"]], [&json!(0), &first["size"]]);
        desk.call(
            "oras",
            &format!("cp --from-plain-http --to-oci-layout {}/{name}:1 copy:{name}", other.open),
        )
        .ok()?;
        desk.model(&format!("pull oci:copy:{name} --to {name}")).ok()?;
        desk.holds_the_model(name)?;
    }
    let changed =
        format!("--from {host}/pack:1 --to {host}/noted:1 --plain-http --annotation a=b -o json");
    let changed = desk.package(&changed).json()?;
    // Only the config and the archive of empty files are made anew.
    assert_eq!(
        changed["size"].as_u64().unwrap() - changed["written"].as_u64().unwrap(),
        super::MODEL.iter().map(|it| it.1.len() as u64).sum::<u64>()
    );
    Ok(())
}

#[test]
fn a_change_of_format_gives_what_the_source_would_have_given() -> Result<()> {
    let desk = Desk::new()?;
    let hub = desk.hub_at("127.0.0.1", 10)?;
    let package = |from: &str, tag: &str, flags: &str| {
        digest(hub.reached_by(desk.package(&format!("--from {from} --to oci:out:{tag} {flags}"))))
    };
    let source = format!("hf://{HUB_MODEL} --annotation team=retail");
    let (pack, car) = (package(&source, "pack", "")?, package(&source, "car", BARE_CAR)?);
    assert_eq!(package("oci:out:pack", "from-pack", BARE_CAR)?, car);
    assert_eq!(package("oci:out:car", "from-car", "--format modelpack")?, pack);
    assert_eq!(fs::read_dir(desk.path("tmp"))?.count(), 0);

    package("oci:out:pack", "lean", "--exclude *.safetensors")?;
    let lean = desk.model("inspect oci:out:lean -o json").json()?;
    assert_eq!(
        json!([lean["metadata"]["name"], lean["metadata"]["parameters"]]),
        json!(["wine", null])
    );
    desk.model("diff oci:out:pack oci:out:car")
        .exits(0, "their files and metadata are the same")?;
    desk.model(&format!("diff oci:out:pack out@{pack}")).exits(0, "the same image").map(drop)
}

#[test]
fn inspect_and_diff_say_what_a_model_has_and_what_has_changed() -> Result<()> {
    let desk = Desk::new()?;
    let first =
        digest(desk.package("--from model --to oci:out:1 --annotation").arg("note=a\u{1b}[2J b"))?;
    desk.write("model/weights.bin", "light")?;
    desk.write("model/LICENSE", "MIT")?;
    fs::remove_file(desk.path("model/README.md"))?;
    desk.package(&format!("--from model --to oci:out:2 --model-version 2 {BARE_CAR}")).ok()?;

    let shown = desk.model("inspect oci:out:1").ok()?;
    let lines =
        Vec::from_iter(shown.lines().map(|it| Vec::from_iter(it.split_whitespace()).join(" ")));
    for line in [
        &format!("reference: out@{first}"),
        "name: Wine",
        r"annotation: note=a\u{1b}[2J b",
        "legion_model/__init__.py 0 B sha256:e3b0c44298fc",
    ] {
        assert!(lines.iter().any(|it| it == line), "{line}:\n{shown}");
    }
    let differences = desk.model("diff oci:out:1 oci:out:2").exits(1, "3 files differ")?.out;
    let starts = Vec::from_iter(differences.lines().map(|it| it.split(" sha256").next().unwrap()));
    let expected = [
        r"- annotation note: a\u{1b}[2J b",
        "~ version: 1.10 -> 2",
        "+ LICENSE: 3 B",
        "- README.md: 6 B",
        "~ weights.bin: 11 B",
    ];
    assert_eq!(starts, expected);
    desk.model("diff oci:out:1 oci:out:3").exits(2, "the layout has no tag 3").map(drop)
}

#[test]
#[ignore = "needs docker-registry"]
fn each_platform_of_an_index_keeps_its_own_files() -> Result<()> {
    let (desk, registry) = (Desk::new()?, Registry::start()?);
    let image = |tag: &str| format!("{}/wine:{tag}", registry.open);
    let package = |words: String| desk.package(&format!("--plain-http {words}"));
    package(format!(
        "--from model --to {} {BARE_CAR} --platform linux/amd64,linux/arm64",
        image("same")
    ))
    .ok()?;
    package(format!("--from {} --to oci:out {BARE_CAR} --annotation a=b", image("same"))).ok()?;
    assert_eq!(
        desk.model("inspect oci:out -o json").json()?["platforms"],
        json!(["linux/amd64", "linux/arm64"])
    );

    for architecture in ["amd64", "arm64"] {
        desk.write("model/weights.bin", architecture)?;
        package(format!(
            "--from model --to {} {BARE_CAR} --platform linux/{architecture}",
            image(architecture)
        ))
        .ok()?;
    }
    desk.call(
        "crane",
        &format!("index append -m {} -m {} -t {}", image("amd64"), image("arm64"), image("mixed")),
    )
    .ok()?;
    let convert = |flags: &str| {
        package(format!("--from {} --to oci:out --format modelpack {flags}", image("mixed")))
    };
    convert("").exits(2, "its platforms have different files")?;
    convert("--platform linux/arm64").ok()?;
    desk.model("pull oci:out --to pulled").ok()?;
    desk.holds_the_model("pulled")
}
