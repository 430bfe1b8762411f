//! Gathering the facts that the Revision planner needs.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use kube::{Client, core::PartialObjectMeta};
use picchu::{
    Requeue,
    plan::{ObjectId, Outcome, Plan},
    revision::{self, Health, ReleaseManager, Revision, Snapshot},
};

use super::{AlertSource, Gate, NoPrometheus};
use crate::engine::{self, Connection, Error, Fault, Mode, Reconciler, Scope};

/// Reconciles one Revision once: repairs its labels, creates its ReleaseManagers, fails it if the
/// gate says so, and writes its status.
///
/// Returns [`Requeue::No`] if the Revision is gone or going. A failed Revision, or silence from
/// `alerts`, is recorded in its status and is not an error.
pub async fn reconcile(
    client: Client,
    alerts: &impl AlertSource,
    namespace: &str,
    name: &str,
) -> Result<Requeue, Error> {
    let scope =
        Scope { namespace: Some(namespace.into()), name: Some(name.into()), selector: None };
    let mut reconciler = Revisions { scope, alerts };
    let report = engine::pass(&client.into(), &mut reconciler, Mode::default()).await?.pop();
    report.map_or(Ok(Requeue::No), |report| {
        report.fault.map_or(Ok(report.requeue), |fault| Err(fault.into()))
    })
}

/// The Revisions of a scope, judged by a given alert source or by the configured [`Gate`].
pub(crate) struct Revisions<A> {
    pub scope: Scope,
    pub alerts: A,
}

/// The planner's facts, and the subjects that it cannot be told of.
pub(crate) struct Observed {
    snapshot: Snapshot,
    beyond_planning: Vec<Plan>,
}

impl Observed {
    fn plan(self, now: Timestamp) -> Vec<Plan> {
        revision::plan(&self.snapshot, now).into_iter().chain(self.beyond_planning).collect()
    }
}

impl<A: AlertSource> Reconciler for Revisions<&A> {
    type Snapshot = Observed;
    type Error = Fault;

    async fn observe(&mut self, connection: &Connection) -> Result<Observed, Fault> {
        observe(connection, &self.scope, self.alerts).await
    }

    fn plan(&self, observed: Observed, now: Timestamp) -> Vec<Plan> {
        observed.plan(now)
    }
}

impl Reconciler for Revisions<Gate> {
    type Snapshot = Observed;
    type Error = anyhow::Error;

    async fn observe(&mut self, connection: &Connection) -> anyhow::Result<Observed> {
        Ok(match self.alerts.refresh(connection).await? {
            Some(prometheus) => observe(connection, &self.scope, prometheus).await?,
            None => observe(connection, &self.scope, &NoPrometheus).await?,
        })
    }

    fn plan(&self, observed: Observed, now: Timestamp) -> Vec<Plan> {
        observed.plan(now)
    }
}

async fn observe(
    connection: &Connection,
    scope: &Scope,
    alerts: &impl AlertSource,
) -> Result<Observed, Fault> {
    let namespace = scope.namespace.as_deref();
    let (revisions, managers, selected) = tokio::join!(
        connection.list::<Revision>(namespace, None),
        connection.list::<ReleaseManager>(namespace, None),
        selected(connection, scope),
    );
    let (revisions, managers, selected) = (revisions?, managers?, selected?);
    let in_scope = |id: &ObjectId| {
        scope.name.as_ref().is_none_or(|name| *name == id.name)
            && selected.as_ref().is_none_or(|selected| selected.contains(id))
    };

    let mut subjects = HashMap::new();
    for revision in &revisions.objects {
        let id = ObjectId::of(revision);
        if in_scope(&id) {
            subjects.insert(id, health(revision, alerts).await);
        }
    }
    let unreadable = revisions.unreadable.into_iter().filter(|it| in_scope(&it.id));
    let mut beyond_planning: Vec<_> =
        unreadable.map(|it| Plan::idle(it.id.clone(), Outcome::Unknown, it.to_string())).collect();
    if let (Some(namespace), Some(name)) = (namespace, &scope.name)
        && subjects.is_empty()
        && beyond_planning.is_empty()
    {
        beyond_planning.push(not_found(ObjectId::named::<Revision>(namespace, name)));
    }
    let snapshot = Snapshot {
        revisions: revisions.objects,
        subjects,
        managers: managers.objects,
        unreadable_managers: managers.unreadable,
    };
    Ok(Observed { snapshot, beyond_planning })
}

/// The Revisions that `-l` picks, by the API server's own reading of it.
async fn selected(
    connection: &Connection,
    scope: &Scope,
) -> Result<Option<HashSet<ObjectId>>, Fault> {
    let Some(selector) = &scope.selector else { return Ok(None) };
    let listed =
        connection.list::<PartialObjectMeta<Revision>>(scope.namespace.as_deref(), Some(selector));
    Ok(Some(listed.await?.objects.iter().map(ObjectId::of).collect()))
}

async fn health(revision: &Revision, alerts: &impl AlertSource) -> Option<Health> {
    if !revision.needs_health() {
        return None;
    }
    if !alerts.is_gate() {
        return Some(Health::Ungated);
    }
    let question = alerts.is_revision_triggered(
        revision.app(),
        revision.tag(),
        revision.counts_canary_alerts(),
    );
    Some(match question.await {
        Ok(alerts) if alerts.triggered() => Health::Firing(alerts.names().into()),
        Ok(_) => Health::Quiet,
        Err(unanswered) => Health::Unknown(unanswered.to_string()),
    })
}

fn not_found(id: ObjectId) -> Plan {
    let namespace = id.namespace.clone().unwrap_or_default();
    Plan::idle(
        id,
        Outcome::Unknown,
        format!("not found in namespace {namespace}; see kubectl get revisions -A"),
    )
}

/// Clears the failure of one Revision.
pub(crate) struct Retry(pub ObjectId);

impl Reconciler for Retry {
    type Snapshot = Option<Revision>;
    type Error = anyhow::Error;

    async fn observe(&mut self, connection: &Connection) -> anyhow::Result<Option<Revision>> {
        Ok(connection.get(&self.0).await?)
    }

    fn plan(&self, revision: Option<Revision>, now: Timestamp) -> Vec<Plan> {
        vec![
            revision.map_or_else(|| not_found(self.0.clone()), |it| revision::plan_retry(&it, now)),
        ]
    }
}
