//! picchu's kubectl plugin: it gathers facts, carries out the plans of [`picchu`], and prints.
//!
//! The [`revision`], [`helm`] and [`netpol`] modules offer the same work to other programs.

mod cli;
mod engine;
mod files;
pub mod helm;
mod install;
pub mod netpol;
pub mod revision;

#[doc(hidden)]
pub use cli::Cli;
pub use engine::Error;
mod yaml;
