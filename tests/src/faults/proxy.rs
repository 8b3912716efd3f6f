//! One client's way to the database, and the ways in which it breaks.

use std::{
    io, mem,
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, UnixStream},
    sync::watch,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::journal::Journal;

/// A whole packet: its length, its number, `COM_QUERY` and the statement.
const COMMIT: &[u8] = b"\x07\0\0\0\x03COMMIT";

#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    BeforeCommit,
    AfterCommit,
}

pub struct Proxy {
    address: SocketAddr,
    link: Arc<Link>,
    _accepting: AbortOnDropHandle<()>,
}

struct Link {
    server: PathBuf,
    journal: Arc<Journal>,
    silent: watch::Sender<bool>,
    /// What happens to the next COMMITs, last first.
    traps: Mutex<Vec<Option<Cut>>>,
    /// Each ends the connections that are open now, in its own way.
    cut: Mutex<CancellationToken>,
    lost: Mutex<CancellationToken>,
}

impl Proxy {
    pub async fn start(server: PathBuf, journal: Arc<Journal>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let link = Arc::new(Link {
            server,
            journal,
            silent: watch::Sender::new(false),
            traps: Mutex::default(),
            cut: Mutex::default(),
            lost: Mutex::default(),
        });
        let shared = link.clone();
        let accepting = tokio::spawn(async move {
            loop {
                tokio::spawn(shared.clone().carry(listener.accept().await.unwrap().0));
            }
        });
        Self { address, link, _accepting: AbortOnDropHandle::new(accepting) }
    }

    /// Without TLS, so that the proxy can see a COMMIT.
    pub fn url(&self, account: &str) -> String {
        format!("mysql://{account}@{}/greenroom?ssl-mode=disabled", self.address)
    }

    pub fn cut_connections(&self) {
        mem::take(&mut *self.link.cut.lock().unwrap()).cancel();
    }

    /// What the open connections have sent is never answered. One that sends again is closed.
    pub fn lose_connections(&self) {
        mem::take(&mut *self.link.lost.lock().unwrap()).cancel();
    }

    pub fn set_silent(&self, silent: bool) {
        self.link.silent.send_replace(silent);
    }

    pub fn set_traps(&self, traps: Vec<Option<Cut>>) {
        *self.link.traps.lock().unwrap() = traps;
    }
}

impl Link {
    async fn carry(self: Arc<Self>, mut client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let [cut, lost] = [&self.cut, &self.lost].map(|token| token.lock().unwrap().clone());
        let mut server = UnixStream::connect(&self.server).await?;
        let carried = async {
            tokio::select! {
                biased;
                () = lost.cancelled() => {}
                ended = self.relay(&mut client, &mut server) => return ended,
            }
            client.read(&mut [0]).await.map(drop)
        };
        cut.run_until_cancelled(carried).await.unwrap_or(Ok(()))
    }

    /// MySQL's protocol takes turns, so one direction at a time is enough.
    async fn relay(&self, client: &mut TcpStream, server: &mut UnixStream) -> io::Result<()> {
        let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
        let mut silent = self.silent.subscribe();
        loop {
            let (from_client, read) = tokio::select! {
                read = client.read(&mut request) => (true, read),
                read = server.read(&mut reply) => (false, read),
            };
            silent.wait_for(|silent| !silent).await.map(drop).map_err(io::Error::other)?;
            match (from_client, read?) {
                (_, 0) => return Ok(()),
                (false, length) => client.write_all(&reply[..length]).await?,
                (true, length) => {
                    let request = &request[..length];
                    let trap = request.ends_with(COMMIT).then(|| self.traps.lock().unwrap().pop());
                    let trap = trap.flatten().flatten();
                    if trap == Some(Cut::BeforeCommit) {
                        self.journal.notes.add("COMMITs cut before the server got them");
                        return Ok(());
                    }
                    server.write_all(request).await?;
                    if trap == Some(Cut::AfterCommit) {
                        self.journal.notes.add("COMMITs cut after the server got them");
                        return server.read(&mut reply).await.map(drop);
                    }
                }
            }
        }
    }
}
