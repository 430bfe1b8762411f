//! `kubectl picchu reconcile`

use std::{str::FromStr, time::Duration};

use anyhow::{bail, ensure};
use picchu::{
    duration::GoDuration,
    keys,
    revision::planning::{Command, Intent, Purpose},
};

use super::{
    Exit, connect,
    drive::{Ending, drive, withdraw},
    printer::Printer,
    reach,
    reports::RunArgs,
    terminal,
};
use crate::{
    engine::{Connection, ConnectionArgs, DryRun, Scope, Until},
    revision::{FleetArgs, Fleets, Gate, Pick, PrometheusArgs, Reach, Rollouts, Steer},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);

/// Do everything that can be done now, then say how each object stands
///
/// For a Revision: deploy it to each target's fleet, move traffic to it step by step, and take that
/// back if it fails. With --wait, the exit status is 0 once it is released, and 1 if it fails, is
/// superseded or has no eligible target.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    kubectl picchu reconcile revision/shop-v2 --wait\n  \
    kubectl picchu reconcile -A --dry-run --diff")]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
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
    /// Go on while a release or a rollback is under way
    #[arg(long, conflicts_with = "watch")]
    wait: bool,
    /// Go on until stopped
    #[arg(short, long)]
    watch: bool,
    /// Give up after this long, with exit status 2; 0 means never [default: 30m, or 0 with --watch]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<GoDuration>,
    /// At the timeout, abort the Revisions that are not released yet
    #[arg(long, requires = "wait")]
    abort_on_timeout: bool,
    /// Take over objects that picchu did not create, such as the reference operator's
    #[arg(long)]
    adopt: bool,
    /// Remove what was deployed for a target that has no Revision left
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    fleets: FleetArgs,
    #[command(flatten)]
    prometheus: PrometheusArgs,
}

/// The kinds that have a reconciler.
#[derive(Clone, Copy)]
enum Kind {
    Revision,
    ReleaseManager,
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
            ("releasemanager" | "releasemanagers", keys::GROUP) => {
                Ok(Self { kind: Kind::ReleaseManager, name })
            }
            _ => Err("use revision or releasemanager, alone or with /NAME"),
        }
    }
}

impl Reconcile {
    pub(super) async fn run(self, args: &ConnectionArgs) -> anyhow::Result<Exit> {
        let connection = &connect(args)?;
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
        let pick = match self.subject.map(|subject| subject.kind) {
            None | Some(Kind::Revision) => Pick::Revisions(scope),
            Some(Kind::ReleaseManager) => {
                ensure!(!self.abort_on_timeout, "--abort-on-timeout aborts Revisions; name one");
                Pick::Managers(scope)
            }
        };
        let purpose = if self.wait { Purpose::Release } else { Purpose::Progress };
        let (intent, reach) =
            (Intent { purpose, adopt: self.adopt, prune: self.prune }, reach(self.fleets, args));
        let gate = Gate::new(self.prometheus, terminal::warning);
        let mut rollouts = Rollouts::new(pick, intent, Fleets::new(reach.clone()), gate);
        let mut printer = self.run.printer();
        (printer.namespaces, printer.endless) = (self.all_namespaces, self.watch);

        let ending = drive(connection, &mut rollouts, &mut printer, (until, limit)).await?;
        if ending == Ending::TimedOut && self.abort_on_timeout && !printer.unfinished().is_empty() {
            return abort(connection, reach, printer, limit).await;
        }
        let exit = printer.finish()?;
        if self.wait || self.watch {
            printer.unwatched().for_each(|line| terminal::warning(&line));
        }
        if ending == Ending::Interrupted && self.watch {
            return Ok(Exit::Done);
        }
        ending.check(&printer, limit).map(|()| exit)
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

/// The way back gets time of its own, however short the limit was.
async fn abort(
    connection: &Connection,
    reach: Reach,
    mut printer: Printer,
    limit: Duration,
) -> anyhow::Result<Exit> {
    let unfinished = printer.unfinished();
    let mut verdict = Steer(unfinished.clone(), Command::AbortUnreleased);
    let mut ending =
        drive(connection, &mut verdict, &mut printer, (Until::Once, DEFAULT_TIMEOUT)).await?;
    if ending == Ending::Finished {
        ending = withdraw(connection, reach, unfinished, &mut printer, DEFAULT_TIMEOUT).await?;
    }
    printer.finish()?;
    ending.check(&printer, DEFAULT_TIMEOUT)?;
    bail!("timed out after {limit:?}, and aborted what was not released")
}
