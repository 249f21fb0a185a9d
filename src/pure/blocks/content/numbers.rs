//! Whether a result has the numbers of its source, however its language writes them.

use super::{Suspicion, Words};

/// The zero of each script that has digits of its own.
const ZEROS: [char; 15] = [
    '0', '٠', '۰', '०', '০', '੦', '૦', '୦', '౦', '೦', '๐', '໐', '၀', '០', '０',
];
const MONTHS: &str = "january february march april may june july august september october november december \
    jan feb mar apr jun jul aug sep sept oct nov dec";
/// An English word that starts with one of these may be written in digits.
const NUMERALS: &str = "ten eleven twel thirt fourteen fift sixt sevent eighte eighty ninet twent fort hundred \
    thousand million billion trillion dozen decade century half quarter fortnight noon midnight";
/// Beside these, a number loses or gains zeros: 10,000 is 1万, and 100 million is 1億.
const SCALES: [&str; 16] = [
    "万",
    "萬",
    "億",
    "亿",
    "千",
    "만",
    "억",
    "천",
    "тыс",
    "тис",
    "लाख",
    "करोड़",
    "thousand",
    "million",
    "billion",
    "mil ",
];

struct Number {
    /// In ASCII digits, with `.` for each separator.
    written: String,
    /// The same without the separators of thousands.
    value: String,
    /// It is inside a word, as in `i18n`.
    is_in_word: bool,
}

/// The first number of two or more digits that one text has and the other lacks.
pub fn compare(source: &Words, result: &Words) -> Option<Suspicion> {
    let ours = numbers(&source.text);
    let theirs = numbers(&result.text);
    if ours.is_empty() && theirs.is_empty() {
        return None;
    }
    let has_scale = |words: &Words| SCALES.iter().any(|scale| words.text.contains(scale));
    let is_scaled = has_scale(source) || has_scale(result);
    let has_clock = [source, result]
        .iter()
        .any(|it| it.list.iter().any(|word| is_afternoon(word)));
    let is_among = |number: &Number, others: &[Number]| {
        let is_same = |other: &Number| {
            other.value == number.value || (is_scaled && other.figures() == number.figures())
        };
        // A date or a time has the same parts in another order, or with other marks between them.
        let has_part = |part: u64| {
            let mut parts = others.iter().flat_map(Number::parts);
            parts.any(|other| other == part || (has_clock && other.abs_diff(part) == 12))
        };
        number.value.len() < 2
            || others.iter().any(is_same)
            || (!number.has_padded_group() && number.parts().all(has_part))
    };
    let has_month = source
        .list
        .iter()
        .any(|word| MONTHS.split(' ').any(|month| month == word));
    let is_numeral = |word: &String| NUMERALS.split(' ').any(|numeral| word.starts_with(numeral));
    let has_numeral = source.list.iter().any(is_numeral);
    let is_from_words = |number: &Number| {
        let is_month = has_month && number.parts().any(|part| (1..=12).contains(&part));
        has_numeral || is_month || (has_clock && number.parts().all(|part| part < 24))
    };
    let mut lost = Vec::from_iter(ours.iter().filter(|it| !is_among(it, &theirs)));
    let mut added = Vec::from_iter(theirs.iter().filter(|it| !is_among(it, &ours)));
    // A word such as `i18n` may be spelt out, or stand for one that is, but its digits may not change.
    if !added.iter().any(|it| it.is_in_word) {
        lost.retain(|it| !it.is_in_word);
    }
    added.retain(|it| !it.is_in_word && !is_from_words(it));
    if let Some(lost) = lost.first() {
        return Some(Suspicion::LacksNumber(lost.value.clone()));
    }
    let added = added.first()?;
    Some(Suspicion::AddsNumber(added.value.clone()))
}

/// `pm`, or `3pm`.
fn is_afternoon(word: &str) -> bool {
    word.trim_start_matches(|c: char| c.is_ascii_digit()) == "pm"
}

impl Number {
    fn parts(&self) -> impl Iterator<Item = u64> {
        self.written
            .split('.')
            .map(|part| part.parse().unwrap_or(u64::MAX))
    }

    /// Whether it has a part such as `000`, as no date, time or list has.
    fn has_padded_group(&self) -> bool {
        let mut groups = self.written.split('.').skip(1);
        groups.any(|group| group.len() == 3 && group.starts_with('0'))
    }

    /// Its digits, without the zeros around them.
    fn figures(&self) -> String {
        self.value.replace('.', "").trim_matches('0').to_owned()
    }
}

fn digit(c: char) -> Option<char> {
    let offset = |zero: &char| u32::from(c).checked_sub(u32::from(*zero));
    ZEROS
        .iter()
        .find_map(|zero| char::from_digit(offset(zero)?, 10))
}

fn numbers(text: &str) -> Vec<Number> {
    let chars = Vec::from_iter(text.chars().map(|c| digit(c).unwrap_or(c)));
    let digits_at = |at: usize| {
        chars
            .iter()
            .skip(at)
            .take_while(|c| c.is_ascii_digit())
            .count()
    };
    let mut found = Vec::new();
    let mut at = 0;
    while at < chars.len() {
        let first = digits_at(at);
        if first == 0 {
            at += 1;
            continue;
        }
        let follows_letter = chars[..at].last().is_some_and(char::is_ascii_lowercase);
        let mut written = String::from_iter(&chars[at..at + first]);
        let mut value = written.clone();
        at += first;
        while let Some(&mark) = chars.get(at) {
            let length = digits_at(at + 1);
            // India groups by two, but for the last three.
            let is_lakh = length == 2 && mark == ',' && chars.get(at + 3) == Some(&',');
            let is_group = first <= 3 && (length == 3 || (is_lakh && digits_at(at + 4) > 1));
            let is_point = ".,٫．".contains(mark);
            let is_gap = mark.is_whitespace() || "'’٬，".contains(mark);
            if length == 0 || !(is_point || (is_gap && is_group)) {
                break;
            }
            let part = String::from_iter(&chars[at + 1..=at + length]);
            written.extend([".", &part]);
            value.extend([if is_group { "" } else { "." }, &part]);
            at += 1 + length;
        }
        let is_in_word = follows_letter && chars.get(at).is_some_and(char::is_ascii_lowercase);
        found.push(Number {
            written,
            value,
            is_in_word,
        });
    }
    found
}
