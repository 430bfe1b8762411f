//! `kubectl picchu helmrelease status` and `history`

use std::iter;

use anyhow::{bail, ensure};
use picchu::{
    helm::{
        HelmRelease,
        planning::{GROUP, PastRevision, Summary},
    },
    plan::{ObjectId, Plan},
};

use super::release_name;
use crate::{
    cli::{
        Exit,
        reports::{Items, Output, ScopeArgs},
        terminal::{self, Format, PLAIN, Stream, headline},
    },
    engine::Connection,
    helm,
};

/// List HelmReleases as their last sync left them
///
/// It reads status, and nothing else. It exits 1 if one has failed.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl picchu helmrelease status -A")]
pub(in crate::cli) struct Status {
    /// One HelmRelease, with its whole message
    #[arg(value_parser = release_name)]
    name: Option<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// The form of the list
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
}

/// List a release's revisions, oldest first, and who made each
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl picchu helmrelease history shop")]
pub(in crate::cli) struct History {
    /// The release
    #[arg(value_parser = release_name)]
    name: String,
    /// Print a document instead of a table
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Status {
    pub(super) async fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        let scope = self.scope.with(self.name, connection)?;
        let listed = helm::stored(connection, &scope).await?;
        if let Some(id) = scope.id::<HelmRelease>().filter(|_| listed.objects.is_empty()) {
            bail!("{id}: {}", Plan::not_found(id.clone()).summary);
        }
        listed.unreadable.iter().for_each(|it| terminal::warning(&it.to_string()));
        let items: &[_] = &Vec::from_iter(listed.objects.iter().map(HelmRelease::summary));
        match self.output {
            Some(Output::Json) => Format::Json.print(&Items { items })?,
            Some(Output::Yaml) => Format::Yaml.print(&Items { items })?,
            Some(Output::Name) => {
                for Summary { name, .. } in items {
                    Stream::Out.line(&[(PLAIN, &format!("helmrelease.{GROUP}/{name}"))]);
                }
            }
            _ if items.is_empty() => terminal::progress("No HelmReleases found."),
            wide => print_table(items, wide.is_some() || scope.name.is_some()),
        }
        let failed = items.iter().any(|it| it.failed).then_some(Exit::Failed);
        Ok(if listed.unreadable.is_empty() { failed.unwrap_or_default() } else { Exit::Unknown })
    }
}

fn print_table(items: &[Summary], whole_messages: bool) {
    let head = ["NAMESPACE", "NAME", "CHART", "VERSION", "REVISION", "STATE", "MESSAGE"];
    let rows = items.iter().map(|it| {
        [
            it.namespace.clone(),
            it.name.clone(),
            it.chart.clone().unwrap_or_default(),
            it.version.clone().unwrap_or_default(),
            it.revision.map(|number| number.to_string()).unwrap_or_default(),
            it.state.clone(),
            if whole_messages { it.message.clone() } else { headline(&it.message) },
        ]
    });
    terminal::table(&Vec::from_iter(iter::once(head.map(String::from)).chain(rows)));
}

impl History {
    pub(super) async fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        let (name, namespace) = (&self.name, connection.namespace());
        let items =
            &helm::revisions(connection, &ObjectId::named::<HelmRelease>(namespace, name)).await?;
        ensure!(
            !items.is_empty(),
            "there is no release {name} in namespace {namespace}; see kubectl picchu helmrelease status -A"
        );
        if let Some(format) = self.output {
            return format.print(&Items { items }).map(|()| Exit::Done);
        }
        let head = ["REVISION", "UPDATED", "STATUS", "CHART", "VERSION", "BY", "DESCRIPTION"];
        let rows = items.iter().map(|it: &PastRevision| {
            [
                it.revision.to_string(),
                it.updated.map(|time| format!("{time:.0}")).unwrap_or_default(),
                it.status.clone(),
                it.chart.clone(),
                it.version.clone(),
                if it.by_picchu { "picchu" } else { "other" }.into(),
                headline(&it.description),
            ]
        });
        terminal::table(&Vec::from_iter(iter::once(head.map(String::from)).chain(rows)));
        Ok(Exit::Done)
    }
}
