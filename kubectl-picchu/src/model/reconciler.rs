//! One pass over ModelPackagings: which there are, and what the planner needs to know of each.

use std::{collections::HashMap, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::ResourceExt;
use picchu::{
    Listed, ModelSettings, ObjectId, Plan, Requeue,
    model::{
        self, ModelPackaging, PackagingCommand, PackagingSnapshot, PackagingSubject, RunKind,
        StartError,
    },
};
use picchu_engine::{
    CONCURRENT_READS, Connection, KeyedReconciler, PlanReport, Reconciler, ReconcilerHooks,
    RequestError, Scope, Trigger,
};

use super::{inputs, keyed::ByPackaging, runs};

/// A controller hears at once that a run has ended. It looks so often at a pod that may be stuck.
const WATCHED_PAUSE: Duration = Duration::from_secs(5);

pub(crate) struct PackagingReconciler {
    scope: Scope,
    trust_authors: bool,
    /// It is dropped once it has been carried out.
    command: Option<PackagingCommand>,
    runner: Option<RunKind>,
    /// Why the API server has just refused a packaging's run, or that run's Secret.
    refusals: HashMap<ObjectId, StartError>,
}

/// What a pass has found.
#[derive(Default)]
pub(crate) struct PackagingObservation {
    snapshot: PackagingSnapshot,
    /// The plans that need no planner.
    others: Vec<Plan>,
}

impl PackagingReconciler {
    pub(crate) fn new(
        scope: Scope,
        trust_authors: bool,
        command: Option<PackagingCommand>,
    ) -> Self {
        Self { scope, trust_authors, command, runner: None, refusals: HashMap::new() }
    }

    fn split(&self) -> ByPackaging {
        ByPackaging { scope: self.scope.clone(), trust_authors: self.trust_authors }
    }

    async fn survey(
        &self,
        connection: &Connection,
        mut subject: PackagingSubject,
        settings: &ModelSettings,
    ) -> PackagingSubject {
        if let Some(run) = subject.open_run() {
            let secret = run.secret_id();
            match tokio::try_join!(runs::pod(connection, run), connection.metadata(&secret)) {
                Ok((pod, secret)) => {
                    let complaint =
                        if pod.is_none() { runs::complaint(connection, run).await } else { None };
                    (subject.pod, subject.complaint, subject.secret) = (pod, complaint, secret);
                }
                Err(fault) => subject.blind = Some(format!("cannot look at {}: {fault}", run.id())),
            }
        }
        if subject.needs_inputs() {
            subject.inputs = match self.refusals.get(&ObjectId::of(&subject.packaging)) {
                Some(refusal) => Err(refusal.clone()),
                None => inputs::gather(connection, &subject, settings).await,
            };
        }
        subject
    }
}

impl Reconciler for PackagingReconciler {
    type Snapshot = PackagingObservation;

    async fn observe(
        &mut self,
        connection: &Connection,
    ) -> Result<PackagingObservation, RequestError> {
        let Listed { objects, unreadable } = self.scope.read::<ModelPackaging>(connection).await?;
        let mut others = Vec::from_iter(unreadable.iter().map(Plan::unreadable));
        if objects.is_empty() {
            others.extend(self.scope.expected::<ModelPackaging>().map(Plan::not_found));
            return Ok(PackagingObservation { others, ..PackagingObservation::default() });
        }
        let runner = match self.runner {
            Some(known) => known,
            None => *self.runner.insert(runs::runner(connection).await?),
        };
        let (settings, trust, mut runs) = tokio::try_join!(
            connection.settings(),
            self.scope.trust(connection, self.trust_authors),
            runs::list(connection, self.scope.namespace.as_deref(), runner, &objects)
        )?;
        let subjects = objects.into_iter().map(|packaging| {
            let confined = trust.confines(packaging.metadata.namespace.as_deref());
            let runs = packaging.uid().and_then(|uid| runs.remove(&uid)).unwrap_or_default();
            self.survey(
                connection,
                PackagingSubject::new(packaging, confined, runs),
                &settings.model,
            )
        });
        let subjects =
            stream::iter(Vec::from_iter(subjects)).buffered(CONCURRENT_READS).collect().await;
        Ok(PackagingObservation {
            snapshot: PackagingSnapshot {
                subjects,
                settings: settings.model,
                runner,
                command: self.command,
            },
            others,
        })
    }

    fn plan(
        &mut self,
        observed: &PackagingObservation,
        now: Timestamp,
    ) -> Result<Vec<Plan>, RequestError> {
        let mut plans = model::plan(&observed.snapshot, now);
        for plan in plans.iter_mut().filter(|_| self.scope.is_key()) {
            if let Requeue::After(pause) = &mut plan.requeue {
                *pause = WATCHED_PAUSE.max(*pause);
            }
        }
        Ok([plans, observed.others.clone()].concat())
    }
}

impl ReconcilerHooks for PackagingReconciler {
    fn triggers(&self) -> Vec<Trigger> {
        self.split().triggers()
    }

    fn by_key(&self) -> Option<Box<dyn KeyedReconciler>> {
        (self.scope.name.is_none() && self.command.is_none()).then(|| Box::new(self.split()) as _)
    }

    /// A refusal is told of in the next pass's status, and tried again in the next burst.
    fn learn(&mut self, reports: &[PlanReport]) -> bool {
        if reports.iter().all(|it| it.faults.is_empty()) {
            self.command = None;
        }
        let before = self.refusals.len();
        for PlanReport { plan, faults, .. } in reports {
            if let Some((id, fault)) =
                faults.iter().find(|(id, fault)| *id != plan.subject && fault.is_denial())
            {
                let is_about_rights = fault.status().is_some_and(|it| it.code == 403);
                let obstacle =
                    if is_about_rights { StartError::Forbidden } else { StartError::Refused };
                self.refusals
                    .insert(plan.subject.clone(), obstacle(format!("cannot write {id}: {fault}")));
            }
        }
        self.refusals.len() > before
    }

    /// Tekton may come or go meanwhile.
    fn rest(&mut self) {
        self.runner = None;
        self.refusals.clear();
    }
}
