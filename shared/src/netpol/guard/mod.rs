//! The widening guard. Policies add up, so a second one could undo what an owned one isolates.
//!
//! It reasons about every pod that there could be, so it may be too strict but is never too lax.

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, fmt};

use super::{
    Owner,
    inquiry::{Claim, Role},
    traffic::{Budget, Direction, Flows, Policy, Selector, TooComplex},
};
use crate::keys;

/// Each costs an access review. Past this many, an administrator has to decide.
const MOST_OWNERS: usize = 8;

/// What a namespace's label asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// Refuse an opening.
    Enforce,
    /// Admit it, with a warning.
    Warn,
}

impl Strictness {
    /// `None` for a namespace that is not guarded. A mistyped value enforces.
    pub fn of(namespace_labels: &BTreeMap<String, String>) -> Option<Self> {
        let value = namespace_labels.get(keys::NETPOL_GUARD)?;
        Some(if value == "warn" { Self::Warn } else { Self::Enforce })
    }
}

/// A guarded namespace.
#[derive(Clone, Copy, Debug)]
pub struct Guard<'a> {
    /// What its label asks for.
    pub strictness: Strictness,
    /// Its policies. Only the owned ones count.
    pub policies: &'a [Policy],
}

/// A change to one policy.
#[derive(Clone, Copy)]
pub(super) struct Proposal<'a> {
    pub namespace: &'a str,
    /// What the stored version allows is not new.
    pub old: Option<&'a Policy>,
    pub new: &'a Policy,
}

/// Traffic that a policy lets through, which an owned policy keeps out.
pub(super) struct Opening<'a> {
    pub owner: &'a Owner,
    /// The owned policy's name.
    pub isolated_by: &'a str,
    pub example: Example,
}

pub(super) enum Example {
    Connection(String),
    /// The question was too large, so the answer is yes.
    Unknown,
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connection(connection) => write!(f, "traffic {connection}"),
            Self::Unknown => {
                f.write_str("more than can be checked (use fewer peers and selectors)")
            }
        }
    }
}

impl<'a> Proposal<'a> {
    /// One opening for each other owner that does not permit all that it lets through.
    pub(super) fn openings(self, policies: &'a [Policy]) -> Vec<Opening<'a>> {
        let (mut openings, mut budget) = (Vec::<Opening<'_>>::new(), Budget::default());
        let others = || policies.iter().filter(|it| it.name != self.new.name);
        for isolating in others() {
            let owner = isolating.owner.as_ref().filter(|owner| {
                self.new.owner.as_ref() != Some(owner)
                    && openings.iter().all(|it| it.owner != *owner)
            });
            let Some(owner) = owner else { continue };
            let owners_own: Vec<_> = others().filter(|it| it.owner == isolating.owner).collect();
            let mut directions =
                Direction::BOTH.into_iter().filter(|it| isolating.rules(*it).is_some());
            let example = directions
                .find_map(|it| self.example(it, &isolating.pods, &owners_own, &mut budget));
            openings.extend(example.map(|example| Opening {
                owner,
                isolated_by: &isolating.name,
                example,
            }));
        }
        openings
    }

    /// A connection of `pods` that it newly allows, and that `permitting` neither allow nor delegate.
    fn example(
        self,
        direction: Direction,
        pods: &Selector,
        permitting: &[&Policy],
        budget: &mut Budget,
    ) -> Option<Example> {
        let rules = self.new.rules(direction).filter(|rules| !rules.is_empty())?;
        let mut search = || {
            let allowing = permitting
                .iter()
                .chain(&self.old)
                .map(|it| (it, it.rules(direction).unwrap_or_default()));
            let delegating = permitting.iter().map(|it| (it, it.delegated(direction)));
            let mut covers = vec![];
            for (policy, rules) in delegating.chain(allowing) {
                covers.extend(Flows::of(&policy.pods, rules, budget)?);
            }
            let flows = Flows::of(&self.new.pods, rules, budget)?;
            flows.iter().find_map(|it| it.escaping(pods, &covers, budget).transpose()).transpose()
        };
        match search() {
            Ok(escaping) => {
                escaping.map(|it| Example::Connection(it.example(self.namespace, direction)))
            }
            Err(TooComplex) => Some(Example::Unknown),
        }
    }

    /// The rights that it needs in a guarded namespace.
    pub(super) fn claims(self, policies: &'a [Policy]) -> Vec<Claim> {
        let namespace = self.namespace;
        let others = policies.iter().filter(|it| it.name != self.new.name);
        if !others.chain(self.old).any(|policy| policy.owner.is_some()) {
            return Vec::from_iter(self.before_isolation().map(Claim::of_administrator));
        }
        let claims =
            self.openings(policies).into_iter().map(|Opening { owner, isolated_by, example }| {
                let what = format!("would open {example}, which policy {isolated_by} keeps closed");
                Claim { owner: Some(owner.clone()), role: Role::Opened(what) }
            });
        let claims: Vec<_> = claims.collect();
        if claims.len() > MOST_OWNERS {
            let what =
                format!("would open what {} owners keep closed in {namespace}", claims.len());
            return vec![Claim::of_administrator(what)];
        }
        claims
    }

    /// What is reserved until the namespace has an owned policy: an opening made now would undercut
    /// that policy when it comes. So is a first one whose owner the namespace's tenants can make.
    pub(super) fn before_isolation(self) -> Option<String> {
        let (namespace, all, mut budget) = (self.namespace, Selector::default(), Budget::default());
        let opening =
            Direction::BOTH.into_iter().find_map(|it| self.example(it, &all, &[], &mut budget));
        let local_owner =
            self.new.owner.as_ref().filter(|it| it.namespace.as_deref() == Some(namespace));
        match (opening, local_owner) {
            (Some(example), _) => Some(format!(
                "would open {example}, and guarded namespace {namespace} has no owned policy yet"
            )),
            (None, Some(_)) => Some(format!(
                "would be the first owned policy of guarded namespace {namespace}, with an owner inside it"
            )),
            (None, None) => None,
        }
    }
}
