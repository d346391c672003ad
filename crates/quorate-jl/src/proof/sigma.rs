//! The one Σ-protocol behind every proof of an opening: integer witnesses, products of powers,
//! and Fiat-Shamir.

use quorate_arith::{Base, Comb, Uint};
use quorate_common::{Transcript, parallel};
use rand_core::CryptoRng;
use subtle::{Choice, ConstantTimeEq};

use super::{Link, Proof};
use crate::{
    Error, Key, Parameters,
    group::{Form, Generator, Term},
    stored::field,
};

/// Equations over shared witnesses. With several instances, each has its own witnesses, images and
/// challenge, and all are folded into one set of responses.
pub(super) struct Relation<'a> {
    pub(super) name: &'static str,
    pub(super) witnesses: Vec<Witness>,
    /// Not empty. All keys have the same parameters.
    pub(super) equations: Vec<Equation<'a>>,
    /// One more equation on each of the first witnesses, in a group of the caller's.
    pub(super) links: Vec<&'a dyn Link>,
}

/// A witness of this many bits.
#[derive(Clone, Copy)]
pub(super) enum Witness {
    /// A message. Its short mask keeps the proven range tight, and rejection sampling hides it.
    Ranged(usize),
    /// Randomness, which a long mask hides.
    Flooded(usize),
}

/// `image = Π generator^witness`, in this form, for the image of each instance.
pub(super) struct Equation<'a> {
    pub(super) key: Key<'a>,
    pub(super) form: Form,
    /// Each generator, with the index of its witness.
    pub(super) terms: Vec<(Generator<'a>, usize)>,
    pub(super) images: Vec<&'a Uint>,
    /// Tables for the image modulo `N`, where there is only one.
    pub(super) image_tables: Option<&'a Comb>,
}

impl Relation<'_> {
    /// Proves the relation from the witnesses of each instance. Wrong ones give a proof that fails.
    pub(super) fn prove(
        &self,
        context: &[u8],
        instances: &[Vec<&Uint>],
        rng: &mut dyn CryptoRng,
    ) -> Result<Proof, Error> {
        let instances: Vec<_> =
            instances.iter().map(|values| self.fit(values)).collect::<Result<_, _>>()?;
        Error::Usage("there must be one opening for each ciphertext")
            .unless(instances.len() == self.instances())?;
        let (statement, bounds) = (self.statement(context), self.bounds());
        loop {
            let masks: Vec<Uint> = bounds.iter().map(|&bits| Uint::random(bits, rng)).collect();
            let first = parallel::map(&self.equations, |equation| {
                equation.key.product(equation.form, &equation.at(&masks))
            });
            let challenges = self.challenges(&statement, &first, &masks, &Uint::zero(0));

            let mut responses = masks;
            for (challenge, witnesses) in challenges.iter().zip(&instances) {
                for (response, witness) in responses.iter_mut().zip(witnesses) {
                    *response = response.add(&challenge.mul(witness));
                }
            }
            if crate::declassify(self.hides_witnesses(&responses).into(), "a prover starts again") {
                let responses: Vec<_> =
                    responses.iter().zip(&bounds).map(|(z, &bits)| z.resize(bits)).collect();
                return Ok(Proof::new(&challenges, &responses));
            }
        }
    }

    pub(super) fn verify(&self, context: &[u8], proof: &Proof) -> Result<(), Error> {
        let challenges = proof.challenges(self.instances(), self.parameters().t)?;
        let responses = proof.responses(&self.bounds())?;
        let first = parallel::map(&self.equations, |equation| {
            equation.first_message(&challenges, &responses)
        });
        let first: Vec<Uint> = first.into_iter().collect::<Result<_, _>>()?;
        let expected =
            self.challenges(&self.statement(context), &first, &responses, &challenges[0]);
        let pairs = expected.iter().zip(&challenges);
        let passed = pairs.fold(Choice::from(1), |all, (ours, theirs)| all & ours.ct_eq(theirs));
        Error::Proof.unless(crate::declassify(passed.into(), "a proof passes"))
    }

    /// The witnesses at their stated widths.
    fn fit(&self, values: &[&Uint]) -> Result<Vec<Uint>, Error> {
        Error::Usage("the opening has the wrong number of messages")
            .unless(values.len() == self.witnesses.len())?;
        let fitted = values.iter().zip(&self.witnesses).map(|(value, witness)| {
            let (Witness::Ranged(bits) | Witness::Flooded(bits)) = *witness;
            value.checked_resize(bits)
        });
        fitted.collect::<Option<_>>().ok_or(TOO_WIDE)
    }

    /// The width of each mask, which is also the bound on its response.
    fn bounds(&self) -> Vec<usize> {
        let bound = |witness: &Witness| match *witness {
            Witness::Ranged(bits) => self.parameters().proven_message_bits(bits),
            Witness::Flooded(bits) => {
                self.parameters().proven_randomness_bits(bits, self.instances())
            }
        };
        self.witnesses.iter().map(bound).collect()
    }

    /// Whether every response is below its bound, and every ranged one is above all that its
    /// witnesses could add. Such a response is uniform, and the chance of one is the same for all
    /// witnesses, so starting again reveals nothing.
    fn hides_witnesses(&self, responses: &[Uint]) -> Choice {
        let mut hides = Choice::from(1);
        for ((response, witness), bound) in responses.iter().zip(&self.witnesses).zip(self.bounds())
        {
            hides &= response.fits(bound);
            if let Witness::Ranged(bits) = witness {
                let edge = Uint::from(self.instances() as u64).shl(bits + self.parameters().t);
                hides &= !response.ct_lt(&edge);
            }
        }
        hides
    }

    pub(super) fn statement(&self, context: &[u8]) -> Transcript {
        let mut transcript = super::transcript(self.name, context, self.equations[0].key.public);
        transcript.append_value("bounds", &self.bounds());
        for equation in &self.equations {
            transcript.append("equation", equation.key.public.fingerprint());
            transcript.append_number("commitment", (equation.form == Form::Commitment).into());
            for (generator, witness) in &equation.terms {
                match generator {
                    Generator::Y(index) => transcript.append_number("y", *index as u64),
                    Generator::H => transcript.append("h", &[]),
                    Generator::Other(base)
                    | Generator::Tabled(base, _)
                    | Generator::Opened(base, _) => transcript.append("base", &field(base)),
                };
                transcript.append_number("witness", *witness as u64);
            }
            transcript.append_list("images", equation.images.iter().copied().map(field));
        }
        for link in &self.links {
            let (zero, one) = (Uint::zero(0), Uint::one());
            transcript.append("link generator", &link.combine(&one, &zero));
            transcript.append("link point", &link.combine(&zero, &one));
        }
        transcript
    }

    /// A link's first message is `z·G - e·X`, where the prover has its mask for `z` and no `e`.
    pub(super) fn challenges(
        &self,
        statement: &Transcript,
        first: &[Uint],
        all_z: &[Uint],
        e: &Uint,
    ) -> Vec<Uint> {
        let mut transcript = statement.clone();
        for (link, z) in self.links.iter().zip(all_z) {
            transcript.append("link first message", &link.combine(z, e));
        }
        super::challenges(&transcript, first, self.instances(), self.parameters().t)
    }

    fn instances(&self) -> usize {
        self.equations[0].images.len()
    }

    fn parameters(&self) -> &Parameters {
        self.equations[0].key.public.parameters()
    }
}

pub(super) const TOO_WIDE: Error = Error::Usage("a secret is wider than the statement allows");

impl Witness {
    /// A message of at most `k` bits.
    pub(super) fn message(parameters: &Parameters, bits: usize) -> Result<Self, Error> {
        Error::Usage("a message's width must be positive and at most that of a plaintext")
            .unless((1..=parameters.k).contains(&bits))
            .map(|()| Self::Ranged(bits))
    }

    pub(super) fn randomness(parameters: &Parameters, bits: usize) -> Result<Self, Error> {
        Error::Usage("the randomness must have from twice the security level to the hiding width")
            .unless((2 * parameters.lambda..=parameters.hiding_bits()).contains(&bits))
            .map(|()| Self::Flooded(bits))
    }
}

impl<'a> Equation<'a> {
    /// `image = y^m·h^r`, for the witnesses at these indices.
    pub(super) fn encryption(key: Key<'a>, [m, r]: [usize; 2], images: Vec<&'a Uint>) -> Self {
        let terms = vec![(Generator::Y(0), m), (Generator::H, r)];
        Self { key, form: Form::Ciphertext, terms, images, image_tables: None }
    }

    /// `image = (Π y_i^m_i·h^r)^(2^k)`, for the witnesses at these indices.
    pub(super) fn commitment(
        key: Key<'a>,
        messages: std::ops::Range<usize>,
        r: usize,
        image: &'a Uint,
    ) -> Self {
        let terms = (0..).map(Generator::Y).zip(messages).chain([(Generator::H, r)]).collect();
        Self { key, form: Form::Commitment, terms, images: vec![image], image_tables: None }
    }

    fn at<'b>(&'b self, exponents: &'b [Uint]) -> Vec<Term<'b>> {
        self.terms.iter().map(|&(generator, witness)| (generator, &exponents[witness])).collect()
    }

    /// The only first message that these challenges and responses answer.
    fn first_message(&self, challenges: &[Uint], responses: &[Uint]) -> Result<Uint, Error> {
        let ring = self.key.public.ring();
        let one = [Uint::one()];
        // Tables are for the image and not its inverse, so their power is taken first.
        let (bases, exponents) = match (self.image_tables, challenges) {
            (Some(tables), [e]) => {
                (vec![ring.multi_pow_vartime(&[(Base::Comb(tables), e)])], one.as_slice())
            }
            _ => (self.images.iter().map(|image| ring.element(image)).collect(), challenges),
        };
        let inverses = ring.invert_all_vartime(&bases).ok_or(Error::Element)?;
        let inverses: Vec<Uint> = inverses.iter().map(|inverse| ring.value(inverse)).collect();
        let divisors: Vec<_> = inverses.iter().zip(exponents).collect();
        Ok(self.key.product_vartime(self.form, &self.at(responses), &divisors))
    }
}
