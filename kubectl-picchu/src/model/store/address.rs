//! How an image is named: in a registry, or in a folder in OCI layout.

use std::{fmt, path::PathBuf, str::FromStr};

use anyhow::{Result, anyhow, ensure};
use oci_client::Reference;
use picchu::Digest;

use super::layout::is_layout;

#[derive(Clone)]
pub(crate) enum ImageAddress {
    Registry(Reference),
    /// `name` is a tag or a digest.
    Layout {
        folder: PathBuf,
        name: String,
    },
}

/// The text is not repeated, since someone may have put a password in it.
pub(crate) fn parse_reference(text: &str) -> Result<Reference> {
    text.parse().map_err(|_| {
        anyhow!("use HOST/REPOSITORY[:TAG], with no scheme and a repository in lower case. A tag has letters, digits, dots, dashes and underscores, and a digest has all 64 digits")
    })
}

impl FromStr for ImageAddress {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        // KServe writes a registry's address so.
        let text = text.strip_prefix("oci://").unwrap_or(text);
        // picchu prints a layout's reference as oras takes it, with no scheme.
        let is_printed = text.rsplit_once('@').is_some_and(|(it, _)| is_layout(it.as_ref()));
        if let Some(place) = text.strip_prefix("oci:").or(is_printed.then_some(text)) {
            let pinned = place.rsplit_once('@').filter(|(_, it)| it.starts_with("sha256:"));
            let tagged = place.rsplit_once(':').filter(|(_, tag)| !tag.contains(['/', '\\']));
            let (folder, name) = pinned.or(tagged).unwrap_or((place, "latest"));
            let sign = if pinned.is_some() { '@' } else { ':' };
            ensure!(
                !folder.is_empty() && parse_reference(&format!("a/a{sign}{name}")).is_ok(),
                "use oci:FOLDER[:TAG]"
            );
            return Ok(Self::Layout { folder: folder.into(), name: name.into() });
        }
        // With no host, a private model would go to Docker Hub.
        let names_host = text.split_once('/').is_some_and(|(host, _)| {
            !host.starts_with('.') && (host.contains(['.', ':']) || host == "localhost")
        });
        ensure!(
            names_host,
            "name the registry, as in docker.io/team/model:1, or a folder as oci:FOLDER[:TAG]"
        );
        parse_reference(text).map(Self::Registry)
    }
}

impl fmt::Display for ImageAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(reference) => reference.fmt(f),
            Self::Layout { folder, name } => {
                write!(f, "{}{}{name}", folder.display(), if self.has_digest() { '@' } else { ':' })
            }
        }
    }
}

impl ImageAddress {
    /// An address to push to.
    pub(crate) fn destination(text: &str) -> Result<Self> {
        let address: Self = text.parse()?;
        ensure!(!address.has_digest(), "give a tag; the digest comes from the content");
        Ok(address)
    }

    /// `None` if `text` is not meant as an image. With no scheme it may be a mistyped path, so it
    /// must have a tag or a digest.
    pub(crate) fn source(text: &str) -> Result<Option<Self>> {
        if text.starts_with("oci:") {
            return text.parse().map(Some);
        }
        let is_named = text.rsplit('/').next().is_some_and(|it| it.contains(':'));
        Ok(text.parse().ok().filter(|_| is_named && !PathBuf::from(text).exists()))
    }

    /// Its digest, or else its tag.
    pub(in crate::model) fn name(&self) -> &str {
        match self {
            Self::Registry(it) => it.digest().or(it.tag()).unwrap_or("latest"),
            Self::Layout { name, .. } => name,
        }
    }

    fn has_digest(&self) -> bool {
        self.name().contains(':')
    }

    /// `HOST[:PORT]`
    pub(crate) fn registry(&self) -> Option<&str> {
        if let Self::Registry(reference) = self { Some(reference.registry()) } else { None }
    }

    /// With a digest in place of the tag.
    pub(crate) fn at(&self, digest: Digest) -> String {
        let digest = digest.qualified();
        match self {
            Self::Registry(it) => format!("{}/{}@{digest}", it.registry(), it.repository()),
            Self::Layout { folder, .. } => format!("{}@{digest}", folder.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_names_its_registry_or_its_folder() {
        for (text, expected) in [
            ("example.org/team/wine:1", "example.org/team/wine:1"),
            ("oci://localhost:5000/wine", "localhost:5000/wine:latest"),
            ("oci:out/models", "out/models:latest"),
            ("oci:out:v1", "out:v1"),
            (r"oci:C:\out", r"C:\out:latest"),
            ("team/wine:1", "name the registry"),
            ("./out", "name the registry"),
            ("example.org/Wine", "in lower case"),
            ("https://example.org/wine", "with no scheme"),
            ("oci:out:a b", "use oci:FOLDER[:TAG]"),
            (&format!("example.org/wine@sha256:{}", "0".repeat(64)), "give a tag"),
        ] {
            let said = ImageAddress::destination(text)
                .map_or_else(|error| error.to_string(), |it| it.to_string());
            assert!(said.contains(expected), "{text}: {said}");
        }
    }

    #[test]
    fn a_source_is_an_image_only_if_it_cannot_be_a_mistyped_path() {
        let pinned = format!("out@sha256:{}", "0".repeat(64));
        for (text, expected) in [
            ("oci://example.org/wine", Some("example.org/wine:latest")),
            ("example.org/wine:1", Some("example.org/wine:1")),
            (&format!("oci:{pinned}"), Some(&pinned)),
            ("wine-1.0/weights", None),
            ("runs/12:30", None),
            ("s3://a.b/c:d", None),
            ("hf://a/b:c", None),
        ] {
            let found = ImageAddress::source(text).unwrap().map(|it| it.to_string());
            assert_eq!(found.as_deref(), expected, "{text}");
        }
    }
}
