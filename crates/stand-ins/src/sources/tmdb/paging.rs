use serde::Serialize;
use serde_json::Value;

use super::problem::Problem;
use crate::server::Call;

const PAGE_ROWS: u64 = 20;
const LAST_PAGE: u64 = 500;

#[derive(Serialize)]
pub struct Page {
    pub page: u64,
    pub results: Vec<Value>,
    /// Takes no account of the cap.
    pub total_pages: u64,
    pub total_results: u64,
}

/// How a list is cut into pages.
#[derive(Clone, Copy, Default)]
pub struct Paging {
    pub drift: bool,
    pub endless: bool,
}

impl Paging {
    pub fn requested_page(self, call: &Call) -> Result<u64, Problem> {
        let page = call.param("page").unwrap_or("1").parse::<u32>().map(u64::from);
        let within_reach = |page: &u64| *page >= 1 && (*page <= LAST_PAGE || self.endless);
        page.ok().filter(within_reach).ok_or(Problem::BAD_PAGE)
    }

    /// One page of a list of `total` rows, where `row` makes the row at a position.
    pub fn cut(self, page: u64, total: u64, row: impl Fn(u64) -> Value) -> Page {
        let step = PAGE_ROWS - u64::from(self.drift);
        let first = (page - 1) * step;
        let (end, total_pages) = if self.endless && total > 0 {
            (first + PAGE_ROWS, page + 2 * LAST_PAGE)
        } else {
            (total.min(first + PAGE_ROWS), 1 + total.saturating_sub(PAGE_ROWS).div_ceil(step))
        };
        let results = (first..end).map(|position| row(position % total)).collect();
        Page { page, results, total_pages, total_results: total }
    }
}
