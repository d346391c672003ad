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
    pages::{Pages, scratch},
    signing::TEXT,
};

pub const BLOCKS: &[&str] = &["rivals", "rivals-ifma", "latency", "headline"];

/// The numbers of signers, each with the number of runs that its median is taken over.
const HEATS: [(usize, usize); 3] = [(2, 21), (3, 5), (5, 5)];

/// A key that is shared among its signers.
trait Contender {
    /// In SEC 1 form.
    fn public_key(&self) -> Vec<u8>;

    /// Signs [`TEXT`] under SHA-256, and gives `r ‖ s` as each signer has it.
    fn sign(&self) -> Result<(Trace, Vec<Vec<u8>>)>;
}

/// A contender, with how the tables list it.
struct Entrant {
    name: &'static str,
    kind: Kind,
    /// No rival does, so each stands in both tables.
    uses_ifma: bool,
    key: Box<dyn Contender>,
}

pub fn compare(pages: &Pages) -> Result {
    let mut pairings = Vec::new();
    for uses_ifma in [true, false].into_iter().filter(|&it| machine::has_ifma() || !it) {
        for &scheme in Scheme::ALL {
            pairings.push(ours::WarmPairing::new(scheme, uses_ifma)?);
        }
    }

    let (mut with_ifma, mut without, mut units) = (Vec::new(), Vec::new(), Vec::new());
    for (signers, runs) in HEATS {
        let entrants = entrants(signers, &pairings)?;
        let mut traces: Vec<Vec<Trace>> = entrants.iter().map(|_| Vec::new()).collect();
        let mut before = e();
        for run in 1..=runs {
            eprintln!("  {signers} signers, run {run} of {runs}");
            for (Entrant { name, key, .. }, traces) in entrants.iter().zip(&mut traces) {
                let trace = verified(key.as_ref()).map_err(|e| format!("{name}: {e}"))?;
                let after = e();
                traces.push(trace.in_units_of((before + after) / 2.0));
                units.push(after);
                before = after;
            }
        }
        for (Entrant { name, kind, uses_ifma, .. }, mut traces) in entrants.into_iter().zip(traces)
        {
            traces.sort_by(|a, b| a.cpu().total_cmp(&b.cpu()));
            let entry =
                Entry { name: name.into(), kind, signers, trace: traces.swap_remove(runs / 2) };
            if uses_ifma || kind == Kind::Rival {
                with_ifma.push(entry.clone());
            }
            if !uses_ifma {
                without.push(entry);
            }
        }
    }

    let e_ms = median(units) * 1e3;
    let without = Field { cpu: machine::cpu_without_ifma(), e_ms, entries: without };
    pages.block("rivals", &tables::costs(&without))?;
    if !machine::has_ifma() {
        return report(&without, pages);
    }
    let with_ifma = Field { cpu: machine::cpu(), e_ms, entries: with_ifma };
    pages.block("rivals-ifma", &tables::costs(&with_ifma))?;
    report(&with_ifma, pages)
}

fn entrants(signers: usize, pairings: &[ours::WarmPairing]) -> Result<Vec<Entrant>> {
    let mut all = Vec::new();
    let cascades =
        pairings.iter().filter(|it| signers > 2 && cascade::SCHEMES.contains(&it.scheme));
    let defaults = pairings.iter().map(|it| (it, Kind::Auto, Protocol::Auto));
    for (pairing, kind, protocol) in
        defaults.chain(cascades.map(|it| (it, Kind::Cascade, Protocol::Cascade)))
    {
        let (name, key) = (pairing.scheme.name(), Box::new(pairing.deal(signers, protocol)?));
        all.push(Entrant { name, kind, uses_ifma: pairing.uses_ifma, key });
    }
    let mut rival =
        |name, key| all.push(Entrant { name, kind: Kind::Rival, uses_ifma: false, key });
    if signers == 2 {
        rival("tecdsa-core", Box::new(tecdsa::Key::generate()?));
    }
    rival("dkls23-secp256k1", Box::new(dkls23::Key::deal(signers)?));
    rival("cggmp24", Box::new(cggmp24::Key::deal(signers)?));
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

/// All that is drawn from one table: the latencies, the plot and the headline.
fn report(field: &Field, pages: &Pages) -> Result {
    fs::write(scratch()?.join("rivals.json"), serde_json::to_vec(field)?)?;
    pages.figures("latency", &latency::markdown(field))?;

    let path = pages.plots()?.join("rivals.svg");
    fs::write(&path, plot::svg(field)?)?;
    eprintln!("Drew {}", path.display());
    let image = "![CPU time against bytes for one signature, by Quorate and three rivals](docs/benchmarks/plots/rivals.svg)";
    pages.block("headline", &format!("{image}\n\n{}", tables::headline(field)))
}
