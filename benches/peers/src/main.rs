//! Measures each of Quorate's figures beside E, the CPU time of one GMP exponentiation at 4608 bits.
//!
//! With no argument it runs every section but `process`. Everything runs on one thread.

mod measure;
mod mta;
mod process;
mod sharing;
mod signing;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

type Section = fn() -> Result;

const SECTIONS: [(&str, Section); 7] = [
    ("process", process::sign),
    ("mta", mta::single_and_batch),
    ("keys", mta::keys),
    ("sign", signing::fresh),
    ("online", signing::online),
    ("scale", signing::scale),
    ("sharing", sharing::ten_of_twenty),
];

fn main() -> Result<ExitCode> {
    let asked: Vec<_> = std::env::args().skip(1).collect();
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = asked.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("there is no section {unknown:?}; choose among {}", names.join(", "));
        return Ok(ExitCode::from(2));
    }
    for (name, section) in SECTIONS {
        if asked.iter().any(|asked| asked == name) || asked.is_empty() && name != "process" {
            section()?;
            println!();
        }
    }
    let [least, median, greatest] = measure::e_in_ms();
    println!("E = {median:.1} ms (from {least:.1} to {greatest:.1})");
    Ok(ExitCode::SUCCESS)
}
