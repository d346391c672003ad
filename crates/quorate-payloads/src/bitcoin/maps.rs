//! A PSBT's maps of keys and values, with no meaning given to them.

use bitcoin::{
    VarInt,
    consensus::{Decodable, serialize},
};

/// What a binary PSBT starts with.
pub const MAGIC: &[u8] = b"psbt\xff";
const MAX_FIELDS: usize = 100_000;
const OUTPUT_TAP_TREE: u8 = 0x06;

#[derive(Clone)]
pub struct Field {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

pub type Map = Vec<Field>;

/// Reads whole maps off the front of `rest`, for as long as there are any.
pub fn decode(rest: &mut &[u8]) -> Result<Vec<Map>, String> {
    let (mut maps, mut map, mut count, mut unread) = (Vec::new(), Map::new(), 0, *rest);
    while let Some(key) = item(&mut unread) {
        if key.is_empty() {
            maps.push(std::mem::take(&mut map));
            *rest = unread;
            count += 1;
        } else {
            let Some(value) = item(&mut unread) else { break };
            map.push(Field { key: key.into(), value: value.into() });
            // Once parsed, a field, a map and a taproot leaf each take far more than their bytes.
            count += if key == [OUTPUT_TAP_TREE] { value.len().max(1) } else { 1 };
        }
        if count > MAX_FIELDS {
            return Err(format!("a PSBT may have {MAX_FIELDS} fields"));
        }
    }
    Ok(maps)
}

/// A length has only one encoding, so what was decoded comes back byte for byte.
pub fn encode(maps: &[Map]) -> Vec<u8> {
    let mut bytes = MAGIC.to_vec();
    for map in maps {
        bytes.extend(map.iter().flat_map(|field| [&field.key, &field.value]).flat_map(serialize));
        bytes.push(0);
    }
    bytes
}

fn item<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = VarInt::consensus_decode(rest).ok()?.0;
    rest.split_off(..usize::try_from(len).ok()?)
}
