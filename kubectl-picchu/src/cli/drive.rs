//! Running the engine for as long as the caller's patience lasts.

use std::time::Duration;

use picchu::{
    plan::ObjectId,
    revision::planning::{Intent, Purpose},
};

use super::{printer::Printer, terminal};
use crate::{
    engine::{self, Connection, Reconciler, Until},
    revision::{Fleets, Pick, Reach, Rollouts},
};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Finished,
    TimedOut,
    Interrupted,
}

/// All state is in the cluster, so a run can be dropped at any point.
pub(super) async fn drive(
    connection: &Connection,
    reconciler: &mut impl Reconciler<Error: Into<anyhow::Error>>,
    printer: &mut Printer,
    (until, limit): (Until, Duration),
) -> anyhow::Result<Ending> {
    tokio::select! {
        biased;
        stop = interruption() => stop.map(|()| Ending::Interrupted).map_err(Into::into),
        ended = tokio::time::timeout(limit, engine::run(connection, reconciler, printer.mode(), until, printer)) => {
            ended.map_or(Ok(Ending::TimedOut), |ended| ended.map(|()| Ending::Finished))
        }
    }
}

/// Takes the traffic from Revisions whose failure is on record. It asks neither Prometheus nor
/// the webhook.
pub(super) async fn withdraw(
    connection: &Connection,
    reach: Reach,
    revisions: Vec<ObjectId>,
    printer: &mut Printer,
    limit: Duration,
) -> anyhow::Result<Ending> {
    let intent = Intent { purpose: Purpose::Withdrawal, ..Intent::default() };
    let mut rollouts = Rollouts::new(Pick::Exactly(revisions), intent, Fleets::new(reach), ());
    drive(connection, &mut rollouts, printer, (Until::Settled, limit)).await
}

impl Ending {
    /// Says what a run that was cut short leaves behind, and gives that as an error.
    pub(super) fn check(self, printer: &Printer, limit: Duration) -> anyhow::Result<()> {
        if self == Self::Finished {
            return Ok(());
        }
        printer.unwatched().for_each(|line| terminal::warning(&line));
        match self {
            Self::TimedOut => anyhow::bail!(
                "timed out after {limit:?}; nothing is lost, so run it again or raise --timeout"
            ),
            Self::Interrupted | Self::Finished => {
                anyhow::bail!("interrupted; nothing is lost, so run it again to go on")
            }
        }
    }
}

/// Ctrl-C, or the signal with which a pipeline cancels a job.
#[cfg(unix)]
pub(super) async fn interruption() -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        interrupt = tokio::signal::ctrl_c() => interrupt,
        _ = terminate.recv() => Ok(()),
    }
}

#[cfg(not(unix))]
pub(super) use tokio::signal::ctrl_c as interruption;
