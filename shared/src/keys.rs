//! The label and annotation keys, and the fixed names, that picchu reads and writes.
//!
//! These are stored in users' clusters, so none may ever change.

/// The API group of picchu's kinds.
pub const GROUP: &str = "picchu.medium.engineering";
/// What picchu's own label and annotation keys start with.
pub const PREFIX: &str = "picchu.medium.engineering/";
/// The field manager of every write.
pub const FIELD_MANAGER: &str = "picchu";
/// The namespace of the webhook and the settings.
pub const SYSTEM_NAMESPACE: &str = "picchu-system";
/// The namespaces that the webhook's registrations leave out, so that it cannot lock a cluster.
pub const UNWATCHED_NAMESPACES: [&str; 3] = [SYSTEM_NAMESPACE, "kube-system", "kube-node-lease"];

/// Label: the app that an object belongs to.
pub const APP: &str = "picchu.medium.engineering/app";
/// Label: the target that an object belongs to.
pub const TARGET: &str = "picchu.medium.engineering/target";
/// Label: the fleet of a Cluster or a ReleaseManager.
pub const FLEET: &str = "picchu.medium.engineering/fleet";
/// Label prefix: a Revision has one empty label for each fleet that it targets.
pub const FLEET_PREFIX: &str = "fleet.picchu.medium.engineering/";
/// Label prefix: `"true"` once the named target has finished with a Revision.
pub const DELETABLE_PREFIX: &str = "target-deletable.picchu.medium.engineering/";
/// Annotation: when a Revision failed.
pub const FAILED_AT: &str = "picchu.medium.engineering/failed-at-timestamp";
/// Annotation: when a Revision's commit was made.
pub const COMMITTED_AT: &str = "git-scm.com/committer-timestamp";

/// Annotation: the owner of a NetworkPolicy.
pub const OWNER: &str = "picchu.medium.engineering/owner";
/// Label: a short hash of [`OWNER`].
pub const OWNER_HASH: &str = "picchu.medium.engineering/owner-hash";

/// Label: which part of picchu's installation an object is.
pub const COMPONENT: &str = "picchu.medium.engineering/component";
