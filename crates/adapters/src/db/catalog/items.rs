use std::{collections::BTreeSet, slice};

use async_trait::async_trait;
use greenroom_domain::{
    PageRequest, Result,
    catalog::{
        Correction, Details, Entry, ItemId, ItemKey, ItemQuery, ItemStore, Position, Source,
    },
};

use super::{entries, identity, listing};
use crate::db::{Database, DbResult, Sql, dialect::Lock, sql::values, transaction::Txn};

#[async_trait]
impl ItemStore for Database {
    async fn item(&self, id: ItemId) -> Result<Option<Entry>> {
        Ok(entries::read(&self.pool, &[id], None).await?.pop())
    }

    async fn items(&self, query: &ItemQuery, page: &PageRequest<Position>) -> Result<Vec<Entry>> {
        Ok(listing::page(&self.pool, query, page).await?)
    }

    async fn add_item(&self, key: ItemKey, details: Details) -> Result<Option<Entry>> {
        self.transaction((key, details), |txn, (key, details)| Box::pin(add(txn, key, details)))
            .await
    }

    async fn correct_item(&self, id: ItemId, correction: Correction) -> Result<Option<Entry>> {
        self.transaction(correction, move |txn, correction| Box::pin(correct(txn, id, correction)))
            .await
    }

    async fn delete_item(&self, id: ItemId) -> Result<bool> {
        self.transaction((), move |txn, ()| Box::pin(delete(txn, id))).await
    }
}

async fn add(txn: &Txn, key: &ItemKey, details: &Details) -> DbResult<Option<Entry>> {
    if identity::look_up(txn, &[key]).await? != [None] {
        return Ok(None);
    }
    let entry = Entry {
        id: entries::first_free_id(),
        key: key.clone(),
        details: details.clone(),
        corrected: BTreeSet::new(),
        last_synced_at: None,
    };
    entries::claim(txn, slice::from_ref(&entry)).await?;
    entries::complete(txn, slice::from_ref(&entry)).await?;
    Ok(Some(entry))
}

async fn correct(txn: &Txn, id: ItemId, correction: &Correction) -> DbResult<Option<Entry>> {
    let Some(old) = entries::read(txn, &[id], Some(Lock::Update)).await?.pop() else {
        return Ok(None);
    };
    let new = correction.clone().apply(&old)?;
    entries::replace(txn, &[old], slice::from_ref(&new)).await?;
    Ok(Some(new))
}

async fn delete(txn: &Txn, id: ItemId) -> DbResult<bool> {
    let Some(entry) = entries::read(txn, &[id], Some(Lock::Update)).await?.pop() else {
        return Ok(false);
    };
    let sql = match entry.key.source {
        Source::Manual => "DELETE FROM catalog_items WHERE id = ?",
        _ => "UPDATE catalog_items SET rank_us = NULL, folded_title = '' WHERE id = ?",
    };
    txn.run(sql, values![id]).await?;
    txn.run("DELETE FROM catalog_details WHERE id = ?", values![id]).await?;
    entries::delete_tags(txn, &[entry]).await?;
    Ok(true)
}
