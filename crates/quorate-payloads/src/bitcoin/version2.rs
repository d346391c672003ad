//! PSBT version 2 (BIP370), which spreads the transaction over the maps. The `bitcoin` crate reads
//! only version 0, so the transaction is put together here.

use bitcoin::{
    Amount, EcdsaSighashType, OutPoint, Sequence, Transaction, TxIn, TxOut, VarInt,
    absolute::{LOCK_TIME_THRESHOLD, LockTime},
    consensus::{Decodable, deserialize, serialize},
};

use super::{
    amounts::NEEDS_INPUT_AND_OUTPUT,
    maps::{Field, Map},
    psbt::CUT_SHORT,
};

/// A field that has no key data: its type, and its name in the BIP.
#[derive(Clone, Copy)]
struct Type(u8, &'static str);

const UNSIGNED_TX: Type = Type(0x00, "PSBT_GLOBAL_UNSIGNED_TX");
const TX_VERSION: Type = Type(0x02, "PSBT_GLOBAL_TX_VERSION");
const FALLBACK_LOCKTIME: Type = Type(0x03, "PSBT_GLOBAL_FALLBACK_LOCKTIME");
const INPUT_COUNT: Type = Type(0x04, "PSBT_GLOBAL_INPUT_COUNT");
const OUTPUT_COUNT: Type = Type(0x05, "PSBT_GLOBAL_OUTPUT_COUNT");
const TX_MODIFIABLE: Type = Type(0x06, "PSBT_GLOBAL_TX_MODIFIABLE");
const VERSION: Type = Type(0xfb, "PSBT_GLOBAL_VERSION");
const PREVIOUS_TXID: Type = Type(0x0e, "PSBT_IN_PREVIOUS_TXID");
const OUTPUT_INDEX: Type = Type(0x0f, "PSBT_IN_OUTPUT_INDEX");
const SEQUENCE: Type = Type(0x10, "PSBT_IN_SEQUENCE");
const TIME_LOCKTIME: Type = Type(0x11, "PSBT_IN_REQUIRED_TIME_LOCKTIME");
const HEIGHT_LOCKTIME: Type = Type(0x12, "PSBT_IN_REQUIRED_HEIGHT_LOCKTIME");
const AMOUNT: Type = Type(0x03, "PSBT_OUT_AMOUNT");
const SCRIPT: Type = Type(0x04, "PSBT_OUT_SCRIPT");

const INPUTS_MODIFIABLE: u8 = 1;
const OUTPUTS_MODIFIABLE: u8 = 2;
const HAS_SIGHASH_SINGLE: u8 = 4;

/// The lock times that one input can take.
struct Required {
    height: Option<u32>,
    time: Option<u32>,
}

pub fn version(global: &Map) -> Result<u32, String> {
    Ok(VERSION.optional(global)?.unwrap_or(0))
}

/// The same PSBT with its transaction in the global map. Its other fields stay, to be passed over.
pub fn to_version_0(maps: &[Map]) -> Result<Vec<Map>, String> {
    let (global, rest) = maps.split_first().ok_or(CUT_SHORT)?;
    if UNSIGNED_TX.bytes(global)?.is_some() {
        return Err(format!("this PSBT has version 2, which forbids {}", UNSIGNED_TX.1));
    }
    TX_MODIFIABLE.optional::<u8>(global)?;
    let count = |field: Type| match field.required(global)? {
        VarInt(0) => Err(NEEDS_INPUT_AND_OUTPUT.to_owned()),
        VarInt(count) => Ok(usize::try_from(count).unwrap_or(usize::MAX)),
    };
    let (inputs, rest) = rest.split_at_checked(count(INPUT_COUNT)?).ok_or(CUT_SHORT)?;
    let outputs = rest.get(..count(OUTPUT_COUNT)?).ok_or(CUT_SHORT)?;
    let transaction = Transaction {
        version: TX_VERSION.required(global)?,
        lock_time: lock_time(global, &each("input", inputs, required_lock_times)?)?,
        input: each("input", inputs, input)?,
        output: each("output", outputs, output)?,
    };
    let mut maps = maps.to_vec();
    maps[0].retain(|field| field.key != [VERSION.0]);
    maps[0].push(Field { key: vec![UNSIGNED_TX.0], value: serialize(&transaction) });
    Ok(maps)
}

/// In version 0, these fields could show another program another transaction than the one we sign.
pub fn check_absent(maps: &[Map], inputs: usize) -> Result<(), String> {
    for (index, map) in maps.iter().enumerate() {
        let types: &[Type] = match index {
            0 => &[TX_VERSION, FALLBACK_LOCKTIME, INPUT_COUNT, OUTPUT_COUNT, TX_MODIFIABLE],
            _ if index <= inputs => {
                &[PREVIOUS_TXID, OUTPUT_INDEX, SEQUENCE, TIME_LOCKTIME, HEIGHT_LOCKTIME]
            }
            _ => &[AMOUNT, SCRIPT],
        };
        if let Some(Type(_, name)) = types.iter().find(|it| map.iter().any(|f| f.key == [it.0])) {
            return Err(format!("this PSBT has version 0, which forbids {name}"));
        }
    }
    Ok(())
}

/// Tells later programs what they can no longer change, as a signer must.
pub fn record_signature(global: &mut Map, sighash: EcdsaSighashType) {
    use EcdsaSighashType as Sighash;
    let (cleared, set) = match sighash {
        Sighash::All => (INPUTS_MODIFIABLE | OUTPUTS_MODIFIABLE, 0),
        Sighash::None => (INPUTS_MODIFIABLE, 0),
        Sighash::Single => (INPUTS_MODIFIABLE | OUTPUTS_MODIFIABLE, HAS_SIGHASH_SINGLE),
        Sighash::AllPlusAnyoneCanPay => (OUTPUTS_MODIFIABLE, 0),
        Sighash::NonePlusAnyoneCanPay => (0, 0),
        Sighash::SinglePlusAnyoneCanPay => (OUTPUTS_MODIFIABLE, HAS_SIGHASH_SINGLE),
    };
    match global.iter_mut().find(|field| field.key == [TX_MODIFIABLE.0]) {
        Some(field) => field.value.iter_mut().for_each(|flags| *flags = (*flags & !cleared) | set),
        None if set != 0 => global.push(Field { key: vec![TX_MODIFIABLE.0], value: vec![set] }),
        None => {}
    }
}

fn each<T>(
    what: &str,
    maps: &[Map],
    read: fn(&Map) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let read = |(index, map)| read(map).map_err(|cause| format!("{what} {index}: {cause}"));
    maps.iter().enumerate().map(read).collect()
}

fn input(map: &Map) -> Result<TxIn, String> {
    Ok(TxIn {
        previous_output: OutPoint::new(PREVIOUS_TXID.required(map)?, OUTPUT_INDEX.required(map)?),
        sequence: SEQUENCE.optional(map)?.unwrap_or(Sequence::MAX),
        ..TxIn::default()
    })
}

fn output(map: &Map) -> Result<TxOut, String> {
    let amount = u64::try_from(AMOUNT.required::<i64>(map)?);
    Ok(TxOut {
        value: Amount::from_sat(amount.map_err(|_| format!("its {} is negative", AMOUNT.1))?),
        script_pubkey: SCRIPT.bytes(map)?.ok_or_else(|| SCRIPT.missing())?.to_vec().into(),
    })
}

fn required_lock_times(map: &Map) -> Result<Required, String> {
    let (height, time) = (HEIGHT_LOCKTIME.optional(map)?, TIME_LOCKTIME.optional(map)?);
    if height.is_some_and(|height| !(1..LOCK_TIME_THRESHOLD).contains(&height)) {
        return Err(format!("its {} is not a block height", HEIGHT_LOCKTIME.1));
    } else if time.is_some_and(|time| time < LOCK_TIME_THRESHOLD) {
        return Err(format!("its {} is not a time", TIME_LOCKTIME.1));
    }
    Ok(Required { height, time })
}

/// The latest of the kind that every input can take, and a height if both kinds will do.
fn lock_time(global: &Map, inputs: &[Required]) -> Result<LockTime, String> {
    let fallback = FALLBACK_LOCKTIME.optional(global)?.unwrap_or(0);
    let latest = |kind: fn(&Required) -> Option<u32>| {
        let locked = inputs.iter().filter(|input| input.height.or(input.time).is_some());
        let all: Vec<_> = locked.map(kind).collect::<Option<_>>()?;
        Some(all.into_iter().max().unwrap_or(fallback))
    };
    let chosen = latest(|input| input.height).or_else(|| latest(|input| input.time));
    let clash = "one input requires a block height as the lock time, and another a time";
    Ok(LockTime::from_consensus(chosen.ok_or(clash)?))
}

impl Type {
    fn bytes(self, map: &Map) -> Result<Option<&[u8]>, String> {
        let mut found = map.iter().filter(|field| field.key.starts_with(&[self.0]));
        match (found.next(), found.next()) {
            (None, _) => Ok(None),
            (Some(field), None) if field.key.len() == 1 => Ok(Some(&field.value)),
            _ => Err(format!("its {} is repeated, or has key data", self.1)),
        }
    }

    fn optional<T: Decodable>(self, map: &Map) -> Result<Option<T>, String> {
        let value = self.bytes(map)?.map(deserialize).transpose();
        value.map_err(|_| format!("its {} has the wrong length", self.1))
    }

    fn required<T: Decodable>(self, map: &Map) -> Result<T, String> {
        self.optional(map)?.ok_or_else(|| self.missing())
    }

    fn missing(self) -> String {
        format!("it lacks {}, which version 2 requires", self.1)
    }
}
