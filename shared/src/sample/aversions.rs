//! The anti-affinity of running pods. It can keep a pod off a node though that pod states none itself.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::Affinity;
use kube::core::{Selector, SelectorExt};
use serde_json::value::RawValue;

use super::node::Labels;

/// The selectors of each affinity, by its text, and how many pods have it. Replicas share one.
#[derive(Debug, Default)]
pub(super) struct Aversions(HashMap<String, (Vec<Selector>, usize)>);

impl Aversions {
    pub(super) fn insert(&mut self, affinity: &RawValue) {
        if affinity.get().contains("podAntiAffinity") {
            self.0
                .entry(affinity.get().into())
                .or_insert_with(|| (selectors(affinity).unwrap_or_default(), 0))
                .1 += 1;
        }
    }

    pub(super) fn remove(&mut self, affinity: &RawValue) {
        let Some((_, pods)) = self.0.get_mut(affinity.get()) else { return };
        *pods -= 1;
        if *pods == 0 {
            self.0.remove(affinity.get());
        }
    }

    /// Namespaces and topology are not looked at.
    pub(super) fn may_select(&self, labels: &Labels) -> bool {
        self.0
            .values()
            .flat_map(|(selectors, _)| selectors)
            .any(|selector| selector.matches(labels))
    }
}

fn selectors(affinity: &RawValue) -> Option<Vec<Selector>> {
    let Affinity { pod_anti_affinity, .. } = serde_json::from_str(affinity.get()).ok()?;
    let terms = pod_anti_affinity?.required_during_scheduling_ignored_during_execution?;
    Some(terms.into_iter().filter_map(|term| term.label_selector?.try_into().ok()).collect())
}
