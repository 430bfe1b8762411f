//! `kubectl picchu doctor`

use serde::Serialize;

use super::{
    Exit,
    terminal::{self, BAD, DOUBTFUL, Format, GOOD, PLAIN, Stream},
};
use crate::{
    engine::Connection,
    install::{self, Check, Grade},
    revision::{Gate, PrometheusArgs},
};

/// Prove that the webhook is being called and that Prometheus answers
///
/// It sends dry runs to the namespace in use, and stores nothing.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl picchu doctor")]
pub(super) struct Doctor {
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    prometheus: PrometheusArgs,
}

#[derive(Serialize)]
struct Document<'a> {
    checks: &'a [Check],
}

impl Doctor {
    pub(super) async fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        let checks =
            install::examine(connection, &mut Gate::new(self.prometheus, terminal::warning))
                .await?;
        match self.output {
            Some(format) => format.print(&Document { checks: &checks })?,
            None => checks.iter().for_each(print),
        }
        // One check that failed settles the question, whatever else could not be checked.
        let any = |grade| checks.iter().any(|check| check.result == grade);
        Ok(match (any(Grade::Failed), any(Grade::Unknown)) {
            (true, _) => Exit::Failed,
            (false, true) => Exit::Unknown,
            (false, false) => Exit::Done,
        })
    }
}

fn print(Check { name, result, message }: &Check) {
    let style = match result {
        Grade::Ok => GOOD,
        Grade::Warning | Grade::Unknown => DOUBTFUL,
        Grade::Failed => BAD,
    };
    Stream::Out.line(&[(style, &format!("{result:<9}")), (PLAIN, &format!("{name:<14}{message}"))]);
}
