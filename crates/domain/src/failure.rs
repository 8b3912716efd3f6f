use std::{fmt, time::Duration};

use crate::text;

/// What a failed call to an outside service means. Each client maps its vendor's replies to these.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// No connection was made.
    Unreachable,
    /// The service asked us to slow down.
    Throttled,
    /// A timeout, a cut-off reply or a server error.
    Uncertain,
    /// A success status on a reply that is not the vendor's, such as a proxy's page.
    Garbled,
    /// A refusal that the protocol says to try again, as a webhook's 4xx is.
    Declined,
    /// Our address or credentials are wrong.
    Misconfigured,
    TooLarge,
    /// Something in the request is refused for good.
    Refused,
}

impl FailureKind {
    /// Whether the same request may pass later with nothing changed on our side.
    pub fn is_transient(self) -> bool {
        !matches!(self, Self::Misconfigured | Self::TooLarge | Self::Refused)
    }

    /// Whether the service may have acted on the request, so that sending it again may double it.
    pub fn may_have_applied(self) -> bool {
        matches!(self, Self::Uncertain | Self::Garbled)
    }

    /// Whether the request's content could be the cause.
    pub fn may_blame_content(self) -> bool {
        !matches!(self, Self::Unreachable | Self::Throttled | Self::Misconfigured)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unreachable => "unreachable",
            Self::Throttled => "throttled",
            Self::Uncertain => "uncertain",
            Self::Garbled => "garbled",
            Self::Declined => "declined",
            Self::Misconfigured => "misconfigured",
            Self::TooLarge => "too_large",
            Self::Refused => "refused",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub kind: FailureKind,
    /// The reply's status, where there was a reply.
    pub status: Option<u16>,
    /// One line, free of secrets: it is logged, stored and shown.
    pub message: String,
    /// How long the service asked us to wait.
    pub retry_after: Option<Duration>,
}

impl Failure {
    const MAX_MESSAGE: usize = 400;
    /// Vendors ask for an hour at most. The cap keeps one odd header from holding work for years.
    const MAX_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

    pub fn new(kind: FailureKind, message: impl AsRef<str>) -> Self {
        let message = text::one_line(message.as_ref(), Self::MAX_MESSAGE);
        Self { kind, status: None, message, retry_after: None }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    pub fn with_retry_after(self, wait: Option<Duration>) -> Self {
        Self { retry_after: wait.map(|wait| wait.min(Self::MAX_WAIT)), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "HTTP {status}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Failure {}
