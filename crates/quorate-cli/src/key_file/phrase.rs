//! A wallet's recovery phrase (BIP39), in any of the standard's languages. No error quotes a word.

use age::secrecy::ExposeSecret;
use bip39::{Error, Language, Mnemonic};
use quorate::SecretKey;
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use super::{Form, KeyFile, Password};
use crate::failure::{Failure, Result};

const OTHER_KINDS: &str = "If it is another kind of phrase, such as Electrum's or SLIP-39, import \
                           the xprv that its wallet exports";

/// `None` if `text` does not look like a phrase. Looking up its words is not constant-time.
pub fn read(text: &str, password: &Password) -> Result<Option<KeyFile>> {
    // People write the words with capitals, commas or numbers, none of which count.
    let text = wiped(text.nfkd().flat_map(char::to_lowercase));
    let is_gap = |c: char| {
        c.is_whitespace() || c.is_ascii_punctuation() || matches!(c, '\u{200b}' | '、' | '“' | '”')
    };
    let (numbers, words): (Vec<_>, Vec<_>) = text
        .split(is_gap)
        .filter(|token| !token.is_empty())
        .partition(|token| token.bytes().all(|byte| byte.is_ascii_digit()));
    let is_known = |word: &str| Language::ALL.iter().any(|list| list.find_word(word).is_some());
    if words.iter().filter(|word| is_known(word)).count() < (words.len() / 3).max(3) {
        return Ok(None);
    }
    // Two columns are read across, and one wrong order in 16 has the right checksum.
    let in_order = numbers.iter().map(|number| number.parse().unwrap_or(0)).eq(1..=words.len());
    if !numbers.is_empty() && !in_order {
        return Err(Failure::new(
            "the phrase's words are not numbered 1, 2, 3 and so on: write only the words, in order",
        ));
    }
    let mnemonic = parse(&wiped(words.iter().flat_map(|word| word.chars().chain([' ']))))?;
    let passphrase = wiped(password.of_phrase()?.expose_secret().nfkd());
    let key = SecretKey::from_seed(&*Zeroizing::new(mnemonic.to_seed_normalized(&passphrase)))?;
    Ok(Some(KeyFile { key, form: Form::Phrase { has_passphrase: !passphrase.is_empty() } }))
}

/// Some lists share words, so each is tried. The seed depends on the words alone.
fn parse(words: &str) -> Result<Mnemonic> {
    let mut errors = Vec::new();
    for &list in Language::ALL {
        match Mnemonic::parse_in_normalized(list, words) {
            Ok(mnemonic) => return Ok(mnemonic),
            Err(error) => errors.push(error),
        }
    }
    let progress = |error: &Error| if let Error::UnknownWord(i) = error { *i } else { usize::MAX };
    let cause = match errors.into_iter().max_by_key(progress) {
        Some(Error::BadWordCount(count)) => {
            format!("the phrase has {count} words, and one of BIP39 has 12, 15, 18, 21 or 24")
        }
        Some(Error::UnknownWord(i)) => {
            format!("word {} of the phrase is not one of BIP39's", i + 1)
        }
        _ => "the phrase fails BIP39's checksum: a word is mistyped or out of order".into(),
    };
    Err(Failure::new(format!("{cause}. {OTHER_KINDS}")))
}

/// Collects secret text without growing a buffer, which would leave copies behind.
pub(super) fn wiped(chars: impl Iterator<Item = char> + Clone) -> Zeroizing<String> {
    let mut text = Zeroizing::new(String::with_capacity(chars.clone().map(char::len_utf8).sum()));
    text.extend(chars);
    text
}
