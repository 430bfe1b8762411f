//! `kubectl picchu reconcile`

use std::{str::FromStr, time::Duration};

use anyhow::{bail, ensure};
use picchu::{duration::GoDuration, keys};

use super::{Exit, reports::RunArgs, terminal};
use crate::{
    engine::{self, Connection, DryRun, Scope, Until},
    revision::{Gate, PrometheusArgs, Revisions},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);

/// Do everything that can be done now, then say how each object stands
///
/// For a Revision: repair its labels, create a ReleaseManager for each target, fail it if alerts
/// are firing while an acceptance target is below its threshold, and write its status.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    kubectl picchu reconcile revision/shop-v2\n  \
    kubectl picchu reconcile -A --dry-run --diff")]
pub(super) struct Reconcile {
    /// What to reconcile [default: every kind]
    #[arg(value_name = "KIND[/NAME]")]
    subject: Option<Subject>,
    /// One object of that kind
    name: Option<String>,
    /// Every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only objects with these labels, such as team=retail
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Go on while a release is under way
    #[arg(long, conflicts_with = "watch")]
    wait: bool,
    /// Go on until stopped
    #[arg(short, long)]
    watch: bool,
    /// Give up after this long, with exit status 2; 0 means never [default: 30m, or 0 with --watch]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<GoDuration>,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    prometheus: PrometheusArgs,
}

/// The kinds that have a reconciler.
#[derive(Clone, Copy)]
enum Kind {
    Revision,
}

#[derive(Clone)]
struct Subject {
    kind: Kind,
    name: Option<String>,
}

impl FromStr for Subject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) =
            text.split_once('/').map_or((text, None), |(kind, name)| (kind, Some(name.into())));
        let kind = kind.to_lowercase();
        match kind.split_once('.').unwrap_or((&kind, keys::GROUP)) {
            ("revision" | "revisions", keys::GROUP) => Ok(Self { kind: Kind::Revision, name }),
            _ => Err("use revision, or revision/NAME"),
        }
    }
}

impl Reconcile {
    pub(super) async fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        let until = match (self.wait, self.watch) {
            (_, true) => Until::Stopped,
            (true, false) => Until::Settled,
            (false, false) => Until::Once,
        };
        ensure!(
            until == Until::Once || self.run.dry_run == DryRun::None,
            "a dry run changes nothing to wait for; remove --dry-run, or --wait and --watch"
        );
        let limit = match self.timeout {
            None if until != Until::Stopped => DEFAULT_TIMEOUT,
            Some(GoDuration(limit)) if !limit.is_zero() => limit,
            _ => Duration::MAX,
        };
        let scope = self.scope(connection)?;
        let mut reconciler = match self.subject.map(|subject| subject.kind) {
            None | Some(Kind::Revision) => {
                Revisions { scope, alerts: Gate::new(self.prometheus, terminal::warning) }
            }
        };
        let mut printer = self.run.printer(until);
        printer.namespaces = self.all_namespaces;
        let run = engine::run(connection, &mut reconciler, self.run.mode(), until, &mut printer);
        let Ok(ended) = tokio::time::timeout(limit, run).await else {
            printer.finish()?;
            bail!("timed out after {limit:?}; nothing is lost, so run it again or raise --timeout");
        };
        ended?;
        printer.finish()
    }

    fn scope(&self, connection: &Connection) -> anyhow::Result<Scope> {
        let name =
            match (self.subject.as_ref().and_then(|subject| subject.name.as_ref()), &self.name) {
                (Some(_), Some(_)) => bail!("give one name, as KIND/NAME or as KIND NAME"),
                (first, second) => first.or(second.as_ref()).cloned(),
            };
        ensure!(
            name.is_none() || !(self.all_namespaces || self.selector.is_some()),
            "a name picks one object in one namespace; remove it, or -A and -l"
        );
        let namespace = (!self.all_namespaces).then(|| connection.namespace().into());
        Ok(Scope { namespace, name, selector: self.selector.clone() })
    }
}
