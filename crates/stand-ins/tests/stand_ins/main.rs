//! The stand-ins, as their callers see them over HTTP.
#![allow(clippy::unwrap_used)]

mod braze;
mod control;
mod faults;
mod mixpanel;
mod sportsdb;
mod tmdb;
mod webhook;

use std::time::Duration;

use reqwest::{Client, RequestBuilder, redirect::Policy};
use serde_json::Value;

fn client() -> Client {
    // Plain HTTP needs no certificates, and loading the system's is slow.
    Client::builder().tls_certs_only([]).no_proxy().redirect(Policy::none()).build().unwrap()
}

/// The reply's status and its body, which is `Null` unless it is JSON.
async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

async fn until(condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(20), poll).await.unwrap();
}

/// `base` with the members of `changes` put over its own.
fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}
