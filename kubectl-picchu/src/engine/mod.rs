//! What every feature shares: connecting, reading, carrying out plans, and running them once, until
//! they settle or for ever.

mod act;
mod connection;
mod diff;
mod discovery;
mod error;
mod kubeconfig;
mod run;

pub(crate) use act::{Applied, DryRun, Mode, Report, carry_out};
pub(crate) use connection::Connection;
pub(crate) use discovery::{Discovery, Served};
pub use error::Error;
pub(crate) use error::Fault;
pub(crate) use kubeconfig::ConnectionArgs;
pub(crate) use run::{Deadline, Progress, Reconciler, Scope, Until, pass, run};
