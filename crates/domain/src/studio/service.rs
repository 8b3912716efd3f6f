use std::sync::Arc;

use serde::Serialize;
use uuid::Uuid;

use super::{Change, Content, Draft, Kind, Locked, Patch, Scope, StudioStore, Write};
use crate::{
    Actor, Error, Invalid, Page, PageRequest, Result, Role,
    delivery::{Event, Properties, Publisher, Trace},
    time::{self, Timestamp},
};

/// The studio's use cases. Every change publishes exactly one event.
#[derive(Clone)]
pub struct Studio {
    store: Arc<dyn StudioStore>,
    publisher: Publisher,
}

impl Studio {
    pub fn new(store: Arc<dyn StudioStore>, publisher: Publisher) -> Self {
        Self { store, publisher }
    }

    pub async fn get(&self, actor: &Actor, kind: Kind, id: Uuid) -> Result<Content> {
        actor.require(Role::Creator)?;
        Content::reached_by(self.store.find(id).await?, actor, kind)
    }

    pub async fn programs(&self, actor: &Actor, page: &PageRequest<Uuid>) -> Result<Page<Content>> {
        actor.require(Role::Creator)?;
        self.store.programs((!actor.is_admin()).then_some(&actor.id), page).await
    }

    pub async fn children(
        &self,
        actor: &Actor,
        kind: Kind,
        parent: Uuid,
        page: &PageRequest<Uuid>,
    ) -> Result<Page<Content>> {
        self.get(actor, kind, parent).await?;
        self.store.children(parent, page).await
    }

    pub async fn create(&self, actor: &Actor, trace: &Trace, draft: Draft) -> Result<Content> {
        let scope = Scope::New { parent: draft.parent().map(|(_, id)| id) };
        self.commit(actor, trace, scope, move |author, locked| {
            let parent = draft
                .parent()
                .map(|(kind, _)| Content::reached_by(locked.parent, &author.actor, kind))
                .transpose()?;
            let content = draft.clone().into_content(&author.actor, parent.as_ref());
            content.check(parent.as_ref())?;
            let event = author.event("created", &content, content.created_at, false);
            Ok((content, Write::Insert, vec![event]))
        })
        .await
    }

    /// With `versions`, only content that is at one of them is changed.
    pub async fn edit(
        &self,
        actor: &Actor,
        trace: &Trace,
        kind: Kind,
        id: Uuid,
        versions: Option<Vec<i64>>,
        patch: Patch,
    ) -> Result<Content> {
        self.commit(actor, trace, Scope::Item(id), move |author, locked| {
            let current = Content::reached_by(locked.item, &author.actor, kind)?;
            check_version(&current, versions.as_deref())?;
            let edited = patch.applied_to(&current);
            if edited == current {
                return Ok((current, Write::Nothing, vec![]));
            }
            edited.check(locked.parent.as_ref())?;
            if let Some((duration, end)) = edited.duration_ms().zip(locked.last_clip_end_ms)
                && duration < end
            {
                return Err(Invalid::new(
                    "duration_ms",
                    format!("must cover the clips, one of which ends at {end} ms"),
                )
                .into());
            }
            let edited =
                Content { version: current.version + 1, updated_at: time::now(), ..edited };
            let event = author.event("updated", &edited, edited.updated_at, false);
            Ok((edited, Write::Update, vec![event]))
        })
        .await
    }

    /// Deletes what is below it too, with an event for each.
    pub async fn delete(
        &self,
        actor: &Actor,
        trace: &Trace,
        kind: Kind,
        id: Uuid,
        versions: Option<Vec<i64>>,
    ) -> Result<()> {
        self.commit(actor, trace, Scope::Tree(id), move |author, locked| {
            let content = Content::reached_by(locked.item, &author.actor, kind)?;
            check_version(&content, versions.as_deref())?;
            let now = time::now();
            let deleted = |mut gone: Content| {
                // A version of its own lets a receiver order the deletion after the last edit.
                gone.version += 1;
                (gone.id, author.event("deleted", &gone, now, gone.id != id))
            };
            let (ids, events) =
                locked.descendants.into_iter().chain([content.clone()]).map(deleted).unzip();
            Ok((content, Write::Delete(ids), events))
        })
        .await
        .map(drop)
    }

    async fn commit(
        &self,
        actor: &Actor,
        trace: &Trace,
        scope: Scope,
        decide: impl Fn(&Author, Locked) -> Result<(Content, Write, Vec<Event>)> + Send + Sync + 'static,
    ) -> Result<Content> {
        actor.require(Role::Creator)?;
        let author = Author { actor: actor.clone(), trace: trace.clone() };
        let Self { store, publisher } = self.clone();
        let decide = Arc::new(move |locked| {
            let (content, write, events) = decide(&author, locked)?;
            Ok(Change {
                content,
                write,
                events: publisher.prepare(events.into_iter().map(Arc::new)),
            })
        });
        let commit = async move {
            store.commit(scope, decide).await.map(|change| (change.content, change.events))
        };
        self.publisher.commit(commit).await
    }
}

fn check_version(content: &Content, expected: Option<&[i64]>) -> Result<()> {
    match expected {
        Some(versions) if !versions.contains(&content.version) => {
            Err(Error::StaleVersion { current: content.version })
        }
        _ => Ok(()),
    }
}

/// Who makes a change, and in which request.
struct Author {
    actor: Actor,
    trace: Trace,
}

impl Author {
    fn event(
        &self,
        change_type: &str,
        content: &Content,
        occurred_at: Timestamp,
        cascade: bool,
    ) -> Event {
        #[derive(Serialize)]
        struct ContentProperties<'a> {
            content_type: Kind,
            content_id: Uuid,
            change_type: &'a str,
            version: i64,
            title: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            program_id: Option<Uuid>,
            #[serde(skip_serializing_if = "Option::is_none")]
            episode_id: Option<Uuid>,
            actor_id: &'a str,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            cascade: bool,
        }

        let properties = Properties::of(&ContentProperties {
            content_type: content.kind(),
            content_id: content.id,
            change_type,
            version: content.version,
            title: &content.title,
            program_id: content.program_id(),
            episode_id: content.episode_id(),
            actor_id: &self.actor.id,
            cascade,
        });
        Event {
            id: Event::new_id(),
            kind: format!("{}.{change_type}", content.kind()),
            user_id: content.creator_id.clone(),
            occurred_at,
            properties,
            trace: self.trace.clone(),
        }
    }
}
