//! The limits on text, in characters, and the checks that apply them.

use crate::Invalid;

pub const MAX_TITLE: usize = 255;
pub const MAX_DESCRIPTION: usize = 2_000;
pub const MAX_URL: usize = 2_048;
pub const MAX_TAG: usize = 50;
pub const MAX_EXTERNAL_ID: usize = 100;
pub const MAX_EVENT_TYPE: usize = 100;
pub const MAX_ID: usize = 255;

/// Whether it shows nothing: it has only space, control characters and marks of no width.
pub fn is_blank(text: &str) -> bool {
    let has_no_width = |c| matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
    text.chars().all(|c| c.is_whitespace() || c.is_control() || has_no_width(c))
}

pub fn check_length(field: &str, text: &str, max: usize) -> Result<(), Invalid> {
    if cut(text, max).len() < text.len() {
        return Err(Invalid::new(field, format!("must be at most {max} characters")));
    }
    Ok(())
}

pub fn check_required(field: &str, text: &str, max: usize) -> Result<(), Invalid> {
    if is_blank(text) {
        return Err(Invalid::new(field, "must not be blank"));
    }
    check_length(field, text, max)
}

pub fn check_url(field: &str, text: &str) -> Result<(), Invalid> {
    check_length(field, text, MAX_URL)?;
    if !is_web_url(text) {
        return Err(Invalid::new(field, "must be an http or https URL"));
    }
    Ok(())
}

pub fn is_web_url(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

/// The first `max` characters.
pub fn cut(text: &str, max: usize) -> &str {
    if text.len() <= max {
        return text;
    }
    text.char_indices().nth(max).map_or(text, |(end, _)| &text[..end])
}

/// Outside text as one short line, with nothing in it that a terminal would obey.
pub fn one_line(text: &str, max: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).take(max).collect::<Vec<_>>().join(" ");
    cut(&line, max).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_count_characters_and_not_bytes() {
        assert_eq!(check_required("title", &"한".repeat(255), MAX_TITLE), Ok(()));
        let error = check_required("title", &"한".repeat(256), MAX_TITLE).unwrap_err();
        assert_eq!(error.to_string(), "title must be at most 255 characters");
    }

    #[test]
    fn any_kind_of_space_is_blank() {
        assert!(check_required("title", " \t\u{3000}\u{200b}\0\n", MAX_TITLE).is_err());
    }

    #[test]
    fn only_web_urls_pass() {
        assert_eq!(check_url("audio_url", "https://example.com/등대.mp3"), Ok(()));
        assert!(check_url("audio_url", "javascript:alert(1)").is_err());
    }

    #[test]
    fn one_line_drops_control_characters() {
        assert_eq!(one_line("a\r\n\u{1b}[2J  b c", 7), "a [2J b");
    }
}
