//! Limiting how much is asked of each server at once.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use tokio::sync::Semaphore;

use crate::watch::{external, is_rolling_back};

/// Lets each server have `WIDTH` exchanges at once, so that a slow one holds up only those who need
/// it. A clone shares the count.
#[derive(Clone)]
pub struct Limiter<Server, const WIDTH: usize>(Arc<Mutex<HashMap<Server, Weak<Semaphore>>>>);

impl<Server, const WIDTH: usize> Default for Limiter<Server, WIDTH> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<Server: Eq + Hash, const WIDTH: usize> Limiter<Server, WIDTH> {
    /// A rollback does not queue. The work queue limits how many there are.
    pub async fn run<T>(&self, server: Server, exchange: impl Future<Output = T>) -> T {
        let slots = self.slots(server);
        let in_turn = async {
            let _slot = if is_rolling_back() { None } else { slots.acquire().await.ok() };
            exchange.await
        };
        external(Box::pin(in_turn)).await
    }

    fn slots(&self, server: Server) -> Arc<Semaphore> {
        let mut servers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        servers.get(&server).and_then(Weak::upgrade).unwrap_or_else(|| {
            let slots = Arc::new(Semaphore::new(WIDTH));
            servers.retain(|_, slots| slots.strong_count() > 0);
            servers.insert(server, Arc::downgrade(&slots));
            slots
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn exchanges_queue_only_behind_those_with_the_same_server() {
        let (limiter, start) = (Limiter::<_, 2>::default(), Instant::now());
        let exchanges = [("slow", 60), ("slow", 60), ("slow", 60), ("quick", 1)].map(
            async |(server, seconds)| {
                limiter.run(server, async { sleep(Duration::from_secs(seconds)).await }).await;
                start.elapsed().as_secs()
            },
        );
        assert_eq!(join_all(exchanges).await, [60, 60, 120, 1]);
    }
}
