//! Reads lists: many pages at once, handed on in their order.

use std::{
    collections::{BTreeSet, HashMap},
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
        let splits = list.is_discover() && whole.overflows() && max_pages == Tmdb::LAST_PAGE;
        let announced = if splits { total } else { total.min(max_pages * ROWS_PER_PAGE) };
        self.api.feed.expect(announced);
        let given = if splits {
            self.push_split(whole).await?
        } else {
            self.push_all(stream::iter([whole])).await?
        };
        // Totals drift by a few rows while a list is read.
        let missing = announced.saturating_sub(given);
        if missing > ROWS_PER_PAGE.max(announced / 1_000) {
            let why = if splits && list.admits_undated() {
                ", probably undated and out of reach"
            } else {
                ""
            };
            self.api.feed.warn(&format!(
                "{list} lacks {missing} of the {announced} titles that it announced{why}"
            ));
        }
        Ok(())
    }

    /// This and the next two return how many rows they pushed.
    async fn push_split(self: &Arc<Self>, whole: Window) -> Result<u64, Halt> {
        let (list, total) = (whole.list.clone(), whole.first.total_results);
        let (sender, mut found) = mpsc::channel(WINDOWS_AHEAD);
        let reading = self.push_all(stream::poll_fn(move |task| found.poll_recv(task)));
        // The windows found before a failure are still read.
        let splitting = async { Ok(windows::split(&self.api, whole, sender).await) };
        let (split, dated) = tokio::try_join!(splitting, reading)?;
        split?;
        let undated = if dated < total && list.admits_undated() {
            self.push_undated(&list, dated, total - dated).await?
        } else {
            0
        };
        Ok(dated + undated)
    }

    async fn push_all(self: &Arc<Self>, windows: impl Stream<Item = Window>) -> Result<u64, Halt> {
        let jobs = windows.flat_map(|Window { list, first }| {
            let last = first.total_pages.clamp(1, self.api.config().max_pages);
            jobs(list, Some(first), last, false)
        });
        let (mut pages, mut rows) = (pin!(self.in_order(jobs)), 0);
        while let Some(records) = pages.next().await.transpose()? {
            rows += records.len() as u64;
            self.api.feed.push(records).await?;
        }
        Ok(rows)
    }

    /// Titles with no date fall in no window, and no filter picks them. In the order by date they
    /// come either first, or after all the `dated` ones.
    async fn push_undated(
        self: &Arc<Self>,
        list: &List,
        dated: u64,
        undated: u64,
    ) -> Result<u64, Halt> {
        let end_is_in_reach = dated < Tmdb::LAST_PAGE * ROWS_PER_PAGE;
        let jobs = jobs(list.oldest_first(), None, Tmdb::LAST_PAGE, true);
        let (mut pages, mut rows) = (pin!(self.in_order(jobs)), 0);
        // Pages drift and repeat rows, so the count alone does not show that all have come.
        while let Some(records) = pages.next().await.transpose()?
            && (!records.is_empty() || (end_is_in_reach && rows < undated))
        {
            rows += records.len() as u64;
            self.api.feed.push(records).await?;
        }
        Ok(rows)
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
