//! `kubectl picchu reconcile`

use std::{str::FromStr, time::Duration};

use anyhow::{anyhow, bail, ensure};
use picchu::{
    helm::planning as helm_planning,
    keys,
    model::planning as model_planning,
    revision::planning::{Command, Intent, Purpose},
};

use super::{
    Exit, connect,
    drive::{DEFAULT_TIMEOUT, Ending, PatienceArgs, drive, drive_apart, withdraw},
    helm::{HelmArgs, release_name},
    model::packaging_name,
    printer::Printer,
    reach,
    reports::{RunArgs, ScopeArgs},
    terminal,
};
use crate::{
    engine::{Connection, ConnectionArgs, DryRun, Scope, Until},
    helm::{self, HelmSync},
    model::Packagings,
    netpol::{PolicySync, SyncArgs},
    revision::{FleetArgs, Fleets, Gate, Pick, PrometheusArgs, Reach, Rollouts, Steer},
};

/// Do everything that can be done now, then say how each object stands
///
/// For a Revision: deploy it to each target's fleet, move traffic to it step by step, and take that
/// back if it fails. With --wait, the exit status is 0 once it is released, and 1 if it fails, is
/// superseded or has no eligible target. For a NetworkPolicySet: as netpol sync. For a
/// HelmRelease: as helmrelease sync. For a ModelPackaging: as model run.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    kubectl picchu reconcile revision/shop-v2 --wait\n  \
    kubectl picchu reconcile -A --dry-run --diff")]
pub(super) struct Reconcile {
    /// What to reconcile [default: every kind]
    #[arg(value_name = "KIND[/NAME]")]
    subject: Option<Subject>,
    /// One object of that kind
    name: Option<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    patience: PatienceArgs,
    /// At the timeout, abort the Revisions that are not released yet
    #[arg(long, requires = "wait")]
    abort_on_timeout: bool,
    #[command(flatten)]
    rights: SyncArgs,
    /// Remove what was deployed for a target that has no Revision left, or for a HelmRelease that is gone
    #[arg(long)]
    prune: bool,
    /// Deploy a Revision only if every cluster of its fleet has room for it
    #[arg(long)]
    preflight: bool,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    fleets: FleetArgs,
    #[command(flatten)]
    prometheus: PrometheusArgs,
    #[command(flatten)]
    helm: HelmArgs,
}

/// The kinds that have a reconciler.
#[derive(Clone, Copy)]
enum Kind {
    Revision,
    ReleaseManager,
    NetworkPolicySet,
    HelmRelease,
    ModelPackaging,
}

#[derive(Clone)]
struct Subject {
    kind: Kind,
    name: Option<String>,
}

const KINDS: &str = "use revision, releasemanager, networkpolicyset or modelpackaging, or Open Cluster Management's helmrelease, alone or with /NAME";

impl FromStr for Subject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) =
            text.split_once('/').map_or((text, None), |(kind, name)| (kind, Some(name.into())));
        let kind = kind.to_lowercase();
        let (word, group) =
            kind.split_once('.').map_or((&*kind, None), |(word, it)| (word, Some(it)));
        let (kind, its_group) = match word.strip_suffix('s').unwrap_or(word) {
            "revision" => (Kind::Revision, keys::GROUP),
            "releasemanager" => (Kind::ReleaseManager, keys::GROUP),
            "networkpolicyset" => (Kind::NetworkPolicySet, keys::GROUP),
            "helmrelease" => (Kind::HelmRelease, helm_planning::GROUP),
            "modelpackaging" | "mp" => (Kind::ModelPackaging, model_planning::GROUP),
            _ => return Err(KINDS),
        };
        group.is_none_or(|it| it == its_group).then_some(Self { kind, name }).ok_or(KINDS)
    }
}

impl Reconcile {
    pub(super) async fn run(self, args: &ConnectionArgs) -> anyhow::Result<Exit> {
        let connection = &connect(args)?;
        let patience @ (_, limit) = self.patience.limits(self.run.dry_run)?;
        let (scope, kind) = (self.scope(connection)?, self.subject.map(|subject| subject.kind));
        ensure!(
            !self.abort_on_timeout || matches!(kind, None | Some(Kind::Revision)),
            "--abort-on-timeout aborts Revisions; name one"
        );
        let purpose = if self.patience.wait { Purpose::Release } else { Purpose::Progress };
        let (intent, reach) = (
            Intent {
                purpose,
                adopt: self.rights.adopt,
                prune: self.prune,
                preflight: self.preflight,
            },
            reach(self.fleets, args),
        );
        let (fleets, gate) =
            (Fleets::new(reach.clone()), Gate::new(self.prometheus, terminal::warning));
        let rollouts =
            |pick: fn(Scope) -> Pick| Rollouts::new(pick(scope.clone()), intent, fleets, gate);
        let mut policies = PolicySync::new(scope.clone(), self.rights);
        let (rehearsal, prune) = (self.run.dry_run != DryRun::None, self.prune);
        let mut releases = HelmSync::new(
            helm::Pick::Stored(scope.clone()),
            helm_planning::Intent { rehearsal, prune, ..helm_planning::Intent::default() },
            self.helm.options(self.rights.trust_authors),
        );
        let mut packagings = Packagings::new(scope.clone(), self.rights.trust_authors, None);
        let mut printer = self.run.printer();
        (printer.namespaces, printer.endless) = (self.scope.all_namespaces, self.patience.watch);

        let out = &mut printer;
        let ending = match kind {
            Some(Kind::Revision) => {
                drive(connection, &mut rollouts(Pick::Revisions), out, patience).await
            }
            Some(Kind::ReleaseManager) => {
                drive(connection, &mut rollouts(Pick::Managers), out, patience).await
            }
            Some(Kind::NetworkPolicySet) => drive(connection, &mut policies, out, patience).await,
            Some(Kind::HelmRelease) => drive(connection, &mut releases, out, patience).await,
            Some(Kind::ModelPackaging) => drive(connection, &mut packagings, out, patience).await,
            None => {
                let quick = (rollouts(Pick::Revisions), policies.if_permitted(terminal::warning));
                let slow = (
                    releases.if_permitted(terminal::warning),
                    packagings.if_permitted(terminal::warning),
                );
                Box::pin(drive_apart(connection, (quick, slow), out, patience)).await
            }
        }?;
        if ending == Ending::TimedOut && self.abort_on_timeout && !printer.unfinished().is_empty() {
            return abort(connection, reach, printer, limit).await;
        }
        self.patience.conclude(ending, printer)
    }

    fn scope(&self, connection: &Connection) -> anyhow::Result<Scope> {
        let name =
            match (self.subject.as_ref().and_then(|subject| subject.name.as_ref()), &self.name) {
                (Some(_), Some(_)) => bail!("give one name, as KIND/NAME or as KIND NAME"),
                (first, second) => first.or(second.as_ref()).cloned(),
            };
        if let (Some(Subject { kind: Kind::HelmRelease, .. }), Some(name)) = (&self.subject, &name)
        {
            release_name(name)
                .map_err(|why| anyhow!("{name:?} is no HelmRelease's name: {why}"))?;
        }
        if let (Some(Subject { kind: Kind::ModelPackaging, .. }), Some(name)) =
            (&self.subject, &name)
        {
            packaging_name(name)
                .map_err(|why| anyhow!("{name:?} is no ModelPackaging's name: {why}"))?;
        }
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
