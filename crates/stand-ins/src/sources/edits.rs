use std::collections::BTreeMap;

use serde_json::Value;

pub enum Edit {
    /// An object's members replace the row's. Any other value replaces the row.
    Patch(Value),
    Omit(String),
}

/// Changes that a test has made to rows, by row id. They apply in order.
#[derive(Default)]
pub struct Edits(BTreeMap<String, Vec<Edit>>);

impl Edits {
    pub fn add(&mut self, id: impl ToString, edit: Edit) {
        self.0.entry(id.to_string()).or_default().push(edit);
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn apply(&self, row: &mut Value, id_field: &str) {
        let edits = match &row[id_field] {
            Value::String(id) => self.0.get(id),
            id => self.0.get(&id.to_string()),
        };
        for edit in edits.into_iter().flatten() {
            match (edit, &mut *row) {
                (Edit::Patch(Value::Object(patch)), Value::Object(row)) => {
                    row.extend(patch.clone())
                }
                (Edit::Patch(replacement), row) => *row = replacement.clone(),
                (Edit::Omit(field), row) => omit(row, field),
            }
        }
    }
}

pub fn omit(row: &mut Value, field: &str) {
    if let Some(row) = row.as_object_mut() {
        row.remove(field);
    }
}
