//! A stand-in for Hugging Face's hub, written from <https://huggingface.co/docs/hub/api> and the
//! errors that `huggingface_hub` expects. git and sha256sum make its hashes.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::Result;
use axum::{
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::{Call, Heard, StandIn, program};

/// The only model that it has. `old-name` leads there too.
pub const HUB_MODEL: &str = "cellar/wine";
/// The commit of the branch `main`, and of `refs/pr/1`.
pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
/// The token of someone who has accepted the model's terms.
pub const HUB_TOKEN: &str = "hf_hushhushhush";

const PAGE: usize = 2;
const CHUNK: u64 = 1 << 20;

/// How the hub departs from serving a public model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HubFault {
    /// Files and their hashes take [`HUB_TOKEN`].
    Gated,
    /// The first request for each address gets 429, and is told to wait so many seconds.
    Throttles(u32),
    /// A download from the content server breaks off after so many bytes.
    Cuts(u64),
    /// The same once, and it ignores ranges.
    CutsAndRestarts(u64),
    /// The first byte of the file with this name is changed.
    Corrupts(&'static str),
    /// Each page of the listing names itself as the next.
    Loops,
}

/// Large files come from a second server, through two redirects.
pub struct Hub {
    /// The hub itself.
    pub api: StandIn,
    /// The content server.
    pub cdn: StandIn,
    state: Arc<HubState>,
}

struct HubState {
    folder: PathBuf,
    tree: Vec<Value>,
    fault: Mutex<Option<HubFault>>,
}

impl Hub {
    /// Serves the files in `folder`. Those that end in `.safetensors` are in Git LFS.
    pub fn start_at(host: &str, folder: &Path) -> Result<Self> {
        let run = |name, words, path: &str| program(name, words).arg(path).within(folder).ok();
        let mut paths =
            Vec::from_iter(run("find", "-mindepth 1 -printf", "%P\\n")?.lines().map(String::from));
        paths.sort();
        let entry = |path: &String| {
            let size = folder.join(path).metadata()?.len();
            Ok(if folder.join(path).is_dir() {
                json!({ "type": "directory", "oid": COMMIT, "size": 0, "path": path })
            } else if path.ends_with(".safetensors") {
                let lfs = json!({ "oid": run("sha256sum", "", path)?[..64], "size": size, "pointerSize": 133 });
                json!({ "type": "file", "oid": COMMIT, "size": size, "path": path, "lfs": lfs })
            } else {
                let oid = run("git", "hash-object --no-filters", path)?;
                json!({ "type": "file", "oid": oid.trim(), "size": size, "path": path })
            })
        };
        let tree = paths.iter().map(entry).collect::<Result<_>>()?;
        let state = Arc::new(HubState { folder: folder.into(), tree, fault: Mutex::default() });
        let (for_cdn, for_api) = (state.clone(), state.clone());
        let cdn = StandIn::start_at(host, move |request, before| for_cdn.content(request, before))?;
        let address = cdn.address.clone();
        let api =
            StandIn::start_at(host, move |request, before| for_api.api(request, before, &address))?;
        Ok(Self { api, cdn, state })
    }

    /// From now on.
    pub fn misbehave(&self, fault: Option<HubFault>) {
        *self.state.fault.lock().unwrap_or_else(PoisonError::into_inner) = fault;
    }

    /// Its URL.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.api.address)
    }

    /// Sets `HF_ENDPOINT`.
    pub fn reached_by(&self, call: Call) -> Call {
        call.env("HF_ENDPOINT", self.endpoint())
    }

    /// The `Range` of each request for a large file's content.
    pub fn downloads(&self) -> Vec<String> {
        let heard = self.cdn.heard().into_iter().filter(|it| it.line.starts_with("GET /content/"));
        heard.map(|it| it.header("range").into()).collect()
    }
}

fn refusal(status: StatusCode, code: &'static str) -> Response {
    (status, [("x-error-code", code)], json!({ "error": code }).to_string()).into_response()
}

impl HubState {
    fn fault(&self) -> Option<HubFault> {
        *self.fault.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn api(&self, request: &Heard, before: &[Heard], cdn: &str) -> Response {
        if let Some(HubFault::Throttles(seconds)) = self.fault()
            && before.iter().all(|it| it.line != request.line)
        {
            let limit = [("ratelimit", format!(r#""api";r=0;t={seconds}"#))];
            return (StatusCode::TOO_MANY_REQUESTS, limit).into_response();
        }
        if request.line.contains("/old-name/") {
            let path = request.line.replace("GET ", "").replace("old-name", HUB_MODEL);
            return Redirect::temporary(&path).into_response();
        }
        let login = request.header("authorization");
        let is_barred =
            self.fault() == Some(HubFault::Gated) && login != format!("Bearer {HUB_TOKEN}");
        let after = |start: String| request.line.strip_prefix(&start);
        if let Some(revision) = after(format!("GET /api/models/{HUB_MODEL}/revision/")) {
            return match revision {
                "main" | "refs%2Fpr%2F1" | COMMIT => {
                    json!({ "id": HUB_MODEL, "sha": COMMIT }).to_string().into_response()
                }
                // A mirror may send no code.
                "unmirrored" => StatusCode::NOT_FOUND.into_response(),
                // As a mirror that has only `main` may.
                other if other.len() == COMMIT.len() => {
                    json!({ "sha": COMMIT }).to_string().into_response()
                }
                _ => refusal(StatusCode::NOT_FOUND, "RevisionNotFound"),
            };
        }
        if let Some(rest) =
            after(format!("GET /api/models/{HUB_MODEL}/tree/{COMMIT}?recursive=true"))
        {
            let start = rest.strip_prefix("&cursor=").and_then(|it| it.parse().ok());
            return self.page(start.unwrap_or_default(), request.header("host"), is_barred);
        }
        match after(format!("GET /{HUB_MODEL}/resolve/{COMMIT}/")) {
            // It does not say whether a model is private or missing.
            None => StatusCode::UNAUTHORIZED.into_response(),
            Some(_) if is_barred && login.is_empty() => {
                refusal(StatusCode::UNAUTHORIZED, "GatedRepo")
            }
            Some(_) if is_barred => refusal(StatusCode::FORBIDDEN, "GatedRepo"),
            Some(path) if path.ends_with(".safetensors") => {
                Redirect::temporary(&format!("http://{cdn}/signed/{path}")).into_response()
            }
            Some(path) => self.file(path, request.header("range"), None),
        }
    }

    fn page(&self, start: usize, host: &str, masks: bool) -> Response {
        let mut page = Vec::from_iter(self.tree.iter().skip(start).take(PAGE).cloned());
        for lfs in page.iter_mut().filter_map(|it| it.get_mut("lfs")).filter(|_| masks) {
            lfs["oid"] = "*".repeat(64).into();
        }
        let next = if self.fault() == Some(HubFault::Loops) { start } else { start + PAGE };
        let url = format!(
            "http://{host}/api/models/{HUB_MODEL}/tree/{COMMIT}?recursive=true&cursor={next}"
        );
        let link = (next < self.tree.len()).then(|| [("link", format!(r#"<{url}>; rel="next""#))]);
        (link, json!(page).to_string()).into_response()
    }

    fn content(&self, request: &Heard, before: &[Heard]) -> Response {
        let Some(path) = request.line.strip_prefix("GET /content/") else {
            return Redirect::temporary(&request.line.replace("GET /signed/", "/content/"))
                .into_response();
        };
        let is_first = before.iter().all(|it| it.line != request.line);
        match self.fault() {
            Some(HubFault::Cuts(after)) => self.file(path, request.header("range"), Some(after)),
            Some(HubFault::CutsAndRestarts(after)) => {
                self.file(path, "", is_first.then_some(after))
            }
            _ => self.file(path, request.header("range"), None),
        }
    }

    fn file(&self, encoded: &str, range: &str, cut: Option<u64>) -> Response {
        let path: String =
            url::form_urlencoded::parse(encoded.as_bytes()).map(|(it, _)| it).collect();
        let serve = || {
            let mut file = File::open(self.folder.join(&path))?;
            let (size, range) = (file.metadata()?.len(), range.strip_prefix("bytes="));
            let (start, last) = range.and_then(|it| it.split_once('-')).unwrap_or_default();
            let (start, last) = (start.parse().unwrap_or(0), last.parse().unwrap_or(size - 1));
            let length = last + 1 - start;
            file.seek(SeekFrom::Start(start))?;
            let corrupts = start == 0
                && matches!(self.fault(), Some(HubFault::Corrupts(name)) if name == path);
            let body = body_of(file.take(length.min(cut.unwrap_or(length))), corrupts);
            let part = range.map(|_| [("content-range", format!("bytes {start}-{last}/{size}"))]);
            let status = if part.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
            io::Result::Ok(
                (status, part, [("content-length", length.to_string())], body).into_response(),
            )
        };
        serve().unwrap_or_else(|_| refusal(StatusCode::NOT_FOUND, "EntryNotFound"))
    }
}

/// If it has less than the stated length, the server drops the connection.
fn body_of(mut content: io::Take<File>, mut corrupts: bool) -> Body {
    let chunks = std::iter::from_fn(move || {
        let mut chunk =
            vec![0; usize::try_from(content.limit().min(CHUNK)).ok().filter(|it| *it > 0)?];
        let read = content.read_exact(&mut chunk);
        chunk[0] ^= u8::from(std::mem::take(&mut corrupts));
        Some(read.map(|()| chunk))
    });
    // The pause lets the server send what it has before it finds the end.
    Body::from_stream(stream::iter(chunks).then(async |chunk| {
        tokio::task::yield_now().await;
        chunk
    }))
}
