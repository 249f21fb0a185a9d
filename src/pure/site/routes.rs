//! Where an address leads from a translated page: to the translation if the job makes one, and else to the original.

use std::cell::RefCell;

use foldhash::HashMap;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::paths::{below, parent, relative, resolve};
use super::profile::{Alias, Generator, Place, Urls};
use super::reading::{Files, Site};
use super::settings::setting;
use crate::pure::language::Language;
use crate::pure::name::join;

const UNSAFE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'\'')
    .add(b'(')
    .add(b')')
    .add(b'<')
    .add(b'>')
    .add(b'#')
    .add(b'?')
    .add(b'%');

/// So many pages are read in search of the one that front matter has given an address.
const MAX_READ: usize = 300;

/// The job that a page belongs to.
pub trait Job: Files {
    /// Where it would put the translation of this path.
    fn translation(&self, path: &str) -> Option<String>;
    /// All its sources.
    fn sources(&self) -> &[String];
    /// Whether another job puts a copy of the first file at the second path.
    fn copies(&self, file: &str, to: &str) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address<'a> {
    pub role: Role,
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Of a link or an image, which the generator may resolve.
    Link,
    /// In a tag, which most generators pass on to the browser.
    Tag,
    /// Of a module.
    Import,
    Include,
    /// Of an include that takes lines by their numbers, which a translation does not keep.
    Lines,
    /// Of an include, from the site's directory.
    Snippet,
    /// The page's own `slug`.
    Slug,
    /// The page's own `url`, or one of its `aliases`.
    Permalink,
}

/// What to write in place of an address.
#[derive(Debug, PartialEq)]
pub struct Lead {
    pub address: String,
    /// The file, if the generator serves it to this page only from a copy, and there is none.
    pub unserved: Option<String>,
}

pub struct Routes<'a> {
    job: &'a dyn Job,
    site: Option<&'a Site>,
    source: &'a str,
    target: &'a str,
    /// The step that the site puts before the addresses of this language.
    prefix: Option<String>,
    /// The front matter of the sources that were read.
    fronts: RefCell<HashMap<String, String>>,
}

impl<'a> Routes<'a> {
    pub fn new(job: &'a dyn Job, site: Option<&'a Site>, source: &'a str, target: &'a str) -> Self {
        Self {
            job,
            site,
            source,
            target,
            prefix: site.and_then(|site| prefix(site, source, target)),
            fronts: RefCell::default(),
        }
    }

    /// `None` if the address is right as it is.
    pub fn lead(&self, Address { role, text }: Address) -> Option<Lead> {
        let (path, suffix) = text.split_at(text.find(['#', '?']).unwrap_or(text.len()));
        if path.is_empty() || path.starts_with("//") || path.contains([':', '{']) {
            return None;
        }
        let mut unserved = None;
        let new = match role {
            Role::Slug | Role::Permalink => self.own_address(role, path),
            Role::Snippet => self.snippet(path),
            Role::Import | Role::Include | Role::Link if path.starts_with('@') => {
                self.aliased(path)
            }
            Role::Import if !path.starts_with('.') => None,
            Role::Link | Role::Tag if path.starts_with('/') => self.rooted(path),
            _ if path.starts_with(['/', '@', '~']) => None,
            _ => self.served(role, path).or_else(|| {
                let file = self.file(role, path)?;
                unserved = self.needs_copy(role, &file).then(|| file.clone());
                Some(self.spelled(role, path, &file))
            }),
        };
        let address = new.filter(|new| new != path)? + suffix;
        Some(Lead { address, unserved })
    }

    /// The translation of a page that exists.
    fn translated(&self, file: &str) -> Option<String> {
        self.job.translation(file).filter(|_| self.job.has(file))
    }

    /// Two pages with one address would replace each other.
    fn own_address(&self, role: Role, path: &str) -> Option<String> {
        match (self.site?.generator, role) {
            (Generator::Starlight, Role::Slug) => self.localized(path.trim_start_matches('/')),
            (Generator::Hugo, Role::Permalink) => {
                Some(format!("/{}", self.localized(path.strip_prefix('/')?)?))
            }
            _ => None,
        }
    }

    /// An address from the site's root, in this language.
    fn localized(&self, url: &str) -> Option<String> {
        let prefix = self.prefix.as_ref()?;
        let own = self.site?.first_language();
        let rest = below(own, url).unwrap_or(url);
        below(prefix, url)
            .is_none()
            .then(|| format!("{prefix}/{rest}"))
    }

    /// A path from a fixed directory changes only if it names a page that is translated.
    fn under(&self, dir: &str, path: &str) -> Option<String> {
        Some(relative(dir, &self.translated(&resolve(dir, path)?)?))
    }

    /// MkDocs looks for a snippet from its own directory, or from that of the pages if its settings say so.
    fn snippet(&self, path: &str) -> Option<String> {
        let site = self.site?;
        let from_pages = || {
            self.under(&site.content, path)
                .filter(|_| site.holds(self.target))
        };
        self.under(&site.dir, path).or_else(from_pages)
    }

    fn aliased(&self, path: &str) -> Option<String> {
        let site = self.site?;
        let (alias, dir) = match site.profile().alias? {
            Alias::Site(alias) => (alias, &site.dir),
            Alias::Pages(alias) => (alias, &site.content),
        };
        let rest = self.under(dir, path.strip_prefix(alias)?)?;
        Some(format!("{alias}{rest}"))
    }

    fn rooted(&self, path: &str) -> Option<String> {
        let Some(site) = self.site else {
            return Some(format!("/{}", self.under("", path)?));
        };
        // MkDocs looks such a page up among those of the language.
        let is_looked_up = site.profile().urls == Urls::Directories && path.ends_with(".md");
        if site.profile().localizes_links {
            // Docusaurus also takes the path of a page's file from the site's directory.
            return Some(format!("/{}", self.under(&site.dir, path)?));
        } else if is_looked_up {
            return None;
        }
        let url = below(&site.base, &path[1..])?;
        let localized = self.localized(url)?;
        let decoded = percent_decode_str(url).decode_utf8().ok()?;
        self.is_page_at(site, decoded.trim_end_matches('/'))
            .then(|| format!("/{}", join(&site.base, &localized)))
    }

    /// Whether the job translates the page that is served at this address.
    fn is_page_at(&self, site: &Site, url: &str) -> bool {
        let has_slugs = site.profile().urls == Urls::Slugs;
        let own = site.first_language();
        let url = below(own, url).unwrap_or(url);
        let bare = url.strip_suffix(".html").or(url.strip_suffix(".md"));
        let stem = join(&site.pages, bare.filter(|_| !has_slugs).unwrap_or(url));
        let stem = stem.trim_end_matches('/');
        let indexes = ["index", "_index", "README"].map(|name| join(stem, name));
        for stem in [stem.to_owned()].into_iter().chain(indexes) {
            for ending in ["md", "mdx", "markdown", &format!("{own}.md")] {
                let page = format!("{stem}.{ending}");
                if self.translated(&page).is_some() {
                    // Hugo finds a page that has another address by its name, in the reader's language.
                    let front = front_matter(&self.job.read(&page));
                    let has_own = ["slug", "url"]
                        .iter()
                        .any(|it| setting(&front, it).is_some());
                    return !(has_slugs && has_own) || self.is_slug(site, url);
                }
            }
        }
        // Hugo makes a home page, and a list for each directory at the top.
        let is_list = site.generator == Generator::Hugo && !url.contains('/');
        (is_list && self.holds_sources(stem)) || (has_slugs && self.is_slug(site, url))
    }

    fn holds_sources(&self, dir: &str) -> bool {
        self.job.has(dir) && self.job.sources().iter().any(|it| below(dir, it).is_some())
    }

    /// Whether a page has this address by its front matter, or by the spelling of its name.
    fn is_slug(&self, site: &Site, url: &str) -> bool {
        let is_public = |dir| self.job.has(&join(&join(&site.dir, dir), url));
        if site.profile().public.is_some_and(is_public) || url.ends_with(".md") {
            return false;
        }
        let url = url.strip_suffix(".html").unwrap_or(url);
        let last = url.rsplit('/').next().unwrap_or(url);
        let mut fronts = self.fronts.borrow_mut();
        let mut sources = Vec::from_iter(self.job.sources());
        sources.sort_by_cached_key(|path| !path.to_lowercase().contains(last));
        sources.into_iter().take(MAX_READ).any(|path| {
            let front = fronts.entry(path.clone());
            let front = front.or_insert_with(|| front_matter(&self.job.read(path)));
            let field = |name| setting(front, name).map(|it| it.trim_matches('/').to_owned());
            let by_name = url_of(site, path).to_lowercase().replace(' ', "-");
            let own = match field("slug") {
                Some(slug) if site.generator == Generator::Hugo => join(parent(&by_name), &slug),
                slug => slug.unwrap_or(by_name),
            };
            match field("url").filter(|_| site.generator == Generator::Hugo) {
                Some(given) => given == url,
                None if site.has_permalinks && url.contains('/') => {
                    own.to_lowercase().rsplit('/').next() == Some(last)
                }
                None => own == url,
            }
        })
    }

    /// For an address that the browser resolves, and that leads to a file which all languages share.
    fn served(&self, role: Role, path: &str) -> Option<String> {
        let site = self.site.filter(|site| self.is_passed_on(site, role))?;
        let page = url_of(site, self.source);
        let own = site.first_language();
        let is_prefixed = site.prefixes_all
            || (matches!(site.generator, Generator::Starlight | Generator::MkDocs)
                && site.pages != site.content);
        let first = if is_prefixed { own } else { "" };
        let url = resolve(&join(first, &page), path)?;
        let decoded = percent_decode_str(&url).decode_utf8().ok()?;
        let mut files = Vec::new();
        let public = site.profile().public;
        files.extend(public.map(|dir| join(&join(&site.dir, dir), &decoded)));
        // Hugo finds the files of a page's own directory in any language.
        let is_bundled = parent(self.source).ends_with(&page) && !path.starts_with("..");
        if role == Role::Tag || (site.generator == Generator::Hugo && !is_bundled) {
            files.push(join(&site.content, &decoded));
            files.extend(below(first, &decoded).map(|rest| join(&site.pages, rest)));
        }
        let is_file = decoded.rsplit('/').next()?.contains('.');
        let is_shared = |file: &String| self.job.has(file) && self.job.translation(file).is_none();
        let from = join(self.prefix.as_ref()?, &page);
        (is_file && files.iter().any(is_shared)).then(|| relative(&from, &url))
    }

    /// Whether one build serves all languages, and leaves such an address to the browser.
    fn is_passed_on(&self, site: &Site, role: Role) -> bool {
        let profile = site.profile();
        let is_left = match role {
            Role::Tag => profile.urls != Urls::Files,
            Role::Link => profile.urls == Urls::Slugs,
            _ => false,
        };
        let is_apart = profile.place == Place::Apart && !site.holds(self.target);
        is_left && self.prefix.is_some() && !is_apart
    }

    /// The file that a relative address must lead to, unless it does so from the target too.
    fn file(&self, role: Role, path: &str) -> Option<String> {
        let decoded = percent_decode_str(path).decode_utf8().ok()?;
        let file = resolve(parent(self.source), &decoded)?;
        let beside = resolve(parent(self.target), &decoded);
        let is_address = matches!(role, Role::Link | Role::Tag);
        if let Some(site) = self.site.filter(|site| site.holds(&file)) {
            let finds_language = self.prefix.is_some() && site.profile().place == Place::Beside;
            let is_url = role == Role::Tag && self.is_passed_on(site, role);
            if is_address && (finds_language || is_url) {
                return None;
            }
        }
        if let Some(translation) = self.job.translation(&file).filter(|_| role != Role::Lines) {
            let has_moved = beside.as_ref() != Some(&translation) && self.job.has(&file);
            return has_moved.then_some(translation);
        }
        let is_bare = !file.rsplit('/').next()?.contains('.');
        let is_own = |beside: &String| {
            let is_translated_dir = is_address && is_bare && self.holds_sources(&file);
            let is_provided = is_translated_dir
                || (self.job.has(beside) && role != Role::Lines)
                || self.job.copies(&file, beside);
            *beside == file || (is_provided && self.mirrors(&file, beside))
        };
        if beside.as_ref().is_some_and(is_own) {
            return None;
        }
        // On a site, an address without an ending is that of a page, whatever file has the same name.
        let is_file = self.job.has(&file) && !(is_bare && self.site.is_some());
        (is_file || !is_address || self.names_original(&file)).then_some(file)
    }

    /// Whether the second path is in this language what the first is in the source's. A job for one page cannot
    /// tell, and goes by their names.
    fn mirrors(&self, file: &str, beside: &str) -> bool {
        let ending = self.source.rsplit('.').next().unwrap_or_default();
        match self.job.translation(&format!("{file}/index.{ending}")) {
            Some(page) => parent(&page) == beside,
            None => below(parent(self.source), file).is_some(),
        }
    }

    /// Whether it is a link such as `./a` or `a.html`, to a page that the job leaves out.
    fn names_original(&self, file: &str) -> bool {
        let page = format!("{}.md", file.strip_suffix(".html").unwrap_or(file));
        let is_one_tree = self.site.is_none_or(|site| {
            site.profile().urls == Urls::Files && site.profile().place == Place::Inside
        });
        is_one_tree && self.job.has(&page) && self.job.translation(&page).is_none()
    }

    fn needs_copy(&self, role: Role, file: &str) -> bool {
        let is_apart = |site: &Site| {
            site.profile().place == Place::Apart && site.holds(file) && !site.holds(self.target)
        };
        matches!(role, Role::Link | Role::Tag)
            && !file.ends_with(".md")
            && self.site.is_some_and(is_apart)
    }

    /// The way from the target to a file. Its name stays as the source spells it.
    fn spelled(&self, role: Role, path: &str, file: &str) -> String {
        let way = relative(parent(self.target), file);
        let is_url = matches!(role, Role::Link | Role::Tag);
        let spell = |step: &str| {
            let mut known = path.split('/');
            match known.find(|it| percent_decode_str(it).decode_utf8_lossy() == step) {
                Some(known) => known.to_owned(),
                None if is_url => utf8_percent_encode(step, UNSAFE).to_string(),
                None => step.to_owned(),
            }
        };
        let mut way = Vec::from_iter(way.split('/').map(spell)).join("/");
        if !way.starts_with("..") {
            way.insert_str(0, "./");
        }
        if path.ends_with('/') && !way.ends_with('/') {
            way.push('/');
        }
        way
    }
}

/// The code under which a site serves the target, if the target is where the site looks for a language.
fn prefix(site: &Site, source: &str, target: &str) -> Option<String> {
    let holds_target = |dir: &String| *dir != site.pages && below(dir, target).is_some();
    let mut listed = site.languages.iter();
    if let Some((code, _)) = listed.find(|(_, dir)| dir.as_ref().is_some_and(holds_target)) {
        return Some(code.clone());
    }
    let mut old = Vec::from_iter(source.split(['/', '.']));
    let mut is_new = |step: &&str| match old.iter().position(|it| it == step) {
        Some(at) => old.remove(at).is_empty(),
        None => site.languages.contains_key(*step) || Language::of(step).is_some(),
    };
    let code = target.split(['/', '.']).find(|step| is_new(step))?;
    let is_found = match site.profile().place {
        // Hugo's settings may name any directory but that of its catalogues, and may not list the language yet.
        Place::Beside if site.generator == Generator::Hugo => !target.contains("i18n/"),
        Place::Inside | Place::Beside => site.holds(target),
        Place::Apart | Place::At(_) => true,
    };
    is_found.then(|| site.spelled(code))
}

/// The directory at which a page is served, from its language's root.
fn url_of(site: &Site, page: &str) -> String {
    let path = below(&site.pages, page).unwrap_or(page);
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    let own = format!(".{}", site.first_language());
    let stem = stem.strip_suffix(&own).unwrap_or(stem);
    match stem.rsplit('/').next() {
        Some("index" | "_index" | "README") => parent(stem).to_owned(),
        _ => stem.to_owned(),
    }
}

fn front_matter(page: &str) -> String {
    let is_mark = |line: &str| ["---", "+++"].contains(&line.trim_start_matches('\u{feff}').trim());
    let mut lines = page.lines();
    if !lines.next().is_some_and(is_mark) {
        return String::new();
    }
    Vec::from_iter(lines.take_while(|line| !is_mark(line))).join("\n")
}
