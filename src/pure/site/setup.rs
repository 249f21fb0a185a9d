//! What a generator's settings need for a new language.

use std::ops::Range;

use serde::Serialize;
use serde_json::{Value, json};

use super::paths::{parent, relative};
use super::profile::Generator;
use super::reading::{Files, Site, hugo_part};
use super::settings::{locales, opening, plugin, setting};
use crate::pure::language::{self, Language};
use crate::pure::name::join;
use crate::pure::text::shell_word;

/// What a person must do before the site shows the new languages.
#[derive(Default, Serialize)]
pub struct Setup {
    pub generator: &'static str,
    pub changes: Vec<Change>,
    /// Shell lines that build the new languages, if the site's own build does not.
    pub build: Vec<String>,
}

#[derive(Serialize)]
pub struct Change {
    pub file: String,
    pub is_new: bool,
    /// The lines go after the first place where the file has this text, or else at its end.
    pub after: Option<String>,
    pub lines: Vec<String>,
}

/// A language that is being added.
pub struct Wanted {
    pub code: String,
    /// The directory of its pages, unless they stand beside their sources.
    pub dir: Option<String>,
}

impl Wanted {
    fn name(&self) -> String {
        let language = Language::of(&self.code);
        let mut letters = language.map_or(&*self.code, |it| it.own_name).chars();
        let first = letters.next().into_iter().flat_map(char::to_uppercase);
        first.chain(letters).collect()
    }

    fn is_right_to_left(&self) -> bool {
        Language::of(&self.code).is_some_and(|it| it.is_right_to_left)
    }
}

struct Advisor<'a> {
    site: &'a Site,
    files: &'a dyn Files,
    /// Those that the settings do not list yet.
    new: Vec<&'a Wanted>,
}

impl Site {
    pub fn setup(&self, wanted: &[Wanted], files: &dyn Files) -> Setup {
        let is_new = |it: &&Wanted| !self.languages.contains_key(&self.spelled(&it.code));
        let advisor = Advisor {
            site: self,
            files,
            new: wanted.iter().filter(is_new).collect(),
        };
        let mut setup = Setup {
            generator: self.profile().name,
            ..Setup::default()
        };
        match self.generator {
            _ if advisor.new.is_empty() => {}
            Generator::MkDocs => advisor.mkdocs(&mut setup),
            Generator::MdBook => advisor.mdbook(&mut setup),
            Generator::MkDocsSuffix | Generator::MkDocsFolder => {
                setup.changes.push(advisor.static_i18n());
            }
            Generator::Docusaurus => setup.changes.push(advisor.docusaurus()),
            Generator::VitePress | Generator::Starlight => setup.changes.push(advisor.locales()),
            Generator::Hugo => {
                setup.changes = advisor.hugo();
                setup.changes.extend(advisor.hugo_mounts());
            }
        }
        setup
    }
}

impl Advisor<'_> {
    fn settings(&self) -> String {
        self.files.read(&self.site.settings)
    }

    fn change(&self, file: &str, after: Option<&str>, lines: Vec<String>) -> Change {
        Change {
            file: file.to_owned(),
            is_new: !self.files.has(file),
            after: after.map(str::to_owned),
            lines,
        }
    }

    fn first(&self) -> Wanted {
        Wanted {
            code: self.site.first_language().to_owned(),
            dir: Some(self.site.pages.clone()).filter(|dir| *dir != self.site.content),
        }
    }

    /// The languages that need a build of their own, each with its directory from the site's.
    fn apart(&self) -> Vec<(&str, String)> {
        // MkDocs builds any page under its directory, and mdBook only those that its summary lists.
        let is_built = |dir: &str| self.site.generator == Generator::MkDocs && self.site.holds(dir);
        let mut apart = Vec::new();
        for Wanted { code, dir } in &self.new {
            if let Some(dir) = dir.as_ref().filter(|dir| !is_built(dir)) {
                apart.push((code.as_str(), relative(&self.site.dir, dir)));
            }
        }
        apart
    }

    fn in_site(&self, command: String) -> String {
        if self.site.dir.is_empty() {
            command
        } else {
            format!("(cd {} && {command})", shell_word(&self.site.dir))
        }
    }

    fn mkdocs(&self, setup: &mut Setup) {
        let text = self.settings();
        let own = relative(&self.site.dir, &self.site.settings);
        let out = setting(&text, "site_dir").unwrap_or("site".to_owned());
        let is_material = text.contains(": material") || text.contains("material'");
        let is_material = is_material || text.contains("material\"");
        for (code, dir) in self.apart() {
            let name = format!("mkdocs.{code}.yml");
            let mut lines = vec![
                format!("INHERIT: {own}"),
                format!("docs_dir: {}", quoted(&dir)),
                format!("site_dir: {}", quoted(&join(&out, code))),
            ];
            if let Some(url) = setting(&text, "site_url").filter(|url| url.contains("//")) {
                lines.push(format!("site_url: {}/{code}/", url.trim_end_matches('/')));
            }
            if is_material {
                let language = quoted(&material_code(code));
                lines.push(format!("theme: {{name: material, language: {language}}}"));
            }
            let file = join(&self.site.dir, &name);
            if !self.files.has(&file) {
                setup.changes.push(self.change(&file, None, lines));
            }
            setup
                .build
                .push(self.in_site(format!("mkdocs build -f {name}")));
        }
    }

    fn mdbook(&self, setup: &mut Setup) {
        let out = setting(&self.settings(), "build-dir").unwrap_or("book".to_owned());
        for (code, dir) in self.apart() {
            setup.build.push(self.in_site(format!(
                "MDBOOK_BOOK__SRC={} MDBOOK_BOOK__LANGUAGE={code} mdbook build -d {}",
                shell_word(&dir),
                shell_word(&join(&out, code))
            )));
        }
    }

    fn static_i18n(&self) -> Change {
        let options = plugin(&self.settings(), "i18n").unwrap_or_default();
        let entry = |it: &Wanted, more: &str| {
            let code = quoted(&it.code);
            format!("- {{locale: {code}, name: {}{more}}}", quoted(&it.name()))
        };
        let entries = self.new.iter().map(|it| entry(it, ""));
        let Some(indent) = indent_under(&options, "languages:") else {
            let first = options.lines().next().unwrap_or_default();
            let indent = " ".repeat(first.find("i18n").unwrap_or(0) + 2);
            let all = [
                "languages:".to_owned(),
                entry(&self.first(), ", default: true"),
            ];
            let lines = all
                .into_iter()
                .chain(entries)
                .map(|line| indent.clone() + &line);
            return self.change(&self.site.settings, Some(first.trim()), lines.collect());
        };
        let lines = entries.map(|line| format!("{indent}{line}"));
        self.change(&self.site.settings, Some("languages:"), lines.collect())
    }

    /// Puts entries in the list or the object `locales`, or else puts all of `whole` in the settings.
    fn in_program(&self, bracket: char, entries: Vec<String>, whole: Vec<String>) -> Change {
        let file = self.site.file_of_locales(self.files);
        let text = self.files.read(&file);
        if let Some(span) = locales(&text, bracket) {
            return self.change(&file, Some(landmark(&text, span)), entries);
        } else if text.trim().is_empty() {
            let file = if self.site.settings.ends_with(".vitepress") {
                join(&self.site.settings, "config.mjs")
            } else {
                file
            };
            let lines = [
                vec!["export default {".to_owned()],
                whole,
                vec!["}".to_owned()],
            ];
            return self.change(&file, None, lines.concat());
        }
        let start = match self.site.generator {
            Generator::Starlight => opening(&text, "starlight", '{'),
            _ => start_of_settings(&text),
        };
        self.change(&file, start.map(|span| &text[span]), whole)
    }

    fn docusaurus(&self) -> Change {
        let codes = Vec::from_iter(self.new.iter().map(|it| format!("'{}'", it.code)));
        let codes = codes.join(", ");
        let first = self.site.first_language();
        let whole = format!("i18n: {{defaultLocale: '{first}', locales: ['{first}', {codes}]}},");
        self.in_program('[', vec![format!("{codes},")], vec![whole])
    }

    /// VitePress and Starlight list languages in the same way.
    fn locales(&self) -> Change {
        let entry = |key: &str, it: &Wanted| {
            let dir = if it.is_right_to_left() {
                ", dir: 'rtl'"
            } else {
                ""
            };
            let label = quoted(&it.name());
            format!(
                "{}: {{ label: {label}, lang: {}{dir} }},",
                quoted(key),
                quoted(&it.code)
            )
        };
        let entries = self
            .new
            .iter()
            .map(|it| entry(&self.site.spelled(&it.code), it));
        let entries = Vec::from_iter(entries);
        let first = self.first();
        let is_root = first.dir.is_none() || self.settings().contains("rewrites");
        let key = if is_root { "root" } else { &first.code };
        let mut whole = Vec::new();
        if self.site.generator == Generator::Starlight && !is_root {
            whole.push(format!("defaultLocale: {},", quoted(key)));
        }
        whole.push("locales: {".to_owned());
        let all = [entry(key, &first)].into_iter().chain(entries.clone());
        whole.extend(all.map(|line| format!("  {line}")));
        whole.push("},".to_owned());
        self.in_program('{', entries, whole)
    }

    /// The settings of one of Hugo's languages, with their values as JSON.
    fn hugo_fields(&self, it: &Wanted, weight: usize, known: &str) -> Vec<(&'static str, Value)> {
        // Hugo 0.158 renamed these, and older versions do not know the new names.
        let [name, direction] = match setting(known, "label") {
            Some(_) => ["label", "direction"],
            None => ["languageName", "languageDirection"],
        };
        let mut fields = vec![(name, it.name().into()), ("weight", weight.into())];
        if it.is_right_to_left() {
            fields.push((direction, "rtl".into()));
        }
        if let Some(dir) = it.dir.as_ref().filter(|_| self.site.mounts.is_none()) {
            fields.push(("contentDir", relative(&self.site.dir, dir).into()));
        }
        fields
    }

    fn hugo(&self) -> Vec<Change> {
        let site = self.site;
        let part = |name: &str| hugo_part(&site.dir, name, self.files);
        let of_first = part(&format!("languages.{}", site.first_language()));
        let list = part("languages");
        let file = of_first
            .clone()
            .or(list.clone())
            .unwrap_or(site.settings.clone());
        let text = self.files.read(&file);
        let ending = file.rsplit('.').next().unwrap_or_default();
        let mut languages = Vec::new();
        if site.languages.is_empty() {
            let first = self.first();
            languages.push((first.code.clone(), self.hugo_fields(&first, 1, &text)));
        }
        for it in &self.new {
            // A language with a higher weight comes later.
            let fields = self.hugo_fields(it, 1000 + languages.len(), &text);
            languages.push((site.spelled(&it.code), fields));
        }
        if of_first.is_some() {
            let own_file = |(code, fields): &(String, Vec<_>)| {
                let path = join(parent(&file), &format!("languages.{code}.toml"));
                self.change(&path, None, toml_lines(fields))
            };
            return languages.iter().map(own_file).collect();
        } else if ending == "toml" {
            let table = if list.is_some() { "" } else { "languages." };
            let mut lines = Vec::new();
            for (code, fields) in &languages {
                lines.push(format!("[{table}{code}]"));
                lines.extend(toml_lines(fields));
            }
            return vec![self.change(&file, None, lines)];
        }
        // YAML reads JSON too.
        let entry = |(code, fields): &(String, Vec<(&str, Value)>)| {
            let fields = fields
                .iter()
                .map(|(name, value)| format!("\"{name}\": {value}"));
            format!(
                "{}: {{{}}}",
                quoted(code),
                Vec::from_iter(fields).join(", ")
            )
        };
        let entries = Vec::from_iter(languages.iter().map(entry));
        let indented =
            |indent: &str| Vec::from_iter(entries.iter().map(|it| format!("{indent}{it}")));
        let listed = entries.join(", ");
        let change = match opening(&text, "languages", '{') {
            _ if list.is_some() && ending != "json" => self.change(&file, None, indented("")),
            _ if list.is_some() => self.change(&file, Some("{"), vec![listed + ","]),
            Some(span) => self.change(&file, Some(&text[span]), vec![listed + ","]),
            None if ending == "json" => self.change(
                &file,
                Some("{"),
                vec![format!("\"languages\": {{{listed}}},")],
            ),
            None => match indent_under(&text, "languages:") {
                Some(indent) => self.change(&file, Some("languages:"), indented(indent)),
                None => {
                    let lines = [vec!["languages:".to_owned()], indented("  ")];
                    self.change(&file, None, lines.concat())
                }
            },
        };
        vec![change]
    }

    /// A mount for each new language that has a directory, if the settings mount the pages.
    fn hugo_mounts(&self) -> Option<Change> {
        let file = self.site.mounts.as_ref()?;
        let text = self.files.read(file);
        let is_toml = file.ends_with(".toml");
        let mut headers = text.lines().map(str::trim);
        let table = headers.find(|it| ["[[module.mounts]]", "[[mounts]]"].contains(it));
        let list = opening(&text, "mounts", '[').filter(|_| table.is_none());
        let mut lines = Vec::new();
        for it in &self.new {
            let code = self.site.spelled(&it.code);
            // Hugo 0.153 replaced `lang`, and older versions do not know what took its place.
            let language = match text.contains("matrix") {
                true if is_toml => ("sites.matrix.languages", json!([code])),
                true => ("sites", json!({"matrix": {"languages": [code]}})),
                false => ("lang", json!(code)),
            };
            let source = json!(relative(&self.site.dir, it.dir.as_ref()?));
            let fields = [("source", source), ("target", json!("content")), language];
            let entry = || Value::from_iter(fields.clone());
            match table {
                Some(table) => lines.extend([vec![table.to_owned()], toml_lines(&fields)].concat()),
                None if is_toml => lines.push(format!("{{{}}},", toml_lines(&fields).join(", "))),
                None if list.is_some() => lines.push(format!("{},", entry())),
                None => lines.push(format!("{}- {}", indent_under(&text, "mounts:")?, entry())),
            }
        }
        let after = list.map_or("mounts:", |span| &text[span]);
        Some(self.change(file, table.is_none().then_some(after), lines))
    }
}

/// The text of a span, with enough of what comes before it that no earlier place has the same.
fn landmark(text: &str, span: Range<usize>) -> &str {
    let words = text[..span.start].rmatch_indices(|c: char| !c.is_whitespace());
    let mut starts = [span.start].into_iter().chain(words.map(|(at, _)| at));
    let start = starts.find(|at| text.find(&text[*at..span.end]) == Some(*at));
    &text[start.unwrap_or(0)..span.end]
}

/// A string as JSON, YAML, TOML and JavaScript all read it.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

fn toml_lines(fields: &[(&str, Value)]) -> Vec<String> {
    let line = |(name, value): &(&str, Value)| format!("{name} = {value}");
    fields.iter().map(line).collect()
}

/// The indentation of the first entry under a key of YAML.
fn indent_under<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    let mut lines = text
        .lines()
        .skip_while(|line| !line.trim().starts_with(key));
    lines.next()?;
    let first = lines.find(|line| !line.trim().is_empty() && !line.trim().starts_with('#'))?;
    Some(&first[..first.len() - first.trim_start().len()])
}

/// Where a program opens the object that is its settings.
fn start_of_settings(text: &str) -> Option<Range<usize>> {
    let names = [
        "defineConfig",
        "config: Config",
        "const config",
        "module.exports",
    ];
    let named = names.iter().find_map(|name| opening(text, name, '{'));
    let line = || {
        let start = text.find("export default")?;
        Some(start..start + text[start..].find('{')? + 1)
    };
    named.or_else(line)
}

/// The code by which Material for MkDocs knows a language. It stops at one that it does not know.
fn material_code(code: &str) -> String {
    match Language::of(code).map(|it| it.name) {
        Some("Traditional Chinese") if code.eq_ignore_ascii_case("zh-TW") => "zh-TW".to_owned(),
        Some("Traditional Chinese") => "zh-Hant".to_owned(),
        Some("Brazilian Portuguese") => "pt-BR".to_owned(),
        Some("Norwegian") => "nb".to_owned(),
        _ => language::base(code).unwrap_or(code.to_owned()),
    }
}
