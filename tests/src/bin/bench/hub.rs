//! A 2 GiB model from a stand-in for the hub to a registry, beside curl and then `oras push`.

use std::fs;

use anyhow::{Result, ensure};
use picchu_tests::{COMMIT, HUB_MODEL, Hub, Registry, program};
use tempfile::TempDir;

use crate::{
    cost::{Cost, compare, measure, timed},
    model::random_weights,
    release_build,
};

const ROUNDS: usize = 5;

pub(crate) fn run() -> Result<()> {
    for count in [1, 4] {
        let folder = TempDir::with_prefix("picchu-bench-")?;
        let names = random_weights(folder.path(), count)?.join(" ").replace("model/", "");
        let hub = Hub::start_at("127.0.0.1", &folder.path().join("model"))?;
        let mut costs: [Vec<Cost>; 5] = Default::default();
        for round in 0..ROUNDS {
            for turn in 0..3 {
                // Each has an empty registry and home, and no earlier one's pages left to write.
                let (registry, home) = (Registry::start()?, TempDir::with_prefix("picchu-bench-")?);
                let (to, contender) = (format!("{}/model:1", registry.open), (round + turn) % 3);
                program("sync", "").ok()?;
                if contender == 2 {
                    costs[2].push(download_and_push(&hub, &names, &to, &home)?);
                    continue;
                }
                let flags = ["", "--format modelcar --base scratch"][contender];
                costs[contender].push(package(&hub, &format!("{to} {flags}"), &home)?);
                let before = hub.downloads().len();
                costs[3 + contender].push(package(&hub, &format!("{to} {flags}"), &home)?);
                ensure!(hub.downloads().len() == before, "the second run has downloaded weights");
            }
        }
        println!("\n2 GiB in {count} file(s), medians of {ROUNDS} rounds");
        let [pack, car, peer, pack_again, car_again] = &costs;
        for (name, ours) in [
            ("modelpack", pack),
            ("modelcar", car),
            ("modelpack again", pack_again),
            ("modelcar again", car_again),
        ] {
            compare((name, ours), ("curl, oras", peer));
        }
    }
    Ok(())
}

/// It has no `TMPDIR`, and may write no file of more than a few MiB.
fn package(hub: &Hub, to: &str, home: &TempDir) -> Result<Cost> {
    let picchu = release_build("kubectl-picchu")?;
    let words = format!(
        "--fsize=4000000 {} model package --from hf://{HUB_MODEL} --plain-http --to {to}",
        picchu.display()
    );
    measure(hub.reached_by(timed(home.path(), "prlimit", &words)).env("TMPDIR", "/nonexistent"))
}

/// curl gets all the files at once. Unlike picchu, it checks no hash.
fn download_and_push(hub: &Hub, names: &str, to: &str, home: &TempDir) -> Result<Cost> {
    let urls =
        format!("{}/{HUB_MODEL}/resolve/{COMMIT}/{{{}}}", hub.endpoint(), names.replace(' ', ","));
    let script = format!(
        "curl -fsSL --parallel --parallel-immediate -O '{urls}' && oras push --plain-http {to} {names}"
    );
    fs::write(home.path().join("script"), script)?;
    measure(timed(home.path(), "sh", "script"))
}
