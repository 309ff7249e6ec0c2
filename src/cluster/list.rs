//! Lists, a page at a time.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::address::escape;
use super::api_error::{ApiError, CutOff};
use super::client::{Client, Detail, JSON};
use crate::document::View;

const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE_SIZE: usize = 500;
const PAGE_TIMEOUT: Duration = Duration::from_secs(15);
/// Stops a list whose server never stops paging.
const MAX_PAGES: usize = 100_000;
/// A page is held whole while its items are read.
const MAX_PAGE_BYTES: u64 = 8 << 20;
/// Items and bytes, in a page of a bounded list.
const SMALL_PAGE: (usize, u64) = (250, 2 << 20);
/// etcd stores at most 1.5 MiB, and JSON can take six bytes for one.
const MAX_ITEM_BYTES: u64 = 10 << 20;
const MAX_RESTARTS: usize = 3;

/// What to list.
#[derive(Clone, Copy)]
pub struct ListQuery<'q> {
    pub path: &'q str,
    /// A label selector and a field selector. An empty one matches every object.
    pub labels: &'q str,
    pub fields: &'q str,
    pub detail: Detail,
    pub retry: ListRetry,
}

/// What to do when the API server throttles a list, or forgets where it had got to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListRetry {
    /// Fail. The items are of one moment, and the caller polls anyway.
    Never,
    /// The same in small pages, since several such lists run at once, and by this deadline.
    Bounded(Instant),
    /// Retry, and go on from the same item, though the rest may be of a later moment.
    #[cfg(feature = "commands")]
    Persistent,
}

impl ListRetry {
    /// The most items and bytes in a page.
    fn page_limits(self) -> (usize, u64) {
        match self {
            Self::Never => (PAGE_SIZE, MAX_PAGE_BYTES),
            #[cfg(feature = "commands")]
            Self::Persistent => (PAGE_SIZE, MAX_PAGE_BYTES),
            Self::Bounded(_) => SMALL_PAGE,
        }
    }
}

/// Why a list was not gone through.
pub enum ListError<E> {
    Api(ApiError),
    /// The caller's function failed on an item.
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
    let (max_size, max_bytes) = query.retry.page_limits();
    let mut token = String::new();
    let mut size = max_size;
    let mut restarts = 0;
    // A list is in the order of these keys. After a restart, items up to `seen` are passed over.
    let mut last = String::new();
    let mut seen = String::new();
    for _ in 0..MAX_PAGES {
        let text = match fetch_page(client, query, &token, size) {
            Ok(text) => text,
            Err(error) if error.cut_off == Some(CutOff::TooLarge) && size > 1 => {
                size = size.div_ceil(4);
                continue;
            }
            Err(error)
                if error.status == Some(410)
                    && !matches!(query.retry, ListRetry::Never | ListRetry::Bounded(_))
                    && restarts < MAX_RESTARTS =>
            {
                (token, seen, restarts) = (String::new(), last.clone().max(seen), restarts + 1);
                continue;
            }
            // A caller may do without a list that is forbidden or not served, but never without half of one.
            Err(error) if !last.is_empty() && matches!(error.status, Some(403 | 404)) => {
                return Err(ApiError::unusable(format!("its list broke off, as {error}")).into());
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
        if 4 * text.len() as u64 <= max_bytes {
            size = max_size.min(2 * size);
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
    for (name, value) in [
        ("&labelSelector=", query.labels),
        ("&fieldSelector=", query.fields),
        ("&continue=", token),
    ] {
        if !value.is_empty() {
            path.extend([name, &escape(value)]);
        }
    }
    let accept = if query.detail == Detail::Metadata {
        METADATA_LIST
    } else {
        JSON
    };
    let max_bytes = if size == 1 {
        MAX_ITEM_BYTES
    } else {
        query.retry.page_limits().1
    };
    let deadline = match query.retry {
        #[cfg(feature = "commands")]
        ListRetry::Persistent => return client.read_as(&path, accept, max_bytes),
        ListRetry::Never => Instant::now() + PAGE_TIMEOUT,
        ListRetry::Bounded(deadline) => deadline,
    };
    client.get_text(&path, accept, max_bytes, deadline)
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
