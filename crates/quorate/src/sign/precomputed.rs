//! Work done before the message arrives. It can be neither copied nor stored, and using it consumes
//! it before anything is sent, so no nonce signs twice.

use std::{fmt, sync::Arc};

use quorate_common::{Generator, Transcript};

use super::{
    Signer,
    judge::resumed_subject,
    links::Links,
    multiply::Link,
    nonce::{ChildKey, Job},
    state::SignerState,
};
use crate::{
    Error, KeyShare, Message, Path, PublicKey, Request, Session, Signature,
    by_party::ByParty,
    session::{Mailbox, Process, Terms, system_rng},
};

/// A protocol's state for one signature, and the rest of its run.
pub(super) trait Rest: Send + Sync + 'static {
    type Output;

    /// Adds what the rest's rounds need to `terms`.
    fn fit(terms: Terms) -> Terms {
        terms
    }

    fn finish<M: Link>(
        self,
        links: &Links<M>,
        mb: &mut Mailbox,
        job: Job,
        rng: &mut Generator,
    ) -> impl Future<Output = Result<Self::Output, Error>> + Send;
}

/// Takes what is to be signed, and the signer's context.
type Resume<Input, Output> =
    Box<dyn FnOnce(&Input, &[u8], Generator) -> Result<Session<Output>, Error> + Send + Sync>;

/// One signature's state, with its MtA and protocol hidden.
struct Held<Input, Output> {
    id: [u8; 32],
    binding: [u8; 32],
    process: Process,
    resume: Resume<Input, Output>,
}

impl<Input, Output> Held<Input, Output> {
    /// `job` turns the input into what is signed, and adds it to what the signers must agree on.
    fn wrap<M: Link, State: Rest<Output = Output>>(
        signer: &SignerState<M>,
        mb: &Mailbox,
        states: Vec<State>,
        job: impl Fn(&Input, &mut Transcript) -> Result<Job, Error> + Clone + Send + Sync + 'static,
    ) -> impl Iterator<Item = Self> {
        let (binding, run) = (binding(&signer.share, &signer.links.0), mb.run().clone());
        let (subject, log) = (Arc::new(mb.subject().clone()), mb.log());
        states.into_iter().enumerate().map(move |(item, state)| {
            let (subject, log) = (subject.clone(), log.clone());
            let (signer, job, mut purpose) = (signer.clone(), job.clone(), run.clone());
            let id = purpose.append_number("precomputed item", item as u64).array("id");
            let resume = move |input: &Input, context: &[u8], rng| {
                let job = job(input, &mut purpose)?;
                // The earlier run's identifier already holds the context that it was made in.
                if !context.is_empty() && context != signer.context {
                    purpose.append("context", context);
                }
                let terms = Terms::resumed(
                    &purpose,
                    log,
                    signer.share.key().curve(),
                    signer.share.party(),
                    &signer.signers,
                );
                let terms = terms.with_subject(resumed_subject(&subject, item, &job));
                signer.links.check_standing()?;
                Session::start(State::fit(terms), rng, |mut mb, mut rng| async move {
                    state.finish(&signer.links, &mut mb, job, &mut rng).await
                })
            };
            Self { id, binding, process: Process::current(), resume: Box::new(resume) }
        })
    }

    fn resume(self, signer: &Signer, input: &Input) -> Result<Session<Output>, Error> {
        self.process.check("precomputed run")?;
        if self.binding != signer.binding {
            let problem = "this was precomputed for another key, epoch, set of signers or pairings";
            return Err(Error::Input(problem.into()));
        }
        (self.resume)(input, &signer.context, system_rng()?)
    }
}

/// A hash of a signer's key, epoch, fellow signers and pairings.
pub(super) fn binding(share: &KeyShare, links: &ByParty<impl Link>) -> [u8; 32] {
    let mut transcript = Transcript::new("binding");
    transcript.append("epoch", share.key().epoch_id()).append("me", &share.party().to_bytes());
    for (peer, link) in links {
        transcript.append("peer", &peer.to_bytes()).append("pairing", link.id());
    }
    transcript.array("binding")
}

/// One signature's MtAs, done beforehand. Its nonce point is still hidden from everyone, so it can
/// sign any message, digest or path.
///
/// It is as secret as a key share. It cannot be used twice:
///
/// ```compile_fail,E0382
/// fn twice(run: quorate::Prepared, signer: &quorate::Signer, request: &quorate::Request) {
///     run.sign(signer, request);
///     run.sign(signer, request);
/// }
/// ```
///
/// or copied. A fork of the process cannot use it either, but a cloned or resumed snapshot of the
/// process's memory is a copy that nothing here can notice.
///
/// ```compile_fail,E0599
/// fn copy(run: quorate::Prepared) -> [quorate::Prepared; 2] {
///     [run.clone(), run]
/// }
/// ```
pub struct Prepared(Held<Request, Signature>);

impl Prepared {
    pub(super) fn wrap<M: Link>(
        signer: &SignerState<M>,
        mb: &Mailbox,
        states: Vec<impl Rest<Output = Signature>>,
    ) -> Vec<Self> {
        let share = signer.share.clone();
        let root = ChildKey::new(share.key(), &Path::default()).expect("every key is its own root");
        let job = move |request: &Request, purpose: &mut Transcript| {
            request.append_to(purpose);
            let job = match request.path.steps() {
                [] => Job::under(root.clone(), &request.digest),
                _ => Job::new(share.key(), request)?,
            };
            purpose.append_value("tweak", &job.key.tweak).append_value("key", &job.key.point);
            Ok(job)
        };
        Held::wrap(signer, mb, states, job).map(Self).collect()
    }

    /// A public name that is the same for every signer's part of this prepared run.
    pub fn id(&self) -> &[u8] {
        &self.0.id
    }

    /// Starts the rest of the run, which gives every signer the signature. `signer` must have the
    /// key, epoch, signers and pairings that it was prepared with. This is spent even on failure.
    pub fn sign(self, signer: &Signer, request: &Request) -> Result<Session<Signature>, Error> {
        self.0.resume(signer, request)
    }

    #[cfg(test)]
    pub(crate) fn resume(
        self,
        request: &Request,
        rng: Generator,
    ) -> Result<Session<Signature>, Error> {
        (self.0.resume)(request, &[], rng)
    }
}

/// A signature but for its last round. Its nonce point is known, and whoever could then choose the
/// digest or the path could forge. So its key is fixed, and it takes only a [`Message`]:
///
/// ```compile_fail,E0308
/// fn forge(ready: quorate::Presignature, signer: &quorate::Signer, digest: &quorate::Digest) {
///     ready.sign(signer, digest);
/// }
/// ```
///
/// Like a [`Prepared`] run it is as secret as a key share, and can be neither reused nor copied:
///
/// ```compile_fail,E0599
/// fn copy(ready: quorate::Presignature) -> [quorate::Presignature; 2] {
///     [ready.clone(), ready]
/// }
/// ```
pub struct Presignature {
    held: Held<Message, Option<Signature>>,
    public_key: PublicKey,
}

impl Presignature {
    pub(super) fn wrap<M: Link>(
        signer: &SignerState<M>,
        mb: &Mailbox,
        key: &ChildKey,
        states: Vec<impl Rest<Output = Option<Signature>>>,
    ) -> Vec<Self> {
        let (public_key, key) = (PublicKey::from_point(key.point), key.clone());
        let job = move |message: &Message, purpose: &mut Transcript| {
            purpose.append("digest", message.digest().as_bytes());
            Ok(Job::under(key.clone(), message.digest()))
        };
        let held = Held::wrap(signer, mb, states, job);
        held.map(|held| Self { held, public_key: public_key.clone() }).collect()
    }

    /// A public name that is the same for every signer's part of this presignature.
    pub fn id(&self) -> &[u8] {
        &self.held.id
    }

    /// The key that it signs under.
    pub fn public_key(&self) -> &PublicKey {
        &self.public_key
    }

    /// Starts the last round. Under XAX+21 that is one message to the signer with the lower number,
    /// and only that signer gets the signature; under DKLs23 all do. `signer` must have the key,
    /// epoch, signers and pairings that this was made with. This is spent even on failure.
    pub fn sign(
        self,
        signer: &Signer,
        message: &Message,
    ) -> Result<Session<Option<Signature>>, Error> {
        self.held.resume(signer, message)
    }

    #[cfg(test)]
    pub(crate) fn resume(
        self,
        message: &Message,
        rng: Generator,
    ) -> Result<Session<Option<Signature>>, Error> {
        (self.held.resume)(message, &[], rng)
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared").field("id", &hex::encode(self.id())).finish_non_exhaustive()
    }
}

impl fmt::Debug for Presignature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Presignature").field("id", &hex::encode(self.id())).finish_non_exhaustive()
    }
}
