//! The unit of a controller's work.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use picchu_core::ObjectId;

/// One app, or whatever else a feature reconciles apart from all others.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// An object's own namespace and name.
    pub fn of(object: &ObjectMeta) -> Self {
        Self::beside(object, object.name.as_ref())
    }

    /// An object's namespace, and the value of one of its labels. The name is empty without that label.
    pub fn from_label(object: &ObjectMeta, label: &str) -> Self {
        Self::beside(object, object.labels.as_ref().and_then(|labels| labels.get(label)))
    }

    fn beside(object: &ObjectMeta, name: Option<&String>) -> Self {
        Self::new(object.namespace.clone().unwrap_or_default(), name.cloned().unwrap_or_default())
    }
}

impl From<&ObjectId> for Key {
    fn from(id: &ObjectId) -> Self {
        Self::new(id.namespace.clone().unwrap_or_default(), &id.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// What a change to an object calls for.
pub enum Affected {
    Nothing,
    Key(Key),
    Everything,
}
