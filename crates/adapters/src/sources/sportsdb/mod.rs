//! Version 1 of TheSportsDB's API. The key is a part of each URL, so no URL is ever shown.

mod event;

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use greenroom_domain::{
    Failure, FailureKind,
    catalog::sync::{CatalogSource, Feed, Halt},
    text,
};
use reqwest::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use super::reply::{self, RawRow};
use crate::{http::Http, settings::values::endpoint};

const THROTTLE_WAIT: Duration = Duration::from_secs(60);
/// The lengths at which the free and the paid plans cut a list, with no sign of it.
const UPCOMING_CAPS: &[usize] = &[1, 20];
const SEASON_CAPS: &[usize] = &[5, 15, 3_000];

#[derive(Clone)]
pub struct SportsDbConfig {
    pub url: Url,
    pub key: SecretString,
    pub leagues: Vec<u32>,
    pub seasons: Vec<String>,
    pub timeout: Duration,
}

pub struct SportsDb {
    config: SportsDbConfig,
    http: Http,
}

#[async_trait]
impl CatalogSource for SportsDb {
    async fn read(self: Arc<Self>, feed: Feed) -> Result<(), Halt> {
        for league in self.config.leagues.iter().map(u32::to_string) {
            for season in &self.config.seasons {
                let season = match season.as_str() {
                    Self::UPCOMING => {
                        let (what, query) =
                            (format!("the upcoming events of league {league}"), [("id", &*league)]);
                        if self
                            .events(&feed, &what, "eventsnextleague.php", &query, UPCOMING_CAPS)
                            .await?
                            == 0
                        {
                            feed.warn(&format!(
                                "{what} are none: it is between seasons, or the id is wrong"
                            ));
                        }
                        continue;
                    }
                    Self::CURRENT => &self.current_season(&feed, &league).await?,
                    _ => season,
                };
                let what = format!("season {season} of league {league}");
                let query = [("id", league.as_str()), ("s", season)];
                if self.events(&feed, &what, "eventsseason.php", &query, SEASON_CAPS).await? == 0 {
                    feed.warn(&format!(
                        "{what} is empty: a season is named like 2026 or 2026-2027"
                    ));
                }
            }
        }
        Ok(())
    }
}

impl SportsDb {
    /// In place of a season: a league's next events.
    pub const UPCOMING: &str = "upcoming";
    /// In place of a season: the one that a league is in.
    const CURRENT: &str = "current";

    pub fn new(config: SportsDbConfig) -> reqwest::Result<Self> {
        Ok(Self { http: Http::new(config.timeout, vec![config.key.clone()])?, config })
    }

    /// Returns how many there were.
    async fn events(
        &self,
        feed: &Feed,
        what: &str,
        call: &str,
        query: &[(&str, &str)],
        caps: &[usize],
    ) -> Result<usize, Halt> {
        let rows = feed.request(what, || self.rows(call, query, "events")).await?;
        let count = rows.len();
        if caps.contains(&count) {
            feed.warn(&format!("{what}: possibly cut, as {count} is the cap of some plans"));
        }
        feed.expect(count as u64);
        for rows in rows.chunks(100) {
            feed.push(rows.iter().map(|row| event::record(row)).collect()).await?;
        }
        Ok(count)
    }

    async fn current_season(&self, feed: &Feed, league: &str) -> Result<String, Halt> {
        #[derive(Deserialize)]
        struct League {
            #[serde(rename = "strCurrentSeason")]
            season: String,
        }
        let (what, query) = (format!("league {league}"), [("id", league)]);
        let rows = feed.request(&what, || self.rows("lookupleague.php", &query, "leagues")).await?;
        let found = rows.first().and_then(|row| reply::decode::<League>(row).ok());
        reply::filled(found.map(|league| text::one_line(&league.season, 50)))
            .ok_or_else(|| Halt::Failed(format!("{what} is unknown, or has no current season")))
    }

    /// The rows that a call lists under `key`.
    async fn rows(
        &self,
        call: &str,
        query: &[(&str, &str)],
        key: &str,
    ) -> Result<Vec<RawRow>, Failure> {
        let path = format!("api/v1/json/{}/{call}", self.config.key.expose_secret());
        let request = self.http.client.get(endpoint(&self.config.url, &path)).query(query);
        let body = self.http.fetch(request).await.map_err(own_meaning)?;

        let fields: HashMap<String, RawRow> = reply::envelope(&self.http, &body)?;
        let rows = fields.get(key).and_then(|rows| serde_json::from_str(rows.get()).ok());
        let rows: Option<Vec<RawRow>> = rows.ok_or_else(|| {
            // Text in place of the rows is how it refuses a parameter.
            let refused = fields.get(key).is_some_and(|rows| rows.get().starts_with('"'));
            let kind = if refused { FailureKind::Refused } else { FailureKind::Garbled };
            self.http.failure(kind, StatusCode::OK, &body)
        })?;
        Ok(rows.unwrap_or_default())
    }
}

fn own_meaning(failure: Failure) -> Failure {
    match failure.status {
        Some(429) => {
            let wait = failure.retry_after.max(Some(THROTTLE_WAIT));
            failure.with_retry_after(wait)
        }
        Some(400) if failure.message.contains("API key") => {
            Failure { kind: FailureKind::Misconfigured, ..failure }
        }
        _ => failure,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_429_means_a_minute_unless_it_asks_for_longer() {
        for (asked, waited) in [(None, 60), (Some(5), 60), (Some(90), 90)] {
            let failure = Failure::new(FailureKind::Throttled, "slow down")
                .with_status(429)
                .with_retry_after(asked.map(Duration::from_secs));
            assert_eq!(own_meaning(failure).retry_after, Some(Duration::from_secs(waited)));
        }
    }
}
