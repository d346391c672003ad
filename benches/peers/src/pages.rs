//! Where results go: to standard output, and on request into the documentation.

use std::{
    fs,
    path::{Path, PathBuf},
};

use quorate_peers_report::blocks;

use crate::{Result, machine, measure::e_in_ms};

const PAGES: [&str; 3] =
    ["README.md", "docs/benchmarks/performance.md", "docs/benchmarks/papers.md"];

pub struct Pages {
    pub write: bool,
    /// Only some sections are measured, so the page's machine may not be this one.
    pub is_partial: bool,
}

/// A path from the top of the checkout.
pub fn in_checkout(path: &str) -> PathBuf {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    top.expect("this package is in benches/peers").join(path)
}

/// A directory that is not committed, made if need be.
pub fn scratch() -> Result<PathBuf> {
    made(in_checkout("benches/peers/target"))
}

impl Pages {
    /// Fails, before any slow work, if a block that is to be written has no place.
    pub fn check(&self, names: &[&str]) -> Result {
        names.iter().filter(|_| self.write).try_for_each(|name| rewritten(name, "").map(drop))
    }

    /// A block of measurements. It names its machine, unless the top of the page will.
    pub fn figures(&self, name: &str, text: &str) -> Result {
        if !self.is_partial {
            return self.block(name, text);
        }
        let (cpu, [_, e, _]) = (machine::cpu(), e_in_ms());
        self.block(name, &format!("{}\n\nMeasured on {cpu}, where E = {e:.1} ms.", text.trim()))
    }

    pub fn block(&self, name: &str, text: &str) -> Result {
        println!("\n## {name}\n\n{}", text.trim());
        if self.write {
            let (path, page) = rewritten(name, text)?;
            let staged = path.with_extension("partial");
            fs::write(&staged, page)?;
            fs::rename(staged, path)?;
        }
        Ok(())
    }

    /// The directory for plots.
    pub fn plots(&self) -> Result<PathBuf> {
        made(if self.write {
            in_checkout("docs/benchmarks/plots")
        } else {
            scratch()?.join("plots")
        })
    }
}

fn rewritten(name: &str, text: &str) -> Result<(PathBuf, String)> {
    for path in PAGES.map(in_checkout) {
        let page = fs::read_to_string(&path).map_err(|e| format!("{}: {e}", path.display()))?;
        if let Some(page) = blocks::replace(&page, name, text) {
            return Ok((path, page));
        }
    }
    Err(format!("none of {} has exactly one block named {name}", PAGES.join(", ")).into())
}

fn made(directory: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(&directory).map_err(|e| format!("{}: {e}", directory.display()))?;
    Ok(directory)
}
