//! What a process has used, from Linux's /proc.

use std::fs;

use anyhow::{Context, Result};

/// The unit of /proc's times, whatever the kernel's own tick.
const TICKS_A_SECOND: f64 = 100.0;

/// Its highest resident size so far. A process that has exited has none.
pub fn peak_megabytes(process: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_circumfix("VmHWM:", "kB"));
    Ok(peak.context("the process has ended")?.trim().parse::<f64>()? * 1024.0 / 1e6)
}

/// User and system time, over all its threads.
pub fn cpu_seconds(process: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let (_, after_name) = stat.rsplit_once(')').context("a process has no name")?;
    let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / TICKS_A_SECOND)
}

/// Shows a tuner how a run's CPU divides between the product and this program's stand-ins.
pub struct CpuSplit {
    own_before: f64,
}

impl CpuSplit {
    pub fn start() -> Result<Self> {
        Ok(Self { own_before: cpu_seconds(std::process::id())? })
    }

    pub fn show(self, product_seconds: f64, elapsed_seconds: f64) -> Result<()> {
        let own = cpu_seconds(std::process::id())? - self.own_before;
        eprintln!(
            "    in {elapsed_seconds:.2} s, CPU: worker {product_seconds:.2} s, stand-ins {own:.2} s"
        );
        Ok(())
    }
}
