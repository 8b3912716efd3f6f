//! Greenroom's edge: the database, the vendors' clients, settings and telemetry.

pub mod db;
pub mod destinations;
pub mod http;
pub mod ops;
pub mod program;
pub mod server;
pub mod settings;
pub mod sources;
pub mod telemetry;
pub mod wiring;
