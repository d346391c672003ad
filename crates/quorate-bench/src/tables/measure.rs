//! The measurements: for each level and MtA, one set-up and then every part that was asked for.

use std::time::Instant;

use quorate::{
    Committee, KeyShare, Local, Message, Pairing, Pairings, Protocol, Request, Scheme, ShareFile,
};

use super::{
    Part, Selection, curve,
    paired::{Paired, Subject},
    row::Row,
};
use crate::{
    Cost, Result, milliseconds,
    timing::{LEAST_WARM_UP, generator},
};

const PROTOCOLS: [Protocol; 5] =
    [Protocol::Dkls18, Protocol::Ln18, Protocol::Xax21, Protocol::Gg18, Protocol::Dkls23];

/// From these sizes on, one run is long enough to stand alone.
const LONG_BATCH: usize = 10;
const MANY_SIGNERS: usize = 5;

/// The work of Figure 1 grows with the square of the signers, so by default these stop early.
const SLOW: [Scheme; 3] = [Scheme::JlCommitted, Scheme::Paillier, Scheme::Cl];

pub(super) fn all(asked: &Selection, announce: &dyn Fn(&str)) -> Result<Vec<(Part, Row)>> {
    let jobs = asked.levels.iter().flat_map(|&level| asked.mta.iter().map(move |&m| (level, m)));
    let jobs: Vec<_> =
        jobs.filter(|&(level, m)| asked.parts.iter().any(|&part| m.is_in(part, level))).collect();
    let (mut rows, started) = (Vec::new(), Instant::now());
    for (done, &(level, mta)) in jobs.iter().enumerate() {
        let heading = format!("[{}/{}] {} at {level} bits", done + 1, jobs.len(), mta.name());
        let announce = |stage: &str| {
            announce(&format!("{:4} s {heading}: {stage}", started.elapsed().as_secs()));
        };
        Job { asked, level, mta, announce: &announce, rows: &mut rows }.run()?;
    }
    Ok(rows)
}

struct Job<'a> {
    asked: &'a Selection,
    level: u32,
    mta: Subject,
    announce: &'a dyn Fn(&str),
    rows: &'a mut Vec<(Part, Row)>,
}

impl Job<'_> {
    fn run(mut self) -> Result<()> {
        let (q, rng) = (curve(self.level).order(), &mut generator()?);
        (self.announce)("set-up");
        let (paired, cost) = Paired::new(self.mta, q, rng)?;
        let (cpu_ms, key_ms) = (milliseconds(cost.pairing), milliseconds(cost.both_keys / 2));
        let row = Row { cpu_ms: Some(cpu_ms), key_ms: Some(key_ms), ..self.row(cost.bytes) };
        self.keep(Part::Table5, row);

        if self.asked.parts != [Part::Table5] {
            (self.announce)("warming up");
            (0..LEAST_WARM_UP).try_for_each(|_| paired.multiply(q, 1, rng).map(drop))?;
        }
        self.multiplications(|batch| paired.multiply(q, batch, rng))?;
        if let Paired::Ours(halves) = &paired
            && (self.wants(Part::Table6) || self.wants(Part::Figure1))
        {
            // Signing also multiplies in the other direction, which has tables of its own.
            let files = self.share_files(2, halves)?;
            for _ in 0..LEAST_WARM_UP / 4 {
                self.sign(&files, Protocol::Gg18, 1)?;
            }
            self.signatures(halves)?;
            self.signers(halves)?;
        }
        Ok(())
    }

    /// Table 4, and Figure 4, which draws its small batches.
    fn multiplications(&mut self, mut multiply: impl FnMut(usize) -> Result<usize>) -> Result<()> {
        // Only Joye-Libert has a batch that costs less than its parts.
        let batches_well = self.mta.name().starts_with("jl");
        for &batch in &self.asked.batches {
            let small = self.asked.small_batches().contains(&batch);
            let drawn = self.wants(Part::Figure4) && small && (batch == 1 || batches_well);
            if drawn || self.wants(Part::Table4) {
                (self.announce)(&format!("a batch of {batch}"));
                let row = self.sample(batch >= LONG_BATCH, || multiply(batch))?;
                let row = Row { batch: Some(batch), ..row };
                if drawn {
                    self.keep(Part::Figure4, row.divided_by(batch));
                }
                self.keep(Part::Table4, row);
            }
        }
        Ok(())
    }

    /// Table 6.
    fn signatures(&mut self, halves: &(Pairing, Pairing)) -> Result<()> {
        if !self.wants(Part::Table6) {
            return Ok(());
        }
        let files = self.share_files(2, halves)?;
        for protocol in PROTOCOLS {
            (self.announce)(protocol.name());
            for &batch in self.asked.small_batches() {
                let row =
                    self.sample(batch >= LONG_BATCH, || self.sign(&files, protocol, batch))?;
                let (protocol, batch) = (Some(protocol.name()), Some(batch));
                self.keep(Part::Table6, Row { protocol, batch, ..row });
            }
        }
        Ok(())
    }

    /// Figure 1, which counts one signer's time, and what it sends and receives.
    fn signers(&mut self, halves: &(Pairing, Pairing)) -> Result<()> {
        if !self.wants(Part::Figure1) {
            return Ok(());
        }
        let stops_early = self.asked.signers.is_empty() && SLOW.contains(&halves.0.key().scheme());
        for &signers in self.asked.signer_counts() {
            if stops_early && signers > MANY_SIGNERS {
                break;
            }
            (self.announce)(&format!("{signers} signers"));
            let files = self.share_files(signers, halves)?;
            let sign = || Ok(2 * self.sign(&files, Protocol::Gg18, 1)?);
            let row = self.sample(signers >= MANY_SIGNERS, sign)?.divided_by(signers);
            let (protocol, signers) = (Some(Protocol::Gg18.name()), Some(signers));
            self.keep(Part::Figure1, Row { protocol, signers, ..row });
        }
        Ok(())
    }

    /// A throwaway key. One pairing serves every pair, since each of them would take seconds.
    fn share_files(&self, count: usize, halves: &(Pairing, Pairing)) -> Result<Vec<ShareFile>> {
        let committee = Committee::new(count, count)?;
        let members = committee.members();
        let start = |&me| quorate::keygen(curve(self.level), committee, me, &[]);
        let shares = Local::default().run(members.iter().map(start).collect::<Result<_, _>>()?)?;
        let file = |share: KeyShare| {
            let me = share.party();
            let half = |&peer| (peer, if me < peer { halves.0.clone() } else { halves.1.clone() });
            let peers = members.iter().filter(|&&peer| peer != me);
            ShareFile::new(share, peers.map(half).collect::<Pairings>())
        };
        Ok(shares.into_iter().map(file).collect())
    }

    /// The bytes sent. Each signer verifies a signature before it returns it.
    fn sign(&self, files: &[ShareFile], protocol: Protocol, batch: usize) -> Result<usize> {
        let hash = curve(self.level).hash();
        let request = |number: usize| Request::new(&Message::new(hash, &number.to_be_bytes()));
        let mut local = Local::default();
        local.sign(files, protocol, &(0..batch).map(request).collect::<Vec<_>>())?;
        Ok(local.bytes_sent())
    }

    fn sample(&self, is_long: bool, run: impl FnMut() -> Result<usize>) -> Result<Row> {
        let runs = if is_long { 1 } else { self.asked.runs };
        let Cost { cpu, bytes } = Cost::of(runs, run)?;
        Ok(Row { cpu_ms: Some(milliseconds(cpu)), ..self.row(bytes) })
    }

    fn row(&self, bytes: usize) -> Row {
        Row { level: self.level, mta: self.mta.name(), bytes: bytes as f64, ..Row::default() }
    }

    fn wants(&self, part: Part) -> bool {
        self.asked.parts.contains(&part) && self.mta.is_in(part, self.level)
    }

    fn keep(&mut self, part: Part, row: Row) {
        if self.wants(part) {
            self.rows.push((part, row));
        }
    }
}
