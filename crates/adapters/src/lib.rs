//! Greenroom's edge: the database, the vendors' clients, settings and telemetry.

pub mod db;
pub mod http;
pub mod settings;
pub mod sources;
