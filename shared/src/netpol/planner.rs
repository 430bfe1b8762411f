//! Creating and deleting one owned policy.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::networking::v1::NetworkPolicy,
    apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference},
};
use kube::core::ObjectMeta;

use super::{Owner, Profile};
use crate::{
    keys,
    plan::{Action, ObjectId, Outcome, Plan},
};

/// A policy that an owner wants.
#[derive(Debug)]
pub struct Declaration {
    /// The policy's namespace.
    pub namespace: String,
    /// The policy's name.
    pub name: String,
    /// The labels of the pods that it applies to. Empty means every pod.
    pub pod_labels: BTreeMap<String, String>,
    /// Its rules.
    pub profile: Profile,
    /// Its owner.
    pub owner: Owner,
    /// The owner as it exists now.
    pub reference: OwnerReference,
}

impl Declaration {
    fn policy(&self) -> NetworkPolicy {
        // A reference has no namespace. One to an owner elsewhere counts as absent, and the garbage
        // collector would delete the policy at once.
        let referable = self.owner.namespace.as_ref().is_none_or(|it| *it == self.namespace);
        let reference = OwnerReference {
            controller: Some(true),
            block_owner_deletion: Some(true),
            ..self.reference.clone()
        };
        let mut metadata = ObjectMeta {
            namespace: Some(self.namespace.clone()),
            name: Some(self.name.clone()),
            owner_references: referable.then(|| vec![reference]),
            ..ObjectMeta::default()
        };
        self.owner.mark(&mut metadata);
        let match_labels = Some(self.pod_labels.clone()).filter(|labels| !labels.is_empty());
        let pods = LabelSelector { match_labels, match_expressions: None };
        NetworkPolicy { metadata, spec: Some(self.profile.spec(pods)) }
    }

    fn warnings(&self) -> Vec<String> {
        let Self { namespace, owner, .. } = self;
        let mut warnings = vec![];
        if owner.namespace.as_ref() == Some(namespace) {
            warnings.push(format!(
                "{owner} shares the policy's namespace, so those who edit {namespace} can likely \
                 change both; to bind them, choose an owner beyond their reach"
            ));
        }
        if keys::UNWATCHED_NAMESPACES.contains(&namespace.as_str()) {
            warnings.push(format!(
                "the webhook does not see {namespace}, so ownership is not enforced there"
            ));
        }
        if self.profile == Profile::AllowDnsEgress {
            warnings.push(
                "the selected pods lose all other egress, unless another policy allows it".into(),
            );
        }
        warnings
    }
}

/// Creates the policy, unless one of its name exists.
pub fn plan_create(declaration: &Declaration, existing: Option<&NetworkPolicy>) -> Plan {
    let (wanted, owner) = (declaration.policy(), &declaration.owner);
    let id = ObjectId::of(&wanted);
    let Some(existing) = existing else {
        let plan = Plan::idle(id, Outcome::Settled, format!("owned by {owner}"));
        return Plan { warnings: declaration.warnings(), ..plan.then([Action::create(&wanted)]) };
    };
    if let Some(holder) = other_holder(existing, owner) {
        let summary = format!("it already exists and {holder}; choose another name");
        return Plan::idle(id, Outcome::Failed, summary);
    }
    let mut plan = Plan::idle(id, Outcome::Settled, format!("it already exists, owned by {owner}"));
    if existing.spec != wanted.spec {
        let warning =
            "its rules differ from these and were left alone; delete it first to replace them";
        plan.warnings.push(warning.into());
    }
    plan
}

/// Deletes the policy, if it is `owner`'s.
pub fn plan_delete(id: ObjectId, owner: &Owner, existing: Option<&NetworkPolicy>) -> Plan {
    let Some(existing) = existing else {
        return Plan::idle(id, Outcome::Settled, "it does not exist");
    };
    match other_holder(existing, owner) {
        Some(holder) => {
            Plan::idle(id, Outcome::Failed, format!("it {holder}, so it was not deleted"))
        }
        None => Plan::idle(id, Outcome::Settled, format!("it was owned by {owner}"))
            .then([Action::delete(existing)]),
    }
}

fn other_holder(policy: &NetworkPolicy, owner: &Owner) -> Option<String> {
    match Owner::of(&policy.metadata) {
        Some(holder) if holder == *owner => None,
        Some(holder) => Some(format!("is owned by {holder}")),
        None => Some("has no owner".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declaration(owner_namespace: Option<&str>) -> Declaration {
        let namespace = owner_namespace.map(String::from);
        Declaration {
            namespace: "shop".into(),
            name: "deny".into(),
            pod_labels: BTreeMap::new(),
            profile: Profile::DenyAll,
            owner: Owner {
                group: String::new(),
                kind: "Thing".into(),
                namespace,
                name: "a".into(),
            },
            reference: OwnerReference::default(),
        }
    }

    #[test]
    fn the_owner_reference_is_set_only_where_kubernetes_honours_it() {
        for (namespace, referenced, warned) in
            [(None, true, false), (Some("shop"), true, true), (Some("platform"), false, false)]
        {
            let declaration = declaration(namespace);
            let metadata = declaration.policy().metadata;
            assert_eq!(Owner::of(&metadata).as_ref(), Some(&declaration.owner));
            assert_eq!(metadata.owner_references.is_some(), referenced, "{namespace:?}");
            assert_eq!(plan_create(&declaration, None).warnings.len(), usize::from(warned));
        }
    }

    #[test]
    fn a_policy_that_is_not_the_owners_is_neither_replaced_nor_deleted() {
        let mine = declaration(None);
        let cases = [
            (declaration(Some("platform")).policy(), "is owned by Thing platform/a"),
            (NetworkPolicy::default(), "has no owner"),
        ];
        for (existing, reason) in cases {
            let delete = plan_delete(ObjectId::of(&existing), &mine.owner, Some(&existing));
            for plan in [plan_create(&mine, Some(&existing)), delete] {
                assert!(plan.stages.is_empty() && plan.summary.contains(reason), "{plan:?}");
                assert_eq!(plan.outcome, Outcome::Failed);
            }
        }
    }

    #[test]
    fn creating_again_writes_nothing_and_warns_of_other_rules() {
        let existing = declaration(None).policy();
        for (profile, warnings) in [(Profile::DenyAll, 0), (Profile::DenyAllEgress, 1)] {
            let plan = plan_create(&Declaration { profile, ..declaration(None) }, Some(&existing));
            assert_eq!(
                (plan.outcome, plan.stages.len(), plan.warnings.len()),
                (Outcome::Settled, 0, warnings)
            );
        }
    }
}
