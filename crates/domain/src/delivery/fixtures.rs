//! What the tests of this module have in common.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    ports::{MockRegistry, MockVendor},
    *,
};
use crate::{Failure, FailureKind, RetryPolicy, time};

pub fn event(id: &str) -> Event {
    Event {
        id: id.into(),
        kind: "clip.created".into(),
        user_id: "u-1".into(),
        occurred_at: time::now(),
        properties: Properties::parse("{}").unwrap(),
        trace: Trace::default(),
    }
}

/// Its events' ids count from 0.
pub fn batch(events: usize) -> Batch {
    Batch {
        events: (0..events).map(|number| Arc::new(event(&number.to_string()))).collect(),
        ..Batch::default()
    }
}

pub fn subscription(name: &str) -> Subscription {
    Subscription {
        name: name.into(),
        kind: "mock".into(),
        guarantee: Guarantee::Outbox,
        patterns: Patterns::content(),
        limits: BatchLimits { events: 75, bytes: 1 << 20 },
    }
}

pub fn destination() -> Destination {
    Destination {
        subscription: subscription("vendor"),
        vendor: Arc::new(MockVendor::new()),
        duplicates: Duplicates::Allow,
        retry: RetryPolicy::DELIVERY,
        rate_limit: RateLimit::None,
        concurrency: 8,
        queue_size: 100,
        keep_delivered: None,
    }
}

/// Which events a vendor accepted, and when each request came.
#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<(Vec<String>, Vec<Instant>)>>);

impl Calls {
    /// Sorted.
    pub fn accepted(&self) -> Vec<String> {
        let mut ids = self.0.lock().unwrap().0.clone();
        ids.sort();
        ids
    }

    pub fn times(&self) -> Vec<Instant> {
        self.0.lock().unwrap().1.clone()
    }
}

/// A vendor that fails a request as `failure` says, and otherwise accepts all of it.
pub fn vendor(
    mut failure: impl FnMut(&[Arc<Event>]) -> Option<Failure> + Send + 'static,
) -> (Arc<MockVendor>, Calls) {
    let (mut vendor, calls) = (MockVendor::new(), Calls::default());
    let record = calls.clone();
    vendor.expect_send().returning(move |events| {
        let (accepted, times) = &mut *record.0.lock().unwrap();
        times.push(Instant::now());
        failure(events).map_or(Ok(()), Err)?;
        accepted.extend(events.iter().map(|event| event.id.clone()));
        Ok(Receipt::uniform(200, events.len(), Verdict::Accepted))
    });
    (Arc::new(vendor), calls)
}

pub fn failure(kind: FailureKind) -> Option<Failure> {
    Some(Failure::new(kind, "no"))
}

/// The line to `destination`, and the state that it shares with other processes.
pub async fn lines(destination: Destination) -> (Lines, Arc<Mutex<Standing>>) {
    let name = destination.name().into();
    let standing = Standing {
        name,
        paused: false,
        health: Health::Healthy,
        held_for: Duration::ZERO,
        has_due_batches: true,
    };
    let standing = Arc::new(Mutex::new(standing));
    let (read, written) = (standing.clone(), standing.clone());
    let mut registry = MockRegistry::new();
    registry.expect_record().returning(|_| Ok(()));
    let hold = Arc::new(Mutex::new(Instant::now()));
    let held_until = hold.clone();
    registry.expect_standings().returning(move || {
        let held_for = *held_until.lock().unwrap() - Instant::now();
        Ok(vec![Standing { held_for, ..read.lock().unwrap().clone() }])
    });
    registry.expect_report().returning(move |_, report| {
        let mut standing = written.lock().unwrap();
        standing.health = report.health.unwrap_or(standing.health);
        standing.paused |= report.pause.is_some();
        report.hold_for.inspect(|wait| *hold.lock().unwrap() = Instant::now() + *wait);
        Ok(())
    });
    (Lines::open(vec![destination], Arc::new(registry)).await.unwrap(), standing)
}
