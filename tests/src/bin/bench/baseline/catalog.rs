//! The rows that a sync stored, written again by one writer in transactions of 100 items.

use std::time::Instant;

use anyhow::Result;
use sqlx::{MySql, QueryBuilder};

use super::{Bare, id_list};
use crate::{load::rate, rig::Rig};

const CHUNK: usize = 100;

struct Item {
    id: i64,
    kind: String,
    external_id: String,
    rank: i64,
    folded_title: String,
    title: String,
    description: String,
    thumbnail_url: Option<String>,
    tags_json: String,
    tags: Vec<String>,
}

pub struct Items(Vec<Item>);

impl Items {
    /// In the order in which they were synced.
    pub async fn stored_in(rig: &Rig) -> Result<Self> {
        let select = "SELECT id, type, external_id, rank_us, folded_title, title, description,
                             thumbnail_url, tags
                      FROM catalog_items JOIN catalog_details USING (id) ORDER BY id";
        let rows = sqlx::query_as(select).fetch_all(&mut Bare::connect(rig).await?.0).await?;
        let mut items = Vec::new();
        for row in rows {
            let (id, kind, external_id, rank, folded_title, title, description, url, tags_json) =
                row;
            let tags = serde_json::from_str(String::as_str(&tags_json))?;
            items.push(Item {
                id,
                kind,
                external_id,
                rank,
                folded_title,
                title,
                description,
                thumbnail_url: url,
                tags_json,
                tags,
            });
        }
        Ok(Self(items))
    }

    /// Items a second. A chunk is looked up, and then inserted if it is new or touched if not.
    pub async fn sync(&self, rig: &Rig) -> Result<f64> {
        let mut sql = Bare::connect(rig).await?;
        let started = Instant::now();
        for chunk in self.0.chunks(CHUNK) {
            let now = chrono::Utc::now().timestamp_micros();
            sql.run("BEGIN").await?;
            let known = look_up(&mut sql, chunk).await?;
            if known.is_empty() {
                insert(&mut sql, chunk, now).await?;
            } else {
                let ids = id_list(known);
                sql.run(format!(
                    "UPDATE catalog_items FORCE INDEX (PRIMARY) SET last_synced_us = {now}
                     WHERE id IN ({ids})"
                ))
                .await?;
            }
            sql.run("COMMIT").await?;
        }
        Ok(rate(self.0.len(), started))
    }
}

async fn look_up(sql: &mut Bare, chunk: &[Item]) -> Result<Vec<i64>> {
    let mut select = QueryBuilder::<MySql>::new(
        "SELECT id FROM catalog_items FORCE INDEX (catalog_identity)
         WHERE source = 'tmdb' AND type = 'movie' AND external_id IN (",
    );
    let mut list = select.separated(",");
    for item in chunk {
        list.push_bind(&item.external_id);
    }
    Ok(select.push(")").build_query_scalar().fetch_all(&mut sql.0).await?)
}

async fn insert(sql: &mut Bare, chunk: &[Item], now: i64) -> Result<()> {
    let into = |target| QueryBuilder::<MySql>::new(format!("INSERT INTO {target} "));
    let mut items = into(
        "catalog_items (id, source, type, external_id, rank_us, folded_title, last_synced_us)",
    );
    items.push_values(chunk, |mut row, item| {
        row.push_bind(item.id).push("'tmdb'").push_bind(&item.kind).push_bind(&item.external_id);
        row.push_bind(item.rank).push_bind(&item.folded_title).push_bind(now);
    });
    let mut details =
        into("catalog_details (id, title, description, thumbnail_url, tags, stopgap, corrected)");
    details.push_values(chunk, |mut row, item| {
        row.push_bind(item.id).push_bind(&item.title).push_bind(&item.description);
        row.push_bind(&item.thumbnail_url).push_bind(&item.tags_json).push("FALSE, '[]'");
    });
    let mut tags = into("catalog_tags (tag, source, type, rank_us, id)");
    let tagged = chunk.iter().flat_map(|item| item.tags.iter().map(move |tag| (item, tag)));
    tags.push_values(tagged, |mut row, (item, tag)| {
        row.push_bind(tag).push("'tmdb'").push_bind(&item.kind);
        row.push_bind(item.rank).push_bind(item.id);
    });
    let mut titles = into("catalog_titles (first_id, last_id, titles)");
    titles.push_values([chunk], |mut row, chunk| {
        let lines: Vec<_> = chunk.iter().map(|item| item.folded_title.as_str()).collect();
        row.push_bind(chunk[0].id).push_bind(chunk[chunk.len() - 1].id);
        row.push_bind(lines.join("\n").into_bytes());
    });
    for mut statement in [items, details, tags, titles] {
        statement.build().execute(&mut sql.0).await?;
    }
    Ok(())
}
