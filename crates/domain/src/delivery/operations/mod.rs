//! What an operator can see and do. The command line, the API and the console all call these.

mod dead_letters;

use std::{sync::Arc, time::Duration};

use chrono::{DurationRound, TimeDelta};
use metrics::gauge;
use serde::Serialize;

pub use self::dead_letters::Affected;
use super::{
    BatchLimits, DeadLetter, DeadLetterFilter, DeadState, Delivery, Demand, DestinationState,
    DestinationStatus, EventFilter, Lines, Outcome, Overview, Parcel, Report, Settlement, Trend,
    WaitingEvent,
    ports::{DeadLetters, Inspector, Queue, Registry},
};
use crate::{Actor, Error, Page, PageRequest, Result, Role, time};

#[derive(Clone)]
pub struct Operations {
    pub registry: Arc<dyn Registry>,
    pub queue: Arc<dyn Queue>,
    pub dead_letters: Arc<dyn DeadLetters>,
    pub inspector: Arc<dyn Inspector>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Removal {
    /// Its waiting events, which are now dead letters in the state `unrouted`.
    pub parked: usize,
}

/// Everything stored about an event or a user.
#[derive(Debug, Clone, PartialEq)]
pub struct Whereabouts {
    pub waiting: Vec<WaitingEvent>,
    pub dead_letters: Page<DeadLetter>,
    pub deliveries: Page<Delivery>,
}

/// Events to a transaction: a multiple of Braze's 75, and 20 MB at the most.
const CHUNK: usize = 600;

impl Operations {
    pub async fn overview(&self, actor: &Actor) -> Result<Overview> {
        actor.require(Role::Admin)?;
        self.read_overview().await
    }

    async fn read_overview(&self) -> Result<Overview> {
        Ok(Overview::new(self.inspector.backlog().await?, self.inspector.live_processes().await?))
    }

    /// By name.
    pub async fn destinations(
        &self,
        actor: &Actor,
        page: &PageRequest<String>,
    ) -> Result<Page<DestinationStatus>> {
        let mut destinations = self.overview(actor).await?.destinations;
        destinations.retain(|status| Some(&status.name) > page.after.as_ref());
        Ok(page.page(destinations, |status| status.name.clone()))
    }

    pub async fn destination(&self, actor: &Actor, name: &str) -> Result<DestinationStatus> {
        let destinations = self.overview(actor).await?.destinations;
        destinations
            .into_iter()
            .find(|status| status.name == name)
            .ok_or(Error::NotFound("destination"))
    }

    /// The last `steps` steps of `step_minutes` each, for each of `destinations`.
    pub async fn trends(
        &self,
        actor: &Actor,
        destinations: &[&str],
        step_minutes: u32,
        steps: u32,
    ) -> Result<Vec<Trend>> {
        actor.require(Role::Admin)?;
        let step = Duration::from_secs(60) * step_minutes.max(1);
        let now = time::now();
        let from = now.duration_trunc(TimeDelta::minutes(1)).unwrap_or(now)
            + Duration::from_secs(60)
            - step * steps;
        let tallies = self.inspector.tallies(from, step).await?;
        Ok(destinations.iter().map(|name| Trend::new(name, &tallies, from, step, steps)).collect())
    }

    pub async fn pause(&self, actor: &Actor, name: &str) -> Result<DestinationStatus> {
        self.destination(actor, name).await?;
        let report = Report { pause: Some(format!("paused by {}", actor.id)), ..Report::default() };
        self.registry.report(name, &report).await?;
        actor.did("pause destination", name);
        Lines::let_news_spread().await;
        self.destination(actor, name).await
    }

    /// On a destination that is not paused, this means "try now".
    pub async fn resume(&self, actor: &Actor, name: &str) -> Result<DestinationStatus> {
        self.destination(actor, name).await?;
        self.registry.resume(name).await?;
        actor.did("resume destination", name);
        Lines::let_news_spread().await;
        self.destination(actor, name).await
    }

    /// Ends a subscription. Its backlog is parked and not dropped: discarding is a step of its own.
    pub async fn remove(&self, actor: &Actor, name: &str) -> Result<Removal> {
        self.destination(actor, name).await?;
        if let Some(process) = self.read_overview().await?.user_of(name) {
            let (role, process) = (process.role, &process.name);
            return Err(Error::Conflict(format!(
                "{name} is still in the settings of the running {role} {process}: take it out and restart that first"
            )));
        }
        self.registry.resume(name).await?;
        let mut parked = self.park_backlog(name).await?;
        let records = self.inspector.backlog().await?.destinations;
        if records
            .iter()
            .any(|record| record.subscription.name == name && record.oldest_routed.is_some())
        {
            return Err(Error::Conflict(format!(
                "some of {name}'s events are leased or just arrived: try again shortly"
            )));
        }
        self.registry.remove(name).await?;
        // A router may have read the subscription just before it went.
        parked += self.park_backlog(name).await?;
        actor.did("remove destination", format_args!("{name}, parking {parked} events"));
        Ok(Removal { parked })
    }

    async fn park_backlog(&self, name: &str) -> Result<usize> {
        let demand = Demand {
            destination: name.into(),
            limits: BatchLimits { events: 1, bytes: 0 },
            requests: CHUNK,
            bytes: 2 << 20,
            rows: CHUNK,
            newest_first: false,
            lease: Duration::from_secs(30),
        };
        let park = |Parcel { token, rows, batch, .. }: Parcel| {
            let state = if batch.history.may_have_applied {
                DeadState::InDoubt
            } else {
                DeadState::Unrouted
            };
            Settlement {
                token,
                rows,
                outcome: Outcome::parked(name, &batch, state, "its destination was removed"),
            }
        };
        let mut parked = 0;
        loop {
            let settlements: Arc<[_]> =
                self.queue.lease(demand.clone()).await?.into_iter().map(park).collect();
            if settlements.is_empty() {
                return Ok(parked);
            }
            parked += settlements
                .iter()
                .map(|settlement| settlement.outcome.dead_letters.len())
                .sum::<usize>();
            self.queue.settle(settlements).await?;
        }
    }

    pub async fn deliveries(
        &self,
        actor: &Actor,
        filter: &EventFilter,
        page: &PageRequest<i64>,
    ) -> Result<Page<Delivery>> {
        actor.require(Role::Admin)?;
        self.inspector.deliveries(filter, page).await
    }

    /// Up to `limit` of each kind.
    pub async fn look_up(
        &self,
        actor: &Actor,
        filter: &EventFilter,
        limit: usize,
    ) -> Result<Whereabouts> {
        actor.require(Role::Admin)?;
        let (page, letters) = (
            PageRequest::first(limit),
            DeadLetterFilter { event: filter.clone(), ..Default::default() },
        );
        Ok(Whereabouts {
            waiting: self.inspector.waiting(filter, limit).await?,
            dead_letters: self.dead_letters.list(&letters, &page).await?,
            deliveries: self.inspector.deliveries(filter, &page).await?,
        })
    }

    /// Sets the gauges that describe the whole deployment. Call it before each scrape.
    pub async fn measure(&self) -> Result<()> {
        let overview = self.read_overview().await?;
        gauge!("greenroom_live_workers").set(overview.workers().count() as f64);
        gauge!("greenroom_unrouted_events").set(overview.unrouted as f64);
        gauge!("greenroom_dead_letters", "destination" => "")
            .set(overview.other_dead_letters as f64);
        for status in overview.destinations {
            let label = [("destination", status.name)];
            let age = status
                .oldest_pending_at
                .map_or(0.0, |oldest| (time::now() - oldest).as_seconds_f64().max(0.0));
            gauge!("greenroom_pending_events", &label).set(status.pending as f64);
            gauge!("greenroom_oldest_pending_seconds", &label).set(age);
            gauge!("greenroom_dead_letters", &label).set(status.dead_letters as f64);
            gauge!("greenroom_in_doubt_events", &label).set(status.in_doubt as f64);
            for state in DestinationState::ALL {
                gauge!("greenroom_destination_state", "destination" => label[0].1.clone(), "state" => state.as_str())
                    .set(u8::from(*state == status.state));
            }
        }
        Ok(())
    }
}
