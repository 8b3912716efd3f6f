//! The small parts that pages share. Maud escapes whatever is put into them.

use std::fmt::Display;

use greenroom_domain::time::{self, Timestamp};
use maud::{Markup, Render, html};

use super::words::{sentence, span, utc};

/// A status colour. It always comes with words.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Busy,
    Warn,
    Bad,
    Idle,
}

impl Render for Tone {
    fn render_to(&self, class: &mut String) {
        class.push_str(match self {
            Self::Good => "good",
            Self::Busy => "busy",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Idle => "idle",
        });
    }
}

pub fn pill(tone: Tone, status: &str) -> Markup {
    html! { span class={ "pill " (tone) } { (status.replace('_', " ")) } }
}

pub fn heading(title: &str, about: &str, beside: Markup) -> Markup {
    html! { header.heading { div { h1 { (title) } p.quiet { (about) } } (beside) } }
}

pub fn empty(title: &str, hint: impl Render) -> Markup {
    html! { .empty { strong { (title) } p.quiet { (hint) } } }
}

pub fn complaint(detail: &str) -> Markup {
    html! { p.callout.bad role="alert" { (sentence(detail)) } }
}

/// One entry of a `dl`.
pub fn fact(name: &str, value: impl Render) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

pub fn ago(then: Timestamp) -> Markup {
    html! { time datetime=(then.to_rfc3339()) title=(utc(then)) { (span(time::now() - then)) " ago" } }
}

pub fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// A form that is one button.
pub fn action(url: &str, class: &str, label: &str, fields: &[(&str, &str)]) -> Markup {
    html! {
        form method="post" action=(url) {
            @for (name, value) in fields { (hidden(name, value)) }
            button class=(class) { (label) }
        }
    }
}

/// A drop-down list whose first entry, `any`, chooses nothing.
pub fn choice<Value: Display>(
    name: &str,
    any: &str,
    options: impl IntoIterator<Item = (Value, impl Render)>,
    chosen: Option<&str>,
) -> Markup {
    html! {
        select name=(name) aria-label=(name) {
            option value="" { (any) }
            @for (value, label) in options {
                @let value = value.to_string();
                option value=(value) selected[chosen == Some(&*value)] { (label) }
            }
        }
    }
}

/// `rows` are `tr` elements. A table that is wider than a phone scrolls by itself.
pub fn table(columns: &[&str], rows: Markup) -> Markup {
    html! {
        .card.scroll tabindex="0" {
            table {
                thead { tr { @for column in columns { th scope="col" { (column) } } } }
                tbody { (rows) }
            }
        }
    }
}
