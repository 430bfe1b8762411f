//! picchu's kubectl plugin: it gathers facts, carries out the plans of [`picchu`], and prints.
//!
//! The [`revision`] module offers the same work to other programs.

mod cli;
mod engine;
mod files;
mod install;
mod netpol;
pub mod revision;

#[doc(hidden)]
pub use cli::Cli;
pub use engine::Error;
