//! The two helm programs that picchu is tested with.

use std::path::PathBuf;

use crate::{Call, ControlPlane, program, root};

/// A major version of Helm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are numbers")]
pub enum Helm {
    Three = 3,
    Four = 4,
}

impl Helm {
    /// The folder that holds its program.
    pub fn folder(self) -> PathBuf {
        root().join(format!(".tools/helm{}/bin", self as u8))
    }

    /// A call that reaches no cluster.
    pub fn call(self, words: &str) -> Call {
        program(self.folder().join("helm"), words)
    }

    /// A call as an administrator of `plane`.
    pub fn on(self, plane: &ControlPlane, words: &str) -> Call {
        self.call(words).env("KUBECONFIG", plane.file("kubeconfig")).env("HOME", plane.file(""))
    }
}
