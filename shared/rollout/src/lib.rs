//! Revisions: one version of an app, its labels, its rollout, and the gate that fails it.

mod age;
mod api;
mod app_index;
mod app_objects;
mod checks;
mod confinement;
mod fleets;
mod from_deployment;
mod gate;
mod labels;
mod managers;
mod next_revision;
mod overview;
mod phase;
mod planner;
mod promql;
mod read_plan;
mod readiness;
mod rollback;
mod rollout;
mod rules;
mod snapshot;
mod status;
mod steering;
#[cfg(test)]
mod testing;
mod time;
mod validate;
mod workload;

use kube::CustomResourceExt;
use picchu_core::{Feature, Kind, crd};

pub use api::acceptance::ACCEPTANCE_PERCENTAGE;
pub use api::revision::ACCEPTANCE_TARGETS;
pub use api::{Cluster, ReleaseManager, Revision, cluster::Access};
pub use app_objects::AppObjects;
pub use checks::{MetricsQuery, QueryRange, QueryResults, Series};
pub use fleets::members;
pub use from_deployment::ExistingApp;
pub use labels::label_with_app_and_fleets;
pub use next_revision::{CannotDraft, NewRevision, NewVersion, newest, newest_of_app};
pub use overview::{ClusterView, Overview, RevisionHistoryEntry, TargetView, history, overview};
pub use planner::{
    crashes::{CrashLoop, crash_loops},
    plan,
    preflight::{NewReplicaSet, new_replica_sets},
};
pub use read_plan::{HealthRequest, InventoryRequest, ReadPlan, read_plan};
pub use rollback::{AppRollback, CannotRollBack, plan_rollback};
pub use rollout::AlertState;
pub use rules::{GateRule, LoadedRules};
pub use snapshot::{
    AppSelection, MetricsSnapshot, PreflightResult, PreflightResults, RolloutIntent,
    RolloutPurpose, RolloutSelection, RolloutSnapshot,
};
pub use steering::{SteeringCommand, plan_steering};
pub use workload::{
    Configs, MatchedConfigs, NoSuchTarget, RawInventory, ServedApis, pods_in, router_references,
    served_apis, watched_routes, writes_rest_on_configs,
};

/// The feature `rollouts`.
pub fn feature() -> Feature {
    let revision = Kind {
        mutate: Some(labels::mutate),
        validate: Some(validate::admit),
        ..Kind::custom::<Revision>(|| crd::start_unobserved(Revision::crd()))
    };
    let manager = Kind::custom::<ReleaseManager>(ReleaseManager::crd);
    Feature {
        name: "rollouts",
        kinds: vec![revision, manager, Kind::custom::<Cluster>(Cluster::crd)],
        invalid_example: r#"{"spec": {"app": {"name": "probe", "ref": "a", "tag": "a", "image": "a"}, "failed": false, "targets": []}}"#,
        controller_rights: include_str!("../../../manifests/controller/rollouts.yaml"),
    }
}
