//! Where `--from` says that a model is.

use std::{fmt, path::PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use picchu::model::HubModel;

#[derive(Clone)]
pub(crate) enum ModelSource {
    Local(PathBuf),
    Bucket(BucketPath),
    Hub(HubModel),
}

/// An object or a prefix. As in the clouds' own tools, it only looks like a URL: `#` and `%` are
/// characters of the key.
#[derive(Clone)]
pub(crate) struct BucketPath {
    pub(super) cloud: Cloud,
    pub(super) bucket: String,
    pub(super) key: String,
}

#[derive(Clone, Copy)]
pub(super) enum Cloud {
    Amazon,
    Google,
    Azure,
}

impl Cloud {
    fn scheme(self) -> &'static str {
        match self {
            Self::Amazon => "s3",
            Self::Google => "gs",
            Self::Azure => "az",
        }
    }
}

impl ModelSource {
    /// No error repeats the text, since it may hold a token.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        if HubModel::is_meant_by(text) {
            return text.parse().map(Self::Hub).map_err(|why| anyhow!("--from: {why}"));
        }
        let Some((scheme, rest)) = text.split_once("://") else {
            return Ok(Self::Local(text.into()));
        };
        let mut clouds = [Cloud::Amazon, Cloud::Google, Cloud::Azure].into_iter();
        let Some(cloud) = clouds.find(|it| it.scheme().eq_ignore_ascii_case(scheme)) else {
            bail!(
                "--from takes a folder, a file, hf://ORG/MODEL, oci://HOST/REPOSITORY, s3://BUCKET/PATH, gs://BUCKET/PATH or az://CONTAINER/PATH"
            )
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        ensure!(
            !bucket.contains(['@', ':']) && !rest.contains('?'),
            "--from holds credentials, a port or a query; give those in the cloud's environment variables"
        );
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-._$".contains(it);
        ensure!(
            !bucket.is_empty() && bucket.chars().all(is_plain),
            "--from names no bucket; use {}://BUCKET/PATH",
            cloud.scheme()
        );
        Ok(Self::Bucket(BucketPath { cloud, bucket: bucket.into(), key: key.into() }))
    }
}

impl fmt::Display for ModelSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => write!(out, "{}", path.display()),
            Self::Hub(model) => model.fmt(out),
            Self::Bucket(BucketPath { cloud, bucket, key }) => {
                write!(out, "{}://{bucket}/{key}", cloud.scheme())
            }
        }
    }
}
