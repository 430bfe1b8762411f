//! What the controller reads and computes at 1,000 apps: idle, and while one ramp waits.

use std::{path::Path, thread::sleep, time::Duration};

use anyhow::Result;
use picchu_tests::{AlertSwitch, Readiness};

use super::process::{Controller, sum, time_until, waiting_ramp};
use crate::{
    cost, fleet,
    load::{cpu_seconds, peak_mib},
};

const APPS: usize = 1000;
const WINDOW: Duration = Duration::from_mins(2);
const LEASE: &str = "lease picchu-controller -n picchu-system";

/// For one minute.
#[derive(Clone, Copy)]
struct Cost {
    read_mib: f64,
    cpu_seconds: f64,
}

struct Costs {
    idle: Cost,
    one_ramp: Cost,
    /// Of `reconcile -A`.
    one_shot: Vec<cost::Cost>,
    kept_lease: bool,
    peak_mib: u32,
}

pub(super) fn run(plugin: &Path, peer: Option<&Path>, idle: Duration) -> Result<()> {
    let theirs = peer.map(|peer| measure(peer, WINDOW, |_| Ok(()))).transpose()?;
    let mut ours = measure(plugin, idle, |controller| controller.seconds_a_resync().map(drop))?;
    // The short window has no resync in it.
    ours.one_ramp.read_mib += ours.idle.read_mib;
    ours.one_ramp.cpu_seconds += ours.idle.cpu_seconds;
    let (fate, minutes) = (if ours.kept_lease { "kept" } else { "LOST" }, idle.as_secs() / 60);
    println!("\n{APPS} apps. The leader has {fate} its Lease over {minutes} idle minutes");
    let peer = |part: fn(&Costs) -> Cost| theirs.as_ref().map(part);
    for (state, cost, peer) in [
        ("idle", ours.idle, peer(|it| it.idle)),
        ("one ramp waits", ours.one_ramp, peer(|it| it.one_ramp)),
    ] {
        let Cost { read_mib, cpu_seconds } = cost;
        println!("  {state}, a minute: {read_mib:.2} MiB read, {cpu_seconds:.3} s of CPU");
        if let Some(Cost { read_mib: mib, cpu_seconds: seconds }) = peer {
            let (less_read, less_cpu) = (mib / read_mib, seconds / cpu_seconds);
            println!(
                "    the peer: {mib:.1} MiB ({less_read:.0} times), {seconds:.2} s ({less_cpu:.0} times)"
            );
        }
    }
    println!("  memory at the peak: {} MiB", ours.peak_mib);
    if let Some(theirs) = theirs {
        println!("    the peer: {} MiB\n\nOne settled pass of reconcile -A", theirs.peak_mib);
        cost::compare(("this build", &ours.one_shot), ("the peer", &theirs.one_shot));
    }
    Ok(())
}

/// Each build has a control plane of its own, which it has filled itself.
fn measure(
    plugin: &Path,
    idle: Duration,
    await_start: fn(&Controller<'_>) -> Result<()>,
) -> Result<Costs> {
    let (plane, alerts) = (fleet::empty_plane(plugin)?, AlertSwitch::start()?);
    fleet::add_apps(&plane, plugin, 0..APPS, &fleet::TAGS)?;
    let pass = |_| {
        let call = cost::timed(&plane.file(""), plugin, "reconcile -A");
        cost::measure(call.env("KUBECONFIG", plane.file("kubeconfig")))
    };
    let one_shot = (0..5).map(pass).collect::<Result<_>>()?;
    let controller = Controller::start(&plane, plugin, &alerts.prometheus.url())?;
    await_start(&controller)?;
    let term = || anyhow::Ok(plane.get(LEASE)?["spec"]["acquireTime"].clone());
    let (first_term, idle) = (term()?, cost_over(&controller, idle)?);
    let kept_lease =
        term()? == first_term && !controller.daemon.log().contains("no longer leading");

    let readiness = Readiness::start(&plane)?;
    controller.release("app0", &waiting_ramp())?;
    time_until("the first step", || controller.serves_new_tag("app0"))?;
    drop(readiness);
    let one_ramp = cost_over(&controller, WINDOW)?;
    let peak_mib = peak_mib(controller.daemon.pid())?;
    Ok(Costs { idle, one_ramp, one_shot, kept_lease, peak_mib })
}

/// What the API server has sent in lists and in single objects, and the controller's CPU.
fn cost_over(controller: &Controller<'_>, window: Duration) -> Result<Cost> {
    let totals = || {
        let metrics = controller.plane.kubectl("get --raw /metrics").ok()?;
        let is_read = |series: &str| {
            let is_object = !series.contains(r#",resource="","#);
            is_object && [r#"verb="LIST""#, r#"verb="GET""#].iter().any(|it| series.contains(it))
        };
        let bytes = sum(&metrics, "apiserver_response_sizes_sum", is_read);
        anyhow::Ok([bytes / f64::from(1 << 20), cpu_seconds(controller.daemon.pid())?])
    };
    let before = totals()?;
    sleep(window);
    let (after, minutes) = (totals()?, window.as_secs_f64() / 60.0);
    let [read_mib, cpu_seconds] = [0, 1].map(|it| (after[it] - before[it]) / minutes);
    Ok(Cost { read_mib, cpu_seconds })
}
