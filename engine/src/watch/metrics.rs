//! What a controller's `/metrics` shows. Every label has a small, fixed set of values.

use std::{sync::atomic::AtomicU64, time::Duration};

use picchu_core::{Outcome, PlanRole};
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::PlanReport;

/// Why a burst of passes began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum PassCause {
    Start,
    Change,
    Alert,
    Timer,
    Retry,
}

type MetricLabels<const N: usize> = [(&'static str, &'static str); N];

#[derive(Clone)]
pub struct ControllerMetrics {
    leader: Gauge,
    durations: Family<MetricLabels<2>, Histogram, fn() -> Histogram>,
    resyncs: Family<MetricLabels<1>, Histogram, fn() -> Histogram>,
    errors: Family<MetricLabels<1>, Counter>,
    writes: Family<MetricLabels<2>, Counter>,
    objects: Family<MetricLabels<2>, Gauge>,
    queue_depth: Family<MetricLabels<2>, Gauge>,
    queue_age: Family<MetricLabels<2>, Gauge<f64, AtomicU64>>,
    rollbacks: Histogram,
}

impl Default for ControllerMetrics {
    fn default() -> Self {
        Self {
            leader: Gauge::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.01, 4.0, 7))
            }),
            resyncs: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.1, 4.0, 6))
            }),
            errors: Family::default(),
            writes: Family::default(),
            objects: Family::default(),
            queue_depth: Family::default(),
            queue_age: Family::default(),
            rollbacks: Histogram::new(exponential_buckets(0.05, 2.0, 10)),
        }
    }
}

impl ControllerMetrics {
    /// Only the one that is at work knows how the objects stand.
    pub fn set_leader(&self, leads: bool) {
        self.leader.set(leads.into());
        self.objects.clear();
        self.queue_depth.clear();
        self.queue_age.clear();
    }

    pub(super) fn count_burst(
        &self,
        kind: &'static str,
        cause: PassCause,
        took: Duration,
        failed: bool,
    ) {
        let labels = [("kind", kind), ("cause", cause.into())];
        self.durations.get_or_create(&labels).observe(took.as_secs_f64());
        self.errors.get_or_create(&[("kind", kind)]).inc_by(failed.into());
    }

    pub(super) fn count_resync(&self, kind: &'static str, took: Duration) {
        self.resyncs.get_or_create(&[("kind", kind)]).observe(took.as_secs_f64());
    }

    pub(super) fn count_writes(&self, kind: &'static str, reports: &[PlanReport]) {
        let done = reports.iter().map(|report| report.applied.len()).sum::<usize>();
        let failed = reports.iter().map(|report| report.faults.len()).sum();
        for (result, count) in [("done", done), ("failed", failed)] {
            self.writes.get_or_create(&[("kind", kind), ("result", result)]).inc_by(count as u64);
        }
    }

    pub(super) fn count_objects(&self, kind: &'static str, reports: &[PlanReport]) {
        let subjects = reports.iter().filter(|report| report.plan.role == PlanRole::Subject);
        for outcome in [Outcome::Settled, Outcome::Waiting, Outcome::Failed, Outcome::Unknown] {
            let count = subjects.clone().filter(|report| report.plan.outcome == outcome).count();
            let labels = [("kind", kind), ("outcome", outcome.into())];
            self.objects.get_or_create(&labels).set(count.try_into().unwrap_or(i64::MAX));
        }
    }

    pub(super) fn add_objects(&self, kind: &'static str, outcome: Outcome, change: i64) {
        self.objects.get_or_create(&[("kind", kind), ("outcome", outcome.into())]).inc_by(change);
    }

    pub(super) fn set_backlog(
        &self,
        kind: &'static str,
        priority: &'static str,
        depth: usize,
        age: Duration,
    ) {
        let labels = [("kind", kind), ("priority", priority)];
        self.queue_depth.get_or_create(&labels).set(depth.try_into().unwrap_or(i64::MAX));
        self.queue_age.get_or_create(&labels).set(age.as_secs_f64());
    }

    pub(super) fn count_rollback(&self, since_alert: Duration) {
        self.rollbacks.observe(since_alert.as_secs_f64());
    }

    pub fn registry(&self) -> Registry {
        let Self {
            leader,
            durations,
            resyncs,
            errors,
            writes,
            objects,
            queue_depth,
            queue_age,
            rollbacks,
        } = self.clone();
        let mut registry = Registry::with_prefix("picchu_controller");
        registry.register("leader", "1 while this process is the one at work", leader);
        registry.register(
            "reconcile_duration_seconds",
            "Time to do all that can be done",
            durations,
        );
        registry.register("resync_duration_seconds", "Time to look at every key", resyncs);
        registry.register("errors", "Passes that could not read their facts", errors);
        registry.register("writes", "Writes and helm runs", writes);
        registry.register("objects", "How the objects stood after the last pass", objects);
        registry.register("queue_depth", "Keys that are due and have not started", queue_depth);
        registry.register("queue_age_seconds", "How long the first of them has waited", queue_age);
        registry.register(
            "alert_to_rollback_seconds",
            "From seeing an alert to writing its rollback",
            rollbacks,
        );
        registry
    }
}
