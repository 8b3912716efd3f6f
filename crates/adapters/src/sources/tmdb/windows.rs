//! Splits a discover query by date until every part fits in the 500 pages that one can reach.

use chrono::Days;
use futures::future::try_join_all;
use greenroom_domain::catalog::sync::Halt;
use tokio::sync::mpsc;

use super::{
    List, Tmdb,
    api::{Api, Page},
};

/// Parts aim this far under the cap, because titles are spread unevenly.
const PAGES_AIMED_AT: u64 = 300;

/// A query whose first page has been fetched.
pub struct Window {
    pub list: List,
    pub first: Page,
}

impl Window {
    pub async fn open(api: &Api, list: List) -> Result<Self, Halt> {
        Ok(Self { first: api.page(&list, 1, &api.config().language).await?, list })
    }

    pub fn overflows(&self) -> bool {
        self.first.total_pages > Tmdb::LAST_PAGE
    }
}

/// Sends the parts of `whole`, oldest first.
pub async fn split(api: &Api, whole: Window, found: mpsc::Sender<Window>) -> Result<(), Halt> {
    let mut to_do = vec![whole];
    while let Some(window) = to_do.pop() {
        let days = window.list.days();
        if window.overflows() && days.start() < days.end() {
            to_do.extend(parts(api, &window).await?.into_iter().rev());
            continue;
        }
        if window.overflows() {
            api.feed.warn(&format!("{} has over 500 pages on one day, and is cut", window.list));
        }

        found.send(window).await.map_err(|_| Halt::Stopped)?;
    }
    Ok(())
}

async fn parts(api: &Api, Window { list, first }: &Window) -> Result<Vec<Window>, Halt> {
    let (start, end) = list.days().into_inner();
    let days = (end - start).num_days() as u64 + 1;
    let count = (first.total_pages / PAGES_AIMED_AT).clamp(4, 16).min(days);
    let edge = |part: u64| start + Days::new(part * days / count);
    let part = |part| Window::open(api, list.between(edge(part), edge(part + 1) - Days::new(1)));
    let parts = try_join_all((0..count).map(part)).await?;

    // Without this, a service that always has more would be split to single days and read for each.
    let pages: f64 = parts.iter().map(|part| part.first.total_pages as f64).sum();
    if pages > 1.5 * first.total_pages as f64 {
        return Err(Halt::Failed(format!(
            "{list} never stops paging: shorter spans are no smaller"
        )));
    }
    Ok(parts)
}
