//! What the console's sandbox panel does: makes traffic, and breaks and mends the stand-ins.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use greenroom_adapters::wiring::Ports;
use greenroom_api::{Control, Playground};
use greenroom_domain::{
    Actor, Error, Result,
    delivery::{NewEvent, Publisher, Trace},
};
use greenroom_stand_ins::{Fault, Server};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::vendors::Vendors;

/// How the user ids of the made-up traffic start.
pub const CROWD: &str = "crowd-";

const TRAFFIC: &str = "traffic";
const START: &str = "Start";
const STOP: &str = "Stop";
const BAD_EVENT: &str = "Bad event";
const TAKE_DOWN: &str = "Take down";
const REFUSE_KEY: &str = "Wrong key";
const BRING_BACK: &str = "Bring back";

const TICK: Duration = Duration::from_millis(500);
/// Ten minutes' worth, so that a forgotten sandbox does not fill its disk.
const TICKS: u32 = 1_200;

pub struct Panel {
    /// Each under its name in the settings.
    stand_ins: Vec<(String, Server)>,
    /// None where a vendor is real: it must get no made-up events.
    publisher: Option<Publisher>,
    traffic: Mutex<Option<JoinHandle<()>>>,
    stop: CancellationToken,
}

impl Panel {
    pub fn new(vendors: &Vendors, ports: &Ports, stop: &CancellationToken) -> Self {
        let stand_ins = vendors.stand_ins.iter().filter_map(|stand_in| {
            Some((stand_in.table.split_once('.')?.1.into(), stand_in.server.clone()))
        });
        Self {
            stand_ins: stand_ins.collect(),
            publisher: (!vendors.any_real).then(|| Publisher::new(ports.outbox.clone())),
            traffic: Mutex::default(),
            stop: stop.clone(),
        }
    }

    fn traffic(&self) -> MutexGuard<'_, Option<JoinHandle<()>>> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn replace_traffic(&self, next: Option<JoinHandle<()>>) {
        std::mem::replace(&mut *self.traffic(), next).inspect(JoinHandle::abort);
    }

    async fn press_traffic(&self, actor: &Actor, button: &str) -> Result<String> {
        let publisher = self.publisher.as_ref().ok_or(Error::NotFound("control"))?;
        let notice = match button {
            START => {
                let crowd = crowd(publisher.clone(), actor.clone(), self.stop.clone());
                self.replace_traffic(Some(tokio::spawn(crowd)));
                "A made-up crowd is listening for the next ten minutes."
            }
            STOP => {
                self.replace_traffic(None);
                "The crowd has gone home."
            }
            BAD_EVENT => {
                let stray = event("newsletter.opened", 1, json!({ "edition": "Night Shift" }));
                publisher.submit(actor, vec![stray], &Trace::default()).await?;
                "No destination subscribes to newsletter.opened, so it becomes a dead letter."
            }
            _ => return Err(Error::NotFound("button")),
        };
        Ok(notice.into())
    }

    fn press_stand_in(&self, name: &str, button: &str) -> Result<String> {
        let stand_in = self.stand_ins.iter().find(|(known, _)| known == name);
        let (_, server) = stand_in.ok_or(Error::NotFound("control"))?;
        match button {
            TAKE_DOWN => server.fail(Fault::Status(503)),
            REFUSE_KEY => server.fail(Fault::RefuseCredentials),
            BRING_BACK => server.heal(),
            _ => return Err(Error::NotFound("button")),
        }
        Ok(format!("The stand-in for {name} is {}.", state(server)))
    }
}

#[async_trait]
impl Playground for Panel {
    fn controls(&self) -> Vec<Control> {
        let is_flowing = self.traffic().as_ref().is_some_and(|task| !task.is_finished());
        let traffic = self.publisher.is_some().then(|| Control {
            name: TRAFFIC.into(),
            state: if is_flowing { "flowing" } else { "off" },
            is_broken: false,
            buttons: vec![if is_flowing { STOP } else { START }, BAD_EVENT],
        });
        let stand_ins = self.stand_ins.iter().map(|(name, server)| {
            let is_broken = server.current_fault().is_some();
            let buttons = if is_broken { vec![BRING_BACK] } else { vec![TAKE_DOWN, REFUSE_KEY] };
            Control { name: name.clone(), state: state(server), is_broken, buttons }
        });
        traffic.into_iter().chain(stand_ins).collect()
    }

    async fn press(&self, actor: &Actor, control: &str, button: &str) -> Result<String> {
        let notice = match control {
            TRAFFIC => self.press_traffic(actor, button).await?,
            name => self.press_stand_in(name, button)?,
        };
        actor.did("press sandbox button", format_args!("{control}: {button}"));
        Ok(notice)
    }
}

fn state(server: &Server) -> &'static str {
    match server.current_fault() {
        None => "up",
        Some(Fault::RefuseCredentials) => "refusing",
        Some(_) => "down",
    }
}

/// About forty plays and two receipts a second.
async fn crowd(publisher: Publisher, actor: Actor, stop: CancellationToken) {
    for tick in 0..TICKS {
        let play = |n| event("episode.played", tick + n, json!({ "position_ms": n * 45_000 }));
        let receipt = event("receipt.issued", tick, json!({ "amount": 12_000, "currency": "KRW" }));
        let events = (0..15 + tick % 11).map(play).chain([receipt]).collect();
        if let Err(error) = publisher.submit(&actor, events, &Trace::default()).await {
            tracing::warn!(%error, "some of the sandbox's traffic was not published");
        }
        if stop.run_until_cancelled(tokio::time::sleep(TICK)).await.is_none() {
            return;
        }
    }
}

fn event(kind: &str, user: u32, properties: serde_json::Value) -> NewEvent {
    NewEvent {
        kind: kind.into(),
        user_id: format!("{CROWD}{}", user % 100),
        properties: Some(properties.to_string()),
        ..NewEvent::default()
    }
}
