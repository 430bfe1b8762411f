//! The end-to-end tests, in one binary to keep builds short.
//!
//! Those marked `ignore` need other projects' files, promtool or root; `./dev test --all` runs them.
#![cfg(test)]

mod admit;
mod connection;
mod custody;
mod demo;
mod fixtures;
mod fleets;
mod gate;
mod guard;
mod helm;
mod install;
mod interruptions;
mod manifests;
mod model;
mod ownership;
mod pods;
mod policy_sync;
mod reachability;
mod reconcile;
mod revisions;
mod routers;
mod sample;
mod steering;
mod transport;
