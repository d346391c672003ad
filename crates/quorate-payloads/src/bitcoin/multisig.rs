//! Multisig scripts in P2WSH and P2SH-P2WSH, and the wallet that they come from.

use bitcoin::{
    PublicKey, Script, ScriptBuf,
    bip32::Xpub,
    opcodes::all::OP_CHECKMULTISIG,
    script::Builder,
    secp256k1::{Secp256k1, VerifyOnly},
};
use quorate::Path;

/// What `OP_CHECKMULTISIG` allows.
const MAX_KEYS: usize = 20;

/// `threshold key.. count OP_CHECKMULTISIG`, and nothing more.
pub struct Multisig {
    pub threshold: usize,
    pub keys: Vec<PublicKey>,
    /// Whether it is inside P2SH.
    pub is_nested: bool,
}

/// What `wsh(multi(..))` or `wsh(sortedmulti(..))` says: the script at each path.
pub struct Policy {
    threshold: usize,
    xpubs: Vec<Xpub>,
    is_nested: bool,
    pub is_sorted: bool,
    context: Secp256k1<VerifyOnly>,
}

impl Multisig {
    /// Accepts only a script that its own keys build again. Segwit relays no uncompressed key.
    pub fn parse(witness_script: &Script, is_nested: bool) -> Option<Self> {
        let pushes = witness_script.instructions().map_while(Result::ok).take(1 + MAX_KEYS);
        let keys = pushes.filter_map(|op| PublicKey::from_slice(op.push_bytes()?.as_bytes()).ok());
        let keys: Vec<_> = keys.filter(|key| key.compressed).collect();
        (1..=keys.len())
            .map(|threshold| Self { threshold, keys: keys.clone(), is_nested })
            .find(|multisig| multisig.witness_script() == *witness_script)
    }

    pub fn witness_script(&self) -> ScriptBuf {
        let start = Builder::new().push_int(self.threshold as i64);
        let with_keys = self.keys.iter().fold(start, Builder::push_key);
        with_keys.push_int(self.keys.len() as i64).push_opcode(OP_CHECKMULTISIG).into_script()
    }

    pub fn script_pubkey(&self) -> ScriptBuf {
        let native = self.witness_script().to_p2wsh();
        if self.is_nested { native.to_p2sh() } else { native }
    }

    /// As BIP67 orders keys.
    pub fn is_sorted(&self) -> bool {
        self.keys.is_sorted_by_key(|key| key.inner.serialize())
    }
}

impl Policy {
    /// The policy that gives `multisig` at `path`, if `candidates` has an xpub for each of its keys.
    ///
    /// Nobody need vouch for the candidates. A child key depends on a hash of its parent's key and
    /// chain code, so no second xpub can be found that leads to it. That takes at least one step.
    pub fn behind(
        multisig: &Multisig,
        path: &Path,
        candidates: &[Xpub],
        is_sorted: bool,
    ) -> Option<Self> {
        let (&Multisig { threshold, is_nested, .. }, &[branch, index]) = (multisig, path.steps())
        else {
            return None;
        };
        let context = Secp256k1::verification_only();
        let child = |xpub: &Xpub| {
            let parent = xpub.ckd_pub(&context, branch.into()).ok()?;
            Some((parent.ckd_pub(&context, index.into()).ok()?.public_key, *xpub))
        };
        let children: Vec<_> = candidates.iter().filter_map(child).collect();
        let xpub = |key: &PublicKey| Some(children.iter().find(|it| it.0 == key.inner)?.1);
        let xpubs = multisig.keys.iter().map(xpub).collect::<Option<_>>()?;
        Some(Self { threshold, xpubs, is_nested, is_sorted, context })
    }

    /// Takes one step from each xpub.
    pub fn child(&self, step: u32) -> Option<Self> {
        let xpubs = self.xpubs.iter().map(|xpub| xpub.ckd_pub(&self.context, step.into()).ok());
        Some(Self { xpubs: xpubs.collect::<Option<_>>()?, context: self.context.clone(), ..*self })
    }

    /// The script of the xpubs' own keys.
    pub fn script_pubkey(&self) -> ScriptBuf {
        let mut keys: Vec<_> = self.xpubs.iter().map(|it| PublicKey::new(it.public_key)).collect();
        if self.is_sorted {
            keys.sort_by_key(|key| key.inner.serialize());
        }
        Multisig { threshold: self.threshold, keys, is_nested: self.is_nested }.script_pubkey()
    }

    /// Whether `script` is the one at `path`, which must have two steps.
    pub fn gives(&self, script: &Script, path: &Path) -> bool {
        self.at(path).is_some_and(|leaf| leaf.script_pubkey() == *script)
    }

    /// The order that sorting the keys at `path` gives to the cosigners.
    pub fn sorted_order(&self, path: &Path) -> Option<Vec<usize>> {
        let xpubs = self.at(path)?.xpubs;
        let mut places = Vec::from_iter(0..xpubs.len());
        places.sort_by_key(|&place| xpubs[place].public_key.serialize());
        Some(places)
    }

    fn at(&self, path: &Path) -> Option<Self> {
        let &[branch, index] = path.steps() else { return None };
        self.child(branch)?.child(index)
    }
}
