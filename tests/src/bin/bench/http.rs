//! A client that costs almost nothing, because it shares its cores with what it measures: one
//! kept-alive connection, and one request that is built once.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures::future::try_join_all;
use greenroom_tests::{Api, token};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use crate::{fill, load::Caller};

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Repeater {
    stream: TcpStream,
    request: Vec<u8>,
    reply: Vec<u8>,
    body_start: usize,
}

impl Repeater {
    /// `route` is a method and a path, as in `GET /v1/catalog`.
    pub async fn open(api: &Api, token: &str, route: &str, body: &str) -> Result<Self> {
        let host = api.url.trim_start_matches("http://");
        let stream = TcpStream::connect(host).await?;
        stream.set_nodelay(true)?;
        let request = format!(
            "{route} HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {token}\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        Ok(Self { stream, request: request.into(), reply: Vec::with_capacity(4096), body_start: 0 })
    }

    /// Each creates programs, as a creator of its own.
    pub async fn creators(api: &Api, count: usize) -> Result<Vec<Self>> {
        let body = json!({ "title": fill::TITLE, "description": fill::DESCRIPTION }).to_string();
        let open = async |n| {
            let token = token(&format!("creator-{n}"), "creator");
            Self::open(api, &token, "POST /v1/programs", &body).await
        };
        try_join_all((0..count).map(open)).await
    }

    /// Each publishes `events` events a request.
    pub async fn publishers(api: &Api, count: usize, events: usize) -> Result<Vec<Self>> {
        let event = |(user, properties)| {
            format!(r#"{{"type":"{}","user_id":"{user}","properties":{properties}}}"#, fill::EVENT)
        };
        let events: Vec<_> = fill::users_and_properties(events).into_iter().map(event).collect();
        let body = format!(r#"{{"events":[{}]}}"#, events.join(","));
        let open = |_| Self::open(api, &api.publisher.token, "POST /v1/events", &body);
        try_join_all((0..count).map(open)).await
    }

    /// The body of the latest reply.
    pub fn json(&self) -> Result<Value> {
        Ok(serde_json::from_slice(&self.reply[self.body_start..])?)
    }

    async fn exchange(&mut self) -> Result<()> {
        self.stream.write_all(&self.request).await?;
        self.reply.clear();
        self.body_start = loop {
            self.read_more().await?;
            if let Some(end) = self.reply.windows(4).position(|bytes| bytes == b"\r\n\r\n") {
                break end + 4;
            }
        };
        let head = str::from_utf8(&self.reply[..self.body_start])?;
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let end = self.body_start + length.map_or(Ok(0), str::parse)?;
        ensure!(length.is_some() || head.starts_with("HTTP/1.1 204"), "no length in {head}");
        while self.reply.len() < end {
            self.read_more().await?;
        }
        let succeeded = self.reply.starts_with(b"HTTP/1.1 2");
        ensure!(succeeded, "the API said {:.600}", String::from_utf8_lossy(&self.reply));
        Ok(())
    }

    async fn read_more(&mut self) -> Result<()> {
        ensure!(self.stream.read_buf(&mut self.reply).await? > 0, "the API hung up");
        Ok(())
    }
}

#[async_trait]
impl Caller for Repeater {
    async fn call(&mut self) -> Result<()> {
        timeout(PATIENCE, self.exchange()).await.context("the API did not answer")?
    }
}
