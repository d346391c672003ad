use rand_core::CryptoRng;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Context, Error, Residue};

/// The most requests in one batch.
pub const MAX_BATCH: usize = 256;

/// The most sender's inputs that one request can be answered for.
pub const MAX_REPLIES: usize = 4;

/// A public point `X = a·G`, in a group of order `q`, to which the sender's input `a` is tied. This
/// gives the MtA *with check*.
///
/// Use one only where `X` is public already: the receiver can recompute it from the reply.
pub trait Anchor: Sync {
    /// The canonical encoding of `g·G + x·X`, computed in constant time. A peer can make that the
    /// identity, which must have an encoding too.
    fn combine(&self, g: &Residue, x: &Residue) -> Vec<u8>;
}

/// One of the sender's inputs.
#[derive(Clone)]
pub struct Input<'a> {
    pub(crate) value: Residue,
    pub(crate) anchor: Option<&'a dyn Anchor>,
}

impl<'a> Input<'a> {
    /// An input, with a proof that it is the logarithm of `anchor` if there is one.
    pub fn new(value: Residue, anchor: Option<&'a dyn Anchor>) -> Self {
        Self { value, anchor }
    }

    /// The input `a`.
    pub fn value(&self) -> &Residue {
        &self.value
    }

    /// The point that it is tied to.
    pub fn anchor(&self) -> Option<&'a dyn Anchor> {
        self.anchor
    }
}

/// Shares of products, in a row for each request with an entry for each of the sender's inputs.
pub(crate) type Shares = Vec<Vec<Residue>>;

/// Not private, because the `quorate` crate's tests play a cheating [`Mta`].
#[doc(hidden)]
pub trait Sealed {}

/// One party's side of the conversion: the receiver requests, the sender responds, and the receiver
/// finishes.
///
/// A batch has 1 to [`MAX_BATCH`] requests, each answered for the same number of inputs, from 1 to
/// [`MAX_REPLIES`]. For request `i` and input `j`, the two parties' shares `[i][j]` add up to
/// `a[i][j]·b[i]`.
///
/// Only Quorate implements this trait, so it may gain methods.
pub trait Mta: Sealed + Send + Sync {
    /// The receiver's message.
    type Request: Serialize + DeserializeOwned + Send + Sync + 'static;
    /// The sender's message.
    type Reply: Serialize + DeserializeOwned + Send + Sync + 'static;
    /// The receiver's secrets between its two calls.
    type Pending: Send + Sync + 'static;

    /// Requests products with each of `inputs`.
    fn request_batch(
        &self,
        cx: &Context<'_>,
        inputs: &[Residue],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self::Request, Self::Pending), Error>;

    /// Requests products with `count` fresh random inputs, and returns those too. Oblivious
    /// transfer is several times cheaper this way.
    ///
    /// Reveal nothing that depends on them until the reply has arrived. The sender must not rely on
    /// their randomness: a cheating receiver can pick them.
    #[allow(clippy::type_complexity, reason = "an alias would hide the three parts")]
    fn request_random(
        &self,
        cx: &Context<'_>,
        count: usize,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self::Request, Self::Pending, Vec<Residue>), Error> {
        let inputs: Vec<_> = (0..count).map(|_| cx.modulus().random(rng)).collect();
        let (request, pending) = self.request_batch(cx, &inputs, rng)?;
        Ok((request, pending, inputs))
    }

    /// Verifies either kind of request, and answers it with a row of `inputs` for each product
    /// requested.
    fn respond_batch(
        &self,
        cx: &Context<'_>,
        request: &Self::Request,
        inputs: &[Vec<Input<'_>>],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self::Reply, Shares), Error>;

    /// Verifies a reply, and returns the receiver's shares. `anchors` has the shape of the sender's
    /// inputs, and holds the point that each must be tied to, if any.
    fn finish_batch(
        &self,
        cx: &Context<'_>,
        pending: Self::Pending,
        reply: &Self::Reply,
        anchors: &[Vec<Option<&dyn Anchor>>],
    ) -> Result<Shares, Error>;

    /// Requests products with one input `b`.
    fn request(
        &self,
        cx: &Context<'_>,
        b: &Residue,
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self::Request, Self::Pending), Error> {
        self.request_batch(cx, std::slice::from_ref(b), rng)
    }

    /// Answers a single request for each of `inputs`, and returns a share for each.
    fn respond(
        &self,
        cx: &Context<'_>,
        request: &Self::Request,
        inputs: &[Residue],
        rng: &mut dyn CryptoRng,
    ) -> Result<(Self::Reply, Vec<Residue>), Error> {
        let row = inputs.iter().map(|a| Input::new(a.clone(), None)).collect();
        let (reply, shares) = self.respond_batch(cx, request, &[row], rng)?;
        Ok((reply, shares.concat()))
    }

    /// Finishes a single request that was answered for `count` inputs.
    fn finish(
        &self,
        cx: &Context<'_>,
        pending: Self::Pending,
        reply: &Self::Reply,
        count: usize,
    ) -> Result<Vec<Residue>, Error> {
        // One too many is enough for `finish_batch` to refuse.
        let anchors = vec![None; count.min(MAX_REPLIES + 1)];
        Ok(self.finish_batch(cx, pending, reply, &[anchors])?.concat())
    }
}
