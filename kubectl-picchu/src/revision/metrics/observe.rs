//! Asking the metrics source all that one pass needs.

use futures::future::join_all;
use picchu::{
    ObjectId,
    revision::{AlertState, HealthRequest, MetricsSnapshot, Revision},
};
use picchu_engine::external;

use super::{checks::CheckReader, source::MetricsSource};

pub(in crate::revision) async fn observe(
    source: Option<&dyn MetricsSource>,
    checks: &CheckReader,
    requests: &[HealthRequest<'_>],
) -> MetricsSnapshot {
    let mut found = MetricsSnapshot::default();
    for HealthRequest { revision, .. } in requests {
        let state = external(alerts_of(revision, source)).await;
        found.alerts.insert(ObjectId::of(*revision), state);
    }
    // A source that has just failed to answer is not worth another time limit.
    let has_answered = |it| matches!(it, &AlertState::Quiet | &AlertState::Firing(_));
    let Some(source) = source.filter(|_| found.alerts.values().any(has_answered)) else {
        return found;
    };
    for HealthRequest { revision, predecessors, .. } in requests {
        for tag in predecessors {
            let firing = source.alerts(revision.app(), tag, false).await.unwrap_or_default();
            found
                .older_alerts
                .insert((revision.app().into(), (*tag).into()), firing.names().into());
        }
    }
    let readings = requests.iter().map(|request| checks.read(source, request.queries(&found)));
    let (answers, rules) =
        tokio::join!(join_all(Vec::from_iter(readings)), external(source.rules()));
    MetricsSnapshot { answers: answers.into_iter().flatten().collect(), rules, ..found }
}

async fn alerts_of(revision: &Revision, source: Option<&dyn MetricsSource>) -> AlertState {
    let Some(source) = source else { return AlertState::Ungated };
    match source.alerts(revision.app(), revision.tag(), revision.counts_canary_alerts()).await {
        Ok(alerts) if alerts.triggered() => AlertState::Firing(alerts.names().into()),
        Ok(_) => AlertState::Quiet,
        Err(unanswered) => AlertState::Unknown(unanswered.to_string()),
    }
}
