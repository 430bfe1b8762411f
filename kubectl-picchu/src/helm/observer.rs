//! Finding out, about one release, as much as its plan needs and no more.

use k8s_openapi::api::core::v1::ServiceAccount;
use picchu::{
    ObjectId,
    helm::{
        DeclaredRelease, HelmSnapshot, ObservationTask, RecordStatus, ReleaseError, ReleaseFacts,
        ReleaseHistory, ReleaseState, ReleaseSubject, RemovalState, after_uninstall, lease_id,
    },
};
use picchu_engine::{Connection, Discovery, RequestError, external};
use tokio::sync::OnceCell;

use super::{
    charts::ChartFetcher,
    executor::HelmExecutor,
    inputs::{InputReader, ValuesCache, trouble},
    objects::ReleaseObjects,
    preview::Preview,
    records::{self, Histories},
};

/// What the releases of one pass share.
pub(super) struct ReleaseObserver<'a> {
    caller: &'a Connection,
    snapshot: &'a HelmSnapshot,
    charts: &'a ChartFetcher,
    executor: &'a HelmExecutor,
    /// `None` if the caller may not list them, and each release has to with its own identity.
    histories: Option<&'a Histories>,
    values_cache: ValuesCache,
    discovery: OnceCell<Discovery>,
}

impl<'a> ReleaseObserver<'a> {
    pub(super) fn new(
        caller: &'a Connection,
        snapshot: &'a HelmSnapshot,
        charts: &'a ChartFetcher,
        executor: &'a HelmExecutor,
        histories: Option<&'a Histories>,
    ) -> Self {
        Self {
            caller,
            snapshot,
            charts,
            executor,
            histories,
            values_cache: ValuesCache::default(),
            discovery: OnceCell::new(),
        }
    }

    pub(super) async fn facts(
        &self,
        subject: &ReleaseSubject,
        allows_local_files: bool,
    ) -> ReleaseFacts {
        let found = match subject.task(self.snapshot.intent) {
            ObservationTask::Known(facts) => return facts,
            ObservationTask::Sync(declared) => {
                self.release_state(subject, *declared, allows_local_files).await
            }
            ObservationTask::Remove => {
                self.removal(subject).await.map_err(|fault| trouble(subject, &fault))
            }
        };
        found.unwrap_or_else(ReleaseFacts::Trouble)
    }

    async fn release_state(
        &self,
        subject: &ReleaseSubject,
        declared: DeclaredRelease,
        allows_local_files: bool,
    ) -> Result<ReleaseFacts, ReleaseError> {
        let explain = |fault| trouble(subject, &fault);
        let connection = &self.caller.acting_as(subject.identity().as_ref()).map_err(explain)?;
        let history = self.history(connection, subject).await.map_err(explain)?;
        let inputs = InputReader {
            connection,
            subject,
            charts: self.charts,
            values_cache: &self.values_cache,
            allows_local_files,
        };
        let wanted = inputs.gather(declared).await?;
        let mut state = ReleaseState::new(wanted, history);
        if !subject.is_known_by_labels(&state.wanted, &state.history, self.snapshot) {
            self.observe_details(connection, subject, &mut state).await.map_err(explain)?;
        }
        Ok(ReleaseFacts::Present(state.into()))
    }

    async fn observe_details(
        &self,
        connection: &Connection,
        subject: &ReleaseSubject,
        state: &mut ReleaseState,
    ) -> Result<(), RequestError> {
        let (release, history) = (&subject.id, &state.history);
        if let Some(head) = history.deployed().or(history.latest()) {
            state.record = Some(records::read(connection, release, head).await?);
        }
        self.compare(connection, subject, state).await?;
        self.watch(connection, release, state).await?;
        if let Some(inherited) = state.inherited() {
            state.dependents = self.objects(connection, release).await?.read(inherited).await?;
        }
        let may_be_left = subject.stored && !subject.is_published(&state.history);
        if state.may_need_the_lease(self.snapshot.intent) || may_be_left {
            state.lease = connection.get(&lease_id(release)).await?;
        }
        Ok(())
    }

    /// Renders somebody else's revision anew, and a second time if that shows a difference.
    async fn compare(
        &self,
        connection: &Connection,
        subject: &ReleaseSubject,
        state: &mut ReleaseState,
    ) -> Result<(), RequestError> {
        let Some(rendering) = state.to_compare() else { return Ok(()) };
        let (helm, identity) = (self.executor.helm(self.caller).await?, subject.identity());
        let helm = &helm.on(&subject.id, identity.as_ref(), subject.timeout());
        let preview = Preview { helm, objects: self.objects(connection, &subject.id).await? };
        let redactor = state.redactor();
        let redacted = |fault: RequestError| {
            RequestError::Failed(format!("{:.2000}", redactor.text(&fault.to_string())))
        };
        let first = external(Box::pin(preview.render(&rendering))).await.map_err(redacted)?;
        state.compare(&first, &first);
        if !state.patched.is_empty() {
            state.compare(
                &first,
                &external(Box::pin(preview.render(&rendering))).await.map_err(redacted)?,
            );
        }
        Ok(())
    }

    /// Looks at the objects of a release that is as declared.
    async fn watch(
        &self,
        connection: &Connection,
        release: &ObjectId,
        state: &mut ReleaseState,
    ) -> Result<(), RequestError> {
        let intent = self.snapshot.intent;
        let Some(record) = state.watched(intent) else { return Ok(()) };
        let rendered = record.objects.as_ref().map_err(RequestError::failed)?;
        let objects = self.objects(connection, release).await?;
        let own = objects.read(rendered).await?.into_iter().filter(|it| !it.is_anothers(release));
        let watched = Vec::from_iter(own.filter_map(|it| it.watched(&state.wanted.declared)));
        if state.watches_health(intent) {
            state.unready =
                watched.iter().filter_map(|it| Some((it.id.clone(), it.unready()?))).collect();
        }
        if state.watches_drift(intent) {
            state.drifted = objects.drifted(watched).await?;
        }
        Ok(())
    }

    /// A namespace that is being deleted loses its ServiceAccounts and their rights in any order. The
    /// finalizer must not hang it, and no stronger rights are used instead.
    async fn removal(&self, subject: &ReleaseSubject) -> Result<ReleaseFacts, RequestError> {
        let deleted =
            subject.release.as_ref().is_some_and(|it| it.metadata.deletion_timestamp.is_some());
        let account = subject.identity().filter(|_| deleted);
        if let Some(account) = &account {
            let id = ObjectId::named::<ServiceAccount>(&account.namespace, &account.name);
            if matches!(self.caller.metadata(&id).await, Ok(None)) {
                return Ok(ReleaseFacts::Abandoned(format!("its {id} is gone")));
            }
        }
        let namespace = ObjectId::of_namespace(subject.namespace());
        let namespace = self.caller.metadata(&namespace).await.ok().flatten();
        let terminating = namespace.is_some_and(|it| it.deletion_timestamp.is_some());
        match (self.remains(subject, terminating).await, account) {
            (Err(RequestError::Refused(status)), Some(account))
                if terminating && status.code == 403 =>
            {
                Ok(ReleaseFacts::Abandoned(format!("{account} has lost its rights")))
            }
            (remains, _) => Ok(ReleaseFacts::Remains(remains?.into())),
        }
    }

    async fn remains(
        &self,
        subject: &ReleaseSubject,
        namespace_terminating: bool,
    ) -> Result<RemovalState, RequestError> {
        let (connection, release) =
            (&self.caller.acting_as(subject.identity().as_ref())?, &subject.id);
        let history = self.history(connection, subject).await?;
        let (mut known, mut chart) = (vec![], None);
        let is_uninstalled =
            history.latest().is_none_or(|head| head.phase == RecordStatus::Uninstalled);
        // Helm deletes what the latest revision names. After a failed upgrade, that is not all.
        let newest_first = history.recent().iter().rev();
        for head in newest_first.take(if is_uninstalled { usize::MAX } else { 1 }) {
            let record = records::read(connection, release, head).await?;
            chart.get_or_insert(record.chart.metadata.name);
            known.extend(record.objects.map_err(RequestError::failed)?);
        }
        known.extend(subject.published_objects().filter(|_| is_uninstalled));
        let objects = self.objects(connection, release).await?.read(&known).await?;
        let (survivors, spared) = after_uninstall(release, objects, is_uninstalled);
        let lease = connection.get(&lease_id(release)).await?;
        Ok(RemovalState { history, lease, chart, survivors, spared, namespace_terminating })
    }

    /// Only a listing that succeeds can show that a release is absent.
    async fn history(
        &self,
        connection: &Connection,
        subject: &ReleaseSubject,
    ) -> Result<ReleaseHistory, RequestError> {
        match self.histories {
            Some(histories) => Ok(histories.get(&subject.id).cloned().unwrap_or_default()),
            None => records::history(connection, &subject.id).await,
        }
    }

    async fn objects<'b>(
        &'b self,
        connection: &'b Connection,
        release: &'b ObjectId,
    ) -> Result<ReleaseObjects<'b>, RequestError> {
        let discovery = self.discovery.get_or_try_init(|| Discovery::of(self.caller)).await?;
        Ok(ReleaseObjects { connection, discovery, release })
    }
}
