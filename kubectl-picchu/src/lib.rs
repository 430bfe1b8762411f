//! picchu's kubectl plugin: it gathers facts, carries out the plans of [`picchu`], and prints.
//!
//! The [`revision`], [`helm`], [`netpol`], [`model`] and [`sample`] modules offer the same work to other programs.

mod cli;
mod cosign;
mod deployment;
mod download;
mod files;
pub mod helm;
mod install;
pub mod model;
pub mod netpol;
mod policy;
mod private_folder;
mod process_runner;
mod registry;
pub mod revision;
pub mod sample;
mod yaml;

pub use cli::Cli;
pub use picchu_engine::Error;
