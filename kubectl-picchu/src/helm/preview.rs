//! What a step would do to a release's objects, with everything from Secrets hidden.

use picchu::{
    ObjectId, Redactor,
    helm::{
        DeployStep, LiveObject, Placeholder, RenderInput, RenderedObject, RepairStep, SecretMask,
        Values, essence, is_same,
    },
};
use picchu_engine::{Connection, RequestError, diff};
use serde_json::Value;

use super::{
    blocking::blocking,
    objects::ReleaseObjects,
    program::{Capabilities, HelmCall, success},
    stored::{self, StoredRelease},
};

/// How often one set of values is rendered with stand-ins, before all is hidden instead.
const MOST_RENDERINGS: usize = 40;

pub(super) struct Preview<'a> {
    pub helm: &'a HelmCall<'a>,
    pub objects: ReleaseObjects<'a>,
}

/// An object, and what it becomes. A null is one that does not exist.
type ObjectChange = (LiveObject, Value);

impl Preview<'_> {
    /// The objects of its manifest.
    pub(super) async fn render(
        &self,
        rendering: &RenderInput,
    ) -> Result<Vec<RenderedObject>, RequestError> {
        let release = match success(self.helm.dry_run(rendering).await) {
            // A dry run does not install the chart's CRDs, and then misses them.
            Err(RequestError::Failed(why))
                if rendering.installs && why.contains("ensure CRDs are installed") =>
            {
                StoredRelease::of_manifest(self.template(rendering, false).await?)
            }
            output => {
                let printed = output?.out;
                blocking(move || stored::parse(&printed)).await.map_err(|why| {
                    RequestError::Failed(format!("the release that helm has printed {why}"))
                })?
            }
        };
        let owner = self.objects.release.clone();
        blocking(move || release.objects(&owner)).await.map_err(RequestError::failed)
    }

    async fn template(
        &self,
        rendering: &RenderInput,
        with_crds: bool,
    ) -> Result<String, RequestError> {
        let ReleaseObjects { connection, discovery, .. } = self.objects;
        let version = connection.call(connection.client().apiserver_version()).await?.git_version;
        let kinds = discovery.resources().map(|it| format!("{}/{}", it.api_version, it.kind));
        let mut kinds =
            Vec::from_iter(discovery.resources().map(|it| it.api_version.clone()).chain(kinds));
        kinds.dedup();
        let output =
            self.helm.template(rendering, &Capabilities { version, kinds }, with_crds).await;
        Ok(String::from_utf8_lossy(&success(output)?.out).into())
    }

    /// What is there under the names of the objects that it would have. Helm's dry run does not
    /// ask whose those are, if the release has them already.
    pub(super) async fn claim(
        &self,
        rendered: &[RenderedObject],
    ) -> Result<Vec<LiveObject>, RequestError> {
        let after = self.objects.read(rendered).await?;
        match after.iter().find(|live| live.is_anothers(self.objects.release)) {
            Some(taken) => Err(RequestError::Failed(format!(
                "the chart has {}, which another release has taken over; leave it out of one of them",
                taken.id
            ))),
            None => Ok(after),
        }
    }

    /// The diff of an install or an upgrade. `redactor` knows the text of its secret values.
    pub(super) async fn deployment(
        &self,
        DeployStep { rendering, earlier_values, present, server_side, .. }: &DeployStep,
        redactor: &Redactor,
    ) -> Result<String, RequestError> {
        let rendered = self.render(rendering).await?;
        let (before, after) = (self.objects.read(present).await?, self.claim(&rendered).await?);
        let dropped = picchu::helm::dropped(self.objects.release, before.clone(), &after);
        let mut changes = self.new_crds(rendering, &after).await?;
        for live in &after {
            let earlier = before.iter().find(|it| is_same(&it.id, &live.id)).map(|it| &it.wanted);
            let mut upgraded = self.objects.upgraded(live, earlier, *server_side).await?;
            let is_it = |it: &&RenderedObject| {
                self.objects.locate(it).is_some_and(|id| is_same(&id, &live.id))
            };
            present.iter().find(is_it).inspect(|it| live.keep_string_data(&mut upgraded, it));
            changes.push((live.clone(), upgraded));
        }
        let unserved = rendered.iter().filter(|it| self.objects.locate(it).is_none());
        changes.extend(unserved.filter_map(LiveObject::unserved).map(|it| (it.clone(), it.wanted)));
        let dropped = dropped.into_iter().filter(|it| it.goes_when_dropped(self.objects.release));
        changes.extend(dropped.map(|live| (live, Value::Null)));

        let mut mask = new_mask(redactor, &rendered, &changes);
        self.trace_secrets(&mut mask, rendering, &rendered).await;
        self.trace_earlier_secrets(&mut mask, rendering, earlier_values).await;
        shown(self.objects.connection, changes, &mask)
    }

    /// Those of `crds/` that an install creates, which are the missing ones.
    async fn new_crds(
        &self,
        rendering: &RenderInput,
        templated: &[LiveObject],
    ) -> Result<Vec<ObjectChange>, RequestError> {
        if !(rendering.installs && rendering.chart.contents.has_crds) {
            return Ok(vec![]);
        }
        let mut all = stored::objects_in(&self.template(rendering, true).await?)
            .map_err(RequestError::failed)?;
        all.retain(|it| it.types.kind == "CustomResourceDefinition");
        let mut crds = self.objects.read(&all).await?;
        crds.retain(|crd| {
            crd.actual.is_none() && !templated.iter().any(|it| is_same(&it.id, &crd.id))
        });
        Ok(crds.into_iter().map(|crd| (crd.clone(), crd.wanted)).collect())
    }

    pub(super) async fn repair(
        &self,
        RepairStep { drifted, rendering, .. }: &RepairStep,
        redactor: &Redactor,
    ) -> Result<String, RequestError> {
        let mut changes = vec![];
        for mut live in drifted.iter().map(|it| it.live.clone()) {
            let repaired = self.objects.repaired(&mut live).await?;
            changes.push((live, repaired));
        }
        let has_secrets = rendering.values.secret_count() > 0;
        let rendered = if has_secrets { self.render(rendering).await? } else { vec![] };
        let mut mask = new_mask(redactor, &rendered, &changes);
        self.trace_secrets(&mut mask, rendering, &rendered).await;
        shown(self.objects.connection, changes, &mask)
    }

    /// Replaces all secret values at once. If the chart refuses that, it finds by halving which of
    /// them it checks. What it cannot do without at all leaves nothing that is safe to show.
    async fn trace_secrets(
        &self,
        mask: &mut SecretMask,
        rendering: &RenderInput,
        real: &[RenderedObject],
    ) {
        let all = 0..rendering.values.secret_count();
        if all.is_empty() {
            return mask.compare(real, real);
        }
        let mut pending = vec![(all, Placeholder::Lookalike)];
        for _ in 0..MOST_RENDERINGS {
            let Some((some, placeholder)) = pending.pop() else { return };
            let values = rendering.values.with_placeholders(&some, placeholder);
            match (self.render(&RenderInput { values, ..rendering.clone() }).await, placeholder) {
                (Ok(other), _) => mask.compare(real, &other),
                (Err(_), Placeholder::Lookalike) if some.len() > 1 => {
                    let middle = some.start.midpoint(some.end);
                    pending
                        .extend([some.start..middle, middle..some.end].map(|it| (it, placeholder)));
                }
                (Err(_), Placeholder::Lookalike) => pending.push((some, Placeholder::Default)),
                (Err(_), Placeholder::Default) => break,
            }
        }
        mask.compare(real, &[]);
    }

    /// A record holds no chart that could be rendered, so the present one stands for it.
    async fn trace_earlier_secrets(
        &self,
        mask: &mut SecretMask,
        rendering: &RenderInput,
        values: &Values,
    ) {
        if values.secret_count() == 0 || values.tree == rendering.values.tree {
            return;
        }
        let earlier = RenderInput { values: values.clone(), ..rendering.clone() };
        if let Ok(real) = self.render(&earlier).await {
            self.trace_secrets(mask, &earlier, &real).await;
        }
    }
}

fn new_mask(
    values: &Redactor,
    rendered: &[RenderedObject],
    changes: &[ObjectChange],
) -> SecretMask {
    let mut contents = Redactor::default();
    rendered.iter().flat_map(RenderedObject::secrets).for_each(|secret| contents.hide(&secret));
    changes
        .iter()
        .flat_map(|(live, _)| live.secrets())
        .for_each(|secret| contents.hide_old(&secret));
    SecretMask::new(values.clone(), contents)
}

fn shown(
    connection: &Connection,
    changes: Vec<ObjectChange>,
    mask: &SecretMask,
) -> Result<String, RequestError> {
    let diffs = changes.into_iter().map(|(LiveObject { id, actual, .. }, after)| {
        let [mut before, mut after] = [actual.unwrap_or_default(), after]
            .map(|object| if object.is_null() { object } else { essence(&object) });
        mask.apply(&id.resource.kind, [&mut before, &mut after]);
        let name = [&after, &before].into_iter().find_map(|it| it["metadata"]["name"].as_str());
        diff::between(
            connection,
            &ObjectId { name: name.unwrap_or_default().into(), ..id },
            before,
            after,
        )
    });
    diffs.collect()
}
