//! The clients of the services that events go to. Each maps its vendor's replies to the domain's.

mod braze;
mod mixpanel;
mod shaping;
mod webhook;

use std::collections::HashMap;

use greenroom_domain::{Failure, FailureKind};
use sha2::{Digest, Sha256};

pub use self::{
    braze::Braze,
    mixpanel::{Mixpanel, MixpanelAuth},
    webhook::{SigningKey, Webhook},
};

/// The names that event types have at a destination, where they differ from Greenroom's.
#[derive(Debug, Clone, Default)]
pub struct Renames(pub HashMap<String, String>);

impl Renames {
    fn apply<'a>(&'a self, kind: &'a str) -> &'a str {
        self.0.get(kind).map_or(kind, String::as_str)
    }
}

const HASHED: &str = "sha-";

/// The id itself where the destination can take it, or else a 36-byte digest of it. An id that
/// looks like a digest is hashed as well, so that distinct ids stay distinct.
fn portable_id(id: &str, is_acceptable: impl Fn(&str) -> bool) -> std::borrow::Cow<'_, str> {
    if is_acceptable(id) && !(id.len() == 36 && id.starts_with(HASHED)) {
        return id.into();
    }
    let digest = Sha256::digest(id);
    format!("{HASHED}{:032x}", u128::from_be_bytes(std::array::from_fn(|index| digest[index])))
        .into()
}

/// Only properties that were damaged in storage can cause this, and splitting finds them.
fn unwritable(error: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::Refused, format!("the request cannot be written: {error}"))
}
