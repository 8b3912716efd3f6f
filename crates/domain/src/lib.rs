//! Greenroom's rules: types, events, use cases and ports.
