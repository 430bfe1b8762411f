//! Reading what one cluster holds of one app.

use futures::future::try_join_all;
use k8s_openapi::api::{
    core::v1::{Namespace, Pod},
    discovery::v1::EndpointSlice,
};
use kube::{
    ResourceExt,
    core::{ApiResource, DynamicObject},
};
use picchu::{
    keys,
    plan::ObjectId,
    revision::planning::{Apis, Errand, Inventory},
};

use crate::engine::{Connection, Discovery, Fault, Listing};

type Objects = Vec<(ObjectId, DynamicObject)>;

/// A cluster that has answered.
pub(super) struct Outpost {
    pub connection: Connection,
    /// As major.minor.
    pub version: String,
    discovery: Discovery,
    apis: Apis,
}

impl Outpost {
    pub(super) async fn establish(connection: Connection) -> Result<Self, Fault> {
        let version = connection.call(connection.client().apiserver_version());
        let (version, discovery) = tokio::try_join!(version, Discovery::of(&connection))?;
        // Managed clusters report a minor version such as "31+".
        let version = format!("{}.{}", version.major, version.minor.trim_end_matches('+'));
        Ok(Self {
            connection,
            version,
            apis: Apis::among(&discovery.listable_in_namespaces()),
            discovery,
        })
    }

    pub(super) async fn survey(&self, errand: &Errand<'_>) -> Result<Inventory, Fault> {
        let (connection, namespace) = (&self.connection, Some(errand.namespace.as_str()));
        let of_app = format!("{}={}", keys::APP, errand.app);
        let of_service = format!("kubernetes.io/service-name={}", errand.app);
        let listing = Listing { namespace, selector: Some(&of_app), metadata_only: false };
        let id = ObjectId {
            resource: ApiResource::erase::<Namespace>(&()),
            namespace: None,
            name: errand.namespace.clone(),
        };

        let vital = try_join_all(Apis::vital_kinds().map(|kind| self.list(kind, listing)));
        let others = try_join_all(self.apis.other_kinds().into_iter().map(async |kind| {
            self.list(kind, listing)
                .await
                .or_else(|fault| if fault.is_denial() { Ok(vec![]) } else { Err(fault) })
        }));
        let (home, vital, others, pods, slices) = tokio::try_join!(
            connection.get::<DynamicObject>(&id),
            vital,
            others,
            connection.list::<Pod>(namespace, Some(&of_app)),
            connection.list::<EndpointSlice>(namespace, Some(&of_service)),
        )?;
        let objects = home
            .map(|home| (id, home))
            .into_iter()
            .chain(vital.into_iter().chain(others).flatten());
        Ok(Inventory {
            apis: self.apis.clone(),
            objects: objects.collect(),
            pods: pods.whole()?,
            slices: slices.whole()?,
            census: if errand.census { self.census(&errand.namespace).await } else { None },
        })
    }

    async fn list(&self, resource: ApiResource, listing: Listing<'_>) -> Result<Objects, Fault> {
        let objects =
            self.connection.list_of::<DynamicObject>(&resource, listing).await?.whole()?;
        let id = |it: &DynamicObject| ObjectId {
            resource: resource.clone(),
            namespace: it.namespace(),
            name: it.name_any(),
        };
        Ok(objects.into_iter().map(|object| (id(&object), object)).collect())
    }

    async fn census(&self, namespace: &str) -> Option<Objects> {
        let listing = Listing { namespace: Some(namespace), selector: None, metadata_only: true };
        // Asking for Endpoints earns a warning, and they go with their Service.
        let kinds =
            self.discovery.listable_in_namespaces().into_iter().filter(|it| it.kind != "Endpoints");
        Some(try_join_all(kinds.map(|kind| self.list(kind, listing))).await.ok()?.concat())
    }
}
