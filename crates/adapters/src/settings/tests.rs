use std::{fs, time::Duration};

use secrecy::ExposeSecret;
use tempfile::NamedTempFile;

use super::{Layers, Settings, SettingsError, values};

const SECRET: &str = "0123456789012345678901234567890123456789";
const BRAZE: &str = "[destinations.crm]\nkind = 'braze'\nurl = 'http://127.0.0.1:1'\n";

fn file_of(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

/// The variables' names are without their `GREENROOM_`.
fn load(toml: &str, variables: &[(&str, &str)]) -> Result<Settings, SettingsError> {
    let variables =
        variables.iter().map(|(name, value)| (format!("GREENROOM_{name}"), value.to_string()));
    Layers::read(Some(file_of(toml).path()), variables)?.check()
}

#[track_caller]
fn refusal(toml: &str, variables: &[(&str, &str)]) -> String {
    load(toml, variables).err().expect("these settings should be refused").0
}

fn secret_of(settings: Result<Settings, SettingsError>) -> String {
    settings.unwrap().auth.secret.unwrap().expose_secret().into()
}

#[test]
fn by_default_only_loopback_is_served_and_nobody_is_trusted() {
    let settings = load("", &[]).unwrap();
    assert_eq!(settings.api.listen.to_string(), "127.0.0.1:8080");
    assert_eq!((settings.api.ops_listen, settings.worker.ops_listen), (None, None));
    assert!(settings.api.cors_origins.is_empty());
    assert!(settings.auth.require_a_key().is_err() && settings.database().is_err());
}

#[test]
fn the_environment_overrides_the_file_key_by_key() {
    let variables = [
        ("DESTINATIONS__CRM__API_KEY", "012345"),
        ("DESTINATIONS__CRM__CONCURRENCY", "3"),
        ("DESTINATIONS__CRM__RETRY__MULTIPLIER", "1.5"),
        ("DESTINATIONS__CRM__EVENTS", "clip.*, receipt.issued,"),
        ("DESTINATIONS__CRM__QUEUE_SIZE", ""),
    ];
    let toml = format!("{BRAZE}concurrency = 1\nqueue_size = 7\nretry.attempts = 5");
    let crm = load(&toml, &variables).unwrap().destinations.remove(0);
    assert_eq!((crm.concurrency, crm.queue_size), (3, 7));
    assert_eq!((crm.retry.attempts, crm.retry.multiplier), (5, 1.5));
    assert_eq!(crm.subscription.patterns.as_slice(), ["clip.*", "receipt.issued"]);
}

#[test]
fn a_secret_made_of_digits_stays_text() {
    assert_eq!(secret_of(load("", &[("AUTH__SECRET", SECRET)])), SECRET);
}

#[test]
fn what_windows_adds_makes_no_difference() {
    let toml = format!("\u{feff}[auth]\r\nsecret = '{SECRET}' # ours\r\n");
    assert_eq!(secret_of(load(&toml, &[])), SECRET);
    assert_eq!(secret_of(load("", &[("AUTH__SECRET", &format!("{SECRET}\r"))])), SECRET);
    let file = file_of(&format!("\u{feff}{SECRET}\r\n"));
    assert_eq!(
        secret_of(load("", &[("AUTH__SECRET_FILE", file.path().to_str().unwrap())])),
        SECRET
    );
}

#[test]
fn a_trailing_slash_makes_no_difference() {
    for base in ["https://example.com/eu", "https://example.com/eu/", " https://example.com/eu// "]
    {
        let url = values::endpoint(&values::web_url("url", base).unwrap(), "import");
        assert_eq!(url.as_str(), "https://example.com/eu/import");
    }
    let settings = load("api.cors_origins = ['https://Studio.example.com:443/']", &[]).unwrap();
    assert_eq!(settings.api.cors_origins, ["https://studio.example.com"]);
}

#[test]
fn a_secret_comes_inline_or_from_a_file_and_the_environment_wins() {
    let file = file_of(SECRET);
    let (path, other) = (file.path().to_str().unwrap(), "x".repeat(32));
    let (inline, by_file) =
        (format!("auth.secret = '{other}'\n"), format!("auth.secret_file = '{path}'\n"));
    assert_eq!(secret_of(load(&by_file, &[])), SECRET);
    assert_eq!(secret_of(load(&by_file, &[("AUTH__SECRET", &other)])), other);
    assert_eq!(secret_of(load(&inline, &[("AUTH__SECRET_FILE", path)])), SECRET);
    assert_eq!(
        refusal(&(inline + &by_file), &[]),
        "auth.secret_file: cannot be set together with secret"
    );
    assert!(
        refusal("auth.secret_file = 'absent'", &[]).starts_with("auth.secret_file: cannot read")
    );
}

#[test]
fn a_misspelt_variable_is_named_and_those_of_kubernetes_are_not() {
    for name in
        ["DATABASE_URL", "API_PORT", "SOURCES_SPORTSDB_KEY", "DESTINATIONS_MIXPANEL_SERVICE_SECRET"]
    {
        assert!(
            refusal("", &[(name, "x")]).starts_with(&format!("GREENROOM_{name} is not a setting"))
        );
    }
    assert!(refusal("", &[("API__LISTN", "x")]).contains("listn"));
    let links = ["CONFIG", "PORT", "API_SERVICE_HOST", "API_SERVICE_PORT_HTTP", "API_PORT_80_TCP"];
    assert!(load("", &links.map(|name| (name, "tcp://10.0.0.1:80"))).is_ok());
}

#[test]
fn a_wrong_setting_is_named() {
    let crm = |more| format!("{BRAZE}api_key = 'k'\n{more}");
    for (toml, named) in [
        ("[databse]".into(), "databse"),
        ("worker.leas = '1s'".into(), "leas"),
        ("worker.lease = 30".into(), "worker.lease"),
        ("api.listen = 8080".into(), "api.listen"),
        ("api.max_requests = -1".into(), "api.max_requests"),
        ("api.cors_origins = 'https://*.example.com'".into(), "api.cors_origins"),
        ("auth.secret = 'short'".into(), "auth.secret"),
        ("auth.jwks_url = 'http://127.0.0.1:1'".into(), "auth.issuer"),
        ("[destinations.crm]\nkind = 'braze'".into(), "url is required"),
        (BRAZE.into(), "destinations.crm.api_key"),
        (BRAZE.replace("crm", "Crm-1"), "Crm-1"),
        (crm("retry.attemps = 1"), "attemps"),
        (crm("token = 't'"), "destinations.crm.token"),
        (crm("guarantee = 'always'"), "destinations.crm.guarantee"),
        (crm("rename = 'New'"), "destinations.crm.rename"),
        (crm("concurrency = 2.5"), "destinations.crm.concurrency"),
        (crm("concurrency = true"), "destinations.crm.concurrency"),
    ] {
        let message = refusal(&toml, &[]);
        assert!(message.contains(named), "{toml}: {message}");
    }
}

#[test]
fn a_database_option_that_would_be_ignored_is_refused() {
    let url = |options| format!("database.url = 'mysql://db/greenroom?{options}'");
    assert!(load(&url("ssl-mode=required&charset=utf8mb4"), &[]).is_ok());
    for (options, named) in [
        ("ssl_mode=required", "ssl_mode"),
        ("useSSL=true", "useSSL"),
        ("ssl-mode=verify", "options"),
        ("ssl-mode=required&ssl-ca=ca.pem", "needs ssl-mode=verify_identity"),
        ("ssl-mode=verify_ca&ssl-ca=absent.pem", "absent.pem"),
    ] {
        assert!(refusal(&url(options), &[]).contains(named), "{options}");
    }
}

#[test]
fn no_error_quotes_a_secret() {
    for toml in [
        "auth.secret = 'hunter2'",
        "auth.secret = 'hunter2",
        "auth.secret = hunter2",
        "auth.secret = ['hunter2']",
        "auth = 'hunter2'",
        "api.max_requests = 'hunter2'",
        "database.url = 'postgres://app:hunter2@db/greenroom'",
        "database.url = 'mysql://app:hunter2#@db/greenroom'",
        "database.url = 'mysql://app:1/a?hunter2@db/greenroom'",
        "destinations.crm = { kind = 'braze', url = 'app:hunter2@crm' }",
        "destinations.crm = { kind = 'braze', url = 'http://crm', api_key = 'hunter2 é' }",
        "destinations.crm = { kind = 'braze', url = 'http://crm', apikey = 'hunter2' }",
        "destinations.crm = { kind = 'webhook', url = 'http://crm', secret = 'whsec_hunter2' }",
    ] {
        let message = refusal(toml, &[]);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn the_example_loads_as_it_is_and_with_every_key_set() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../greenroom.example.toml");
    let example = fs::read_to_string(path).unwrap();
    assert!(load(&example, &[]).unwrap().auth.secret.is_none());

    let switch_on = |line| match str::strip_prefix(line, '#') {
        Some(setting) if !setting.starts_with(' ') => setting,
        _ => line,
    };
    let full = example.lines().map(switch_on).collect::<Vec<_>>().join("\n");
    let settings = load(&full.replace('…', &format!("whsec_{SECRET}")), &[]).unwrap();
    assert_eq!((settings.destinations.len(), settings.worker.lease), (4, Duration::from_secs(30)));
}
