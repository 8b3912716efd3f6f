pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a use case did not do what it was asked. Failed calls to vendors are [`crate::Failure`]s.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("no such {0}")]
    NotFound(&'static str),
    #[error("this needs the {0} role")]
    Forbidden(crate::Role),
    #[error("{0}")]
    Conflict(String),
    #[error("the content has changed, and is now at version {current}")]
    StaleVersion { current: i64 },
    /// Storage is away or overloaded. A write that ends this way may still have been committed.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    #[error("{0}")]
    Unexpected(String),
}

/// Input that breaks a rule. It reads as a sentence: "title must not be blank".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field} {reason}")]
pub struct Invalid {
    pub field: String,
    pub reason: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { field: field.into(), reason: reason.into() }
    }

    /// Names the field as a part of `parent`.
    pub fn within(self, parent: impl std::fmt::Display) -> Self {
        Self { field: format!("{parent}.{}", self.field), ..self }
    }
}
