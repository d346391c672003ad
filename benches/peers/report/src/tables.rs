//! The measured cost of a signature, for every contender.

use crate::{ABSENT, Column, Entry, Field, Trace, milliseconds, ranking, table, whole};

/// CPU in E, bytes and rounds for each number of signers.
pub fn costs(field: &Field) -> String {
    let show = |e: f64| format!("{e:.*}", if e < 9.995 { 2 } else { usize::from(e < 99.95) });
    let (heats, contenders) = (field.heats(), field.contenders());
    let mut lines = ranking(&contenders, &columns(field, "E", 1.0, show));
    lines[0].push("rounds".into());
    for (line, contender) in lines[1..].iter_mut().zip(contenders) {
        let rounds = |heat: &&[Entry]| {
            contender.among(heat).map_or(ABSENT.into(), |entry| entry.trace.rounds().to_string())
        };
        line.push(heats.iter().map(rounds).collect::<Vec<_>>().join(", "));
    }
    format!("{}\nMeasured on {}, where E = {:.1} ms.\n", table(&lines), field.cpu, field.e_ms)
}

/// CPU in milliseconds, and bytes.
pub fn headline(field: &Field) -> String {
    let lines = ranking(&field.contenders(), &columns(field, "ms", field.e_ms, milliseconds));
    format!("{}\nCPU time on {}.\n", table(&lines), field.cpu)
}

/// `per_e` is how many of `unit` make one E.
fn columns<'a>(
    field: &'a Field,
    unit: &str,
    per_e: f64,
    show: fn(f64) -> String,
) -> Vec<Column<'a>> {
    let of_heat = |heat: &'a [Entry]| {
        let head = format!("{} signers, {unit}", heat[0].signers);
        [
            Column::new(head, heat, move |trace| trace.cpu() * per_e, show),
            Column::new("bytes".into(), heat, Trace::bytes, whole),
        ]
    };
    field.heats().into_iter().flat_map(of_heat).collect()
}
