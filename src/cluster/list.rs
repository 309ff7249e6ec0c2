//! Lists, a page at a time.

use std::time::Instant;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::address::escape;
use super::api_error::{ApiError, CutOff};
use super::client::{CALL_TIMEOUT, Client, Detail, Request};
use crate::document::{Json, View};

const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// Stops a list whose server never stops paging.
const MAX_PAGES: usize = 100_000;
/// etcd stores at most 1.5 MiB, and JSON can take six bytes for one.
const MAX_ITEM_BYTES: u64 = 10 << 20;

/// What to list.
#[derive(Clone, Copy)]
pub struct ListQuery<'q> {
    pub path: &'q str,
    /// A label selector and a field selector. An empty one matches every object.
    pub labels: &'q str,
    pub fields: &'q str,
    pub detail: Detail,
    pub page_size: PageSize,
}

/// The most items and bytes in a page, which is held whole while its items are read.
#[derive(Clone, Copy)]
pub struct PageSize(usize, u64);

impl PageSize {
    pub const LARGE: Self = Self(500, 8 << 20);
    /// For lists of which several run at once.
    pub const SMALL: Self = Self(250, 2 << 20);
}

impl ListQuery<'_> {
    /// Gives `each` what `view` keeps of every item. They are all of one moment. With no deadline for the whole list,
    /// each page has its own.
    pub fn list(
        self,
        client: &Client,
        deadline: Option<Instant>,
        view: &View,
        mut each: impl FnMut(&Json),
    ) -> Result<(), ApiError> {
        let call = |mut request: Request| {
            request.deadline = deadline.unwrap_or(request.deadline);
            client.call(request)
        };
        self.pages(call, |item| {
            let object = view.read(item);
            each(&object.map_err(|error| ApiError::unusable(error.to_string()))?);
            Ok(())
        })
    }

    /// Gives `each` the JSON text of every item.
    pub(super) fn pages<E: From<ApiError>>(
        self,
        call: impl Fn(Request) -> Result<String, ApiError>,
        mut each: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        let PageSize(max_size, max_bytes) = self.page_size;
        let mut token = String::new();
        let mut size = max_size;
        for _ in 0..MAX_PAGES {
            let path = self.path_of_page(&token, size);
            let mut request = Request::get(&path, Instant::now() + CALL_TIMEOUT);
            request.max_reply_bytes = if size == 1 { MAX_ITEM_BYTES } else { max_bytes };
            if self.detail == Detail::Metadata {
                request.accept = METADATA_LIST;
            }
            let text = match call(request) {
                Err(error) if error.cut_off == Some(CutOff::TooLarge) && size > 1 => {
                    size = size.div_ceil(4);
                    continue;
                }
                reply => reply?,
            };
            // Taking some other reply for an empty list would wipe the cache.
            let page = match serde_json::from_str::<Page>(&text) {
                Ok(page) if page.kind.ends_with("List") => page,
                Ok(_) | Err(_) => {
                    return Err(ApiError::unusable("its reply is not a complete list").into());
                }
            };
            for item in page.items.unwrap_or_default() {
                each(item.get())?;
            }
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

    fn path_of_page(self, token: &str, size: usize) -> String {
        let mut path = format!("{}?limit={size}", self.path);
        for (name, value) in [
            ("&labelSelector=", self.labels),
            ("&fieldSelector=", self.fields),
            ("&continue=", token),
        ] {
            if !value.is_empty() {
                path.extend([name, &escape(value)]);
            }
        }
        path
    }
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
