//! Greenroom's edge: the database, the vendors' clients, settings and telemetry.
