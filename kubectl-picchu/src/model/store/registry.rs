//! A model's repository in a registry, and what to do about each way that it fails.

use std::{
    io::{Read, Write},
    ops::Range,
    sync::Arc,
};

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use oci_client::{Reference, manifest::ImageIndexEntry};
use picchu::Digest;
use picchu_engine::Refusal;

use super::{ImageAddress, RegistryAccess};
use crate::{
    cosign::RegistryFlags,
    model::{
        blob::{BlobContent, BlobSummary},
        content::BlobId,
        resumable,
        transfer::{PAUSES, from_io},
    },
    registry::{Manifest, RegistryError, Repository, RepositoryOptions},
};

pub(in crate::model) struct ModelRepository {
    repository: Repository,
    reference: Reference,
    access: RegistryAccess,
}

impl ModelRepository {
    pub(super) async fn for_push(reference: &Reference, access: &RegistryAccess) -> Result<Self> {
        let registry = Self::open(reference, access, true).await?;
        // Any request shows whether the address is right, and most often the login too.
        registry.has(BlobId::of(b"")).await.map(|_| registry)
    }

    pub(super) async fn for_pull(reference: &Reference, access: &RegistryAccess) -> Result<Self> {
        Self::open(reference, access, false).await
    }

    async fn open(reference: &Reference, access: &RegistryAccess, pushes: bool) -> Result<Self> {
        let settings = RepositoryOptions {
            plain_http: access.plain_http,
            insecure: false,
            authorities: &access.authorities,
            login: access.log_in(reference, pushes).await?,
            pushes,
            pauses: &PAUSES,
        };
        let repository = Repository::new(reference.registry(), reference.repository(), settings);
        Ok(Self {
            repository: repository.map_err(anyhow::Error::msg)?,
            reference: reference.clone(),
            access: access.clone(),
        })
    }

    pub(super) async fn has(&self, blob: BlobId) -> Result<bool> {
        self.explained(self.repository.has_blob(blob.digest, blob.size).await)
    }

    pub(super) async fn mount(&self, lender: &Self, digest: Digest) -> bool {
        self.repository.mount(&lender.repository, digest).await
    }

    pub(super) async fn put(
        &self,
        content: Arc<BlobContent>,
        id: BlobId,
        bar: &ProgressBar,
    ) -> Result<()> {
        let write = move |out: &mut dyn Write| content.write_to(out);
        self.explained(self.repository.upload((id.digest, id.size), bar, write).await)
    }

    pub(super) async fn put_unhashed(
        &self,
        content: Arc<BlobContent>,
        bar: &ProgressBar,
    ) -> Result<BlobSummary> {
        let write = move |out: &mut dyn Write| content.hash_into(out).map(|it| (it.id.digest, it));
        self.explained(self.repository.upload_unhashed(bar, write).await)
    }

    pub(super) async fn put_manifest(&self, manifest: &Manifest, tag: Option<&str>) -> Result<()> {
        let digest = manifest.digest.qualified();
        self.explained(self.repository.put_manifest(tag.unwrap_or(&digest), manifest).await)
    }

    pub(super) async fn tags(&self) -> Result<Vec<String>> {
        self.explained(self.repository.tags().await)
    }

    pub(super) async fn manifest(&self, name: &str) -> Result<Manifest> {
        self.explained(self.repository.manifest(name).await)
    }

    /// Artifactory can be set to answer 403 for what it does not have.
    pub(super) async fn find_manifest(&self, name: &str) -> Result<Option<Manifest>> {
        match self.repository.manifest(name).await {
            Err(error) if error.status().is_some_and(|it| matches!(it.as_u16(), 403 | 404)) => {
                Ok(None)
            }
            answer => self.explained(answer).map(Some),
        }
    }

    pub(super) async fn referrers(&self, subject: Digest) -> Result<Option<Vec<ImageIndexEntry>>> {
        self.explained(self.repository.referrers(subject).await)
    }

    pub(super) fn open_blob(self: Arc<Self>, blob: BlobId, part: Range<u64>) -> impl Read {
        resumable::download(part, blob.size, move |headers| {
            let this = self.clone();
            async move { this.explained(this.repository.blob(blob.digest, headers).await) }
        })
    }

    /// `HOST/REPOSITORY@DIGEST`
    pub(in crate::model) fn image(&self, digest: Digest) -> String {
        ImageAddress::Registry(self.reference.clone()).at(digest)
    }

    pub(in crate::model) fn cosign_flags(&self) -> RegistryFlags<'_> {
        RegistryFlags {
            server: self.reference.registry(),
            login: self.repository.login().cloned(),
            plain_http: self.access.plain_http,
            authorities: &self.access.authorities,
        }
    }

    pub(in crate::model) fn redact(&self, text: &str) -> String {
        self.repository.redact(text)
    }

    fn explained<T>(&self, result: Result<T, RegistryError>) -> Result<T> {
        result.map_err(|error| {
            let cause = format!("{:.400}", self.redact(&error.to_string()));
            match error {
                RegistryError::Local(error) => from_io(error),
                RegistryError::Refused { ref said, .. } if error.is_denial() => {
                    let what = if self.repository.login().is_some() {
                        "refused the login, or that lacks the right"
                    } else {
                        "wants a login"
                    };
                    // A full quota and an immutable tag are answered so too.
                    let said = Some(self.redact(said)).filter(|it| !it.is_empty());
                    let said = said.map(|it| format!(". It said: {it:.300}")).unwrap_or_default();
                    Refusal(format!("the registry {what}; {}{said}", self.access.advice())).into()
                }
                RegistryError::NoTls => anyhow!(
                    "{cause}; if that is meant, pass {}, or set plainHttp in a Connection",
                    self.access.plain_http_flag
                ),
                RegistryError::UnknownAuthority => {
                    anyhow!("{cause}; pass --ca-file, or set ca in a Connection")
                }
                _ => anyhow!(cause),
            }
        })
    }
}
