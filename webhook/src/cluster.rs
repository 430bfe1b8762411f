//! What the webhook knows of its cluster, kept current by watches.

use std::{
    collections::{HashMap, HashSet},
    env,
    fmt::Debug,
    mem,
    path::Path,
    pin::pin,
    sync::Arc,
};

use anyhow::Context;
use futures::{StreamExt, future::join_all};
use jiff::Timestamp;
use k8s_openapi::{
    api::{
        authentication::v1::UserInfo,
        core::v1::{ConfigMap, Namespace},
    },
    serde::de::DeserializeOwned,
};
use kube::{
    Api, Client, Config, Resource, ResourceExt,
    config::Kubeconfig,
    core::{DeserializeGuard, PartialObjectMeta},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use picchu::{
    keys,
    netpol::{Access, Claim},
    revision::ReleaseManager,
    settings::{self, Settings},
};
use tokio::sync::watch;

use crate::access::Reviewer;

/// The caches are `None` until their first list has arrived.
#[derive(Default)]
pub(crate) struct Cluster {
    reviewer: Option<Reviewer>,
    settings: watch::Sender<Option<Arc<Settings>>>,
    terminating: watch::Sender<Option<HashSet<String>>>,
    /// When each unsettled rollout is due a run, by its ReleaseManager's uid.
    rollouts: watch::Sender<HashMap<Option<String>, Timestamp>>,
}

impl Cluster {
    /// Connects through `kubeconfig`, else as the pod's ServiceAccount. It never falls back to the
    /// user's own kubeconfig: with neither, there is no cluster.
    pub(crate) fn watch(kubeconfig: Option<&Path>) -> anyhow::Result<Arc<Self>> {
        let config = match kubeconfig {
            Some(path) => Kubeconfig::read_from(path)
                .and_then(Config::try_from)
                .map_err(|error| anyhow::anyhow!(first_line(&error)))
                .with_context(|| format!("cannot use --kubeconfig {}", path.display()))?,
            None if env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
                Config::incluster().context("cannot use the pod's ServiceAccount")?
            }
            None => {
                tracing::warn!(
                    "no --kubeconfig and not in a pod: changes to owned policies are denied"
                );
                return Ok(Arc::default());
            }
        };
        let client = Client::try_from(config).context("cannot make a Kubernetes client")?;
        let cluster = Self { reviewer: Some(Reviewer::new(client.clone())), ..Self::default() };
        tokio::spawn(follow_settings(client.clone(), cluster.settings.clone()));
        tokio::spawn(follow_rollouts(client.clone(), cluster.rollouts.clone()));
        tokio::spawn(follow_namespaces(client, cluster.terminating.clone()));
        Ok(Arc::new(cluster))
    }

    pub(crate) fn is_synced(&self) -> bool {
        self.reviewer.is_none()
            || (self.settings.borrow().is_some() && self.terminating.borrow().is_some())
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone().unwrap_or_default()
    }

    pub(crate) fn is_terminating(&self, namespace: &str) -> bool {
        self.terminating.borrow().as_ref().is_some_and(|names| names.contains(namespace))
    }

    pub(crate) fn undriven_rollouts(&self) -> usize {
        let now = Timestamp::now();
        self.rollouts.borrow().values().filter(|due| **due < now).count()
    }

    /// An answer for each claim, in order.
    pub(crate) async fn ask(&self, user: &UserInfo, claims: &[Claim]) -> Vec<Access> {
        match &self.reviewer {
            Some(reviewer) => join_all(claims.iter().map(|claim| reviewer.ask(user, claim))).await,
            None => {
                vec![Access::Unanswered("the webhook has no --kubeconfig".into()); claims.len()]
            }
        }
    }
}

/// The lines after the first of a YAML error quote the file, which holds credentials.
fn first_line(error: &impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}

async fn follow_settings(client: Client, cache: watch::Sender<Option<Arc<Settings>>>) {
    let api = Api::<ConfigMap>::namespaced(client, keys::SYSTEM_NAMESPACE);
    // RBAC grants a list or watch of one name only with this selector.
    let by_name =
        watcher::Config::default().fields(&format!("metadata.name={}", settings::CONFIG_MAP));
    let read = |map: ConfigMap| {
        let (settings, faults) = Settings::read(&map.data.unwrap_or_default());
        for fault in faults {
            tracing::warn!(%fault, "ignoring a setting");
        }
        Arc::new(settings)
    };
    let mut listed = Arc::default();
    follow(api, by_name, |event| match event {
        Event::Init => listed = Arc::default(),
        Event::InitApply(map) => listed = read(map),
        Event::InitDone => drop(cache.send_replace(Some(listed.clone()))),
        Event::Apply(map) => drop(cache.send_replace(Some(read(map)))),
        Event::Delete(_) => drop(cache.send_replace(Some(Arc::default()))),
    })
    .await;
}

async fn follow_namespaces(client: Client, cache: watch::Sender<Option<HashSet<String>>>) {
    let api = Api::<PartialObjectMeta<Namespace>>::all(client);
    let doomed = |it: &PartialObjectMeta<Namespace>| {
        it.metadata.deletion_timestamp.is_some().then(|| it.name_any())
    };
    let mut listed = HashSet::new();
    follow(api, watcher::Config::default(), |event| match event {
        Event::Init => listed.clear(),
        Event::InitApply(namespace) => listed.extend(doomed(&namespace)),
        Event::InitDone => drop(cache.send_replace(Some(mem::take(&mut listed)))),
        Event::Apply(namespace) => {
            cache.send_modify(|names| names.get_or_insert_default().extend(doomed(&namespace)));
        }
        Event::Delete(namespace) => cache.send_modify(|names| {
            names.get_or_insert_default().remove(&namespace.name_any());
        }),
    })
    .await;
}

async fn follow_rollouts(client: Client, cache: watch::Sender<HashMap<Option<String>, Timestamp>>) {
    let api = Api::<DeserializeGuard<ReleaseManager>>::all(client);
    let due = |it: &DeserializeGuard<ReleaseManager>| {
        Some((it.uid(), it.0.as_ref().ok()?.next_reconcile_by()?))
    };
    let mut listed = HashMap::new();
    follow(api, watcher::Config::default(), |event| match event {
        Event::Init => listed.clear(),
        Event::InitApply(manager) => listed.extend(due(&manager)),
        Event::InitDone => drop(cache.send_replace(mem::take(&mut listed))),
        Event::Apply(manager) => cache.send_modify(|rollouts| {
            rollouts.remove(&manager.uid());
            rollouts.extend(due(&manager));
        }),
        Event::Delete(manager) => cache.send_modify(|rollouts| {
            rollouts.remove(&manager.uid());
        }),
    })
    .await;
}

async fn follow<K>(api: Api<K>, config: watcher::Config, mut apply: impl FnMut(Event<K>))
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let mut events = pin!(watcher::watcher(api, config).default_backoff());
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => apply(event),
            Err(error) => tracing::warn!(kind = &*K::kind(&()), %error, "watch failed; retrying"),
        }
    }
}
