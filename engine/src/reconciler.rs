//! What a feature gives the engine.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{
    future::{BoxFuture, try_join_all},
    stream::{self, BoxStream},
};
use jiff::Timestamp;
use picchu_core::{ObjectId, Plan};

use crate::{
    ClusterConnections, Connection, EffectExecutor, Key, PlanReport, RequestError, Trigger,
};

/// One kind of work. Observing does all its reading, and planning none.
pub trait Reconciler: ReconcilerHooks {
    /// The facts of one pass.
    type Snapshot: Send;

    /// Reads them.
    fn observe(
        &mut self,
        connection: &Connection,
    ) -> impl Future<Output = Result<Self::Snapshot, RequestError>> + Send;

    /// Hands them to a planner.
    fn plan(
        &mut self,
        snapshot: &Self::Snapshot,
        now: Timestamp,
    ) -> Result<Vec<Plan>, RequestError>;

    /// Reads what only the plans show to matter, such as the names that they would take. With
    /// `true`, they are made again.
    fn observe_more(
        &mut self,
        _snapshot: &mut Self::Snapshot,
        _plans: &[Plan],
    ) -> impl Future<Output = bool> + Send {
        async { false }
    }
}

/// What a reconciler has to say beyond its plans.
pub trait ReconcilerHooks: Send {
    /// The other clusters that were observed.
    fn remotes(&self) -> ClusterConnections {
        ClusterConnections::new()
    }

    /// Who carries out the effects of its plans.
    fn effect_executor(&self) -> Option<Arc<dyn EffectExecutor>> {
        None
    }

    /// The changes that call for a pass.
    fn triggers(&self) -> Vec<Trigger> {
        vec![]
    }

    /// Hears what came of a pass, and says whether that calls for another at once.
    fn learn(&mut self, _reports: &[PlanReport]) -> bool {
        false
    }

    /// Hears that the passes of one burst are over.
    fn rest(&mut self) {}

    /// How long a run without end may go without a pass while nothing is under way, if that is longer
    /// than its plans ask for.
    fn resync_pause(&self) -> Duration {
        Duration::ZERO
    }

    /// Its work split into keys, for a run without end. With `None`, each pass covers all of it.
    fn by_key(&self) -> Option<Box<dyn KeyedReconciler>> {
        None
    }

    /// The key that an object of its last pass belongs to.
    fn key_of(&self, _object: &ObjectId) -> Option<Key> {
        None
    }
}

/// A feature's work, in parts that need not wait for each other.
pub trait KeyedReconciler: Send + Sync {
    /// Every key that there is now.
    fn keys<'a>(
        &'a self,
        connection: &'a Connection,
    ) -> BoxFuture<'a, Result<BTreeSet<Key>, RequestError>>;

    /// A reconciler for one key. Its plans ask for a wake-up only if they need one.
    fn of(&self, key: &Key) -> Box<dyn AnyReconciler>;

    /// One for many keys of a namespace, whose plans only show a resync which of them need a run.
    /// With `None`, each of them gets one.
    fn of_batch(&self, _keys: &[Key]) -> Option<Box<dyn AnyReconciler>> {
        None
    }

    /// The changes that call for a run, and of which key.
    fn triggers(&self) -> Vec<Trigger>;

    /// The alerts that begin and end.
    fn alerts(&self) -> BoxStream<'_, AlertChange> {
        Box::pin(stream::empty())
    }
}

/// An alert for the keys of one name, in any namespace.
pub struct AlertChange {
    pub name: String,
    /// If not, it has ended.
    pub has_begun: bool,
}

/// What the engine runs: a [`Reconciler`] of any type, or several in the same passes.
pub trait AnyReconciler: ReconcilerHooks {
    /// Observes and plans.
    fn plans<'a>(
        &'a mut self,
        connection: &'a Connection,
    ) -> BoxFuture<'a, Result<Vec<Plan>, RequestError>>;
}

impl<R: Reconciler> AnyReconciler for R {
    fn plans<'a>(
        &'a mut self,
        connection: &'a Connection,
    ) -> BoxFuture<'a, Result<Vec<Plan>, RequestError>> {
        Box::pin(async move {
            let mut snapshot = self.observe(connection).await?;
            let plans = self.plan(&snapshot, Timestamp::now())?;
            if self.observe_more(&mut snapshot, &plans).await {
                return self.plan(&snapshot, Timestamp::now());
            }
            Ok(plans)
        })
    }
}

impl AnyReconciler for Vec<Box<dyn AnyReconciler>> {
    fn plans<'a>(
        &'a mut self,
        connection: &'a Connection,
    ) -> BoxFuture<'a, Result<Vec<Plan>, RequestError>> {
        Box::pin(async {
            let all = try_join_all(Vec::from_iter(self.iter_mut().map(|it| it.plans(connection))))
                .await?;
            Ok(all.into_iter().flatten().collect())
        })
    }
}

impl ReconcilerHooks for Vec<Box<dyn AnyReconciler>> {
    fn remotes(&self) -> ClusterConnections {
        self.iter().flat_map(|it| it.remotes()).collect()
    }

    fn effect_executor(&self) -> Option<Arc<dyn EffectExecutor>> {
        self.iter().find_map(|it| it.effect_executor())
    }

    fn learn(&mut self, reports: &[PlanReport]) -> bool {
        // Each one must hear the reports, so no `any`.
        self.iter_mut().map(|it| it.learn(reports)).filter(|again| *again).count() > 0
    }

    fn rest(&mut self) {
        for reconciler in self {
            reconciler.rest();
        }
    }
}
