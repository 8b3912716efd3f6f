use std::{fmt, str::FromStr};

use crate::{Error, Invalid, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Creator,
    Publisher,
    Admin,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Creator => "creator",
            Self::Publisher => "publisher",
            Self::Admin => "admin",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Role {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        [Self::Creator, Self::Publisher, Self::Admin]
            .into_iter()
            .find(|role| role.as_str() == name)
            .ok_or_else(|| Invalid::new("role", "must be creator, publisher or admin"))
    }
}

/// Who is asking. Every use case takes one, so no app decides who may do what.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Actor {
    pub id: String,
    pub role: Role,
}

impl Actor {
    pub fn new(id: impl Into<String>, role: Role) -> Self {
        Self { id: id.into(), role }
    }

    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    /// An admin passes for every role.
    pub fn require(&self, role: Role) -> Result<()> {
        if self.role == role || self.is_admin() { Ok(()) } else { Err(Error::Forbidden(role)) }
    }

    /// The audit line of an operator's action.
    pub fn did(&self, action: &str, subject: impl fmt::Display) {
        let subject = subject.to_string();
        tracing::info!(actor = self.id, action, subject, "operator action");
    }
}
