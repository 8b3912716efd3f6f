use chrono::{DateTime, NaiveDateTime};
use greenroom_domain::{
    catalog::{Details, ItemType, sync::Record},
    text,
    time::{self, Timestamp},
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::sources::reply::{self, filled};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    id_event: Value,
    str_event: Option<String>,
    #[serde(rename = "strDescriptionEN")]
    str_description: Option<String>,
    str_sport: Option<String>,
    str_league: Option<String>,
    str_home_team: Option<String>,
    str_away_team: Option<String>,
    str_thumb: Option<String>,
    str_poster: Option<String>,
    str_timestamp: Option<String>,
    date_event: Option<String>,
    str_time: Option<String>,
}

pub fn record(row: &RawValue) -> Record {
    reply::decode(row).and_then(map).unwrap_or_else(|reason| Record::Unreadable {
        item_type: ItemType::Sport,
        external_id: reply::salvage_id(row, "idEvent"),
        reason,
    })
}

fn map(event: Event) -> Result<Record, String> {
    let date =
        start(filled(event.str_timestamp), filled(event.date_event), filled(event.str_time))?;
    let title = event.str_event.unwrap_or_default();
    let [sport, league, home, away] =
        [event.str_sport, event.str_league, event.str_home_team, event.str_away_team].map(filled);
    let own_description = filled(event.str_description);
    let description_is_stopgap = own_description.is_none();
    let description = own_description.unwrap_or_else(|| {
        // A fight or a race has no teams.
        let teams =
            home.as_ref().zip(away.as_ref()).map(|(home, away)| format!("{home} vs {away}"));
        let league = league.as_ref().map_or_default(|league| format!("{league}: "));
        let day = date.map_or_default(|date| format!(" on {}", date.date_naive()));
        format!("{league}{}{day}.", teams.as_ref().unwrap_or(&title))
    });
    let details = Details {
        title,
        description,
        description_is_stopgap,
        thumbnail_url: [event.str_thumb, event.str_poster]
            .into_iter()
            .flatten()
            .find(|url| text::is_web_url(url)),
        tags: [sport, league, home, away].into_iter().flatten().collect(),
        date,
    };
    let external_id = reply::id_text(&event.id_event).unwrap_or_default();
    Ok(Record::Mapped { item_type: ItemType::Sport, external_id, details })
}

/// All three are UTC. Old events lack the timestamp, or the time.
fn start(
    timestamp: Option<String>,
    day: Option<String>,
    time: Option<String>,
) -> Result<Option<Timestamp>, String> {
    let joined = day.as_ref().zip(time).map(|(day, time)| format!("{day}T{time}"));
    let exact = timestamp.iter().chain(&joined).find_map(|text| instant(text));
    let midnight = || day.as_ref()?.parse().ok().map(time::midnight);
    match exact.or_else(midnight) {
        None if day.is_some() => Err("dateEvent is not a date".into()),
        None if timestamp.is_some() => Err("strTimestamp is not a time".into()),
        start => Ok(start),
    }
}

fn instant(text: &str) -> Option<Timestamp> {
    ["%FT%T", "%FT%R"].into_iter().find_map(|format| {
        let zoned = DateTime::parse_from_str(text, &format!("{format}%#z")).map(|at| at.to_utc());
        zoned.or_else(|_| NaiveDateTime::parse_from_str(text, format).map(|at| at.and_utc())).ok()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{json, value::to_raw_value};

    use super::*;

    fn details(row: Value) -> Details {
        match record(&to_raw_value(&row).unwrap()) {
            Record::Mapped { details, .. } => details,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn every_form_of_a_start_is_read_as_utc() {
        for (timestamp, time, expected) in [
            (Some("2026-10-10T11:30:00"), None, "11:30"),
            (Some("2026-10-10T11:30"), None, "11:30"),
            (Some("2026-10-10T11:30:00+00:00"), None, "11:30"),
            (None, Some("14:00:00+00:00"), "14:00"),
            (Some(""), Some("9:05"), "09:05"),
            (None, Some("TBD"), "00:00"),
        ] {
            let row =
                json!({"strTimestamp": timestamp, "dateEvent": "2026-10-10", "strTime": time});
            let start = details(row).date.unwrap().to_rfc3339();
            assert_eq!(start, format!("2026-10-10T{expected}:00+00:00"));
        }
    }

    #[test]
    fn an_event_without_teams_is_described_by_its_name() {
        let fight = details(json!({
            "strEvent": "Fight Night 9", "strSport": "Fighting", "strLeague": "Ring League",
            "strHomeTeam": "", "strAwayTeam": null, "dateEvent": "2026-10-10",
        }));
        assert_eq!(fight.description, "Ring League: Fight Night 9 on 2026-10-10.");
        assert_eq!(fight.tags, ["Fighting", "Ring League"]);
    }
}
