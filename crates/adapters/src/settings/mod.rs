//! One TOML file and the environment, checked as a whole before anything starts.

mod auth;
mod destinations;
mod layers;
mod sources;
#[cfg(test)]
mod tests;
pub mod values;

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use greenroom_domain::{
    Invalid,
    catalog::sync::{ConfiguredSource, SyncConfig},
    delivery::Destination,
};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use self::values::{List, Span, number};
pub use self::{auth::AuthSettings, layers::Layers};
use crate::db::DatabaseConfig;

/// Says what is wrong and where, and never quotes a secret.
#[derive(Debug, thiserror::Error)]
#[error("bad settings: {0}")]
pub struct SettingsError(pub String);

impl From<Invalid> for SettingsError {
    fn from(invalid: Invalid) -> Self {
        Self(invalid.to_string())
    }
}

/// It has no `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub struct Settings {
    database: Option<DatabaseConfig>,
    pub api: ApiSettings,
    pub auth: AuthSettings,
    pub worker: WorkerSettings,
    pub destinations: Vec<Destination>,
    pub sync: SyncConfig,
    pub sources: Vec<ConfiguredSource>,
}

#[derive(Debug, Clone)]
pub struct ApiSettings {
    pub listen: SocketAddr,
    pub ops_listen: Option<SocketAddr>,
    pub cors_origins: Vec<String>,
    /// Requests past this many at once are shed.
    pub max_requests: usize,
    /// How long shutdown goes on sending the events that are in memory.
    pub shutdown_grace: Duration,
}

#[derive(Debug, Clone)]
pub struct WorkerSettings {
    pub ops_listen: Option<SocketAddr>,
    pub lease: Duration,
}

impl Settings {
    /// Every command but `token` needs it.
    pub fn database(&self) -> Result<&DatabaseConfig, SettingsError> {
        self.database.as_ref().ok_or_else(|| {
            SettingsError(
                "database.url is required: pass --config FILE, or set GREENROOM_DATABASE__URL"
                    .into(),
            )
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    database: DatabaseTable,
    api: ApiTable,
    auth: auth::AuthTable,
    worker: WorkerTable,
    destinations: BTreeMap<String, destinations::DestinationTable>,
    sync: sources::SyncSettings,
    sources: sources::SourcesSettings,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct DatabaseTable {
    url: Option<SecretString>,
    #[serde(default, deserialize_with = "number")]
    max_connections: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ApiTable {
    listen: Option<Address>,
    ops_listen: Option<Address>,
    cors_origins: Option<List>,
    #[serde(default, deserialize_with = "number")]
    max_requests: Option<usize>,
    shutdown_grace: Option<Span>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct WorkerTable {
    ops_listen: Option<Address>,
    lease: Option<Span>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Address(SocketAddr);

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let address = text.trim().replace("localhost:", "127.0.0.1:").parse();
        address
            .map(Self)
            .map_err(|_| format!("{text:?} is not an address and a port, such as \"0.0.0.0:8080\""))
    }
}

impl File {
    fn check(self) -> Result<Settings, Invalid> {
        let worker = self.worker.check().map_err(|invalid| invalid.within("worker"))?;
        let destination =
            |(name, table): (String, destinations::DestinationTable)| table.check(&name);
        Ok(Settings {
            database: self.database.check(worker.lease)?,
            api: self.api.check().map_err(|invalid| invalid.within("api"))?,
            auth: self.auth.check().map_err(|invalid| invalid.within("auth"))?,
            destinations: self
                .destinations
                .into_iter()
                .map(destination)
                .collect::<Result<_, _>>()?,
            sync: self.sync.config(worker.lease)?,
            sources: self.sources.sources()?,
            worker,
        })
    }
}

impl DatabaseTable {
    fn check(self, lease: Duration) -> Result<Option<DatabaseConfig>, Invalid> {
        let Some(url) = self.url else { return Ok(None) };
        let mut config = DatabaseConfig::parse(url.expose_secret().trim())?;
        config.silence_limit = lease;
        config.max_connections = self.max_connections.unwrap_or(config.max_connections);
        if !(1..=10_000).contains(&config.max_connections) {
            return Err(Invalid::new("database.max_connections", "must be from 1 to 10000"));
        }
        Ok(Some(config))
    }
}

impl ApiTable {
    fn check(self) -> Result<ApiSettings, Invalid> {
        // A browser sends the bare origin, so a trailing slash would never match.
        let origin = |text: &String| match &**text {
            "*" => Ok(text.clone()),
            _ if text.contains('*') => {
                Err(Invalid::new("cors_origins", "must be whole origins, or * alone"))
            }
            _ => {
                values::web_url("cors_origins", text).map(|url| url.origin().ascii_serialization())
            }
        };
        let max_requests = self.max_requests.unwrap_or(1_024);
        if !(1..=1_000_000).contains(&max_requests) {
            return Err(Invalid::new("max_requests", "must be from 1 to 1000000"));
        }
        Ok(ApiSettings {
            listen: self.listen.map_or(([127, 0, 0, 1], 8080).into(), |address| address.0),
            ops_listen: self.ops_listen.map(|address| address.0),
            cors_origins: self
                .cors_origins
                .unwrap_or_default()
                .iter()
                .map(origin)
                .collect::<Result<_, _>>()?,
            max_requests,
            shutdown_grace: Span::or(
                self.shutdown_grace,
                "shutdown_grace",
                Duration::from_secs(10),
            )?,
        })
    }
}

impl WorkerTable {
    fn check(self) -> Result<WorkerSettings, Invalid> {
        let lease = Span::or(self.lease, "lease", Duration::from_secs(30))?;
        if !(Duration::from_secs(1)..=Duration::from_secs(24 * 60 * 60)).contains(&lease) {
            return Err(Invalid::new("lease", "must be from 1s to 24h"));
        }
        Ok(WorkerSettings { ops_listen: self.ops_listen.map(|address| address.0), lease })
    }
}
