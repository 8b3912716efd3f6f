//! Bearer tokens: who is calling, and in which roles.

mod callers;
mod jwks;

use std::time::Duration;

use axum::http::StatusCode;
use greenroom_adapters::settings::{AuthSettings, SettingsError};
use greenroom_domain::{
    Actor, Error, Role,
    text::{MAX_ID, check_required},
};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

pub use self::callers::{Admin, Creator, Publishing};
use self::jwks::KeySet;
use crate::problem::{Answer, Problem};

pub struct Authenticator {
    secret: Option<DecodingKey>,
    key_set: Option<KeySet>,
    settings: AuthSettings,
}

/// What a valid token says. It has at least one role.
pub struct Identity {
    subject: String,
    roles: Vec<Role>,
}

impl Identity {
    /// An identity provider may grant several roles. This takes the one that `role` needs.
    pub fn acting_as(self, role: Role) -> Result<Actor, Error> {
        let granted = [Role::Admin, role].into_iter().find(|role| self.roles.contains(role));
        granted.map(|role| Actor::new(self.subject, role)).ok_or(Error::Forbidden(role))
    }
}

impl Authenticator {
    pub fn new(settings: &AuthSettings) -> anyhow::Result<Self> {
        settings.require_a_key()?;
        Ok(Self {
            secret: settings
                .secret
                .as_ref()
                .map(|secret| DecodingKey::from_secret(secret.expose_secret().as_bytes()))
                .transpose()?,
            key_set: settings.jwks_url.clone().map(KeySet::new).transpose()?,
            settings: settings.clone(),
        })
    }

    pub async fn verify(&self, token: &str) -> Answer<Identity> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| unauthorized("the token is not a signed JWT"))?;
        let validation = self.validation(header.alg);
        // Each algorithm has its own keys, so a public key can never serve as a shared secret.
        let decoded = match (header.alg, &self.secret, &self.key_set) {
            (Algorithm::HS256, Some(secret), _) => {
                jsonwebtoken::decode::<Value>(token, secret, &validation)
            }
            (Algorithm::RS256 | Algorithm::ES256, _, Some(key_set)) => {
                jsonwebtoken::decode(token, &key_set.find(&header).await?, &validation)
            }
            _ => return Err(unauthorized("the token's algorithm is not accepted")),
        };
        let claims = decoded.map_err(|error| unauthorized(explain(error.kind())))?.claims;

        let subject = match &claims["sub"] {
            Value::String(text) => text.clone(),
            Value::Number(number) if !number.is_f64() => number.to_string(),
            _ => String::new(),
        };
        check_required("sub", &subject, MAX_ID)
            .map_err(|invalid| unauthorized(format!("the token's {invalid}")))?;
        let roles = self.roles(&claims);
        if roles.is_empty() {
            let claim = &self.settings.role_claim;
            let detail = format!("the token's {claim} claim must name creator, publisher or admin");
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
        Ok(Identity { subject, roles })
    }

    fn validation(&self, algorithm: Algorithm) -> Validation {
        let mut validation = Validation::new(algorithm);
        // A provider's clock may be a little ahead for `nbf`. The second line keeps `exp` exact.
        validation.leeway = 5;
        validation.reject_tokens_expiring_in_less_than = 5;
        validation.validate_nbf = true;
        if let Some(issuer) = &self.settings.issuer {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".into());
        }
        if let Some(audience) = &self.settings.audience {
            validation.set_audience(&[audience]);
            validation.required_spec_claims.insert("aud".into());
        }
        validation
    }

    fn roles(&self, claims: &Value) -> Vec<Role> {
        // Some providers' claim names are URLs, so the whole name is tried before the path.
        let name = &self.settings.role_claim;
        let claim = claims
            .get(name)
            .unwrap_or_else(|| name.split('.').fold(claims, |object, part| &object[part]));
        let names = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
        names.iter().filter_map(|name| name.as_str()?.parse().ok()).collect()
    }
}

/// A token that an API with these settings accepts.
pub fn sign_token(settings: &AuthSettings, actor: &Actor, ttl: Duration) -> anyhow::Result<String> {
    let secret = settings
        .secret
        .as_ref()
        .ok_or(SettingsError("auth.secret is required to sign a token".into()))?;
    check_required("--sub", &actor.id, MAX_ID).map_err(Error::from)?;
    let now = jsonwebtoken::get_current_timestamp();
    let mut claims =
        json!({ "sub": actor.id, "iat": now, "exp": now.saturating_add(ttl.as_secs()) });
    claims[&settings.role_claim] = actor.role.as_str().into();
    for (name, value) in [("iss", &settings.issuer), ("aud", &settings.audience)] {
        if let Some(value) = value {
            claims[name] = value.as_str().into();
        }
    }
    let key = EncodingKey::from_secret(secret.expose_secret().as_bytes())?;
    Ok(jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key)?)
}

fn unauthorized(detail: impl Into<String>) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, detail)
}

fn explain(error: &ErrorKind) -> String {
    match error {
        ErrorKind::ExpiredSignature => "the token has expired".into(),
        ErrorKind::ImmatureSignature => "the token is not valid yet".into(),
        ErrorKind::InvalidSignature => "the token's signature is wrong".into(),
        ErrorKind::InvalidIssuer => "the token is from another issuer".into(),
        ErrorKind::InvalidAudience => "the token is for another audience".into(),
        ErrorKind::MissingRequiredClaim(claim) => format!("the token has no {claim} claim"),
        _ => "the token is not valid".into(),
    }
}
