//! A reconciler, run for another program.

use picchu::{
    Requeue,
    names::Syntax,
    plan::{Outcome, Plan},
};

use super::{Connection, Error, Fault, Journal, Mode, Reconciler, Report, Scope, burst};

/// What came of one object.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reconciled {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Whether it has more to come, or why it failed.
    pub result: Result<Requeue, Error>,
}

impl Scope {
    /// One namespace, or all.
    pub(crate) fn within(namespace: Option<&str>) -> Result<Self, Fault> {
        let check = |name| {
            Syntax::DnsLabel
                .check(name)
                .map_err(|why| format!("{name:?} is no namespace's name: {why}"))
        };
        let namespace = namespace.map(check).transpose().map_err(Fault::Declined)?;
        Ok(Self { namespace, ..Self::default() })
    }
}

/// Does all that can be done now.
pub(crate) async fn reconcile(
    connection: &Connection,
    mut reconciler: impl Reconciler<Error = Fault>,
) -> Result<Vec<Reconciled>, Error> {
    let mut journal = Journal::default();
    burst(connection, &mut reconciler, Mode::default(), &mut journal).await?;
    let results = journal.0.into_iter().map(|Report { plan, .. }| {
        let Plan { subject, outcome, summary, requeue, .. } = plan;
        let result = if outcome >= Outcome::Failed {
            Err(Fault::Declined(summary).into())
        } else {
            Ok(requeue)
        };
        Reconciled { namespace: subject.namespace.unwrap_or_default(), name: subject.name, result }
    });
    Ok(results.collect())
}
