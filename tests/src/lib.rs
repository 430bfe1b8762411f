//! The harness behind the end-to-end tests, the benchmarks and the demo.
//!
//! It runs real programs on loopback, each in a scratch folder, and stops them when their handle is
//! dropped. Nothing reads the user's kubeconfig.

mod api;
mod bulk;
mod control_plane;
mod depot;
mod gateway;
mod helm;
mod https;
mod hub;
mod lab;
mod node;
mod pki;
mod program;
mod prometheus;
mod proxy;
mod readiness;
mod registry;
mod sampler;
mod slow_servers;
mod ssh;
mod stand_in;
mod storage;
mod visitors;
mod wait;
mod webhook;

pub use api::Api;
pub use bulk::Verb;
pub use control_plane::ControlPlane;
pub use depot::{Depot, PASSWORD, USER};
pub use gateway::Gateway;
pub use helm::Helm;
pub use https::{Answer, Https};
pub use hub::{COMMIT, HUB_MODEL, HUB_TOKEN, Hub, HubFault};
pub use lab::Lab;
pub use node::{
    NODE, add_node, in_namespaces, is_in_namespaces, load_picchu, program_in_namespaces,
    whole_cluster,
};
pub use pki::{Authority, KeyKind};
pub use program::{Call, Daemon, Ran, data, free_port, program, root};
pub use prometheus::{Alert, AlertSwitch, Prometheus};
pub use proxy::{Fault, Proxy};
pub use readiness::Readiness;
pub use registry::Registry;
pub use sampler::Sampler;
pub use slow_servers::SlowServer;
pub use ssh::Sshd;
pub use stand_in::{Heard, StandIn};
pub use storage::{KEY_ID, KEY_SECRET, Storage};
pub use visitors::{Visit, Visitors, request, request_with};
pub use wait::{stop_waiting_on_signals, until_interrupted, wait_for};
pub use webhook::Webhook;
