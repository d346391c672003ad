//! Bitcoin's Base58Check formats: WIF, and BIP32's extended keys.

use zeroize::Zeroizing;

use super::{Caveat, refusal, text};
use crate::{Curve, Error, ExtendedPublicKey, Hash, Message, SecretKey, derivation::Chain};

const CHECKSUM_LEN: usize = 4;
const WIF_MAINNET: u8 = 0x80;
const WIF_TESTNET: u8 = 0xef;
const XPUB: u32 = 0x0488_b21e;

impl ExtendedPublicKey {
    /// The BIP32 `xpub` that wallets derive addresses from.
    ///
    /// Only a secp256k1 key has one. The format names no curve, so a wallet would take any other
    /// point for one of secp256k1, and show addresses that nobody can spend from.
    pub fn to_xpub(&self) -> Result<String, Error> {
        self.key.require_secp256k1("an xpub")?;
        let Chain { code, depth, parent_fingerprint, child_number } = &self.chain;
        let place = [&[*depth][..], parent_fingerprint, &child_number.to_be_bytes()].concat();
        let mut bytes = [&XPUB.to_be_bytes()[..], &place, code, self.key.as_bytes()].concat();
        bytes.extend(checksum(&bytes));
        Ok(bs58::encode(bytes).into_string())
    }
}

/// Reads a WIF or an extended private key. `None` if the text has the shape of neither.
pub(super) fn secret_key_vartime(text: &str) -> Result<Option<(SecretKey, Vec<Caveat>)>, Error> {
    let text = text::visible(text);
    let is_extended = match (text.len(), text.get(..1), text.get(1..4)) {
        (100..=120, _, Some("pub")) => {
            return Err(refusal("this is an extended public key, not a private key"));
        }
        (100..=120, _, Some("prv")) => true,
        (45..=56, Some("5" | "K" | "L" | "9" | "c"), _) => false,
        (58, Some("6"), _) if text.starts_with("6P") => {
            return Err(refusal("the key is encrypted under BIP38: decrypt it to a WIF first"));
        }
        _ => return Ok(None),
    };
    let name = if is_extended { "extended private key" } else { "WIF key" };
    let mut buffer = Zeroizing::new([0; 120]);
    let len = bs58::decode(text.as_bytes()).onto(buffer.as_mut_slice());
    let len = len.map_err(|_| refusal(format!("the {name} has a character that is not base58")))?;
    match buffer[..len].split_last_chunk() {
        Some((payload, sum)) if *sum == checksum(payload) => {
            if is_extended { extended(payload) } else { wif(payload) }.map(Some)
        }
        _ => Err(refusal(format!("the {name} is mistyped or cut short: its checksum is wrong"))),
    }
}

fn wif(payload: &[u8]) -> Result<(SecretKey, Vec<Caveat>), Error> {
    let unknown = || refusal("the WIF key is not one of Bitcoin's");
    let (&network, rest) = payload.split_first().ok_or_else(unknown)?;
    let (secret, flag) = rest.split_first_chunk::<32>().ok_or_else(unknown)?;
    let caveats = match (network, flag) {
        (WIF_MAINNET, [1]) => vec![],
        (WIF_MAINNET, []) => vec![Caveat::Uncompressed],
        (WIF_TESTNET, [1]) => vec![Caveat::Testnet],
        (WIF_TESTNET, []) => vec![Caveat::Uncompressed, Caveat::Testnet],
        _ => return Err(unknown()),
    };
    Ok((SecretKey::from_bytes(Curve::Secp256k1, secret)?, caveats))
}

fn extended(payload: &[u8]) -> Result<(SecretKey, Vec<Caveat>), Error> {
    let invalid = |why: &str| refusal(format!("the extended private key is invalid: {why}"));
    let (version, chain, key) = fields(payload).ok_or(invalid("it is cut short"))?;
    // BIP32's xprv and tprv, and SLIP-132's zprv, vprv, yprv and uprv.
    let caveats = match version {
        0x0488_ade4 | 0x04b2_430c => vec![],
        0x0435_8394 | 0x045f_18bc => vec![Caveat::Testnet],
        0x049d_7878 => vec![Caveat::NestedSegwit],
        0x044a_4e28 => vec![Caveat::NestedSegwit, Caveat::Testnet],
        _ => return Err(invalid("it is not an xprv, yprv, zprv, tprv, uprv or vprv")),
    };
    if chain.depth == 0 && chain != Chain::master(chain.code) {
        return Err(invalid("it has depth 0, and yet a parent"));
    }
    let secret = key.strip_prefix(&[0]).ok_or(invalid("it holds no private key"))?;
    let mut key = SecretKey::from_bytes(Curve::Secp256k1, secret)?;
    key.chain = Some(chain);
    Ok((key, caveats))
}

/// The version, the chain and the key data.
fn fields(payload: &[u8]) -> Option<(u32, Chain, &[u8])> {
    let (&version, rest) = payload.split_first_chunk()?;
    let (&depth, rest) = rest.split_first()?;
    let (&parent_fingerprint, rest) = rest.split_first_chunk()?;
    let (&child_number, rest) = rest.split_first_chunk()?;
    let (&code, key) = rest.split_first_chunk()?;
    let child_number = u32::from_be_bytes(child_number);
    Some((
        u32::from_be_bytes(version),
        Chain { code, depth, parent_fingerprint, child_number },
        key,
    ))
}

fn checksum(payload: &[u8]) -> [u8; CHECKSUM_LEN] {
    let message = Message::new(Hash::Sha256d, payload);
    *message.digest().as_bytes().first_chunk().expect("a digest has 32 bytes")
}
