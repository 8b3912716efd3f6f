use axum::{http::StatusCode, response::Response};

use crate::server::reply;

#[derive(Clone, Copy)]
pub enum Shape {
    Poster,
    Wide,
}

/// A moon over hills, in colours that follow from `seed`. The caption is the stand-in's own text.
pub fn picture(seed: &str, shape: Shape, caption: &[String]) -> Response {
    let seed = seed.bytes().fold(0_u64, |sum, byte| sum.wrapping_mul(131) ^ u64::from(byte));
    let mut dice = fastrand::Rng::with_seed(seed);
    let (width, height) = match shape {
        Shape::Poster => (200, 300),
        Shape::Wide => (320, 180),
    };
    let (hue, moon_x, moon_y) = (dice.u32(..360), dice.u32(50..width - 50), height / 3);
    let (ridge, peak, middle) = (height * 3 / 5, height * dice.u32(35..70) / 100, width / 2);
    let lines: String = (caption.iter().zip((ridge + 30..).step_by(22)))
        .map(|(line, y)| format!(r#"<text x="{middle}" y="{y}">{line}</text>"#))
        .collect();
    let svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">
<rect width="{width}" height="{height}" fill="hsl({hue} 45% 42%)"/>
<circle cx="{moon_x}" cy="{moon_y}" r="34" fill="hsl({moon_hue} 85% 80%)"/>
<path d="M0 {ridge}Q{middle} {peak} {width} {ridge}V{height}H0z" fill="hsl({hue} 50% 16%)"/>
<g fill="white" font-family="Georgia,serif" font-size="18" text-anchor="middle">{lines}</g>
</svg>"#,
        moon_hue = hue + 50,
    );
    let response = reply::typed(StatusCode::OK, "image/svg+xml", svg);
    reply::with_header(response, "cache-control", "public, max-age=3600")
}
