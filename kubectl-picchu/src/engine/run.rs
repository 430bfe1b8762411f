//! Running a reconciler: once, until it settles, or for ever.

use std::{collections::HashMap, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use picchu::{Requeue, plan::Plan};
use tokio::time::{Instant, sleep};

use super::{Connection, Fault, Mode, Report, carry_out};

const CONCURRENT_PLANS: usize = 16;
/// How often a pass starts over because someone else wrote first.
const RACES: usize = 5;
/// How soon new objects are noticed.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(5);

/// One kind of work. Observing does all its reading, and planning none.
pub(crate) trait Reconciler {
    type Snapshot;
    type Error: From<Fault>;

    async fn observe(&mut self, connection: &Connection) -> Result<Self::Snapshot, Self::Error>;

    fn plan(&self, snapshot: Self::Snapshot, now: Timestamp) -> Vec<Plan>;
}

/// Which objects of a kind a run is about.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// `None` is every namespace.
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub selector: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Until {
    Once,
    Settled,
    Stopped,
}

/// Where a run's news goes.
pub(crate) trait Progress<E> {
    fn passed(&mut self, reports: Vec<Report>);

    /// A pass could not read its facts, and the run will try again.
    fn stumbled(&mut self, error: E);
}

/// Observes, plans and acts once, starting over while others get in between.
pub(crate) async fn pass<R: Reconciler>(
    connection: &Connection,
    reconciler: &mut R,
    mode: Mode,
) -> Result<Vec<Report>, R::Error> {
    let mut reports: Vec<Report> = vec![];
    for _ in 0..RACES {
        let snapshot = reconciler.observe(connection).await?;
        let plans = stream::iter(reconciler.plan(snapshot, Timestamp::now()));
        let latest = plans.map(|plan| carry_out(connection, plan, mode)).buffered(CONCURRENT_PLANS);
        let latest: Vec<_> = latest.collect().await;
        let raced = latest.iter().filter_map(|report| report.fault.as_ref()).any(Fault::is_race);
        Report::accumulate(&mut reports, latest);
        if !raced {
            break;
        }
    }
    Ok(reports)
}

/// An error in the first pass ends the run, since it is most likely a mistake in the command.
pub(crate) async fn run<R: Reconciler>(
    connection: &Connection,
    reconciler: &mut R,
    mode: Mode,
    until: Until,
    progress: &mut impl Progress<R::Error>,
) -> Result<(), R::Error> {
    let mut reports = pass(connection, reconciler, mode).await?;
    loop {
        let under_way = reports.iter().any(|report| report.under_way);
        let wake_ups = reports.iter().filter_map(|report| match report.requeue {
            Requeue::After(pause) => Some(pause),
            Requeue::No => None,
        });
        let pause = wake_ups.fold(LONGEST_PAUSE, Duration::min);
        progress.passed(reports);
        if until == Until::Once || (until == Until::Settled && !under_way) {
            return Ok(());
        }
        sleep(pause).await;
        reports = loop {
            match pass(connection, reconciler, mode).await {
                Ok(reports) => break reports,
                Err(error) => progress.stumbled(error),
            }
            sleep(PAUSE_AFTER_ERROR).await;
        };
    }
}

impl Report {
    /// Replaces each subject's report with its later one, keeping the writes of both.
    pub(crate) fn accumulate(reports: &mut Vec<Self>, later: Vec<Self>) {
        let places: HashMap<_, _> = reports.iter().map(|it| it.subject.clone()).zip(0..).collect();
        for mut report in later {
            match places.get(&report.subject).and_then(|place: &usize| reports.get_mut(*place)) {
                Some(earlier) => {
                    report.applied.splice(..0, earlier.applied.drain(..));
                    *earlier = report;
                }
                None => reports.push(report),
            }
        }
    }
}

/// One time limit for a series of waits.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    pub(crate) fn after(limit: Duration) -> Self {
        Self(Instant::now() + limit)
    }

    /// Repeats `check` until it passes. Past the deadline, returns its last complaint.
    pub(crate) async fn poll<T, E>(
        self,
        mut check: impl AsyncFnMut() -> Result<T, E>,
    ) -> Result<T, E> {
        loop {
            match check().await {
                Err(_) if Instant::now() < self.0 => sleep(Duration::from_millis(250)).await,
                last => return last,
            }
        }
    }
}
