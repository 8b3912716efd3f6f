//! Delivery from end to end: the real binaries, a real database, and stand-ins for the vendors.
#![cfg(test)]

mod clients;
mod failures;
mod guarantees;
mod memory;
mod never_twice;
mod operating;
mod outbox;
mod processes;
mod publishing;
mod rig;
mod storage;
