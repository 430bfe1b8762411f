//! The rights that a change to an owned policy needs, and the verdict once they are known.

use super::Owner;
use crate::admission::{Denial, Verdict};

/// A change that is allowed if the requester may update every one of some objects.
#[derive(Debug)]
pub struct Inquiry {
    pub(super) policy: String,
    pub(super) user: String,
    pub(super) claims: Vec<Claim>,
    /// For a change that is allowed.
    pub(super) warning: Option<String>,
}

/// One object that the requester must be able to update.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The object.
    pub owner: Owner,
    pub(super) role: Role,
}

/// What an owner has to do with the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It owns the stored policy, and goes on doing so.
    Staying,
    /// It owns the stored policy, which is being deleted, unmarked or handed over.
    Leaving,
    /// The new mark names it.
    Arriving,
    /// A new owner reference names it.
    Referenced,
}

/// What the API server said of one claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// The requester may update the object.
    Granted,
    /// The requester may not.
    Refused,
    /// The cluster has no such kind at that scope, and the requester is not an administrator.
    NoSuchKind,
    /// There was no answer, for this reason.
    Unanswered(String),
}

impl Claim {
    /// The namespace to ask about, given whether the owner's kind is namespaced. `None` if the
    /// mark states the other scope, and `Some("")` for a cluster-scoped owner.
    pub fn namespace_if(&self, namespaced: bool) -> Option<&str> {
        match (self.owner.namespace.as_deref(), namespaced) {
            (Some(namespace), true) => Some(namespace),
            (None, false) => Some(""),
            // An owner reference does not say which scope it means.
            (Some(_), false) if self.role == Role::Referenced => Some(""),
            (Some(_), false) | (None, true) => None,
        }
    }

    /// Whether an administrator may stand in when the owner's kind is gone. Otherwise nobody could
    /// ever remove the policy.
    pub fn admits_administrator(&self) -> bool {
        self.role == Role::Leaving
    }
}

impl Inquiry {
    /// What to ask the API server.
    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    /// The verdict, given an answer for each claim in order. A missing answer is a refusal.
    pub fn decide(self, answers: &[Access]) -> Verdict {
        let mut answers = answers.iter();
        let objections: Vec<String> = (self.claims.iter())
            .filter_map(|claim| self.objection(claim, answers.next().unwrap_or(&Access::Refused)))
            .collect();
        if objections.is_empty() {
            return self.warning.map(Verdict::warning).unwrap_or_default();
        }
        Denial::Forbidden(format!("NetworkPolicy {} {}", self.policy, objections.join("; it ")))
            .into()
    }

    fn objection(&self, claim: &Claim, access: &Access) -> Option<String> {
        let (owner, user) = (&claim.owner, &self.user);
        let relation = match claim.role {
            Role::Staying | Role::Leaving => "is owned by",
            Role::Arriving => "would be owned by",
            Role::Referenced => "would have an owner reference to",
        };
        let obstacle = match (access, claim.role) {
            (Access::Granted, _) => return None,
            (Access::Refused, _) => {
                format!("which user {user:?} may not update: ask someone who may")
            }
            (Access::NoSuchKind, Role::Staying | Role::Leaving) => {
                "but the cluster has no such kind at that scope: \
                 someone who may update all Namespaces can delete the policy"
                    .into()
            }
            (Access::NoSuchKind, Role::Arriving | Role::Referenced) => {
                "but the cluster has no such kind at that scope: see kubectl api-resources".into()
            }
            (Access::Unanswered(why), _) => {
                format!("and the rights of user {user:?} could not be checked ({why}): try again")
            }
        };
        Some(format!("{relation} {owner}, {obstacle}"))
    }
}
