//! What a run is about, and reading no more of the delivery cluster than that needs.

use std::collections::HashSet;

use kube::{Resource, ResourceExt, core::PartialObjectMeta};
use picchu::{
    Listed, ObjectId, keys,
    revision::{self, AppObjects, AppSelection, ReleaseManager, Revision, RolloutSelection},
};
use picchu_engine::{Connection, RequestError, Scope};

use super::listing::{self, AppNames};

#[derive(Clone)]
pub(crate) enum RolloutScope {
    Revisions(Scope),
    Managers(Scope),
    /// These Revisions, of one namespace or of several.
    Exactly(Vec<ObjectId>),
    Apps(AppKeys),
}

/// Some of a controller's keys.
#[derive(Clone)]
pub(crate) struct AppKeys {
    pub namespace: String,
    /// The empty name stands for the apps of the objects with no app's label.
    pub names: HashSet<String>,
    pub selector: Option<String>,
    /// `None` if they are to be listed.
    pub known: Option<AppNames>,
}

impl RolloutScope {
    /// `None` if it is about several.
    pub(super) fn namespace(&self) -> Option<&str> {
        match self {
            Self::Revisions(scope) | Self::Managers(scope) => scope.namespace.as_deref(),
            Self::Apps(apps) => Some(&apps.namespace),
            Self::Exactly(ids) => {
                let first = ids.first().and_then(|id| id.namespace.as_deref());
                first.filter(|_| ids.iter().all(|id| id.namespace.as_deref() == first))
            }
        }
    }

    /// The one object that the caller has named.
    pub(super) fn named(&self) -> Option<ObjectId> {
        match self {
            Self::Revisions(scope) => scope.id::<Revision>(),
            Self::Managers(scope) => scope.id::<ReleaseManager>(),
            Self::Exactly(_) | Self::Apps(_) => None,
        }
    }

    /// If it `may_name_an_app`, an app's name gives way to that of its newest Revision, for good.
    pub(super) async fn read(
        &mut self,
        connection: &Connection,
        may_name_an_app: bool,
    ) -> Result<(AppObjects, RolloutSelection), RequestError> {
        let (namespace, named) = (self.namespace().map(String::from), self.named());
        let all = || listing::matching(connection, namespace.as_deref(), None);
        Ok(match self {
            Self::Apps(apps) => apps.read(connection).await?,
            Self::Exactly(ids) => {
                let objects = if let [id] = &ids[..] {
                    read_app_of(connection, id).await?
                } else {
                    all().await?
                };
                (objects, RolloutSelection::Revisions(ids.iter().cloned().collect()))
            }
            Self::Managers(scope) => {
                let objects = all().await?;
                let picked = select(connection, scope, &objects.managers).await?;
                (objects, RolloutSelection::Managers(picked))
            }
            Self::Revisions(Scope { name: None, selector: None, .. }) => {
                (all().await?, RolloutSelection::Everything)
            }
            Self::Revisions(scope) => {
                let objects = match &named {
                    Some(id) => read_app_of(connection, id).await?,
                    None => all().await?,
                };
                if let Some(name) = scope.name.as_mut().filter(|_| may_name_an_app)
                    && let Some(newest) =
                        revision::newest_of_app(name, &objects.revisions, &objects.managers.objects)
                {
                    *name = newest;
                }
                let picked = select(connection, scope, &objects.revisions).await?;
                (objects, RolloutSelection::Revisions(picked))
            }
        })
    }
}

/// The objects of a Revision's app. If there is no such Revision, its name is taken for an app's.
pub(crate) async fn read_app_of(
    connection: &Connection,
    id: &ObjectId,
) -> Result<AppObjects, RequestError> {
    let namespace = id.namespace.as_deref().unwrap_or_default();
    let is_found_by_label =
        |it: &Revision| it.labels().get(keys::APP).is_none_or(|label| label == it.app());
    let app = match connection.get::<Revision>(id).await {
        Ok(None) => id.name.clone(),
        Ok(Some(revision)) if is_found_by_label(&revision) => revision.app().into(),
        Err(fault) if fault.is_silence() => return Err(fault),
        // Its label is wrong, it does not decode, or the caller may only list.
        Ok(Some(_)) | Err(_) => return listing::matching(connection, Some(namespace), None).await,
    };
    let mut apps = AppSelection { names: [app].into(), ..AppSelection::default() };
    listing::of_apps(connection, namespace, &mut apps).await
}

impl AppKeys {
    async fn read(
        &self,
        connection: &Connection,
    ) -> Result<(AppObjects, RolloutSelection), RequestError> {
        let mut apps = AppSelection { names: self.names.clone(), ..AppSelection::default() };
        if apps.names.remove("") {
            let unlabelled = self.unlabelled(connection).await?;
            apps.names.extend(unlabelled.apps().map(|(_, app)| app.to_owned()));
            apps.unreadable.extend(unlabelled.revisions.unreadable.into_iter().map(|it| it.id));
        }
        let objects = match self.by_name(connection, &mut apps).await? {
            Some(objects) => objects,
            None => listing::of_apps(connection, &self.namespace, &mut apps).await?,
        };
        let Some(selector) = &self.selector else {
            return Ok((objects, RolloutSelection::Apps(apps)));
        };
        let picked = self.in_shard(connection, selector, &apps).await?;
        let own = objects.apps().filter(|(_, app)| apps.names.contains(*app)).map(|(id, _)| id);
        let picked = &picked & &own.chain(apps.unreadable.iter().cloned()).collect();
        Ok((objects, RolloutSelection::Revisions(picked)))
    }

    async fn by_name(
        &self,
        connection: &Connection,
        apps: &mut AppSelection,
    ) -> Result<Option<AppObjects>, RequestError> {
        let Some(known) = &self.known else {
            return Ok(None);
        };
        Box::pin(listing::by_name(connection, &self.namespace, apps, known)).await
    }

    async fn unlabelled(&self, connection: &Connection) -> Result<AppObjects, RequestError> {
        match self.by_name(connection, &mut AppSelection::default()).await? {
            Some(objects) => Ok(objects),
            None => {
                listing::matching(connection, Some(&self.namespace), Some(&listing::unlabelled()))
                    .await
            }
        }
    }

    /// The Revisions that `selector` picks, among those of `apps` and those with no app's label.
    async fn in_shard(
        &self,
        connection: &Connection,
        selector: &str,
        apps: &AppSelection,
    ) -> Result<HashSet<ObjectId>, RequestError> {
        let (namespace, index) = (&*self.namespace, self.known.as_ref().map(|it| &it.revisions));
        if let Some(names) = index.and_then(|it| listing::known_names(it, namespace, apps)) {
            return Ok(names.iter().map(|it| ObjectId::named::<Revision>(namespace, it)).collect());
        }
        let mut picked = HashSet::new();
        for label in [listing::unlabelled()].into_iter().chain(listing::labelled(apps)) {
            let selector = format!("{selector},{label}");
            picked.extend(matching_ids::<Revision>(connection, Some(namespace), &selector).await?);
        }
        Ok(picked)
    }
}

/// The objects in scope, whether or not they can be read.
async fn select<K: Resource<DynamicType = ()>>(
    connection: &Connection,
    scope: &Scope,
    listed: &Listed<K>,
) -> Result<HashSet<ObjectId>, RequestError> {
    let mut ids: HashSet<_> = listed.objects.iter().map(ObjectId::of).collect();
    ids.extend(listed.unreadable.iter().map(|it| it.id.clone()));
    ids.retain(|id| scope.name.as_ref().is_none_or(|name| *name == id.name));
    if let Some(selector) = &scope.selector {
        ids = &ids & &matching_ids::<K>(connection, scope.namespace.as_deref(), selector).await?;
    }
    Ok(ids)
}

/// What `-l` picks is left to the API server's own reading of it.
async fn matching_ids<K: Resource<DynamicType = ()>>(
    connection: &Connection,
    namespace: Option<&str>,
    selector: &str,
) -> Result<HashSet<ObjectId>, RequestError> {
    let matching = connection.list::<PartialObjectMeta<K>>(namespace, Some(selector)).await?;
    Ok(matching.objects.iter().map(ObjectId::of).collect())
}
