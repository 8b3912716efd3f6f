//! The operator console, over plain HTTP and in a real browser.
#![cfg(test)]

mod access;
mod actions;
#[cfg(unix)]
mod browser;
#[cfg(unix)]
mod chromium;
mod escaping;
mod visitor;
