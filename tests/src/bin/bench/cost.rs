//! The time and the peak memory of one command.

use std::{ffi::OsStr, path::Path, time::Instant};

use anyhow::{Context, Result};
use picchu_tests::{Call, program};

use crate::median;

pub(crate) struct Cost {
    seconds: f64,
    mebibytes: f64,
}

pub(crate) fn compare(first: (&str, &[Cost]), second: (&str, &[Cost])) {
    let [a, b] = [first, second].map(|(name, costs)| {
        let cost = Cost {
            seconds: median(costs, |it| it.seconds),
            mebibytes: median(costs, |it| it.mebibytes),
        };
        let times = || costs.iter().map(|it| it.seconds);
        let (least, most) = (times().fold(f64::MAX, f64::min), times().fold(0.0, f64::max));
        let Cost { seconds, mebibytes } = cost;
        println!("{name:16}{seconds:>7.2} s{mebibytes:>8.0} MiB   ({least:.2} to {most:.2} s)");
        cost
    });
    println!("{:16}{:>7.2}  {:>8.3}", "ratio", a.seconds / b.seconds, a.mebibytes / b.mebibytes);
}

/// Under GNU time, with its output in a file in `folder`.
pub(crate) fn timed(folder: &Path, name: impl AsRef<OsStr>, words: &str) -> Call {
    let call =
        program("sh", "-c").arg(format!(r#"exec time -f %M "$0" {words} >output"#)).arg(name);
    call.env("HOME", folder).within(folder)
}

pub(crate) fn measure(call: Call) -> Result<Cost> {
    let started = Instant::now();
    let kibibytes: f64 = call.exits(0, "")?.err.lines().last().context("no figure")?.parse()?;
    Ok(Cost { seconds: started.elapsed().as_secs_f64(), mebibytes: kibibytes / 1024.0 })
}
