//! `kubectl picchu model`

mod diff;
mod flags;
mod inspect;
mod logs;
mod package;
mod pull;
mod report;
mod sign;
mod status;
mod step;

use picchu::model::PackagingCommand;
use picchu_engine::{Connection, ConnectionOptions, Scope};

use super::{
    drive::WaitArgs,
    exit::Exit,
    flags::{RunArgs, ScopeArgs, object_name},
    reconciler_entry::ReconcilerEntry,
};
use crate::model::PackagingReconciler;

/// Package, sign and pull trained models, here or in the cluster
#[derive(clap::Subcommand)]
pub(super) enum ModelCommand {
    Package(Box<package::PackageCommand>),
    Pull(pull::PullCommand),
    Inspect(inspect::InspectCommand),
    Diff(diff::DiffCommand),
    Sign(sign::SignCommand),
    Run(RunCommand),
    Status(status::ModelStatusCommand),
    Logs(logs::LogsCommand),
    Cancel(CancelCommand),
    #[command(subcommand, hide = true)]
    Step(step::StepCommand),
}

/// Start the run of each ModelPackaging that has none, and record how each stands
///
/// A run goes on without this command, and the next one picks it up. With --wait, the exit status
/// is 0 once all have succeeded.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  kubectl picchu model run wine --wait\n  kubectl picchu model run wine --again"
)]
pub(super) struct RunCommand {
    /// One ModelPackaging [default: all in the namespace]
    #[arg(value_parser = object_name)]
    name: Option<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// Start a new run, whatever came of the last
    #[arg(long, requires = "name")]
    again: bool,
    /// With -A, let every ModelPackaging use your rights, whoever wrote it
    #[arg(long)]
    trust_authors: bool,
    #[command(flatten)]
    wait_args: WaitArgs,
    #[command(flatten)]
    engine: RunArgs,
}

/// Stop a ModelPackaging's run, and record it as failed
///
/// What has been pushed stays, and so do the logs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl picchu model cancel wine")]
pub(super) struct CancelCommand {
    /// The ModelPackaging
    #[arg(value_parser = object_name)]
    name: String,
    #[command(flatten)]
    engine: RunArgs,
}

/// How `reconcile` runs packagings.
pub(super) const RECONCILERS: &[ReconcilerEntry] = &[ReconcilerEntry {
    feature: "packaging",
    group: picchu::model::GROUP,
    names: &["modelpackaging", "mp"],
    if_forbidden: Some("ModelPackagings are not run"),
    is_slow: true,
    build: |run| {
        Box::new(PackagingReconciler::new(run.scope.clone(), run.args.rights.trust_authors, None))
    },
}];

impl ModelCommand {
    pub(super) async fn run(self, args: &ConnectionOptions) -> anyhow::Result<Exit> {
        match self {
            Self::Package(command) => command.run().await,
            Self::Pull(command) => command.run().await,
            Self::Inspect(command) => command.run().await,
            Self::Diff(command) => command.run().await,
            Self::Sign(command) => command.run().await,
            Self::Step(command) => command.run().await,
            Self::Run(command) => command.run(&args.connect()?).await,
            Self::Status(command) => command.run(&args.connect()?).await,
            Self::Logs(command) => command.run(&args.connect()?).await,
            Self::Cancel(CancelCommand { name, engine }) => {
                engine.check_removal()?;
                let connection = &args.connect()?;
                let scope = Scope {
                    namespace: Some(connection.namespace().into()),
                    name: Some(name),
                    ..Scope::default()
                };
                engine
                    .once(
                        connection,
                        PackagingReconciler::new(scope, false, Some(PackagingCommand::Cancel)),
                    )
                    .await
            }
        }
    }
}

impl RunCommand {
    async fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        let scope = self.scope.to_scope(self.name, connection)?;
        let packagings = PackagingReconciler::new(
            scope,
            self.trust_authors,
            self.again.then_some(PackagingCommand::Again),
        );
        let mut printer = self.engine.printer();
        printer.namespaces = self.scope.all_namespaces;
        self.wait_args.drive(connection, packagings, printer).await
    }
}
