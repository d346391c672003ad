//! A protocol is an `async fn` that awaits only its [`Mailbox`]. A [`Session`] polls it by hand.

mod mailbox;
mod post;
mod process;
mod terms;

use std::{
    fmt,
    pin::Pin,
    sync::{Mutex, PoisonError},
    task::{Context, Poll, Waker},
};

pub(crate) use mailbox::{Body, Mailbox};
pub use post::Outgoing;
use post::SharedPost;
pub(crate) use process::Process;
use quorate_common::Generator;
use rand_core::SeedableRng;
pub(crate) use terms::Terms;

use crate::{Error, PartyId};

/// One party's side of one run of a protocol: bytes in, bytes out, and at last a result.
///
/// Send each of [`outgoing`](Self::outgoing) to its party, pass what arrives to
/// [`receive`](Self::receive), and repeat until [`is_finished`](Self::is_finished). Messages may
/// arrive early, out of order or twice. There is no clock: drop a session that waits too long, which
/// wipes its secrets.
///
/// **The channels must be authenticated and private**, since messages carry secret shares, and they
/// must keep different runs apart.
///
/// A session works only in the process that started it, since a fork would go on with the same nonces.
pub struct Session<T> {
    me: PartyId,
    /// The other party, if there is only one.
    only_peer: Option<PartyId>,
    process: Process,
    post: SharedPost,
    /// The lock is never contended. It makes a session `Sync`, which a bare future is not.
    state: Mutex<State<T>>,
}

enum State<T> {
    Running(Pin<Box<dyn Future<Output = Result<T, Error>> + Send>>),
    Ended(Result<T, Error>),
}

impl<T> Session<T> {
    /// Runs `protocol` until it first waits.
    pub(crate) fn start<F>(
        terms: Terms,
        rng: Generator,
        protocol: impl FnOnce(Mailbox, Generator) -> F,
    ) -> Result<Self, Error>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let (me, mut rng) = (terms.me, rng);
        let only_peer = (terms.peers.len() == 1).then(|| terms.peers[0]);
        let mailbox = Mailbox::new(terms, &mut rng);
        let post = mailbox.post();
        let state = Mutex::new(State::Running(Box::pin(protocol(mailbox, rng))));
        let mut session = Self { me, only_peer, process: Process::current(), post, state };
        session.advance()?;
        Ok(session)
    }

    /// The party whose side this is.
    pub fn party(&self) -> PartyId {
        self.me
    }

    /// Takes the messages that are ready to be sent. Do this once more after the run has finished.
    pub fn outgoing(&mut self) -> Vec<Outgoing> {
        self.post.lock().take_outgoing()
    }

    /// Takes a message, and does all the work that it makes possible. `from` must be who the channel
    /// says sent it.
    ///
    /// An error ends the run. Only a party's first message for each round is read; a stranger's
    /// message, or one that is earlier than an honest party's can be, is dropped.
    pub fn receive(&mut self, from: PartyId, bytes: &[u8]) -> Result<(), Error> {
        if let State::Ended(result) = self.state_mut() {
            return result.as_ref().map(drop).map_err(Error::clone);
        }
        let delivered =
            self.process.check("session").and_then(|()| self.post.lock().deliver(from, bytes));
        match delivered {
            Ok(()) => self.advance(),
            Err(fatal) => self.end(Err(fatal)),
        }
    }

    /// The parties whose messages the run now needs.
    pub fn awaiting(&self) -> Vec<PartyId> {
        self.post.lock().awaiting()
    }

    /// The longest message that this run accepts, so that a transport can refuse a longer one unread.
    /// Length alone shows no cheat, as the sender may run on other terms. To learn which it is, pass
    /// [`receive`](Self::receive) this many bytes of the message and one more.
    pub fn max_message_len(&self) -> usize {
        self.post.lock().max_len
    }

    /// Whether the run has ended, well or badly.
    pub fn is_finished(&self) -> bool {
        matches!(*self.state.lock().unwrap_or_else(PoisonError::into_inner), State::Ended(_))
    }

    /// The result, or [`Error::Waiting`] if the run has not ended. Take the last
    /// [`outgoing`](Self::outgoing) messages first: the other parties cannot finish without them.
    pub fn finish(mut self) -> Result<T, Error> {
        let (awaiting, unsent) = (self.awaiting(), self.outgoing());
        match self.state.into_inner().unwrap_or_else(PoisonError::into_inner) {
            State::Running(_) => Err(Error::Waiting(awaiting)),
            State::Ended(Ok(_)) if !unsent.is_empty() => {
                Err(Error::Input("the run's last messages were never taken for sending".into()))
            }
            State::Ended(result) => result,
        }
    }

    fn advance(&mut self) -> Result<(), Error> {
        let State::Running(protocol) = self.state_mut() else { return Ok(()) };
        match protocol.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Pending => Ok(()),
            Poll::Ready(result) => self.end(result),
        }
    }

    fn end(&mut self, mut result: Result<T, Error>) -> Result<(), Error> {
        let round = self.post.lock().close();
        if let Err(Error::Abort(abort)) = &mut result {
            abort.round = round;
            self.only_peer.inspect(|&peer| abort.blame_only_peer(peer));
        }
        let verdict = result.as_ref().map(drop).map_err(Error::clone);
        *self.state_mut() = State::Ended(result);
        verdict
    }

    fn state_mut(&mut self) -> &mut State<T> {
        self.state.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> fmt::Debug for Session<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("party", &self.me)
            .field("awaiting", &self.awaiting())
            .finish_non_exhaustive()
    }
}

/// A generator for one run, seeded by the operating system.
pub(crate) fn system_rng() -> Result<Generator, Error> {
    #[cfg(fuzzing)]
    if let Some(rng) = crate::fuzzing::predictable_rng() {
        return Ok(rng);
    }
    let mut seed = zeroize::Zeroizing::new([0; 32]);
    getrandom::fill(seed.as_mut()).map_err(|_| Error::Randomness)?;
    #[cfg(quorate_ctime)]
    quorate_common::ctime::classify_bytes(seed.as_ref());
    Ok(Generator::from_seed(*seed))
}
