//! Owned NetworkPolicies: whoever may update the owner may change its policies, and nobody else.

mod inquiry;
mod owner;
mod ownership;
mod planner;
mod profile;

pub use inquiry::{Access, Claim, Inquiry};
pub use owner::Owner;
pub use ownership::CLEANERS;
pub(crate) use ownership::admit;
pub use planner::{Declaration, plan_create, plan_delete};
pub use profile::Profile;
