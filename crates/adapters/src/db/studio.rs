use async_trait::async_trait;
use futures::FutureExt;
use greenroom_domain::{
    Page, PageRequest, Result,
    studio::{Change, Content, Decide, Details, Kind, Locked, Scope, StudioStore, Write},
    time,
};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter,
    QueryOrder, QuerySelect, QueryTrait, Select, sea_query::LockType,
};
use uuid::Uuid;

use self::contents::{Column, Entity, Model};
use super::{
    Database, DbError, DbResult, Sql, delivery::write_publication, dialect::Lock, sql::values,
    transaction::Txn,
};

mod contents {
    use sea_orm::entity::prelude::*;

    #[derive(Clone, Debug, Default, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "contents")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub kind: String,
        pub creator_id: String,
        pub parent_id: Option<Uuid>,
        pub program_id: Option<Uuid>,
        pub title: String,
        pub description: Option<String>,
        pub producer_id: Option<String>,
        pub audio_url: Option<String>,
        pub duration_ms: Option<i64>,
        pub start_ms: Option<i64>,
        pub end_ms: Option<i64>,
        pub version: i64,
        pub created_us: i64,
        pub updated_us: i64,
    }

    #[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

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
    let row = || Model::from(&change.content).into_active_model();
    match &change.write {
        Write::Nothing => return Ok(change),
        Write::Insert => drop(Entity::insert(row()).exec_without_returning(txn).await?),
        Write::Update => {
            let update = Entity::update_many().set(row().reset_all());
            update.filter(Column::Id.eq(change.content.id)).exec(txn).await?;
        }
        Write::Delete(ids) => drop(txn.delete_ids("contents", ids).await?),
    }
    write_publication(txn, &change.events).await?;
    Ok(change)
}

/// Locks go from parent to child. Whoever adds a child, or edits a clip, shares the parent's lock,
/// so holding that lock alone keeps the children as they are.
async fn lock(txn: &Txn, scope: Scope) -> DbResult<Locked> {
    let one =
        async |id, lock| DbResult::Ok(read(txn, Entity::find_by_id(id).lock(lock)).await?.pop());
    let mut locked = Locked::default();
    match scope {
        Scope::Nothing => {}
        Scope::Parent(id) => locked.parent = one(id, LockType::Share).await?,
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
                let (select, lock) =
                    ("SELECT * FROM contents WHERE parent_id IN", txn.dialect().lock(Lock::Update));
                let children: Vec<Model> = txn.rows_in(select, parents, lock).await?;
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

fn contents(rows: Vec<Model>) -> DbResult<Vec<Content>> {
    rows.into_iter()
        .map(|row| content(row).ok_or_else(|| DbError::corrupt("a row of contents")))
        .collect()
}

fn content(row: Model) -> Option<Content> {
    let Model { description, producer_id, audio_url, duration_ms, .. } = row;
    let details = match row.kind.parse().ok()? {
        Kind::Program => Details::Program { description, producer_id },
        Kind::Episode => {
            Details::Episode { program_id: row.program_id?, description, audio_url, duration_ms }
        }
        Kind::Clip => Details::Clip {
            program_id: row.program_id?,
            episode_id: row.parent_id?,
            start_ms: row.start_ms?,
            end_ms: row.end_ms?,
        },
    };
    Some(Content {
        id: row.id,
        creator_id: row.creator_id,
        title: row.title,
        details,
        version: row.version,
        created_at: time::from_micros(row.created_us),
        updated_at: time::from_micros(row.updated_us),
    })
}

impl From<&Content> for Model {
    fn from(content: &Content) -> Self {
        let common = Self {
            id: content.id,
            kind: content.kind().to_string(),
            creator_id: content.creator_id.clone(),
            parent_id: content.parent_id(),
            program_id: content.program_id(),
            title: content.title.clone(),
            version: content.version,
            created_us: content.created_at.timestamp_micros(),
            updated_us: content.updated_at.timestamp_micros(),
            ..Self::default()
        };
        match content.details.clone() {
            Details::Program { description, producer_id } => {
                Self { description, producer_id, ..common }
            }
            Details::Episode { description, audio_url, duration_ms, .. } => {
                Self { description, audio_url, duration_ms, ..common }
            }
            Details::Clip { start_ms, end_ms, .. } => {
                Self { start_ms: Some(start_ms), end_ms: Some(end_ms), ..common }
            }
        }
    }
}
