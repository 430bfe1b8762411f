//! What a traffic router has to answer.

use kube::core::ApiResource;
use picchu_core::{Action, ObjectId};

use crate::{
    api::ClusterSpec,
    rollout::{POD_COUNT_ROUTER, PendingRouting},
    workload::{
        app_labels::Labels,
        app_workload::AppWorkload,
        desired::DesiredApp,
        inventory::{OptionalKind, ServedApis},
        ports::ExposedPort,
        writer::WorkloadWriter,
    },
};

/// Gives each release its share of an app's traffic, and says whether that is in effect.
///
/// Under every router, the app's own Service divides its callers' traffic by pod count.
pub(in crate::workload) trait TrafficRouter: Sync {
    /// Its name in a Cluster's `spec.router`.
    fn name(&self) -> &'static str;

    /// The kinds that it writes.
    fn kinds(&self) -> &'static [OptionalKind];

    /// The routes for these weights and ports.
    fn routes(
        &self,
        writer: &mut WorkloadWriter<'_>,
        app: &DesiredApp<'_>,
        ports: &[ExposedPort<'_>],
    ) -> RouteWrites;

    /// For a rollback: the stored routes, with only their destinations changed. `None` if they have
    /// to be made anew.
    fn reweigh(
        &self,
        writer: &mut WorkloadWriter<'_>,
        app: &DesiredApp<'_>,
        ports: &[ExposedPort<'_>],
    ) -> Option<RouteWrites>;

    /// What no weight depends on, and so can hold up no rollback.
    fn settings(&self, _writer: &mut WorkloadWriter<'_>, _app: &DesiredApp<'_>) -> Vec<Action> {
        vec![]
    }

    /// Why the stored routes are not in effect yet.
    fn pending(&self, _workload: &AppWorkload<'_>) -> Option<PendingRouting> {
        None
    }

    /// The kind whose status ends what is [`Self::pending`].
    fn watched_kind(&self) -> Option<ApiResource> {
        None
    }

    /// Other people's objects to read for it.
    fn references(
        &self,
        _apis: &ServedApis,
        _cluster: &ClusterSpec,
        _namespace: &str,
    ) -> Vec<ObjectId> {
        vec![]
    }

    /// Whether an app gets it when no router is named or in use.
    fn is_default(&self, _workload: &AppWorkload<'_>) -> bool {
        false
    }

    /// Whether it routes through proxies beside the pods, to subsets of the app's Service.
    fn is_a_mesh(&self) -> bool {
        false
    }

    /// Whether the app's namespace has the label that gives its pods such a proxy.
    fn has_proxies(&self, _workload: &AppWorkload<'_>) -> bool {
        false
    }

    /// The labels for a namespace that picchu has made.
    fn namespace_labels(&self, _workload: &AppWorkload<'_>) -> Labels {
        Labels::new()
    }

    fn is_served(&self, apis: &ServedApis) -> bool {
        self.kinds().iter().all(|kind| !kind.is_required || apis.serves(*kind))
    }
}

#[derive(Default)]
pub(in crate::workload) struct RouteWrites {
    /// What the routes lead to. It has to exist first.
    pub destinations: Vec<Action>,
    pub routes: Vec<Action>,
}

/// The app's Service, and nothing else.
pub(super) struct PodCount;

impl TrafficRouter for PodCount {
    fn name(&self) -> &'static str {
        POD_COUNT_ROUTER
    }

    fn kinds(&self) -> &'static [OptionalKind] {
        &[]
    }

    fn routes(
        &self,
        _: &mut WorkloadWriter<'_>,
        _: &DesiredApp<'_>,
        _: &[ExposedPort<'_>],
    ) -> RouteWrites {
        RouteWrites::default()
    }

    fn reweigh(
        &self,
        _: &mut WorkloadWriter<'_>,
        _: &DesiredApp<'_>,
        _: &[ExposedPort<'_>],
    ) -> Option<RouteWrites> {
        Some(RouteWrites::default())
    }

    fn is_default(&self, _: &AppWorkload<'_>) -> bool {
        true
    }
}
