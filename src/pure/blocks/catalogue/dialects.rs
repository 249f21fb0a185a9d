//! Fits the tree of a source to the target's language: finds the strings that readers see, and their plural forms.
//!
//! A file's shape tells its dialect, so nobody has to name that.

use std::sync::Arc;

use foldhash::HashMap;

use super::leaf::{Leaf, Style, Syntax};
use super::locale::{self, Locale};
use super::placeholders;
use super::plurals::{CATEGORIES, Counting, Form, Plurals};
use super::tree::{Group, Member, Value};
use super::{icu, yaml};
use crate::pure::text;

/// Where Docusaurus, browser extensions and FormatJS have the text of a message, and what else they have beside it.
const MESSAGES: [&str; 2] = ["message", "defaultMessage"];
const ABOUT_MESSAGES: [&str; 5] = ["description", "placeholders", "context", "meaning", "id"];
/// What Hugo has beside the forms of a message.
const ABOUT_FORMS: [&str; 5] = ["description", "id", "hash", "leftdelim", "rightdelim"];

/// How a catalogue is laid out.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// As for i18next, vue-i18n and Hugo.
    Plain,
    /// YAML whose top key is the language.
    Rails,
    /// Each key has a `message` and a `description`.
    Described,
    /// Flutter's, where `@key` describes `key`.
    Arb,
}

struct Fitter {
    dialect: Dialect,
    syntax: Syntax,
    plurals: Option<Plurals>,
}

/// The members of one group that are the plural forms of one string.
struct Family {
    /// For each category, the place of its member.
    places: [Option<usize>; CATEGORIES.len()],
    counting: Counting,
    /// The categories are whole keys, and not their endings.
    is_nested: bool,
}

impl Dialect {
    /// Of a file that is not Rails's.
    pub fn of(root: &Member, path: &str) -> Self {
        let Some(top) = root.group() else {
            return Self::Plain;
        };
        let is_described = |member: &Member| {
            member.group().is_some_and(|fields| {
                let is_message =
                    |name: &&str| fields.get(name).is_some_and(|it| it.text().is_some());
                MESSAGES.iter().any(is_message)
                    && fields.has_only(&[&MESSAGES[..], &ABOUT_MESSAGES].concat())
            })
        };
        let mut messages = top.members.iter().filter(|it| it.step.name != "$schema");
        if path.to_ascii_lowercase().ends_with(".arb") || top.get("@@locale").is_some() {
            Self::Arb
        } else if messages.all(is_described) {
            Self::Described
        } else {
            Self::Plain
        }
    }

    pub fn fit(self, root: &mut Member, syntax: Syntax, locale: &Locale) {
        let Value::Group(top) = &mut root.value else {
            return;
        };
        let fitter = Fitter {
            dialect: self,
            syntax,
            plurals: locale.plurals,
        };
        fitter.fit(top, "");
        if self == Self::Arb {
            describe_arb(top);
        }
        for member in &mut top.members {
            let name = member.step.name.as_str();
            if ["@@locale", "locale"].contains(&name) && member.text().is_some_and(locale::is_code)
            {
                let separator = if self == Self::Arb { "_" } else { "-" };
                let code = locale
                    .code
                    .as_ref()
                    .map(|it| it.replace(['-', '_'], separator));
                member.edit(&mut |leaf| set_constant(leaf, code.as_deref()));
            }
        }
    }
}

impl Fitter {
    /// `name` is the group's own key.
    fn fit(&self, group: &mut Group, name: &str) {
        for member in &mut group.members {
            let key = member.step.name.as_str();
            // Rails reads these as names in its code.
            let is_setting = self.dialect == Dialect::Rails
                && (key == "round_mode" || (name, key) == ("date", "order"));
            match &mut member.value {
                _ if is_setting => {}
                Value::Group(inner) => self.fit(inner, key),
                Value::Leaf(leaf) => Arc::make_mut(leaf).is_wanted = self.is_text(leaf),
            }
        }
        // In JSON, a `description` beside `other` is as likely to be shown.
        let is_hugos = self.dialect == Dialect::Plain
            && (self.syntax == Syntax::Yaml || group.get("id").is_some())
            && (group.get("other").is_some() || group.get("translation").is_some())
            && group.has_only(&[&CATEGORIES[..], &ABOUT_FORMS, &["translation"]].concat());
        if is_hugos {
            describe(group, &ABOUT_FORMS);
        } else if self.dialect == Dialect::Described && !name.is_empty() {
            describe(group, &ABOUT_MESSAGES);
        }
        if let Some(plurals) = self.plurals.filter(|_| self.dialect != Dialect::Arb) {
            let families = self.families(group);
            if !families.is_empty() {
                give_forms(group, &families, plurals);
            }
        }
    }

    fn is_text(&self, leaf: &Leaf) -> bool {
        let Some(text) = &leaf.text else {
            return false;
        };
        let is_constant = self.dialect == Dialect::Rails
            && leaf.style == Style::Plain
            && text::is_among(yaml::OLD_CONSTANTS, &text.to_lowercase());
        !is_constant && has_words(text) && !is_identifier(text)
    }

    fn families(&self, group: &Group) -> Vec<Family> {
        let is_form = |member: &Member| {
            let name = member.step.name.as_str();
            CATEGORIES.contains(&name) || ABOUT_FORMS.contains(&name) || name.parse::<u32>().is_ok()
        };
        let is_nested = group.members.iter().all(is_form);
        let mut families: HashMap<&str, Family> = HashMap::default();
        for (place, member) in group.members.iter().enumerate() {
            let name = member.step.name.as_str();
            let (stem, ending) = match name.rsplit_once('_') {
                _ if is_nested => ("", name),
                Some(parts) if self.dialect == Dialect::Plain => parts,
                _ => continue,
            };
            let category = CATEGORIES.iter().position(|it| *it == ending);
            let Some(category) = category.filter(|_| member.text().is_some()) else {
                continue;
            };
            let is_ordinal = stem.ends_with("_ordinal");
            let family = families.entry(stem).or_insert(Family {
                places: Default::default(),
                counting: if is_ordinal {
                    Counting::Ordinal
                } else {
                    Counting::Cardinal
                },
                is_nested,
            });
            family.places[category] = Some(place);
        }
        // Alone, `other` is as likely to be a string's only form, or the last of some choices.
        let is_plural = |family: &Family| {
            family.general(group).is_some_and(|general| {
                family.places.iter().flatten().count() > 1 || placeholders::has_count(general)
            })
        };
        families.into_values().filter(is_plural).collect()
    }
}

impl Family {
    fn other(&self) -> Option<usize> {
        self.places[CATEGORIES.len() - 1]
    }

    fn general<'g>(&self, group: &'g Group) -> Option<&'g str> {
        group.members[self.other()?].text()
    }

    /// The member for a category in the target's language, if that has one.
    fn form(&self, group: &Group, category: usize, plurals: Plurals) -> Option<Member> {
        let name = CATEGORIES[category];
        let own = self.places[category].map(|place| &group.members[place]);
        // Rails and i18next take `zero` for 0 in every language.
        let zero = own.and(Some("0")).filter(|_| name == "zero");
        let numbers = plurals.numbers(self.counting, name).or(zero)?;
        let mut form = Form::new(name, numbers, self.general(group)?);
        form.is_optional = self.is_nested && form.is_for("1000000");
        let mut general = group.members[self.other()?].clone();
        let mut member = match own {
            Some(own)
                if own
                    .text()
                    .is_some_and(|it| placeholders::can_serve(it, &form)) =>
            {
                own.clone()
            }
            Some(own) => {
                general.edit(&mut drop_comments);
                Member {
                    value: general.value,
                    ..own.clone()
                }
            }
            None => {
                general.edit(&mut drop_comments);
                general.rename("other", name);
                general.gap.clear();
                general.remarks.clear();
                general
            }
        };
        member.edit(&mut |leaf| leaf.form = Some(form.clone()));
        Some(member)
    }
}

fn drop_comments(leaf: &mut Leaf) {
    leaf.tail.clear();
    leaf.remarks.clear();
}

/// Replaces the source's forms by the target's. A new one goes before the next of the source's.
fn give_forms(group: &mut Group, families: &[Family], plurals: Plurals) {
    let mut replacements: HashMap<usize, Vec<Member>> = HashMap::default();
    for family in families {
        let mut forms = Vec::new();
        for (category, place) in family.places.iter().enumerate() {
            forms.extend(family.form(group, category, plurals));
            if let Some(place) = place {
                replacements.insert(*place, std::mem::take(&mut forms));
            }
        }
    }
    for (place, member) in std::mem::take(&mut group.members).into_iter().enumerate() {
        match replacements.remove(&place) {
            Some(forms) => group.members.extend(forms),
            None => group.members.push(member),
        }
    }
}

/// Makes the `description` of a message its comment. The fields with these names are copied.
fn describe(message: &mut Group, about: &[&str]) {
    let comment = message.get("description").and_then(Member::text);
    let comment = comment.unwrap_or_default().to_owned();
    for member in &mut message.members {
        if about.contains(&member.step.name.as_str()) {
            member.edit(&mut |leaf| leaf.is_wanted = false);
        } else {
            member.edit(&mut |leaf| leaf.comment.clone_from(&comment));
        }
    }
}

fn describe_arb(top: &mut Group) {
    let comment = |member: &Member| {
        let comment = member.group()?.get("description")?.text()?;
        Some((
            member.step.name.strip_prefix('@')?.to_owned(),
            comment.to_owned(),
        ))
    };
    let comments: HashMap<_, _> = top.members.iter().filter_map(comment).collect();
    for member in &mut top.members {
        if member.step.name.starts_with('@') {
            member.edit(&mut |leaf| leaf.is_wanted = false);
        } else if let Some(comment) = comments.get(&member.step.name) {
            member.edit(&mut |leaf| leaf.comment.clone_from(comment));
        }
    }
}

/// Makes a leaf one that is copied, with this text if there is one.
fn set_constant(leaf: &mut Leaf, text: Option<&str>) {
    leaf.is_wanted = false;
    if let Some(text) = text {
        leaf.raw = yaml::spell(text, leaf);
        leaf.text = Some(text.to_owned());
    }
}

pub fn has_words(text: &str) -> bool {
    icu::has_selector(text) || placeholders::has_words(text)
}

/// Whether a string is a colour, a path, the name of an image or a mailbox.
fn is_identifier(text: &str) -> bool {
    let is_colour = text
        .strip_prefix('#')
        .is_some_and(|digits| digits.bytes().all(|it| it.is_ascii_hexdigit()));
    let is_path = ["./", "../", "mailto:", "tel:"]
        .iter()
        .any(|it| text.starts_with(it))
        || (text.starts_with('/') && text.matches('/').count() > 1);
    let is_image = [".png", ".svg", ".jpg", ".gif", ".webp"]
        .iter()
        .any(|it| text.ends_with(it));
    let is_mailbox = text
        .split_once('@')
        .is_some_and(|(_, host)| host.contains('.'));
    !text.contains(char::is_whitespace) && (is_colour || is_path || is_image || is_mailbox)
}
