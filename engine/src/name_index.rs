//! Which objects each key has, so that a run can read them by name.
//!
//! A list by label costs the API server a look at every object of the namespace. A read by name does
//! not grow with their number.

use std::{
    collections::{BTreeSet, HashMap},
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kube::{
    Resource,
    runtime::watcher::{self, Event},
};

use crate::Key;

/// The names of one kind's objects, by the value of a label. A [`crate::Trigger`] keeps it current.
#[derive(Clone)]
pub struct NameIndex {
    label: &'static str,
    state: Arc<Mutex<IndexState>>,
}

#[derive(Default)]
struct IndexState {
    known: Names,
    /// A list that has not ended yet.
    listed: Names,
    is_watched: bool,
}

#[derive(Default)]
struct Names {
    by_key: HashMap<Key, BTreeSet<String>>,
    /// By each object's own namespace and name.
    keys: HashMap<Key, Key>,
}

impl Names {
    fn insert(&mut self, object: Key, key: Key) {
        self.remove(&object);
        self.by_key.entry(key.clone()).or_default().insert(object.name.clone());
        self.keys.insert(object, key);
    }

    fn remove(&mut self, object: &Key) {
        let Some(key) = self.keys.remove(object) else { return };
        let names = self.by_key.entry(key.clone()).or_default();
        names.remove(&object.name);
        if names.is_empty() {
            self.by_key.remove(&key);
        }
    }
}

impl NameIndex {
    pub fn by_label(label: &'static str) -> Self {
        Self { label, state: Arc::default() }
    }

    fn state(&self) -> MutexGuard<'_, IndexState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The names that these keys had a moment ago. `None` while the watch is not known to work.
    pub fn names(&self, keys: impl IntoIterator<Item = Key>) -> Option<BTreeSet<String>> {
        let state = self.state();
        let names = keys.into_iter().filter_map(|key| state.known.by_key.get(&key));
        state.is_watched.then(|| names.flatten().cloned().collect())
    }

    pub(crate) fn follow(&self, event: &watcher::Result<Event<impl Resource>>) {
        let IndexState { known, listed, is_watched } = &mut *self.state();
        let key = |object| Key::from_label(object, self.label);
        *is_watched = matches!(event, Ok(Event::Apply(_) | Event::Delete(_) | Event::InitDone));
        match event {
            Ok(Event::Apply(it)) => known.insert(Key::of(it.meta()), key(it.meta())),
            Ok(Event::Delete(it)) => known.remove(&Key::of(it.meta())),
            Ok(Event::InitApply(it)) => listed.insert(Key::of(it.meta()), key(it.meta())),
            Ok(Event::InitDone) => *known = mem::take(listed),
            Ok(Event::Init) | Err(_) => *listed = Names::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::json;

    use super::*;

    #[test]
    fn it_follows_labels_and_says_nothing_while_the_watch_is_broken() {
        let object = |name, app| -> ConfigMap {
            let metadata = json!({ "namespace": "a", "name": name, "labels": { "app": app } });
            serde_json::from_value(json!({ "metadata": metadata })).unwrap()
        };
        let index = NameIndex::by_label("app");
        for (event, expected) in [
            (Ok(Event::InitApply(object("v1", "shop"))), None),
            (Ok(Event::InitDone), Some("v1")),
            (Ok(Event::Apply(object("v2", "shop"))), Some("v1 v2")),
            (Ok(Event::Apply(object("v1", "cart"))), Some("v2")),
            (Ok(Event::Delete(object("v2", "cart"))), Some("")),
            (Ok(Event::Apply(object("v3", "shop"))), Some("v3")),
            (Err(watcher::Error::NoResourceVersion), None),
            (Ok(Event::InitApply(object("v4", "shop"))), None),
            (Err(watcher::Error::NoResourceVersion), None),
            (Ok(Event::InitApply(object("v5", "shop"))), None),
            (Ok(Event::InitDone), Some("v5")),
        ] {
            index.follow(&event);
            let names = index.names([Key::new("a", "shop"), Key::new("b", "cart")]);
            assert_eq!(names.map(|it| Vec::from_iter(it).join(" ")).as_deref(), expected);
        }
    }
}
