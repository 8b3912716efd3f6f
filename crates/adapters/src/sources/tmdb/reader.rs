//! Reads lists: many pages at once, handed on in their order.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    pin::pin,
    sync::Arc,
};

use futures::{Stream, StreamExt, TryFutureExt, future::try_join_all, stream};
use greenroom_domain::catalog::{
    ItemType,
    sync::{Halt, Record},
};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    List, Tmdb,
    api::{Api, Page},
    title::{self, Mapper},
    windows::{self, Window},
};

/// Enough to keep up 40 requests a second when each takes 400 ms.
const PAGES_AT_ONCE: usize = 16;
const WINDOWS_AHEAD: usize = 8;
const ROWS_PER_PAGE: u64 = 20;

pub struct Reader {
    api: Api,
    mappers: HashMap<ItemType, Mapper>,
}

struct PageJob {
    list: Arc<List>,
    number: u64,
    fetched: Option<Page>,
    only_undated: bool,
}

impl Reader {
    async fn prepare(api: Api, image_base: &str) -> Result<Arc<Self>, Halt> {
        let types: BTreeSet<_> = api.config().lists.iter().map(|list| list.item_type).collect();
        let mappers = types.iter().map(|item_type| Mapper::load(&api, *item_type, image_base));
        let mappers = try_join_all(mappers).await?;
        let mappers = types.into_iter().zip(mappers).collect();
        Ok(Arc::new(Self { api, mappers }))
    }

    /// Reads the configured lists in turn. Each one's first page is fetched while the one before it
    /// is read, so that no wait for a single reply leaves the rate limit unused.
    pub async fn read_all(api: Api) -> Result<(), Halt> {
        let lists = api.config().lists.clone();
        let open_next = async |list: Option<&List>| match list {
            Some(list) => Window::open(&api, list.clone()).await.map(Some),
            None => Ok(None),
        };
        // The first call goes alone, so that wrong credentials cost one request.
        let image_base = api.image_base().await?;
        let mut lists = lists.iter();
        let (reader, mut next) =
            tokio::try_join!(Self::prepare(api.clone(), &image_base), open_next(lists.next()))?;
        while let Some(whole) = next {
            // A list is read to its end even if the next one cannot be opened.
            let (read, opened) = tokio::join!(reader.read(whole), open_next(lists.next()));
            next = read.and(opened)?;
        }
        Ok(())
    }

    async fn read(self: &Arc<Self>, whole: Window) -> Result<(), Halt> {
        let list = &whole.list.clone();
        let (total, max_pages) = (whole.first.total_results, self.api.config().max_pages);
        if !(list.is_discover() && whole.overflows() && max_pages == Tmdb::LAST_PAGE) {
            self.api.feed.expect(total.min(max_pages * ROWS_PER_PAGE));
            return self.push_all(stream::iter([whole])).await;
        }
        self.api.feed.expect(total);
        let (sender, mut found) = mpsc::channel(WINDOWS_AHEAD);
        let reading = self.push_all(stream::poll_fn(move |task| found.poll_recv(task)));
        // The windows found before a failure are still read.
        let splitting = async { Ok(windows::split(&self.api, whole, sender).await) };
        let (dated, ()) = tokio::try_join!(splitting, reading)?;
        match total.saturating_sub(dated?) {
            undated @ 1.. if list.admits_undated() => self.push_undated(list, undated).await,
            _ => Ok(()),
        }
    }

    async fn push_all(self: &Arc<Self>, windows: impl Stream<Item = Window>) -> Result<(), Halt> {
        let jobs = windows.flat_map(|Window { list, first }| {
            let last = first.total_pages.clamp(1, self.api.config().max_pages);
            jobs(list, Some(first), last, false)
        });
        let mut pages = pin!(self.in_order(jobs));
        while let Some(records) = pages.next().await {
            self.api.feed.push(records?).await?;
        }
        Ok(())
    }

    /// Titles with no date fall in no window, and no filter picks them. This looks for them where
    /// they are likeliest, at the start of the order by date, for as far as a query reaches.
    async fn push_undated(self: &Arc<Self>, list: &List, undated: u64) -> Result<(), Halt> {
        let mut pages = pin!(self.in_order(jobs(list.oldest_first(), None, Tmdb::LAST_PAGE, true)));
        // Pages drift, so a title can come twice.
        let (mut missing, mut found) = (undated, HashSet::new());
        while missing > 0 {
            let Some(records) = pages.next().await.transpose()? else {
                self.api
                    .feed
                    .warn(&format!("{list} has about {missing} undated titles out of reach"));
                break;
            };
            let is_new = |record: &&Record| match record {
                Record::Mapped { external_id, .. } => found.insert(external_id.clone()),
                _ => true,
            };
            missing = missing.saturating_sub(records.iter().filter(is_new).count() as u64);
            self.api.feed.push(records).await?;
        }
        Ok(())
    }

    /// Each page is a task, so that it is fetched and mapped while earlier ones wait for storage.
    fn in_order(
        self: &Arc<Self>,
        jobs: impl Stream<Item = PageJob>,
    ) -> impl Stream<Item = Result<Vec<Record>, Halt>> {
        jobs.map(|job| {
            let task = tokio::spawn(self.clone().records(job).in_current_span());
            AbortOnDropHandle::new(task)
                .unwrap_or_else(|panic| Err(Halt::Failed(panic.to_string())))
        })
        .buffered(PAGES_AT_ONCE)
    }

    async fn records(self: Arc<Self>, mut job: PageJob) -> Result<Vec<Record>, Halt> {
        let config = self.api.config();
        let page = match job.fetched.take() {
            Some(page) => page,
            None => self.api.page(&job.list, job.number, &config.language).await?,
        };
        let rows = page.results.iter().filter(|row| !job.only_undated || title::is_undated(row));
        let mut records: Vec<_> =
            rows.map(|row| self.mappers[&job.list.item_type].record(row)).collect();
        if config.fallback_language != config.language {
            self.fill_descriptions(&job, &mut records).await?;
        }
        Ok(records)
    }

    /// Takes blank descriptions from the same page in the fallback language. A title that is alone
    /// in lacking one, or has drifted off that page, is asked for by itself.
    async fn fill_descriptions(&self, job: &PageJob, records: &mut [Record]) -> Result<(), Halt> {
        let language = &self.api.config().fallback_language;
        let is_blank = |record: &&mut Record| matches!(record, Record::Mapped { details, .. } if details.description.is_empty());
        let blank: Vec<_> = records.iter_mut().filter(is_blank).collect();
        let on_page = match blank.len() {
            0 | 1 => HashMap::new(),
            _ => title::overviews(&self.api.page(&job.list, job.number, language).await?.results),
        };
        for record in blank {
            let Record::Mapped { item_type, external_id, details } = record else { continue };
            let Ok(id) = external_id.parse() else { continue };
            let overview = match on_page.get(&id) {
                Some(overview) => Ok(overview.clone()),
                None => self.api.overview(*item_type, id, language).await,
            };
            match overview {
                Ok(overview) => {
                    details.description = overview.unwrap_or_default();
                    details.description_is_stopgap = true;
                }
                // One bad title must not stop the source. An outage does, at the next page.
                Err(Halt::Failed(reason)) => {
                    let (item_type, external_id) = (*item_type, Some(id.to_string()));
                    *record = Record::Unreadable { item_type, external_id, reason };
                }
                Err(stopped) => return Err(stopped),
            }
        }
        Ok(())
    }
}

fn jobs(
    list: List,
    mut first: Option<Page>,
    last: u64,
    only_undated: bool,
) -> impl Stream<Item = PageJob> {
    let list = Arc::new(list);
    let job =
        move |number| PageJob { list: list.clone(), number, fetched: first.take(), only_undated };
    stream::iter((1..=last).map(job))
}
