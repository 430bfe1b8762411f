//! Which objects of a kind a run is about, and whose authors it vouches for.

use std::collections::{BTreeSet, HashSet};

use k8s_openapi::api::core::v1::Namespace;
use kube::{Resource, core::PartialObjectMeta};
use picchu_core::{Listed, NameSyntax, ObjectId, keys};
use serde::de::DeserializeOwned;

use crate::{Connection, Key, ListOptions, RequestError};

#[derive(Clone, Default)]
pub struct Scope {
    /// `None` is every namespace.
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub selector: Option<String>,
    pub origin: ScopeOrigin,
}

/// Who has chosen a scope's namespace and name.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ScopeOrigin {
    #[default]
    Caller,
    /// It is one key of a run over the namespace that the caller has named.
    KeyOfNamespace,
    /// It is one key of a run over all namespaces, so nobody has vouched for its own.
    KeyOfCluster,
}

impl Scope {
    /// One namespace, or all.
    pub fn within(namespace: Option<&str>) -> Result<Self, RequestError> {
        let check = |name| NameSyntax::DnsLabel.name_of("namespace", name);
        let namespace = namespace.map(check).transpose().map_err(RequestError::declined)?;
        Ok(Self { namespace, ..Self::default() })
    }

    /// Whether a key lies in its namespace, or in that of the run which it is a key of.
    pub fn reaches(&self, key: &Key) -> bool {
        self.spans_namespaces() || self.namespace.as_ref() == Some(&key.namespace)
    }

    fn spans_namespaces(&self) -> bool {
        self.namespace.is_none() || self.origin == ScopeOrigin::KeyOfCluster
    }

    /// The scope of a key that it [`Self::reaches`].
    pub fn of_key(&self, Key { namespace, name }: &Key) -> Self {
        let origin = if self.spans_namespaces() {
            ScopeOrigin::KeyOfCluster
        } else {
            ScopeOrigin::KeyOfNamespace
        };
        let (namespace, name) = (Some(namespace.clone()), Some(name.clone()));
        Self { namespace, name, selector: self.selector.clone(), origin }
    }

    pub fn is_key(&self) -> bool {
        self.origin != ScopeOrigin::Caller
    }

    /// The object that the caller has named, and so expects to exist.
    pub fn expected<K: Resource<DynamicType = ()>>(&self) -> Option<ObjectId> {
        self.id::<K>().filter(|_| !self.is_key())
    }

    /// The one object that it names, if it names one.
    pub fn id<K: Resource<DynamicType = ()>>(&self) -> Option<ObjectId> {
        Some(ObjectId::named::<K>(self.namespace.as_ref()?, self.name.as_ref()?))
    }

    /// A named one takes only the right to get it.
    pub async fn read<K>(&self, connection: &Connection) -> Result<Listed<K>, RequestError>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        match self.id::<K>() {
            // As in the wider scope's list, the selector counts and an unreadable object is no error.
            Some(id) if self.is_key() => {
                let (namespace, selector) = (self.namespace.as_deref(), self.selector.as_deref());
                let listing = ListOptions { namespace, selector, metadata_only: false };
                let named = format!("metadata.name={}", id.name);
                connection.list_with_fields(&id.resource, listing, Some(&named)).await
            }
            Some(id) => Ok(Listed {
                objects: Vec::from_iter(connection.get(&id).await?),
                unreadable: vec![],
            }),
            None => connection.list(self.namespace.as_deref(), self.selector.as_deref()).await,
        }
    }

    /// A key for each of its objects.
    pub async fn keys<K: Resource<DynamicType = ()>>(
        &self,
        connection: &Connection,
    ) -> Result<BTreeSet<Key>, RequestError> {
        let (namespace, selector) = (self.namespace.as_deref(), self.selector.as_deref());
        let mut all = BTreeSet::new();
        connection.each_metadata::<K>(namespace, selector, |it| all.extend([Key::of(&it)])).await?;
        Ok(all)
    }

    /// A caller vouches for one namespace by naming it, and for all with `trust_authors`.
    pub async fn trust(
        &self,
        connection: &Connection,
        trust_authors: bool,
    ) -> Result<Trust, RequestError> {
        match (&self.namespace, self.origin) {
            _ if trust_authors => Ok(Trust::All),
            (Some(namespace), ScopeOrigin::KeyOfCluster) => {
                let trusted = connection.trusts(namespace).await?.then(|| namespace.clone());
                Ok(Trust::Only(trusted.into_iter().collect()))
            }
            (Some(_), ScopeOrigin::Caller | ScopeOrigin::KeyOfNamespace) => Ok(Trust::All),
            (None, _) => connection.trusted_namespaces().await.map(Trust::Only),
        }
    }
}

/// The namespaces whose authors may use the caller's rights.
pub enum Trust {
    All,
    Only(HashSet<String>),
}

impl Trust {
    pub fn confines(&self, namespace: Option<&str>) -> bool {
        matches!(self, Self::Only(trusted) if !namespace.is_some_and(|it| trusted.contains(it)))
    }
}

impl Connection {
    /// Whether the authors of one namespace may use the rights of a run over all of them.
    pub async fn trusts(&self, namespace: &str) -> Result<bool, RequestError> {
        let labels =
            self.metadata(&ObjectId::of_namespace(namespace)).await?.and_then(|it| it.labels);
        Ok(labels.is_some_and(|it| it.get(keys::TRUSTED).is_some_and(|it| it == "true")))
    }

    /// The namespaces whose authors may use the rights of a run over all of them.
    pub async fn trusted_namespaces(&self) -> Result<HashSet<String>, RequestError> {
        let selector = format!("{}=true", keys::TRUSTED);
        let namespaces = self.list::<PartialObjectMeta<Namespace>>(None, Some(&selector)).await?;
        Ok(namespaces.objects.into_iter().filter_map(|it| it.metadata.name).collect())
    }
}
