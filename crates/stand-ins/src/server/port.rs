use std::{
    future::poll_fn,
    io, mem,
    net::{Ipv4Addr, SocketAddr},
    sync::Mutex,
    task::{Poll, Waker},
};

use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    runtime::Handle,
};
use tokio_util::sync::CancellationToken;

use crate::lock;

const BACKLOG: u32 = 1024;

/// A loopback port that closes and reopens before the call returns.
pub(super) struct Port {
    address: SocketAddr,
    runtime: Handle,
    state: Mutex<State>,
}

enum State {
    Open {
        listener: TcpListener,
        closed: CancellationToken,
        acceptor: Option<Waker>,
    },
    /// A bound socket that does not listen refuses connections and keeps the number ours.
    Closed {
        reservation: io::Result<TcpSocket>,
        acceptor: Option<Waker>,
    },
    Stopped,
}

impl State {
    fn open(listener: TcpListener) -> Self {
        Self::Open { listener, closed: CancellationToken::new(), acceptor: None }
    }

    /// Lets go of the socket and its connections, and has the acceptor look again.
    fn release(&mut self) -> Option<TcpSocket> {
        let (reservation, acceptor) = match mem::replace(self, Self::Stopped) {
            Self::Open { closed, acceptor, .. } => {
                closed.cancel();
                (None, acceptor)
            }
            Self::Closed { reservation, acceptor } => (reservation.ok(), acceptor),
            Self::Stopped => (None, None),
        };
        if let Some(acceptor) = acceptor {
            acceptor.wake();
        }
        reservation
    }
}

impl Port {
    pub fn listen(port: u16) -> io::Result<Self> {
        let listener = bind((Ipv4Addr::LOCALHOST, port).into())?.listen(BACKLOG)?;
        Ok(Self {
            address: listener.local_addr()?,
            runtime: Handle::current(),
            state: Mutex::new(State::open(listener)),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn runtime(&self) -> &Handle {
        &self.runtime
    }

    pub fn close(&self) {
        let mut state = lock(&self.state);
        if matches!(*state, State::Open { .. }) {
            state.release();
            *state = State::Closed { reservation: bind(self.address), acceptor: None };
        }
    }

    pub fn reopen(&self) {
        let mut state = lock(&self.state);
        if matches!(*state, State::Closed { .. }) {
            let _runtime = self.runtime.enter();
            let socket = state.release().map_or_else(|| bind(self.address), Ok);
            match socket.and_then(|socket| socket.listen(BACKLOG)) {
                Ok(listener) => *state = State::open(listener),
                Err(error) => panic!("cannot listen on {} again: {error}", self.address),
            }
        }
    }

    pub fn stop(&self) {
        lock(&self.state).release();
    }

    /// The next connection, with a token that is cancelled when the port closes. `None` once stopped.
    pub async fn accept(&self) -> Option<io::Result<(TcpStream, CancellationToken)>> {
        poll_fn(|cx| match &mut *lock(&self.state) {
            State::Open { listener, closed, acceptor } => {
                *acceptor = Some(cx.waker().clone());
                let accepted = listener.poll_accept(cx);
                accepted.map_ok(|(stream, _)| (stream, closed.child_token())).map(Some)
            }
            State::Closed { acceptor, .. } => {
                *acceptor = Some(cx.waker().clone());
                Poll::Pending
            }
            State::Stopped => Poll::Ready(None),
        })
        .await
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}
