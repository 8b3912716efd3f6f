//! What the `main` of every binary does: the environment, signals, output and the exit status.

use std::{
    ffi::{OsStr, OsString},
    fmt::Display,
    io::{self, IsTerminal, Write},
    path::Path,
    process::ExitCode,
};

use greenroom_domain::Error;
use tokio_util::sync::CancellationToken;

use crate::settings::{Layers, SettingsError};

pub const AFTER_HELP: &str = "\
Any setting can also come from the environment, as in GREENROOM_DATABASE__URL.
Logs go to standard error, and RUST_LOG sets their level.
Exit status: 0 done, 1 failed, 2 bad settings or usage, 3 another sync is active.";

pub fn read_settings(file: Option<&OsStr>) -> Result<Layers, SettingsError> {
    let text = |os: OsString| os.to_string_lossy().into_owned();
    // An empty GREENROOM_CONFIG counts as unset, as other variables do.
    let file = file.map(Path::new).filter(|file| !file.as_os_str().is_empty());
    Layers::read(file, std::env::vars_os().map(|(name, value)| (text(name), text(value))))
}

/// Cancelled by SIGTERM, Ctrl-C or a terminal that closes. A second signal ends the process at once.
pub fn stop_on_signal() -> io::Result<CancellationToken> {
    #[cfg(unix)]
    let (mut terminate, mut interrupt, listen_for_hang_up) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?, || {
            signal(SignalKind::hangup())
        })
    };
    #[cfg(windows)]
    let (mut terminate, mut interrupt, listen_for_hang_up) = {
        use tokio::signal::windows::{ctrl_c, ctrl_close, ctrl_shutdown};
        (ctrl_shutdown()?, ctrl_c()?, ctrl_close)
    };
    // Listening would undo nohup, under which no stream is a terminal.
    let has_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
    let mut hang_up = has_terminal.then(listen_for_hang_up).transpose()?;

    let stop = CancellationToken::new();
    let signalled = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                // Both the kernel and the shell send it.
                Some(()) = async { hang_up.as_mut()?.recv().await }, if !signalled.is_cancelled() => {}
            }
            if signalled.is_cancelled() {
                std::process::exit(1);
            }
            tracing::info!("stopping: finishing what is in flight");
            signalled.cancel();
        }
    });
    Ok(stop)
}

/// As `println!`, but a reader that has gone away, as `head` does, is no reason to panic.
pub fn print(text: impl Display) {
    let _ = writeln!(io::stdout().lock(), "{text}");
}

/// Reports an error, with the exit status of its kind: 2 for bad settings or usage, else 1.
pub fn exit_code(result: anyhow::Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        tracing::error!("{error:#}");
        let is_usage =
            error.is::<SettingsError>() || matches!(error.downcast_ref(), Some(Error::Invalid(_)));
        ExitCode::from(if is_usage { 2 } else { 1 })
    })
}
