//! What people can tell a rollout. Each command only records a verdict in a Revision's status.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::ResourceExt;

use super::{
    ReleaseManager, Revision,
    api::{
        release_manager::Incarnation,
        status::{Failure, FailureReason, Promotion, RevisionStatus},
    },
    labels::Corrections,
    planner::revision::{write_metadata, write_status},
};
use crate::{
    plan::{Action, ObjectId, Outcome, Plan, Severity, event},
    text::{Quoted, listed},
};

/// A command about one Revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// Stop its traffic from rising.
    Pause,
    /// Undo a pause.
    Resume,
    /// Skip the present wait for time.
    Promote,
    /// Skip every wait for time.
    PromoteFully,
    /// Fail it.
    Abort,
    /// Fail it, unless every eligible target has given it all that it may have.
    AbortUnreleased,
    /// Clear its failures.
    Retry,
}

/// `managers` are those of the Revision's namespace.
pub fn plan_steering(
    revision: &Revision,
    managers: &[ReleaseManager],
    command: Command,
    now: Timestamp,
) -> Plan {
    let id = ObjectId::of(revision);
    let mut status = recorded(revision);
    match steer(&mut status, revision, managers, command, now) {
        Err((outcome, why)) => Plan::idle(id, outcome, why),
        Ok((reason, message)) => {
            let summary = match command {
                Command::Pause | Command::Abort | Command::AbortUnreleased => message.clone(),
                _ => format!("{message}; kubectl picchu reconcile {id} --wait takes it from here"),
            };
            record(
                Plan::idle(id, Outcome::Settled, summary),
                revision,
                &status,
                (reason, &message),
                now,
            )
        }
    }
}

/// The status to build on, with a failure that is known only by its annotation.
fn recorded(revision: &Revision) -> RevisionStatus {
    let restored =
        || RevisionStatus { failure: revision.lasting_failure(), ..RevisionStatus::default() };
    revision.status.clone().unwrap_or_else(restored)
}

fn record(
    plan: Plan,
    revision: &Revision,
    status: &RevisionStatus,
    (reason, message): (&str, &str),
    now: Timestamp,
) -> Plan {
    let news = event(revision, Severity::Normal, reason, message, now);
    // A new failure is annotated by the pass that acts on it, so that no refusal comes between.
    let cleared =
        status.failure.is_none().then(|| write_metadata(revision, None, Corrections::new()));
    plan.then(write_status(revision, status).map(|write: Action| write.announcing([news])))
        .then(cleared.flatten())
}

fn entries<'a>(
    revision: &'a Revision,
    managers: &'a [ReleaseManager],
) -> impl Iterator<Item = (&'a str, &'a Incarnation)> {
    let own = managers.iter().filter(|manager| manager.spec.app == revision.app());
    own.filter_map(|manager| Some((manager.spec.target.as_str(), manager.entry(revision.tag())?)))
}

fn was_released(revision: &Revision, managers: &[ReleaseManager]) -> bool {
    revision.spec.targets.iter().filter(|target| target.release.eligible).all(|target| {
        let mut entries = entries(revision, managers);
        entries.any(|(name, it)| name == target.name && it.peak_percent >= target.release.ceiling())
    })
}

/// An event's reason and message, or why nothing is written.
fn steer(
    status: &mut RevisionStatus,
    revision: &Revision,
    managers: &[ReleaseManager],
    command: Command,
    now: Timestamp,
) -> Result<(&'static str, String), (Outcome, String)> {
    let needless = |why: &str| Err((Outcome::Settled, why.into()));
    let refused = |why: &str| Err((Outcome::Failed, why.into()));
    let (failed, paused) = (revision.lasting_failure().is_some(), status.paused_at.is_some());
    match command {
        Command::Abort | Command::AbortUnreleased if failed => needless("it has failed already"),
        Command::AbortUnreleased if was_released(revision, managers) => {
            needless("it has been released, so it was not aborted")
        }
        Command::Abort | Command::AbortUnreleased => {
            status.failure = Some(Failure::new(FailureReason::Aborted, "it was aborted", now));
            Ok(("Aborted", "aborted".into()))
        }
        Command::Retry if revision.spec.failed => {
            refused("spec.failed is true; set it to false instead")
        }
        Command::Retry => {
            let own = || entries(revision, managers).map(|(_, entry)| entry);
            let failure = revision.lasting_failure().or(own().find_map(|it| it.failure.clone()));
            let message = match failure {
                Some(failure) if failure.is_lasting() => {
                    format!("cleared the failure: {}", failure.message)
                }
                Some(_) => {
                    return refused(
                        "its external test failed; reset externalTest in the spec instead",
                    );
                }
                None if own().any(|it| it.superseded && it.peak_percent < 100) => {
                    "it may try again".into()
                }
                None => return needless("it has not failed"),
            };
            (status.failure, status.promotion, status.retried_at) =
                (None, None, Some(MicroTime(now)));
            status.conditions.retain(|condition| condition.type_ == "Valid");
            Ok(("Retried", message))
        }
        Command::Resume if !paused => needless("it is not paused"),
        Command::Resume => {
            status.paused_at = None;
            Ok(("Resumed", "resumed".into()))
        }
        _ if failed || revision.spec.failed => {
            refused("it has failed; revision retry lets it try again")
        }
        Command::Pause if paused => needless("it is paused already"),
        Command::Pause => {
            (status.paused_at, status.promotion) = (Some(Time(now)), None);
            Ok((
                "Paused",
                "paused; its traffic will not rise, and a reconcile can still fail it".into(),
            ))
        }
        Command::PromoteFully if paused => {
            refused("it is paused; resume it first, or promote it by one step")
        }
        Command::Promote | Command::PromoteFully => {
            let full = command == Command::PromoteFully;
            status.promotion = Some(Promotion { time: MicroTime(now), full });
            Ok((
                "Promoted",
                if full {
                    "promoted past every wait for time"
                } else {
                    "promoted past its present wait"
                }
                .into(),
            ))
        }
    }
}

/// Fails every Revision of an app that is newer than `to`, by default the release before the one
/// that has traffic. Gives one plan, and the Revisions that have to lose their traffic.
pub fn plan_rollback(
    revisions: &[&Revision],
    managers: &[ReleaseManager],
    to: Option<&str>,
    now: Timestamp,
) -> Result<(Plan, Vec<ObjectId>), String> {
    let mut revisions = revisions.to_vec();
    // By the order that the rollout has on record, which a forced re-apply does not change.
    revisions.sort_by_key(|revision| {
        let (committed, created, tag) = revision.age();
        let stored =
            entries(revision, managers).find_map(|(_, entry)| entry.git_timestamp.as_ref());
        (stored.map(|time| time.0).or(committed), created, tag)
    });
    let place = match to {
        Some(tag) => place_of(tag, &revisions, managers)?,
        None => last_good(&revisions, managers)?,
    };
    let (refuge, newer) = (revisions[place], &revisions[place + 1..]);
    let message = format!("the app was rolled back to {}", refuge.tag());
    let summary = match listed(newer.iter().map(|revision| revision.tag())) {
        tags if tags.is_empty() => "no Revision is newer".into(),
        tags => format!("rolling back to it from {tags}"),
    };
    let mut plan = Plan::idle(ObjectId::of(refuge), Outcome::Settled, summary);
    // Oldest first, so that a run in between cannot fall back on one that is about to go.
    for revision in newer.iter().filter(|revision| revision.lasting_failure().is_none()) {
        let failure = Some(Failure::new(FailureReason::RolledBack, &message, now));
        let status = RevisionStatus { failure, ..recorded(revision) };
        plan = record(plan, revision, &status, ("RolledBack", &message), now);
    }
    Ok((plan, newer.iter().map(|revision| ObjectId::of(*revision)).collect()))
}

fn place_of(
    tag: &str,
    revisions: &[&Revision],
    managers: &[ReleaseManager],
) -> Result<usize, String> {
    let tags = listed(revisions.iter().map(|revision| revision.tag()));
    let place = revisions.iter().position(|revision| revision.tag() == tag);
    let place = place.ok_or(format!("no Revision has tag {}; there are {tags}", Quoted(tag)))?;
    unfitness(revisions[place], managers).map_or(Ok(place), Err)
}

/// The place of the last full release before the one that has traffic.
fn last_good(revisions: &[&Revision], managers: &[ReleaseManager]) -> Result<usize, String> {
    let serves = |it: &&Revision| entries(it, managers).any(|(_, entry)| entry.current_percent > 0);
    let serving = revisions.iter().rposition(serves).ok_or("nothing has traffic")?;
    // A rollback that was cut short is finished, and not taken one release further.
    let is_unfinished = |it: &&Revision| {
        it.recorded_failure().is_some_and(|it| it.reason == FailureReason::RolledBack.into())
            && entries(it, managers).any(|(_, entry)| !entry.phase().is_final())
    };
    let end = serving + usize::from(revisions[serving + 1..].iter().any(is_unfinished));
    let fit = revisions[..end].iter().rposition(|it| unfitness(it, managers).is_none());
    let tag = revisions[serving].tag();
    fit.ok_or(format!("no Revision before {tag} was fully released and has not failed"))
}

/// Why traffic cannot be sent back to it without a ramp.
fn unfitness(revision: &Revision, managers: &[ReleaseManager]) -> Option<String> {
    let (tag, name) = (revision.tag(), revision.name_any());
    if revision.spec.failed || revision.lasting_failure().is_some() {
        return Some(format!("{tag} has failed; revision retry {name} lets it ramp again"));
    }
    let eligible = || revision.spec.targets.iter().filter(|target| target.release.eligible);
    let proven = |target: &str| {
        entries(revision, managers)
            .any(|(it, entry)| it == target && entry.peak_percent == 100 && entry.failure.is_none())
    };
    match eligible().find(|target| !proven(&target.name)) {
        Some(target) => Some(format!(
            "{tag} never had all traffic in {}; make a new Revision of it instead",
            target.name
        )),
        None => eligible()
            .next()
            .is_none()
            .then(|| format!("{tag} has no target with release.eligible: true")),
    }
}
