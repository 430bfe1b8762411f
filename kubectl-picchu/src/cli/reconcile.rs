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
    drive::{DEFAULT_TIMEOUT, Ending, drive, withdraw},
    printer::Printer,
    reach,
    reports::{RunArgs, ScopeArgs},
    terminal,
};
use crate::{
    engine::{Connection, ConnectionArgs, DryRun, Scope, Until},
    netpol::{PolicySync, SyncArgs},
    revision::{FleetArgs, Fleets, Gate, Pick, PrometheusArgs, Reach, Rollouts, Steer},
};

/// Do everything that can be done now, then say how each object stands
///
/// For a Revision: deploy it to each target's fleet, move traffic to it step by step, and take that
/// back if it fails. With --wait, the exit status is 0 once it is released, and 1 if it fails, is
/// superseded or has no eligible target. For a NetworkPolicySet: as netpol sync.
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
    #[command(flatten)]
    scope: ScopeArgs,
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
    #[command(flatten)]
    rights: SyncArgs,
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
    NetworkPolicySet,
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
            ("networkpolicyset" | "networkpolicysets", keys::GROUP) => {
                Ok(Self { kind: Kind::NetworkPolicySet, name })
            }
            _ => Err("use revision, releasemanager or networkpolicyset, alone or with /NAME"),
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
        let (scope, kind) = (self.scope(connection)?, self.subject.map(|subject| subject.kind));
        ensure!(
            !self.abort_on_timeout || matches!(kind, None | Some(Kind::Revision)),
            "--abort-on-timeout aborts Revisions; name one"
        );
        let purpose = if self.wait { Purpose::Release } else { Purpose::Progress };
        let (intent, reach) = (
            Intent { purpose, adopt: self.rights.adopt, prune: self.prune },
            reach(self.fleets, args),
        );
        let (fleets, gate) =
            (Fleets::new(reach.clone()), Gate::new(self.prometheus, terminal::warning));
        let rollouts =
            |pick: fn(Scope) -> Pick| Rollouts::new(pick(scope.clone()), intent, fleets, gate);
        let mut policies = PolicySync::new(scope.clone(), self.rights);
        let mut printer = self.run.printer();
        (printer.namespaces, printer.endless) = (self.scope.all_namespaces, self.watch);

        let (out, patience) = (&mut printer, (until, limit));
        let ending = match kind {
            Some(Kind::Revision) => {
                drive(connection, &mut rollouts(Pick::Revisions), out, patience).await
            }
            Some(Kind::ReleaseManager) => {
                drive(connection, &mut rollouts(Pick::Managers), out, patience).await
            }
            Some(Kind::NetworkPolicySet) => drive(connection, &mut policies, out, patience).await,
            None => {
                let mut all = (rollouts(Pick::Revisions), policies.if_permitted(terminal::warning));
                drive(connection, &mut all, out, patience).await
            }
        }?;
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
        self.scope.with(name, connection)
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
