//! The `[sync]` and `[sources.*]` tables.

use std::{sync::Arc, time::Duration};

use chrono_tz::Tz;
use greenroom_domain::{
    Invalid,
    catalog::{
        Source,
        sync::{CatalogSource, ConfiguredSource, OnExisting, Schedule, SyncConfig},
    },
};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::values::{List, RetrySettings, Span, credential, number, rate_limit, web_url};
use crate::sources::{self, Credential, SportsDb, SportsDbConfig, Tmdb, TmdbConfig};

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SyncSettings {
    schedule: Option<String>,
    timezone: Option<String>,
    retry: RetrySettings,
    abandon_after: Option<Span>,
    keep_runs: Option<Span>,
    #[serde(default, deserialize_with = "number")]
    max_records: Option<u64>,
}

impl SyncSettings {
    pub fn config(&self, lease: Duration) -> Result<SyncConfig, Invalid> {
        self.over(SyncConfig::new(lease)).map_err(|invalid| invalid.within("sync"))
    }

    fn over(&self, default: SyncConfig) -> Result<SyncConfig, Invalid> {
        let zone: Tz = self.timezone.as_deref().unwrap_or("UTC").trim().parse().map_err(|_| {
            Invalid::new("timezone", "must be the name of a time zone, such as Asia/Seoul")
        })?;
        let abandon_after = self.abandon_after.map(|span| span.0);
        if abandon_after.is_some_and(|limit| limit < default.lease) {
            return Err(Invalid::new("abandon_after", "must not be less than worker.lease"));
        }
        if self.max_records == Some(0) {
            return Err(Invalid::new("max_records", "must be 1 or more"));
        }
        let pattern = self.schedule.as_deref().filter(|pattern| !pattern.is_empty());
        Ok(SyncConfig {
            retry: self.retry.over(default.retry)?,
            lease: default.lease,
            schedule: pattern.map(|pattern| Schedule::parse(pattern, zone)).transpose()?,
            abandon_after,
            keep_runs: Span::or(self.keep_runs, "keep_runs", default.keep_runs)?,
            max_records: self.max_records.unwrap_or(default.max_records),
        })
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourcesSettings {
    tmdb: Option<TmdbSettings>,
    sportsdb: Option<SportsDbSettings>,
}

impl SourcesSettings {
    pub fn sources(&self) -> Result<Vec<ConfiguredSource>, Invalid> {
        let tables = [
            (Source::Tmdb, self.tmdb.as_ref().map(TmdbSettings::source)),
            (Source::SportsDb, self.sportsdb.as_ref().map(SportsDbSettings::source)),
        ];
        let named = |(name, source): (Source, Option<Result<_, Invalid>>)| {
            Some(source?.map_err(|invalid| invalid.within(format!("sources.{name}"))))
        };
        tables.into_iter().filter_map(named).collect()
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TmdbSettings {
    url: Option<String>,
    token: Option<SecretString>,
    api_key: Option<SecretString>,
    language: Option<String>,
    fallback_language: Option<String>,
    original_languages: List,
    lists: Option<List>,
    #[serde(default, deserialize_with = "number")]
    max_pages: Option<u64>,
    timeout: Option<Span>,
    #[serde(default, deserialize_with = "number")]
    rate_limit: Option<f64>,
    on_existing: Option<String>,
}

impl TmdbSettings {
    fn source(&self) -> Result<ConfiguredSource, Invalid> {
        let max_pages = self.max_pages.unwrap_or(Tmdb::LAST_PAGE);
        if !(1..=Tmdb::LAST_PAGE).contains(&max_pages) {
            return Err(Invalid::new("max_pages", "must be from 1 to 500"));
        }
        let client = Tmdb::new(TmdbConfig {
            url: web_url("url", self.url.as_deref().unwrap_or("https://api.themoviedb.org"))?,
            credential: self.credential()?,
            language: language("language", self.language.as_deref())?,
            fallback_language: language("fallback_language", self.fallback_language.as_deref())?,
            lists: self.lists()?,
            max_pages,
            original_languages: self.original_languages()?,
            timeout: Span::or(self.timeout, "timeout", TIMEOUT)?,
        });
        configured(
            Source::Tmdb,
            client,
            self.rate_limit.unwrap_or(40.0),
            self.on_existing.as_deref(),
        )
    }

    fn credential(&self) -> Result<Credential, Invalid> {
        match (&self.token, &self.api_key) {
            (None, None) => Err(Invalid::new("token", "is required, or else api_key")),
            (Some(_), Some(_)) => {
                Err(Invalid::new("token", "must not be set together with api_key"))
            }
            (token, None) => credential("token", token.as_ref()).map(Credential::Token),
            (None, key) => credential("api_key", key.as_ref()).map(Credential::ApiKey),
        }
    }

    fn lists(&self) -> Result<Vec<sources::List>, Invalid> {
        let default = List(vec!["movie/popular".into(), "tv/popular".into()]);
        let lists = self.lists.as_ref().unwrap_or(&default);
        if lists.is_empty() {
            return Err(Invalid::new("lists", "must not be empty"));
        }
        let parse =
            |list: &String| sources::List::parse(list).map_err(|why| Invalid::new("lists", why));
        lists.iter().map(parse).collect()
    }

    fn original_languages(&self) -> Result<Vec<String>, Invalid> {
        if !self.original_languages.iter().all(|code| is_code(code)) {
            return Err(Invalid::new("original_languages", "must be two-letter codes, such as ko"));
        }
        Ok(self.original_languages.iter().map(|code| code.to_lowercase()).collect())
    }
}

fn language(key: &str, given: Option<&str>) -> Result<String, Invalid> {
    let tag = given.unwrap_or("en-US").trim();
    if !tag.splitn(2, '-').all(is_code) {
        return Err(Invalid::new(key, "must be a language such as ko or ko-KR"));
    }
    Ok(tag.to_owned())
}

fn is_code(text: &str) -> bool {
    text.len() == 2 && text.bytes().all(|byte| byte.is_ascii_alphabetic())
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SportsDbSettings {
    url: Option<String>,
    key: Option<SecretString>,
    leagues: List,
    seasons: List,
    timeout: Option<Span>,
    #[serde(default, deserialize_with = "number")]
    rate_limit: Option<f64>,
    on_existing: Option<String>,
}

impl SportsDbSettings {
    fn source(&self) -> Result<ConfiguredSource, Invalid> {
        let key = credential("key", self.key.as_ref())?;
        // It goes into a path as it is, so that an echo of the URL is recognised and struck out.
        if !key
            .expose_secret()
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            return Err(Invalid::new("key", "must have only letters, digits, - and _"));
        }
        let leagues: Option<Vec<_>> = self.leagues.iter().map(|id| id.parse().ok()).collect();
        let leagues = leagues.filter(|ids| !ids.is_empty()).ok_or_else(|| {
            Invalid::new("leagues", "must list the ids of one or more leagues, such as 4328")
        })?;
        let client = SportsDb::new(SportsDbConfig {
            url: web_url("url", self.url.as_deref().unwrap_or("https://www.thesportsdb.com"))?,
            key,
            leagues,
            seasons: if self.seasons.is_empty() {
                vec![SportsDb::UPCOMING.into()]
            } else {
                self.seasons.to_vec()
            },
            timeout: Span::or(self.timeout, "timeout", TIMEOUT)?,
        });
        configured(
            Source::SportsDb,
            client,
            self.rate_limit.unwrap_or(0.5),
            self.on_existing.as_deref(),
        )
    }
}

fn configured(
    name: Source,
    client: reqwest::Result<impl CatalogSource + 'static>,
    per_second: f64,
    on_existing: Option<&str>,
) -> Result<ConfiguredSource, Invalid> {
    let client =
        client.map_err(|error| Invalid::new("url", format!("can have no client: {error}")))?;
    Ok(ConfiguredSource {
        name,
        client: Arc::new(client),
        on_existing: on_existing.map_or(Ok(OnExisting::Touch), str::parse)?,
        rate_limit: rate_limit(per_second)?,
    })
}
