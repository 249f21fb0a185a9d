//! What one need says about producers and facets, before any other contract is known.

use serde::{Deserialize, Serialize};

use super::diagnostic::Place;
use super::requires::{is_path, normal_glob};
use super::words::{self, Kind, Token, follows, phrase, says};
use crate::pure::view::View;

/// The facts that the wiring rules ask for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Need {
    pub place: Place,
    /// Its start, to quote.
    pub words: String,
    /// Its key, and the code spans listed along with it.
    pub keys: Vec<String>,
    pub mentions: Vec<Mention>,
    /// The names in negated spans.
    pub denied: Vec<String>,
    /// If its producer is a family, it takes only the instance with its own key.
    pub per_key: bool,
    /// The word after "each" or "every", without any "per-".
    pub each: Option<String>,
    pub atomic: bool,
    pub talks_of_facets: bool,
    pub hedge: Option<String>,
    /// How its producer's contract fingerprint must start.
    pub revision: Option<String>,
    /// Its words after any key, as `gist` compares them.
    pub gist: Option<String>,
}

/// Words that may name a node or a facet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mention {
    pub text: String,
    pub code: bool,
    /// A bold phrase, in lower case.
    pub title: bool,
    pub key: bool,
    /// It stands where a producer does.
    pub credited: bool,
    /// If it is no node, the need names an unknown producer.
    pub insists: bool,
    /// It is called a facet.
    pub marked: bool,
    /// It is a key that "from" or "of" follows.
    pub taken: bool,
    /// After "the files of".
    pub files: bool,
    /// It is called a node after an aside or in one, as in "the `mail` (Inbox) gateway" or "the Inbox (`mail`) gateway".
    pub named_after_aside: bool,
    /// It comes soon after "and", "plus" or "with".
    pub joined: bool,
    /// It is a key that only labels what follows.
    pub label: bool,
    /// It is called a part of a file, as in "the `Install` section of".
    pub part: bool,
    /// It stands where the files that a label means do: right after it, or as in "the pages under `docs/`".
    pub labelled: bool,
}

const HEDGES: [&str; 8] = [
    "like|previously|formerly|maybe|perhaps|possibly",
    "used to",
    "consumed by",
    "no longer",
    "similar to",
    "same as",
    "as in",
    "feeds|goes into|to",
];
pub const SECTION_NOUNS: &str = "section|heading";
pub const FIELD_NOUNS: &str = "field|key|value|table";
const NODE_NOUNS: &str = "gateway|responsibility|node|gateways|responsibilities|nodes";

/// The first sentence, and any note on who maintains it.
pub fn evidence(tokens: &[Token]) -> Vec<Token> {
    let mut evidence = Vec::new();
    for (index, sentence) in words::split(tokens, ".|!|?").into_iter().enumerate() {
        let bracket = (0..sentence.len()).find(|at| phrase(sentence, *at, "( maintained by"));
        let bracket = if phrase(sentence, 0, "(") {
            Some(0)
        } else {
            bracket
        };
        if index == 0 || phrase(sentence, 0, "maintained|supplied by") {
            evidence.extend_from_slice(sentence);
        } else if let Some(open) = bracket {
            evidence.extend_from_slice(&sentence[open..words::after_brackets(sentence, open)]);
        } else {
            continue;
        }
        evidence.push(Token::mark("."));
    }
    evidence
}

impl Need {
    /// `keyed` says that the first token of the evidence is the need's key.
    pub fn read(place: Place, words: String, evidence: &[Token], keyed: bool) -> Self {
        let (kept, cut) = words::cut_negations(evidence);
        let mut mentions: Vec<_> = (0..kept.len())
            .map(|at| mention(&kept, at, keyed))
            .collect();
        let pairs: Vec<_> = (0..kept.len())
            .filter_map(|at| Some((at, words::next_in_list(&kept, at)?)))
            .collect();
        for &(at, next) in &pairs {
            let this = mentions[at].clone();
            let other = &mut mentions[next];
            other.key |= this.key && this.code;
            // In "`a` from `x` and `b` from `y`", `b` starts afresh.
            if !phrase(&kept, next + 1, "from|of|facet|facets") && this.credited {
                other.credited |=
                    this.code || other.text.contains('-') || ends_clause(&kept, next + 1);
                other.insists |= this.insists && this.code;
                other.files |= this.files;
            }
            other.marked |= this.marked && this.code && !other.credited;
        }
        for &(at, next) in pairs.iter().rev() {
            let other = mentions[next].clone();
            let this = &mut mentions[at];
            this.marked |= other.marked && !this.credited;
            this.taken |= other.taken;
            if other.credited && other.code && !this.marked && !phrase(&kept, next + 1, "'s") {
                (this.credited, this.insists) = (true, other.insists);
            }
        }
        if mentions.iter().any(|it| it.labelled && is_path(&it.text)) {
            // `requires` and `views` have read these.
            for (at, it) in mentions.iter_mut().enumerate() {
                let is_view = it.code && follows(&kept, at, "as") && View::parse(&it.text).is_ok();
                if is_view || it.text.starts_with('!') {
                    it.text.clear();
                }
            }
        }
        mentions
            .retain(|it| !it.text.is_empty() && (it.code || it.key || it.credited || it.marked));
        for run in kept
            .chunk_by(|a, b| a.bold == b.bold)
            .filter(|run| run[0].bold)
        {
            let words: Vec<_> = run
                .iter()
                .filter(|token| token.is_word())
                .map(|token| token.text.as_str())
                .collect();
            mentions.push(Mention {
                text: words.join(" ").to_lowercase(),
                title: true,
                ..Mention::default()
            });
        }
        let denied = cut
            .into_iter()
            .filter(|token| token.kind != Kind::Mark)
            .map(|token| token.text);
        Self {
            place,
            words,
            keys: mentions
                .iter()
                .filter(|it| it.key)
                .map(|it| it.text.clone())
                .collect(),
            mentions,
            denied: denied.collect(),
            per_key: phrase(evidence, 0, "this")
                || kept
                    .iter()
                    .any(|token| token.text.contains("<id>") || token.text.contains("<key>")),
            each: kept
                .windows(2)
                .find(|pair| pair[0].is("each|every") && pair[1].is_word())
                .map(|pair| pair[1].text.trim_start_matches("per-").to_owned()),
            atomic: kept.iter().any(is_atomic) || says(&kept, "whole|entire truth|truths"),
            talks_of_facets: says(&kept, "facet|facets"),
            hedge: hedge(evidence, keyed),
            revision: None,
            gist: super::gist::of_need(&evidence[evidence.len().min(usize::from(keyed))..]),
        }
    }

    /// Its label, and the globs that it names, if it has both.
    pub fn labelled_paths(&self) -> Option<(String, Vec<String>)> {
        let label = self.mentions.iter().find(|it| it.label)?;
        let paths = self
            .mentions
            .iter()
            .filter(|it| it.code && !it.key && is_path(&it.text));
        let globs = Vec::from_iter(paths.filter_map(|it| normal_glob(&it.text)));
        (!globs.is_empty() && !is_path(&label.text)).then(|| (label.text.clone(), globs))
    }
}

fn is_atomic(token: &Token) -> bool {
    token.is("atomic") || token.text == "@atomic"
}

fn hedge(evidence: &[Token], keyed: bool) -> Option<String> {
    // "`x` is not needed" denies the key itself.
    let verb = 1 + usize::from(phrase(evidence, 1, ":|—"));
    let denial = verb + usize::from(phrase(evidence, verb, "is|are|does|do|must|should"));
    let of_another = evidence.get(denial + 1).is_some_and(Token::is_code);
    if let Some(token) = evidence
        .get(denial)
        .filter(|token| keyed && token.negates() && !of_another)
    {
        return Some(token.text.clone());
    }
    (0..evidence.len()).find_map(|at| {
        let length = HEDGES
            .iter()
            .find(|hedge| phrase(evidence, at, hedge))?
            .split(' ')
            .count();
        Some(
            evidence[at..at + length]
                .iter()
                .map(|token| token.text.as_str())
                .collect::<Vec<_>>()
                .join(" "),
        )
    })
}

fn ends_clause(tokens: &[Token], at: usize) -> bool {
    tokens.get(at).is_none_or(|token| {
        token.kind == Kind::Mark
            || token.is("and|for|as|via|with|only|in|on|at|so|which|that|to|when")
    })
}

fn is_what_a_label_means(tokens: &[Token], at: usize) -> bool {
    const FILES: &str = "file|files|folder|folders|directory|directories";
    const CONTENTS: &str = "file|files|page|pages|code|source|sources|module|modules|document|documents|docs|notes|\
                            settings|contents|text|everything";
    let Some(between) = tokens.get(2..at) else {
        return false;
    };
    let says_files = follows(tokens, at, FILES)
        || follows(tokens, at, &format!("{FILES} :"))
        || follows(tokens, at, &format!("{CONTENTS} in|under|at|matching"));
    // In "new orders, with the schema in the file `a.json`", the file only describes what is needed.
    let is_an_aside =
        |it: &Token| it.is(",|;|(|—|as|see|per|with|described|defined|documented|specified");
    between.iter().all(|it| it.is("the|both")) || (says_files && !between.iter().any(is_an_aside))
}

fn mention(tokens: &[Token], at: usize, keyed: bool) -> Mention {
    let token = &tokens[at];
    if token.kind == Kind::Mark || is_atomic(token) || token.is("the|'s|a|an|of|from") {
        return Mention::default();
    }
    let code = token.is_code();
    let key = keyed && at == 0;
    let name_like = code || token.text.contains(['-', '_']);
    let marked = phrase(tokens, at + 1, "facet|facets")
        || token.text.starts_with("#### ")
        || code
            && ["facet|facets", "facet|facets (|:"]
                .iter()
                .any(|words| follows(tokens, at, words));
    // A plain word that another follows is more likely an adjective: "a view of usage trends".
    let stands_alone = name_like || ends_clause(tokens, at + 1);
    let one_more = at > 0 && tokens[at - 1].is_word() && !tokens[at - 1].is("'s");
    let gaps = [
        (0, true),
        (1, follows(tokens, at, "the") || one_more && name_like),
        (2, one_more && follows(tokens, at.saturating_sub(1), "the")),
    ];
    let after = |words: &str| {
        gaps.iter()
            .any(|(gap, fits)| *fits && follows(tokens, at - gap, words))
    };
    let credited_after = stands_alone && !marked && (after("from|of") || after("maintained by"));
    let named = phrase(tokens, at + 1, NODE_NOUNS);
    let credited_before = named
        || ["'s|truth", "( via", "( each via"]
            .iter()
            .any(|words| phrase(tokens, at + 1, words));
    let credited = credited_after || credited_before;
    let plainly = follows(tokens, at, "maintained by")
        || follows(tokens, at, "facet|facets|truth|files of")
        || follows(tokens, at, "from") && (name_like || keyed && at == 2);
    Mention {
        text: token.text.trim_start_matches("#### ").to_owned(),
        code,
        title: false,
        key,
        credited,
        insists: credited && code || credited_after && plainly || named && name_like,
        marked,
        taken: code
            && phrase(tokens, at + 1, "from|of")
            && (key || keyed && follows(tokens, at, ",|and")),
        files: credited && after("files of"),
        named_after_aside: code
            && (phrase(tokens, at + 1, "(")
                && phrase(tokens, words::after_brackets(tokens, at + 1), NODE_NOUNS)
                || follows(tokens, at, "(")
                    && phrase(tokens, at + 1, ")")
                    && phrase(tokens, at + 2, NODE_NOUNS)),
        joined: says(&tokens[at.saturating_sub(5)..at], "and|plus|with|well|&|+"),
        label: key && phrase(tokens, 1, ":|—|from|of"),
        labelled: code && keyed && phrase(tokens, 1, ":|—") && is_what_a_label_means(tokens, at),
        part: code
            && phrase(
                tokens,
                at + 1,
                &format!("{SECTION_NOUNS}|{FIELD_NOUNS} of|in|from"),
            ),
    }
}
