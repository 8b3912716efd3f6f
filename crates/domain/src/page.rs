use std::str::FromStr;

use serde::Serialize;

use crate::Invalid;

/// Which part of a list to read. Cursors name the last key seen, so every page costs the same.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PageRequest<Key> {
    pub limit: usize,
    pub after: Option<Key>,
}

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 500;

impl<Key: FromStr> PageRequest<Key> {
    pub fn parse(limit: Option<usize>, cursor: Option<&str>) -> Result<Self, Invalid> {
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(Invalid::new("limit", format!("must be from 1 to {MAX_LIMIT}")));
        }
        let after = cursor
            .filter(|cursor| !cursor.is_empty())
            .map(str::parse)
            .transpose()
            .map_err(|_| Invalid::new("cursor", "must be a next_cursor of this list"))?;
        Ok(Self { limit, after })
    }
}

impl<Key> PageRequest<Key> {
    pub fn first(limit: usize) -> Self {
        Self { limit, after: None }
    }

    /// How many rows to read: the one past the limit shows that another page follows.
    pub fn rows_to_read(&self) -> u64 {
        self.limit as u64 + 1
    }
}

impl<Key: ToString> PageRequest<Key> {
    pub fn page<T>(&self, mut items: Vec<T>, key: impl Fn(&T) -> Key) -> Page<T> {
        let more = items.len() > self.limit;
        items.truncate(self.limit);
        let next_cursor = items.last().filter(|_| more).map(|last| key(last).to_string());
        Page { items, next_cursor }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` to read on. Null on the last page.
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    pub fn whole(items: Vec<T>) -> Self {
        Self { items, next_cursor: None }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_page_with_more_behind_it_has_a_cursor() {
        let request = PageRequest::<i64>::first(2);
        assert_eq!(request.page(vec![1, 2], |n| *n), Page::whole(vec![1, 2]));
        let page = request.page(vec![1, 2, 3], |n| *n);
        assert_eq!((page.items, page.next_cursor), (vec![1, 2], Some("2".into())));
    }

    #[test]
    fn a_bad_limit_or_cursor_is_named() {
        let field = |limit, cursor| PageRequest::<i64>::parse(limit, cursor).unwrap_err().field;
        assert_eq!(field(Some(0), None), "limit");
        assert_eq!(field(Some(501), None), "limit");
        assert_eq!(field(Some(500), Some("x")), "cursor");
    }
}
