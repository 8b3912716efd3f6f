//! Greenroom's worker: delivers events, syncs the catalog, and runs operator commands.
