//! What the benchmarks' measurements become: Markdown tables, a plot, and rewritten pages.

#![forbid(unsafe_code)]

pub mod blocks;
mod labels;
pub mod latency;
pub mod plot;
pub mod tables;
mod trace;

use serde::{Deserialize, Serialize};

pub use trace::{Step, Trace};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One signature by every contender, for each number of signers.
#[derive(Serialize, Deserialize)]
pub struct Field {
    /// Where it was measured.
    pub cpu: String,
    /// The length of E.
    pub e_ms: f64,
    /// In order of signers. Not every contender takes every number of them.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// One of our MtAs, or a rival's crate.
    pub name: String,
    pub kind: Kind,
    pub signers: usize,
    /// The run of median cost.
    pub trace: Trace,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    /// Quorate, by its default protocol.
    Auto,
    /// Quorate, by `cascade`.
    Cascade,
    Rival,
}

impl Field {
    /// One entry for each contender, ours first.
    fn contenders(&self) -> Vec<&Entry> {
        let mut all: Vec<&Entry> = Vec::new();
        for entry in &self.entries {
            if !all.iter().any(|known| known.label() == entry.label()) {
                all.push(entry);
            }
        }
        all.sort_by_key(|entry| entry.kind);
        all
    }

    /// The entries for each number of signers.
    fn heats(&self) -> Vec<&[Entry]> {
        self.entries.chunk_by(|a, b| a.signers == b.signers).collect()
    }
}

impl Entry {
    fn label(&self) -> String {
        match self.kind {
            Kind::Auto => format!("Quorate, `{}`", self.name),
            Kind::Cascade => format!("Quorate, `cascade`, `{}`", self.name),
            Kind::Rival => format!("`{}`", self.name),
        }
    }

    /// The same contender's entry in `heat`.
    fn among<'a>(&self, heat: &'a [Entry]) -> Option<&'a Entry> {
        heat.iter().find(|other| other.label() == self.label())
    }
}

/// A Markdown table. The first line is the header.
pub fn table(lines: &[Vec<String>]) -> String {
    let mut text: Vec<_> =
        lines.iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    text.insert(1, format!("|{}\n", "---|".repeat(lines[0].len())));
    text.concat()
}

/// A table with a line for each contender, and the least of each column in bold.
fn ranking(contenders: &[&Entry], columns: &[Column]) -> Vec<Vec<String>> {
    let heads = columns.iter().map(|column| column.head.clone());
    let line = |contender: &&Entry| {
        [contender.label()].into_iter().chain(columns.iter().map(|it| it.cell(contender))).collect()
    };
    let header = [String::new()].into_iter().chain(heads).collect();
    [header].into_iter().chain(contenders.iter().map(line)).collect()
}

struct Column<'a> {
    head: String,
    heat: &'a [Entry],
    figure: Box<dyn Fn(&Trace) -> f64 + 'a>,
    show: fn(f64) -> String,
}

impl<'a> Column<'a> {
    fn new(
        head: String,
        heat: &'a [Entry],
        figure: impl Fn(&Trace) -> f64 + 'a,
        show: fn(f64) -> String,
    ) -> Self {
        Self { head, heat, figure: Box::new(figure), show }
    }

    fn value(&self, entry: &Entry) -> f64 {
        (self.figure)(&entry.trace)
    }

    fn cell(&self, contender: &Entry) -> String {
        let Some(value) = contender.among(self.heat).map(|entry| self.value(entry)) else {
            return ABSENT.into();
        };
        let (text, is_least) =
            ((self.show)(value), self.heat.iter().all(|it| value <= self.value(it)));
        if is_least { format!("**{text}**") } else { text }
    }
}

/// Stands where a contender does not take that many signers.
const ABSENT: &str = "–";

fn milliseconds(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 9.95))
}

fn whole(value: f64) -> String {
    format!("{value:.0}")
}

#[cfg(test)]
mod tests;
