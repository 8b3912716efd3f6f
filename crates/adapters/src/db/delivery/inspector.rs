use std::time::Duration;

use async_trait::async_trait;
use greenroom_domain::{
    Page, PageRequest, Result,
    delivery::{
        Backlog, Delivery, DestinationRecord, Event, EventFilter, Process, Tally, WaitingEvent,
        ports::Inspector,
    },
    time::{self, Timestamp},
};
use sea_orm::FromQueryResult;
use uuid::Uuid;

use super::{outbox_rows, parse, payload, registry::SubscriptionRow, tallies, upkeep};
use crate::db::{
    Database, DbResult, Sql,
    sql::{Conditions, values},
};

pub fn event_conditions(filter: &EventFilter) -> Conditions {
    Conditions::default()
        .and("destination = ?", filter.destination.as_deref())
        .and("event_id = ?", filter.event_id.as_deref())
        .and("user_id = ?", filter.user_id.as_deref())
}

#[async_trait]
impl Inspector for Database {
    async fn backlog(&self) -> Result<Backlog> {
        // In the order that events travel: one that moves meanwhile may count twice for a moment,
        // but a backlog is never reported as empty while it is not.
        let unrouted = self.census.take(&self.pool).await?;
        let totals = tallies::sums(&self.pool, None).await?;
        Ok(Backlog { unrouted, totals, destinations: self.destination_records().await? })
    }

    async fn tallies(&self, from: Timestamp, step: Duration) -> Result<Vec<Tally>> {
        Ok(tallies::sums(&self.pool, Some((from, step))).await?)
    }

    async fn live_processes(&self) -> Result<Vec<Process>> {
        Ok(upkeep::live_processes(&self.pool).await?)
    }

    async fn deliveries(
        &self,
        filter: &EventFilter,
        page: &PageRequest<i64>,
    ) -> Result<Page<Delivery>> {
        #[derive(FromQueryResult)]
        struct Row {
            id: i64,
            destination: String,
            event_id: String,
            kind: String,
            user_id: String,
            attempts: i64,
            status: i64,
            delivered_us: i64,
            expires_us: i64,
        }

        let (tail, values) = event_conditions(filter).newest_first(page);
        let rows = self
            .pool
            .rows(format!("SELECT deliveries.*, type AS kind FROM deliveries {tail}"), values)
            .await?;
        Ok(page.page(rows, |row: &Row| row.id).map(|row| Delivery {
            destination: row.destination,
            event_id: row.event_id,
            kind: row.kind,
            user_id: row.user_id,
            delivered_at: time::from_micros(row.delivered_us),
            attempts: row.attempts as u32,
            status: row.status as u16,
            expires_at: time::from_micros(row.expires_us),
        }))
    }

    async fn waiting(&self, filter: &EventFilter, limit: usize) -> Result<Vec<WaitingEvent>> {
        let conditions = event_conditions(&EventFilter { destination: None, ..filter.clone() });
        let tail = format!("WHERE {} ORDER BY id LIMIT {limit}", conditions.sql());
        let unrouted = outbox_rows::find(&self.pool, &tail, conditions.values).await?.into_iter();
        let mut found: Vec<_> = unrouted.map(WaitingEvent::from).collect();
        self.find_in_batches(filter, limit, &mut found).await?;
        found.truncate(limit);
        Ok(found)
    }
}

impl Database {
    async fn destination_records(&self) -> DbResult<Vec<DestinationRecord>> {
        #[derive(FromQueryResult)]
        struct Row {
            #[sea_orm(nested)]
            subscription: SubscriptionRow,
            health: String,
            pause_reason: Option<String>,
            held_until_us: i64,
            last_error: Option<String>,
            last_error_us: Option<i64>,
            oldest_us: Option<i64>,
        }

        let sql = "SELECT destinations.*,
                          (SELECT oldest_us FROM outbox_batches WHERE destination = name ORDER BY destination, oldest_us LIMIT 1) AS oldest_us
                   FROM destinations ORDER BY name";
        let record = |row: Row| {
            Ok(DestinationRecord {
                subscription: row.subscription.try_into()?,
                health: parse(&row.health)?,
                pause_reason: row.pause_reason,
                held_until: time::from_micros(row.held_until_us),
                last_error: row.last_error.zip(row.last_error_us.map(time::from_micros)),
                oldest_routed: row.oldest_us.map(time::from_micros),
            })
        };
        self.pool.rows(sql, vec![]).await?.into_iter().map(record).collect()
    }

    /// The database finds the payloads that may hold such an event, and they are read one at a time.
    async fn find_in_batches(
        &self,
        filter: &EventFilter,
        limit: usize,
        found: &mut Vec<WaitingEvent>,
    ) -> DbResult<()> {
        #[derive(FromQueryResult)]
        struct Row {
            id: Uuid,
            destination: String,
            attempts: i64,
            due_us: i64,
        }

        let mark = |text: &str| payload::mark(text).to_vec();
        let conditions = Conditions::default()
            .and("destination = ?", filter.destination.as_deref())
            .and("INSTR(marks, ?) > 0", filter.event_id.as_deref().map(mark))
            .and("INSTR(marks, ?) > 0", filter.user_id.as_deref().map(mark));
        let sql = format!(
            "SELECT id, destination, attempts, due_us FROM outbox_batches JOIN outbox_payloads USING (id)
             WHERE {} LIMIT {}",
            conditions.sql(),
            limit * 4
        );
        let is_wanted = |event: &Event| {
            filter.event_id.as_ref().is_none_or(|id| *id == event.id)
                && filter.user_id.as_ref().is_none_or(|id| *id == event.user_id)
        };
        for row in self.pool.rows::<Row>(sql, conditions.values).await? {
            if found.len() >= limit {
                break;
            }
            let stored: Vec<Vec<u8>> = self
                .pool
                .column("SELECT events FROM outbox_payloads WHERE id = ?", values![row.id])
                .await?;
            let events = stored.iter().flat_map(|bytes| payload::decode(bytes)).flatten();
            found.extend(events.filter(|event| is_wanted(event)).map(|event| WaitingEvent {
                destination: Some(row.destination.clone()),
                attempts: row.attempts as u32,
                due_at: Some(time::from_micros(row.due_us)),
                event: (&*event).into(),
            }));
        }
        Ok(())
    }
}
