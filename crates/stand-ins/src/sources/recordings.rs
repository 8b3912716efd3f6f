//! Replies recorded from a vendor, one to a file.

use std::{fs, io, path::Path};

use serde::de::DeserializeOwned;

/// The folder's `PREFIX*.json` files, in name order.
pub fn read<T: DeserializeOwned>(folder: &Path, prefix: &str) -> io::Result<Vec<T>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut names: Vec<_> = (entries.map_err(|error| naming(folder, error))?.iter())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name.starts_with(prefix) && name.ends_with(".json"))
        .collect();
    names.sort();
    let parse = |path: &Path| Ok(serde_json::from_slice(&fs::read(path)?)?);
    (names.iter().map(|name| folder.join(name)))
        .map(|path| parse(&path).map_err(|error| naming(&path, error)))
        .collect()
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
