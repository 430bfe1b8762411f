//! Comparing a release's objects with what the cluster has.

use futures::{StreamExt, TryStreamExt, stream};
use picchu::Redactor;
use picchu::{
    helm::planning::{Declared, Live, Rendered},
    plan::{Change, ObjectId},
};
use serde_json::Value;

use crate::engine::{CONCURRENT_READS, Connection, Discovery, Fault, diff};

/// Helm 4 refuses to change a field that another manager has set.
pub(super) const HELM: &str = "helm";

/// The objects of one release, as its identity sees them.
#[derive(Clone, Copy)]
pub(super) struct Objects<'a> {
    pub connection: &'a Connection,
    pub discovery: &'a Discovery,
    pub release: &'a ObjectId,
}

impl Objects<'_> {
    /// `None` for a kind that the cluster does not serve.
    fn locate(&self, object: &Rendered) -> Option<ObjectId> {
        let served = self.discovery.kind_of(&object.types)?;
        let namespace = object.namespace().or(self.release.namespace.clone());
        let namespace = namespace.filter(|_| served.namespaced);
        Some(ObjectId { resource: served.resource.clone(), namespace, name: object.name().into() })
    }

    /// Leaves out those that cannot exist.
    pub(super) async fn read(&self, objects: &[Rendered]) -> Result<Vec<Live>, Fault> {
        let mut reads = vec![];
        for object in objects.iter().filter(|object| !object.name().is_empty()) {
            let Some(id) = self.locate(object) else { continue };
            reads.push(async move {
                let actual = self.connection.get(&id).await?;
                Ok(Live { id, wanted: object.object.clone(), actual })
            });
        }
        stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await
    }

    /// Those that applying the chart's fields would change.
    pub(super) async fn drifted(
        &self,
        objects: &[Rendered],
        declared: &Declared,
    ) -> Result<Vec<Live>, Fault> {
        let mut drifted = vec![];
        for live in self.read(objects).await? {
            let suspect = |it: &Live| !it.is_plainly_as_wanted() && !it.is_anothers(self.release);
            let Some(live) = live.sparing(declared).filter(suspect) else { continue };
            if !live.is_unchanged_in(&self.applied(&live).await?) {
                drifted.push(live);
            }
        }
        Ok(drifted)
    }

    /// The object once the chart's fields are applied. Someone who may only read gets a plain merge.
    async fn applied(&self, Live { id, wanted, actual }: &Live) -> Result<Value, Fault> {
        let Some(actual) = actual else { return Ok(wanted.clone()) };
        match self.connection.writing_for(HELM).rehearse(id, &Change::Apply(wanted.clone())).await {
            Err(Fault::Refused(_)) => {
                let mut merged = actual.clone();
                json_patch::merge(&mut merged, wanted);
                Ok(merged)
            }
            answer => answer,
        }
    }

    /// What changes if the release goes from the objects `before` to those `after`.
    pub(super) async fn upgrade_diff(
        &self,
        before: &[Rendered],
        after: &[Rendered],
        redactor: &Redactor,
    ) -> Result<String, Fault> {
        let mut redactor = redactor.clone();
        after.iter().flat_map(Rendered::secrets).for_each(|secret| redactor.hide(&secret));
        let unserved: Vec<_> = after
            .iter()
            .filter(|it| self.locate(it).is_none())
            .filter_map(Live::unserved)
            .collect();
        let (before, after) =
            (self.read(before).await?, [self.read(after).await?, unserved].concat());
        let is_same = |a: &ObjectId, b: &ObjectId| {
            (&a.resource.group, &a.resource.kind, &a.namespace, &a.name)
                == (&b.resource.group, &b.resource.kind, &b.namespace, &b.name)
        };
        let mut changes = vec![];
        for live in &after {
            let mut applied = self.applied(live).await?;
            if let Some(earlier) = before.iter().find(|it| is_same(&it.id, &live.id)) {
                live.drop_unwanted(&mut applied, &earlier.wanted);
            }
            changes.push((live, applied));
        }
        let dropped =
            before.iter().filter(|old| !after.iter().any(|new| is_same(&new.id, &old.id)));
        changes.extend(dropped.filter(|it| it.is_doomed()).map(|it| (it, Value::Null)));
        shown(changes, redactor)
    }

    /// What changes if `drifted` are put back.
    pub(super) async fn repair_diff(
        &self,
        drifted: &[Live],
        redactor: &Redactor,
    ) -> Result<String, Fault> {
        let mut changes = vec![];
        for live in drifted {
            changes.push((live, self.applied(live).await?));
        }
        shown(changes, redactor.clone())
    }
}

fn shown(changes: Vec<(&Live, Value)>, mut redactor: Redactor) -> Result<String, Fault> {
    changes
        .iter()
        .flat_map(|(live, _)| live.secrets())
        .for_each(|secret| redactor.hide_old(&secret));
    let diffs = changes.into_iter().map(|(Live { id, actual, .. }, after)| {
        let [before, after] = [actual.clone().unwrap_or_default(), after].map(|object| {
            let mut object = if object.is_null() { object } else { Live::essence(&object) };
            // The diff hides all of a Secret's values, and needs them to tell which have changed.
            let data = object
                .as_object_mut()
                .filter(|_| id.resource.kind == "Secret")
                .and_then(|it| it.remove("data"));
            redactor.json(&mut object);
            if let Some(data) = data {
                object["data"] = data;
            }
            object
        });
        diff::between(id, before, after)
    });
    diffs.collect()
}
