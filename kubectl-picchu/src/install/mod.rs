//! Installing picchu, removing it, and checking that it works.

mod bundle;
mod doctor;
mod probe;
mod setup;

pub(crate) use bundle::{Bundle, Endpoint, Layout};
pub(crate) use doctor::{Check, Grade, examine};
pub(crate) use setup::{Installer, Refusal, uninstall};
