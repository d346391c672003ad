//! The two figures as SVG. They have a white ground, so that they read on a page of any colour.

use std::error::Error;

use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::row::{KB, Row, Source, rounded};

type Drawn<T = ()> = Result<T, Box<dyn Error>>;

const WIDTH: u32 = 880;
const BAR: u32 = 20;
const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
const GRID: RGBColor = RGBColor(0xe4, 0xe4, 0xe4);

/// Okabe and Ito's colours, which colour-blind readers can tell apart. The papers are grey.
fn colour(row: &Row) -> RGBColor {
    match row.mta {
        _ if row.source == Source::Paper => RGBColor(0x99, 0x99, 0x99),
        "jl" => RGBColor(0x00, 0x72, 0xb2),
        "jl-compact" => RGBColor(0x56, 0xb4, 0xe9),
        "jl-committed" => RGBColor(0x00, 0x9e, 0x73),
        "paillier" => RGBColor(0xd5, 0x5e, 0x00),
        "ot" => RGBColor(0xe6, 0x9f, 0x00),
        "cl" => RGBColor(0xcc, 0x79, 0xa7),
        _ => INK,
    }
}

fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

fn draw(height: u32, fill: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Drawn) -> Drawn<String> {
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        page.fill(&WHITE)?;
        fill(&page)?;
        page.present()?;
    }
    Ok(svg)
}

/// Figure 4: for each level, a bar of bytes and a bar of time for each row.
pub fn bars(rows: &[Row]) -> Drawn<String> {
    let levels: Vec<_> = rows.chunk_by(|a, b| a.level == b.level).collect();
    let height = |rows: &[Row]| BAR * (rows.len() as u32 + 3);
    draw(levels.iter().map(|rows| height(rows)).sum::<u32>() + BAR, |page| {
        let mut rest = page.clone();
        for rows in &levels {
            let (band, below) = rest.split_vertically(height(rows));
            bar_band(&band, rows)?;
            rest = below;
        }
        let note = "Grey bars are the paper's, on its authors' laptop. jl-printed is unsafe.";
        Ok(rest.draw_text(note, &font(15), (230, 0))?)
    })
}

fn bar_band(band: &DrawingArea<SVGBackend, Shift>, rows: &[Row]) -> Drawn {
    const LONGEST: f64 = 250.0;
    let middle = |line: usize| BAR as i32 * (line as i32 + 2) + BAR as i32 / 2;
    let text = |side| font(16).pos(Pos::new(side, VPos::Center));
    for (line, row) in rows.iter().enumerate() {
        let batch = row.batch.filter(|&batch| batch > 1).map(|l| format!(", batch of {l}"));
        let label = row.label() + &batch.unwrap_or_default();
        band.draw_text(&label, &text(HPos::Right), (220, middle(line)))?;
    }
    let sizes: Vec<_> = rows.iter().map(|row| row.bytes / KB).collect();
    let times: Vec<_> = rows.iter().map(|row| row.cpu_ms.unwrap_or(0.0)).collect();
    for (left, unit, values) in [(230, "KB", sizes), (555, "CPU ms", times)] {
        let title = format!("{unit} for one MtA, λ = {}", rows[0].level);
        band.draw_text(&title, &font(19), (left, 12))?;
        let scale = LONGEST / values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        for (line, (row, value)) in rows.iter().zip(values).enumerate() {
            let (right, y) = (left + (value * scale).ceil() as i32, middle(line));
            band.draw(&Rectangle::new([(left, y - 7), (right, y + 7)], colour(row).filled()))?;
            band.draw_text(&rounded(value), &text(HPos::Left), (right + 6, y))?;
        }
    }
    Ok(())
}

/// Figure 1: a line of time against signers for each MtA.
pub fn lines(rows: &[Row]) -> Drawn<String> {
    let point = |row: &Row| (row.signers.unwrap_or(0), row.cpu_ms.unwrap_or(0.0));
    let (most, slowest) =
        rows.iter().map(point).fold((0, 0.0), |(x, y), (q, ms)| (q.max(x), ms.max(y)));
    draw(480, |page| {
        let mut chart = ChartBuilder::on(page)
            .caption("GG18: one signer's time for a signature", font(21))
            .margin(14)
            .x_label_area_size(44)
            .y_label_area_size(64)
            .build_cartesian_2d(1..most + 1, 0.0..slowest * 1.3)?;
        chart
            .configure_mesh()
            // On an axis of integers, plotters never finishes looking for zero lines.
            .x_max_light_lines(1)
            .y_max_light_lines(0)
            .bold_line_style(GRID)
            .label_style(font(16))
            .y_label_formatter(&|ms| format!("{ms:.0}"))
            .x_desc("signers")
            .y_desc("CPU ms")
            .draw()?;
        for series in rows.chunk_by(Row::same_series) {
            let colour = colour(&series[0]);
            let caveat = if series[0].source == Source::Paper { ", no range proofs" } else { "" };
            chart
                .draw_series(LineSeries::new(series.iter().map(point), colour.stroke_width(2)))?
                .label(series[0].label() + caveat)
                .legend(move |(x, y)| {
                    PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(3))
                });
            chart.draw_series(
                series.iter().map(|row| Circle::new(point(row), 4, colour.filled())),
            )?;
        }
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::UpperMiddle).label_font(font(16));
        Ok(legend.background_style(WHITE.mix(0.8)).draw()?)
    })
}
