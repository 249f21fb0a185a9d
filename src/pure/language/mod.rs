//! The names of languages, from CLDR.

/// A row has a tag in lower case, its name in English, its own name, and its direction.
const CLDR: &str = include_str!("cldr.tsv");

/// In a path, these codes more often stand for something else, such as an edition or a kind of file.
const AMBIGUOUS: &str = "as ba ce co cv ee ia ie ii io os ps rm sc sd se sh so ss st to ts";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Language {
    /// In English.
    pub name: &'static str,
    pub own_name: &'static str,
    pub is_right_to_left: bool,
}

impl Language {
    /// That of a code such as `fr`, `pt_BR` or `zh-Hant-HK`, in any letter case.
    pub fn of(code: &str) -> Option<Self> {
        base(code)?;
        let mut tag = code.to_lowercase().replace('_', "-");
        loop {
            let row = |row: &'static str| row.strip_prefix(&tag)?.strip_prefix('\t');
            if let Some(row) = CLDR.lines().find_map(row) {
                let mut columns = row.split('\t');
                return Some(Self {
                    name: columns.next()?,
                    own_name: columns.next()?,
                    is_right_to_left: columns.next()? == "rtl",
                });
            }
            tag.truncate(tag.rfind('-')?);
        }
    }
}

/// The code of the language whose English name is this word, or else ends with it.
pub fn code_of(word: &str) -> Option<&'static str> {
    let rows = CLDR.lines().filter_map(|row| {
        let (code, rest) = row.split_once('\t')?;
        Some((code, rest.split('\t').next()?))
    });
    let named = rows.filter(|(_, name)| name.rsplit(' ').next() == Some(word));
    let best = named.min_by_key(|(code, name)| (*name != word, code.len()));
    best.map(|(code, _)| code)
}

/// The `pt` of `pt-BR`, if what follows it is a region or a script.
pub fn base(code: &str) -> Option<String> {
    const LONG_PARTS: [&str; 6] = ["419", "hans", "hant", "latn", "cyrl", "arab"];
    let code = code.to_lowercase();
    let mut parts = code.split(['-', '_']);
    let base = parts.next()?.to_owned();
    parts
        .all(|part| part.len() == 2 || LONG_PARTS.contains(&part))
        .then_some(base)
}

pub fn is_english(code: &str) -> bool {
    base(code).is_some_and(|base| base == "en")
}

/// Whether a directory or an ending with this name is most likely named after a language.
pub fn is_likely_code(name: &str) -> bool {
    let is_plain = |base: String| {
        (base.len() == 2 || base == "fil") && !AMBIGUOUS.split(' ').any(|it| it == base)
    };
    base(name).is_some_and(is_plain) && Language::of(name).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_may_change_the_name() {
        for (code, name) in [
            ("zh", "Simplified Chinese"),
            ("zh-CN", "Simplified Chinese"),
            ("zh-HK", "Traditional Chinese"),
            ("zh_hant_MO", "Traditional Chinese"),
            ("pt-BR", "Brazilian Portuguese"),
            ("fr-FR", "French"),
            ("sw", "Swahili"),
        ] {
            assert_eq!(Language::of(code).unwrap().name, name);
        }
        assert!(Language::of("fa").unwrap().is_right_to_left);
        assert_eq!(Language::of("no-code"), None);
    }
}
