//! A push of a 2 GiB model, beside `oras push` of the same files.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use anyhow::Result;
use picchu_tests::{Registry, program};
use tempfile::TempDir;

use crate::{
    cost::{Cost, compare, measure, timed},
    release_build,
};

const SIZE: u64 = 2 << 30;
/// Most of a push is the registry's work, whose time varies by a fifth from round to round.
const ROUNDS: usize = 15;

pub(crate) fn run() -> Result<()> {
    for count in [1, 4] {
        let folder = TempDir::with_prefix("picchu-bench-")?;
        let files = random_weights(folder.path(), count)?;
        // Each push has an empty registry, and no earlier one's pages left to write.
        let push = |contender: usize| -> Result<Cost> {
            let registry = Registry::start()?;
            let to = format!("{}/model:1", registry.open);
            program("sync", "").ok()?;
            measure(match contender {
                0 => timed(
                    folder.path(),
                    release_build("kubectl-picchu")?,
                    &format!("model package --from model --to {to} --plain-http"),
                ),
                _ => timed(
                    folder.path(),
                    "oras",
                    &format!("push --plain-http {to} {}", files.join(" ")),
                ),
            })
        };
        let mut costs = [vec![], vec![]];
        for round in 0..ROUNDS {
            for contender in [round % 2, 1 - round % 2] {
                costs[contender].push(push(contender)?);
            }
        }
        println!("\n2 GiB in {count} file(s), medians of {ROUNDS} rounds");
        compare(("picchu", &costs[0]), ("oras", &costs[1]));
    }
    Ok(())
}

/// Fills `model` in `folder` with so many files, of 2 GiB in all, and gives their paths.
pub(crate) fn random_weights(folder: &Path, count: u64) -> Result<Vec<String>> {
    fs::create_dir(folder.join("model"))?;
    let files =
        Vec::from_iter((0..count).map(|index| format!("model/weights-{index}.safetensors")));
    for name in &files {
        io::copy(
            &mut File::open("/dev/urandom")?.take(SIZE / count),
            &mut File::create(folder.join(name))?,
        )?;
    }
    Ok(files)
}
