//! Greenroom's database schema.
