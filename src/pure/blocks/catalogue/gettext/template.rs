//! Turns the messages of a `.po` file into leaves, and writes a translation in the order and layout of its source.

use std::sync::Arc;

use foldhash::HashSet;

use super::formula;
use super::header::Header;
use super::messages::{File, Message, Quoted, quote};
use crate::pure::blocks::catalogue::dialects;
use crate::pure::blocks::catalogue::leaf::{Fault, Leaf, Printf, Remark, Step, line_end};
use crate::pure::blocks::catalogue::locale::Locale;
use crate::pure::blocks::catalogue::placeholders;
use crate::pure::blocks::catalogue::plurals::Form;
use crate::pure::text;

/// The formats in which `%` starts a placeholder, by whether a translation may number the arguments.
const NUMBERED: &str = "c objc php javascript perl ruby awk tcl java-printf gcc-internal";
const ORDERED: &str = "python lua go";

/// What a file has besides its leaves.
#[derive(Default)]
pub struct Template {
    line_end: &'static str,
    header: Option<Message>,
    /// Each message of a source, with the number of its leaves.
    messages: Vec<(Message, usize)>,
    /// The name and the lines of each message that is commented out with `#~`.
    obsolete: Vec<(String, String)>,
    ending: String,
    /// Where a source first needs plural forms that nobody knows.
    pub lacks: Option<Fault>,
}

/// The leaves of a file, which has this text. With a `locale` it is a source, whose leaves hold what is to be
/// translated.
pub fn leaves(
    file: File,
    text: &str,
    locale: Option<&Locale>,
) -> Result<(Template, Vec<Arc<Leaf>>), Fault> {
    let mut template = Template {
        line_end: line_end(text),
        ending: file.ending,
        ..Template::default()
    };
    let has_plurals = file.messages.iter().any(|it| it.plural.is_some());
    let header = locale
        .and_then(Locale::gettext_plurals)
        .filter(|_| has_plurals);
    let forms = header.and_then(formula::numbers);
    let mut seen = HashSet::default();
    let mut leaves = Vec::new();
    for message in file.messages {
        let name = message.name();
        let lines = || text[message.span.clone()].replace("\r\n", "\n");
        if message.is_obsolete {
            template.obsolete.push((name, lines()));
            continue;
        } else if !seen.insert(name.clone()) {
            let id = text::excerpt(&name.replace('\u{4}', " "), 60);
            let reason = format!("the message `{id}` is there twice; join the two with `msguniq`");
            return Err(Fault::at(text, message.span.end, reason));
        } else if message.is_header() {
            template.header = Some(message);
            continue;
        }
        let first = leaves.len();
        if locale.is_none() {
            leaves.extend(
                translated(&message, &name, lines())
                    .into_iter()
                    .map(Arc::new),
            );
            continue;
        } else if message.plural.is_some() && forms.is_none() && template.lacks.is_none() {
            let reason = "the target's plural forms are unknown; give its language under `### Maintains`, as in \
                          \"in French (`fr`)\", or commit a `.po` file whose header has `Plural-Forms`";
            template.lacks = Some(Fault::at(text, message.span.end, reason));
        }
        let usual = ["1".to_owned(), String::new()];
        let wanted = to_translate(&message, &name, forms.as_deref().unwrap_or(&usual));
        leaves.extend(wanted.into_iter().map(Arc::new));
        template.messages.push((message, leaves.len() - first));
    }
    Ok((template, leaves))
}

fn leaf(name: &str, index: usize, quoted: &Quoted) -> Leaf {
    let message = Step {
        name: name.to_owned(),
        written: String::new(),
    };
    Leaf {
        path: vec![message, Step::item(index)],
        span: quoted.span.clone(),
        raw: quoted.raw.clone(),
        text: Some(quoted.text.clone()),
        ..Leaf::default()
    }
}

/// Whether a comment is a translator's, as opposed to one that tools write.
fn is_remark(line: &str) -> bool {
    line.strip_prefix('#')
        .is_some_and(|rest| !rest.starts_with(['.', ':', ',', '|', '~']))
}

/// The comments of translators, and the flags that they may have set, each as a line of its own.
fn remarks(message: &Message) -> Vec<Remark> {
    let is_theirs =
        |flag: &&str| *flag != "fuzzy" && !flag.ends_with("-format") && !flag.starts_with("range:");
    let flags = message
        .flags()
        .filter(is_theirs)
        .map(|flag| format!("#, {flag}"));
    let lines = message
        .comments
        .iter()
        .filter(|line| is_remark(line))
        .cloned();
    lines
        .chain(flags)
        .map(|text| Remark { depth: 1, text })
        .collect()
}

fn translated(message: &Message, name: &str, lines: String) -> Vec<Leaf> {
    let is_fuzzy = message.is_fuzzy();
    let forms = message
        .results
        .iter()
        .enumerate()
        .map(|(index, result)| Leaf {
            is_fuzzy,
            earlier: message.earlier_id(),
            ..leaf(name, index, result)
        });
    let mut forms = Vec::from_iter(forms);
    if let Some(first) = forms.first_mut() {
        first.remarks = remarks(message);
        first.message = lines;
    }
    forms
}

/// `forms` has the numbers of each plural form of the target.
fn to_translate(message: &Message, name: &str, forms: &[String]) -> Vec<Leaf> {
    // Where ids are keys, the catalogue of the source's language has the words as its results.
    let is_said = |result: &&Quoted| !result.text.is_empty() && !message.is_fuzzy();
    let Some(singular) = message
        .results
        .first()
        .filter(is_said)
        .or(message.id.as_ref())
    else {
        return Vec::new();
    };
    let format = |flag: &str| match flag.strip_suffix("-format")? {
        language if text::is_among(NUMBERED, language) => Some(Printf::Numbered),
        language if text::is_among(ORDERED, language) => Some(Printf::Ordered),
        _ => None,
    };
    let wanted = |index: usize, quoted: &Quoted, form: Option<Form>| Leaf {
        is_wanted: dialects::has_words(&quoted.text),
        comment: Vec::from_iter(message.comments_after("#.")).join(" "),
        printf: message.flags().find_map(format).unwrap_or_default(),
        remarks: if index == 0 {
            remarks(message)
        } else {
            Vec::new()
        },
        form,
        ..leaf(name, index, quoted)
    };
    let Some(plural) = &message.plural else {
        return vec![wanted(0, singular, None)];
    };
    let general = message.results.last().filter(is_said).unwrap_or(plural);
    let of_form = |(index, numbers): (usize, &String)| {
        let form = Form::new(&format!("msgstr[{index}]"), numbers, &general.text);
        let is_singular =
            form.is_for("1") && !form.is_for("2") && placeholders::can_serve(&singular.text, &form);
        wanted(
            index,
            if is_singular { singular } else { general },
            Some(form),
        )
    };
    forms.iter().enumerate().map(of_form).collect()
}

impl Template {
    /// The translation. There is a result for each leaf of this source. `old` is the file that was there, and `added`
    /// are the leaves that only that has.
    pub fn write(
        &self,
        results: &[Option<Leaf>],
        added: &[&Leaf],
        old: Option<&Self>,
        locale: &Locale,
    ) -> String {
        // gettext cannot read a byte-order mark, so the source's is not copied.
        let mut text = String::new();
        let old = old.filter(|old| old.header.is_some() || !old.obsolete.is_empty());
        self.write_header(&mut text, old, locale);
        let mut names = HashSet::default();
        let mut results = results.iter().map(Option::as_ref);
        for (place, (message, count)) in self.messages.iter().enumerate() {
            let forms = Vec::from_iter(results.by_ref().take(*count).flatten());
            let needs_gap = place == 0 && message.gap.is_empty() && self.header.is_none();
            text.extend(["\n", if needs_gap { "\n" } else { &message.gap }]);
            write_message(&mut text, message, &forms);
            names.insert(message.name());
        }
        for leaf in added.iter().filter(|leaf| !leaf.message.is_empty()) {
            if leaf
                .path
                .first()
                .is_some_and(|it| names.insert(it.name.clone()))
            {
                text.extend(["\n\n", &leaf.message]);
            }
        }
        // gettext takes a message that is both live and obsolete for one that is there twice.
        for (name, lines) in &old.unwrap_or(self).obsolete {
            if names.insert(name.clone()) {
                text.extend(["\n\n", lines]);
            }
        }
        let has_messages = self.header.is_some() || !self.messages.is_empty();
        text += if has_messages { &self.ending } else { "\n" };
        text.replace('\n', self.line_end)
    }

    fn write_header(&self, text: &mut String, old: Option<&Self>, locale: &Locale) {
        let message = old
            .and_then(|old| old.header.as_ref())
            .or(self.header.as_ref());
        let mut message = message.cloned().unwrap_or_else(|| Message {
            head: "msgid \"\"\n".to_owned(),
            ..Message::default()
        });
        let mut header = Header::of(&message).unwrap_or(Header(String::new()));
        header.fit(locale);
        let said = message.results.pop().filter(|said| said.text == header.0);
        let result = Leaf {
            raw: said.map_or_else(|| quote(&header.0), |said| said.raw),
            ..Leaf::default()
        };
        *text += &message.gap;
        write_message(text, &message, &[&result]);
    }
}

/// Writes a message of the source with these results, their remarks, and the flag `fuzzy` if any of them has that.
fn write_message(text: &mut String, message: &Message, forms: &[&Leaf]) {
    let mut flags = Vec::from_iter(forms.iter().any(|it| it.is_fuzzy).then_some("fuzzy"));
    flags.extend(message.flags().filter(|flag| *flag != "fuzzy"));
    for remark in forms.iter().flat_map(|form| &form.remarks) {
        match remark.text.strip_prefix("#, ") {
            Some(flag) => flags.push(flag),
            None => text.extend([&remark.text, "\n"]),
        }
    }
    let has_other_flags = !flags.iter().copied().eq(message.flags());
    for line in &message.comments {
        if !has_other_flags || !line.starts_with("#,") {
            text.extend([line, "\n"]);
        }
    }
    if has_other_flags && !flags.is_empty() {
        text.extend(["#, ", &flags.join(", "), "\n"]);
    }
    *text += &message.head;
    for (index, form) in forms.iter().enumerate() {
        let keyword = match message.plural {
            Some(_) => format!("msgstr[{index}] "),
            None => "msgstr ".to_owned(),
        };
        text.extend([if index > 0 { "\n" } else { "" }, &keyword, &form.raw]);
    }
}
