//! A sync of 100 HelmReleases, beside `helm upgrade --install` of the same releases.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::Instant,
};

use anyhow::{Result, anyhow, ensure};
use picchu_tests::{ControlPlane, Depot, Helm, program};
use serde_json::json;

use crate::{median, release_build};

const RELEASES: usize = 100;
const CONCURRENCY: usize = 10;
/// Even, so that each contender goes first as often as the other.
const ROUNDS: usize = 8;

/// Seconds, for picchu and then for helm.
struct Round {
    first: [f64; 2],
    unchanged: [f64; 2],
}

struct Bench {
    plane: ControlPlane,
    depot: Depot,
    helm: Helm,
}

pub(crate) fn run() -> Result<()> {
    for helm in [Helm::Three, Helm::Four] {
        let bench = Bench { plane: ControlPlane::start()?, depot: Depot::start()?, helm };
        bench.plane.kubectl("picchu install --crds-only").ok()?;
        let rounds = (0..ROUNDS).map(|round| bench.round(round)).collect::<Result<Vec<_>>>()?;
        let version = helm.call("version --short").ok()?;
        println!(
            "\n{RELEASES} releases, {CONCURRENCY} at once, helm {}, medians of {ROUNDS} rounds",
            version.trim()
        );
        let (ours, theirs) = (median(&rounds, |it| it.first[0]), median(&rounds, |it| it.first[1]));
        println!(
            "first install   picchu {ours:>6.3} s   helm {theirs:>6.2} s   picchu takes {:.2} of it",
            ours / theirs
        );
        let ratios = rounds.iter().map(|it| it.first[0] / it.first[1]);
        println!("  by round      {:.2?}", Vec::from_iter(ratios));
        let (ours, theirs) =
            (median(&rounds, |it| it.unchanged[0]), median(&rounds, |it| it.unchanged[1]));
        println!(
            "unchanged       picchu {ours:>6.3} s   helm {theirs:>6.2} s   picchu is {:.0} times faster",
            theirs / ours
        );
    }
    Ok(())
}

impl Bench {
    /// Each contender has an empty namespace, and they take turns at going first.
    fn round(&self, number: usize) -> Result<Round> {
        let namespaces = ["picchu", "helm"].map(|contender| format!("{contender}-{number}"));
        for namespace in &namespaces {
            self.plane.kubectl(&format!("create namespace {namespace}")).ok()?;
        }
        self.declare(&namespaces[0])?;
        let mut round = Round { first: [0.0; 2], unchanged: [0.0; 2] };
        for seconds in [&mut round.first, &mut round.unchanged] {
            for place in [number % 2, 1 - number % 2] {
                let started = Instant::now();
                [Self::sync, Self::upgrade_all][place](self, &namespaces[place])?;
                seconds[place] = started.elapsed().as_secs_f64();
            }
        }
        for namespace in namespaces {
            let deployed = self
                .helm
                .on(&self.plane, &format!("list --deployed --short -n {namespace}"))
                .ok()?;
            ensure!(deployed.lines().count() == RELEASES, "some are missing from {namespace}");
        }
        Ok(round)
    }

    fn chart(&self) -> String {
        self.depot.url("open/storefront-1.0.0.tgz")
    }

    fn declare(&self, namespace: &str) -> Result<()> {
        let source = json!({ "type": "helmrepo", "helmRepo": { "urls": [self.chart()] } });
        let items = (0..RELEASES).map(|index| {
            json!({
                "apiVersion": "apps.open-cluster-management.io/v1",
                "kind": "HelmRelease",
                "metadata": { "name": format!("r{index}"), "namespace": namespace },
                "repo": { "chartName": "storefront", "source": source },
                "spec": { "replicas": 0, "greeting": format!("hello-{index}") },
            })
        });
        let list = json!({ "apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items) });
        self.plane.kubectl("create -f -").input(&list).ok().map(drop)
    }

    fn sync(&self, namespace: &str) -> Result<()> {
        let words = format!("helmrelease sync -n {namespace} --max-concurrent {CONCURRENCY}");
        let call = program(release_build("kubectl-picchu")?, &words).preferring(self.helm.folder());
        call.env("KUBECONFIG", self.plane.file("kubeconfig"))
            .env("HOME", self.plane.file(""))
            .ok()
            .map(drop)
    }

    fn upgrade_all(&self, namespace: &str) -> Result<()> {
        let next = AtomicUsize::new(0);
        let work = || loop {
            let index = next.fetch_add(1, Relaxed);
            if index >= RELEASES {
                return Ok(());
            }
            let values = format!("replicas=0,greeting=hello-{index}");
            let words = format!(
                "upgrade --install r{index} {} -n {namespace} --set {values}",
                self.chart()
            );
            self.helm.on(&self.plane, &words).ok()?;
        };
        thread::scope(|scope| {
            let workers = Vec::from_iter((0..CONCURRENCY).map(|_| scope.spawn(work)));
            workers
                .into_iter()
                .try_for_each(|it| it.join().map_err(|_| anyhow!("a worker panicked"))?)
        })
    }
}
