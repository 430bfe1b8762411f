//! What the planner is told, and which of it has to be found out for a release.

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use picchu_core::{ObjectId, Outcome, ReadError, Redactor, ServiceAccount, keys, trust};

use crate::{
    HelmRelease,
    chart::Chart,
    declared::{DEFAULT_TIMEOUT, DeclaredRelease},
    drift::DriftedObject,
    error::BadRelease,
    health::Unready,
    live::LiveObject,
    objects::{RenderedObject, hide_secrets},
    operation::{RenderInput, StepKind},
    options::DriftMode,
    record::{InputsHash, RecordLabels, ReleaseHistory, ReleaseRecord},
    values::Values,
};

/// Everything that one pass has found out.
#[derive(Default)]
pub struct HelmSnapshot {
    /// What the caller wants.
    pub intent: HelmIntent,
    /// Whether the CRD is Open Cluster Management's, which keeps less of a status.
    pub narrow: bool,
    /// Whether a controller is installed to run finalizers.
    pub finalizes: bool,
    /// The releases that the run is about.
    pub subjects: Vec<(ReleaseSubject, ReleaseFacts)>,
    /// The other HelmReleases that those depend on. `None` does not exist.
    pub others: HashMap<ObjectId, Result<Option<HelmRelease>, ReadError>>,
}

/// What the caller wants.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct HelmIntent {
    /// What the run is for.
    pub purpose: HelmPurpose,
    /// Nothing is written, so no later pass gets any further.
    pub is_dry_run: bool,
    /// Uninstall the releases whose HelmRelease is gone.
    pub prune: bool,
    /// Upgrade even if nothing has changed, or the retries are used up.
    pub force: bool,
    /// The caller knows that the helm behind a pending revision is dead.
    pub unlock: bool,
    /// Take over releases that others installed, even if that changes them.
    pub adopt: bool,
}

/// What a run is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HelmPurpose {
    /// Bringing releases to their declared state.
    #[default]
    Sync,
    /// Showing how their objects differ from it.
    Diff,
    /// Removing a release and its HelmRelease.
    Uninstall,
}

/// A release that a run is about.
pub struct ReleaseSubject {
    /// Its HelmRelease's id.
    pub id: ObjectId,
    /// `None` if nothing declares it any more.
    pub release: Option<HelmRelease>,
    /// What picchu last wrote on its records, if nothing declares it any more.
    pub leftover: Option<RecordLabels>,
    /// Whether the cluster has the HelmRelease, as opposed to a file alone.
    pub stored: bool,
    /// Whether the run is stronger than the HelmRelease's author, and nobody vouches for it.
    pub confined: bool,
    /// What this run last did to it.
    pub attempt: Option<StepAttempt>,
}

/// A step that this run has taken.
#[derive(Clone, Debug)]
pub struct StepAttempt {
    /// Which.
    pub step: StepKind,
    /// What was wanted then.
    pub inputs: Option<InputsHash>,
    /// Why it failed.
    pub error: Option<String>,
    /// Whether the release's records count that failure.
    pub counted: bool,
}

/// What has to be found out about a subject.
pub enum ObservationTask {
    /// Nothing.
    Known(ReleaseFacts),
    /// A [`ReleaseState`].
    Sync(Box<DeclaredRelease>),
    /// Its [`RemovalState`].
    Remove,
}

/// What was found out.
pub enum ReleaseFacts {
    /// It is to be left alone, for this reason.
    Idle(Outcome, String),
    /// Something stands in the way.
    Trouble(ReleaseError),
    /// It is to be synced.
    Present(Box<ReleaseState>),
    /// It is to be removed.
    Remains(Box<RemovalState>),
    /// Its HelmRelease is to go without it, for this reason.
    Abandoned(String),
    /// Nothing declares it, and nobody has asked to remove it.
    Leftover,
}

/// Why a release cannot be worked on.
#[derive(Clone, Debug)]
pub struct ReleaseError {
    /// Failed, or unknown.
    pub outcome: Outcome,
    /// The cause, and the way out.
    pub message: String,
}

impl From<String> for ReleaseError {
    fn from(message: String) -> Self {
        Self { outcome: Outcome::Failed, message }
    }
}

/// What a release should be made from.
pub struct DesiredRelease {
    /// Its HelmRelease.
    pub declared: DeclaredRelease,
    pub(super) chart: Arc<Chart>,
    pub(super) values: Values,
    /// The hash of its chart and values.
    pub inputs: InputsHash,
    /// What came up while they were fetched.
    pub warnings: Vec<String>,
}

impl DesiredRelease {
    /// Hashes the inputs.
    pub fn new(declared: DeclaredRelease, chart: Arc<Chart>, values: Values) -> Self {
        let inputs = InputsHash::of(&chart.contents, &values.tree, declared.forcing_generation);
        Self { warnings: declared.warnings.clone(), declared, chart, values, inputs }
    }

    pub(super) fn rendering(&self, installs: bool) -> RenderInput {
        RenderInput { installs, chart: self.chart.clone(), values: self.values.clone() }
    }
}

/// A release as it should be, and as it is.
pub struct ReleaseState {
    /// As it should be.
    pub wanted: DesiredRelease,
    /// Its records.
    pub history: ReleaseHistory,
    /// The last deployed record, or else the latest. A settled release goes without.
    pub record: Option<ReleaseRecord>,
    /// Its Lease. A settled release goes without.
    pub lease: Option<Lease>,
    /// The objects that differ from the record, if that was looked for.
    pub drifted: Vec<DriftedObject>,
    /// The workloads that are not ready, if that was looked for.
    pub unready: Vec<(ObjectId, Unready)>,
    /// In somebody else's revision of the same chart and values, the objects that the chart renders
    /// in another way.
    pub patched: Vec<String>,
    /// Its objects, if they may have the HelmRelease as their owner.
    pub dependents: Vec<LiveObject>,
}

impl ReleaseState {
    /// Before anything is known beyond the labels of its records.
    pub fn new(wanted: DesiredRelease, history: ReleaseHistory) -> Self {
        let (drifted, unready, patched, dependents) = Default::default();
        Self { wanted, history, record: None, lease: None, drifted, unready, patched, dependents }
    }

    /// Whether the latest revision is deployed, and made from what is wanted.
    pub fn is_current(&self) -> bool {
        self.history.is_at(self.wanted.inputs) || (self.is_lookalike() && self.patched.is_empty())
    }

    pub(super) fn earlier_values(&self) -> Values {
        let head = self.history.deployed().or(self.history.latest());
        let places = head.and_then(|it| it.labels.as_ref()).map_or("", |it| &it.secret_places);
        self.record
            .as_ref()
            .map(|it| self.wanted.values.earlier(&it.config, places))
            .unwrap_or_default()
    }

    /// Hides the text of its secrets in messages.
    pub fn redactor(&self) -> Redactor {
        let mut redactor = self.wanted.values.redactor(&self.earlier_values());
        for objects in self.record.iter().flat_map(|record| &record.objects) {
            hide_secrets(&mut redactor, objects);
        }
        redactor
    }

    /// Whether its plan may take a step, and so has to know of its Lease.
    pub fn may_need_the_lease(&self, intent: HelmIntent) -> bool {
        !self.is_current() || self.needs_repair() || intent.force
    }

    /// The objects of a release that Open Cluster Management may have installed.
    pub fn inherited(&self) -> Option<&[RenderedObject]> {
        self.history.latest().filter(|head| head.labels.is_none())?;
        self.record.as_ref()?.objects.as_deref().ok()
    }

    /// Whether to look for drift.
    pub fn watches_drift(&self, intent: HelmIntent) -> bool {
        intent.purpose == HelmPurpose::Diff || self.wanted.declared.drift != DriftMode::Ignore
    }

    /// Whether to look at the workloads.
    pub fn watches_health(&self, intent: HelmIntent) -> bool {
        intent.purpose == HelmPurpose::Sync && self.wanted.declared.checks_health
    }

    /// The record whose objects are to be looked at.
    pub fn watched(&self, intent: HelmIntent) -> Option<&ReleaseRecord> {
        let looks = self.watches_drift(intent) || self.watches_health(intent);
        self.record.as_ref().filter(|_| looks && self.is_current())
    }
}

/// What is left of a release that is to be removed.
pub struct RemovalState {
    /// Its records.
    pub history: ReleaseHistory,
    /// Its Lease.
    pub lease: Option<Lease>,
    /// The name of its latest revision's chart.
    pub chart: Option<String>,
    /// Its objects that are still there after Helm has uninstalled it.
    pub survivors: Vec<LiveObject>,
    /// The objects that Helm would delete, though they are to be kept or are not the release's.
    pub spared: Vec<LiveObject>,
    /// Whether its namespace is being deleted.
    pub namespace_terminating: bool,
}

impl ReleaseSubject {
    /// Its namespace.
    pub fn namespace(&self) -> &str {
        self.id.namespace.as_deref().unwrap_or_default()
    }

    pub(super) fn service_account(&self) -> Option<String> {
        match &self.release {
            Some(release) => release.service_account(),
            None => self.leftover.as_ref()?.service_account.clone(),
        }
    }

    /// Helm's limit for each hook and wait.
    pub fn timeout(&self) -> Duration {
        self.release.as_ref().map_or(DEFAULT_TIMEOUT, HelmRelease::timeout)
    }

    /// Whom to act as. `None` is the caller.
    pub fn identity(&self) -> Option<ServiceAccount> {
        trust::identity(self.namespace(), self.service_account(), self.confined)
    }

    /// How to get more rights than the author's, if that is what it has.
    pub fn ways_out(&self) -> Option<String> {
        (self.confined && self.service_account().is_none()).then(|| {
            format!(
                "under -A a release acts as a ServiceAccount of its namespace: name one in \
                 sync.serviceAccountName, {}",
                trust::ways_out(self.namespace())
            )
        })
    }

    /// What has to be found out about it.
    pub fn task(&self, intent: HelmIntent) -> ObservationTask {
        let Some(release) = &self.release else {
            let removes = intent.prune || intent.purpose == HelmPurpose::Uninstall;
            return if removes {
                ObservationTask::Remove
            } else {
                ObservationTask::Known(ReleaseFacts::Leftover)
            };
        };
        let idle = |summary: &str| {
            ObservationTask::Known(ReleaseFacts::Idle(Outcome::Settled, summary.into()))
        };
        match (release.is_being_deleted(), release.has_finalizer(), release.is_suspended()) {
            _ if intent.purpose == HelmPurpose::Uninstall => ObservationTask::Remove,
            (true, false, _) => idle("it is being deleted, and has no finalizer of picchu's"),
            (true, true, true) => {
                ObservationTask::Known(ReleaseFacts::Abandoned("it is suspended".into()))
            }
            (true, true, false) => ObservationTask::Remove,
            (false, ..) if release.annotations().contains_key(keys::HELM_UNINSTALLING) => {
                let (name, key) = (&self.id.name, keys::HELM_UNINSTALLING);
                let summary = format!(
                    "its uninstall has begun; finish it with helmrelease uninstall {name}, or remove the annotation {key}"
                );
                ObservationTask::Known(ReleaseFacts::Idle(Outcome::Failed, summary))
            }
            (false, _, true) if intent.purpose == HelmPurpose::Sync => idle("suspended"),
            (false, ..) => match release.check().and_then(|it| self.confine(it)) {
                Ok(declared) => ObservationTask::Sync(declared.into()),
                Err(faults) => ObservationTask::Known(ReleaseFacts::Trouble(faults.into())),
            },
        }
    }

    fn confine(&self, declared: DeclaredRelease) -> Result<DeclaredRelease, BadRelease> {
        let beyond = declared.reaches_beyond(self.namespace()).next().filter(|_| self.confined);
        match beyond.map(String::from) {
            Some(other) => Err(BadRelease::OtherNamespace(
                other.clone(),
                trust::ways_out(self.namespace()).clone(),
            )),
            None => Ok(declared),
        }
    }

    /// Whether its status names its latest revision. Until then, the run that made that may be alive.
    pub fn is_published(&self, history: &ReleaseHistory) -> bool {
        let published = self.release.as_ref().and_then(|it| it.deployed_release()?.revision);
        published == history.latest().map(|head| head.revision.into())
    }

    /// Whether the labels of its records say all that a plan needs.
    pub fn is_known_by_labels(
        &self,
        wanted: &DesiredRelease,
        history: &ReleaseHistory,
        snapshot: &HelmSnapshot,
    ) -> bool {
        let HelmSnapshot { intent, narrow, .. } = snapshot;
        history.is_at(wanted.inputs)
            && (self.is_published(history) || *narrow || !self.stored)
            && wanted.declared.drift == DriftMode::Ignore
            && !wanted.declared.checks_health
            && intent.purpose == HelmPurpose::Sync
            && !intent.force
    }

    /// The objects that its status lists, which outlast its records.
    pub fn published_objects(&self) -> impl Iterator<Item = RenderedObject> {
        let deployed = self.release.iter().filter_map(HelmRelease::deployed_release);
        deployed.flat_map(|it| &it.objects).map(RenderedObject::from)
    }
}

impl From<BadRelease> for ReleaseError {
    fn from(fault: BadRelease) -> Self {
        fault.to_string().into()
    }
}
