//! The papers' tables and figures, measured again and set beside what the papers print.

mod measure;
mod paired;
mod paper;
mod plot;
mod row;
mod text;

use quorate::Curve;
use serde::Serialize;

use crate::Result;
pub use paired::Subject;
pub use row::Row;
pub use text::markdown;

/// A table or a figure of the papers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// Each MtA, by batch size.
    Table4,
    /// Set-up.
    Table5,
    /// Two-signer ECDSA by each protocol over each MtA.
    Table6,
    /// One MtA, against Paillier's.
    Figure4,
    /// GG18's time against the number of signers.
    Figure1,
}

impl Part {
    /// Every part.
    pub const ALL: [Self; 5] =
        [Self::Table4, Self::Table5, Self::Table6, Self::Figure4, Self::Figure1];

    /// Its name in options, reports and file names.
    pub fn name(self) -> &'static str {
        match self {
            Self::Table4 => "table4",
            Self::Table5 => "table5",
            Self::Table6 => "table6",
            Self::Figure4 => "figure4",
            Self::Figure1 => "figure1",
        }
    }

    /// Whether it can be [drawn](Table::svg).
    pub fn is_figure(self) -> bool {
        matches!(self, Self::Figure4 | Self::Figure1)
    }
}

/// What to measure.
pub struct Selection {
    /// None stands for all.
    pub parts: Vec<Part>,
    /// None stands for all.
    pub mta: Vec<Subject>,
    /// Security levels: 128, 192 or 256.
    pub levels: Vec<u32>,
    /// Table 4's batch sizes.
    pub batches: Vec<usize>,
    /// Figure 1's numbers of signers. None stands for the paper's.
    pub signers: Vec<usize>,
    /// How many runs a median is taken over.
    pub runs: usize,
}

/// One part, with the papers' rows beside ours.
pub struct Table {
    /// Which one.
    pub part: Part,
    /// In the order in which they are shown.
    pub rows: Vec<Row>,
}

/// Joye-Libert's sizes at one level, in bits.
#[derive(Serialize)]
pub struct Parameters {
    level: u32,
    /// "printed" or "ours".
    sizes: &'static str,
    n: usize,
    k: usize,
    t: usize,
    s: usize,
}

impl Selection {
    /// Fills in the defaults and puts each list in order. It takes out the parts that have nothing to
    /// measure, and returns them.
    pub fn settle(&mut self) -> Vec<Part> {
        tidy(&mut self.parts, Part::ALL);
        tidy(&mut self.mta, Subject::all());
        tidy(&mut self.levels, []);
        tidy(&mut self.batches, []);
        tidy(&mut self.signers, []);
        let applies = |part, &level| self.mta.iter().any(|mta| mta.is_in(part, level));
        let is_idle = |part: &mut Part| !self.levels.iter().any(|level| applies(*part, level));
        self.parts.extract_if(.., is_idle).collect()
    }

    /// Measures a [settled](Self::settle) selection, and tells each stage to `announce`.
    pub fn measure(&self, announce: &dyn Fn(&str)) -> Result<Vec<Table>> {
        let measured = measure::all(self, announce)?;
        let table = |&part: &Part| {
            let ours = measured.iter().filter(|(of, _)| *of == part).map(|(_, row)| row.clone());
            let mut rows: Vec<Row> = paper::rows(part, self).into_iter().chain(ours).collect();
            rows.sort_by_key(Row::place);
            Table { part, rows }
        };
        Ok(self.parts.iter().map(table).collect())
    }

    /// The sizes as printed and as built, at each level.
    pub fn parameters(&self) -> Vec<Parameters> {
        let at = |&level: &u32| {
            let both = quorate_mta::printed::sizes(curve(level).order());
            ["printed", "ours"].into_iter().zip(both).map(move |(sizes, bits)| Parameters {
                level,
                sizes,
                n: bits.modulus_bits(),
                k: bits.plaintext_bits(),
                t: bits.challenge_bits(),
                s: bits.statistical_bits(),
            })
        };
        self.levels.iter().flat_map(at).collect()
    }

    /// The batch sizes of Table 6 and Figure 4.
    fn small_batches(&self) -> &[usize] {
        &self.batches[..self.batches.len().min(2)]
    }

    fn signer_counts(&self) -> &[usize] {
        if self.signers.is_empty() { &[2, 3, 5, 10, 20] } else { &self.signers }
    }
}

impl Table {
    /// A [figure](Part::is_figure), drawn.
    pub fn svg(&self) -> Result<String, Box<dyn std::error::Error>> {
        if self.part == Part::Figure4 { plot::bars(&self.rows) } else { plot::lines(&self.rows) }
    }
}

fn tidy<T: Ord>(list: &mut Vec<T>, default: impl IntoIterator<Item = T>) {
    if list.is_empty() {
        list.extend(default);
    }
    list.sort_unstable();
    list.dedup();
}

/// The paper's curve for a level.
fn curve(level: u32) -> Curve {
    match level {
        128 => Curve::Secp256k1,
        192 => Curve::P384,
        _ => Curve::P521,
    }
}
