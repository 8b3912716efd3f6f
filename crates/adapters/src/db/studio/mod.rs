mod creations;
mod entity;

use async_trait::async_trait;
use futures::FutureExt;
use greenroom_domain::{
    Page, PageRequest, Result,
    studio::{Change, Content, Decide, Kind, Locked, Scope, StudioStore, Write},
};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder, QuerySelect, QueryTrait, Select, sea_query::LockType,
};
use uuid::Uuid;

pub(super) use self::creations::Creations;
use self::entity::{Column, Entity, Model, contents};
use super::{
    Database, DbResult, Sql, delivery::write_publications, dialect::Lock, sql::values,
    transaction::Txn,
};

#[async_trait]
impl StudioStore for Database {
    async fn find(&self, id: Uuid) -> Result<Option<Content>> {
        Ok(read(&self.pool, Entity::find_by_id(id)).await?.pop())
    }

    async fn programs(
        &self,
        creator_id: Option<&str>,
        page: &PageRequest<Uuid>,
    ) -> Result<Page<Content>> {
        let programs = Entity::find()
            .filter(Column::ParentId.is_null())
            .apply_if(creator_id, |query, creator| query.filter(Column::CreatorId.eq(creator)));
        self.content_page(programs, page).await
    }

    async fn children(&self, parent: Uuid, page: &PageRequest<Uuid>) -> Result<Page<Content>> {
        self.content_page(Entity::find().filter(Column::ParentId.eq(parent)), page).await
    }

    async fn commit(&self, scope: Scope, decide: Decide) -> Result<Change> {
        if let Scope::New { parent } = scope
            && let Some(answer) = self.create_in_group(parent, decide.clone()).await
        {
            return answer;
        }
        self.transaction((scope, decide), |txn, (scope, decide)| {
            commit(txn, *scope, decide).boxed()
        })
        .await
    }
}

impl Database {
    async fn content_page(
        &self,
        query: Select<Entity>,
        page: &PageRequest<Uuid>,
    ) -> Result<Page<Content>> {
        let query = query
            .apply_if(page.after, |query, after| query.filter(Column::Id.gt(after)))
            .order_by_asc(Column::Id)
            .limit(page.rows_to_read());
        Ok(page.page(read(&self.pool, query).await?, |content| content.id))
    }
}

async fn commit(txn: &Txn, scope: Scope, decide: &Decide) -> DbResult<Change> {
    let change = decide(lock(txn, scope).await?)?;

    match &change.write {
        Write::Nothing => return Ok(change),
        Write::Insert => insert(txn, &[&change]).await?,
        Write::Update => {
            let update = Entity::update_many()
                .set(Model::from(&change.content).into_active_model().reset_all());
            update.filter(Column::Id.eq(change.content.id)).exec(txn).await?;
        }
        Write::Delete(ids) => drop(txn.delete_ids("contents", ids).await?),
    }
    write_publications(txn, &[&change.events]).await?;
    Ok(change)
}

/// Locks go from parent to child. Whoever adds a child, or edits a clip, shares the parent's lock,
/// so holding that lock alone keeps the children as they are.
async fn lock(txn: &Txn, scope: Scope) -> DbResult<Locked> {
    let one =
        async |id, lock| DbResult::Ok(read(txn, Entity::find_by_id(id).lock(lock)).await?.pop());
    let mut locked = Locked::default();
    match scope {
        Scope::New { parent: None } => {}
        Scope::New { parent: Some(id) } => locked.parent = one(id, LockType::Share).await?,
        Scope::Item(id) => {
            let unlocked = read(txn, Entity::find_by_id(id)).await?.pop();
            if let Some(episode) = unlocked.as_ref().and_then(Content::episode_id) {
                locked.parent = one(episode, LockType::Share).await?;
            }
            locked.item = one(id, LockType::Update).await?;
            if unlocked.is_some_and(|item| item.kind() == Kind::Episode) {
                let latest = "SELECT MAX(end_ms) FROM contents WHERE parent_id = ?";
                locked.last_clip_end_ms = txn.column(latest, values![id]).await?.pop().flatten();
            }
        }
        Scope::Tree(id) => {
            locked.item = one(id, LockType::Update).await?;
            let mut parents = Vec::from_iter(locked.item.as_ref().map(|item| item.id.into()));
            while !parents.is_empty() {
                let index = txn.dialect().by_index("contents_by_parent");
                let select = format!("SELECT * FROM contents {index} WHERE parent_id IN");
                let children: Vec<Model> =
                    txn.rows_in(&select, parents, txn.dialect().lock(Lock::Update)).await?;
                parents = children
                    .iter()
                    .filter(|row| row.kind != Kind::Clip.as_str())
                    .map(|row| row.id.into())
                    .collect();
                locked.descendants.extend(contents(children)?);
            }
        }
    }
    Ok(locked)
}

async fn read(connection: &impl ConnectionTrait, query: Select<Entity>) -> DbResult<Vec<Content>> {
    contents(query.all(connection).await?)
}

async fn insert(txn: &Txn, changes: &[&Change]) -> DbResult<()> {
    let rows = changes.iter().map(|change| Model::from(&change.content).into_active_model());
    Entity::insert_many(rows).exec_without_returning(txn).await?;
    Ok(())
}
