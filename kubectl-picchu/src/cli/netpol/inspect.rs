//! `kubectl picchu netpol list`, `audit`, `check` and `matrix`

use std::{iter, path::PathBuf};

use anyhow::anyhow;
use picchu::netpol::planning::{
    self, Decision, Endpoint, Finding, Link, Listing, Network, Protocol, Severity,
};
use serde::Serialize;

use super::picture;
use crate::{
    cli::{
        Exit, connect,
        reports::{Output, ScopeArgs},
        terminal::{self, BAD, Format, GOOD, PLAIN, Stream},
    },
    engine::{ConnectionArgs, Scope},
    netpol::{PolicySync, Reading, SyncArgs, read_cluster, read_files, with_workloads},
};

/// List policies, with their owners
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl picchu netpol list -A")]
pub(in crate::cli) struct List {
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    files: Files,
    /// The form of the list
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
}

/// Find undercut, edited and orphaned policies, and workloads without isolation or DNS
///
/// It writes nothing. It exits 1 if it finds an error, and 0 if only warnings.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl picchu netpol audit -A")]
pub(in crate::cli) struct Audit {
    /// Every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    files: Files,
    /// Print a document instead of a table
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// Say whether a connection is allowed, and which policy and rule decide that
///
/// It exits 0 if it is allowed, and 1 if not.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    kubectl picchu netpol check shop/web shop/db --port 5432\n  \
    kubectl picchu netpol check deployment/web 203.0.113.7 --port 53 --protocol udp -f manifests")]
pub(in crate::cli) struct Check {
    #[arg(help = "The sender: [NAMESPACE/][KIND/]NAME of a workload or pod, or an IP address")]
    from: Endpoint,
    /// The receiver, in the same form
    to: Endpoint,
    /// The receiver's port
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// TCP, UDP or SCTP
    #[arg(long, default_value = "TCP", value_parser = |it: &str| it.to_uppercase().parse::<Protocol>().or(Err("use TCP, UDP or SCTP")))]
    protocol: Protocol,
    #[command(flatten)]
    files: Files,
    /// Print a document instead of words
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// Show every connection that is allowed, among workloads and with the outside
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    kubectl picchu netpol matrix -n shop\n  \
    kubectl picchu netpol matrix -f manifests -o dot | dot -Tsvg >network.svg")]
pub(in crate::cli) struct Matrix {
    /// Every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    files: Files,
    /// The form of the answer [default: a table]
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<View>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum View {
    /// A line for each pair, as np-guard writes it
    Text,
    /// A Graphviz graph
    Dot,
    /// A Mermaid flowchart
    Mermaid,
    Json,
    Yaml,
}

#[derive(clap::Args)]
struct Files {
    /// Read these instead of a cluster: a file, a folder, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// Read folders inside folders too
    #[arg(short = 'R', long, requires = "filename")]
    recursive: bool,
}

#[derive(Serialize)]
struct Items<'a, T> {
    items: &'a [T],
}

impl Files {
    /// `None` if none is named.
    fn read(&self, args: &ConnectionArgs) -> anyhow::Result<Option<Network>> {
        let read = || read_files(&self.filename, self.recursive, offline_namespace(args), |_| ());
        (!self.filename.is_empty()).then(read).transpose()
    }
}

fn offline_namespace(args: &ConnectionArgs) -> &str {
    args.namespace.as_deref().unwrap_or("default")
}

fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>, if_empty: &str) {
    let rows: Vec<_> = iter::once(head.map(String::from)).chain(rows).collect();
    if rows.len() > 1 { terminal::table(&rows) } else { terminal::progress(if_empty) }
}

impl List {
    pub(super) async fn run(self, args: &ConnectionArgs) -> anyhow::Result<Exit> {
        let selector = self.scope.selector.as_deref();
        let network = if let Some(network) = self.files.read(args)? {
            anyhow::ensure!(selector.is_none(), "-l picks policies in a cluster; remove it, or -f");
            network
        } else {
            let connection = &connect(args)?;
            let home = [connection.namespace()];
            read_cluster(
                connection,
                Reading { namespaces: (!self.scope.all_namespaces).then_some(&home), selector },
            )
            .await?
        };
        let items = &planning::list(&network);
        let rows = items.iter().map(row);
        let head =
            ["NAMESPACE", "NAME", "OWNER", "PODS", "ISOLATES", "NOTE", "OTHERS MAY OPEN", "GUARD"];
        match self.output {
            Some(Output::Json) => Format::Json.print(&Items { items })?,
            Some(Output::Yaml) => Format::Yaml.print(&Items { items })?,
            Some(Output::Name) => items.iter().for_each(|it| {
                Stream::Out.line(&[(PLAIN, "networkpolicy.networking.k8s.io/"), (PLAIN, &it.name)]);
            }),
            Some(Output::Wide) => table(head, rows, "No policies found."),
            None => table(narrow(head), rows.map(narrow), "No policies found."),
        }
        Ok(Exit::Done)
    }
}

fn row(policy: &Listing) -> [String; 8] {
    let or = |text: String, otherwise: &str| if text.is_empty() { otherwise.into() } else { text };
    let follows = policy.source.as_ref().map(|source| format!("follows {source}"));
    let notes: Vec<_> = follows.into_iter().chain(policy.edited.then(|| "edited".into())).collect();
    [
        policy.namespace.clone(),
        policy.name.clone(),
        policy.owner.as_ref().map_or("<none>".into(), ToString::to_string),
        or(policy.pods.clone(), "<all>"),
        policy.policy_types.join(","),
        notes.join(", "),
        or(policy.others_may_open.clone(), "<nothing>"),
        policy.guard.clone().unwrap_or("<none>".into()),
    ]
}

fn narrow<T>([columns @ .., _, _]: [T; 8]) -> [T; 6] {
    columns
}

impl Audit {
    pub(super) async fn run(self, args: &ConnectionArgs) -> anyhow::Result<Exit> {
        let network = if let Some(network) = self.files.read(args)? {
            network
        } else {
            let connection = &connect(args)?;
            let home = [connection.namespace()];
            let reading =
                Reading { namespaces: (!self.all_namespaces).then_some(&home), selector: None };
            let scope =
                Scope { namespace: reading.namespaces.map(|_| home[0].into()), ..Scope::default() };
            // Nothing is written, so no rights are lent.
            let sync = PolicySync::new(scope, SyncArgs { trust_authors: true, adopt: false });
            let network = Network { snapshot: sync.snapshot(connection).await?, workloads: vec![] };
            with_workloads(connection, reading, network).await?
        };
        let items = &planning::audit(&network).map_err(|why| anyhow!(why))?;
        let row = |Finding { severity, kind, namespace, object, message }: &Finding| {
            [
                severity.to_string(),
                kind.to_string(),
                namespace.clone(),
                object.clone(),
                message.clone(),
            ]
        };
        match self.output {
            Some(format) => format.print(&Items { items })?,
            None => table(
                ["SEVERITY", "FINDING", "NAMESPACE", "OBJECT", "DETAIL"],
                items.iter().map(row),
                "Nothing is wrong.",
            ),
        }
        let exits = items.iter().map(|finding| match finding.severity {
            Severity::Error => Exit::Failed,
            Severity::Unknown => Exit::Unknown,
            Severity::Warning => Exit::Done,
        });
        Ok(exits.max().unwrap_or_default())
    }
}

impl Check {
    pub(super) async fn run(self, args: &ConnectionArgs) -> anyhow::Result<Exit> {
        let ends = [&self.from, &self.to];
        let (network, home) = if let Some(network) = self.files.read(args)? {
            (network, offline_namespace(args).to_owned())
        } else {
            let connection = &connect(args)?;
            let mut names: Vec<_> =
                ends.iter().filter_map(|it| it.namespace(connection.namespace())).collect();
            names.dedup();
            let reading = Reading { namespaces: Some(&names), selector: None };
            (
                with_workloads(connection, reading, read_cluster(connection, reading).await?)
                    .await?,
                connection.namespace().into(),
            )
        };
        let items =
            &network.check(ends, &home, (self.protocol, self.port)).map_err(|why| anyhow!(why))?;
        if let Some(format) = self.output {
            format.print(&Items { items })?;
        }
        for Decision { from, to, allowed, egress, ingress } in
            items.iter().filter(|_| self.output.is_none())
        {
            let verdict = if *allowed { (GOOD, "allowed") } else { (BAD, "denied") };
            let reasons = format!(
                ": {from} => {to} : {} {}\negress   {egress}\ningress  {ingress}",
                self.protocol, self.port
            );
            Stream::Out.line(&[verdict, (PLAIN, &reasons)]);
        }
        Ok(if items.iter().all(|it| it.allowed) { Exit::Done } else { Exit::Failed })
    }
}

impl Matrix {
    pub(super) async fn run(self, args: &ConnectionArgs) -> anyhow::Result<Exit> {
        let network = if let Some(network) = self.files.read(args)? {
            network
        } else {
            let connection = &connect(args)?;
            let home = [connection.namespace()];
            let reading =
                Reading { namespaces: (!self.all_namespaces).then_some(&home), selector: None };
            with_workloads(connection, reading, read_cluster(connection, reading).await?).await?
        };
        if network.workloads.is_empty() {
            terminal::warning("there is no workload, so there is no connection to show");
        }
        let items = &network.matrix().map_err(|why| anyhow!(why))?;
        let lines =
            |lines: Vec<String>| lines.iter().for_each(|line| Stream::Out.line(&[(PLAIN, line)]));
        let row = |Link { from, to, ports }: &Link| [from.clone(), to.clone(), ports.clone()];
        match self.output {
            None => {
                table(["FROM", "TO", "PORTS"], items.iter().map(row), "No connection is allowed.");
            }
            Some(View::Text) => lines(picture::text(items)),
            Some(View::Dot) => lines(picture::dot(items)),
            Some(View::Mermaid) => lines(picture::mermaid(items)),
            Some(View::Json) => Format::Json.print(&Items { items })?,
            Some(View::Yaml) => Format::Yaml.print(&Items { items })?,
        }
        Ok(Exit::Done)
    }
}
