//! What one request may ask of a node.

use std::time::Duration;

use crate::error::{ApiError, Result};

pub const MAX_BODY_BYTES: usize = 4 << 20;
/// How long a connection may take to bring a request's headers, or stay idle.
pub const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
pub const BODY_TIMEOUT: Duration = Duration::from_secs(60);
pub const MAX_PAGE_ITEMS: usize = 10_000;
pub const DEFAULT_PAGE_ITEMS: usize = 100;
/// Editor requests and topic reads that run at once.
pub const MAX_JOBS_RUNNING: usize = 8;
/// Those, with the ones that wait for a turn.
pub const MAX_JOBS_ADMITTED: usize = 64;

pub fn page_size(limit: Option<usize>) -> Result<usize> {
    match limit.unwrap_or(DEFAULT_PAGE_ITEMS) {
        limit @ 1..=MAX_PAGE_ITEMS => Ok(limit),
        _ => Err(ApiError::bad_request(format!("`limit` is from 1 to {MAX_PAGE_ITEMS}; follow `next` for more"))),
    }
}
