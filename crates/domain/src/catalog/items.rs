use std::sync::Arc;

use async_trait::async_trait;

use super::{
    Correction, Details, Entry, Item, ItemFilter, ItemId, ItemKey, ItemQuery, NewItem, Position,
};
use crate::{Actor, Error, Page, PageRequest, Result, Role};

#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait ItemStore: Send + Sync {
    async fn item(&self, id: ItemId) -> Result<Option<Entry>>;

    /// In descending [`Position`].
    async fn items(&self, query: &ItemQuery, page: &PageRequest<Position>) -> Result<Vec<Entry>>;

    /// `None` if the key is taken.
    async fn add_item(&self, key: ItemKey, details: Details) -> Result<Option<Entry>>;

    /// Applies the correction under a lock, so that a sync cannot undo it.
    async fn correct_item(&self, id: ItemId, correction: Correction) -> Result<Option<Entry>>;

    /// A synced item leaves its key behind, so that no sync brings it back.
    async fn delete_item(&self, id: ItemId) -> Result<bool>;
}

/// Whoever an app has let in may read the catalog, and administrators edit it.
#[derive(Clone)]
pub struct Catalog {
    store: Arc<dyn ItemStore>,
}

const NO_ITEM: Error = Error::NotFound("catalog item");

impl Catalog {
    pub fn new(store: Arc<dyn ItemStore>) -> Self {
        Self { store }
    }

    pub async fn get(&self, id: ItemId) -> Result<Item> {
        self.store.item(id).await?.map(Item::from).ok_or(NO_ITEM)
    }

    pub async fn list(
        &self,
        filter: ItemFilter,
        page: PageRequest<Position>,
    ) -> Result<Page<Item>> {
        let entries = self.store.items(&filter.check()?, &page).await?;
        Ok(page.page(entries, Position::of).map(Item::from))
    }

    pub async fn add(&self, actor: &Actor, item: NewItem) -> Result<Item> {
        actor.require(Role::Admin)?;
        let (key, details) = item.check()?;
        let taken = format!("a manual {} with this external_id exists", key.item_type);
        let entry = self.store.add_item(key, details).await?.ok_or(Error::Conflict(taken))?;
        actor.did("add catalog item", entry.id);
        Ok(entry.into())
    }

    pub async fn correct(&self, actor: &Actor, id: ItemId, correction: Correction) -> Result<Item> {
        actor.require(Role::Admin)?;
        let entry = self.store.correct_item(id, correction).await?.ok_or(NO_ITEM)?;
        actor.did("correct catalog item", entry.id);
        Ok(entry.into())
    }

    pub async fn delete(&self, actor: &Actor, id: ItemId) -> Result<()> {
        actor.require(Role::Admin)?;
        if !self.store.delete_item(id).await? {
            return Err(NO_ITEM);
        }
        actor.did("delete catalog item", id);
        Ok(())
    }
}
