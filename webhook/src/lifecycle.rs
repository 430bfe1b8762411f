//! Stopping without losing a request.

use std::{io, time::Duration};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The two steps of a shutdown.
#[derive(Clone)]
pub(crate) struct Lifecycle {
    /// Readiness fails and clients are sent away, but everything is still served: routing lags
    /// behind the process.
    pub leaving: CancellationToken,
    /// No connection is accepted, and open ones finish their request.
    pub closing: CancellationToken,
}

impl Lifecycle {
    /// One that never stops by itself.
    pub(crate) fn endless() -> Self {
        Self { leaving: CancellationToken::new(), closing: CancellationToken::new() }
    }

    /// SIGTERM leaves, and closes after `delay`. Ctrl-C does both at once.
    pub(crate) fn follow_signals(delay: Duration) -> io::Result<Self> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let lifecycle = Self::endless();
        let Self { leaving, closing } = lifecycle.clone();
        tokio::spawn(async move {
            let terminated = async {
                terminate.recv().await;
                tracing::info!(?delay, "leaving");
                leaving.cancel();
                tokio::time::sleep(delay).await;
            };
            tokio::select! {
                () = terminated => {}
                _ = interrupt.recv() => leaving.cancel(),
            }
            closing.cancel();
        });
        Ok(lifecycle)
    }
}
