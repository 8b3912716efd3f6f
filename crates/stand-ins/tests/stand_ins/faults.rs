use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use greenroom_stand_ins::{Braze, Fault};
use reqwest::RequestBuilder;
use tokio::{io::AsyncReadExt, net::TcpStream};

use crate::{
    braze::{event, track},
    send, until,
};

fn call(braze: &Braze) -> RequestBuilder {
    track(braze, &[event("a")])
}

async fn connect(url: &str) -> io::Result<TcpStream> {
    TcpStream::connect(url.trim_start_matches("http://")).await
}

#[tokio::test]
async fn down_refuses_and_closes_connections_until_healed() {
    let braze = Braze::start(0).await.unwrap();
    let mut open = connect(&braze.url()).await.unwrap();
    assert_eq!(send(call(&braze)).await.0, 201);

    braze.fail(Fault::Down);
    assert_eq!(connect(&braze.url()).await.unwrap_err().kind(), ErrorKind::ConnectionRefused);
    assert_eq!(open.read(&mut [0]).await.unwrap_or(0), 0);

    braze.heal();
    assert_eq!(send(call(&braze)).await.0, 201);
}

#[tokio::test]
async fn the_server_stops_with_its_last_handle() {
    let second = Braze::start(0).await.unwrap().clone();
    let mut open = connect(&second.url()).await.unwrap();
    assert_eq!(send(call(&second)).await.0, 201);
    drop(second);
    assert_eq!(open.read(&mut [0]).await.unwrap_or(0), 0);
}

#[tokio::test]
async fn queued_faults_come_in_order_and_are_recorded() {
    let braze = Braze::start(0).await.unwrap();
    braze.fail_next(2, Fault::Status(503));
    braze.fail_next(1, Fault::RefuseCredentials);
    braze.fail_next(1, Fault::Garbage);
    braze.fail_next(1, Fault::Status(301));
    braze.fail_next(1, Fault::DropReply);
    for _ in 0..7 {
        call(&braze).send().await.ok();
    }
    let statuses: Vec<_> = braze.requests().iter().map(|request| request.status).collect();
    assert_eq!(statuses, [Some(503), Some(503), Some(401), Some(200), Some(301), None, Some(201)]);
    assert!(braze.events().iter().map(|event| event.request).eq([5, 6]));
}

#[tokio::test]
async fn healing_cuts_hung_requests_and_applies_nothing_more() {
    for (fault, applied) in [(Fault::Hang, 0), (Fault::AcceptThenHang, 1)] {
        let braze = Braze::start(0).await.unwrap();
        braze.fail(fault);
        let hung = tokio::spawn(call(&braze).send());
        until(|| braze.in_flight() == 1).await;
        braze.heal();
        assert!(hung.await.unwrap().is_err());
        assert_eq!((braze.event_count(), braze.in_flight()), (applied, 0));
    }
}

#[tokio::test]
async fn a_caller_that_hangs_up_is_no_longer_in_flight() {
    let braze = Braze::start(0).await.unwrap();
    braze.fail(Fault::Hang);
    let hung = tokio::spawn(call(&braze).send());
    until(|| braze.in_flight() == 1).await;
    hung.abort();
    until(|| braze.in_flight() == 0).await;
}

#[tokio::test]
async fn one_seed_gives_one_sequence_of_faults() {
    let braze = Braze::start(0).await.unwrap();
    for _ in 0..2 {
        braze.heal();
        braze.fail_randomly(0.5, 7, Fault::Status(500));
        for _ in 0..20 {
            send(call(&braze)).await;
        }
    }
    let statuses: Vec<_> = braze.requests().iter().flat_map(|request| request.status).collect();
    assert_eq!(statuses[..20], statuses[20..]);
    assert!(statuses.contains(&500) && statuses.contains(&201));
}

#[tokio::test]
async fn endless_and_inflating_bodies_pass_32_mib() {
    let braze = Braze::start(0).await.unwrap();
    for fault in [Fault::Endless, Fault::GzipBomb] {
        braze.fail(fault);
        let mut response = call(&braze).send().await.unwrap();
        let mut read = 0;
        while read <= 33 << 20 {
            read += response.chunk().await.unwrap().unwrap().len();
        }
    }
    assert_eq!(braze.event_count(), 0);
}

#[tokio::test]
async fn latency_delays_the_answer() {
    let braze = Braze::start(0).await.unwrap();
    braze.set_latency(Duration::from_millis(50));
    let start = Instant::now();
    assert_eq!(send(call(&braze)).await.0, 201);
    assert!(start.elapsed() >= Duration::from_millis(50));
}
