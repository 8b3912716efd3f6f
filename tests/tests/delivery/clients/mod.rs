//! Each vendor's client over HTTP: what it sends, and what it makes of each reply.

mod braze;
mod mixpanel;
mod webhook;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode},
};
use greenroom_domain::{
    Failure,
    delivery::{Event, Properties, Receipt, Trace, Verdict, ports::Vendor},
};
use greenroom_stand_ins::{Fault, Server};
use tokio::net::TcpListener;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(50);

/// `e-0`, `e-1` and so on.
pub fn events(count: usize) -> Vec<Arc<Event>> {
    let event = |number| Event {
        id: format!("e-{number}"),
        kind: "receipt.issued".into(),
        user_id: format!("u-{number}"),
        occurred_at: "2024-05-04T09:30:00.250Z".parse().unwrap(),
        properties: Properties::parse(r#"{"amount":12000.10,"note":null}"#).unwrap(),
        trace: Trace::default(),
    };
    (0..count).map(event).map(Arc::new).collect()
}

fn url(server: &Server) -> Url {
    server.url().parse().unwrap()
}

fn reply(status: u16, body: impl ToString) -> Fault {
    Fault::Reply { status, body: body.to_string() }
}

/// Each event's verdict, or else the failure's kind and the wait that it asks for.
fn meaning(answer: Result<Receipt, Failure>) -> String {
    let word = |verdict: &Verdict| match verdict {
        Verdict::Accepted => "done".into(),
        Verdict::Refused(reason) => format!("refused({reason})"),
        Verdict::InDoubt(_) => "doubt".into(),
        Verdict::NotTaken => "again".into(),
    };
    match answer {
        Ok(receipt) => receipt.verdicts.iter().map(word).collect::<Vec<String>>().join(" "),
        Err(Failure { kind, retry_after: Some(wait), .. }) => format!("{} {wait:?}", kind.as_str()),
        Err(Failure { kind, .. }) => kind.as_str().into(),
    }
}

/// Checks the meaning of each reply to `count` events, and that each took exactly one request.
async fn assert_meanings(
    client: &dyn Vendor,
    server: &Server,
    count: usize,
    cases: impl IntoIterator<Item = (Fault, &str)>,
) {
    for (fault, expected) in cases {
        let before = server.request_count();
        server.fail_next(1, fault.clone());
        assert_eq!(meaning(client.send(&events(count)).await), expected, "{fault:?}");
        assert_eq!(server.request_count(), before + 1, "{fault:?}");
    }
}

/// What means the same from Braze and from Mixpanel.
fn common_failures() -> Vec<(Fault, &'static str)> {
    let statuses = [
        (&[301, 302, 307, 308, 401, 403, 404][..], "misconfigured"),
        (&[400, 422], "refused"),
        (&[413], "too_large"),
        (&[408, 500, 502, 503, 504], "uncertain"),
    ];
    let others = [
        (Fault::DropReply, "uncertain"),
        (Fault::Garbage, "garbled"),
        (Fault::Endless, "garbled"),
        (Fault::GzipBomb, "garbled"),
        (reply(200, ""), "garbled"),
        (reply(200, "{}"), "garbled"),
        (reply(400, "<html>"), "refused"),
    ];
    by_status(&statuses).chain(others).collect()
}

fn by_status<'a>(table: &[(&[u16], &'a str)]) -> impl Iterator<Item = (Fault, &'a str)> {
    table
        .iter()
        .flat_map(|(codes, meaning)| codes.iter().map(|code| (Fault::Status(*code), *meaning)))
}

/// A server for what a stand-in hides: any headers in a reply, and a request's exact bytes.
#[derive(Clone, Default)]
struct Tap {
    reply: Arc<Mutex<(StatusCode, HeaderMap)>>,
    last: Arc<Mutex<(HeaderMap, Bytes)>>,
}

impl Tap {
    async fn start() -> (Self, Url) {
        let (tap, listener) = (Self::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let Self { reply, last } = tap.clone();
        let router = Router::new().fallback(move |headers: HeaderMap, body: Bytes| async move {
            *last.lock().unwrap() = (headers, body);
            reply.lock().unwrap().clone()
        });
        tokio::spawn(async { axum::serve(listener, router).await });
        (tap, url)
    }

    /// How many seconds `client` would wait after this reply.
    async fn wait_after(
        &self,
        client: &dyn Vendor,
        status: u16,
        headers: &[(&'static str, &str)],
    ) -> Option<u64> {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        *self.reply.lock().unwrap() = (status.try_into().unwrap(), headers.collect());
        client.send(&events(1)).await.unwrap_err().retry_after.map(|wait| wait.as_secs())
    }
}
