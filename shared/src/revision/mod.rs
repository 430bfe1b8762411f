//! Revisions: one version of an app, its labels, and the gate that fails it when alerts fire.

mod api;
mod gate;
mod labels;
mod managers;
mod planner;
mod status;
mod validate;

pub use api::{Cluster, ReleaseManager, Revision};
#[doc(hidden)]
pub use gate::Health;
pub use gate::{ACCEPTANCE_PERCENTAGE, ACCEPTANCE_TARGETS};
pub use labels::label_with_app_and_fleets;
pub(crate) use labels::mutate;
#[doc(hidden)]
pub use planner::{Snapshot, plan, plan_retry};
pub(crate) use validate::admit;
