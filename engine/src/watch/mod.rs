//! Running a reconciler for ever: when something changes, when a plan is due, and after a failure.
//!
//! A watch only says when to look. Each pass reads the API server itself, so no decision rests on a
//! stale cache, and a run that may not watch still works.

mod background_queue;
mod current_run;
mod election;
mod key_run;
mod keyed;
mod metrics;
mod options;
mod resync;
#[cfg(test)]
mod simulation;
mod whole;
mod work_queue;

pub(crate) use self::current_run::is_rolling_back;
use self::keyed::KeyedWatch;
pub use self::{
    current_run::{current_key, external},
    election::{LeaderElection, own_name},
    metrics::ControllerMetrics,
    options::Watch,
};
use crate::{AnyReconciler, RequestError, RunListener};

impl Watch<'_> {
    pub async fn run(
        &self,
        reconciler: &mut dyn AnyReconciler,
        progress: &mut impl RunListener,
    ) -> Result<(), RequestError> {
        match reconciler.by_key() {
            Some(keyed) => Box::pin(KeyedWatch::new(self, keyed.as_ref(), progress).run()).await,
            None => self.run_whole(reconciler, progress).await,
        }
    }
}
