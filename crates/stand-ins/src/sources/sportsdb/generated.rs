//! Invented leagues, computed from their ids.

use std::ops::Range;

use chrono::{Datelike, Days, NaiveDate};
use serde_json::{Value, json};

use super::{IMAGES, Listing, Schedule};
use crate::sources::edits::omit;

const LEAGUE_IDS: Range<u32> = 4000..5000;
const SEASON_DAYS: u32 = 150;
const SPORTS: [&str; 4] = ["Soccer", "Basketball", "Ice Hockey", "American Football"];
const REGIONS: [&str; 5] = ["Highland", "Island", "Valley", "Coast", "Lakeside"];
#[rustfmt::skip]
const TEAMS: [&str; 12] = [
    "Northport Mariners", "Southfield Rovers", "Eastmere Herons", "Westbrook Foxes",
    "Alder Bay Otters", "Stonebridge Masons", "Larkhill Kites", "Fernvale Stags",
    "Copperton Miners", "Saltmarsh Gulls", "Oakhaven Owls", "Thornwick Badgers",
];

pub struct Generated {
    pub events_per_league: u32,
    pub today: NaiveDate,
}

#[derive(Clone, Copy)]
struct League(u32);

impl League {
    fn find(id: u32) -> Option<Self> {
        LEAGUE_IDS.contains(&id).then_some(Self(id))
    }

    fn sport(self) -> &'static str {
        SPORTS[self.0 as usize % SPORTS.len()]
    }

    fn name(self) -> String {
        format!("{} {} League", REGIONS[self.0 as usize % REGIONS.len()], self.sport())
    }

    fn spans_new_year(self) -> bool {
        self.0.is_multiple_of(2)
    }

    fn season(self, year: i32) -> String {
        if self.spans_new_year() { format!("{year}-{}", year + 1) } else { year.to_string() }
    }

    /// A season in the other format finds nothing.
    fn year_of(self, season: &str) -> Option<i32> {
        season.get(..4)?.parse().ok().filter(|year| self.season(*year) == season)
    }

    fn current_year(self, today: NaiveDate) -> i32 {
        today.year() - i32::from(self.spans_new_year() && today.month() < 7)
    }
}

impl Schedule for Generated {
    fn league(&self, id: u32) -> Option<Value> {
        let league = League::find(id)?;
        Some(json!({
            "idLeague": id.to_string(),
            "strLeague": league.name(),
            "strSport": league.sport(),
            "strCurrentSeason": league.season(league.current_year(self.today)),
        }))
    }

    fn events(&self, league: u32, listing: Listing, cap: usize, origin: &str) -> Vec<Value> {
        let Some(league) = League::find(league) else { return Vec::new() };
        let current = league.current_year(self.today);
        let year = match listing {
            Listing::Next => Some(current),
            Listing::Past => Some(current - 1),
            Listing::Season(season) => league.year_of(season),
        };
        let opening = year.and_then(|year| match year == current {
            true => self.today.succ_opt(),
            false => NaiveDate::from_ymd_opt(year, if league.spans_new_year() { 8 } else { 3 }, 1),
        });
        let (Some(year), Some(opening)) = (year, opening) else { return Vec::new() };
        let events = (0..self.events_per_league).take(cap);
        let mut events: Vec<_> =
            events.map(|n| self.event(league, year, opening, n, origin)).collect();
        if matches!(listing, Listing::Season(_)) {
            events.iter_mut().for_each(shorten);
        }
        events
    }
}

impl Generated {
    fn event(&self, league: League, year: i32, opening: NaiveDate, n: u32, origin: &str) -> Value {
        let id = format!("{}{year}{:04}", league.0, n + 1);
        let per_day = self.events_per_league.div_ceil(SEASON_DAYS).max(2);
        let date = opening + Days::new((n / per_day).into());
        let time = format!("{}:30:00", 12 + n % per_day * 8 / per_day);
        let score = |goals: u32| (date < self.today).then(|| goals.to_string());

        let turn = (league.0 + n * 5) as usize;
        let home_id = turn % TEAMS.len();
        let away_id = (home_id + 1 + turn % (TEAMS.len() - 1)) % TEAMS.len();
        let (home, away) = (TEAMS[home_id], TEAMS[away_id]);
        let town = home.rsplit_once(' ').map_or(home, |(town, _)| town);
        let description = match n % 4 {
            3 => format!("The {away} travel to {town} with the season in the balance."),
            _ => String::new(),
        };
        let image = |kind| format!("{origin}{IMAGES}media/event/{kind}/{id}.svg");
        json!({
            "idEvent": id,
            "strEvent": format!("{home} vs {away}"),
            "strEventAlternate": format!("{away} @ {home}"),
            "strFilename": format!("{} {date} {home} vs {away}", league.name()),
            "strSport": league.sport(),
            "idLeague": league.0.to_string(),
            "strLeague": league.name(),
            "strSeason": league.season(year),
            "strDescriptionEN": description,
            "idHomeTeam": format!("{}{home_id:02}", league.0),
            "strHomeTeam": home,
            "idAwayTeam": format!("{}{away_id:02}", league.0),
            "strAwayTeam": away,
            "intRound": (n / 6 + 1).to_string(),
            "intHomeScore": score(n % 4),
            "intAwayScore": score(n % 3),
            "strTimestamp": format!("{date}T{time}"),
            "dateEvent": date,
            "strTime": time,
            "dateEventLocal": null,
            "strTimeLocal": null,
            "strVenue": format!("{town} Park"),
            "strCountry": "England",
            "strThumb": image("thumb"),
            "strPoster": image("poster"),
            "strBanner": "",
            "strSquare": "",
            "strVideo": null,
            "strStatus": if date < self.today { "FT" } else { "NS" },
            "strPostponed": "no",
        })
    }
}

/// Season rows, and all rows of version 2, have fewer fields.
pub fn shorten(event: &mut Value) {
    for field in ["strDescriptionEN", "strBanner", "strSquare"] {
        omit(event, field);
    }
}
