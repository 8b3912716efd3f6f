use std::{collections::HashMap, sync::Arc};

use greenroom_domain::{
    Failure,
    catalog::{
        ItemType,
        sync::{Feed, Halt},
    },
};
use secrecy::ExposeSecret;
use serde::{Deserialize, de::DeserializeOwned};

use super::{Credential, List, Tmdb, TmdbConfig};
use crate::{
    settings::values::endpoint,
    sources::reply::{self, RawRow, filled},
};

#[derive(Deserialize)]
pub struct Page {
    pub results: Vec<RawRow>,
    pub total_pages: u64,
    #[serde(default)]
    pub total_results: u64,
}

/// TMDB's calls, for the length of one run.
#[derive(Clone)]
pub struct Api {
    pub tmdb: Arc<Tmdb>,
    pub feed: Feed,
}

impl Api {
    pub fn config(&self) -> &TmdbConfig {
        &self.tmdb.config
    }

    pub async fn page(&self, list: &List, number: u64, language: &str) -> Result<Page, Halt> {
        let (what, number) = (format!("page {number} of {list}"), number.to_string());
        let mut query = vec![("language", language), ("page", &number)];
        query.extend(list.filters.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        self.feed.request(&what, || self.get(&list.path, &query)).await
    }

    /// The genres that have a name in this language.
    pub async fn genres(
        &self,
        kind: ItemType,
        language: &str,
    ) -> Result<HashMap<u64, String>, Halt> {
        #[derive(Deserialize)]
        struct Genres {
            genres: Vec<Genre>,
        }
        #[derive(Deserialize)]
        struct Genre {
            id: u64,
            name: Option<String>,
        }
        let (path, query) = (format!("genre/{kind}/list"), [("language", language)]);
        let Genres { genres } = self.feed.request(&path, || self.get(&path, &query)).await?;
        Ok(genres.into_iter().filter_map(|genre| Some((genre.id, filled(genre.name)?))).collect())
    }

    pub async fn image_base(&self) -> Result<String, Halt> {
        #[derive(Deserialize)]
        struct Configuration {
            images: Images,
        }
        #[derive(Deserialize)]
        struct Images {
            secure_base_url: String,
        }
        let path = "configuration";
        let Configuration { images } = self.feed.request(path, || self.get(path, &[])).await?;
        Ok(images.secure_base_url)
    }

    /// `None` also for a title that has been deleted since it was listed.
    pub async fn overview(
        &self,
        kind: ItemType,
        id: u64,
        language: &str,
    ) -> Result<Option<String>, Halt> {
        #[derive(Deserialize)]
        struct Title {
            /// Tells a title from an error in disguise.
            #[serde(rename = "id")]
            _id: u64,
            #[serde(default)]
            overview: serde_json::Value,
        }
        let (path, query) = (format!("{kind}/{id}"), [("language", language)]);
        let call = || async {
            match self.get::<Title>(&path, &query).await {
                Err(failure) if failure.status == Some(404) => Ok(None),
                title => Ok(filled(title?.overview.as_str().map(str::to_owned))),
            }
        };
        self.feed.request("the fallback description", call).await
    }

    async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<T, Failure> {
        let Tmdb { config, http } = &*self.tmdb;
        let request = http.client.get(endpoint(&config.url, &format!("3/{path}"))).query(query);
        let request = match &config.credential {
            Credential::Token(token) => request.bearer_auth(token.expose_secret()),
            Credential::ApiKey(key) => request.query(&[("api_key", key.expose_secret())]),
        };
        reply::envelope(http, &http.fetch(request).await?)
    }
}
