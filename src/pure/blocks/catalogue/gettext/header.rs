//! The first message of a `.po` file, which says its language, its plural forms and its encoding.

use super::formula;
use super::messages::{self, Message};
use crate::pure::blocks::catalogue::locale::{self, Locale};

const CONTENT_TYPE: &str = "text/plain; charset=UTF-8";

/// The lines of a header, such as `Language: fr`.
pub struct Header(pub String);

impl Locale {
    /// Takes the plural forms of the `.po` file that is there already, since its translations have those.
    pub fn heed_header(&mut self, text: &str) {
        let Some(start) = text.find("\nmsgstr") else {
            return;
        };
        let lines = text[start + 1..].split_inclusive('\n').enumerate();
        let lines =
            lines.take_while(|(place, line)| *place == 0 || line.trim_start().starts_with('"'));
        let end = start + 1 + lines.map(|(_, line)| line.len()).sum::<usize>();
        let file = messages::read(&text[..end]).unwrap_or_default();
        if let Some(header) = file.messages.first().and_then(Header::of) {
            self.plural_forms = header.plural_forms(self).map(str::to_owned);
        }
    }

    /// The value of `Plural-Forms` for the translation.
    pub(super) fn gettext_plurals(&self) -> Option<&str> {
        self.plural_forms
            .as_deref()
            .or(self.plurals.map(|it| it.header))
    }
}

impl Header {
    pub fn of(message: &Message) -> Option<Self> {
        let text = &message.results.first()?.text;
        message.is_header().then(|| Self(text.clone()))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| value(line, name))
    }

    fn set(&mut self, name: &str, new: &str) {
        let field = format!("{name}: {new}\n");
        let old = self
            .0
            .split_inclusive('\n')
            .find(|line| value(line, name).is_some());
        self.0 = match old {
            Some(old) if value(old, name) == Some(new) => return,
            Some(old) => self.0.replacen(old, &field, 1),
            None if self.0.is_empty() || self.0.ends_with('\n') => self.0.clone() + &field,
            None => format!("{}\n{field}", self.0),
        };
    }

    /// Whether it was copied from the catalogue of another language, and says so still.
    fn is_foreign(&self, locale: &Locale) -> bool {
        let said = self.get("Language").filter(|code| locale::is_code(code));
        said.zip(locale.code.as_ref())
            .is_some_and(|(said, code)| !locale::is_same_language(said, code))
    }

    fn plural_forms(&self, locale: &Locale) -> Option<&str> {
        let said = self
            .get("Plural-Forms")
            .filter(|_| !self.is_foreign(locale));
        said.filter(|said| formula::numbers(said).is_some())
    }

    /// Makes it say what the file needs to load. All else stays.
    pub fn fit(&mut self, locale: &Locale) {
        let lacks_language =
            self.get("Language").is_none_or(str::is_empty) || self.is_foreign(locale);
        if let Some(code) = locale.code.as_ref().filter(|_| lacks_language) {
            self.set("Language", &code.replace('-', "_"));
        }
        let content_type = self.get("Content-Type").unwrap_or_default();
        if !content_type.to_ascii_lowercase().contains("utf-8") {
            self.set("Content-Type", CONTENT_TYPE);
        }
        if let Some(plurals) = locale.gettext_plurals() {
            self.set("Plural-Forms", plurals);
        }
    }
}

fn value<'l>(line: &'l str, name: &str) -> Option<&'l str> {
    let (own, value) = line.split_once(':')?;
    own.eq_ignore_ascii_case(name).then(|| value.trim())
}
