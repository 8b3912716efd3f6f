//! A caller in a role. The use cases check the role again; checking it here spares reading the body.

use axum::{
    extract::FromRequestParts,
    http::{header::AUTHORIZATION, request::Parts},
};
use greenroom_domain::{Actor, Role};

use super::{Identity, unauthorized};
use crate::{
    App,
    problem::{Answer, Problem},
};

impl FromRequestParts<App> for Identity {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let header = parts
            .headers
            .get(AUTHORIZATION)
            .and_then(|header| header.to_str().ok()?.split_once(' '));
        match header {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                app.auth.verify(token.trim()).await
            }
            _ => Err(unauthorized("send a token, as `Authorization: Bearer TOKEN`")),
        }
    }
}

macro_rules! caller {
    ($name:ident, $role:expr) => {
        pub struct $name(pub Actor);

        impl FromRequestParts<App> for $name {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
                Ok(Self(Identity::from_request_parts(parts, app).await?.acting_as($role)?))
            }
        }
    };
}

caller!(Creator, Role::Creator);
caller!(Publishing, Role::Publisher);
caller!(Admin, Role::Admin);
