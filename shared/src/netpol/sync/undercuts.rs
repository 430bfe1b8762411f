//! Finding the policies that open what an owned one isolates, however they got there.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::networking::v1::NetworkPolicy;

use super::survey::{Charge, Slot, Survey, Trouble};
use crate::netpol::{
    Owner,
    guard::{Opening, Proposal, Strictness},
    traffic::Policy,
};

/// A slot of the namespace in question, and whether its writes would borrow the caller's rights.
type Occupant<'s, 'a> = (&'s mut Slot<'a>, bool);

impl<'a> Survey<'a> {
    pub(super) fn find_undercuts(&self, charges: &mut [Charge<'a>]) {
        let mut by_namespace = HashMap::<_, Vec<Occupant<'_, 'a>>>::new();
        for Charge { owner, set, slots, .. } in charges {
            // Anyone who owns a policy can write its record, and its source may be anywhere.
            let borrows = set.is_none() || !self.trusts(owner);
            for slot in slots {
                by_namespace.entry(slot.namespace().to_owned()).or_default().push((slot, borrows));
            }
        }
        for (namespace, mut slots) in by_namespace {
            let labels = self.namespace(&namespace).map(|it| it.labels.clone().unwrap_or_default());
            if labels.is_none_or(|labels| Strictness::of(&labels) == Some(Strictness::Enforce)) {
                self.hold_openings(&namespace, &mut slots);
            }
            let policies = self.after(&namespace, &slots);
            for new in &policies {
                for Opening { isolated_by, example, .. } in
                    (Proposal { namespace: &namespace, old: None, new }).openings(&policies)
                {
                    let message = format!("policy {} undercuts it, and allows {example}", new.name);
                    let concerned = slots.iter_mut().find(|(slot, _)| slot.id.name == isolated_by);
                    if let Some((slot, _)) = concerned {
                        slot.troubles.push((Trouble::Undercut, message));
                    }
                }
            }
        }
    }

    /// The webhook would judge these writes by the caller's rights, and not by their author's.
    fn hold_openings(&self, namespace: &str, slots: &mut [Occupant<'_, 'a>]) {
        let policies = self.after(namespace, slots);
        for (slot, _) in slots.iter_mut().filter(|(slot, borrows)| *borrows && slot.is_written()) {
            let Some(new) = policies.iter().find(|it| it.name == slot.id.name) else { continue };
            let old = slot.existing.and_then(|old| Policy::new(namespace, old).ok());
            let openings = Proposal { namespace, old: old.as_ref(), new }.openings(&policies);
            if let Some(Opening { owner, isolated_by, example }) = openings.first() {
                let what = format!(
                    "it would open {example}, which {owner} keeps closed with {isolated_by}"
                );
                slot.hold(
                    Trouble::Blocked,
                    format!("{what}; only netpol update, or a trusted set, may do that"),
                );
            }
        }
    }

    /// The namespace's policies as they will be, or none if they all have one owner.
    fn after(&self, namespace: &str, slots: &[Occupant<'_, 'a>]) -> Vec<Policy> {
        let mut policies: BTreeMap<&str, &NetworkPolicy> =
            self.stock.get(namespace).cloned().unwrap_or_default();
        for (slot, _) in slots {
            match slot.planned() {
                Some(policy) => policies.insert(&slot.id.name, policy),
                None => policies.remove(slot.id.name.as_str()),
            };
        }
        let mut owners = policies.values().map(|policy| Owner::of(&policy.metadata));
        let first = owners.next();
        if owners.all(|owner| Some(owner) == first) {
            return vec![];
        }
        policies.values().filter_map(|policy| Policy::new(namespace, policy).ok()).collect()
    }
}
