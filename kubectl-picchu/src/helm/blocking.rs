//! Keeping parsing and hashing off the thread that renews Leases and writes rollbacks.

use tokio::{sync::Semaphore, task::spawn_blocking};

/// Each may take a core, and many times its input in memory.
static SLOTS: Semaphore = Semaphore::const_new(4);

pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let slot = SLOTS.acquire().await;
    let job = spawn_blocking(move || (work(), slot).0);
    job.await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}
