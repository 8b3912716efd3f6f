use std::{io, path::Path};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{IMAGES, Listing, Schedule};
use crate::sources::recordings;

/// Recorded events, served to the league that they name, whichever season is asked for.
pub struct Recorded {
    next: Vec<Value>,
    past: Vec<Value>,
    season: Vec<Value>,
}

#[derive(Deserialize)]
struct File {
    events: Option<Vec<Value>>,
}

impl Recorded {
    pub fn read(folder: &Path) -> io::Result<Self> {
        let events = |listing| -> io::Result<_> {
            let files: Vec<File> = recordings::read(folder, &format!("sportsdb-events-{listing}"))?;
            Ok(files.into_iter().filter_map(|file| file.events).flatten().collect())
        };
        Ok(Self { next: events("next")?, past: events("past")?, season: events("season")? })
    }
}

impl Schedule for Recorded {
    fn league(&self, id: u32) -> Option<Value> {
        let event = self.season.iter().chain(&self.next).find(|event| belongs_to(event, id))?;
        Some(json!({
            "idLeague": event["idLeague"],
            "strLeague": event["strLeague"],
            "strSport": event["strSport"],
            "strCurrentSeason": event["strSeason"],
        }))
    }

    fn events(&self, league: u32, listing: Listing, cap: usize, origin: &str) -> Vec<Value> {
        let events = match listing {
            Listing::Next => &self.next,
            Listing::Past => &self.past,
            Listing::Season(_) => &self.season,
        };
        let events = events.iter().filter(|event| belongs_to(event, league)).take(cap);
        events.map(|event| with_pictures_at(origin, event.clone())).collect()
    }
}

fn belongs_to(event: &Value, league: u32) -> bool {
    event["idLeague"].as_str() == Some(&league.to_string())
}

/// So that a browser that shows the event asks nothing of the vendor.
fn with_pictures_at(origin: &str, mut event: Value) -> Value {
    for value in event.as_object_mut().into_iter().flat_map(|event| event.values_mut()) {
        let url = value.as_str().filter(|text| text.starts_with("http"));
        if let Some((_, file)) = url.and_then(|url| url.split_once(IMAGES)) {
            *value = format!("{origin}{IMAGES}{file}").into();
        }
    }
    event
}
