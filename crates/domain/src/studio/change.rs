//! How a change is committed: storage locks what it concerns, the domain decides, and storage
//! writes the decision together with its events.

use std::sync::Arc;

use async_trait::async_trait;
use uuid::Uuid;

use super::Content;
use crate::{Page, PageRequest, Result, delivery::Publication};

/// What must hold still while a change is decided and written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// To create: the parent, if there is one, is neither edited nor deleted meanwhile.
    New { parent: Option<Uuid> },
    /// To edit: the content, a clip's episode, and an episode's clips.
    Item(Uuid),
    /// To delete: the content and all below it, to which nothing is added meanwhile.
    Tree(Uuid),
}

/// What storage found in a [`Scope`].
#[derive(Debug, Clone, Default)]
pub struct Locked {
    pub parent: Option<Content>,
    pub item: Option<Content>,
    /// Where the item is an episode, the latest end of its clips.
    pub last_clip_end_ms: Option<i64>,
    pub descendants: Vec<Content>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Write {
    Nothing,
    Insert,
    Update,
    Delete(Vec<Uuid>),
}

pub struct Change {
    /// As it is after the change, or was before it was deleted.
    pub content: Content,
    pub write: Write,
    pub events: Publication,
}

/// Runs inside the transaction, and again if that is repeated.
pub type Decide = Arc<dyn Fn(Locked) -> Result<Change> + Send + Sync>;

#[async_trait]
pub trait StudioStore: Send + Sync {
    async fn find(&self, id: Uuid) -> Result<Option<Content>>;

    /// Programs, oldest first: one creator's, or everyone's.
    async fn programs(
        &self,
        creator_id: Option<&str>,
        page: &PageRequest<Uuid>,
    ) -> Result<Page<Content>>;

    /// Oldest first.
    async fn children(&self, parent: Uuid, page: &PageRequest<Uuid>) -> Result<Page<Content>>;

    /// Commits all of the change and its events, or nothing.
    async fn commit(&self, scope: Scope, decide: Decide) -> Result<Change>;
}
