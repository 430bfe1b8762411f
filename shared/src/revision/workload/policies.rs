//! The NetworkPolicies that a target names by profile. Its ReleaseManager owns them.

use std::collections::BTreeSet;

use k8s_openapi::api::networking::v1::NetworkPolicy;

use super::{
    Stages,
    inventory::typed,
    marks::Labels,
    writer::{Writer, is},
};
use crate::{
    netpol::{Owner, Wanted},
    revision::rollout::Orders,
    text::Spelled,
};

impl Writer<'_> {
    /// Those of every release that runs, since a new one may need its own to become ready.
    pub(super) fn policies(&mut self, orders: &Orders<'_>) -> Stages {
        if orders.is_orphaned() || orders.active().next().is_none() {
            return vec![];
        }
        let named = orders.active().flat_map(|(_, target)| &target.network_policies);
        let (marks, mut writes) = (self.marks, vec![]);
        for profile in named.filter_map(Spelled::meaning).collect::<BTreeSet<_>>() {
            // A namespace that the user named may hold other apps.
            let pods = if marks.is_guest() { marks.app_pods() } else { Labels::new() };
            let metadata = marks.of_app(&format!("{}-{profile}", marks.app));
            let wanted = Wanted::of_profile(profile, pods, metadata, marks.owner());
            self.keep(wanted.id.clone());
            let existing = self.inventory.get(&wanted.id).and_then(typed::<NetworkPolicy>);
            match &existing {
                Some(it) if self.is_ignored(&wanted.id, &it.metadata) => {}
                Some(it) if Owner::of(&it.metadata).is_some_and(|it| it != marks.owner()) => {
                    self.block(format!(
                        "{} in namespace {} has another owner; delete it",
                        wanted.id, marks.namespace
                    ));
                }
                Some(it) if !marks.may_write(&it.metadata) => {
                    self.block(self.not_ours(&wanted.id, &it.metadata));
                }
                _ => writes.extend(wanted.write(existing.as_ref())),
            }
        }
        vec![writes, self.sweep(is::<NetworkPolicy>)]
    }
}
