//! Reading what one cluster holds of each app: app by app for a few, and kind by kind for many.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Namespace, Service},
};
use kube::{
    ResourceExt,
    core::{ApiResource, DynamicObject},
};
use picchu::{
    ObjectId, ReadError, decode, keys,
    revision::{InventoryRequest, RawInventory, ServedApis, router_references, served_apis},
};
use picchu_engine::{
    CONCURRENT_READS, Connection, Discovery, Freshness, ListOptions, RequestError,
};
use serde::Deserialize;
use serde_json::value::RawValue;

/// Up to so many apps or selectors are read one by one, which takes no rights beyond their namespaces.
pub(super) const FEW: usize = 8;
/// More values than these would make too long a URL.
pub(super) const MOST_NAMED: usize = 100;
/// Each list of a whole cluster holds a page of some megabytes.
const WHOLE_LISTS_AT_ONCE: usize = 3;

type ObjectList = Vec<(ObjectId, DynamicObject)>;
type RawObjects = Vec<(Arc<ApiResource>, Box<RawValue>)>;
type References = HashMap<ObjectId, (Arc<ApiResource>, Box<RawValue>)>;

/// A cluster that has answered.
#[derive(Clone)]
pub(super) struct ClusterClient {
    pub connection: Connection,
    /// As major.minor.
    pub version: String,
    discovery: Arc<Discovery>,
    apis: Arc<ServedApis>,
}

/// What says whose an object is.
#[derive(Deserialize)]
struct ObjectHeader {
    metadata: HeaderMetadata,
}

#[derive(Deserialize)]
struct HeaderMetadata {
    name: String,
    namespace: Option<String>,
    #[serde(default)]
    labels: HeaderLabels,
}

#[derive(Default, Deserialize)]
struct HeaderLabels {
    #[serde(rename = "picchu.medium.engineering/app")]
    app: Option<String>,
    #[serde(rename = "kubernetes.io/service-name")]
    service: Option<String>,
}

/// A label selector for `key` with any of the `values`. It may select others too.
pub(super) fn any_of<'a>(key: &str, values: impl Iterator<Item = &'a str>) -> String {
    let values = Vec::from_iter(BTreeSet::from_iter(values));
    if values.len() > MOST_NAMED { key.into() } else { format!("{key} in ({})", values.join(",")) }
}

impl ClusterClient {
    pub(super) async fn open_client(connection: Connection) -> Result<Self, RequestError> {
        let version = connection.call(connection.client().apiserver_version());
        let (version, discovery) = tokio::try_join!(version, Discovery::of(&connection))?;
        // Managed clusters report a minor version such as "31+".
        let version = format!("{}.{}", version.major, version.minor.trim_end_matches('+'));
        let mut apis = served_apis(&discovery.listable_in_namespaces());
        if apis.needs_webhooks {
            match connection.list(None, None).await {
                Ok(webhooks) => apis.note_webhooks(webhooks.objects),
                Err(fault) if fault.is_denial() => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(Self { connection, version, discovery: discovery.into(), apis: apis.into() })
    }

    pub(super) fn with_freshness(&self, freshness: Freshness) -> Self {
        Self { connection: self.connection.with_freshness(freshness), ..self.clone() }
    }

    /// A result for each inventory request. It stops at the cluster's first silence.
    pub(super) async fn survey(
        &self,
        inventory_requests: &[&InventoryRequest<'_>],
    ) -> Result<Vec<Result<RawInventory, ReadError>>, RequestError> {
        let all = if inventory_requests.len() > FEW {
            Some(self.of_all(inventory_requests).await)
        } else {
            None
        };
        let mut found = match all {
            Some(Err(fault @ RequestError::Unreachable { .. })) => return Err(fault),
            // The caller may have rights in the apps' namespaces alone, or others' objects may be too many.
            None | Some(Err(_)) => vec![],
            Some(Ok(found)) => found,
        }
        .into_iter();
        let references = self.references(inventory_requests).await?;
        let surveys = inventory_requests
            .iter()
            .map(|request| self.complete(request, found.next(), &references));
        let surveys = stream::iter(Vec::from_iter(surveys)).buffered(CONCURRENT_READS);
        let results = surveys.map(|raw| match raw {
            Err(fault) if fault.is_silence() => Err(fault),
            other => Ok(other.map_err(ReadError::from)),
        });
        results.try_collect().await
    }

    async fn complete(
        &self,
        request: &InventoryRequest<'_>,
        found: Option<RawObjects>,
        references: &References,
    ) -> Result<RawInventory, RequestError> {
        let objects = match found {
            Some(found) => found,
            None => Box::pin(self.of_one(request)).await?,
        };
        let all_objects = if request.all_objects {
            Box::pin(self.all_objects(&request.namespace)).await
        } else {
            None
        };
        let mut neighbours = Box::pin(self.neighbours(request)).await?;
        neighbours.extend(self.referred_to(request).filter_map(|it| references.get(&it)).cloned());
        Ok(RawInventory { apis: self.apis.clone(), objects, neighbours, all_objects })
    }

    async fn neighbours(&self, request: &InventoryRequest<'_>) -> Result<RawObjects, RequestError> {
        let mut found = vec![];
        if request.neighbours {
            let kind = Arc::new(ApiResource::erase::<Service>(&()));
            let listing = ListOptions {
                namespace: Some(&request.namespace),
                selector: None,
                metadata_only: false,
            };
            let keep = |text| {
                found.push((kind.clone(), text));
                Ok(())
            };
            self.connection.each_text(&kind, listing, keep).await?;
        }
        if let Some(name) = &request.deployment {
            let id = ObjectId::named::<Deployment>(&request.namespace, name);
            found.extend(self.connection.get(&id).await?.map(|text| (Arc::new(id.resource), text)));
        }
        Ok(found)
    }

    /// Those that exist, and that the caller may read.
    async fn references(
        &self,
        requests: &[&InventoryRequest<'_>],
    ) -> Result<References, RequestError> {
        let mut found = References::new();
        for id in requests.iter().flat_map(|it| self.referred_to(it)).collect::<HashSet<_>>() {
            match self.connection.get(&id).await {
                Ok(text) => found.extend(text.map(|text| (id.clone(), (id.resource.into(), text)))),
                Err(fault) if fault.is_silence() => return Err(fault),
                Err(_) => {}
            }
        }
        Ok(found)
    }

    fn referred_to(&self, request: &InventoryRequest<'_>) -> impl Iterator<Item = ObjectId> {
        request
            .object
            .into_iter()
            .flat_map(|it| router_references(&self.apis, it, &request.namespace))
    }

    async fn of_one(&self, request: &InventoryRequest<'_>) -> Result<RawObjects, RequestError> {
        let (inventory_requests, of_app) = (&[request], format!("{}={}", keys::APP, request.app));
        let listing = ListOptions {
            namespace: Some(&request.namespace),
            selector: Some(&of_app),
            metadata_only: false,
        };
        let id = ObjectId::of_namespace(&request.namespace);

        let vital = try_join_all(
            ServedApis::vital_kinds()
                .map(|kind| self.distribute(kind, listing, inventory_requests)),
        );
        let others = try_join_all(self.apis.other_kinds().into_iter().map(async |kind| {
            let dealt = self.distribute(kind, listing, inventory_requests).await;
            dealt.or_else(|fault| if fault.is_denial() { Ok(vec![]) } else { Err(fault) })
        }));
        let (home, vital, others) = tokio::try_join!(self.connection.get(&id), vital, others)?;
        let home = home.map(|text| (Arc::new(id.resource), text));
        Ok(home.into_iter().chain(vital.into_iter().chain(others).flatten().flatten()).collect())
    }

    async fn of_all(
        &self,
        inventory_requests: &[&InventoryRequest<'_>],
    ) -> Result<Vec<RawObjects>, RequestError> {
        let of_apps = any_of(keys::APP, inventory_requests.iter().map(|it| &*it.app));
        let homes = any_of(
            "kubernetes.io/metadata.name",
            inventory_requests.iter().map(|it| &*it.namespace),
        );
        let kinds = ServedApis::vital_kinds()
            .into_iter()
            .chain(self.apis.other_kinds())
            .map(|kind| (kind, &*of_apps));
        let kinds = [(ApiResource::erase::<Namespace>(&()), &*homes)].into_iter().chain(kinds);
        let lists = kinds.map(|(kind, selector)| {
            self.distribute(
                kind,
                ListOptions { namespace: None, selector: Some(selector), metadata_only: false },
                inventory_requests,
            )
        });
        let mut lists = stream::iter(Vec::from_iter(lists)).buffered(WHOLE_LISTS_AT_ONCE);
        let mut all = vec![vec![]; inventory_requests.len()];
        while let Some(dealt) = lists.try_next().await? {
            all.iter_mut().zip(dealt).for_each(|(texts, more)| texts.extend(more));
        }
        Ok(all)
    }

    /// Lists one kind, and gives each inventory request its share.
    async fn distribute(
        &self,
        kind: ApiResource,
        listing: ListOptions<'_>,
        inventory_requests: &[&InventoryRequest<'_>],
    ) -> Result<Vec<RawObjects>, RequestError> {
        let (is_home, is_slice) = (kind.kind == "Namespace", kind.kind == "EndpointSlice");
        let mut places = HashMap::<_, Vec<_>>::new();
        for (place, InventoryRequest { namespace, app, .. }) in
            inventory_requests.iter().enumerate()
        {
            places
                .entry((namespace.clone(), (!is_home).then(|| app.clone())))
                .or_default()
                .push(place);
        }
        let (kind, mut shares) = (Arc::new(kind), vec![vec![]; inventory_requests.len()]);
        let hand_out = |text: Box<RawValue>| {
            let ObjectHeader { metadata: HeaderMetadata { name, namespace, labels } } =
                decode(text.get())?;
            // Slices have the labels of their Service, and only the one that has the app's name counts.
            let app = labels.app.filter(|app| !is_slice || labels.service.as_ref() == Some(app));
            let key = namespace.map_or((name, None), |namespace| (namespace, app));
            for place in places.get(&key).into_iter().flatten() {
                shares[*place].push((kind.clone(), text.clone()));
            }
            Ok(())
        };
        self.connection.each_text(&kind, listing, hand_out).await?;
        Ok(shares)
    }

    async fn list(
        &self,
        resource: ApiResource,
        listing: ListOptions<'_>,
    ) -> Result<ObjectList, RequestError> {
        let objects =
            self.connection.list_of::<DynamicObject>(&resource, listing).await?.whole()?;
        let id = |it: &DynamicObject| ObjectId {
            resource: resource.clone(),
            namespace: it.namespace(),
            name: it.name_any(),
        };
        Ok(objects.into_iter().map(|object| (id(&object), object)).collect())
    }

    async fn all_objects(&self, namespace: &str) -> Option<ObjectList> {
        let listing =
            ListOptions { namespace: Some(namespace), selector: None, metadata_only: true };
        // Asking for Endpoints earns a warning, and they go with their Service.
        let kinds =
            self.discovery.listable_in_namespaces().into_iter().filter(|it| it.kind != "Endpoints");
        Some(try_join_all(kinds.map(|kind| self.list(kind, listing))).await.ok()?.concat())
    }
}
