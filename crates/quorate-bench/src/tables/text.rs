//! Each part as a Markdown table, padded so that it also reads well in a terminal.

use super::{
    Parameters, Part, Table,
    row::{KB, Row, Source, rounded},
};

const ABSENT: &str = "–";

/// The sizes, and then each table under its heading.
pub fn markdown(parameters: &[Parameters], tables: &[Table]) -> String {
    [sizes(parameters)].into_iter().chain(tables.iter().map(section)).collect()
}

fn sizes(parameters: &[Parameters]) -> String {
    let header = ["λ", "sizes", "N", "k", "t", "s"].map(String::from).to_vec();
    let line = |&Parameters { level, sizes, n, k, t, s }: &Parameters| {
        let bits = [n, k, t, s].map(|bits| bits.to_string());
        [level.to_string(), sizes.into()].into_iter().chain(bits).collect()
    };
    let lines: Vec<_> = [header].into_iter().chain(parameters.iter().map(line)).collect();
    format!("## Parameters: Joye-Libert's sizes, in bits\n\n{}", table(&lines, 2))
}

fn section(Table { part, rows }: &Table) -> String {
    let title = match part {
        Part::Table4 => "Table 4: a batch of l MtAs, over both parties",
        Part::Table5 => "Table 5: set-up, over both parties",
        Part::Table6 => "Table 6: a batch of l two-signer signatures, over both signers",
        Part::Figure4 => "Figure 4: one MtA of a batch of l, and Paillier's cost divided by it",
        Part::Figure1 => "Figure 1: GG18 with q signers, for each signer, sent and received",
    };
    let mut text = format!("\n## {title}\n");
    for rows in rows.chunk_by(|a, b| a.level == b.level) {
        let lines = match part {
            Part::Table4 | Part::Table6 => by_count(rows, "l"),
            Part::Table5 => set_up(rows),
            Part::Figure4 => against_paillier(rows),
            Part::Figure1 => by_count(rows, "q"),
        };
        text += &format!("\n{}", table(&lines, 1));
    }
    text
}

/// A line for each series, with its KB and then its times under each count.
fn by_count(rows: &[Row], symbol: &str) -> Vec<Vec<String>> {
    let mut counts: Vec<_> = rows.iter().filter_map(Row::count).collect();
    counts.sort_unstable();
    counts.dedup();
    let heads = |unit| counts.iter().map(move |count| format!("{unit}, {symbol} = {count}"));
    let mut lines =
        vec![[corner(rows)].into_iter().chain(heads("KB")).chain(heads("ms")).collect()];
    for series in rows.chunk_by(Row::same_series) {
        let cells = |figure: fn(&Row) -> Option<f64>| {
            let at = move |&count| series.iter().find(|row| row.count() == Some(count));
            counts.iter().map(at).map(move |row| cell(row.and_then(figure)))
        };
        let figures = cells(|row| Some(row.bytes / KB)).chain(cells(|row| row.cpu_ms));
        lines.push([label(&series[0])].into_iter().chain(figures).collect());
    }
    lines
}

fn set_up(rows: &[Row]) -> Vec<Vec<String>> {
    let header = vec![corner(rows), "KB".into(), "pairing, ms".into(), "one key, ms".into()];
    let line =
        |row: &Row| vec![label(row), rounded(row.bytes / KB), cell(row.cpu_ms), cell(row.key_ms)];
    [header].into_iter().chain(rows.iter().map(line)).collect()
}

/// The paper's rows are set against the paper's Paillier, and ours against ours.
fn against_paillier(rows: &[Row]) -> Vec<Vec<String>> {
    let heads = ["l", "KB", "ms", "times smaller", "times faster"].map(String::from);
    let line = |row: &Row| {
        let is_paillier = |other: &&Row| other.mta.eq_ignore_ascii_case("paillier");
        let paillier = rows.iter().filter(is_paillier).find(|other| other.source == row.source);
        vec![
            label(row),
            row.batch.unwrap_or(1).to_string(),
            rounded(row.bytes / KB),
            cell(row.cpu_ms),
            cell(paillier.map(|paillier| paillier.bytes / row.bytes)),
            cell(paillier.and_then(|paillier| Some(paillier.cpu_ms? / row.cpu_ms?))),
        ]
    };
    let header = [corner(rows)].into_iter().chain(heads).collect();
    [header].into_iter().chain(rows.iter().map(line)).collect()
}

fn corner(rows: &[Row]) -> String {
    format!("λ = {}", rows[0].level)
}

fn label(row: &Row) -> String {
    let label = match row.protocol {
        Some(protocol) => format!("{protocol}, {}", row.label()),
        None => row.label(),
    };
    if row.source == Source::Paper { format!("*{label}*") } else { label }
}

fn cell(value: Option<f64>) -> String {
    value.map_or(ABSENT.into(), rounded)
}

/// The first line is the header. Columns after the first `labels` are numbers.
fn table(lines: &[Vec<String>], labels: usize) -> String {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> = (0..lines[0].len()).map(|c| width(c).unwrap_or(0).max(3)).collect();
    let rule = |(column, &width): (usize, &usize)| {
        "-".repeat(width - 1) + if column < labels { "-" } else { ":" }
    };
    let rule: Vec<_> = widths.iter().enumerate().map(rule).collect();
    let join = |line: &Vec<String>| {
        let pad = |(column, (cell, &width)): (usize, (&String, &usize))| match column < labels {
            true => format!("| {cell:<width$} "),
            false => format!("| {cell:>width$} "),
        };
        line.iter().zip(&widths).enumerate().map(pad).collect::<String>() + "|\n"
    };
    [&lines[0], &rule].into_iter().chain(&lines[1..]).map(join).collect()
}
