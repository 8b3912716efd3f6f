//! Plots as inline SVG. They stretch to any width, so their labels are HTML beside them.

use greenroom_domain::delivery::{Trend, TrendPoint};
use maud::{Markup, html};

use super::pulse::{Pulse, Reading};
use crate::console::words::number;

#[derive(Clone, Copy)]
pub struct Range {
    pub name: &'static str,
    pub label: &'static str,
    pub step_minutes: u32,
    pub steps: u32,
}

impl Range {
    pub const QUARTER: Self = Self { name: "quarter", label: "15 min", step_minutes: 1, steps: 15 };
    pub const HOUR: Self = Self { name: "hour", label: "1 hour", step_minutes: 1, steps: 60 };
    const DAY: Self = Self { name: "day", label: "24 hours", step_minutes: 30, steps: 48 };
    pub const ALL: [Self; 3] = [Self::QUARTER, Self::HOUR, Self::DAY];
}

/// Every plot is drawn in a square of this side.
const SIDE: f64 = 100.0;

/// The last point is `pending`, the live figure, which counts events that are not yet routed too.
pub fn backlog(trend: &Trend, pending: u64, range: Range) -> Markup {
    let mut values: Vec<_> = trend.points.iter().map(|point| point.backlog).collect();
    values.pop();
    values.push(pending);
    let peak = values.iter().copied().max().unwrap_or_default();
    let (top, step) = (round_up(peak), SIDE / f64::from(range.steps - 1));
    let points = (0..).zip(&values).map(|(at, value)| (f64::from(at) * step, height(*value, top)));
    let caption = html! { span { "Backlog" } span { "peak " b { (number(peak)) } } };
    let tips = trend.points.iter().zip(&values);
    let tips = tips.map(|(point, value)| tip(point, &format!("{} waiting", number(*value))));
    figure(caption, top, range, area(points), tips)
}

pub fn outcomes(trend: &Trend, range: Range) -> Markup {
    let points = || trend.points.iter();
    let top = round_up(points().map(|point| point.delivered + point.failed).max().unwrap_or(0));
    let step = SIDE / f64::from(range.steps);
    let (mut delivered, mut failed) = (String::new(), String::new());
    for (at, point) in (0..).zip(points()) {
        let (left, width) = ((f64::from(at) + 0.15) * step, step * 0.7);
        let bar =
            |foot: f64, rise: f64| format!("M{left:.2} {foot:.1}v-{rise:.1}h{width:.2}v{rise:.1}z");
        // Failures stand on the axis, where even a few can be seen.
        let (bad, good) = (height(point.failed, top), height(point.delivered, top));
        failed += &bar(SIDE, bad);
        delivered += &bar(SIDE - bad, good);
    }
    let total = |of: fn(&TrendPoint) -> u64| number(points().map(of).sum());
    let caption = html! {
        span.key.good { b { (total(|point| point.delivered)) } " delivered" }
        span.key.bad { b { (total(|point| point.failed)) } " failed" }
    };
    let bars = html! { path.bars.good d=(delivered) {} path.bars.bad d=(failed) {} };
    let tips = points().map(|point| {
        tip(
            point,
            &format!("{} delivered, {} failed", number(point.delivered), number(point.failed)),
        )
    });
    figure(caption, top, range, bars, tips)
}

/// The last moments of a backlog, beside its figure.
pub fn spark(readings: &[Reading]) -> Markup {
    let peak = readings.iter().map(|reading| reading.backlog).max().unwrap_or_default();
    let ([_, .., latest], 1..) = (readings, peak) else { return html! {} };
    let point = |reading: &Reading| {
        let age = (latest.at - reading.at).as_seconds_f64() / Pulse::WINDOW.as_seconds_f64();
        (SIDE * (1.0 - age), height(reading.backlog, round_up(peak)))
    };
    html! {
        svg.spark viewBox="0 0 100 100" preserveAspectRatio="none" role="img" {
            title { "The last " (Pulse::WINDOW.num_seconds()) " seconds: peak " (number(peak)) }
            (area(readings.iter().map(point)))
        }
    }
}

fn figure(
    caption: Markup,
    top: u64,
    range: Range,
    shapes: Markup,
    tips: impl Iterator<Item = String>,
) -> Markup {
    let step = SIDE / f64::from(range.steps);
    html! {
        figure.plot {
            figcaption { (caption) }
            span.top aria-hidden="true" { (number(top)) }
            svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true" {
                path.grid d="M0 0H100M0 50H100M0 100H100" {}
                (shapes)
                @for (at, tip) in (0..).zip(tips) {
                    rect x=(format!("{:.2}", f64::from(at) * step)) width=(format!("{step:.2}")) height=(SIDE) {
                        title { (tip) }
                    }
                }
            }
            .axis { span { (range.label) " ago" } span { "now" } }
        }
    }
}

fn tip(point: &TrendPoint, figures: &str) -> String {
    format!("{}: {figures}", point.at.format("%H:%M UTC"))
}

/// A line through points given as left and height, filled down to the axis.
fn area(points: impl Iterator<Item = (f64, f64)>) -> Markup {
    let points: Vec<_> = points.collect();
    let left = points.first().map_or(0.0, |(left, _)| *left);
    let line: String =
        points.iter().map(|(x, rise)| format!("{x:.1},{:.1} ", SIDE - rise)).collect();
    html! {
        polygon.area points={ (line) "100,100 " (format!("{left:.1}")) ",100" } {}
        polyline.line points=(line) {}
    }
}

/// Anything above zero is tall enough to see.
fn height(value: u64, top: u64) -> f64 {
    if value == 0 { 0.0 } else { (SIDE * value as f64 / top as f64).max(2.5) }
}

/// The top of an axis: a round number, and 10 at least, so that one event makes no mountain.
fn round_up(peak: u64) -> u64 {
    let peak = peak.max(10);
    peak.next_multiple_of(10_u64.pow(peak.ilog10()) / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_ends_at_a_round_number_that_holds_the_peak() {
        assert_eq!([0, 10, 11, 730, 1_000_001].map(round_up), [10, 10, 15, 750, 1_500_000]);
    }
}
