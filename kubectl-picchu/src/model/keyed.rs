//! Packagings under `--watch`: one by one.

use std::collections::BTreeSet;

use futures::future::BoxFuture;
use k8s_openapi::api::batch::v1::Job;
use kube::core::ObjectMeta;
use picchu::{
    keys,
    model::{self, ModelPackaging, PackagingIntegration, TaskRun},
};
use picchu_engine::{
    Affected, AnyReconciler, Connection, Key, KeyedReconciler, RequestError, Scope, Trigger,
};

use super::PackagingReconciler;

pub(super) struct ByPackaging {
    pub scope: Scope,
    pub trust_authors: bool,
}

impl KeyedReconciler for ByPackaging {
    fn keys<'a>(
        &'a self,
        connection: &'a Connection,
    ) -> BoxFuture<'a, Result<BTreeSet<Key>, RequestError>> {
        Box::pin(self.scope.keys::<ModelPackaging>(connection))
    }

    fn of(&self, key: &Key) -> Box<dyn AnyReconciler> {
        Box::new(PackagingReconciler::new(self.scope.of_key(key), self.trust_authors, None))
    }

    fn triggers(&self) -> Vec<Trigger> {
        let namespace = self.scope.namespace.as_deref();
        let mut triggers = vec![
            Trigger::on::<ModelPackaging>(namespace).affecting(|it| Affected::Key(Key::of(it))),
            Trigger::on::<PackagingIntegration>(namespace).if_read(),
            Trigger::on::<model::Connection>(namespace).if_read(),
            Trigger::on::<Job>(namespace).labelled(keys::PACKAGING).affecting(owner),
            Trigger::on::<TaskRun>(namespace).labelled(keys::PACKAGING).affecting(owner),
        ];
        triggers.extend(namespace.is_none().then(Trigger::on_trust));
        triggers
    }
}

fn owner(run: &ObjectMeta) -> Affected {
    let owner = run.owner_references.iter().flatten().find(|it| it.kind == "ModelPackaging");
    let key =
        owner.zip(run.namespace.as_ref()).map(|(it, namespace)| Key::new(namespace, &it.name));
    key.map_or(Affected::Nothing, Affected::Key)
}
