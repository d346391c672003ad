use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::builder::{PossibleValue, PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use quorate::MAX_BATCH;
use quorate_bench::tables::{Part, Selection, Subject, markdown};
use serde_json::json;

use crate::{
    failure::{Failure, Result},
    output::{Access, Target},
    report::{Report, note},
};

/// Measure the tables and figures of the Joye-Libert and GG18 papers, beside their printed values
///
/// The default takes about three minutes. Each higher level takes many times longer, above all
/// with paillier.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quorate bench tables --out plots
  quorate bench tables --parts table4,table5 --mta jl,jl-printed --batches 1,10 --levels 128,192")]
pub struct BenchTables {
    /// Which parts to measure [default: all]
    #[arg(long, value_name = "P", value_delimiter = ',', value_parser = parts())]
    parts: Vec<Part>,
    /// Which MtAs (cl is not constant-time; jl-printed is unsafe, and never signs) [default: all]
    #[arg(long, value_name = "M", value_delimiter = ',', value_parser = subjects())]
    mta: Vec<Subject>,
    /// The security levels, on secp256k1, P-384 and P-521. Figure 1 has only the first
    #[arg(long, value_name = "BITS", value_delimiter = ',', default_value = "128")]
    #[arg(value_parser = levels())]
    levels: Vec<u32>,
    /// Table 4's batch sizes, up to 256. Table 6 and Figure 4 take the smallest two
    #[arg(long, value_name = "L", value_delimiter = ',', default_value = "1,10,50,100")]
    #[arg(value_parser = between(1, MAX_BATCH))]
    batches: Vec<usize>,
    /// Figure 1's numbers of signers, up to 255 [default: 2,3,5,10,20, and up to 5 for slow MtAs]
    #[arg(long, value_name = "Q", value_delimiter = ',', value_parser = between(2, 255))]
    signers: Vec<usize>,
    /// How many runs the median is taken over. Batches of 10 or more, and 5 or more signers, run once
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = between(1, 1000))]
    runs: usize,
    /// Draw the figures into this directory, as figure4.svg and figure1.svg
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl BenchTables {
    pub fn run(self) -> Result<Report> {
        let Self { parts, mta, levels, batches, signers, runs, out } = self;
        let are_chosen = !parts.is_empty();
        let mut selection = Selection { parts, mta, levels, batches, signers, runs };
        if let Some(part) = selection.settle().first().filter(|_| are_chosen) {
            return Err(Failure::usage(format!(
                "{} has nothing to measure: jl-printed never signs, figure4 leaves out ot, and \
                 figure1 is at level 128",
                part.name()
            )));
        }
        let plots = out.map_or(Ok(Vec::new()), |directory| plots(&selection.parts, &directory))?;
        let (parameters, tables) = (selection.parameters(), selection.measure(&|it| note(it))?);

        let mut report = Report::default().with("parameters", json!(parameters));
        let mut files = Vec::new();
        for table in &tables {
            report = report.with(table.part.name(), json!(table.rows));
            if let Some((_, path, target)) = plots.iter().find(|(part, ..)| *part == table.part) {
                let svg = table.svg().map_err(|cause| Failure::in_file(path, cause))?;
                target.write(svg.as_bytes())?;
                files.push(path.display().to_string());
            }
        }
        Ok(report.with("runs", runs).with("files", files).shown_as(markdown(&parameters, &tables)))
    }
}

/// Where each figure will go, checked before the slow work.
fn plots(parts: &[Part], directory: &Path) -> Result<Vec<(Part, PathBuf, Target)>> {
    let figures: Vec<_> = parts.iter().filter(|part| part.is_figure()).collect();
    if figures.is_empty() {
        return Err(Failure::usage("--out needs a figure to draw: figure4 or figure1"));
    }
    fs::create_dir_all(directory).map_err(Failure::cannot("write to", directory))?;
    let check = |&part: &Part| {
        let path = directory.join(format!("{}.svg", part.name()));
        Target::check(&path, Access::Everyone, &[]).map(|target| (part, path, target))
    };
    figures.into_iter().map(check).collect()
}

fn parts() -> impl TypedValueParser<Value = Part> {
    let described = Part::ALL.map(|part| {
        PossibleValue::new(part.name()).help(match part {
            Part::Table4 => "Each MtA, by batch size",
            Part::Table5 => "Set-up",
            Part::Table6 => "Two-signer ECDSA by each protocol over each MtA",
            Part::Figure4 => "One MtA, against Paillier's",
            Part::Figure1 => "GG18's time against the number of signers",
        })
    });
    PossibleValuesParser::new(described)
        .map(|name| Part::ALL.into_iter().find(|it| it.name() == name).expect("it is listed"))
}

fn subjects() -> impl TypedValueParser<Value = Subject> {
    PossibleValuesParser::new(Subject::all().map(Subject::name))
        .map(|name| Subject::all().find(|it| it.name() == name).expect("it is listed"))
}

fn between(least: usize, most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least as u64..=most as u64)
}

fn levels() -> impl TypedValueParser<Value = u32> {
    PossibleValuesParser::new(["128", "192", "256"]).try_map(|bits| bits.parse::<u32>())
}
