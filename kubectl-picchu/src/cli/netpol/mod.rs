//! `kubectl picchu netpol`

use std::collections::BTreeMap;

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use picchu::{
    names::{self, Syntax},
    netpol::Profile,
};
use strum::VariantNames;

use super::{Exit, reports::RunArgs};
use crate::{
    engine::Connection,
    netpol::{Create, Delete, Owned, OwnerName},
};

/// Manage NetworkPolicies that only those who may update their owner can change
#[derive(clap::Subcommand)]
pub(super) enum Netpol {
    /// Create an owned policy, unless one of that name exists
    #[command(after_help = "Example:\n  \
        kubectl picchu netpol create deny-all -n shop --profile deny-all --owner namespace/shop")]
    Create {
        /// The policy's rules
        #[arg(long, ignore_case = true)]
        #[arg(value_parser = PossibleValuesParser::new(Profile::VARIANTS).try_map(|it| it.parse::<Profile>()))]
        profile: Profile,
        /// The pods that it applies to [default: every pod in the namespace]
        #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
        pod_selector: Vec<(String, String)>,
        #[command(flatten)]
        policy: PolicyArgs,
    },
    /// Delete a policy, if it is that owner's
    #[command(
        after_help = "Example:\n  kubectl picchu netpol delete deny-all -n shop --owner namespace/shop"
    )]
    Delete(PolicyArgs),
}

#[derive(clap::Args)]
pub(super) struct PolicyArgs {
    /// The policy
    #[arg(value_parser = |name: &str| Syntax::DnsSubdomain.check(name))]
    name: String,
    /// The object that owns it, of any kind
    #[arg(long, value_name = "KIND/NAME")]
    owner: OwnerName,
    /// The owner's namespace [default: the policy's]
    #[arg(long, value_name = "NAMESPACE", value_parser = |name: &str| Syntax::DnsLabel.check(name))]
    owner_namespace: Option<String>,
    #[command(flatten)]
    run: RunArgs,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let pair = text
        .split_once('=')
        .filter(|(key, value)| names::is_label_key(key) && names::is_label_value(value));
    pair.map(|(key, value)| (key.into(), value.into()))
        .ok_or("use a label and its value, such as app=shop")
}

impl PolicyArgs {
    async fn resolve(&self, connection: &Connection) -> anyhow::Result<Owned> {
        Owned::resolve(connection, &self.name, self.owner.clone(), self.owner_namespace.clone())
            .await
    }
}

impl Netpol {
    pub(super) async fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        match self {
            Self::Create { profile, pod_selector, policy } => {
                let stated = pod_selector.len();
                let pod_labels = BTreeMap::from_iter(pod_selector);
                ensure!(
                    pod_labels.len() == stated,
                    "--pod-selector names a label twice; keep one value"
                );
                let owned = policy.resolve(connection).await?;
                policy.run.once(connection, Create { owned, profile, pod_labels }).await
            }
            Self::Delete(policy) => {
                policy.run.once(connection, Delete(policy.resolve(connection).await?)).await
            }
        }
    }
}
