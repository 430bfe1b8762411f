//! Noting what a pass reads by name, so that a change to it can call for another.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use picchu_core::ObjectId;

use crate::{Affected, Key, current_key};

/// For each key, or with `None` for a reconciler that has none, the objects that it has asked for by
/// name. Hashes keep it small, and a collision costs only a pass.
#[derive(Clone, Default)]
pub(crate) struct ReadObjects(Arc<Mutex<Reads>>);

type Reads = HashMap<Option<Key>, HashSet<u64>>;

fn hash(id: &ObjectId) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(id)
}

impl ReadObjects {
    fn all(&self) -> MutexGuard<'_, Reads> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn note(&self, id: &ObjectId) {
        self.all().entry(current_key()).or_default().insert(hash(id));
    }

    /// Forgets what the caller has read.
    pub(crate) fn clear(&self) {
        self.all().remove(&current_key());
    }

    pub(crate) fn readers_of(&self, id: &ObjectId) -> Vec<Affected> {
        let (all, wanted) = (self.all(), hash(id));
        let readers = all.iter().filter(|(_, read)| read.contains(&wanted));
        readers.map(|(key, _)| key.clone().map_or(Affected::Everything, Affected::Key)).collect()
    }
}
