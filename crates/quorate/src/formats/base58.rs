//! Bitcoin's Base58Check formats: WIF, and BIP32's extended keys.

use zeroize::Zeroizing;

use super::{Caveat, refusal, text};
use crate::{Curve, Error, ExtendedPublicKey, SecretKey, derivation::Chain};

const WIF_MAINNET: u8 = 0x80;
const WIF_TESTNET: u8 = 0xef;
const XPRV: u32 = 0x0488_ade4;
const XPUB: u32 = 0x0488_b21e;

/// Room for an extended key, as bytes or as text.
const BUFFER_LEN: usize = 120;

impl ExtendedPublicKey {
    /// The BIP32 `xpub` that wallets derive addresses from.
    ///
    /// Only a secp256k1 key has one. The format names no curve, so a wallet would take any other
    /// point for one of secp256k1, and show addresses that nobody can spend from.
    pub fn to_xpub(&self) -> Result<String, Error> {
        self.key.require_secp256k1("an xpub")?;
        let payload = [&header(XPUB, &self.chain), self.key.as_bytes()].concat();
        Ok(bs58::encode(payload).with_check().into_string())
    }
}

impl SecretKey {
    /// The BIP32 `xprv` of a secp256k1 key that has a chain code. It is **not encrypted**.
    pub fn to_xprv_vartime(&self) -> Result<Zeroizing<String>, Error> {
        let header = header(XPRV, &self.extended("an xprv")?.chain);
        let payload = Zeroizing::new([&header[..], &[0], self.as_bytes()].concat());
        // Twice the room that it needs, since a buffer that grows leaves copies behind.
        let mut text = Zeroizing::new(String::with_capacity(2 * BUFFER_LEN));
        bs58::encode(&*payload).with_check().onto(&mut *text).expect("a string has room");
        Ok(text)
    }
}

/// All of an extended key but the key itself.
fn header(version: u32, chain: &Chain) -> Vec<u8> {
    let Chain { code, depth, parent_fingerprint, child_number } = chain;
    [&version.to_be_bytes()[..], &[*depth], parent_fingerprint, &child_number.to_be_bytes(), code]
        .concat()
}

/// Reads a WIF or an extended private key. `None` if the text has the shape of neither.
pub(super) fn secret_key_vartime(text: &str) -> Result<Option<(SecretKey, Vec<Caveat>)>, Error> {
    let text = text::visible(text);
    // Electrum puts the kind of address before a WIF.
    let (script, text) = match text.split_once(':') {
        Some((script, wif)) => match script {
            "p2wpkh" => (None, wif),
            "p2wpkh-p2sh" => (Some(Caveat::NestedSegwit), wif),
            "p2pkh" => (Some(Caveat::Legacy), wif),
            "p2sh" | "p2wsh" | "p2wsh-p2sh" => (Some(Caveat::Multisig), wif),
            _ => return Ok(None),
        },
        None => (None, text.as_str()),
    };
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
    let mut buffer = Zeroizing::new([0; BUFFER_LEN]);
    let len = bs58::decode(text).with_check(None).onto(buffer.as_mut_slice()).map_err(|cause| {
        refusal(match cause {
            bs58::decode::Error::InvalidChecksum { .. } => {
                format!("the {name} is mistyped or cut short: its checksum is wrong")
            }
            _ => format!("the {name} has a character that is not base58"),
        })
    })?;
    let payload = &buffer[..len];
    let (key, mut caveats) = if is_extended { extended(payload) } else { wif(payload) }?;
    caveats.extend(script);
    Ok(Some((key, caveats)))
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
    // BIP32's xprv and tprv; SLIP-132's zprv, vprv, yprv and uprv, and those four with a capital.
    let mut caveats = match version {
        XPRV | 0x04b2_430c => vec![],
        0x0435_8394 | 0x045f_18bc => vec![Caveat::Testnet],
        0x049d_7878 => vec![Caveat::NestedSegwit],
        0x044a_4e28 => vec![Caveat::NestedSegwit, Caveat::Testnet],
        0x02aa_7a99 | 0x0295_b005 => vec![Caveat::Multisig],
        0x0257_5048 | 0x0242_85b5 => vec![Caveat::Multisig, Caveat::Testnet],
        _ => return Err(refusal("the extended private key is not one of Bitcoin's")),
    };
    caveats.extend(Caveat::at_depth(chain.depth.into()));
    if chain.depth == 0 && chain != Chain::master(chain.code) {
        return Err(invalid("it has depth 0, and yet a parent"));
    }
    let secret = key.strip_prefix(&[0]).ok_or(invalid("it holds no private key"))?;
    Ok((SecretKey::from_bytes(Curve::Secp256k1, secret)?.at(chain), caveats))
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
