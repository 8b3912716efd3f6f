//! The stand-ins of the vendors that the settings do not name.

use std::path::PathBuf;

use clap::Args;
use greenroom_adapters::{program::print, settings::Layers};
use greenroom_domain::text::one_line;
use greenroom_stand_ins::{
    Braze, Keep, Mixpanel, Received, Server, SportsData, SportsDb, Tmdb, TmdbData, Webhook,
};

use crate::playground::CROWD;

pub struct StandIn {
    /// Its table in the settings, such as `destinations.braze`.
    pub table: String,
    pub server: Server,
    keys: Vec<(&'static str, String)>,
}

#[derive(Default)]
pub struct Vendors {
    pub stand_ins: Vec<StandIn>,
    /// Whether some vendor has settings of its own, so that what is sent to it is real.
    pub any_real: bool,
    braze: Option<Braze>,
    mixpanel: Option<Mixpanel>,
    webhook: Option<Webhook>,
}

/// What the sources' stand-ins serve.
#[derive(Args)]
pub struct CatalogData {
    /// Serve the replies recorded in this folder, in place of generated data
    #[arg(long, value_name = "DIR", conflicts_with_all = ["movies", "series"])]
    recorded: Option<PathBuf>,
    /// How many movies to generate
    #[arg(long, value_name = "N", default_value_t = Self::SAMPLE.movies)]
    movies: u32,
    /// How many series to generate
    #[arg(long, value_name = "N", default_value_t = Self::SAMPLE.series)]
    series: u32,
}

impl CatalogData {
    pub const SAMPLE: Self = Self { recorded: None, movies: 200, series: 100 };
}

/// So that a sandbox that is left running stays small.
const KEEP: Keep = Keep::Latest(1_000);

impl Vendors {
    pub async fn start_missing(settings: &Layers) -> std::io::Result<Self> {
        let mut vendors = Self::default();
        if let Some(table) = vendors.table_for(settings, "braze", "braze") {
            let braze = vendors.braze.insert(Braze::start(0).await?).clone();
            braze.keep(KEEP);
            vendors.add(table, &braze, &[("kind", "braze"), ("api_key", Braze::API_KEY)]);
        }
        if let Some(table) = vendors.table_for(settings, "mixpanel", "mixpanel") {
            let mixpanel = vendors.mixpanel.insert(Mixpanel::start(0).await?).clone();
            mixpanel.keep(KEEP);
            vendors.add(table, &mixpanel, &[("kind", "mixpanel"), ("token", Mixpanel::TOKEN)]);
        }
        if let Some(table) = vendors.table_for(settings, "webhook", "receipts") {
            let webhook = vendors.webhook.insert(Webhook::start(0).await?).clone();
            webhook.keep(KEEP);
            vendors.add(
                table,
                &webhook,
                &[("kind", "webhook"), ("secret", Webhook::SECRET), ("events", "receipt.*")],
            );
        }
        Ok(vendors)
    }

    pub async fn start_sources(&mut self, data: CatalogData) -> std::io::Result<()> {
        let (titles, events, leagues, seasons) = match data.recorded {
            Some(folder) => (
                TmdbData::Recorded(folder.clone()),
                SportsData::Recorded(folder),
                "4328",
                "upcoming,current",
            ),
            None => {
                let titles = TmdbData::generated(data.movies, data.series).with_gaps();
                (titles, SportsData::generated(12), "4328,4329", "upcoming")
            }
        };
        let (tmdb, sports) = (Tmdb::start(0, titles).await?, SportsDb::start(0, events).await?);
        tmdb.keep(KEEP);
        sports.keep(KEEP);
        // Pictures are on a port that changes, so their URLs must follow.
        let both = [("rate_limit", "0"), ("on_existing", "refresh")];
        self.add("sources.tmdb".into(), &tmdb, &[&[("token", Tmdb::TOKEN)], &both[..]].concat());
        let keys = [("key", SportsDb::KEY), ("leagues", leagues), ("seasons", seasons)];
        self.add("sources.sportsdb".into(), &sports, &[&keys[..], &both].concat());
        Ok(())
    }

    /// None where the settings have the real thing.
    fn table_for(&mut self, settings: &Layers, kind: &str, name: &str) -> Option<String> {
        if settings.has_destination_of_kind(kind)
            || settings.has(&format!("destinations.{name}.url"))
        {
            self.any_real = true;
            return None;
        }
        // A database that others use may hold a real backlog under the plain name.
        Some(format!("destinations.{name}{}", if is_shared(settings) { "_stand_in" } else { "" }))
    }

    fn add(&mut self, table: String, server: &Server, keys: &[(&'static str, &str)]) {
        let keys = keys
            .iter()
            .map(|(key, value)| (*key, value.to_string()))
            .chain([("url", server.url())])
            .collect();
        self.stand_ins.push(StandIn { table, server: server.clone(), keys });
    }

    /// Points the settings at the stand-ins. Keys that were given, such as a guarantee, stay.
    pub fn fill_in(&self, settings: &mut Layers) {
        for StandIn { table, keys, .. } in &self.stand_ins {
            keys.iter()
                .for_each(|(key, value)| settings.set_default(&format!("{table}.{key}"), value));
            // So that a stand-in which comes back is noticed while someone is still watching.
            if table.starts_with("destinations.") {
                settings.set_default(&format!("{table}.retry.max_delay"), "3s");
            }
        }
    }

    pub fn settings_file(&self) -> String {
        let table = |StandIn { table, keys, server }: &StandIn| {
            let keys: String =
                keys.iter().map(|(key, value)| format!("{key} = {value:?}\n")).collect();
            format!(
                "# To make it fail: curl -X PUT {}/_control/fault -d 503\n[{table}]\n{keys}",
                server.url()
            )
        };
        self.stand_ins.iter().map(table).collect::<Vec<_>>().join("\n")
    }

    /// Prints each event as it arrives, but for those of the console's made-up crowd.
    pub fn show_arrivals(&self) {
        let show = |vendor: &'static str| {
            move |event: &Received| {
                if event.user_id.starts_with(CROWD) {
                    return;
                }
                let about = event
                    .property("title")
                    .as_str()
                    .map_or_else(|| event.properties.to_string(), String::from);
                let [name, user, about] =
                    [&event.name, &event.user_id, &about].map(|text| one_line(text, 60));
                print(format_args!("  {vendor:<8} got {name:<16} of {user}: {about}"));
            }
        };
        self.braze.iter().for_each(|braze| braze.on_event(show("Braze")));
        self.mixpanel.iter().for_each(|mixpanel| mixpanel.on_event(show("Mixpanel")));
        self.webhook.iter().for_each(|webhook| webhook.on_event(show("Webhook")));
    }
}

fn is_shared(settings: &Layers) -> bool {
    settings.has("database.url") && !settings.starts_with("database.url", "sqlite:")
}

/// Invented items would take the ids of real ones for good, so they stay out of such a catalog.
pub fn catalog_may_be_real(settings: &Layers) -> bool {
    let keys = ["tmdb.url", "tmdb.token", "tmdb.api_key", "sportsdb.url", "sportsdb.key"];
    is_shared(settings) || keys.iter().any(|key| settings.has(&format!("sources.{key}")))
}
