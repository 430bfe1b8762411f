//! Showing what the engine did, for every command that runs it.

use std::{collections::HashMap, mem};

use picchu::{
    Requeue,
    plan::{ObjectId, Outcome},
};
use serde::Serialize;

use super::{
    Exit,
    terminal::{self, BAD, DOUBTFUL, Format, GOOD, PLAIN, Stream},
};
use crate::engine::{self, Applied, Connection, DryRun, Mode, Progress, Reconciler, Report, Until};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Json,
    Yaml,
    Name,
    Wide,
}

/// The flags of every command that writes through the engine.
#[derive(clap::Args)]
pub(super) struct RunArgs {
    /// Show what would be written, and write nothing
    #[arg(long, value_enum, value_name = "MODE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "none", default_missing_value = "client", hide_default_value = true)]
    pub dry_run: DryRun,
    /// Show each write as a diff. With --dry-run, exit 1 if there is any
    #[arg(long)]
    diff: bool,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
}

impl RunArgs {
    pub(super) fn mode(&self) -> Mode {
        Mode { dry_run: self.dry_run, diff: self.diff }
    }

    pub(super) fn printer(&self, until: Until) -> Printer {
        Printer {
            mode: self.mode(),
            output: self.output,
            until,
            namespaces: false,
            ledger: vec![],
            said: None,
        }
    }

    /// Runs one pass and reports on it.
    pub(super) async fn once(
        &self,
        connection: &Connection,
        mut reconciler: impl Reconciler<Error = anyhow::Error>,
    ) -> anyhow::Result<Exit> {
        let mut printer = self.printer(Until::Once);
        engine::run(connection, &mut reconciler, self.mode(), Until::Once, &mut printer).await?;
        printer.finish()
    }
}

/// Prints a line for each change as it happens, or one document at the end.
pub(super) struct Printer {
    mode: Mode,
    output: Option<Output>,
    until: Until,
    /// Whether lines name the namespace.
    pub namespaces: bool,
    /// The latest report of each subject, with all the run's writes.
    ledger: Vec<Report>,
    /// What was last said of each subject. `None` before the first pass.
    said: Option<HashMap<ObjectId, String>>,
}

impl Progress<anyhow::Error> for Printer {
    fn passed(&mut self, reports: Vec<Report>) {
        let now =
            reports.iter().map(|report| (report.subject.clone(), report.summary.clone())).collect();
        let before = self.said.replace(now);
        if before.is_none() && reports.is_empty() {
            terminal::progress("Nothing found to reconcile.");
        }
        let before = before.unwrap_or_default();
        let is_news =
            |it: &Report| !it.applied.is_empty() || before.get(&it.subject) != Some(&it.summary);
        let news: Vec<_> = reports.into_iter().filter(is_news).collect();
        for report in &news {
            report
                .warnings
                .iter()
                .for_each(|it| terminal::warning(&format!("{}: {it}", self.name(&report.subject))));
            if matches!(self.output, None | Some(Output::Wide)) {
                self.print_lines(report);
            }
        }
        Report::accumulate(&mut self.ledger, news);
        if self.until == Until::Stopped && !self.ledger.is_empty() {
            self.finish().map_or_else(|error| terminal::error(&error), drop);
        }
    }

    fn stumbled(&mut self, error: anyhow::Error) {
        terminal::progress(&format!("trying again after: {error:#}"));
    }
}

impl Printer {
    /// Prints what is left, and gives the exit status that the reports call for.
    pub(super) fn finish(&mut self) -> anyhow::Result<Exit> {
        let reports = mem::take(&mut self.ledger);
        let dry_run = self.mode.dry_run != DryRun::None;
        let document = || Document { dry_run, items: reports.iter().map(Item::from).collect() };
        match self.output {
            Some(Output::Json) => Format::Json.print(&document())?,
            Some(Output::Yaml) => Format::Yaml.print(&document())?,
            Some(Output::Name) => reports.iter().for_each(print_name),
            Some(Output::Wide) | None => {}
        }
        let differs =
            dry_run && self.mode.diff && reports.iter().any(|report| !report.applied.is_empty());
        let exits = reports.iter().map(|report| report.outcome.into());
        Ok(exits.chain(differs.then_some(Exit::Failed)).max().unwrap_or_default())
    }

    fn name(&self, id: &ObjectId) -> String {
        match &id.namespace {
            Some(namespace) if self.namespaces || self.output == Some(Output::Wide) => {
                format!("{namespace} {id}")
            }
            _ => id.to_string(),
        }
    }

    fn print_lines(&self, report: &Report) {
        let suffix = match self.mode.dry_run {
            DryRun::None => "",
            DryRun::Client => " (dry run)",
            DryRun::Server => " (server dry run)",
        };
        for Applied { object, done, diff } in &report.applied {
            for line in diff.iter().flat_map(|diff| diff.lines()) {
                let style = match line.chars().next() {
                    Some('+') => GOOD,
                    Some('-') => BAD,
                    _ => PLAIN,
                };
                Stream::Out.line(&[(style, line)]);
            }
            Stream::Out.line(&[(PLAIN, &format!("{} {done}{suffix}", self.name(object)))]);
        }
        let (style, outcome) = (outcome_style(report.outcome), report.outcome.to_string());
        let (name, summary) = (self.name(&report.subject), format!(": {}", report.summary));
        let stream = if report.outcome >= Outcome::Failed { Stream::Err } else { Stream::Out };
        stream.line(&[
            (PLAIN, &name),
            (PLAIN, " "),
            (style, &outcome),
            (PLAIN, suffix),
            (PLAIN, &summary),
        ]);
    }
}

fn outcome_style(outcome: Outcome) -> anstyle::Style {
    match outcome {
        Outcome::Settled => GOOD,
        Outcome::Waiting | Outcome::Unknown => DOUBTFUL,
        Outcome::Failed => BAD,
    }
}

/// With the group, as kubectl does: Knative has a Revision too.
fn print_name(Report { subject, outcome, summary, .. }: &Report) {
    let (kind, group) = (subject.resource.kind.to_lowercase(), &subject.resource.group);
    Stream::Out.line(&[(PLAIN, &format!("{kind}.{group}/{}", subject.name))]);
    if *outcome >= Outcome::Failed {
        terminal::progress(&format!("{subject} {outcome}: {summary}"));
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    dry_run: bool,
    items: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    #[serde(flatten)]
    object: Object<'a>,
    outcome: Outcome,
    message: &'a str,
    changes: Vec<Change<'a>>,
    warnings: &'a [String],
    requeue_after_seconds: Option<u64>,
}

#[derive(Serialize)]
struct Change<'a> {
    #[serde(flatten)]
    object: Object<'a>,
    action: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<&'a str>,
}

#[derive(Serialize)]
struct Object<'a> {
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
}

impl<'a> From<&'a ObjectId> for Object<'a> {
    fn from(id: &'a ObjectId) -> Self {
        Self { kind: &id.resource.kind, namespace: id.namespace.as_deref(), name: &id.name }
    }
}

impl<'a> From<&'a Report> for Item<'a> {
    fn from(report: &'a Report) -> Self {
        let change = |it: &'a Applied| Change {
            object: (&it.object).into(),
            action: it.done,
            diff: it.diff.as_deref(),
        };
        Self {
            object: (&report.subject).into(),
            outcome: report.outcome,
            message: &report.summary,
            changes: report.applied.iter().map(change).collect(),
            warnings: &report.warnings,
            requeue_after_seconds: match report.requeue {
                Requeue::After(pause) => Some(pause.as_secs()),
                Requeue::No => None,
            },
        }
    }
}
