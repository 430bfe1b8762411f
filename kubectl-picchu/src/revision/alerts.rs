//! Where the gate learns which alerts are firing.

/// Says whether alerts are firing for a Revision.
pub trait AlertSource: Sync {
    /// The SLO alerts that are firing with these `app` and `tag` labels, and with `with_canary`
    /// the canary alerts too.
    fn is_revision_triggered(
        &self,
        app: &str,
        tag: &str,
        with_canary: bool,
    ) -> impl Future<Output = Result<Alerts, Unanswered>> + Send;

    /// Whether silence from this source means health. If not, status says "ungated".
    fn is_gate(&self) -> bool {
        true
    }

    /// The Prometheus that measures the objectives' canary checks. If a gate has none, those
    /// checks have no data, and hold a release at its first step.
    fn prometheus(&self) -> Option<&super::Prometheus> {
        None
    }
}

/// The alerts that are firing for one Revision.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Alerts(Vec<String>);

impl Alerts {
    /// Whether there is any.
    pub fn triggered(&self) -> bool {
        !self.0.is_empty()
    }

    /// Their names, sorted, each once.
    pub fn names(&self) -> &[String] {
        &self.0
    }
}

impl FromIterator<String> for Alerts {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        // Prometheus promises no order, and status should not change with it.
        let mut names = Vec::from_iter(names);
        names.sort();
        names.dedup();
        Self(names)
    }
}

/// The source gave no full answer. That is never taken for health.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unanswered(String);

impl Unanswered {
    /// `reason` is written to the Revision's status, so it must hold no secret.
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

/// The source for a cluster with no Prometheus: nothing is ever triggered.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoPrometheus;

impl AlertSource for NoPrometheus {
    async fn is_revision_triggered(&self, _: &str, _: &str, _: bool) -> Result<Alerts, Unanswered> {
        Ok(Alerts::default())
    }

    fn is_gate(&self) -> bool {
        false
    }
}
