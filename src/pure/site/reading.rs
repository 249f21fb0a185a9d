//! Recognises a site, and reads from its settings where its pages and languages are.

use std::collections::BTreeMap;

use serde_json::Value;

use super::paths::{below, parent, resolve};
use super::profile::{self, Anchoring, Generator, Mark, Place, Profile, Slugs};
use super::settings::{
    data, field, inside, keys, locales, objects, opening, option, plugin, setting,
};
use crate::pure::glob::Glob;
use crate::pure::language::{self, Language};
use crate::pure::name::join;
use crate::pure::text;

/// A project's files, by their paths.
pub trait Files {
    /// Whether there is such a file or directory.
    fn has(&self, path: &str) -> bool;
    /// It is empty if there is no such file.
    fn read(&self, path: &str) -> String;
}

/// A site, as its generator's settings describe it.
#[derive(Clone)]
pub struct Site {
    pub generator: Generator,
    pub dir: String,
    /// The file of its settings.
    pub settings: String,
    /// The directory under which it reads pages.
    pub content: String,
    /// The directory of the pages in its first language: `content`, or one such as `content/en`.
    pub pages: String,
    /// The code of that language, if the settings give it.
    pub language: Option<String>,
    /// The languages that the settings list, each with its directory where they name one.
    pub languages: BTreeMap<String, Option<String>>,
    /// The directories of its other pages, each with where it looks for their translations, as in a profile.
    pub other_pages: BTreeMap<String, String>,
    pub anchors: Anchoring,
    /// The path under which it is served, where links must spell that out. It has no slash at either end.
    pub(super) base: String,
    /// Hugo serves even the first language under its code.
    pub(super) prefixes_all: bool,
    /// Hugo makes addresses from patterns, and not from paths.
    pub(super) has_permalinks: bool,
    /// The file in which Hugo's settings mount its pages. It then ignores each `contentDir`.
    pub(super) mounts: Option<String>,
    /// The directory that stands for `i18n` in the profile's paths.
    translations: String,
    /// What stands for a language's code in the profile's paths, where the settings give another name.
    file_names: BTreeMap<String, String>,
}

impl Site {
    /// The directory of the site that this file would show, going by its name alone.
    pub fn dir_shown_by(path: &str) -> Option<&str> {
        let inner = [".vitepress/", "config/_default/"].map(|name| path.find(name));
        let name = inner.into_iter().flatten().next();
        let (dir, name) = path.split_at(name.or(path.rfind('/').map(|at| at + 1)).unwrap_or(0));
        let is_likely = ["config", "mkdocs", "book", "hugo", ".vitepress"]
            .iter()
            .any(|word| name.contains(word));
        let is_sign = || profile::SIGNS.iter().any(|it| Glob(it.1).matches(name));
        (is_likely && is_sign()).then(|| dir.trim_end_matches('/'))
    }

    /// The sites whose settings are in this directory.
    pub fn all_in(dir: &str, files: &dyn Files) -> Vec<Self> {
        let mut sites: Vec<Self> = Vec::new();
        for (generator, names, words) in profile::SIGNS {
            if sites.iter().any(|site| site.generator == generator) {
                continue;
            }
            let paths = Glob(names).alternatives().into_iter();
            let Some(path) = paths.map(|it| join(dir, &it)).find(|it| files.has(it)) else {
                continue;
            };
            let mut text = files.read(&path);
            if generator == Generator::MkDocs
                && let Some(base) = setting(&text, "INHERIT").and_then(|it| resolve(dir, &it))
            {
                text = format!("{text}\n{}", files.read(&base));
            }
            let lower = text.to_lowercase();
            let is_hugos = || generator == Generator::Hugo && files.has(&join(dir, "archetypes"));
            if words.split(' ').any(|word| lower.contains(word)) || is_hugos() {
                sites.extend(Self::read(generator, dir, path, &text, files));
            }
        }
        sites
    }

    /// The site that builds this source. Its settings may be above the source, or above the target.
    pub fn around(source: &str, target: &str, files: &dyn Files) -> Option<Self> {
        let mut dirs = vec![""];
        for path in [target, source] {
            dirs.extend(path.match_indices('/').map(|(at, _)| &path[..at]));
        }
        dirs.sort_by_key(|dir| (std::cmp::Reverse(dir.len()), *dir));
        dirs.dedup();
        let mut sites = dirs.into_iter().flat_map(|dir| Self::all_in(dir, files));
        Some(sites.find(|site| site.holds(source))?.seen_from(source))
    }

    /// The site for a job whose source is one of its translations, which then counts as its first language.
    pub fn seen_from(mut self, source: &str) -> Self {
        let step = below(&self.content, source).and_then(|rest| rest.split('/').next());
        if let Some(code) = step.filter(|code| self.languages.contains_key(*code))
            && code != "root"
            && self.profile().place == Place::Inside
        {
            self.pages = join(&self.content, code);
            self.language = Some(code.to_owned());
        }
        self
    }

    pub fn profile(&self) -> &'static Profile {
        self.generator.profile()
    }

    /// Whether it reads this path as a page or a page's file.
    pub fn holds(&self, path: &str) -> bool {
        let mut dirs = self.other_pages.keys().chain([&self.content, &self.pages]);
        dirs.any(|dir| below(dir, path).is_some())
    }

    /// The code of its first language.
    pub fn first_language(&self) -> &str {
        self.language.as_deref().unwrap_or("en")
    }

    /// A language's code as it spells that in paths.
    pub fn spelled(&self, code: &str) -> String {
        let mut listed = self.languages.keys();
        match listed.find(|it| it.eq_ignore_ascii_case(code)) {
            Some(listed) => listed.clone(),
            None if self.profile().lowers_codes => code.to_lowercase(),
            None => code.to_owned(),
        }
    }

    /// What stands for a language in the paths of its catalogues. Starlight has the `lang` there, in its own letter case.
    pub fn file_name(&self, code: &str) -> String {
        let spelled = self.spelled(code);
        match self.file_names.get(&spelled) {
            Some(name) => name.clone(),
            None if self.generator == Generator::Starlight => code.to_owned(),
            None => spelled,
        }
    }

    /// One of the profile's paths, for a language.
    pub fn path_for(&self, pattern: &str, code: &str) -> String {
        let path = pattern.replace("{}", &self.file_name(code));
        match below("i18n", &path) {
            Some(rest) => join(&self.translations, rest),
            None => join(&self.dir, &path),
        }
    }

    fn read(
        generator: Generator,
        dir: &str,
        settings: String,
        text: &str,
        files: &dyn Files,
    ) -> Option<Self> {
        let (key, usual) = generator.profile().pages;
        let named = match generator {
            Generator::Docusaurus => {
                let mut manuals = objects(text, "docs").filter(|it| instance(it).is_none());
                manuals.find_map(|options| setting(&options, key))
            }
            Generator::Hugo => text_of(field(&data(text, &settings), key)),
            Generator::MdBook => text_of(&data(text, &settings)["book"][key]),
            _ => setting(text, key),
        };
        // Settings that are a program may work the directory out, and then the default is the best guess.
        let named = named.and_then(|named| resolve(dir, &named));
        let named = named.filter(|named| named.is_empty() || files.has(named));
        let content = named.or_else(|| resolve(dir, usual))?;
        let others = generator.profile().other_pages.iter();
        let mut site = Self {
            generator,
            dir: dir.to_owned(),
            settings,
            pages: String::new(),
            content,
            language: None,
            languages: BTreeMap::new(),
            other_pages: others
                .map(|(from, to)| (join(dir, from), (*to).to_owned()))
                .collect(),
            anchors: generator.profile().anchors,
            base: String::new(),
            prefixes_all: false,
            has_permalinks: false,
            mounts: None,
            translations: join(dir, "i18n"),
            file_names: BTreeMap::new(),
        };
        match generator {
            Generator::MkDocs => site.read_mkdocs(text),
            Generator::Docusaurus => site.read_docusaurus(text, files),
            Generator::Starlight => site.read_starlight(text, files),
            Generator::VitePress => site.read_locales(files),
            Generator::Hugo => site.read_hugo(text, files),
            _ => {}
        }
        site.pages = site.first_pages(files);
        Some(site)
    }

    fn first_pages(&self, files: &dyn Files) -> String {
        let code = self.first_language();
        let named = self.languages.get(code).cloned().flatten();
        let base = language::base(code).filter(|base| !self.languages.contains_key(base));
        let own = [code, &code.to_lowercase(), base.as_deref().unwrap_or(code)];
        let own = own.map(|code| join(&self.content, code));
        let has_languages = !matches!(
            self.generator,
            Generator::Docusaurus | Generator::MkDocsSuffix
        );
        let own = own.into_iter().find(|dir| has_languages && files.has(dir));
        named.or(own).unwrap_or(self.content.clone())
    }

    fn read_mkdocs(&mut self, text: &str) {
        self.base = path_of(&setting(text, "site_url").unwrap_or_default());
        let Some(options) = plugin(text, "i18n") else {
            return;
        };
        self.generator = match setting(&options, "docs_structure").as_deref() {
            Some("folder") => Generator::MkDocsFolder,
            _ => Generator::MkDocsSuffix,
        };
        for entry in options.split("- ").skip(1) {
            let Some(code) = setting(entry, "locale") else {
                continue;
            };
            if setting(entry, "default").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
                self.language = Some(code.clone());
            }
            self.languages.insert(code, None);
        }
    }

    fn read_docusaurus(&mut self, text: &str, files: &dyn Files) {
        // Either setting turns off the step that escapes a heading's id for MDX.
        if setting(text, "v4").is_some() || text.contains("v4: {") || text.contains("headingIds") {
            self.anchors.mark = Mark::Escaped;
        }
        for options in objects(text, "docs") {
            let dir = setting(&options, "path").and_then(|path| resolve(&self.dir, &path));
            if let (Some(id), Some(dir)) = (instance(&options), dir) {
                let place = format!("i18n/{{}}/docusaurus-plugin-content-docs-{id}/current");
                self.other_pages.insert(dir, place);
            }
        }
        let text = files.read(&self.file_of_locales(files));
        self.language = setting(&text, "defaultLocale");
        let listed = opening(&text, "locales", '[').and_then(|it| text[it.end..].split(']').next());
        for code in listed.unwrap_or_default().split(',') {
            let code = code.trim().trim_matches(['"', '\'']);
            if Language::of(code).is_some() {
                self.languages.insert(code.to_owned(), None);
            }
        }
        if let Some(dir) = option(&text, "i18n", "path").and_then(|it| resolve(&self.dir, &it)) {
            self.translations = dir;
        }
        if let Some(options) = opening(&text, "localeConfigs", '{') {
            self.read_file_names(&text[options.end..], "path");
        }
    }

    /// Takes each language's name in paths from this key of its options.
    fn read_file_names(&mut self, options: &str, key: &str) {
        for code in self.languages.keys() {
            let name = option(options, code, key).filter(|it| text::is_plain(it, "-_"));
            self.file_names
                .extend(name.map(|name| (code.clone(), name)));
        }
    }

    /// The file that lists its languages: that of its settings, or a module beside that.
    pub(super) fn file_of_locales(&self, files: &dyn Files) -> String {
        let dir = parent(&self.settings);
        let names = Glob("{i18n,locales}.{js,mjs,ts,mts}").alternatives();
        let mut paths = [self.settings.clone()]
            .into_iter()
            .chain(names.iter().map(|name| join(dir, name)));
        let lists = |path: &String| {
            let text = files.read(path);
            ['[', '{'].iter().any(|it| locales(&text, *it).is_some())
        };
        paths.find(lists).unwrap_or(self.settings.clone())
    }

    fn read_starlight(&mut self, text: &str, files: &dyn Files) {
        self.content = join(&self.content, "content/docs");
        let base = setting(text, "base").filter(|base| text::is_plain(base, "/-_"));
        self.base = path_of(&base.unwrap_or_default());
        self.language = setting(text, "defaultLocale").filter(|code| code != "root");
        self.read_locales(files);
    }

    fn read_locales(&mut self, files: &dyn Files) {
        let text = files.read(&self.file_of_locales(files));
        let listed = locales(&text, '{').map_or("", |it| &text[it.end..]);
        let codes = keys(&inside(listed).0);
        self.languages = codes.into_iter().map(|code| (code, None)).collect();
        let root = option(listed, "root", "lang");
        let root = root.or_else(|| setting(&text, "lang").filter(|_| self.languages.is_empty()));
        let is_other =
            |code: &String| language::is_likely_code(code) && !language::is_english(code);
        self.language = self.language.take().or(root.filter(is_other));
        if self.generator == Generator::Starlight {
            self.read_file_names(listed, "lang");
        }
    }

    fn read_hugo(&mut self, text: &str, files: &dyn Files) {
        let all = data(text, &self.settings);
        let first = text_of(field(&all, "defaultContentLanguage"));
        let first = first.map_or("en".to_owned(), |code| code.to_lowercase());
        self.base = path_of(field(&all, "baseURL").as_str().unwrap_or_default());
        self.prefixes_all = field(&all, "defaultContentLanguageInSubdir") == true;
        let dir = self.dir.clone();
        let part = |name: &str| {
            let path = hugo_part(&dir, name, files)?;
            Some(data(&files.read(&path), &path))
        };
        let section = |name: &str| part(name).unwrap_or(field(&all, name).clone());
        self.has_permalinks = !section("permalinks").is_null();
        let markup = section("markup");
        let parser = field(field(&markup, "goldmark"), "parser");
        let ids = ["autoIDType", "autoHeadingIDType"].map(|name| field(parser, name).as_str());
        self.anchors.slugs = match ids.into_iter().flatten().next() {
            Some("blackfriday") => Slugs::Blackfriday,
            Some("github-ascii") => Slugs::Ascii,
            _ => Slugs::GitHub,
        };
        let listed = section("languages");
        let mut listed = listed.as_object().cloned().unwrap_or_default();
        listed.extend(part(&format!("languages.{first}")).map(|own| (first.clone(), own)));
        for (code, options) in listed {
            let dir = text_of(field(&options, "contentDir"));
            let dir = dir.and_then(|dir| resolve(&self.dir, &dir));
            self.languages.insert(code.to_lowercase(), dir);
        }
        self.language = Some(first);
        self.read_mounts(&section("module"), files);
    }

    /// Of the directories that are mounted as all of Hugo's content, the first of each language holds its pages.
    fn read_mounts(&mut self, module: &Value, files: &dyn Files) {
        let mut dirs: Vec<(Option<String>, String)> = Vec::new();
        for mount in field(module, "mounts").as_array().into_iter().flatten() {
            let target = field(mount, "target").as_str().unwrap_or_default();
            let Some(rest) = below("content", target) else {
                continue;
            };
            let file = hugo_part(&self.dir, "module", files);
            self.mounts = file.or(Some(self.settings.clone()));
            let newer = &field(field(field(mount, "sites"), "matrix"), "languages")[0];
            let code = text_of(field(mount, "lang")).or(text_of(newer));
            let dir = text_of(field(mount, "source")).and_then(|it| resolve(&self.dir, &it));
            let is_new = |dir: &String| dirs.iter().all(|(_, known)| known != dir);
            if let Some(dir) = dir.filter(|dir| rest.is_empty() && files.has(dir) && is_new(dir)) {
                dirs.push((code.map(|it| it.to_lowercase()), dir));
            }
        }
        for (code, dir) in dirs.into_iter().rev() {
            match code {
                Some(code) if self.languages.contains_key(&code) => {
                    self.languages.insert(code, Some(dir));
                }
                Some(code) if code != self.first_language() => {}
                _ => self.content = dir,
            }
        }
    }
}

/// The file that holds one section of Hugo's settings.
pub(super) fn hugo_part(dir: &str, name: &str, files: &dyn Files) -> Option<String> {
    let path = |ending| join(dir, &format!("config/_default/{name}.{ending}"));
    let paths = ["toml", "yaml", "yml", "json"].map(path);
    paths.into_iter().find(|path| files.has(path))
}

/// The id in the options of one of Docusaurus's manuals, unless that is the main one.
fn instance(options: &str) -> Option<String> {
    setting(options, "id").filter(|id| id != "default" && text::is_plain(id, "-_"))
}

fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// The path of a web address, without a slash at either end.
fn path_of(address: &str) -> String {
    let path = match address.split_once("//") {
        Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
        None => address,
    };
    path.trim_matches('/').to_owned()
}
