//! Carrying out a plan.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::Event;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use picchu::{
    Requeue,
    keys::FIELD_MANAGER,
    plan::{Action, Change, ObjectId, Outcome, Plan, Seen, decode},
};
use serde_json::{Value, json};

use super::{
    Connection, Fault,
    connection::{Head, endpoint},
    diff,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum DryRun {
    /// Write
    #[default]
    None,
    /// Send no write
    Client,
    /// Have the API server check each write and store none
    Server,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Mode {
    pub dry_run: DryRun,
    pub diff: bool,
}

/// What came of a plan.
pub(crate) struct Report {
    pub subject: ObjectId,
    pub outcome: Outcome,
    pub summary: String,
    pub warnings: Vec<String>,
    pub under_way: bool,
    pub requeue: Requeue,
    pub applied: Vec<Applied>,
    /// The first write that failed.
    pub fault: Option<Fault>,
}

/// A write that succeeded, or in a dry run would be made.
pub(crate) struct Applied {
    pub object: ObjectId,
    pub done: &'static str,
    pub diff: Option<String>,
}

/// Tries every action of a stage, and goes on to the next only if all succeeded.
pub(crate) async fn carry_out(connection: &Connection, plan: Plan, mode: Mode) -> Report {
    let Plan { subject, stages, outcome, summary, warnings, under_way, requeue } = plan;
    let report = Report {
        subject,
        outcome,
        summary,
        warnings,
        under_way,
        requeue,
        applied: vec![],
        fault: None,
    };
    let mut actor = Actor { connection, mode, report, own_writes: HashMap::new() };
    for stage in stages {
        for action in stage {
            if let Err(fault) = actor.act(&action).await {
                actor.report.fail(&action.object, fault);
            }
        }
        if actor.report.fault.is_some() {
            break;
        }
    }
    actor.report
}

impl Report {
    fn fail(&mut self, object: &ObjectId, fault: Fault) {
        let message = format!("cannot write {object}: {fault}");
        if self.fault.is_some() {
            return self.warnings.push(message);
        }
        let verdict = std::mem::replace(&mut self.summary, message);
        if self.outcome >= Outcome::Failed {
            self.summary = format!("{verdict}\n{}", self.summary);
        }
        self.outcome = if fault.is_denial() { Outcome::Failed } else { Outcome::Unknown };
        self.under_way &= !fault.is_denial();
        self.fault = Some(fault);
    }
}

struct Actor<'a> {
    connection: &'a Connection,
    mode: Mode,
    report: Report,
    /// A plan's writes to one object all rest on the version that it saw. Each of them makes a new
    /// version, which the next must name instead.
    own_writes: HashMap<ObjectId, Option<String>>,
}

impl Actor<'_> {
    async fn act(&mut self, action: &Action) -> Result<(), Fault> {
        let Action { object, change, done, events } = action;
        let diff =
            if self.mode.diff { Some(diff::of(self.connection, action).await?) } else { None };
        if self.mode.dry_run != DryRun::Client {
            let version = self.own_writes.get(object).cloned().flatten();
            let rehearsal = self.mode.dry_run == DryRun::Server;
            match self.connection.write(object, change, version, rehearsal).await {
                Err(fault) if fault.is_not_found() && matches!(change, Change::Delete(_)) => {
                    return Ok(());
                }
                written => {
                    let Head { metadata } = decode(&written?).map_err(Fault::Answer)?;
                    self.own_writes.insert(object.clone(), metadata.resource_version);
                }
            }
        }
        self.report.applied.push(Applied { object: object.clone(), done, diff });
        if self.mode.dry_run == DryRun::None {
            for event in events {
                self.announce(event).await;
            }
        }
        Ok(())
    }

    /// Status holds everything that an event says, so losing one is only worth a warning.
    async fn announce(&mut self, event: &Event) {
        let (id, create) = (ObjectId::of(event), Change::Create(json!(event)));
        if let Err(fault) = self.connection.write(&id, &create, None, false).await {
            self.report.warnings.push(format!("cannot record an event: {fault}"));
        }
    }
}

impl Connection {
    /// Has the API server admit `object` without storing it, and returns it as admitted.
    pub(crate) async fn rehearse(&self, id: &ObjectId, object: Value) -> Result<Value, Fault> {
        decode(&self.write(id, &Change::Create(object), None, true).await?).map_err(Fault::Answer)
    }

    /// `version`, if given, replaces the one that the change rests on.
    async fn write(
        &self,
        id: &ObjectId,
        change: &Change,
        version: Option<String>,
        dry_run: bool,
    ) -> Result<String, Fault> {
        let (endpoint, name) = (endpoint(id), id.name.as_str());
        let field_manager = Some(FIELD_MANAGER.into());
        let post = PostParams { dry_run, field_manager: field_manager.clone() };
        let patch = PatchParams { dry_run, field_manager, ..PatchParams::default() };
        let version = |seen: &Seen| version.or_else(|| seen.resource_version.clone());
        let request = match change {
            Change::Create(object) => endpoint.create(&post, object.to_string().into()),
            Change::Apply(object) => endpoint.patch(name, &patch.force(), &Patch::Apply(object)),
            Change::Patch(seen, fields) => {
                let mut fields = fields.clone();
                fields["metadata"]["resourceVersion"] = json!(version(seen));
                endpoint.patch(name, &patch, &Patch::Merge(fields))
            }
            Change::ReplaceStatus(seen, status) => {
                let object = json!({
                    "apiVersion": id.resource.api_version,
                    "kind": id.resource.kind,
                    "metadata": { "name": name, "uid": seen.uid, "resourceVersion": version(seen) },
                    "status": status,
                });
                endpoint.replace_subresource("status", name, &post, object.to_string().into())
            }
            Change::Delete(seen) => {
                let preconditions =
                    Preconditions { uid: seen.uid.clone(), resource_version: version(seen) };
                let params = DeleteParams { dry_run, ..DeleteParams::background() };
                endpoint.delete(name, &params.preconditions(preconditions))
            }
        };
        self.send(&id.resource, request?).await
    }
}
