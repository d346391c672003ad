//! CPU against bytes, with a panel for each number of signers. The ground is white, so that the
//! plot reads on a page of any colour.

use std::ops::Range;

use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use crate::{
    Entry, Field, Kind, Result, Trace,
    labels::{self, Area, GAPS, MARKER, Place},
};

type Page<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const SIZE: (u32, u32) = (900, 540);
const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
const GRID: RGBColor = RGBColor(0xe4, 0xe4, 0xe4);
const OURS: RGBColor = RGBColor(0x00, 0x62, 0xa3);
const CASCADE: RGBColor = RGBColor(0x00, 0x7a, 0x4d);
const RIVAL: RGBColor = RGBColor(0xc4, 0x4e, 0x00);
const Y_AXIS: u32 = 56;

pub fn svg(field: &Field) -> Result<String> {
    let mut svg = String::new();
    draw(&SVGBackend::with_string(&mut svg, SIZE).into_drawing_area(), field)?;
    Ok(svg)
}

fn draw(page: &Page, field: &Field) -> Result {
    page.fill(&WHITE)?;
    let title =
        "One secp256k1 signature, summed over all signers. Lower and further left is better.";
    page.draw_text(title, &font(20, &INK, HPos::Left), (64, 20))?;
    for (x, kind, name) in [
        (69, Kind::Auto, "Quorate, by MtA (cl is not constant-time)"),
        (380, Kind::Cascade, "Quorate's cascade (no outside review)"),
        (680, Kind::Rival, "other libraries"),
    ] {
        mark(page, (x, 46), kind)?;
        page.draw_text(name, &font(16, colour(kind), HPos::Left), (x + 10, 46))?;
    }

    let heats = field.heats();
    let width = (SIZE.0 - Y_AXIS - 8) / heats.len() as u32;
    let mut rest = page.margin(62, 6, 8, 0);
    for (index, heat) in heats.iter().enumerate() {
        let y_axis = if index == 0 { Y_AXIS } else { 0 };
        let (area, right) = rest.split_horizontally(width + y_axis);
        panel(page, &area, field, heat, y_axis)?;
        rest = right;
    }
    Ok(page.present()?)
}

fn panel(page: &Page, area: &Page, field: &Field, heat: &[Entry], y_axis: u32) -> Result {
    let mut chart = ChartBuilder::on(area)
        .margin_top(24)
        .margin_right(14)
        .x_label_area_size(40)
        .y_label_area_size(y_axis)
        .build_cartesian_2d(
            span(field, Trace::bytes).log_scale(),
            span(field, Trace::cpu).log_scale(),
        )?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .label_style(("sans-serif", 15).into_font().color(&INK))
        .x_label_formatter(&|&bytes| match bytes < 999e3 {
            true => format!("{:.0} kB", bytes / 1e3),
            false => format!("{:.0} MB", bytes / 1e6),
        })
        .y_label_formatter(&|e| format!("{}", (e * 1e4).round() / 1e4))
        .x_desc("bytes sent")
        .y_desc(format!("CPU, in E (one GMP exponentiation: {:.0} ms)", field.e_ms))
        .draw()?;

    let (across, down) = chart.plotting_area().get_pixel_range();
    let frame = Area { left: across.start, top: down.start, right: across.end, bottom: down.end };
    page.draw(&Rectangle::new(
        [(frame.left, frame.top), (frame.right, frame.bottom)],
        INK.mix(0.4),
    ))?;
    let title = format!("{} signers", heat[0].signers);
    page.draw_text(
        &title,
        &font(18, &INK, HPos::Center),
        ((frame.left + frame.right) / 2, frame.top - 12),
    )?;

    let pixel = |entry: &Entry| chart.backend_coord(&(entry.trace.bytes(), entry.trace.cpu()));
    let points: Vec<_> = heat.iter().map(|entry| (pixel(entry), entry.name.len())).collect();
    let places = labels::place(&points, frame).ok_or("the plot has no room for its labels")?;
    for ((entry, (point, _)), place) in heat.iter().zip(points).zip(places) {
        mark(page, point, entry.kind)?;
        label(page, entry, point, place)?;
    }
    Ok(())
}

/// One scale for all panels, with room on both sides.
fn span(field: &Field, figure: fn(&Trace) -> f64) -> Range<f64> {
    let values = || field.entries.iter().map(|entry| figure(&entry.trace));
    values().fold(f64::MAX, f64::min) / 2.5..values().fold(0.0, f64::max) * 1.8
}

fn mark(page: &Page, (x, y): (i32, i32), kind: Kind) -> Result {
    let (style, square) = (colour(kind).filled(), Area::around((x, y)));
    Ok(match kind {
        Kind::Auto => page.draw(&Circle::new((x, y), MARKER, style)),
        Kind::Cascade => page.draw(&TriangleMarker::new((x, y), MARKER + 1, style)),
        Kind::Rival => page.draw(&Rectangle::new(
            [(square.left, square.top), (square.right, square.bottom)],
            style,
        )),
    }?)
}

fn label(page: &Page, entry: &Entry, (x, y): (i32, i32), place: Place) -> Result {
    let (Area { left, top, right, bottom }, colour) = (place.area, colour(entry.kind));
    if place.gap > GAPS[0] {
        let end = (x.clamp(left - 1, right + 1), y.clamp(top, bottom));
        page.draw(&PathElement::new([(x, y), end], colour.mix(0.6)))?;
    }
    // The text is narrower than its area, so it keeps to the side nearest its point.
    let (side, anchor) = match place.direction.0 {
        1 => (HPos::Left, left),
        -1 => (HPos::Right, right),
        _ => (HPos::Center, (left + right) / 2),
    };
    Ok(page.draw_text(&entry.name, &font(15, colour, side), (anchor, (top + bottom) / 2))?)
}

fn colour(kind: Kind) -> &'static RGBColor {
    match kind {
        Kind::Auto => &OURS,
        Kind::Cascade => &CASCADE,
        Kind::Rival => &RIVAL,
    }
}

fn font(size: u32, colour: &RGBColor, side: HPos) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(colour).pos(Pos::new(side, VPos::Center))
}
