//! How soon the controller acts: alone, beside apps in trouble, and among 200 rollouts.

use std::{
    ops::RangeFrom,
    path::Path,
    thread::sleep,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use picchu_tests::{AlertSwitch, Answer, Depot, Readiness, SlowServer};
use serde_json::json;

use super::{
    process::{Controller, NEW_TAG, ROLLOUTS, time_until, waiting_ramp},
    trouble::{self, SLOW_METRIC, Trouble},
};
use crate::{fleet, load::peak_mib, median};

/// The alerts of one series are spread evenly over the second between two polls.
const ROUNDS: u32 = 9;
const AT_ONCE: usize = 200;
/// Further apps get one Revision each, or rolling them out would take an hour.
const WITH_HISTORY: usize = 100;

pub(super) fn run(plugin: &Path, sizes: &[usize]) -> Result<()> {
    let (plane, alerts, depot) =
        (fleet::empty_plane(plugin)?, AlertSwitch::start()?, Depot::start()?);
    let prometheus = SlowServer::holding_back(SLOW_METRIC, alerts.prometheus.port)?;
    trouble::admit_releases(&plane)?;
    let (mut present, mut unused) = (0, 0..);
    for &size in sizes {
        let full = size.min(WITH_HISTORY).max(present);
        fleet::add_apps(&plane, plugin, present..full, &fleet::TAGS)?;
        fleet::add_apps(&plane, plugin, full..size, &fleet::TAGS[2..])?;
        present = size;
        println!("\n{size} apps: the median of {ROUNDS}, and the worst");
        let controller =
            Controller::start(&plane, plugin, &format!("http://{}", prometheus.address))?;
        println!("  one resync: {:.1} s", controller.seconds_a_resync()?);
        let _readiness = Readiness::start(&plane)?;
        let mut bench =
            Bench { controller: &controller, alerts: &alerts, depot: &depot, unused: &mut unused };
        bench.measure("alone")?;
        if size >= 5 * AT_ONCE {
            bench.among_rollouts()?;
        }
        let trouble = Trouble::cause(&controller, &bench.next_app(), &prometheus)?;
        bench.measure("beside trouble")?;
        trouble.end(&controller)?;
    }
    Ok(())
}

struct Bench<'a> {
    controller: &'a Controller<'a>,
    alerts: &'a AlertSwitch,
    depot: &'a Depot,
    unused: &'a mut RangeFrom<usize>,
}

fn print(what: &str, seconds: &[f64]) {
    let worst = seconds.iter().copied().fold(0.0, f64::max);
    println!("    {what}: {:.2} s, {worst:.2} s", median(seconds, |it| *it));
}

impl Bench<'_> {
    fn next_app(&mut self) -> String {
        format!("app{}", self.unused.next().unwrap_or_default())
    }

    fn measure(&mut self, situation: &str) -> Result<()> {
        println!("  {situation}");
        let [mut first_writes, mut pods, mut rollbacks, mut syncs] = [const { vec![] }; 4];
        for round in 0..ROUNDS {
            let app = self.next_app();
            let [first_write, replica_set] = self.start_ramp(&app)?;
            first_writes.push(first_write);
            pods.push(replica_set);
            rollbacks.push(self.roll_back(&app, round)?);
            syncs.push(self.sync(&app)?);
        }
        print("new Revision to first write", &first_writes);
        print("new Revision to its ReplicaSet", &pods);
        print("alert to rollback", &rollbacks);
        print("new HelmRelease to deployed", &syncs);
        self.print_memory()
    }

    fn print_memory(&self) -> Result<()> {
        println!("    memory at the peak so far: {} MiB", peak_mib(self.controller.daemon.pid())?);
        Ok(())
    }

    /// The seconds until the app's ReleaseManager knows of the Revision, and until it has a ReplicaSet.
    fn start_ramp(&self, app: &str) -> Result<[f64; 2]> {
        let (controller, api) = (self.controller, &self.controller.api);
        controller.release(app, &waiting_ramp())?;
        let first_write = time_until("a first write", || {
            let manager = api.get(&format!("{ROLLOUTS}/releasemanagers/{app}-production"))?;
            let entries = manager["status"]["revisions"].as_array().context("no entries")?;
            Ok(entries.iter().any(|it| it["tag"] == NEW_TAG))
        })?;
        let set = format!("/apis/apps/v1/namespaces/{app}-production/replicasets/{NEW_TAG}");
        let later = time_until("a ReplicaSet", || Ok(api.get(&set).is_ok()))?;
        time_until("the first step", || controller.serves_new_tag(app))?;
        Ok([first_write, first_write + later])
    }

    /// The seconds from the first answer of Prometheus that has the alert, until the app's Service no
    /// longer selects the new pod.
    fn roll_back(&self, app: &str, round: u32) -> Result<f64> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
        self.alerts.fire_at(app, NEW_TAG, now.ceil() + 1.0 + f64::from(round) / f64::from(ROUNDS));
        let query = format!("/api/v1/query?query=ALERTS%7Bapp%3D%22{app}%22%7D");
        let port = self.alerts.prometheus.port;
        time_until("the alert", || Ok(Answer::get(port, &query)?.body.contains("firing")))?;
        time_until("the rollback", || Ok(!self.controller.serves_new_tag(app)?))
    }

    fn sync(&self, name: &str) -> Result<f64> {
        let api = &self.controller.api;
        trouble::declare(api, name, &self.depot.url("open/storefront-1.0.0.tgz"), &json!({}))?;
        let record = format!("/api/v1/namespaces/releases/secrets/sh.helm.release.v1.{name}.v1");
        time_until("a release", || {
            Ok(api.get(&record).is_ok_and(|it| it["metadata"]["labels"]["status"] == "deployed"))
        })
    }

    fn among_rollouts(&mut self) -> Result<()> {
        let controller = self.controller;
        let victims = Vec::from_iter((0..ROUNDS).map(|_| self.next_app()));
        victims.iter().try_for_each(|app| self.start_ramp(app).map(drop))?;
        let (apps, started) =
            (Vec::from_iter((0..AT_ONCE).map(|_| self.next_app())), Instant::now());
        let skip = controller.daemon.log().len();
        let ramp = json!({ "release": { "bakeTime": "0s", "geometricScaling": { "start": 10 } } });
        apps.iter().try_for_each(|app| controller.release(app, &ramp))?;
        let left = || {
            let log = controller.daemon.log();
            let is_done = |app: &String| {
                log[skip..].contains(&format!("/{app}-{NEW_TAG}: production released"))
            };
            apps.iter().filter(|app| !is_done(app)).count()
        };
        let rollbacks = victims.iter().zip(0..).map(|(app, round)| self.roll_back(app, round));
        let rollbacks = rollbacks.collect::<Result<Vec<_>>>()?;
        let still = left();
        ensure!(still > 0, "the rollouts were over before the last alert");
        time_until("the rollouts", || {
            sleep(Duration::from_secs(1));
            Ok(left() == 0)
        })?;
        let took = started.elapsed();
        println!("  among {AT_ONCE} rollouts, of which {still} outlasted the last alert");
        println!("    all were released after {took:.0?}");
        print("alert to rollback", &rollbacks);
        self.print_memory()?;
        controller.await_silence()
    }
}
