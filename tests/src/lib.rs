//! The harness behind the end-to-end tests, the benchmarks and the demo.
//!
//! It runs real programs on loopback, each in a scratch folder, and stops them when their handle is
//! dropped. Nothing here stands in for Kubernetes, and nothing reads the user's kubeconfig.

mod control_plane;
mod https;
mod lab;
mod pki;
mod program;
mod prometheus;
mod wait;
mod webhook;

pub use control_plane::ControlPlane;
pub use https::{Answer, Https};
pub use lab::Lab;
pub use pki::{Authority, KeyKind};
pub use program::{Call, Daemon, Ran, data, free_port, program, root};
pub use prometheus::{Alert, Prometheus};
pub use wait::{stop_waiting_on_signals, until_interrupted, wait_for};
pub use webhook::Webhook;
