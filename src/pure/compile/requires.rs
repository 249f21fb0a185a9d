//! Finds the needs under `### Requires`, and a gateway's files under `### Receives`.

use super::diagnostic::{Code, Place, Report};
use super::need::{self, Need};
use super::views::{self, Viewing};
use super::words::{self, Kind, Token, phrase, says};
use crate::pure::contract::{self, Block, BlockKind, Contract, Section, inline};
use crate::pure::glob::Glob;

const MAX_QUOTED_CHARS: usize = 160;
const EXTENSIONS: &str = "c cfg conf cpp css csv db go h htm html ini java jpg js json jsonl lock log md ndjson pdf \
                          png py rb rs sh sql svg toml ts tsv txt xml yaml yml";

#[derive(Default)]
pub struct Requires {
    pub needs: Vec<Need>,
    /// Globs that are sure to be files, each with whether it makes a family, and its line.
    pub globs: Vec<(String, bool, usize)>,
    pub views: Vec<Viewing>,
    pub logs: Vec<String>,
    pub except: Vec<String>,
    pub from_caller: bool,
    /// The keys of the needs that say so.
    pub supplied: Vec<String>,
}

pub fn read(contract: &Contract, report: &mut Report) -> Requires {
    let mut requires = Requires::default();
    for section in contract.sections("requires") {
        for (block, tokens, keyed) in needs(section) {
            requires.views.extend(views::read(block, &tokens, report));
            let (tokens, revision) = super::revision::cut(&tokens);
            let first = requires.needs.len();
            requires.need(block, &tokens, keyed, report);
            requires.needs[first..]
                .iter_mut()
                .for_each(|need| need.revision.clone_from(&revision));
        }
    }
    for block in contract.blocks("receives").filter(|block| block.is_prose()) {
        if let Some((_, value)) = block.entry().filter(|(key, _)| is_files_label(key)) {
            requires
                .views
                .extend(views::read(block, &words::tokens(&block.text), report));
            requires.files(block, value, report);
        }
    }
    requires
}

fn is_files_label(key: &str) -> bool {
    key.eq_ignore_ascii_case("files") || key.eq_ignore_ascii_case("file")
}

/// Each need's block and tokens, and whether the first token is its key.
fn needs(section: &Section) -> Vec<(&Block, Vec<Token>, bool)> {
    let mut needs = Vec::new();
    for group in section
        .blocks
        .chunk_by(|_, next| next.kind != BlockKind::Heading(4))
    {
        if let [
            heading @ Block {
                kind: BlockKind::Heading(4),
                ..
            },
            body @ ..,
        ] = group
        {
            let mut tokens = vec![key(&inline::name(&heading.text)), Token::mark(":")];
            if let Some(paths) = listed_paths(body) {
                tokens.extend(paths);
            } else {
                for block in body.iter().filter(|block| block.is_prose()) {
                    tokens.extend(words::tokens(&block.text));
                    tokens.push(Token::mark("."));
                }
            }
            needs.push((heading, tokens, true));
        } else {
            needs.extend(
                group
                    .iter()
                    .filter(|block| block.is_bullet() && !block.text.is_empty())
                    .map(keyed),
            );
        }
    }
    if needs.is_empty() {
        needs.extend(
            section
                .blocks
                .iter()
                .find(|block| block.is_prose() && !block.text.is_empty())
                .map(keyed),
        );
    }
    needs
}

/// The bullets under a label as one list, if each starts with a path. What describes a path is left out.
fn listed_paths(blocks: &[Block]) -> Option<Vec<Token>> {
    let mut list = Vec::new();
    for block in blocks {
        let tokens = words::tokens(&block.text);
        let item = *words::split(&tokens, ":|—|.").first()?;
        if !block.is_bullet() || !item[0].is_code() || !is_path(&item[0].text) {
            return None;
        }
        list.extend_from_slice(item);
        list.push(Token::mark(","));
    }
    list.pop().map(|_| list)
}

fn key(text: &str) -> Token {
    Token {
        kind: Kind::Code,
        text: text.to_owned(),
        bold: false,
    }
}

fn keyed(block: &Block) -> (&Block, Vec<Token>, bool) {
    let mut tokens = words::tokens(&block.text);
    let (first, rest) = block.text.split_once(' ').unwrap_or((&block.text, ""));
    let bare = inline::unescaped(inline::unemphasised(first.trim_end_matches([',', '.'])));
    let mut keyed = tokens.first().is_some_and(Token::is_code) && block.entry().is_some();
    if !keyed && let Some((word, value)) = block.entry() {
        let is_word = tokens
            .first()
            .is_some_and(|token| token.is_word() && token.text == word)
            && !is_path(word);
        if !is_word {
            tokens = [key(&inline::unescaped(word)), Token::mark(":")]
                .into_iter()
                .chain(words::tokens(value))
                .collect();
        }
        keyed = true;
    } else if !keyed && is_path(&bare) && !first.contains('`') {
        let alone =
            rest.is_empty() || rest.starts_with(['—', '–', '-', '(']) || bare.contains("/*");
        if alone && !first.ends_with(',') {
            (tokens, keyed) = (
                std::iter::once(key(&bare))
                    .chain(words::tokens(rest))
                    .collect(),
                true,
            );
        }
    }
    let is_a_bare_label = keyed && tokens.len() == 2 && phrase(&tokens, 1, ":");
    if is_a_bare_label
        && !is_path(&tokens[0].text)
        && !tokens[0].is("file|files")
        && let Some(paths) = listed_paths(&block.children)
    {
        tokens.extend(paths);
        return (block, tokens, keyed);
    }
    for child in block.children.iter().filter(|child| child.is_prose()) {
        tokens.extend(std::iter::once(Token::mark(".")).chain(words::tokens(&child.text)));
    }
    (block, tokens, keyed)
}

impl Requires {
    fn need(&mut self, block: &Block, tokens: &[Token], keyed: bool, report: &mut Report) {
        let evidence = need::evidence(tokens);
        let (affirmed, _) = words::cut_negations(&evidence);
        let start = usize::from(phrase(&evidence, 0, "("));
        let says_nothing = affirmed.iter().all(|token| token.kind == Kind::Mark);
        let none =
            phrase(&affirmed, start, "none|nothing|n/a") && !affirmed.iter().any(Token::is_code);
        let declares_instance = block.text.starts_with("name:") && block.text.contains("pattern:");
        if says_nothing || none || declares_instance || phrase(&evidence, 0, "prior") {
            return;
        }
        if says(&affirmed, "supplied|provided by the caller")
            || says(&affirmed, "caller-provided|caller-supplied")
        {
            self.from_caller = true;
            self.supplied
                .extend(keyed.then(|| evidence[0].text.clone()));
            return;
        }
        if let Some((_, value)) = block
            .entry()
            .filter(|(key, _)| is_files_label(key) && !evidence[0].is_code())
            && globs(block, value)
                .iter()
                .any(|glob| glob.contains(['/', '*']))
        {
            return self.files(block, value, report);
        }
        if phrase(&evidence, 0, "each")
            && evidence
                .get(1)
                .is_some_and(|it| it.is_code() && is_path(&it.text))
        {
            let first = self.globs.len();
            let listed = std::iter::successors(Some(1), |at| words::next_in_list(&evidence, *at))
                .map(|at| &evidence[at]);
            let excluded = tokens
                .iter()
                .filter(|token| token.is_code() && token.text.starts_with('!'));
            listed
                .chain(excluded)
                .for_each(|token| self.glob(block, &token.text, report));
            return self.globs[first..]
                .iter_mut()
                .for_each(|(_, each, _)| *each = true);
        }
        if evidence[0].is_code()
            && evidence[0]
                .text
                .split_whitespace()
                .take(2)
                .eq(["git", "log"])
        {
            let rest = evidence[0]
                .text
                .split_once("log")
                .map_or("", |(_, rest)| rest.trim());
            let pathspec = rest
                .strip_prefix("-- ")
                .or(matches!(rest, "" | "--").then_some(""))
                .map(str::trim);
            let is_inside = |spec: &&str| {
                shlex::split(spec)
                    .is_some_and(|paths| paths.iter().all(|path| normal_glob(path).is_some()))
            };
            return match pathspec.filter(is_inside) {
                Some(pathspec) => self.logs.push(pathspec.to_owned()),
                None => report.say(
                    block,
                    Code::NEED_UNRESOLVED,
                    "`git log` takes only paths inside the project here",
                    "write `git log` or `git log -- src docs`",
                ),
            };
        }
        let excludes = |token: &Token| token.is_code() && token.text.starts_with('!');
        let words = block.normal().chars().take(MAX_QUOTED_CHARS).collect();
        let mut need = Need::read(Place::of(report.file, block), words, &evidence, keyed);
        let has_labelled_paths = need
            .mentions
            .iter()
            .any(|it| it.labelled && is_path(&it.text));
        if has_labelled_paths || keyed && (is_path(&evidence[0].text) || excludes(&evidence[0])) {
            tokens
                .iter()
                .filter(|token| excludes(token))
                .for_each(|token| self.glob(block, &token.text, report));
        }
        let had_keys = !need.keys.is_empty();
        need.keys.retain(|key| !key.starts_with('!'));
        if !had_keys || !need.keys.is_empty() {
            self.needs.push(need);
        }
    }

    fn files(&mut self, block: &Block, value: &str, report: &mut Report) {
        globs(block, value)
            .iter()
            .for_each(|glob| self.glob(block, glob, report));
    }

    fn glob(&mut self, block: &Block, text: &str, report: &mut Report) {
        match (
            normal_glob(text.trim_start_matches('!')),
            text.starts_with('!'),
        ) {
            (Some(glob), true) => self.except.push(glob),
            (Some(glob), false) => self.globs.push((glob, false, block.line)),
            (None, _) => report.say(block, Code::NEED_UNRESOLVED, outside(text), INSIDE),
        }
    }
}

/// The globs after `Files:`, and in the bullets under it.
fn globs(block: &Block, value: &str) -> Vec<String> {
    let nested = contract::walk(&block.children)
        .filter(|child| child.is_bullet())
        .map(|child| child.text.as_str());
    let of_line = |line: &str| -> Vec<String> {
        if line.contains('`') {
            let (affirmed, _) = words::cut_negations(&words::tokens(line));
            let places = (0..affirmed.len())
                .filter(|at| affirmed[*at].is_code() && !views::is_view(&affirmed, *at));
            let codes = places.map(|at| affirmed[at].text.clone());
            return codes
                .filter(|code| is_path(code) || code.starts_with('!'))
                .collect();
        }
        let words = line
            .split(' ')
            .map(|word| inline::unescaped(word.trim_end_matches([',', ';', ':', '.'])));
        words
            .filter(|word| !matches!(word.as_str(), "" | "and"))
            .take_while(|word| is_path(word))
            .collect()
    };
    std::iter::once(value)
        .chain(nested)
        .flat_map(of_line)
        .collect()
}

pub const INSIDE: &str = "write a path from the project directory down, such as `docs/**/*.md`";

pub fn outside(glob: &str) -> String {
    if Glob(glob).expand().is_none() {
        return format!(
            "the braces of `{glob}` make more than the limit of {} globs",
            Glob::MAX_ALTERNATIVES
        );
    }
    format!("`{glob}` is outside the project directory")
}

/// It ends as files commonly do; with `{a,b}`, one of its alternatives does.
pub fn has_known_extension(text: &str) -> bool {
    let is_known = |(_, ending): (&str, &str)| EXTENSIONS.split(' ').any(|known| known == ending);
    Glob(text)
        .alternatives()
        .iter()
        .any(|one| one.rsplit_once('.').is_some_and(is_known))
}

/// It has a `/`, a `*` or a file extension, and is no address.
pub fn is_path(text: &str) -> bool {
    let extension = text.rsplit_once('.').map_or("", |(_, extension)| extension);
    let has_extension = extension.chars().all(|c| c.is_ascii_alphanumeric())
        && extension.contains(|c: char| c.is_ascii_alphabetic());
    let lists_files = Glob(text).has_braces() && has_known_extension(text);
    (text.contains(['/', '*']) || has_extension || lists_files)
        && !text.contains("://")
        && !text.contains(" /")
}

/// Without `.` steps or a final `/`; none if it leaves the project, or its braces make too many globs.
pub fn normal_glob(text: &str) -> Option<String> {
    let steps: Vec<_> = text
        .split('/')
        .filter(|step| !matches!(*step, "" | "."))
        .collect();
    let goes_up = Glob(text)
        .expand()?
        .iter()
        .any(|one| one.split('/').any(|step| step == ".."));
    let leaves = text.starts_with('/') || text.starts_with("~/") || goes_up;
    (!leaves).then(|| {
        if steps.is_empty() {
            "**".to_owned()
        } else {
            steps.join("/")
        }
    })
}
