//! The system and the processor that an image is for.

use std::{fmt, str::FromStr};

use anyhow::{Context, Result, bail};
use oci_client::manifest::{ImageIndexEntry, OciImageManifest, OciManifest};
use picchu::Digest;
use serde::{Deserialize, Serialize};

use crate::{model::store::ImageStore, registry::Manifest};

/// The values of `GOARCH`, which the image specification takes: <https://go.dev/doc/install/source#environment>.
#[rustfmt::skip]
const ARCHITECTURES: [&str; 14] = [
    "386", "amd64", "arm", "arm64", "loong64", "mips", "mips64", "mips64le", "mipsle", "ppc64", "ppc64le",
    "riscv64", "s390x", "wasm",
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) struct Platform {
    architecture: String,
    os: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
}

/// It is not this machine's, so that every machine makes the same image.
impl Default for Platform {
    fn default() -> Self {
        Self { os: "linux".into(), architecture: "amd64".into(), variant: None }
    }
}

impl FromStr for Platform {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_word = |part: &str| {
            !part.is_empty()
                && part.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
        };
        // These are what `uname -m` prints, and no runtime would match them.
        match text
            .replace("x86_64", "amd64")
            .replace("aarch64", "arm64")
            .split('/')
            .collect::<Vec<_>>()[..]
        {
            [os, architecture, ref variant @ ..]
                if variant.len() <= 1
                    && [os, architecture].iter().chain(variant).all(|it| is_word(it)) =>
            {
                if !ARCHITECTURES.contains(&architecture) {
                    return Err(
                        "no runtime knows that architecture; use one such as amd64 or arm64",
                    );
                }
                Ok(Self {
                    os: os.into(),
                    architecture: architecture.into(),
                    variant: variant.first().map(|it| (*it).into()),
                })
            }
            _ => Err("use OS/ARCHITECTURE, such as linux/arm64"),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)?;
        self.variant.iter().try_for_each(|it| write!(f, "/{it}"))
    }
}

impl Platform {
    fn of(entry: &ImageIndexEntry) -> Option<Self> {
        let it = entry.platform.as_ref()?;
        Some(Self {
            architecture: it.architecture.to_string(),
            os: it.os.to_string(),
            variant: it.variant.clone(),
        })
    }

    pub(super) fn is_stated(&self) -> bool {
        !(self.os.is_empty() || self.architecture.is_empty())
    }

    pub(in crate::model) fn accepts(&self, other: &Self) -> bool {
        (&self.os, &self.architecture) == (&other.os, &other.architecture)
            && (self.variant.is_none() || other.variant.is_none() || self.variant == other.variant)
    }

    /// The platforms of an index. Its attestations have the system `unknown`.
    pub(in crate::model) fn all_in(manifest: &Manifest) -> Vec<Self> {
        let OciManifest::ImageIndex(index) = &manifest.content else { return vec![] };
        index.manifests.iter().filter_map(Self::of).filter(|it| it.os != "unknown").collect()
    }

    /// For an index, this platform or else its first.
    pub(in crate::model) fn or_any_in(self, manifest: &Manifest) -> Self {
        let all = Self::all_in(manifest);
        let first = all.first().filter(|_| !all.iter().any(|it| self.accepts(it)));
        first.cloned().unwrap_or(self)
    }

    /// `manifest` itself, or its image for this platform if it is an index.
    pub(in crate::model) async fn image_in(
        &self,
        manifest: &Manifest,
        store: &ImageStore,
    ) -> Result<(OciImageManifest, Digest)> {
        let index = match &manifest.content {
            OciManifest::Image(image) => return Ok((image.clone(), manifest.digest)),
            OciManifest::ImageIndex(index) => index,
        };
        let entry =
            index.manifests.iter().find(|it| Self::of(it).is_some_and(|it| self.accepts(&it)));
        let entry =
            entry.with_context(|| format!("it has no image for {self}; name another platform"))?;
        let Manifest { content: OciManifest::Image(image), digest, .. } =
            store.manifest_of(entry).await?
        else {
            bail!("it is an index of indexes; name one image by its digest")
        };
        Ok((image, digest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_platform_is_one_that_a_runtime_can_match() {
        for (text, expected) in [
            ("linux/arm/v7", "linux/arm/v7"),
            ("linux/x86_64", "linux/amd64"),
            ("linux/amd64,linux/arm64", "use OS/ARCHITECTURE"),
            ("linux/amd64 linux/arm64", "use OS/ARCHITECTURE"),
            ("Linux/AMD64", "use OS/ARCHITECTURE"),
            ("linux/amd46", "no runtime knows"),
            ("arm64", "use OS/ARCHITECTURE"),
        ] {
            let said = text.parse::<Platform>().map_or_else(String::from, |it| it.to_string());
            assert!(said.starts_with(expected), "{text}: {said}");
        }
    }
}
