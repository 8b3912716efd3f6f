use std::{collections::VecDeque, mem};

use tokio_util::sync::CancellationToken;

use crate::Fault;

/// Which requests meet which fault.
#[derive(Default)]
pub(super) struct FaultPlan {
    queued: VecDeque<(usize, Fault)>,
    standing: Option<(Fault, CancellationToken)>,
    matching: Vec<(String, Fault)>,
    random: Vec<(f64, fastrand::Rng, Fault)>,
    healed: CancellationToken,
}

impl FaultPlan {
    /// Returns a token that is cancelled when the fault is replaced or cleared.
    pub fn stand(&mut self, fault: Fault) -> CancellationToken {
        let replaced = self.healed.child_token();
        if let Some((_, earlier)) = self.standing.replace((fault, replaced.clone())) {
            earlier.cancel();
        }
        replaced
    }

    pub fn queue(&mut self, n: usize, fault: Fault) {
        if n > 0 {
            self.queued.push_back((n, fault));
        }
    }

    pub fn add_match(&mut self, needle: &str, fault: Fault) {
        self.matching.push((needle.to_owned(), fault));
    }

    pub fn add_random(&mut self, share: f64, seed: u64, fault: Fault) {
        self.random.push((share, fastrand::Rng::with_seed(seed), fault));
    }

    pub fn clear(&mut self) {
        mem::take(self).healed.cancel();
    }

    pub fn standing(&self) -> Option<&Fault> {
        self.standing.as_ref().map(|(fault, _)| fault)
    }

    pub fn healed(&self) -> CancellationToken {
        self.healed.clone()
    }

    pub fn draw(&mut self, path_and_query: &str, body: &[u8]) -> Option<Fault> {
        self.next_queued()
            .or_else(|| self.standing().cloned())
            .or_else(|| self.first_match(path_and_query, body))
            .or_else(|| self.roll())
    }

    fn next_queued(&mut self) -> Option<Fault> {
        let (left, fault) = self.queued.pop_front()?;
        if left > 1 {
            self.queued.push_front((left - 1, fault.clone()));
        }
        Some(fault)
    }

    fn first_match(&self, path_and_query: &str, body: &[u8]) -> Option<Fault> {
        self.matching.iter().find_map(|(needle, fault)| {
            let found = path_and_query.contains(needle)
                || str::from_utf8(body).is_ok_and(|body| body.contains(needle));
            found.then(|| fault.clone())
        })
    }

    fn roll(&mut self) -> Option<Fault> {
        self.random
            .iter_mut()
            .find_map(|(share, dice, fault)| (dice.f64() < *share).then(|| fault.clone()))
    }
}
