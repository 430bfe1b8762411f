//! `kubectl picchu model status`

use std::iter;

use anyhow::bail;
use picchu::{
    model::{
        ModelPackaging,
        planning::{GROUP, State, Summary},
    },
    plan::Plan,
};

use super::packaging_name;
use crate::{
    cli::{
        Exit,
        reports::{Items, Output, ScopeArgs},
        terminal::{self, Format, PLAIN, Stream, headline},
    },
    engine::Connection,
    model,
};

/// List ModelPackagings as their last reconcile left them
///
/// It reads status, and nothing else: model run brings that up to date. It exits 1 if one has failed.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl picchu model status -A")]
pub(in crate::cli) struct Status {
    /// One ModelPackaging, with its whole message
    #[arg(value_parser = packaging_name)]
    name: Option<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// The form of the list
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
}

impl Status {
    pub(super) async fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        let scope = self.scope.with(self.name, connection)?;
        let listed = model::stored(connection, &scope).await?;
        if let Some(id) = scope.id::<ModelPackaging>().filter(|_| listed.objects.is_empty()) {
            bail!("{id}: {}", Plan::not_found(id.clone()).summary);
        }
        listed.unreadable.iter().for_each(|it| terminal::warning(&it.to_string()));
        let items: &[_] = &Vec::from_iter(listed.objects.iter().map(ModelPackaging::summary));
        match self.output {
            Some(Output::Json) => Format::Json.print(&Items { items })?,
            Some(Output::Yaml) => Format::Yaml.print(&Items { items })?,
            Some(Output::Name) => {
                for Summary { name, .. } in items {
                    Stream::Out.line(&[(PLAIN, &format!("modelpackaging.{GROUP}/{name}"))]);
                }
            }
            _ if items.is_empty() => terminal::progress("No ModelPackagings found."),
            wide => print_table(items, wide.is_some() || scope.name.is_some()),
        }
        let failed = items.iter().any(|it| it.state == State::Failed).then_some(Exit::Failed);
        Ok(if listed.unreadable.is_empty() { failed.unwrap_or_default() } else { Exit::Unknown })
    }
}

fn print_table(items: &[Summary], whole: bool) {
    let head = ["NAMESPACE", "NAME", "TYPE", "ARTIFACT", "STATE", "REASON", "RESULT"];
    let rows = items.iter().map(|it| {
        let results =
            Vec::from_iter(it.results.iter().map(|(name, value)| format!("{name}={value}")))
                .join(" ");
        let result = match it.results.get("image") {
            _ if it.state == State::Unknown => "not run yet; see kubectl picchu model run".into(),
            Some(image) if !whole => image.clone(),
            _ => {
                let text = if results.is_empty() { &it.message } else { &results };
                if whole { text.clone() } else { headline(text) }
            }
        };
        [
            it.namespace.clone(),
            it.name.clone(),
            it.integration.clone(),
            it.artifact_name.clone(),
            it.state.to_string(),
            it.reason.clone(),
            result,
        ]
    });
    terminal::table(&Vec::from_iter(iter::once(head.map(String::from)).chain(rows)));
}
