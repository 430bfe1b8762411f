//! How a target takes traffic: the test, the canary and the ramp.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::EnumString;

use crate::{
    duration::GoDuration,
    text::{Advice, Spelled},
};

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Release {
    /// Whether the Revision may receive a share of traffic.
    pub eligible: bool,
    /// The most traffic that it receives, 1 to 100 percent. Default 100.
    pub max: Option<i32>,
    /// Its lifetime in seconds. Default 432000, which is five days.
    pub ttl: i64,
    /// When a release may start: humane (working hours), inhumane (working days, the default) or
    /// always.
    pub schedule: Spelled<Schedule>,
    /// The shape of the ramp: geometric (the default) or linear.
    pub scaling_strategy: Spelled<Strategy>,
    /// The geometric ramp.
    pub geometric_scaling: Geometric,
    /// The linear ramp.
    pub linear_scaling: Linear,
}

impl Release {
    /// The share of traffic at which the ramp ends.
    pub(crate) fn ceiling(&self) -> i32 {
        self.max.filter(|max| (1..100).contains(max)).unwrap_or(100)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(parse_err_ty = Advice, parse_err_fn = Schedule::advice)]
pub(crate) enum Schedule {
    #[strum(serialize = "humane", serialize = "Humane")]
    Humane,
    #[strum(serialize = "inhumane", serialize = "Inhumane")]
    Inhumane,
    #[strum(serialize = "always", serialize = "Always")]
    Always,
}

impl Schedule {
    fn advice(_: &str) -> Advice {
        "use humane, inhumane or always"
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "lowercase", parse_err_ty = Advice, parse_err_fn = Strategy::advice)]
pub(crate) enum Strategy {
    #[default]
    Geometric,
    Linear,
}

impl Strategy {
    fn advice(_: &str) -> Advice {
        "use geometric or linear"
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Geometric {
    /// The first step, in percent. Default 10.
    pub start: i32,
    /// What each step multiplies the share by: 2 or more. Default 2.
    pub factor: i32,
    /// The least time between steps. Default 10s.
    pub delay: Spelled<GoDuration>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Linear {
    /// What each step adds, in percent. Default 5.
    pub increment: i32,
    /// The least time between steps. Default 10s.
    pub delay: Spelled<GoDuration>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["percent", "ttl"]))]
pub(crate) struct Canary {
    /// The canary's share of traffic, in percent.
    pub percent: i32,
    /// How long to hold that share, in seconds.
    pub ttl: i64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ExternalTest {
    /// Whether the release waits for the test.
    pub enabled: bool,
    /// Set by the runner when the test starts.
    pub started: bool,
    /// Set by the runner when the test ends.
    pub completed: bool,
    /// Set by the runner if the test passed.
    pub succeeded: bool,
    /// How long to wait for the runner. Default 2h.
    pub timeout: Spelled<GoDuration>,
    /// When the runner last reported.
    pub last_updated: Option<Time>,
}
