//! Greenroom's HTTP API and operator console.
