//! Numbers and times as people read them.

use chrono::TimeDelta;
use greenroom_domain::time::Timestamp;

/// With its thousands marked.
pub fn number(count: u64) -> String {
    match count {
        ..1_000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1_000), count % 1_000),
    }
}

/// "1 event", "2 events".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub fn span(length: TimeDelta) -> String {
    // Another machine's clock may be a little ahead.
    match length.num_seconds().max(0) {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3_600 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h {} min", seconds / 3_600, seconds / 60 % 60),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub fn utc(time: Timestamp) -> String {
    time.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// An error's text, which has no capital and no full stop, as a sentence.
pub fn sentence(text: &str) -> String {
    let mut letters = text.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_keep_their_zeros() {
        assert_eq!([0, 999, 1_000, 12_005_040].map(number), ["0", "999", "1,000", "12,005,040"]);
    }

    #[test]
    fn a_span_changes_its_unit_as_it_grows_and_is_never_negative() {
        let spans = [-3, 59, 60, 3_725, 172_800].map(|seconds| span(TimeDelta::seconds(seconds)));
        assert_eq!(spans, ["0 s", "59 s", "1 min", "1 h 2 min", "2 days"]);
    }
}
