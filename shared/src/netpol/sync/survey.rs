//! What each owner wants, set beside what is there.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicySpec};
use kube::{Resource, ResourceExt, core::ObjectMeta};

use super::{Presence, Snapshot};
use crate::{
    keys,
    netpol::{
        NetworkPolicySet, Owner, Wanted,
        record::{Record, Source, other_holder},
        set::Entry,
        traffic::Selector,
    },
    plan::{Action, ObjectId, Outcome},
};

const SECOND_CLAIM: &str = "two entries want it; the first applies";
const ABROAD: &str = "the set is in another namespace";
const UNTRUSTED: &str = "sync the owner's namespace with -n, pass --trust-authors, or give that namespace the label picchu.medium.engineering/trusted=true";

pub(in crate::netpol) struct Survey<'a> {
    pub(super) snapshot: &'a Snapshot,
    /// By namespace and name.
    pub(super) stock: HashMap<&'a str, BTreeMap<&'a str, &'a NetworkPolicy>>,
}

/// All that concerns one owner.
pub(in crate::netpol) struct Charge<'a> {
    pub owner: Owner,
    pub set: Option<&'a NetworkPolicySet>,
    pub slots: Vec<Slot<'a>>,
    /// What is wrong with the owner itself.
    pub fault: Option<(Outcome, String)>,
    pub warnings: Vec<String>,
}

/// One name in one namespace.
pub(in crate::netpol) struct Slot<'a> {
    pub id: ObjectId,
    pub existing: Option<&'a NetworkPolicy>,
    pub step: Step,
    pub troubles: Vec<(Trouble, String)>,
    pub(super) delay: Duration,
}

pub(in crate::netpol) enum Step {
    Keep,
    /// The write, and the policy that comes of it.
    Write(Box<(Action, NetworkPolicy)>),
    Prune,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::netpol) enum Trouble {
    /// Somebody else's policy has the name.
    Squatted,
    /// Another policy opens what this one isolates.
    Undercut,
    /// It cannot be written.
    Blocked,
    /// picchu could not find out.
    Unknown,
}

impl Slot<'_> {
    pub(in crate::netpol) fn namespace(&self) -> &str {
        self.id.namespace.as_deref().unwrap_or_default()
    }

    pub(super) fn hold(&mut self, trouble: Trouble, message: impl Into<String>) {
        self.step = Step::Keep;
        self.troubles.push((trouble, message.into()));
    }

    fn aim(&mut self, wanted: &Wanted) {
        let is_done =
            wanted.record.once && self.existing.and_then(Record::of).is_some_and(|it| it.once);
        if let Some(write) = wanted.write(self.existing).filter(|_| !is_done) {
            self.step = Step::Write(Box::new((write, wanted.over(self.existing))));
        }
    }

    /// The policy as it will be after this pass.
    pub(in crate::netpol) fn planned(&self) -> Option<&NetworkPolicy> {
        match &self.step {
            Step::Keep => self.existing,
            Step::Write(write) => Some(&write.1),
            Step::Prune => None,
        }
    }

    pub(in crate::netpol) fn is_pruned(&self) -> bool {
        matches!(self.step, Step::Prune)
    }

    pub(in crate::netpol) fn is_written(&self) -> bool {
        matches!(self.step, Step::Write(_))
    }
}

impl<'a> Survey<'a> {
    pub(in crate::netpol) fn new(snapshot: &'a Snapshot) -> Self {
        let mut stock = HashMap::<_, BTreeMap<_, _>>::new();
        for policy in &snapshot.policies {
            let [namespace, name] = [&policy.metadata.namespace, &policy.metadata.name]
                .map(|it| it.as_deref().unwrap_or_default());
            stock.entry(namespace).or_default().insert(name, policy);
        }
        Self { snapshot, stock }
    }

    pub(in crate::netpol) fn charges(&self) -> Vec<Charge<'a>> {
        let mut owned = HashMap::<_, Vec<_>>::new();
        for policy in &self.snapshot.policies {
            owned.entry(Owner::of(&policy.metadata)).or_default().push(policy);
        }
        let mut recorded = BTreeMap::<_, Vec<_>>::new();
        for (owner, policy) in self.snapshot.recorded() {
            recorded.entry(owner).or_default().push(policy);
        }
        let sets = self.snapshot.sets.objects.iter();
        let sets = sets.map(|set| {
            self.of_set(set, owned.get(&Some(set.as_owner())).map_or(&[], Vec::as_slice))
        });
        let mut charges: Vec<_> = sets
            .chain(recorded.into_iter().map(|(it, policies)| self.of_other(it, &policies)))
            .collect();
        for charge in &mut charges {
            // Creating anything there would be refused, and all of it is about to go.
            charge.slots.retain(|slot| {
                self.namespace(slot.namespace()).is_none_or(|it| it.deletion_timestamp.is_none())
            });
            charge.slots.iter_mut().for_each(|slot| self.recall_setback(slot));
        }
        charges.iter_mut().for_each(Charge::spare_the_replaced);
        self.find_undercuts(&mut charges);
        // That may have held back more writes.
        charges.iter_mut().for_each(Charge::spare_the_replaced);
        charges
    }

    pub(super) fn namespace(&self, name: &str) -> Option<&'a ObjectMeta> {
        self.snapshot.namespaces.as_ref()?.get(name)
    }

    /// Whether the caller's rights may be used on behalf of an owner in this namespace.
    pub(super) fn trusts(&self, owner: &Owner) -> bool {
        let trusted = |name: &String| self.namespace(name)?.labels.as_ref()?.get(keys::TRUSTED);
        self.snapshot.vouched
            || owner.namespace.as_ref().is_none_or(|it| trusted(it).is_some_and(|it| it == "true"))
    }

    fn slot(&self, namespace: &str, name: &str) -> Slot<'a> {
        Slot {
            id: ObjectId::named::<NetworkPolicy>(namespace, name),
            existing: self.stock.get(namespace).and_then(|it| it.get(name)).copied(),
            step: Step::Keep,
            troubles: vec![],
            delay: Duration::ZERO,
        }
    }

    fn slot_of(&self, policy: &NetworkPolicy, step: Step) -> Slot<'a> {
        Slot { step, ..self.slot(&policy.namespace().unwrap_or_default(), &policy.name_any()) }
    }

    fn recall_setback(&self, slot: &mut Slot<'_>) {
        if let Some((outcome, message)) = self.snapshot.setbacks.get(&slot.id) {
            slot.hold(
                if *outcome == Outcome::Failed { Trouble::Blocked } else { Trouble::Unknown },
                message,
            );
        }
    }

    /// While the source cannot be had, a copy keeps to what it last took from it.
    fn follow(
        &self,
        slot: &mut Slot<'_>,
        source: &Source,
        may_read: bool,
    ) -> Option<NetworkPolicySpec> {
        let found = self.slot(&source.namespace, &source.name).existing;
        slot.troubles.push(match (found, self.snapshot.unread.get(&source.namespace)) {
            _ if !may_read => {
                (Trouble::Blocked, format!("its source is in another namespace; {UNTRUSTED}"))
            }
            (Some(found), _) => return Some(Record::spec_to_copy(found)),
            (None, Some(why)) => (Trouble::Unknown, format!("cannot read its source: {why}")),
            (None, None) => (Trouble::Blocked, source.is_missing()),
        });
        slot.existing.and_then(Record::of).map(|record| record.spec)
    }

    fn of_other(&self, owner: Owner, policies: &[&'a NetworkPolicy]) -> Charge<'a> {
        let presence = self.snapshot.owners.get(&owner);
        // A rollout's ReleaseManager may be in another cluster, and the rollout prunes for itself.
        let is_of_rollout = |it: &NetworkPolicy| it.labels().contains_key(keys::DELIVERY_NAMESPACE);
        let slots = policies.iter().map(|policy| {
            let reference = match presence.filter(|_| !is_of_rollout(policy)) {
                Some(Presence::Gone) => return self.slot_of(policy, Step::Prune),
                Some(Presence::Present(reference)) => Some(reference.clone()),
                Some(Presence::Unknown(_)) | None => None,
            };
            let mut slot = self.slot_of(policy, Step::Keep);
            let Some(mut record) = Record::of(policy) else { return slot };
            if let Some(source) = record.source.as_ref().filter(|_| !record.once) {
                let may_read = slot.namespace() == source.namespace
                    || self.may_reach(&owner, &source.namespace);
                record.spec = self.follow(&mut slot, source, may_read).unwrap_or_default();
            }
            slot.aim(&Wanted {
                id: slot.id.clone(),
                owner: owner.clone(),
                reference,
                record,
                delegation: None,
            });
            slot
        });
        let warnings = match presence {
            Some(Presence::Unknown(why)) if !policies.iter().all(|it| is_of_rollout(it)) => {
                vec![format!("its policies are kept, since it is not known to be gone: {why}")]
            }
            _ => vec![],
        };
        Charge { slots: slots.collect(), owner, set: None, fault: None, warnings }
    }

    fn of_set(&self, set: &'a NetworkPolicySet, owned: &[&'a NetworkPolicy]) -> Charge<'a> {
        let mut charge = Charge {
            owner: set.as_owner(),
            set: Some(set),
            slots: vec![],
            fault: None,
            warnings: vec![],
        };
        let entries = match set.check() {
            Ok((entries, warnings)) => {
                let told = set
                    .status
                    .as_ref()
                    .is_some_and(|it| it.observed_generation == set.metadata.generation);
                charge.warnings = if told { vec![] } else { warnings };
                entries
            }
            Err(invalid) => {
                return Charge { fault: Some((Outcome::Failed, invalid.to_string())), ..charge };
            }
        };
        if set.metadata.deletion_timestamp.is_some() {
            return charge;
        }
        let (mut places, mut sources) = (HashMap::new(), HashSet::new());
        for entry in &entries {
            for namespace in self.namespaces_of(entry, &mut charge) {
                let slot = self.slot_for(set, entry, &namespace);
                let source = entry.policy.source_for(&charge.owner);
                if slot.existing.is_some() && source.is_some_and(|source| source.id() == slot.id) {
                    sources.insert(slot.id);
                    continue;
                }
                let place = *places.entry(slot.id.clone()).or_insert(charge.slots.len());
                match charge.slots.get_mut(place) {
                    Some(first) => first.troubles.push((Trouble::Blocked, SECOND_CLAIM.into())),
                    None => charge.slots.push(slot),
                }
            }
        }
        let is_wanted = |id: &ObjectId| places.contains_key(id) || sources.contains(id);
        for policy in
            owned.iter().filter(|it| charge.fault.is_none() && !is_wanted(&ObjectId::of(**it)))
        {
            let mut slot = self.slot_of(policy, Step::Prune);
            if !self.may_reach(&charge.owner, slot.namespace()) {
                slot.hold(Trouble::Blocked, format!("{ABROAD}; {UNTRUSTED}"));
            }
            charge.slots.push(slot);
        }
        charge
    }

    fn may_reach(&self, owner: &Owner, namespace: &str) -> bool {
        owner.namespace.as_deref() == Some(namespace) || self.trusts(owner)
    }

    fn namespaces_of(&self, entry: &Entry<'_>, charge: &mut Charge<'_>) -> Vec<String> {
        let mut names = entry.named_namespaces(&charge.owner);
        let selector =
            entry.policy.namespace_selector.as_ref().and_then(|it| Selector::new(Some(it)).ok());
        match (selector, &self.snapshot.namespaces) {
            (Some(selector), Some(all)) => {
                // Isolating the cluster's own pods would break it, so that takes naming them.
                let all = all
                    .iter()
                    .filter(|(name, _)| !keys::UNWATCHED_NAMESPACES.contains(&name.as_str()));
                let selected = all.filter(|(_, it)| {
                    selector.matches(it.labels.as_ref().unwrap_or(&BTreeMap::new()))
                });
                names.extend(selected.map(|(name, _)| name.clone()));
            }
            (Some(_), None) => {
                let why = "namespaceSelector needs the right to list Namespaces, and NetworkPolicies in all of them";
                charge.fault = Some((Outcome::Unknown, why.into()));
            }
            (None, _) => {}
        }
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        names
    }

    fn slot_for(
        &self,
        set: &NetworkPolicySet,
        Entry { policy, .. }: &Entry<'_>,
        namespace: &str,
    ) -> Slot<'a> {
        let (owner, source) = (set.as_owner(), policy.source_for(&set.as_owner()));
        let mut slot = Slot { delay: policy.sleep, ..self.slot(namespace, &policy.name) };
        let adoptable =
            |it: &&NetworkPolicy| self.snapshot.adopt && Owner::of(&it.metadata).is_none();
        let holder =
            slot.existing.filter(|it| !adoptable(it)).and_then(|it| other_holder(it, &owner));
        // What is the set's own and needs no write takes none of the caller's rights.
        let is_abroad = !self.may_reach(&owner, namespace);
        if is_abroad && slot.existing.is_none_or(|it| other_holder(it, &owner).is_some()) {
            slot.hold(Trouble::Blocked, format!("{ABROAD}; {UNTRUSTED}"));
        } else if let Some(why) = self.snapshot.unread.get(namespace) {
            slot.hold(Trouble::Unknown, why);
        } else if self.snapshot.namespaces.is_some() && self.namespace(namespace).is_none() {
            slot.hold(Trouble::Blocked, "the namespace does not exist");
        } else if let Some(holder) = holder {
            let way_out =
                if holder == "has no owner" { "pass --adopt" } else { "choose another name" };
            slot.hold(
                Trouble::Squatted,
                format!("a policy of that name exists and {holder}; delete it, or {way_out}"),
            );
        } else {
            let spec = match &source {
                Some(source) => {
                    self.follow(&mut slot, source, self.may_reach(&owner, &source.namespace))
                }
                None => Some(policy.spec()),
            };
            let Some(spec) = spec else { return slot };
            let mut wanted = Wanted::new(policy, namespace, spec, &owner, set.owner_ref(&()));
            wanted.delegation.get_or_insert_default();
            slot.aim(&wanted);
            if is_abroad && slot.is_written() {
                slot.hold(Trouble::Blocked, format!("{ABROAD}; {UNTRUSTED}"));
            }
        }
        slot
    }
}

impl Charge<'_> {
    /// A policy must not go from a namespace in which the one that takes its place is held up.
    fn spare_the_replaced(&mut self) {
        let held = self
            .slots
            .iter()
            .filter(|slot| slot.troubles.iter().any(|(it, _)| *it != Trouble::Undercut));
        let held: HashSet<_> = held.map(|slot| slot.namespace().to_owned()).collect();
        self.slots.retain(|slot| !(slot.is_pruned() && held.contains(slot.namespace())));
    }
}
