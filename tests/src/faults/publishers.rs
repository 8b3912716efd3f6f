//! Other services, which publish over HTTP and by SQL and write down what they were told.

use std::{
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use fastrand::Rng;
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{Connection, MySqlConnection, QueryBuilder};
use tokio::time::sleep;

use super::{
    check,
    events::Place,
    journal::{Answer, Publication},
    plan::Node,
    proxy::{Cut, Proxy},
    stage::{SHOP, Stage},
};

const PAUSE: Duration = Duration::from_millis(20);

/// Keeps all publishers together at a steady rate of acknowledged events.
pub struct Pace {
    per_second: f64,
    started: Instant,
    acknowledged: AtomicU64,
    publications: AtomicU32,
}

impl Pace {
    pub fn new(per_second: f64) -> Self {
        Self { per_second, started: Instant::now(), acknowledged: 0.into(), publications: 0.into() }
    }

    pub fn acknowledged(&self) -> u64 {
        self.acknowledged.load(Relaxed)
    }

    /// The next publication's number and size, once it is due.
    async fn next(&self, rng: &mut Rng) -> (u32, u32) {
        sleep(PAUSE).await;
        while self.acknowledged() as f64 > self.started.elapsed().as_secs_f64() * self.per_second {
            sleep(PAUSE).await;
        }
        let largest = (self.per_second as u32 / 10).clamp(2, 999);
        (self.publications.fetch_add(1, Relaxed), rng.u32(1..=largest))
    }

    fn record(&self, stage: &Stage, publication: Publication) {
        if publication.answer == Answer::Acknowledged {
            self.acknowledged.fetch_add(publication.events.into(), Relaxed);
        }
        stage.journal.publications.add(publication);
    }
}

pub fn answer(reply: &Option<(u16, Value)>) -> Answer {
    match reply {
        Some((200..300, _)) => Answer::Acknowledged,
        Some((400..500, _)) => Answer::Refused,
        _ => Answer::Unknown,
    }
}

pub struct HttpPublisher {
    rng: Rng,
    published: Option<Place>,
}

impl HttpPublisher {
    pub fn new(rng: Rng) -> Self {
        Self { rng, published: None }
    }

    pub async fn publish(&mut self, stage: &Stage, pace: &Pace) {
        let (number, events) = pace.next(&mut self.rng).await;
        let mut list: Vec<_> = Place::all(number, events).map(Place::json).collect();
        // Another event under a used id must take the whole request down with it.
        let clash = self.published.filter(|_| self.rng.u8(..20) == 0);
        list.extend(clash.map(|used| json!({ "id": used.id(), "type": "clash", "user_id": "x" })));
        let body = json!({ "events": list });

        let mut outcome = Answer::Unknown;
        // Half of the publishers who are left in doubt send the same again, as they are told to.
        for _ in 0..if self.rng.bool() { 4 } else { 1 } {
            let api = Node::any_api(&mut self.rng);
            let Some(request) = stage.request(api, Method::POST, "/v1/events") else { continue };
            let reply = stage.send(api, request.json(&body)).await;
            outcome = answer(&reply);
            if outcome != Answer::Unknown {
                if (outcome == Answer::Refused) != clash.is_some() {
                    let evidence = format!("publication {number}, clash {clash:?}: {reply:?}");
                    stage.journal.violations.add((check::ANSWERS, evidence));
                }
                break;
            }
            sleep(PAUSE * 5).await;
        }
        if outcome == Answer::Acknowledged {
            self.published = Some(Place { publication: number, index: 0 });
        }
        pace.record(stage, Publication { number, events, by_sql: false, answer: outcome });
    }
}

/// A shop that stores an order and its events in one transaction.
pub struct SqlPublisher {
    rng: Rng,
    proxy: Proxy,
    connection: Option<MySqlConnection>,
}

impl SqlPublisher {
    pub async fn new(stage: &Stage, rng: Rng) -> Self {
        let proxy = Proxy::start(stage.mysql.socket(), stage.journal.clone()).await;
        Self { rng, proxy, connection: None }
    }

    pub async fn publish(&mut self, stage: &Stage, pace: &Pace) {
        if self.connection.is_none() {
            self.connection = MySqlConnection::connect(&self.proxy.url(SHOP)).await.ok();
        }
        let Some(connection) = &mut self.connection else { return sleep(PAUSE * 5).await };
        let (number, events) = pace.next(&mut self.rng).await;
        let (commits, names_ids) = (self.rng.u8(..5) > 0, self.rng.bool());
        // Meanwhile later rows commit, which a reader that follows ids would step over.
        let stays_open = Duration::from_millis(if self.rng.u8(..20) == 0 { 500 } else { 0 });
        let cuts = [Cut::BeforeCommit, Cut::AfterCommit];
        self.proxy.set_traps(vec![cuts.get(self.rng.usize(..60)).copied()]);

        let mut insert =
            QueryBuilder::new("INSERT INTO outbox_events (event_id, type, user_id, properties) ");
        insert.push_values(Place::all(number, events), |mut row, place| {
            row.push_bind(names_ids.then(|| place.id()))
                .push_bind(place.kind())
                .push_bind(place.user())
                .push_bind(place.properties().to_string());
        });
        let ended = async {
            let mut txn = connection.begin().await?;
            let order = sqlx::query("INSERT INTO witness.orders VALUES (?)").bind(number);
            order.execute(&mut *txn).await?;
            insert.build().execute(&mut *txn).await?;
            sleep(stays_open).await;
            if commits { txn.commit().await } else { txn.rollback().await }
        };
        let ended = ended.await;
        let answer = match (commits, &ended) {
            (false, _) => Answer::Refused,
            (true, Ok(())) => Answer::Acknowledged,
            (true, Err(_)) => Answer::Unknown,
        };
        self.connection.take_if(|_| ended.is_err());
        pace.record(stage, Publication { number, events, by_sql: true, answer });
    }
}
