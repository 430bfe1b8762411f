//! One pass over Revisions: labels, ReleaseManagers, the gate and status.

#[cfg(test)]
mod tests;

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use super::{
    Health, ReleaseManager, Revision,
    api::status::{Failure, RevisionStatus},
    gate, labels,
    managers::{Link, Managers},
    status::Assessment,
    validate,
};
use crate::{
    keys,
    plan::{Action, Change, ObjectId, Outcome, Plan, Requeue, Severity, Unreadable, event},
};

/// Alerts start to fire without any object changing.
const RECHECK: Duration = Duration::from_secs(15);
/// A release that is under way takes a step every few seconds.
const FOLLOW: Duration = Duration::from_secs(2);

/// The facts of one pass.
#[derive(Default)]
pub struct Snapshot {
    /// Every Revision of the namespaces in question, since any of them may hold a tag or a name.
    pub revisions: Vec<Revision>,
    /// The Revisions to reconcile, each with Prometheus's answer if it needs one.
    pub subjects: HashMap<ObjectId, Option<Health>>,
    /// Every ReleaseManager of those namespaces.
    pub managers: Vec<ReleaseManager>,
    /// The ReleaseManagers that do not decode.
    pub unreadable_managers: Vec<Unreadable>,
}

/// A plan for each subject, oldest first.
pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Vec<Plan> {
    let mut managers = Managers::new(&snapshot.managers, &snapshot.unreadable_managers);
    let mut revisions: Vec<&Revision> = snapshot.revisions.iter().collect();
    revisions.sort_by_key(|it| {
        (&it.metadata.creation_timestamp, &it.metadata.namespace, &it.metadata.name)
    });

    let plans = revisions.into_iter().filter_map(|revision| {
        let placements = managers.place(revision);
        let id = ObjectId::of(revision);
        let health = snapshot.subjects.get(&id)?.as_ref();
        if revision.metadata.deletion_timestamp.is_some() {
            return Some(Plan::idle(id, Outcome::Settled, "it is being deleted"));
        }
        if is_finished_with(revision) {
            let plan = Plan::idle(id, Outcome::Settled, "every target has finished with it");
            return Some(plan.then([Action::delete(revision)]));
        }
        let failure = gate::judge(revision, &placements, health, now);
        let violations = validate::check(revision).violations;
        let assessment = Assessment { revision, placements, violations, health, failure };
        Some(converge(&assessment, &mut managers, now))
    });
    plans.collect()
}

fn is_finished_with(revision: &Revision) -> bool {
    let label = |target: &str| revision.labels().get(&[keys::DELETABLE_PREFIX, target].concat());
    let targets = &revision.spec.targets;
    !targets.is_empty()
        && targets.iter().all(|target| label(&target.name).is_some_and(|v| v == "true"))
}

fn converge<'a>(assessment: &Assessment<'a>, managers: &mut Managers<'a>, now: Timestamp) -> Plan {
    let revision = assessment.revision;
    let status = write_status(revision, &assessment.status(now));
    let mut writes = Vec::from_iter(write_metadata(revision, assessment.failure.as_ref()));
    if assessment.is_valid() {
        for placement in &assessment.placements {
            if let Link::Missing(manager) = &placement.link {
                managers.reserve(revision, manager);
                let message = format!("created releasemanager/{}", manager.name_any());
                let created =
                    event(revision, Severity::Normal, "ReleaseManagerCreated", &message, now);
                writes.push(Action::create(&**manager).announcing([created]));
            }
        }
    }
    let (outcome, summary) = assessment.outcome();
    let under_way = outcome != Outcome::Failed && assessment.rising().next().is_some();
    let requeue = Requeue::After(if under_way { FOLLOW } else { RECHECK });
    let plan = Plan { under_way, requeue, ..Plan::idle(ObjectId::of(revision), outcome, summary) };
    // The verdict goes first, so that no other write's refusal can keep a failure off the record.
    plan.then(status.map(|write| write.announcing(assessment.events(now)))).then(writes)
}

/// Clears a failure, so that the gate judges the Revision afresh.
pub fn plan_retry(revision: &Revision, now: Timestamp) -> Plan {
    let id = ObjectId::of(revision);
    if revision.spec.failed {
        return Plan::idle(id, Outcome::Failed, "spec.failed is true; set it to false instead");
    }
    let Some(failure) = revision.lasting_failure() else {
        return Plan::idle(id, Outcome::Settled, "it has not failed");
    };
    let mut status =
        RevisionStatus { failure: None, ..revision.status.clone().unwrap_or_default() };
    status.conditions.retain(|condition| condition.type_ == "Valid");
    let message = format!("cleared the failure: {}", failure.message);
    let retried = event(revision, Severity::Normal, "Retried", &message, now);
    Plan::idle(id, Outcome::Settled, message)
        .then(write_status(revision, &status).map(|write| write.announcing([retried])))
        .then(write_metadata(revision, None))
}

fn write_status(revision: &Revision, status: &RevisionStatus) -> Option<Action> {
    (revision.status.as_ref() != Some(status)).then(|| {
        let change = Change::ReplaceStatus((&revision.metadata).into(), json!(status));
        Action::new(ObjectId::of(revision), change, "status updated")
    })
}

/// Repairs the labels, and keeps the reference's annotation in step with the failure.
fn write_metadata(revision: &Revision, failure: Option<&Failure>) -> Option<Action> {
    let labels = labels::corrections_for(revision);
    let failed_at = failure.map(|failure| format!("{:.0}", failure.time.0));
    let annotated = revision.annotations().get(keys::FAILED_AT);
    let mut metadata = json!({});
    if annotated.is_some() != failed_at.is_some() {
        metadata["annotations"] = json!({ keys::FAILED_AT: failed_at });
    } else if labels.is_empty() {
        return None;
    }
    if !labels.is_empty() {
        metadata["labels"] = json!(labels);
    }
    let change = Change::Patch((&revision.metadata).into(), json!({ "metadata": metadata }));
    let done = if labels.is_empty() { "annotated" } else { "labelled" };
    Some(Action::new(ObjectId::of(revision), change, done))
}
