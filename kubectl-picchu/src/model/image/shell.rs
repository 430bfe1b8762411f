//! Whether a base has the programs that start a modelcar. KServe runs `sh -c` with `ls`, `ln` and
//! `sleep` in it, and picchu's example of a Pod runs `cp`.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use indicatif::MultiProgress;
use oci_client::manifest::OciDescriptor;

use crate::model::{
    content::Content,
    store::ImageStore,
    stored::{Compression, read_archive},
    transfer::meter,
};

const PROGRAMS: [&str; 5] = ["sh", "ls", "ln", "sleep", "cp"];

/// Once all are found, a later layer matters only if it deletes one. A large one is not read for that.
const LARGE_LAYER: u64 = 16 << 20;

/// The paths of those of [`PROGRAMS`] that some layers have. Any folder counts, since one in `PATH` may be a link.
#[derive(Default)]
struct Programs {
    below: BTreeSet<PathBuf>,
    /// Those of the layer that is being read, which its own whiteouts do not reach.
    added: BTreeSet<PathBuf>,
}

pub(super) async fn missing_programs(
    store: &Arc<ImageStore>,
    layers: &[OciDescriptor],
    progress: &MultiProgress,
) -> Result<Vec<&'static str>> {
    let mut programs = Programs::default();
    for layer in layers {
        let blob = Content::of_blob(store, layer.try_into()?);
        if programs.missing().is_empty() && blob.size > LARGE_LAYER {
            continue;
        }
        let compression =
            Compression::of_tar(&layer.media_type).context("it has a layer that is no tar")?;
        let bar = meter(progress, "reading the base image", blob.size);
        let read = move || {
            // Nothing is written, and `useradd` can leave gigabytes of zeros in a small layer.
            read_archive(&blob, compression, u64::MAX, &bar, |name, member| {
                if !member.header().entry_type().is_dir() {
                    programs.see(name);
                }
                Ok(())
            })
            .map(|()| programs.next_layer())
        };
        programs = tokio::task::spawn_blocking(read).await??;
    }
    Ok(programs.missing())
}

impl Programs {
    fn see(&mut self, file: &str) {
        let mut parts = file.split('/').filter(|it| !matches!(*it, "" | "."));
        let (name, folder) = (parts.next_back().unwrap_or_default(), PathBuf::from_iter(parts));
        match name.strip_prefix(".wh.") {
            Some(".wh..opq") => self.below.retain(|it| !it.starts_with(&folder)),
            Some(gone) => self.below.retain(|it| !it.starts_with(folder.join(gone))),
            None => self.added.extend(PROGRAMS.contains(&name).then(|| folder.join(name))),
        }
    }

    fn next_layer(mut self) -> Self {
        self.below.append(&mut self.added);
        self
    }

    fn missing(&self) -> Vec<&'static str> {
        PROGRAMS
            .into_iter()
            .filter(|name| !self.below.iter().any(|it| it.ends_with(name)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_there_until_a_later_layer_deletes_it() {
        let all = "./bin/sh bin/ls /bin/ln usr/bin/sleep bin/cp";
        for (later, expected) in [
            ("etc/passwd", ""),
            ("bin/.wh.sh", "sh"),
            ("busybox/sh bin/.wh.sh", ""),
            ("bin/ssh bin/.wh.sh bin/.wh.l", "sh"),
            (".wh.usr", "sleep"),
            ("bin/sh bin/.wh..wh..opq", "ls ln cp"),
        ] {
            let programs =
                [all, later].into_iter().fold(Programs::default(), |mut programs, layer| {
                    layer.split(' ').for_each(|it| programs.see(it));
                    programs.next_layer()
                });
            assert_eq!(programs.missing().join(" "), expected, "{later}");
        }
    }
}
