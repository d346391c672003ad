//! One signature by each rival and by each of our MtAs, in turns.

mod cggmp24;
mod dkls23;
mod network;
mod ours;
mod primes;
mod tecdsa;

use std::fs;

use k256::ecdsa::{Signature, VerifyingKey, signature::Verifier};
use quorate::{Protocol, Scheme};
use quorate_peers_report::{Entry, Field, Kind, Trace, latency, plot, tables};

use crate::{
    Result, cascade, machine,
    measure::{e, median},
    mta::WARM_UP,
    pages::{Pages, scratch},
    signing::TEXT,
};

pub const BLOCKS: &[&str] = &["rivals", "rivals-ifma", "latency", "headline"];

/// The numbers of signers, each with the number of runs that its median is taken over.
const HEATS: [(usize, usize); 3] = [(2, 11), (3, 5), (5, 5)];

/// A key that is shared among its signers.
trait Contender {
    /// In SEC 1 form.
    fn public_key(&self) -> Vec<u8>;

    /// Signs [`TEXT`] under SHA-256, and gives `r ‖ s` as each signer has it.
    fn sign(&self) -> Result<(Trace, Vec<Vec<u8>>)>;
}

pub fn compare(pages: &Pages) -> Result {
    let (mut entries, mut units) = (Vec::new(), Vec::new());
    for (signers, runs) in HEATS {
        let contenders = contenders(signers)?;
        if entries.is_empty() {
            // Only our tables grow with use. Later heats share them.
            for scheme in Scheme::ALL {
                ours::warm_up(*scheme, WARM_UP)?;
            }
        }
        let mut traces: Vec<Vec<Trace>> = contenders.iter().map(|_| Vec::new()).collect();
        let mut before = e();
        for run in 1..=runs {
            eprintln!("  {signers} signers, run {run} of {runs}");
            for ((name, _, contender), traces) in contenders.iter().zip(&mut traces) {
                let trace = verified(contender.as_ref()).map_err(|e| format!("{name}: {e}"))?;
                let after = e();
                traces.push(trace.in_units_of((before + after) / 2.0));
                units.push(after);
                before = after;
            }
        }
        for ((name, kind, _), mut traces) in contenders.into_iter().zip(traces) {
            traces.sort_by(|a, b| a.cpu().total_cmp(&b.cpu()));
            entries.push(Entry {
                name: name.into(),
                kind,
                signers,
                trace: traces.swap_remove(runs / 2),
            });
        }
    }
    report(&Field { cpu: machine::cpu(), e_ms: median(units) * 1e3, entries }, pages)
}

/// A name, what it names, and its key.
type Named = (&'static str, Kind, Box<dyn Contender>);

fn contenders(signers: usize) -> Result<Vec<Named>> {
    let mut all = Vec::<Named>::new();
    for &scheme in Scheme::ALL {
        let key = ours::Key::deal(signers, Protocol::Auto, scheme)?;
        all.push((scheme.name(), Kind::Auto, Box::new(key)));
    }
    for scheme in cascade::SCHEMES.into_iter().filter(|_| signers > 2) {
        let key = ours::Key::deal(signers, Protocol::Cascade, scheme)?;
        all.push((scheme.name(), Kind::Cascade, Box::new(key)));
    }
    if signers == 2 {
        all.push(("tecdsa-core", Kind::Rival, Box::new(tecdsa::Key::generate()?)));
    }
    all.push(("dkls23-secp256k1", Kind::Rival, Box::new(dkls23::Key::deal(signers)?)));
    all.push(("cggmp24", Kind::Rival, Box::new(cggmp24::Key::deal(signers)?)));
    Ok(all)
}

/// One run, whose signatures the `k256` crate has accepted.
fn verified(contender: &dyn Contender) -> Result<Trace> {
    let key = VerifyingKey::from_sec1_bytes(&contender.public_key())?;
    let (trace, signatures) = contender.sign()?;
    for signature in signatures {
        key.verify(TEXT, &Signature::from_slice(&signature)?)?;
    }
    Ok(trace)
}

fn report(field: &Field, pages: &Pages) -> Result {
    fs::write(scratch()?.join("rivals.json"), serde_json::to_vec(field)?)?;
    pages.figures(
        if machine::has_ifma() { "rivals-ifma" } else { "rivals" },
        &tables::costs(field),
    )?;
    pages.figures("latency", &latency::markdown(field))?;

    let path = pages.plots()?.join("rivals.svg");
    fs::write(&path, plot::svg(field)?)?;
    eprintln!("Drew {}", path.display());
    let image = "![CPU time against bytes for one signature, by Quorate and three rivals](docs/benchmarks/plots/rivals.svg)";
    pages.block("headline", &format!("{image}\n\n{}", tables::headline(field)))
}
