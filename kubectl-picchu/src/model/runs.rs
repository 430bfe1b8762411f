//! Reading runs and their pods.

use std::collections::HashMap;

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{Event, Pod},
};
use kube::{Api, ResourceExt, api::ListParams};
use picchu::{
    ObjectId, keys,
    model::{ModelPackaging, PackagingSubject, Run, RunKind, TaskRun},
};
use picchu_engine::{Connection, Discovery, RequestError};

pub(super) async fn runner(connection: &Connection) -> Result<RunKind, RequestError> {
    let discovery = Discovery::of(connection).await?;
    let has_tekton =
        discovery.serves("tekton.dev/v1") && discovery.kind("tekton.dev", "TaskRun").is_some();
    Ok(if has_tekton { RunKind::TaskRun } else { RunKind::Job })
}

/// By their packaging's uid. Jobs are listed beside TaskRuns, since Tekton may have come after them.
pub(super) async fn list(
    connection: &Connection,
    namespace: Option<&str>,
    runner: RunKind,
    packagings: &[ModelPackaging],
) -> Result<HashMap<String, Vec<Run>>, RequestError> {
    let selector = match packagings {
        [one] => format!("{}={}", keys::PACKAGING, one.uid().unwrap_or_default()),
        _ => keys::PACKAGING.into(),
    };
    let jobs = connection.list::<Job>(namespace, Some(&selector)).await?.whole()?;
    let tasks = match runner {
        RunKind::TaskRun => {
            connection.list::<TaskRun>(namespace, Some(&selector)).await?.whole()?
        }
        RunKind::Job => vec![],
    };
    let mut runs: HashMap<_, Vec<_>> = HashMap::new();
    for run in jobs
        .into_iter()
        .map(|it| Run::Job(it.into()))
        .chain(tasks.into_iter().map(|it| Run::Task(it.into())))
    {
        let owner = run.meta().labels.as_ref().and_then(|it| it.get(keys::PACKAGING)).cloned();
        runs.entry(owner.unwrap_or_default()).or_default().push(run);
    }
    Ok(runs)
}

pub(super) async fn pod(connection: &Connection, run: &Run) -> Result<Option<Pod>, RequestError> {
    let namespace = run.meta().namespace.as_deref().unwrap_or_default();
    match run {
        Run::Job(job) => {
            let selector =
                format!("batch.kubernetes.io/controller-uid={}", job.uid().unwrap_or_default());
            let pods = connection.list::<Pod>(Some(namespace), Some(&selector)).await?.whole()?;
            Ok(pods.into_iter().max_by_key(ResourceExt::creation_timestamp))
        }
        Run::Task(task) => match task.pod_name() {
            Some(name) => connection.get(&ObjectId::named::<Pod>(namespace, name)).await,
            None => Ok(None),
        },
    }
}

/// A Job whose pod is refused, by a quota or by Pod Security, says so only in an event.
pub(super) async fn complaint(connection: &Connection, run: &Run) -> Option<String> {
    let Run::Job(job) = run else { return None };
    let events = Api::<Event>::namespaced(connection.client().clone(), &job.namespace()?);
    let about = ListParams::default()
        .fields(&format!("involvedObject.uid={},reason=FailedCreate", job.uid()?));
    let events = connection.call(events.list(&about)).await.ok()?;
    events.into_iter().min_by_key(ResourceExt::creation_timestamp)?.message
}

/// The run of a packaging's present spec, and its pod.
pub(crate) async fn locate(
    connection: &Connection,
    packaging: ModelPackaging,
) -> Result<Option<(Run, Option<Pod>)>, RequestError> {
    let (namespace, runner) = (packaging.metadata.namespace.as_deref(), runner(connection).await?);
    let mut all = list(connection, namespace, runner, std::slice::from_ref(&packaging)).await?;
    let runs = packaging.uid().and_then(|uid| all.remove(&uid)).unwrap_or_default();
    let subject = PackagingSubject::new(packaging, false, runs);
    let Some(run) = subject.run() else { return Ok(None) };
    Ok(Some((run.clone(), pod(connection, run).await?)))
}
