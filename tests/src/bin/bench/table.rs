//! The result, in Markdown. Each row is printed as soon as it is known.

use std::{cell::Cell, fmt};

#[derive(Clone, Copy)]
pub enum Goal {
    None,
    /// Of the ratio to the baseline.
    AtLeast(f64),
    /// Of the ratio to the baseline.
    AtMost(f64),
}

#[derive(Default)]
pub struct Table {
    has_void: Cell<bool>,
}

impl Table {
    pub fn start(&self) {
        println!("| Work | Greenroom | Baseline | Ratio | Goal | Result |");
        println!("|---|--:|--:|--:|---|---|");
    }

    pub fn compare(&self, work: &str, unit: &str, [ours, baseline]: [f64; 2], goal: Goal) {
        let ratio = ours / baseline;
        let (goal, result) = match goal {
            Goal::None => (String::new(), ""),
            Goal::AtLeast(least) => (format!("{least}× or more"), verdict(ratio >= least)),
            Goal::AtMost(most) => (format!("{most}× or less"), verdict(ratio <= most)),
        };
        let (ours, baseline) = (Figure(ours), Figure(baseline));
        println!(
            "| {work} | {ours} {unit} | {baseline} {unit} | {ratio:.2}× | {goal} | {result} |"
        );
    }

    pub fn under(&self, work: &str, unit: &str, ours: f64, limit: f64) {
        let result = verdict(ours < limit);
        println!("| {work} | {} {unit} | | | under {limit} {unit} | {result} |", Figure(ours));
    }

    pub fn memory(&self, work: &str, megabytes: f64) {
        self.under(&format!("Peak memory of {work}"), "MB", megabytes, 100.0);
    }

    pub fn void(&self, work: &str, cause: &anyhow::Error) {
        self.has_void.set(true);
        eprintln!("  void: {cause:#}");
        println!("| {work} | | | | | void |");
    }

    pub fn has_void(&self) -> bool {
        self.has_void.get()
    }
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "missed" }
}

struct Figure(f64);

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..10.0 => write!(f, "{:.2}", self.0),
            10.0..1000.0 => write!(f, "{:.1}", self.0),
            _ => f.write_str(&grouped(self.0.round() as usize)),
        }
    }
}

/// With commas between the thousands.
pub fn grouped(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
