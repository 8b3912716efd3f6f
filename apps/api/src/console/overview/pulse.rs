//! Backlogs by the second. Tallies are by the minute, which hides a rise or a drain as it happens.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use chrono::TimeDelta;
use greenroom_domain::{delivery::DestinationStatus, time::Timestamp};

#[derive(Clone, Copy)]
pub struct Reading {
    pub at: Timestamp,
    pub backlog: u64,
}

/// What this process's overview has lately shown. Nothing is read for it while nobody watches.
#[derive(Default)]
pub struct Pulse(Mutex<HashMap<String, Vec<Reading>>>);

impl Pulse {
    pub const WINDOW: TimeDelta = TimeDelta::seconds(90);

    /// Adds the present readings, and returns each destination's recent ones, oldest first.
    pub fn take(&self, destinations: &[DestinationStatus], now: Timestamp) -> Vec<Vec<Reading>> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut earlier = std::mem::take(&mut *known);
        let update = |status: &DestinationStatus| {
            let mut readings = earlier.remove(&status.name).unwrap_or_default();
            // One a second at most, however many people watch.
            readings
                .retain(|old| now - old.at < Self::WINDOW && old.at.timestamp() < now.timestamp());
            readings.push(Reading { at: now, backlog: status.pending });
            known.insert(status.name.clone(), readings.clone());
            readings
        };
        destinations.iter().map(update).collect()
    }
}
