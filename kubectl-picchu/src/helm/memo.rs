//! Doing a piece of work once, however many releases ask for it at the same time.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::{sync::OnceCell, time::Instant};

type MemoEntry<T, E> = Arc<OnceCell<(Result<T, E>, Instant)>>;

/// It remembers failures too, so that a dead server costs one time limit and not one a release.
/// moka would drop its values at some later time, and these own temporary folders.
pub(super) struct Memo<K, T, E>(Mutex<HashMap<K, MemoEntry<T, E>>>);

impl<K, T, E> Default for Memo<K, T, E> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, T: Clone, E: Clone> Memo<K, T, E> {
    pub(super) async fn get(
        &self,
        key: K,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let slot =
            self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        slot.get_or_init(async || (work.await, Instant::now())).await.0.clone()
    }

    pub(super) fn forget_failures(&self, older_than: Duration) {
        let is_old =
            |(result, at): &(Result<T, E>, Instant)| result.is_err() && at.elapsed() > older_than;
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        slots.retain(|_, slot| !slot.get().is_some_and(is_old));
    }
}
