//! What the tests of this module have in common.

use std::sync::Arc;

use super::{
    Batch, BatchLimits, Destination, Duplicates, Event, Guarantee, Patterns, Properties, RateLimit,
    Subscription, Trace, ports::MockVendor,
};
use crate::{RetryPolicy, time};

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
