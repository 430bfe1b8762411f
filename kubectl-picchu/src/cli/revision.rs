//! `kubectl picchu revision`

use picchu::plan::ObjectId;

use super::{Exit, reports::RunArgs};
use crate::{engine::Connection, revision::Retry};

/// Steer a Revision
#[derive(clap::Subcommand)]
pub(super) enum Revision {
    /// Clear a failure, so that the next reconcile judges the Revision afresh
    #[command(after_help = "Example:\n  kubectl picchu revision retry shop-v2")]
    Retry {
        /// The Revision
        name: String,
        #[command(flatten)]
        run: RunArgs,
    },
}

impl Revision {
    pub(super) async fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        let Self::Retry { name, run } = self;
        let name = name.strip_prefix("revision/").unwrap_or(&name);
        let id = ObjectId::named::<picchu::revision::Revision>(connection.namespace(), name);
        run.once(connection, Retry(id)).await
    }
}
