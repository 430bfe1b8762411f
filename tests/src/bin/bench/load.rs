//! A server under load from `wrk`.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use picchu_tests::{Webhook, program};
use serde::Deserialize;

const ROUNDS: usize = 5;

/// One route of a server.
pub(crate) struct Contender {
    pub name: &'static str,
    pub pid: u32,
    pub port: u16,
    pub path: &'static str,
}

/// What `post.lua` prints.
#[derive(Deserialize)]
pub(crate) struct Load {
    pub answers: u32,
    pub errors: u32,
    microseconds: f64,
    p99: f64,
}

pub(crate) struct Sample {
    pub cpu_microseconds: f64,
    pub p99_milliseconds: f64,
    pub per_second: f64,
}

/// The contenders take turns, so that a noisy moment does not fall on one alone.
pub(crate) fn compare(contenders: &[Contender], review: &Path) -> Result<()> {
    let mut samples = Vec::from_iter(contenders.iter().map(|_| vec![]));
    for _ in 0..ROUNDS {
        for (contender, samples) in contenders.iter().zip(&mut samples) {
            samples.push(contender.measure(review)?);
        }
    }
    let (name, size) =
        (review.file_name().unwrap_or_default().display(), fs::metadata(review)?.len());
    println!("\n{name} ({size} bytes), medians of {ROUNDS} rounds, and ratios to the first");
    println!("{:18}{:>22}{:>22}{:>12}", "", "CPU a review", "p99", "reviews/s");
    let figures = |samples: &[Sample]| {
        (
            crate::median(samples, |it| it.cpu_microseconds),
            crate::median(samples, |it| it.p99_milliseconds),
        )
    };
    let (peer_cpu, peer_p99) = figures(&samples[0]);
    for (contender, samples) in contenders.iter().zip(&samples) {
        let ((cpu, p99), rate) = (figures(samples), crate::median(samples, |it| it.per_second));
        let (cpu_share, p99_share) = (ratio(cpu, peer_cpu), ratio(p99, peer_p99));
        println!(
            "{:18}{cpu:>10.1} µs{cpu_share:>9}{p99:>10.1} ms{p99_share:>9}{rate:>12.0}",
            contender.name
        );
    }
    Ok(())
}

fn ratio(ours: f64, theirs: f64) -> String {
    if ours * 2.0 < theirs {
        format!("1/{:.1}", theirs / ours)
    } else {
        format!("{:.2}", ours / theirs)
    }
}

impl Contender {
    pub(crate) fn of(name: &'static str, webhook: &Webhook, path: &'static str) -> Self {
        Self { name, pid: webhook.daemon.pid(), port: webhook.port, path }
    }

    /// `flags` say how many connections, and for how long.
    pub(crate) fn load(&self, review: &Path, flags: &str) -> Result<Load> {
        let words = format!(
            "-t1 {flags} --timeout 10s -s tests/bench/post.lua https://127.0.0.1:{}{} --",
            self.port, self.path
        );
        let output = program("wrk", &words).arg(review).ok()?;
        Ok(serde_json::from_str(output.lines().last().unwrap_or_default())?)
    }

    fn measure(&self, review: &Path) -> Result<Sample> {
        let before = cpu_seconds(self.pid)?;
        let load = self.load(review, "-c32 -d5s")?;
        let spent = cpu_seconds(self.pid)? - before;
        ensure!(load.errors == 0 && load.answers > 0, "{} failed under load", self.name);
        let answers = f64::from(load.answers);
        Ok(Sample {
            cpu_microseconds: spent * 1e6 / answers,
            p99_milliseconds: load.p99 / 1e3,
            per_second: answers * 1e6 / load.microseconds,
        })
    }
}

/// User plus system time: fields 14 and 15 of `/proc/PID/stat`.
pub(crate) fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, after_name) = stat.rsplit_once(") ").context("no process name")?;
    let ticks =
        after_name.split(' ').skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(ticks / f64::from(u32::try_from(rustix::param::clock_ticks_per_second())?))
}

pub(crate) fn peak_mib(pid: u32) -> Result<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("no VmHWM")?.trim().parse::<u32>()? / 1024)
}
