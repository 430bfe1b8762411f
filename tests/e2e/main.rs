//! The end-to-end tests, in one binary to keep builds short.
//!
//! Those marked `ignore` need other projects' files; `./dev test` runs them when it has some.
#![cfg(test)]

mod admit;
mod connection;
mod demo;
mod fixtures;
mod gate;
mod install;
mod manifests;
mod ownership;
mod reconcile;
mod revisions;
mod transport;
