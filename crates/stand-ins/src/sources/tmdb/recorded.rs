use std::{io, path::Path};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Catalog, TmdbKind,
    paging::{Page, Paging},
    query::Query,
    words::Language,
};
use crate::sources::recordings;

/// List files as consecutive pages, the same for every language and filter.
pub struct Recorded {
    pages: Vec<ListFile>,
    genres: Vec<Value>,
}

#[derive(Deserialize)]
struct ListFile {
    #[serde(default)]
    page: u64,
    results: Vec<Value>,
}

#[derive(Deserialize)]
struct GenreFile {
    genres: Vec<Value>,
}

impl Recorded {
    pub fn read(folder: &Path, kind: TmdbKind) -> io::Result<Self> {
        let prefix = |what| format!("tmdb-{}-{what}", kind.path());
        let mut pages: Vec<ListFile> = recordings::read(folder, &prefix("list"))?;
        pages.sort_by_key(|file| file.page);
        let genres = recordings::read::<GenreFile>(folder, &prefix("genres"))?.into_iter().next();
        Ok(Self { pages, genres: genres.map_or_default(|file| file.genres) })
    }

    fn rows(&self) -> impl Iterator<Item = &Value> {
        self.pages.iter().flat_map(|file| &file.results)
    }
}

impl Catalog for Recorded {
    fn page(&self, query: &Query, _: Paging) -> Page {
        let file = self.pages.get(query.page as usize - 1);
        Page {
            page: query.page,
            results: file.map_or_default(|file| file.results.clone()),
            total_pages: self.pages.len() as u64,
            total_results: self.rows().count() as u64,
        }
    }

    fn row(&self, id: u64, _: Language) -> Option<Value> {
        self.rows().find(|row| row["id"] == id).cloned()
    }

    fn genres(&self, _: Language) -> Vec<Value> {
        self.genres.clone()
    }
}
