//! Lists, a page at a time.

use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::address::escape;
use super::api_error::ApiError;
use super::client::{Client, JSON};
use crate::document::View;

const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE_SIZE: usize = 500;
const PAGE_TIMEOUT: Duration = Duration::from_secs(15);
/// Only a server that never stops paging gets here.
const MAX_PAGES: usize = 100_000;
/// A page is held whole while its items are read.
const MAX_PAGE_BYTES: u64 = 8 << 20;
/// For one page of a command's list.
const THROTTLED_TIME: Duration = Duration::from_secs(120);
const MAX_RESTARTS: usize = 3;

/// What to list.
#[derive(Clone, Copy)]
pub struct ListQuery<'q> {
    pub path: &'q str,
    /// Empty for every object.
    pub labels: &'q str,
    pub detail: Detail,
    pub temper: ListTemper,
}

/// How much of each object a list asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Metadata,
    Whole,
}

/// What to do when the API server throttles a list, or forgets where it had got to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListTemper {
    /// Fail. The items are of one moment, and the caller polls anyway.
    Snapshot,
    /// Wait, and go on from the same item, though the rest may be of a later moment.
    Persistent,
}

/// Why a list was not gone through.
pub enum ListError<E> {
    Api(ApiError),
    /// From whoever was given the items.
    Item(E),
}

impl<E> From<ApiError> for ListError<E> {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl From<ListError<serde_json::Error>> for ApiError {
    fn from(error: ListError<serde_json::Error>) -> Self {
        match error {
            ListError::Api(error) => error,
            ListError::Item(error) => Self::unusable(error.to_string()),
        }
    }
}

/// Gives `each` the JSON text of every item, once.
pub fn list<E>(
    client: &Client,
    query: ListQuery,
    mut each: impl FnMut(&str) -> Result<(), E>,
) -> Result<(), ListError<E>> {
    let (mut token, mut size, mut restarts) = (String::new(), PAGE_SIZE, 0);
    // A list is in the order of these keys. After a restart, items up to `seen` are passed over.
    let (mut last, mut seen) = (String::new(), String::new());
    for _ in 0..MAX_PAGES {
        let text = match fetch_page(client, query, &token, size) {
            Ok(text) => text,
            Err(error) if error.is_too_large && size > 1 => {
                size = size.div_ceil(4);
                continue;
            }
            Err(error)
                if error.status == Some(410)
                    && query.temper == ListTemper::Persistent
                    && restarts < MAX_RESTARTS =>
            {
                (token, seen, restarts) = (String::new(), last.clone().max(seen), restarts + 1);
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        // Taking some other reply for an empty list would wipe the cache.
        let page = serde_json::from_str::<Page>(&text)
            .ok()
            .filter(|page| page.kind.ends_with("List"));
        let page = page.ok_or_else(|| ApiError::unusable("its reply is not a complete list"))?;
        let items = page.items.unwrap_or_default();
        for item in &items {
            if seen.is_empty() || key_of(item) > seen {
                each(item.get()).map_err(ListError::Item)?;
            }
        }
        last = items.last().map_or(last, |item| key_of(item));
        token = page.metadata.next.unwrap_or_default();
        if token.is_empty() {
            return Ok(());
        }
        // One run of large objects must not make every later page small.
        if 4 * text.len() as u64 <= MAX_PAGE_BYTES {
            size = PAGE_SIZE.min(2 * size);
        }
    }
    Err(ApiError::unusable("its list does not end").into())
}

fn fetch_page(
    client: &Client,
    query: ListQuery,
    token: &str,
    size: usize,
) -> Result<String, ApiError> {
    let mut path = format!("{}?limit={size}", query.path);
    for (name, value) in [("&labelSelector=", query.labels), ("&continue=", token)] {
        if !value.is_empty() {
            path.extend([name, &escape(value)]);
        }
    }
    let accept = if query.detail == Detail::Metadata {
        METADATA_LIST
    } else {
        JSON
    };
    let started = Instant::now();
    loop {
        match client.get_text(&path, accept, MAX_PAGE_BYTES, Instant::now() + PAGE_TIMEOUT) {
            Err(error)
                if error.status == Some(429)
                    && query.temper == ListTemper::Persistent
                    && started.elapsed() < THROTTLED_TIME =>
            {
                thread::sleep(
                    error
                        .retry_after
                        .unwrap_or_default()
                        .clamp(Duration::from_secs(1), PAGE_TIMEOUT),
                );
            }
            result => return result,
        }
    }
}

fn key_of(item: &RawValue) -> String {
    let view = View::only([("namespace", View::Text), ("name", View::Text)]).under(&["metadata"]);
    let object = view.read(item.get()).unwrap_or_default();
    format!(
        "{}/{}",
        object.get("metadata").text("namespace"),
        object.get("metadata").text("name")
    )
}

/// One reply to a list, with its items still as text.
#[derive(Deserialize)]
struct Page<'t> {
    kind: String,
    #[serde(default)]
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'t RawValue>>,
}

/// Says whether another page follows.
#[derive(Default, Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}
