//! Holding a release's Lease for as long as a step takes.

use std::{
    env,
    hash::{BuildHasher, RandomState},
    process,
};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use picchu::{
    helm::planning::{LEASE_LIFE, LEASE_RENEWAL, Turn, lease, lease_id},
    plan::{Change, ObjectId, Seen},
};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout_at};

use super::records;
use crate::engine::{Connection, Fault};

/// A name for this run, which people can trace and no other run has.
pub(super) fn holder() -> String {
    let host =
        ["HOSTNAME", "COMPUTERNAME", "USER"].into_iter().find_map(|name| env::var(name).ok());
    let (host, process) = (host.unwrap_or("picchu".into()), process::id());
    format!("{host}/{process}/{:06x}", RandomState::new().hash_one(process) >> 40)
}

pub(super) struct Claim<'a> {
    pub connection: &'a Connection,
    pub release: &'a ObjectId,
    pub holder: &'a str,
    /// Whether a failure leaves the Lease without a holder, to show whose work the release was left in.
    pub signs_failure: bool,
}

impl Claim<'_> {
    /// Does `work` under the Lease, unless the release has changed since it was planned.
    pub(super) async fn during<T>(
        &self,
        turn: &Turn,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let id = lease_id(self.release);
        self.connection.change(&id, &self.renewal(turn.lease.clone())).await?;
        let result = tokio::select! {
            result = self.unless_overtaken(turn, work) => result,
            () = self.keep() => {
                return Err(Fault::Failed(format!("helm was stopped, since {id} could not be renewed")));
            }
        };
        // One that cannot be given up expires. A renewal may still be on its way, so any version will do.
        if let Ok(Some(seen)) = self.held().await {
            let seen = Seen { resource_version: None, ..seen };
            let end = match &result {
                Err(Fault::Failed(_)) if self.signs_failure => {
                    Change::Patch(seen, json!({ "spec": { "holderIdentity": null } }))
                }
                _ => Change::Delete(seen),
            };
            let _ = self.connection.change(&id, &end).await;
        }
        result
    }

    pub(super) async fn unless_overtaken<T>(
        &self,
        turn: &Turn,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let history = records::history(self.connection, self.release).await?;
        if history.latest().map(|head| &head.seen) != turn.latest.as_ref() {
            return Err(Fault::Overtaken);
        }
        work.await
    }

    fn renewal(&self, over: Option<Seen>) -> Change {
        let lease = json!(lease(self.release, self.holder, Timestamp::now()));
        match over {
            Some(seen) => Change::Replace(seen, lease),
            None => Change::Create(lease),
        }
    }

    /// The Lease's version, if it is still this run's.
    async fn held(&self) -> Result<Option<Seen>, Fault> {
        let lease: Option<Lease> = self.connection.get(&lease_id(self.release)).await?;
        let holder = |lease: &Lease| lease.spec.as_ref()?.holder_identity.clone();
        Ok(lease
            .filter(|it| holder(it).as_deref() == Some(self.holder))
            .map(|it| (&it.metadata).into()))
    }

    /// Renews the Lease, and returns once it is lost or about to be.
    async fn keep(&self) {
        let mut renewed = Instant::now();
        loop {
            sleep(LEASE_RENEWAL).await;
            let started = Instant::now();
            let renew = async {
                let Some(seen) = self.held().await? else { return Ok(false) };
                let renewal = self.renewal(Some(seen));
                self.connection.change(&lease_id(self.release), &renewal).await.map(|()| true)
            };
            let deadline = renewed + LEASE_LIFE - LEASE_RENEWAL;
            match timeout_at(deadline, renew).await {
                Ok(Ok(true)) => renewed = started,
                Ok(Err::<_, Fault>(_)) if Instant::now() < deadline => {}
                _ => return,
            }
        }
    }
}
