use chrono::SecondsFormat;
use comfy_table::{Table, presets};
use greenroom_adapters::program::print;
use greenroom_domain::{text, time::Timestamp};
use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` as JSON, or else what `for_people` makes of it.
    pub fn show<T: Serialize>(
        self,
        value: &T,
        for_people: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<()> {
        print(if self.json { serde_json::to_string_pretty(value)? } else { for_people(value) });
        Ok(())
    }
}

/// Cells hold users' and vendors' text, so each is cut to one line that a terminal only prints.
pub fn table<const WIDTH: usize>(
    header: [&str; WIDTH],
    rows: impl IntoIterator<Item = [String; WIDTH]>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| text::one_line(&cell, 100))));
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt()
}

pub fn time(at: Option<Timestamp>) -> String {
    at.map_or("-".into(), |at| at.to_rfc3339_opts(SecondsFormat::Secs, true))
}

/// The line under a table that has more pages.
pub fn more(next_cursor: Option<&String>) -> String {
    next_cursor.map_or_default(|cursor| format!("\nThere are more: add --cursor {cursor}"))
}
