//! Hearing of the changes that call for a pass. Only metadata is watched, so no object can be too
//! malformed for it.

use std::{collections::HashMap, future::pending, mem, pin::pin};

use futures::{StreamExt, future::join_all};
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Resource, ResourceExt,
    core::{ApiResource, DynamicObject, ObjectMeta, PartialObjectMeta},
    runtime::{
        predicates,
        watcher::{self, Event},
    },
};
use picchu_core::{ObjectId, keys};

use crate::{Affected, Connection, NameIndex, read_objects::ReadObjects};

/// A dozen lists start at once, and each holds a page.
const PAGE: u32 = 200;

/// Objects whose changes call for a pass.
pub struct Trigger {
    resource: ApiResource,
    /// `None` is every namespace.
    namespace: Option<String>,
    config: watcher::Config,
    heeds: TriggerFilter,
    affected: Box<dyn Fn(&ObjectMeta) -> Affected + Send + Sync>,
    index: Option<NameIndex>,
}

#[derive(Clone, Copy)]
enum TriggerFilter {
    Everything,
    Spec,
    WhatWasRead,
}

impl Trigger {
    pub fn on<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        Self::on_kind(ApiResource::erase::<K>(&()), namespace)
    }

    /// The cluster need not serve it.
    pub fn on_kind(resource: ApiResource, namespace: Option<&str>) -> Self {
        Self {
            resource,
            index: None,
            namespace: namespace.map(String::from),
            config: watcher::Config::default(),
            heeds: TriggerFilter::Everything,
            affected: Box::new(|_| Affected::Everything),
        }
    }

    /// A namespace that becomes trusted, or ceases to be.
    pub fn on_trust() -> Self {
        Self::on::<Namespace>(None).labelled(keys::TRUSTED)
    }

    pub fn labelled(self, selector: &str) -> Self {
        Self { config: self.config.labels(selector), ..self }
    }

    /// RBAC grants a watch of one name only with this selector.
    pub fn named(self, name: &str) -> Self {
        Self { config: self.config.fields(&format!("metadata.name={name}")), ..self }
    }

    /// A change of status alone does not count, so that a pass does not call for the next.
    pub fn of_spec(self) -> Self {
        Self { heeds: TriggerFilter::Spec, ..self }
    }

    /// Only the objects that the last pass asked for by name count, whether it found them or not.
    pub fn if_read(self) -> Self {
        Self { heeds: TriggerFilter::WhatWasRead, ..self }
    }

    /// A change calls only for a run of the key that it affects.
    pub fn affecting(
        self,
        affected: impl Fn(&ObjectMeta) -> Affected + Send + Sync + 'static,
    ) -> Self {
        Self { affected: Box::new(affected), ..self }
    }

    /// Keeps `index` current. It has each change before the run that the change calls for.
    pub fn indexing(self, index: &NameIndex) -> Self {
        Self { index: Some(index.clone()), ..self }
    }

    async fn listen(
        self,
        connection: &Connection,
        reads: &ReadObjects,
        on_change: &impl Fn(Affected),
        warn: fn(&str),
    ) {
        let client = connection.client().clone();
        let api: Api<PartialObjectMeta<DynamicObject>> = match &self.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &self.resource),
            None => Api::all_with(client, &self.resource),
        };
        let mut events = pin!(picchu_daemon::events(api, self.config.clone().page_size(PAGE)));
        let (mut marks, mut listed) = (HashMap::new(), HashMap::new());
        while let Some(event) = events.next().await {
            self.index.iter().for_each(|index| index.follow(&event));
            match (event, self.heeds) {
                (Ok(Event::InitApply(it)), TriggerFilter::Spec) => {
                    listed.insert(it.uid(), mark(&it));
                }
                (Ok(Event::Init | Event::InitApply(_)), _) => {}
                // Anything may have happened before a list.
                (Ok(Event::InitDone), _) => {
                    marks = mem::take(&mut listed);
                    on_change(Affected::Everything);
                }
                (Ok(Event::Apply(it)), TriggerFilter::Spec) => {
                    if marks.insert(it.uid(), mark(&it)) != Some(mark(&it)) {
                        on_change((self.affected)(&it.metadata));
                    }
                }
                (Ok(Event::Apply(it) | Event::Delete(it)), TriggerFilter::WhatWasRead) => {
                    let (resource, namespace) = (self.resource.clone(), it.namespace());
                    let id = ObjectId { resource, namespace, name: it.name_any() };
                    reads.readers_of(&id).into_iter().for_each(on_change);
                }
                (Ok(Event::Apply(it) | Event::Delete(it)), _) => {
                    marks.remove(&it.uid());
                    on_change((self.affected)(&it.metadata));
                }
                (Err(error), _) => {
                    listed.clear();
                    if is_forbidden(&error) {
                        let kinds = &self.resource.plural;
                        warn(&format!(
                            "you may not watch {kinds}, so a change to one waits for the next regular pass"
                        ));
                    }
                }
            }
        }
    }
}

/// What changes with anything but an object's status.
fn mark(object: &impl Resource) -> [Option<u64>; 4] {
    [predicates::generation, predicates::labels, predicates::annotations, predicates::finalizers]
        .map(|part| part(object))
}

/// Any other failure is the passes' to tell of, or is of a kind that the cluster need not serve.
fn is_forbidden(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    matches!(
        error,
        InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status))
            if status.is_forbidden()
    )
}

/// Tells `on_change` of each change.
pub(super) async fn listen(
    connection: &Connection,
    triggers: Vec<Trigger>,
    reads: &ReadObjects,
    on_change: &impl Fn(Affected),
    warn: fn(&str),
) -> ! {
    join_all(triggers.into_iter().map(|it| it.listen(connection, reads, on_change, warn))).await;
    pending().await
}
