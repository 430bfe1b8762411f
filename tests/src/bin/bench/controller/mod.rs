//! The controller as the apps grow: how soon it acts, and what it costs while it has little to do.
//!
//! `PICCHU_BENCH_APPS` lists the sizes, and `PICCHU_BENCH_IDLE` gives the idle minutes. Either may be 0.
//! `PICCHU_BENCH_PEER` names another build of the plugin, whose cost is measured too.

mod cost;
mod latency;
mod process;
mod trouble;

use std::{env, path::PathBuf, time::Duration};

use anyhow::Result;

use crate::release_build;

pub(crate) fn run() -> Result<()> {
    let plugin = release_build("kubectl-picchu")?;
    let sizes = env::var("PICCHU_BENCH_APPS").unwrap_or("100,1000,10000".into());
    let sizes = sizes.split(',').map(str::parse).collect::<Result<Vec<usize>, _>>()?;
    if sizes != [0] {
        latency::run(&plugin, &sizes)?;
    }
    let minutes = env::var("PICCHU_BENCH_IDLE").map_or(Ok(30), |it| it.parse())?;
    if minutes > 0 {
        let peer = env::var_os("PICCHU_BENCH_PEER").map(PathBuf::from);
        cost::run(&plugin, peer.as_deref(), Duration::from_mins(minutes))?;
    }
    Ok(())
}
