use std::fmt;

use crate::{Error, Result, names::named_enum};

named_enum! {
    "role": pub enum Role {
        Creator = "creator",
        Publisher = "publisher",
        Admin = "admin",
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
