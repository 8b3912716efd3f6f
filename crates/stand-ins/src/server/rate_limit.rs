use std::time::{Duration, Instant};

/// Fixed windows. One starts with the first request after the last has ended.
pub(super) struct RateLimit {
    limit: u32,
    window: Duration,
    started: Option<Instant>,
    used: u32,
}

/// Where one request leaves its window.
#[derive(Clone, Copy)]
pub(crate) struct Quota {
    pub limit: u32,
    pub remaining: u32,
    pub resets_in: Duration,
    pub exceeded: bool,
}

impl RateLimit {
    pub fn new(limit: u32, window: Duration) -> Self {
        Self { limit, window, started: None, used: 0 }
    }

    pub fn spend(&mut self, now: Instant) -> Quota {
        if self.started.is_some_and(|started| now - started >= self.window) {
            *self = Self::new(self.limit, self.window);
        }
        let elapsed = now - *self.started.get_or_insert(now);
        self.used = self.used.saturating_add(1);
        Quota {
            limit: self.limit,
            remaining: self.limit.saturating_sub(self.used),
            resets_in: self.window.saturating_sub(elapsed),
            exceeded: self.used > self.limit,
        }
    }
}
