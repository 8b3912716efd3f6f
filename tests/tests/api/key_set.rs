//! Tokens from a team's own identity provider.

use std::sync::{Arc, Mutex};

use aws_lc_rs::{encoding::AsDer, rsa, signature};
use axum::{Json, Router, http::StatusCode, routing::get};
use greenroom_tests::{Api, Client, Deployment, Reply};
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp, jwk::Jwk};
use serde_json::{Value, json};

use crate::support::{problem, with};

struct Key {
    header: Header,
    private: EncodingKey,
}

impl Key {
    fn rsa(id: &str) -> Self {
        /// PKCS #8 puts this many bytes before the PKCS #1 form of a 2,048-bit key.
        const WRAPPING: usize = 26;
        let pkcs8 = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap().as_der().unwrap();
        Self::new(id, Algorithm::RS256, EncodingKey::from_rsa_der(&pkcs8.as_ref()[WRAPPING..]))
    }

    fn elliptic(id: &str) -> Self {
        let pair = signature::EcdsaKeyPair::generate(&signature::ECDSA_P256_SHA256_FIXED_SIGNING);
        let pkcs8 = pair.unwrap().to_pkcs8v1().unwrap();
        Self::new(id, Algorithm::ES256, EncodingKey::from_ec_der(pkcs8.as_ref()))
    }

    fn new(id: &str, algorithm: Algorithm, private: EncodingKey) -> Self {
        let mut header = Header::new(algorithm);
        header.kid = Some(id.into());
        Self { header, private }
    }

    fn public(&self) -> Value {
        let jwk = Jwk::from_encoding_key(&self.private, self.header.alg).unwrap();
        with(&json!(jwk), "kid", self.header.kid.clone())
    }

    async fn call(&self, api: &Api, claims: &Value) -> Reply {
        let token = jsonwebtoken::encode(&self.header, claims, &self.private).unwrap();
        Client { token, ..api.admin.clone() }.get("/v1/programs").await
    }
}

#[derive(Clone, Default)]
struct Provider {
    /// None while it is down.
    keys: Arc<Mutex<Option<Vec<Value>>>>,
    fetches: Arc<Mutex<usize>>,
}

impl Provider {
    fn offer(&self, keys: Option<Vec<Value>>) {
        *self.keys.lock().unwrap() = keys;
    }

    /// Serves the keys to an API that has no secret.
    async fn trusted_by_an_api(&self, more: &str) -> (Deployment, Api) {
        let Self { keys, fetches } = self.clone();
        let serve_keys = get(async move || {
            *fetches.lock().unwrap() += 1;
            let keys = keys.lock().unwrap().clone();
            keys.map(|keys| Json(json!({ "keys": keys }))).ok_or(StatusCode::BAD_GATEWAY)
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, Router::new().route("/keys", serve_keys)).into_future());

        let settings = format!(
            "[auth]\njwks_url = 'http://{address}/keys'\nissuer = 'us'\naudience = 'studio'\n{more}"
        );
        let deployment = Deployment::new().await;
        let mut command = deployment.command("greenroom-api", &settings);
        let api = Api::start(command.env_remove("GREENROOM_AUTH__SECRET")).await;
        (deployment, api)
    }
}

fn claims() -> Value {
    let expiry = get_current_timestamp() + 3_600;
    json!({ "sub": "c-1", "role": "creator", "iss": "us", "aud": ["other", "studio"], "exp": expiry })
}

#[tokio::test]
async fn only_the_providers_keys_issuer_and_audience_pass() {
    let (provider, keys) = (Provider::default(), [Key::rsa("r"), Key::elliptic("e")]);
    provider.offer(Some(vec![json!({ "kty": "unheard of" }), keys[0].public(), keys[1].public()]));
    let (_deployment, api) = provider.trusted_by_an_api("").await;

    for key in &keys {
        key.call(&api, &claims()).await.expect(200);
        for (claim, value, cause) in [
            ("iss", json!("them"), "another issuer"),
            ("aud", json!("other"), "another audience"),
            ("iss", Value::Null, "no iss"),
            ("aud", Value::Null, "no aud"),
            ("exp", json!(get_current_timestamp() - 1), "expired"),
        ] {
            let reply = key.call(&api, &with(&claims(), claim, value)).await;
            assert!(problem(&reply, 401).contains(cause), "{}", reply.text);
        }
    }
    assert!(problem(&Key::elliptic("e").call(&api, &claims()).await, 401).contains("signature"));
    let public_as_secret = EncodingKey::from_secret(keys[0].public().to_string().as_bytes());
    let confused = Key::new("r", Algorithm::HS256, public_as_secret.unwrap());
    assert!(problem(&confused.call(&api, &claims()).await, 401).contains("algorithm"));
    assert_eq!(*provider.fetches.lock().unwrap(), 1);
}

#[tokio::test]
async fn keys_rotate_without_a_restart_and_outlast_the_providers_outage() {
    let (provider, old, new) = (Provider::default(), Key::elliptic("old"), Key::elliptic("new"));
    let (_deployment, api) = provider.trusted_by_an_api("").await;
    problem(&old.call(&api, &claims()).await, 503);

    provider.offer(Some(vec![old.public()]));
    old.call(&api, &claims()).await.expect(200);
    provider.offer(Some(vec![new.public()]));
    new.call(&api, &claims()).await.expect(200);
    problem(&old.call(&api, &claims()).await, 401);

    provider.offer(None);
    problem(&old.call(&api, &claims()).await, 401);
    new.call(&api, &claims()).await.expect(200);
}

#[tokio::test]
async fn the_role_is_read_from_the_claim_that_the_settings_name() {
    let (provider, key) = (Provider::default(), Key::elliptic("e"));
    provider.offer(Some(vec![key.public()]));
    for (setting, claim, value) in [
        ("realm_access.roles", "realm_access", json!({ "roles": ["offline_access", "creator"] })),
        ("https://example.com/role", "https://example.com/role", json!("creator")),
    ] {
        let (_deployment, api) =
            provider.trusted_by_an_api(&format!("role_claim = '{setting}'")).await;
        problem(&key.call(&api, &claims()).await, 403);
        key.call(&api, &with(&claims(), claim, value)).await.expect(200);
    }
}
