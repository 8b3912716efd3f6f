//! How the processes answered, above all while the database was away.

use super::{PROMPT, RECOVERY, causes::Causes};
use crate::faults::{
    Report,
    journal::{Call, SECOND, Span},
    plan::Fault,
};

const LIMIT: i64 = 5 * SECOND;

pub fn check(calls: &[Call], causes: &Causes, report: &mut Report) {
    let mut slowest = 0;
    for &Call { node, span, status } in calls {
        let evidence = || format!("{node} answered {status:?}, {span}");
        if status.is_some_and(|status| status >= 500 && status != 503) {
            report.fail(PROMPT, evidence());
        }
        let stops_it = |fault: &Fault| [Fault::Kill(node), Fault::Freeze(node)].contains(fault);
        if causes.find(span, stops_it).or_else(|| causes.stall(span)).is_some() {
            continue;
        }
        if status.is_none() {
            report.fail(RECOVERY, evidence());
        }
        let outages = causes.faults.iter().filter(|injected| match injected.fault {
            Fault::Silence(cut_off) | Fault::BlackHole(cut_off) => cut_off == node,
            _ => true,
        });
        let mut outages = outages.filter_map(|injected| injected.away);
        let Some(Span { to: back, .. }) = outages.find(|away| away.contains(span.from)) else {
            continue;
        };
        if span.to.min(back) - span.from > LIMIT || (span.to < back && status != Some(503)) {
            report.fail(PROMPT, evidence());
        } else if span.to < back {
            report.count("503s while the database was away", 1);
            slowest = slowest.max(span.length());
        }
    }
    report.count("slowest 503 while the database was away, in ms", slowest as usize / 1_000);
}
