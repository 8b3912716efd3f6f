use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use greenroom_tests::{Api, Client, Process, Reply, SECRET, token};
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{problem, start, with};

/// Every operation in the API's own description, with an id that names nothing.
async fn operations(api: &Api) -> Vec<(Method, String)> {
    let description = api.admin.get("/openapi.json").await.expect(200);
    let mut operations = Vec::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        let path = path.replace("{id}", &uuid::Uuid::nil().to_string()).replace("{name}", "nobody");
        for method in methods.as_object().unwrap().keys() {
            operations.push((method.to_uppercase().parse().unwrap(), path.clone()));
        }
    }
    assert!(operations.len() >= 25, "{operations:?}");
    operations
}

fn sign(algorithm: Algorithm, secret: &[u8], claims: &Value) -> String {
    let key = EncodingKey::from_secret(secret).unwrap();
    jsonwebtoken::encode(&Header::new(algorithm), claims, &key).unwrap()
}

#[tokio::test]
async fn a_bad_token_gets_nowhere_on_any_route() {
    let (_deployment, api) = start("").await;
    let now = get_current_timestamp();
    let admin = json!({ "sub": "admin-1", "role": "admin", "exp": now + 3_600 });
    let signed = |claims: Value| sign(Algorithm::HS256, SECRET.as_bytes(), &claims);
    let encode = |part: &Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    let unsigned =
        |algorithm| format!("{}.{}.", encode(&json!({ "alg": algorithm })), encode(&admin));
    let creators_signature = api.creator.token.rsplit('.').next().unwrap();
    Client::new(&api.url, signed(admin.clone())).get("/v1/destinations").await.expect(200);

    let bad = [
        (String::new(), "send a token"),
        ("nonsense".into(), "not a signed JWT"),
        (unsigned("none"), "not a signed JWT"),
        (unsigned("HS256"), "signature"),
        (unsigned("RS256"), "algorithm"),
        (unsigned("HS256") + creators_signature, "signature"),
        (sign(Algorithm::HS512, SECRET.as_bytes(), &admin), "algorithm"),
        (sign(Algorithm::HS256, &[b'x'; 32], &admin), "signature"),
        (signed(with(&admin, "exp", now - 1)), "expired"),
        (signed(with(&admin, "nbf", now + 3_000)), "not valid yet"),
        (signed(json!({ "sub": "admin-1", "role": "admin" })), "no exp"),
        (signed(with(&admin, "sub", " ")), "sub"),
        (signed(with(&admin, "sub", "x".repeat(256))), "sub"),
    ];
    for (method, path) in operations(&api).await {
        for (token, cause) in &bad {
            let caller = Client { token: token.clone(), ..api.admin.clone() };
            let reply = Reply::to(caller.request(method.clone(), &path)).await;
            assert!(problem(&reply, 401).contains(cause), "{method} {path}: {}", reply.text);
            assert_eq!(reply.header("www-authenticate"), "Bearer");
        }
    }
}

#[tokio::test]
async fn a_role_reaches_its_own_routes_and_no_other() {
    let (_deployment, api) = start("").await;
    for (method, path) in operations(&api).await {
        let allowed: &[&str] = match path.split('/').nth(2).unwrap() {
            "programs" | "episodes" | "clips" => &["creator", "admin"],
            "events" => &["publisher", "admin"],
            "catalog" if method == Method::GET => &["creator", "publisher", "admin"],
            _ => &["admin"],
        };
        for role in ["creator", "publisher", "admin", "superuser"] {
            let caller = Client { token: token("someone", role), ..api.admin.clone() };
            let status = Reply::to(caller.request(method.clone(), &path)).await.status;
            assert!(status != 401 && status < 500, "{role}: {method} {path}: {status}");
            assert_eq!(status != 403, allowed.contains(&role), "{role}: {method} {path}: {status}");
        }
    }
}

#[tokio::test]
async fn the_token_command_signs_what_its_settings_accept_and_no_log_holds_it() {
    let settings = "[auth]\nissuer = 'us'\naudience = 'studio'\nrole_claim = 'access.roles'";
    let (deployment, api) = start(settings).await;
    let mut command = deployment.command("greenroom-api", settings);
    command.args(["token", "--sub", "007", "--role", "creator"]);
    let token = Process::start(&mut command).finish().await.stdout.trim().to_owned();

    let caller = Client::new(&api.url, token.clone());
    let program = caller.post("/v1/programs", json!({ "title": "Mine" })).await.expect(201);
    assert_eq!(program["creator_id"], "007");
    let log = api.process.stop().await.stderr;
    assert!(log.contains("/v1/programs") && !log.contains(&token) && !log.contains(SECRET));
}
