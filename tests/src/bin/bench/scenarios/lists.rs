//! Reads from a large database, beside the same reads from a small one.

use std::time::Instant;

use anyhow::{Result, ensure};
use greenroom_tests::Api;

use crate::{
    bench::Bench,
    fill::{self, id},
    http::Repeater,
    load::{Caller, Load, milliseconds},
    stock::Stock,
    table::{Goal, grouped},
};

const PAGE: usize = 50;
const GOAL: Goal = Goal::AtMost(3.0);
/// A run repeats its request for about this long.
const RUN_MILLISECONDS: f64 = 100.0;

/// What a reply must hold, or else a fast one would prove nothing.
#[derive(Clone, Copy)]
enum Expect {
    LastPage,
    Items,
    Exactly(usize),
    Html,
}

struct Read {
    work: &'static str,
    path: String,
    expect: Expect,
}

impl Read {
    fn new(work: &'static str, path: impl Into<String>, expect: Expect) -> Self {
        Self { work, path: path.into(), expect }
    }

    async fn median_milliseconds(&self, api: &Api) -> Result<f64> {
        let route = format!("GET {}", self.path);
        let mut request = Repeater::open(api, &api.admin.token, &route, "").await?;
        let started = Instant::now();
        request.call().await?;
        let calls = RUN_MILLISECONDS / milliseconds(started.elapsed());
        self.check(&request)?;
        Ok(Load::cold(vec![request], calls.ceil() as usize).await?.milliseconds.median())
    }

    fn check(&self, request: &Repeater) -> Result<()> {
        let page = request.json().unwrap_or_default();
        let items = page["items"].as_array().map(Vec::len);
        let is_right = match self.expect {
            Expect::LastPage => items == Some(PAGE) && page["next_cursor"].is_null(),
            Expect::Items => items > Some(0),
            Expect::Exactly(count) => items == Some(count),
            Expect::Html => page.is_null(),
        };
        ensure!(
            is_right,
            "{} gave {items:?} items and the cursor {}",
            self.path,
            page["next_cursor"]
        );
        Ok(())
    }
}

/// The large database and the small one, each behind an API.
struct Pair<'a> {
    bench: &'a Bench,
    stocks: [&'a Stock; 2],
    apis: [Api; 2],
}

impl<'a> Pair<'a> {
    async fn with_catalogs(bench: &'a Bench) -> Result<Self> {
        let stocks = [bench.large().await?, bench.small().await?];
        let serve = async |stock: &Stock| {
            stock.catalog().await?;
            anyhow::Ok(stock.rig.deployment.api(&stock.settings()).await)
        };
        Ok(Self { bench, stocks, apis: [serve(stocks[0]).await?, serve(stocks[1]).await?] })
    }

    async fn compare(&self, [on_large, on_small]: [&Read; 2], goal: Goal) {
        let ([large, small], [many, few]) = (&self.apis, self.stocks.map(|it| grouped(it.rows)));
        let round = async || {
            Ok([
                on_large.median_milliseconds(large).await?,
                on_small.median_milliseconds(small).await?,
            ])
        };
        let work = format!("{}: {many} rows, beside {few}", on_large.work);
        match self.bench.medians(round).await {
            Ok(times) => self.bench.table.compare(&work, "ms", times, goal),
            Err(cause) => self.bench.table.void(&work, &cause),
        }
    }
}

pub async fn search(bench: &Bench) -> Result<()> {
    let pair = Pair::with_catalogs(bench).await?;
    // Of the stand-in's titles, one in 576 is a Quiet Lighthouse, and each has its own number.
    let last_sequel = |stock: &Stock| match (stock.rows - 1) / 576 {
        0 => String::new(),
        earlier => format!("+{}", earlier + 1),
    };
    let [on_large, on_small] = pair.stocks.map(|stock| {
        let path = format!("/v1/catalog?q=quiet+lighthouse{}", last_sequel(stock));
        Read::new("Title search, one match", path, Expect::Exactly(1))
    });
    pair.compare([&on_large, &on_small], Goal::None).await;
    for read in [
        Read::new("Title search, a common word", "/v1/catalog?q=harbour", Expect::Items),
        Read::new(
            "Title search, one title in 576",
            "/v1/catalog?q=quiet+lighthouse",
            Expect::Items,
        ),
        Read::new("Title search, no match", "/v1/catalog?q=zeppelin", Expect::Exactly(0)),
        Read::new(
            "Title search, no match among movies",
            "/v1/catalog?q=zeppelin&type=movie",
            Expect::Exactly(0),
        ),
        Read::new(
            "Title search, no match on one day",
            "/v1/catalog?q=zeppelin&from=2000-01-01&to=2000-01-01",
            Expect::Exactly(0),
        ),
    ] {
        pair.compare([&read; 2], Goal::None).await;
    }
    Ok(())
}

pub async fn pages(bench: &Bench) -> Result<()> {
    let pair = Pair::with_catalogs(bench).await?;
    let [large, small] = pair.stocks;
    for (on_large, on_small) in last_pages(large).await?.iter().zip(&last_pages(small).await?) {
        pair.compare([on_large, on_small], GOAL).await;
    }
    for read in filters() {
        pair.compare([&read; 2], GOAL).await;
    }
    pair.compare([&Read::new("The console's overview", "/console", Expect::Html); 2], GOAL).await;

    for stock in pair.stocks {
        fill::events(&stock.rig, fill::EVENT, stock.rows).await?;
    }
    let unrouted = Read::new("The overview, with events not yet routed", "/console", Expect::Html);
    pair.compare([&unrouted; 2], GOAL).await;
    Ok(())
}

/// Fills the table of every list, and works out each one's last cursor.
async fn last_pages(stock: &Stock) -> Result<Vec<Read>> {
    let (rig, rows) = (&stock.rig, stock.rows);
    stock.backlog().await?;
    let (tree, (), (), ()) = tokio::try_join!(
        fill::contents(rig, [rows.div_ceil(3); 3], 1),
        fill::dead_letters(rig, rows),
        fill::deliveries(rig, rows),
        fill::sync_runs(rig, rows),
    )?;
    let oldest = format!("FROM catalog_items ORDER BY rank_us, id LIMIT {PAGE}, 1");
    let rank = rig.database().number(&format!("SELECT rank_us {oldest}")).await;
    let item = rig.database().number(&format!("SELECT id {oldest}")).await;

    let (first, episode) = (id(1), id(tree.programs + 1));
    let rising = |last: usize| id(last - PAGE).to_string();
    let falling = PAGE + 1;
    let lists = [
        ("Last page of programs", "programs".into(), rising(tree.programs)),
        ("Last page of episodes", format!("programs/{first}/episodes"), rising(tree.episodes)),
        ("Last page of clips", format!("episodes/{episode}/clips"), rising(tree.clips)),
        ("Last page of the catalog", "catalog".into(), format!("{rank}_{item}")),
        ("Last page of dead letters", "dead-letters".into(), falling.to_string()),
        ("Last page of deliveries", "deliveries".into(), falling.to_string()),
        ("Last page of sync runs", "sync-runs".into(), id(falling).to_string()),
        (
            "Last page of failed records",
            format!("sync-runs/{first}/failures"),
            (rows - PAGE).to_string(),
        ),
    ];
    let read = |(work, list, cursor)| {
        Read::new(work, format!("/v1/{list}?limit={PAGE}&cursor={cursor}"), Expect::LastPage)
    };
    Ok(lists.into_iter().map(read).collect())
}

fn filters() -> Vec<Read> {
    let event = format!("event_id=event-{:030}", 77);
    let read = |work, query: &str| Read::new(work, format!("/v1/{query}"), Expect::Items);
    let nothing = |work, query| Read::new(work, format!("/v1/{query}"), Expect::Exactly(0));
    vec![
        read("Catalog by source and type", "catalog?source=tmdb&type=movie"),
        nothing("Catalog by a type that none has", "catalog?type=sport"),
        read("Catalog by external id", "catalog?external_id=77"),
        read("Catalog by dates", "catalog?from=1960-01-01&to=1969-12-31"),
        read("Catalog by tag and date", "catalog?tag=Western&to=1969-12-31"),
        read("Dead letters by destination", "dead-letters?destination=braze"),
        nothing("Dead letters by a state that none has", "dead-letters?state=in_doubt"),
        read("Dead letters by event", &format!("dead-letters?{event}")),
        read("Dead letters by user", "dead-letters?user_id=user-7"),
        nothing("Deliveries by a destination with none", "deliveries?destination=mixpanel"),
        read("Deliveries by event", &format!("deliveries?{event}")),
        read("Deliveries by user", "deliveries?user_id=user-7"),
        read("Destinations, with their backlogs", "destinations"),
    ]
}
