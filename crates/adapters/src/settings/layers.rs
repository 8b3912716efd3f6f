//! Settings as they were written, before they are checked.

use std::{fs, path::Path};

use config::{ConfigError, FileFormat, Map, Source, Value, ValueKind};

use super::{File, Settings, SettingsError};

const PREFIX: &str = "GREENROOM_";
/// Each of these can be given as `KEY_file`: the path of a file that holds its value.
const SECRET_KEYS: [&str; 6] = ["url", "secret", "api_key", "token", "service_secret", "key"];

/// The file, with the environment over it.
#[derive(Clone, Default)]
pub struct Layers {
    tree: Map<String, Value>,
}

impl Layers {
    pub fn read(
        file: Option<&Path>,
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, SettingsError> {
        let mut layers = match file {
            Some(path) => {
                let in_file = |cause: String| SettingsError(format!("{}: {cause}", path.display()));
                let text = fs::read_to_string(path).map_err(|error| in_file(error.to_string()))?;
                Self::from_toml(&text).map_err(|error| in_file(error.0))?
            }
            None => Self::default(),
        };
        for (name, value) in environment {
            let Some(key) = name.strip_prefix(PREFIX).filter(|key| *key != "CONFIG") else {
                continue;
            };
            if key.contains("__") {
                // An environment file that was saved on Windows leaves a carriage return.
                let value = value.trim_end_matches(['\r', '\n']);
                // Compose and Kubernetes turn a variable that is not set into an empty one.
                if !value.is_empty() {
                    layers.set(&key.to_lowercase().replace("__", "."), value);
                }
            } else if !is_service_link(key, &value) {
                return Err(SettingsError(format!(
                    "{name} is not a setting: two underscores go between a table and its key, as in GREENROOM_DATABASE__URL"
                )));
            }
        }
        Ok(layers)
    }

    pub fn from_toml(text: &str) -> Result<Self, SettingsError> {
        let tree = config::File::from_str(text, FileFormat::Toml).collect().map_err(|error| {
            // The parser's message has the offending line between bars, and it may hold a secret.
            let message = error.to_string();
            let without_source =
                message.lines().filter(|line| !line.contains('|') && !line.is_empty());
            SettingsError(without_source.collect::<Vec<_>>().join(": "))
        })?;
        Ok(Self { tree })
    }

    /// `key` is dotted, as in `database.url`. It replaces a value given in either form, inline or by file.
    pub fn set(&mut self, key: &str, value: &str) {
        fn set_in(table: &mut Map<String, Value>, key: &str, value: &str) {
            let Some((first, rest)) = key.split_once('.') else {
                table.remove(
                    &key.strip_suffix("_file").map_or_else(|| format!("{key}_file"), String::from),
                );
                table.insert(key.into(), value.into());
                return;
            };
            let mut inner =
                table.remove(first).and_then(|inner| inner.into_table().ok()).unwrap_or_default();
            set_in(&mut inner, rest, value);
            table.insert(first.into(), inner.into());
        }
        set_in(&mut self.tree, key, value);
    }

    pub fn set_default(&mut self, key: &str, value: &str) {
        if !self.has(key) {
            self.set(key, value);
        }
    }

    pub fn starts_with(&self, key: &str, start: &str) -> bool {
        self.get(key).is_some_and(|value| value.to_string().starts_with(start))
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).or_else(|| self.get(&format!("{key}_file"))).is_some()
    }

    pub fn has_destination_of_kind(&self, kind: &str) -> bool {
        let tables =
            self.get("destinations").and_then(|all| all.into_table().ok()).unwrap_or_default();
        tables.keys().any(|name| {
            self.get(&format!("destinations.{name}.kind"))
                .is_some_and(|given| given.to_string() == kind)
        })
    }

    fn get(&self, key: &str) -> Option<Value> {
        key.split('.').try_fold(Value::from(self.tree.clone()), |table, name| {
            table.into_table().ok()?.remove(name)
        })
    }

    pub fn check(mut self) -> Result<Settings, SettingsError> {
        read_secret_files(&mut self.tree, "")?;
        let file: File =
            serde_path_to_error::deserialize(Value::from(self.tree)).map_err(|error| {
                SettingsError(format!("{}: {}", error.path().clone(), describe(error.into_inner())))
            })?;
        Ok(file.check()?)
    }
}

/// Kubernetes sets the likes of GREENROOM_API_SERVICE_HOST and GREENROOM_API_PORT_80_TCP for each
/// service that it runs.
fn is_service_link(key: &str, value: &str) -> bool {
    ["SERVICE_HOST", "SERVICE_PORT", "PORT_"].iter().any(|part| key.contains(part))
        || (key.ends_with("PORT") && value.contains("://"))
}

fn read_secret_files(table: &mut Map<String, Value>, parents: &str) -> Result<(), SettingsError> {
    for key in SECRET_KEYS {
        let Some(path) = table.remove(&format!("{key}_file")) else { continue };
        let problem = |cause: String| SettingsError(format!("{parents}{key}_file: {cause}"));
        let text = fs::read_to_string(path.to_string())
            .map_err(|error| problem(format!("cannot read the file that it names: {error}")))?;
        if table.insert(key.into(), text.trim_start_matches('\u{feff}').trim().into()).is_some() {
            return Err(problem(format!("cannot be set together with {key}")));
        }
    }
    for (name, value) in table {
        if let ValueKind::Table(inner) = &mut value.kind {
            read_secret_files(inner, &format!("{parents}{name}."))?;
        }
    }
    Ok(())
}

/// Says what was expected, and not what was found: that may be a secret under the wrong key.
fn describe(error: ConfigError) -> String {
    match error {
        ConfigError::At { error, .. } => describe(*error),
        ConfigError::Type { expected, .. } => format!("must be {expected}"),
        ConfigError::NotFound(key) => {
            format!("{} is required", key.rsplit('.').next().unwrap_or_default())
        }
        other => match other.to_string() {
            mismatch if mismatch.starts_with("invalid type") => {
                let expected = mismatch.rsplit("expected ").next().unwrap_or_default();
                format!(
                    "must be {}",
                    if expected.starts_with("struct") { "a table" } else { expected }
                )
            }
            message => message.replace("unknown field", "unknown key"),
        },
    }
}
