use greenroom_tests::{Api, Client, Process, Reply, binary, eventually};
use reqwest::{Method, RequestBuilder};
use tempfile::TempDir;
use url::form_urlencoded;

/// Sends what a browser with no JavaScript would.
pub struct Visitor {
    http: reqwest::Client,
    pub url: String,
    pub cookie: Option<String>,
}

impl Visitor {
    pub fn new(url: &str) -> Self {
        Self { http: Client::new(url, String::new()).http, url: url.into(), cookie: None }
    }

    pub async fn admin(api: &Api) -> Self {
        let visitor = Self::new(&api.url);
        let reply = visitor.post("/console/sign-in", &[("token", &api.admin.token)]).await;
        Self { cookie: Some(cookie_of(&reply)), ..visitor }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        self.cookie.iter().fold(request, |request, cookie| request.header("cookie", cookie))
    }

    /// A form that does not say where it comes from.
    pub fn form(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = self.request(Method::POST, path);
        request.header("content-type", "application/x-www-form-urlencoded").body(body)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        Reply::to(self.form(path, fields).header("origin", &self.url)).await
    }

    /// The text of a page that must open.
    pub async fn page(&self, path: &str) -> String {
        let reply = self.get(path).await;
        assert_eq!(reply.status, 200, "{path}: {}", reply.text);
        reply.text
    }

    pub async fn wait_for(&self, path: &str, words: &str) {
        let what = format!("{path} says {words:?}");
        eventually(&what, async || self.page(path).await.contains(words)).await;
    }
}

/// The cookie that a reply sets, as a browser sends it back.
pub fn cookie_of(reply: &Reply) -> String {
    reply.header("set-cookie").split(';').next().unwrap().into()
}

/// What `cargo run` starts.
pub struct Sandbox {
    pub process: Process,
    pub url: String,
    /// The one that it prints, which opens the console signed in.
    pub link: String,
    _folder: TempDir,
}

impl Sandbox {
    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = binary("greenroom-sandbox");
        command.current_dir(&folder).env("RUST_LOG", "trace");
        let process = Process::start(command.env("GREENROOM_API__LISTEN", "127.0.0.1:0"));
        eventually("the sandbox is ready", async || process.stdout().contains("Ctrl-C")).await;
        let printed = process.stdout();
        let link = printed.split_whitespace().find(|word| word.contains("/console")).unwrap();
        Self { url: process.url_of("api.listen"), link: link.into(), process, _folder: folder }
    }
}
