//! Showing what the engine does: a line for each change as it happens, or one document at the end.

use std::{collections::HashMap, mem};

use indicatif::{ProgressBar, ProgressStyle};
use picchu::plan::{ObjectId, Outcome, Plan, Role};

use super::{
    Exit,
    reports::{Document, Output},
    terminal::{self, BAD, DOUBTFUL, Format, GOOD, PLAIN, Stream},
};
use crate::engine::{
    self, Applied, Connection, DryRun, Journal, Mode, Progress, Reconciler, Report, Until,
};

pub(super) struct Printer {
    mode: Mode,
    output: Option<Output>,
    /// Whether lines name the namespace.
    pub namespaces: bool,
    /// Whether the run has no end, so that each piece of news gets a document of its own.
    pub endless: bool,
    journal: Journal,
    /// What was last said of each object. `None` before the first rest.
    said: Option<HashMap<ObjectId, String>>,
}

/// Fewer are over before a bar could be read.
const FEWEST_METERED: usize = 50;

impl Progress for Printer {
    /// The bar is drawn only on a terminal.
    fn meter(&self, writes: usize) -> ProgressBar {
        match ProgressStyle::with_template("writing {bar:40} {pos}/{len}") {
            Ok(style) if writes >= FEWEST_METERED => {
                ProgressBar::new(writes as u64).with_style(style)
            }
            _ => ProgressBar::hidden(),
        }
    }

    fn passed(&mut self, reports: Vec<Report>) {
        for Report { plan, applied, .. } in &reports {
            for warning in &plan.warnings {
                terminal::warning(&format!("{}: {warning}", self.name(&plan.subject)));
            }
            applied
                .iter()
                .filter(|_| self.is_text())
                .for_each(|it| self.print_change(&plan.subject, it));
        }
        self.journal.passed(reports);
    }

    fn rested(&mut self) {
        if self.said.is_none() && self.journal.0.is_empty() {
            terminal::progress("Nothing found to reconcile.");
        }
        let before = self.said.take().unwrap_or_default();
        let mut changed = self.journal.0.iter().any(|report| !report.applied.is_empty());
        for report in self
            .journal
            .0
            .iter()
            .filter(|it| before.get(&it.plan.subject) != Some(&it.plan.summary))
        {
            let plan = &report.plan;
            changed |= is_told(plan);
            if is_told(plan) && self.is_text() {
                self.print_outcome(plan);
            } else if plan.role == Role::Bystander
                && report.faults.iter().any(|(_, it)| !it.is_race())
            {
                terminal::warning(&format!("{}: {}", self.name(&plan.subject), plan.summary));
            }
        }
        let plans = self.journal.0.iter().map(|report| &report.plan);
        self.said = Some(plans.map(|plan| (plan.subject.clone(), plan.summary.clone())).collect());
        if self.endless {
            if changed {
                self.print_document().unwrap_or_else(|error| terminal::error(&error));
            }
            // Only what is under way is needed again, to say what is left unwatched.
            self.journal.0.retain_mut(|report| {
                report.applied.clear();
                report.plan.under_way
            });
        }
    }

    fn stumbled(&mut self, error: &str) {
        terminal::progress(&format!("trying again after: {error}"));
    }
}

/// The others speak up only when something is wrong, or through what they change.
fn is_told(plan: &Plan) -> bool {
    plan.role == Role::Subject || (plan.role == Role::Support && plan.outcome >= Outcome::Failed)
}

impl Printer {
    pub(super) fn new(mode: Mode, output: Option<Output>) -> Self {
        Self {
            mode,
            output,
            namespaces: false,
            endless: false,
            journal: Journal::default(),
            said: None,
        }
    }

    pub(super) fn mode(&self) -> Mode {
        self.mode
    }

    /// Does what can be done now, and reports on it.
    pub(super) async fn once(
        mut self,
        connection: &Connection,
        mut reconciler: impl Reconciler<Error: Into<anyhow::Error>>,
    ) -> anyhow::Result<Exit> {
        engine::run(connection, &mut reconciler, self.mode, Until::Once, &mut self).await?;
        self.finish()
    }

    /// The exit status that the reports so far call for.
    pub(super) fn exit(&self) -> Exit {
        let reports = &self.journal.0;
        let dry_run = self.mode.dry_run != DryRun::None;
        let differs = dry_run && self.mode.diff && reports.iter().any(|it| !it.applied.is_empty());
        let exits = reports.iter().filter(|it| is_told(&it.plan)).map(|it| it.plan.outcome.into());
        exits.chain(differs.then_some(Exit::Failed)).max().unwrap_or_default()
    }

    /// Prints what is left.
    pub(super) fn finish(&mut self) -> anyhow::Result<Exit> {
        let exit = self.exit();
        if !mem::take(&mut self.endless) {
            self.print_document()?;
        }
        Ok(exit)
    }

    fn under_way(&self) -> impl Iterator<Item = &Plan> {
        self.journal.0.iter().map(|report| &report.plan).filter(|plan| plan.under_way)
    }

    /// The subjects that have neither arrived nor failed.
    pub(super) fn unfinished(&self) -> Vec<ObjectId> {
        let subjects = self.under_way().filter(|plan| plan.role == Role::Subject);
        subjects.map(|plan| plan.subject.clone()).collect()
    }

    pub(super) fn unwatched(&self) -> impl Iterator<Item = String> {
        let subjects = self.under_way().filter(|plan| plan.role == Role::Subject);
        subjects.map(|Plan { subject, summary, .. }| {
            format!("{} is left unwatched, and nothing will move or roll back its traffic until the next reconcile: {summary}", self.name(subject))
        })
    }

    fn is_text(&self) -> bool {
        matches!(self.output, None | Some(Output::Wide))
    }

    fn print_document(&self) -> anyhow::Result<()> {
        let told = self.journal.0.iter().filter(|it| is_told(&it.plan) || !it.applied.is_empty());
        let document = || Document::new(self.mode.dry_run != DryRun::None, told.clone());
        match self.output {
            Some(Output::Json) => Format::Json.print(&document())?,
            Some(Output::Yaml) => Format::Yaml.print(&document())?,
            Some(Output::Name) => told.clone().for_each(|report| print_name(&report.plan)),
            Some(Output::Wide) | None => {}
        }
        Ok(())
    }

    fn name(&self, id: &ObjectId) -> String {
        match &id.namespace {
            Some(namespace) if self.namespaces || self.output == Some(Output::Wide) => {
                format!("{namespace} {id}")
            }
            _ => id.to_string(),
        }
    }

    fn suffix(&self) -> &'static str {
        match self.mode.dry_run {
            DryRun::None => "",
            DryRun::Client => " (dry run)",
            DryRun::Server => " (server dry run)",
        }
    }

    fn print_change(
        &self,
        subject: &ObjectId,
        Applied { object, cluster, done, routine, news, diff }: &Applied,
    ) {
        for line in diff.iter().flat_map(|diff| diff.lines()) {
            let style = match line.chars().next() {
                Some('+') => GOOD,
                Some('-') => BAD,
                _ => PLAIN,
            };
            Stream::Out.line(&[(style, line)]);
        }
        let (name, suffix) = (self.name(object), self.suffix());
        if !routine || self.output == Some(Output::Wide) || self.mode.diff || !suffix.is_empty() {
            let place = match (cluster, &object.namespace) {
                (Some(cluster), Some(namespace)) => format!(" in {cluster}/{namespace}"),
                (Some(cluster), None) => format!(" in {cluster}"),
                (None, Some(namespace)) if object.namespace != subject.namespace => {
                    format!(" in {namespace}")
                }
                (None, _) => String::new(),
            };
            let name = if place.is_empty() { &name } else { &object.to_string() };
            Stream::Out.line(&[(PLAIN, &format!("{name} {done}{place}{suffix}"))]);
        }
        for line in news {
            Stream::Out.line(&[(PLAIN, &format!("{name}: {line}{suffix}"))]);
        }
    }

    fn print_outcome(&self, Plan { subject, outcome, summary, .. }: &Plan) {
        let stream = if *outcome >= Outcome::Failed { Stream::Err } else { Stream::Out };
        stream.line(&[
            (PLAIN, &self.name(subject)),
            (PLAIN, " "),
            (outcome_style(*outcome), &outcome.to_string()),
            (PLAIN, self.suffix()),
            (PLAIN, &format!(": {summary}")),
        ]);
    }
}

pub(super) fn outcome_style(outcome: Outcome) -> anstyle::Style {
    match outcome {
        Outcome::Settled => GOOD,
        Outcome::Waiting | Outcome::Unknown => DOUBTFUL,
        Outcome::Failed => BAD,
    }
}

/// With the group, as kubectl does: Knative has a Revision too.
fn print_name(plan @ Plan { subject, outcome, summary, role, .. }: &Plan) {
    if *role == Role::Subject {
        let (kind, group) = (subject.resource.kind.to_lowercase(), &subject.resource.group);
        Stream::Out.line(&[(PLAIN, &format!("{kind}.{group}/{}", subject.name))]);
    }
    if *outcome >= Outcome::Failed && is_told(plan) {
        terminal::progress(&format!("{subject} {outcome}: {summary}"));
    }
}
