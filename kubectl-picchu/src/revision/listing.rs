//! Reading Revisions and ReleaseManagers: all of them, or those of some apps.

use std::collections::{BTreeSet, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use kube::Resource;
use picchu::{
    Listed, NameSyntax, ObjectId, keys,
    revision::{AppObjects, AppSelection},
};
use picchu_engine::{CONCURRENT_READS, Connection, Key, NameIndex, RequestError};
use serde::de::DeserializeOwned;

use super::cluster_client::any_of;

/// For more objects than these, a list is quicker.
const MOST_BY_NAME: usize = 200;

/// The names of each app's objects, as a controller's watches have seen them.
#[derive(Clone)]
pub(crate) struct AppNames {
    pub managers: NameIndex,
    /// In a shard, only those that its selector picks.
    pub revisions: NameIndex,
}

impl Default for AppNames {
    fn default() -> Self {
        let index = || NameIndex::by_label(keys::APP);
        Self { managers: index(), revisions: index() }
    }
}

/// Those of one namespace or of all, in the order that [`AppObjects`] asks for.
pub(super) async fn matching(
    connection: &Connection,
    namespace: Option<&str>,
    selector: Option<&str>,
) -> Result<AppObjects, RequestError> {
    // If both fail, the error names the kind that people know.
    let managers = connection.list(namespace, selector).await;
    let revisions = connection.list(namespace, selector).await?;
    Ok(AppObjects { managers: managers?, revisions })
}

/// Every object of `apps`, and perhaps others. An object with the label of one of them and the spec
/// of another app adds that app, since nothing else would lead to it.
pub(super) async fn of_apps(
    connection: &Connection,
    namespace: &str,
    apps: &mut AppSelection,
) -> Result<AppObjects, RequestError> {
    let managers = by_label(connection, namespace, apps).await?;
    let found = AppObjects { managers, revisions: by_label(connection, namespace, apps).await? };
    let is_mislabelled = found.mislabelled_apps().next().is_some();
    apps.names.extend(found.mislabelled_apps().map(String::from));
    if is_mislabelled || !missed(connection, namespace, &found, apps).await?.is_empty() {
        return matching(connection, Some(namespace), None).await;
    }
    Ok(found)
}

/// The same objects, read live by the names that the watches know. `None` if those cannot be relied on.
///
/// A watch may lag. An object that it has missed does no harm while nothing refers to it and nothing
/// has been deleted after it, since the run is then as good as one that came a moment earlier.
pub(super) async fn by_name(
    connection: &Connection,
    namespace: &str,
    apps: &mut AppSelection,
    known: &AppNames,
) -> Result<Option<AppObjects>, RequestError> {
    let mut late = vec![];
    // The second round has what the run itself has just created.
    for _ in 0..2 {
        let reader = NameReader { connection, namespace, apps, late: &late };
        let Some(managers) = reader.read(&known.managers).await? else { break };
        let Some(revisions) = reader.read(&known.revisions).await? else { break };
        let found = AppObjects { managers, revisions };
        let is_foreign =
            |(id, app): (ObjectId, &str)| late.contains(&id) && !apps.names.contains(app);
        if found.mislabelled_apps().next().is_some() || found.apps().any(is_foreign) {
            break;
        }
        late = missed(connection, namespace, &found, apps).await?;
        if late.is_empty() {
            let own = apps.names.iter().map(|app| Key::new(namespace, app));
            let names = [&known.managers, &known.revisions].map(|it| it.names(own.clone()));
            let lists = [&found.managers.unreadable, &found.revisions.unreadable];
            for (list, names) in lists.into_iter().zip(names.map(Option::unwrap_or_default)) {
                let ids = list.iter().map(|it| it.id.clone());
                apps.unreadable.extend(ids.filter(|id| names.contains(&id.name)));
            }
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// The names in `index` of the objects of `apps`, and of those with no app's label.
pub(super) fn known_names(
    index: &NameIndex,
    namespace: &str,
    apps: &AppSelection,
) -> Option<BTreeSet<String>> {
    let labels = apps.names.iter().map(String::as_str).chain([""]);
    index.names(labels.map(|app| Key::new(namespace, app)))
}

struct NameReader<'a> {
    connection: &'a Connection,
    namespace: &'a str,
    apps: &'a AppSelection,
    /// What exists, and may be in no index yet.
    late: &'a [ObjectId],
}

impl NameReader<'_> {
    /// `None` if one is gone, if they are too many, or if the caller may only list.
    async fn read<K>(&self, index: &NameIndex) -> Result<Option<Listed<K>>, RequestError>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        let names = known_names(index, self.namespace, self.apps);
        let Some(mut names) = names.filter(|it| it.len() <= MOST_BY_NAME) else { return Ok(None) };
        let late = self.late.iter().filter(|id| id.resource.kind == K::kind(&()));
        names.extend(late.map(|id| id.name.clone()));
        let reads = names.iter().map(async |name| {
            self.connection.get(&ObjectId::named::<K>(self.namespace, name)).await
        });
        let mut reads = stream::iter(Vec::from_iter(reads)).buffered(CONCURRENT_READS);
        let mut listed = Listed::default();
        while let Some(read) = reads.next().await {
            match read {
                Ok(Some(object)) => listed.objects.push(object),
                Err(RequestError::Unreadable(it)) => listed.unreadable.push(*it),
                Ok(None) => return Ok(None),
                Err(fault) if fault.is_denial() => return Ok(None),
                Err(fault) => return Err(fault),
            }
        }
        Ok(Some(listed))
    }
}

/// The objects that `found` refers to and lacks, though they exist.
async fn missed(
    connection: &Connection,
    namespace: &str,
    found: &AppObjects,
    apps: &AppSelection,
) -> Result<Vec<ObjectId>, RequestError> {
    let unseen = found.unseen(namespace, &apps.names).into_iter();
    let looks = unseen.map(async |id| connection.metadata(&id).await.map(|it| it.map(|_| id)));
    let looks = stream::iter(Vec::from_iter(looks)).buffer_unordered(CONCURRENT_READS);
    Ok(looks.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
}

/// With no webhook, an object has no label until a pass has repaired that. So those are listed too.
async fn by_label<K>(
    connection: &Connection,
    namespace: &str,
    apps: &mut AppSelection,
) -> Result<Listed<K>, RequestError>
where
    K: Resource<DynamicType = ()> + DeserializeOwned,
{
    // In this order, an object that gets its label meanwhile is in both lists, and not in neither.
    let mut all: Listed<K> = connection.list(Some(namespace), Some(&unlabelled())).await?;
    let Some(selector) = labelled(apps) else { return Ok(all) };
    let labelled: Listed<K> = connection.list(Some(namespace), Some(&selector)).await?;
    apps.unreadable.extend(labelled.unreadable.iter().map(|it| it.id.clone()));
    let names: HashSet<_> = labelled.objects.iter().map(|it| &it.meta().name).collect();
    all.objects.retain(|it| !names.contains(&it.meta().name));
    all.objects.extend(labelled.objects);
    all.unreadable.extend(labelled.unreadable);
    Ok(all)
}

/// A selector for the objects with the label of one of `apps`, if any name can be a label.
pub(super) fn labelled(apps: &AppSelection) -> Option<String> {
    let names = apps.names.iter().map(String::as_str).filter(|it| NameSyntax::LabelName.allows(it));
    names.clone().next().map(|_| any_of(keys::APP, names))
}

/// A selector for the objects with no app's label.
pub(super) fn unlabelled() -> String {
    format!("!{}", keys::APP)
}
