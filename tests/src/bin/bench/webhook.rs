//! The webhook beside OPA, with the same labelling rule.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use picchu_tests::{Authority, Https, KeyKind, Webhook, data, free_port, program, root};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use crate::{median, release_build};

const ROUNDS: usize = 5;

/// A server's route under load.
struct Contender {
    name: &'static str,
    pid: u32,
    port: u16,
    path: &'static str,
}

/// What `post.lua` prints.
#[derive(Deserialize)]
struct Load {
    answers: u32,
    errors: u32,
    microseconds: f64,
    p99: f64,
}

struct Sample {
    cpu_microseconds: f64,
    p99_milliseconds: f64,
    per_second: f64,
}

pub(crate) fn run() -> Result<()> {
    let (authority, folder, port) = (Authority::new()?, TempDir::new()?, free_port()?);
    let release = release_build("picchu-webhook")?;
    let webhook = Webhook::start(release, &authority, free_port()?, None)?;

    authority.issue(KeyKind::SHIPPED, folder.path())?;
    let words = format!(
        "run --server --addr 127.0.0.1:{port} --tls-cert-file tls.crt --tls-private-key-file tls.key \
         --log-level error --skip-version-check"
    );
    let opa = program("opa", &words).arg(root().join("tests/bench/labels.rego")).within(&folder);
    let mut opa = opa.start(folder.path().join("log"))?;
    opa.wait_until(|| Https::connect(port, &authority.file()).map(drop))?;

    let ours = |name, path| Contender { name, pid: webhook.daemon.pid(), port: webhook.port, path };
    let contenders = [
        Contender { name: "OPA", pid: opa.pid(), port, path: "/" },
        ours("picchu /mutate", "/mutate"),
        ours("picchu /validate", "/validate"),
    ];
    for review in reviews() {
        let [peer, mutate, validate] =
            contenders.each_ref().map(|it| it.admitted(&review, &authority.file()));
        ensure!(peer? == mutate?, "OPA and picchu label {} differently", review.display());
        validate?;
        compare(&contenders, &review)?;
    }
    println!(
        "\nPeak memory: OPA {} MiB, picchu {} MiB",
        peak_mib(opa.pid())?,
        peak_mib(webhook.daemon.pid())?
    );
    Ok(())
}

fn reviews() -> Vec<PathBuf> {
    let large = data("picchu/samples/review-echo-2025.json");
    let large = large.inspect_err(|error| eprintln!("Skipping the large review: {error}"));
    [root().join("tests/bench/review-small.json")].into_iter().chain(large).collect()
}

/// The contenders take turns, so that a noisy moment does not fall on one alone.
fn compare(contenders: &[Contender; 3], review: &Path) -> Result<()> {
    let mut samples: [Vec<Sample>; 3] = Default::default();
    for _ in 0..ROUNDS {
        for (contender, samples) in contenders.iter().zip(&mut samples) {
            samples.push(contender.measure(review)?);
        }
    }
    let (name, size) =
        (review.file_name().unwrap_or_default().display(), fs::metadata(review)?.len());
    println!("\n{name} ({size} bytes), medians of {ROUNDS} rounds");
    println!("{:18}{:>14}{:>10}{:>10}{:>12}", "", "CPU a review", "of OPA's", "p99", "reviews/s");
    let peer = median(&samples[0], |it| it.cpu_microseconds);
    for (contender, samples) in contenders.iter().zip(&samples) {
        let cpu = median(samples, |it| it.cpu_microseconds);
        let (p99, rate) =
            (median(samples, |it| it.p99_milliseconds), median(samples, |it| it.per_second));
        let share = format!("1/{:.1}", peer / cpu);
        println!("{:18}{cpu:>11.0} µs{share:>10}{p99:>7.1} ms{rate:>12.0}", contender.name);
    }
    Ok(())
}

impl Contender {
    /// The review's object as this contender admits it.
    fn admitted(&self, review: &Path, ca: &Path) -> Result<Value> {
        let body = fs::read(review)?;
        let response = Https::connect(self.port, ca)?.post(self.path, &body)?.response()?;
        ensure!(response["allowed"] == true, "{} answered {response}", self.name);
        let mut object = serde_json::from_slice::<Value>(&body)?["request"]["object"].take();
        if let Some(patch) = response["patch"].as_str() {
            let patch: json_patch::Patch = serde_json::from_slice(&BASE64_STANDARD.decode(patch)?)?;
            json_patch::patch(&mut object, &patch)?;
        }
        Ok(object)
    }

    fn measure(&self, review: &Path) -> Result<Sample> {
        let words = format!(
            "-t1 -c32 -d5s --timeout 10s -s tests/bench/post.lua https://127.0.0.1:{}{} --",
            self.port, self.path
        );
        let before = self.cpu_seconds()?;
        let output = program("wrk", &words).arg(review).ok()?;
        let spent = self.cpu_seconds()? - before;
        let load: Load = serde_json::from_str(output.lines().last().unwrap_or_default())?;
        ensure!(load.errors == 0 && load.answers > 0, "{} failed under load:\n{output}", self.name);
        let answers = f64::from(load.answers);
        Ok(Sample {
            cpu_microseconds: spent * 1e6 / answers,
            p99_milliseconds: load.p99 / 1e3,
            per_second: answers * 1e6 / load.microseconds,
        })
    }

    /// User plus system time: fields 14 and 15 of `/proc/PID/stat`.
    fn cpu_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid))?;
        let (_, after_name) = stat.rsplit_once(") ").context("no process name")?;
        let ticks = after_name
            .split(' ')
            .skip(11)
            .take(2)
            .map(str::parse::<f64>)
            .sum::<Result<f64, _>>()?;
        Ok(ticks / f64::from(u32::try_from(rustix::param::clock_ticks_per_second())?))
    }
}

fn peak_mib(pid: u32) -> Result<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("no VmHWM")?.trim().parse::<u32>()? / 1024)
}
