use std::time::Duration;

use super::{Tally, status::count};
use crate::time::Timestamp;

/// A destination's recent past, oldest first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trend {
    pub destination: String,
    pub points: Vec<TrendPoint>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TrendPoint {
    /// The start of the step.
    pub at: Timestamp,
    /// Routed and not yet accepted, at the step's end.
    pub backlog: u64,
    pub delivered: u64,
    pub failed: u64,
}

impl Trend {
    /// Tallies are kept by the minute for this long.
    pub const KEPT_FOR: Duration = Duration::from_secs(25 * 60 * 60);

    /// `tallies` are in order of time. Those before `from` give the backlog to start with.
    pub(super) fn new(
        destination: &str,
        tallies: &[Tally],
        from: Timestamp,
        step: Duration,
        steps: u32,
    ) -> Self {
        let mut tallies = tallies
            .iter()
            .filter(|tally| tally.destination.as_deref() == Some(destination))
            .peekable();
        let mut backlog = 0;
        let point = |number: u32| {
            let (at, is_last) = (from + step * number, number + 1 == steps);
            let (mut delivered, mut failed) = (0, 0);
            while let Some(tally) = tallies.next_if(|tally| is_last || tally.at < at + step) {
                backlog += tally.pending;
                if tally.at >= at {
                    delivered += tally.delivered;
                    failed += tally.failed;
                }
            }
            TrendPoint {
                at,
                backlog: count(backlog),
                delivered: count(delivered),
                failed: count(failed),
            }
        };
        Self { destination: destination.into(), points: (0..steps).map(point).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_backlog_carries_over_and_the_counts_do_not() {
        let minute = Duration::from_secs(60);
        let at = |minutes: u32| Timestamp::UNIX_EPOCH + minute * minutes;
        let tally = |minutes, pending, delivered| Tally {
            destination: Some("braze".into()),
            at: at(minutes),
            pending,
            delivered,
            ..Tally::default()
        };
        let trend = Trend::new(
            "braze",
            &[tally(0, 5, 100), tally(10, 3, 0), tally(12, -8, 8)],
            at(10),
            minute,
            3,
        );
        let points: Vec<_> =
            trend.points.iter().map(|point| (point.backlog, point.delivered)).collect();
        assert_eq!(points, [(8, 0), (8, 0), (0, 8)]);
    }
}
