//! Gathering the facts for creating or deleting one owned NetworkPolicy.

use std::{collections::BTreeMap, str::FromStr};

use anyhow::{Context, bail};
use jiff::Timestamp;
use k8s_openapi::{
    api::networking::v1::NetworkPolicy, apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use picchu::{
    netpol::{self, Declaration, Owner, Profile},
    plan::{ObjectId, Plan},
};

use crate::engine::{Connection, Discovery, Reconciler, Served};

/// `KIND/NAME`, as typed.
#[derive(Clone)]
pub(crate) struct OwnerName {
    kind: String,
    name: String,
}

impl FromStr for OwnerName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [kind, name] if !kind.is_empty() && !name.is_empty() => {
                Ok(Self { kind: kind.into(), name: name.into() })
            }
            _ => Err("use KIND/NAME, such as namespace/shop or deployment/gateway"),
        }
    }
}

/// A policy in the connection's namespace, and whose it should be.
pub(crate) struct Owned {
    policy: ObjectId,
    owner: ObjectId,
}

impl Owned {
    pub(crate) async fn resolve(
        connection: &Connection,
        policy: &str,
        owner: OwnerName,
        owner_namespace: Option<String>,
    ) -> anyhow::Result<Self> {
        let discovery = Discovery::of(connection).await?;
        let Served { resource, namespaced, .. } = discovery.find(&owner.kind)?;
        let namespace = match (namespaced, owner_namespace) {
            (true, namespace) => Some(namespace.unwrap_or_else(|| connection.namespace().into())),
            (false, None) => None,
            (false, Some(_)) => {
                bail!("a {} has no namespace; remove --owner-namespace", resource.kind)
            }
        };
        Ok(Self {
            policy: ObjectId::named::<NetworkPolicy>(connection.namespace(), policy),
            owner: ObjectId { resource: resource.clone(), namespace, name: owner.name },
        })
    }

    fn owner(&self) -> Owner {
        let ObjectId { resource, namespace, name } = self.owner.clone();
        Owner { group: resource.group, kind: resource.kind, namespace, name }
    }
}

pub(crate) struct Create {
    pub owned: Owned,
    pub profile: Profile,
    pub pod_labels: BTreeMap<String, String>,
}

impl Reconciler for Create {
    type Snapshot = (Declaration, Option<NetworkPolicy>);
    type Error = anyhow::Error;

    async fn observe(&mut self, connection: &Connection) -> anyhow::Result<Self::Snapshot> {
        let (Owned { policy, owner: id }, owner) = (&self.owned, self.owned.owner());
        let metadata = connection
            .metadata(id)
            .await
            .with_context(|| format!("cannot read the owner, {owner}"))?;
        let metadata = metadata.with_context(|| {
            let elsewhere = if id.namespace.is_some() { ", or --owner-namespace" } else { "" };
            format!("the owner, {owner}, does not exist; check --owner{elsewhere}")
        })?;
        let declaration = Declaration {
            namespace: connection.namespace().into(),
            name: policy.name.clone(),
            pod_labels: self.pod_labels.clone(),
            profile: self.profile,
            reference: OwnerReference {
                api_version: id.resource.api_version.clone(),
                kind: owner.kind.clone(),
                name: owner.name.clone(),
                uid: metadata.uid.unwrap_or_default(),
                ..OwnerReference::default()
            },
            owner,
        };
        Ok((declaration, connection.get(policy).await?))
    }

    fn plan(&self, (declaration, existing): Self::Snapshot, _: Timestamp) -> Vec<Plan> {
        vec![netpol::plan_create(&declaration, existing.as_ref())]
    }
}

pub(crate) struct Delete(pub Owned);

impl Reconciler for Delete {
    type Snapshot = Option<NetworkPolicy>;
    type Error = anyhow::Error;

    async fn observe(&mut self, connection: &Connection) -> anyhow::Result<Self::Snapshot> {
        Ok(connection.get(&self.0.policy).await?)
    }

    fn plan(&self, existing: Self::Snapshot, _: Timestamp) -> Vec<Plan> {
        vec![netpol::plan_delete(self.0.policy.clone(), &self.0.owner(), existing.as_ref())]
    }
}
