use greenroom_domain::Invalid;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use super::{SettingsError, values::web_url};

/// With both a secret and a key set, tokens of either kind pass.
#[derive(Debug, Clone)]
pub struct AuthSettings {
    /// For HS256.
    pub secret: Option<SecretString>,
    /// For RS256 and ES256.
    pub jwks_url: Option<Url>,
    pub issuer: Option<String>,
    pub audience: Option<String>,
    /// A claim's name, or the path to a nested one, such as `realm_access.roles`.
    pub role_claim: String,
}

impl AuthSettings {
    /// The API needs one, and the worker does not.
    pub fn require_a_key(&self) -> Result<(), SettingsError> {
        if self.secret.is_none() && self.jwks_url.is_none() {
            return Err(SettingsError(
                "auth.secret or auth.jwks_url is required, and neither has a default".into(),
            ));
        }
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AuthTable {
    secret: Option<SecretString>,
    jwks_url: Option<String>,
    issuer: Option<String>,
    audience: Option<String>,
    role_claim: Option<String>,
}

const MIN_SECRET_BYTES: usize = 32;

impl AuthTable {
    pub fn check(self) -> Result<AuthSettings, Invalid> {
        let Self { secret, jwks_url, issuer, audience, role_claim } = self;
        if secret.as_ref().is_some_and(|secret| secret.expose_secret().len() < MIN_SECRET_BYTES) {
            return Err(Invalid::new(
                "secret",
                "must be 32 bytes or more: `openssl rand -hex 32` makes one",
            ));
        }
        let jwks_url = jwks_url.map(|url| web_url("jwks_url", &url)).transpose()?;
        // Without these, a token that the provider made for any other application would pass.
        for (key, value) in [("issuer", &issuer), ("audience", &audience)] {
            if jwks_url.is_some() && value.is_none() {
                return Err(Invalid::new(key, "is required with jwks_url"));
            }
        }
        Ok(AuthSettings {
            secret,
            jwks_url,
            issuer,
            audience,
            role_claim: role_claim.unwrap_or_else(|| "role".into()),
        })
    }
}
