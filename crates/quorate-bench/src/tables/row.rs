//! One cost, as a paper prints it or as we measured it.

use serde::Serialize;

/// The Joye-Libert paper's KB.
pub const KB: f64 = 1024.0;

/// The order of rows: a paper's name for an MtA comes just before ours.
#[rustfmt::skip]
const MTAS: [&str; 13] = [
    "OT", "ot", "CL", "cl", "Paillier", "paillier", "JL", "Batch JL", "Batch 10 JL",
    "jl-printed", "jl-committed", "jl", "jl-compact",
];
const PROTOCOLS: [&str; 8] =
    ["dkls18", "dkls19", "ccl20", "cgg20", "ln18", "xax21", "gg18", "dkls23"];

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Paper,
    #[default]
    Measured,
}

/// One cost, in the fields of `quorate bench tables --json`.
#[derive(Clone, Default, Serialize)]
pub struct Row {
    pub(super) source: Source,
    pub(super) level: u32,
    pub(super) mta: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) protocol: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) batch: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) signers: Option<usize>,
    pub(super) bytes: f64,
    pub(super) cpu_ms: Option<f64>,
    /// In Table 5, the making of one party's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) key_ms: Option<f64>,
}

impl Row {
    /// The share of one among `count`.
    pub(super) fn divided_by(&self, count: usize) -> Self {
        let cpu_ms = self.cpu_ms.map(|ms| (ms / count as f64 * 1e3).round() / 1e3);
        Self { bytes: (self.bytes / count as f64).round(), cpu_ms, ..self.clone() }
    }

    pub(super) fn place(&self) -> (u32, Option<usize>, Option<usize>, Option<usize>) {
        let protocol = PROTOCOLS.iter().position(|&name| Some(name) == self.protocol);
        (self.level, protocol, MTAS.iter().position(|&name| name == self.mta), self.count())
    }

    /// What a table's columns run over.
    pub(super) fn count(&self) -> Option<usize> {
        self.batch.or(self.signers)
    }

    /// Whether two rows differ only in their count.
    pub(super) fn same_series(&self, other: &Self) -> bool {
        (self.level, self.protocol, self.mta) == (other.level, other.protocol, other.mta)
    }

    pub(super) fn label(&self) -> String {
        match self.source {
            Source::Paper => format!("{} (paper)", self.mta),
            Source::Measured => self.mta.into(),
        }
    }
}

/// Three significant digits, or a whole number.
pub fn rounded(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}")
}
