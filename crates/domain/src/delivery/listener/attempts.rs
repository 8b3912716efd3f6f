//! A batch's few attempts from memory, and what each guarantee does when they run out.

use std::sync::{Mutex, PoisonError};

use metrics::counter;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::{
    Failure, GaveUp,
    delivery::{
        Batch, Guarantee, History, Outcome, RawEvent, Receipt,
        health::Blame,
        line::{Gate, Line},
    },
    names::named_enum,
};

named_enum! {
    "cause": pub enum Loss {
        Failed = "failed",
        Refused = "refused",
        QueueFull = "queue_full",
        Paused = "paused",
        Shutdown = "shutdown",
    }
}

pub struct Attempts<'a> {
    line: &'a Line,
    give_up: &'a CancellationToken,
    stores: bool,
    outcome: Outcome,
}

impl<'a> Attempts<'a> {
    pub fn new(line: &'a Line, give_up: &'a CancellationToken) -> Self {
        let stores = line.destination.subscription.guarantee == Guarantee::RetryQueue;
        Self { line, give_up, stores, outcome: Outcome::at(line.name()) }
    }

    pub async fn deliver(mut self, batch: Batch) -> Outcome {
        let mut to_send = vec![batch];
        while let Some(mut batch) = to_send.pop() {
            match self.attempt(&mut batch).await {
                Ok(Some(receipt)) => {
                    let mut answered = Outcome::answered(&self.line.destination, batch, &receipt);
                    to_send.append(&mut answered.waiting);
                    if !self.stores {
                        for letter in answered.dead_letters.drain(..) {
                            report_loss(self.line, &letter.event, Loss::Refused, &letter.reason);
                        }
                    }
                    self.outcome.absorb(answered);
                }
                Ok(None) => self.leave(batch, Loss::Paused, "the destination is paused"),
                Err(GaveUp::Interrupted) => {
                    self.leave(batch, Loss::Shutdown, "interrupted by shutdown")
                }
                Err(GaveUp::Failed { failure, attempts }) => {
                    let is_about_content =
                        !failure.kind.is_transient() && failure.kind.may_blame_content();
                    if is_about_content && batch.events.len() > 1 && !self.stores {
                        to_send.extend(batch.halves());
                    } else {
                        self.outcome.failed += batch.events.len();
                        batch.delay = self.line.destination.retry.wait_after(attempts, &failure);
                        self.leave(batch, Loss::Failed, &failure.to_string());
                    }
                }
            }
        }
        self.outcome
    }

    /// Ok(None) if the batch is not to be sent from memory.
    async fn attempt(&self, batch: &mut Batch) -> Result<Option<Receipt>, GaveUp> {
        let history = Mutex::new(batch.history);
        let update = |change: &dyn Fn(&mut History)| {
            let mut history = history.lock().unwrap_or_else(PoisonError::into_inner);
            change(&mut history);
            *history
        };
        let once = || async {
            if !self.wait_for_turn(batch).await {
                return Ok(None);
            }
            let before = update(&|_| {});
            // If shutdown cuts the request off, this is what is known of it.
            let counted = update(&|history| {
                history.attempts += 1;
                history.may_have_applied = true;
            });
            let reply = self.line.send(&Batch { history: counted, ..batch.clone() }).await;
            update(&|history| history.may_have_applied = before.may_have_applied);
            reply.map(Some).map_err(|(failure, _): (Failure, Blame)| {
                update(&|history| history.note(failure.kind, Blame::Destination));
                failure
            })
        };
        let attempts = self.line.destination.retry.run(self.give_up, once);
        let result = self.give_up.run_until_cancelled(attempts).await;
        batch.history = update(&|_| {});
        result.unwrap_or(Err(GaveUp::Interrupted))
    }

    async fn wait_for_turn(&self, batch: &Batch) -> bool {
        loop {
            let held_for = self.line.held_for();
            // A long wait is safer in storage than in memory.
            if self.line.gate() == Gate::Paused
                || (self.stores && held_for > self.line.destination.retry.max_delay)
            {
                return false;
            }
            if held_for.is_zero() {
                // Without the database there is no shared limit to keep. The vendor's 429s still hold.
                let _ = self.line.turn(batch).await;
                return true;
            }
            tokio::time::sleep(held_for).await;
        }
    }

    fn leave(&mut self, batch: Batch, loss: Loss, cause: &str) {
        if self.stores {
            self.outcome.waiting.push(batch);
        } else {
            batch
                .events
                .iter()
                .for_each(|event| report_loss(self.line, &(&**event).into(), loss, cause));
        }
    }
}

pub fn report_unstored(line: &Line, outcome: &Outcome) {
    let waiting = outcome
        .waiting
        .iter()
        .flat_map(|batch| &batch.events)
        .map(|event| RawEvent::from(&**event));
    for event in waiting.chain(outcome.dead_letters.iter().map(|letter| letter.event.clone())) {
        report_loss(line, &event, Loss::Shutdown, "the database was away at shutdown");
    }
}

/// The one warning about an event that a destination will never get.
pub fn report_loss(line: &Line, event: &RawEvent, loss: Loss, cause: &str) {
    #[derive(Deserialize)]
    struct Content {
        content_type: crate::studio::Kind,
        content_id: uuid::Uuid,
    }

    let target = line.name();
    counter!("greenroom_events_dropped_total", "destination" => target.to_owned(), "cause" => loss.as_str()).increment(1);
    let subject = match serde_json::from_str(&event.properties) {
        Ok(Content { content_type, content_id }) => {
            format!("contentType={} contentId={content_id}", content_type.as_str().to_uppercase())
        }
        Err(_) => format!("eventType={:?} eventId={:?}", event.kind, event.id),
    };
    tracing::warn!(
        destination = target,
        event_id = event.id,
        request_id = event.trace.request_id,
        traceparent = event.trace.traceparent,
        cause,
        "[EXTERNAL_INTEGRATION_FAILED] target={target} {subject}"
    );
}
