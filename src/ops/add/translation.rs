//! Works out where a new translation of the manual goes, and what its site needs for that.

use std::collections::BTreeSet;

use super::Values;
use super::find::{Project, any_of, prefix};
use super::manual::{Manual, NOT_PAGES, is_other_language, is_page};
use crate::host::git::join;
use crate::pure::blocks::Page;
use crate::pure::compile::normal_glob;
use crate::pure::glob::{Glob, escaped};
use crate::pure::language::{Language, is_english};
use crate::pure::site::{
    Address, Files, Generator, Place, Role, Setup, Site, Wanted, below, parent, resolve,
};
use crate::pure::text::{self, Objection, shell_word};

/// The hidden files that MkDocs's plugins read among the pages.
const PLUGIN_FILES: &str = "**/.{pages,nav.yml,meta.yml,authors.yml}";

impl Project<'_> {
    /// The manual that `--from` names, or else the one that is found.
    fn chosen_manual(&self) -> Result<Option<Manual>, Objection> {
        let Some(given) = self.given.get("from") else {
            return Ok(self.manual());
        };
        let dir = normal_glob(given).map(|dir| if dir == "**" { String::new() } else { dir });
        let dir = dir.filter(|dir| self.has_pages(dir));
        let dir = dir.ok_or(format!("`{given}` holds no Markdown page"))?;
        let builds = |site: &Site| match site.profile().place {
            Place::Apart => site.pages == dir,
            Place::At(_) => site.holds(&dir),
            Place::Inside | Place::Beside => below(&site.pages, &dir).is_some(),
        };
        let sites = self.sites().into_iter().map(|it| it.seen_from(&dir));
        let sites = sites.filter(builds);
        let site = sites.max_by_key(|site| site.pages.len());
        Ok(Some(Manual { dir, site }))
    }

    fn codes(&self) -> impl Iterator<Item = &str> {
        let list = self.given.get("to").into_iter();
        list.flat_map(|list| list.split(',')).map(str::trim)
    }

    pub(super) fn translation(&self, values: &mut Values) -> Result<(), Objection> {
        let Some(manual) = self.chosen_manual()? else {
            return Ok(());
        };
        let dir = &manual.dir;
        let site = manual.site.as_ref();
        let from = if dir.is_empty() {
            ".".to_owned()
        } else {
            escaped(dir)
        };
        let endings = self.endings(dir, site);
        values.extend([("from", from), ("endings", endings.clone())]);
        values.extend(dir.is_empty().then(|| ("not_pages", NOT_PAGES.to_owned())));
        let Some(code) = values.get("to").cloned() else {
            return Ok(());
        };
        if code.len() < 2 || !text::is_plain(&code, "-_") {
            let next = "write one such as `fr` or `pt-BR`";
            return Err(format!("`{code}` is no code of a language; {next}").into());
        }
        let spelled = manual.spelled(&code);
        let target = self.place(&manual, &spelled);
        let inside = join(dir, &spelled);
        let goes_inside = target.as_ref() == Some(&inside);
        let is_listed = site.is_some_and(|site| site.languages.contains_key(&spelled));
        let is_first = site.is_some_and(|site| site.language.as_ref() == Some(&spelled));
        if target.as_ref() == Some(dir) || is_first {
            return Err(format!("`{dir}` is in that language already").into());
        } else if goes_inside && !is_listed && self.is_taken(dir, &inside) {
            return Err(format!(
                "the pages in `{inside}` do not mirror the manual's, so a translation cannot go there; move them"
            )
            .into());
        }
        self.leave_out_translations(&manual, target.as_deref(), values);
        let publish = match &target {
            Some(target) => escaped(target) + "/**",
            None => format!("{}**/*.{spelled}.{endings}", prefix(&escaped(dir))),
        };
        if goes_inside || target.is_none() {
            values.insert("among_sources", publish.clone());
        }
        let name = Language::of(&code).map(|it| it.name.to_owned());
        values.insert("language", name.unwrap_or(format!("the language `{code}`")));
        values.insert("publish", publish);
        if let Some(site) = site {
            self.fit_site(site, dir, target.as_deref(), values);
            values.insert("site_code", site.file_name(&code));
            let included = Vec::from_iter(self.included(site, dir).iter().map(|it| escaped(it)));
            if !included.is_empty() {
                values.insert("included", format!("./{}", any_of(&included)));
            }
        }
        Ok(())
    }

    /// Whether a directory has pages that are no translation of the manual.
    fn is_taken(&self, manual: &str, dir: &str) -> bool {
        self.has_pages(dir) && !self.mirrors(manual, dir)
    }

    /// Keeps out of the sources the translations that stand among them, and those that are about to.
    fn leave_out_translations(&self, manual: &Manual, target: Option<&str>, values: &mut Values) {
        let dir = &manual.dir;
        let mut codes = Vec::from_iter(self.codes().map(|code| manual.spelled(code)));
        if let Some(site) = &manual.site {
            let is_other = |code: &&String| *code != "root" && *code != site.first_language();
            codes.extend(site.languages.keys().filter(is_other).cloned());
        }
        let codes = Vec::from_iter(codes.iter().map(String::as_str));
        let goes_inside = target.is_some_and(|target| parent(target) == dir);
        let inside = if goes_inside { &codes[..] } else { &[] };
        let beside = if target.is_none() { &codes[..] } else { &[] };
        values.extend(
            self.translations_in(dir, inside)
                .map(|glob| ("others", glob)),
        );
        values.extend(
            self.translations_beside(dir, beside)
                .map(|glob| ("beside", glob)),
        );
        let is_unlike = |name: &&str| {
            is_other_language(name)
                && !inside.contains(name)
                && !self.mirrors(dir, &join(dir, name))
        };
        let unlike = self.dirs_in(dir).into_iter().filter(is_unlike);
        let unlike = Vec::from_iter(unlike.map(str::to_owned));
        if !unlike.is_empty() {
            values.insert("unlike", join(&escaped(dir), &any_of(&unlike)));
        }
    }

    /// The directory of a language's pages. `None` if each stands beside its source.
    fn place(&self, manual: &Manual, code: &str) -> Option<String> {
        let dir = &manual.dir;
        let has_beside = self.translations_beside(dir, &[]).is_some();
        let in_own_dir = swapped(dir, code, |step| manual.is_own_language(step));
        if let Some(site) = &manual.site {
            let at = |place: &str| site.path_for(place, code);
            let with_rest = |from: &str, to: String| {
                Some(
                    join(&to, below(from, dir)?)
                        .trim_end_matches('/')
                        .to_owned(),
                )
            };
            let mut others = site.other_pages.iter();
            let other = others.find_map(|(from, to)| with_rest(from, at(to)));
            let listed = site.languages.get(code).cloned().flatten();
            let like_listed = || {
                let mut listed = site.languages.iter();
                listed.find_map(|(other, dir)| swapped(dir.as_ref()?, code, |it| it == other))
            };
            let own = match site.profile().place {
                Place::At(_) if other.is_some() => return other,
                Place::At(place) => Some(at(place)),
                Place::Inside if site.generator == Generator::VitePress && has_beside => None,
                Place::Inside => Some(join(&site.content, code)),
                Place::Beside if site.generator != Generator::Hugo => return None,
                Place::Beside => match listed.or_else(like_listed) {
                    None if in_own_dir.is_some() => None,
                    None if site.pages == site.content => return None,
                    None => Some(join(parent(&site.pages), code)),
                    named => named,
                },
                Place::Apart => None,
            };
            if let Some(own) = own {
                return with_rest(&site.pages, own);
            }
        }
        let inside = join(dir, code);
        if in_own_dir.is_some() {
            in_own_dir
        } else if self.mirrors(dir, &inside) {
            Some(inside)
        } else if has_beside {
            None
        } else if let Some(like) = self.like_other_languages(dir, code) {
            Some(like)
        } else if dir.is_empty() {
            Some(inside)
        } else {
            // Hugo reads each file in its `i18n` as a catalogue, and stops at a page.
            let is_hugos = |site: &Site| site.generator == Generator::Hugo;
            let is_free = !Site::all_in(parent(dir), self).iter().any(is_hugos);
            is_free.then(|| join(parent(dir), &format!("i18n/{code}")))
        }
    }

    /// Where a language goes if it follows the translations that the manual has, anywhere in the project.
    fn like_other_languages(&self, manual: &str, code: &str) -> Option<String> {
        let pages = self.pages_in(manual);
        let mut dirs = BTreeSet::new();
        for path in self.paths.iter().filter(|path| is_page(path)) {
            let ends = path.match_indices('/').map(|(at, _)| at);
            dirs.extend(
                ends.filter(|at| pages.contains(&path[at + 1..]))
                    .map(|at| &path[..at]),
            );
        }
        let is_new =
            |step: &str| is_other_language(step) && !manual.split('/').any(|it| it == step);
        dirs.into_iter().find_map(|dir| {
            let new = swapped(dir, code, is_new)?;
            (self.mirrors(manual, dir) && !self.is_taken(manual, &new)).then_some(new)
        })
    }

    /// Adds the values that follow from the site's generator.
    fn fit_site(&self, site: &Site, dir: &str, target: Option<&str>, values: &mut Values) {
        let profile = site.profile();
        let mut unreached = vec![format!("in {}, {}", site.settings, profile.labels_in_code)];
        if !profile.titled_containers.is_empty() {
            values.insert("labels", profile.titled_containers.join("`, `"));
        }
        let is_apart = |target: &&str| profile.place == Place::Apart && !site.holds(target);
        if let Some(target) = target.filter(is_apart) {
            let line = format!(
                "to={}/${{PROSE_KEY#{}/}}; mkdir -p \"${{to%/*}}\" && cp \"./$PROSE_KEY\" \"$to\"",
                shell_word(target),
                shell_word(dir)
            );
            values.extend([("copy", line), ("generator", profile.name.to_owned())]);
            let has_own = |path: &String| below(target, path).is_some() && !is_page(path);
            if self.paths.iter().any(has_own) {
                values.insert("has_copies", String::new());
            }
            let is_read =
                |path: &&String| below(dir, path).is_some() && Glob(PLUGIN_FILES).matches(path);
            let hidden = Vec::from_iter(self.paths.iter().filter(is_read));
            if !hidden.is_empty() {
                let hidden = text::list(&hidden, 3);
                unreached.push(format!("{hidden}, of which {target} needs its own"));
            }
        }
        let catalogues = profile.catalogues.iter().filter_map(|pattern| {
            let path = site.path_for(pattern, site.first_language());
            self.paths
                .iter()
                .find(|it| it.eq_ignore_ascii_case(&path))
                .cloned()
        });
        let (unread, read): (Vec<_>, Vec<_>) = catalogues.partition(|it| it.ends_with(".toml"));
        if !read.is_empty() {
            values.insert("site_catalogues", read.join("\n"));
        }
        unreached.extend(
            unread
                .iter()
                .map(|path| format!("{path}, since TOML is not read")),
        );
        let others = site.other_pages.keys();
        for other in others.filter(|other| self.has_pages(other) && below(other, dir).is_none()) {
            unreached.push(format!(
                "{other}, which `--from {}` takes",
                shell_word(other)
            ));
        }
        for ending in profile.unread_pages {
            let is_such = |path: &&String| below(dir, path).is_some() && path.ends_with(ending);
            let count = self.paths.iter().filter(is_such).count();
            if count > 0 {
                unreached.push(format!("{} in `{ending}`", text::count(count, "page")));
            }
        }
        values.insert("unreached", unreached.join("\n"));
        if below(&site.pages, dir).is_none() {
            let name = dir.rsplit('/').next().unwrap_or(dir);
            let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            values.insert("part", format!("-{name}"));
        }
    }

    /// The Markdown from outside the site that the pages under a directory show as part of themselves.
    fn included(&self, site: &Site, dir: &str) -> BTreeSet<String> {
        let mut files = BTreeSet::new();
        for page in self.pages_in(dir).into_iter().map(|page| join(dir, page)) {
            let text = self.read(&page);
            if text.len() > Page::max_source_bytes(&page) || !text.contains(".md") {
                continue;
            }
            for Address { role, text } in Page::cut(&text, &page).addresses() {
                let path = text.split('#').next().unwrap_or(text);
                files.extend(match role {
                    Role::Snippet => resolve(&site.dir, path),
                    Role::Include | Role::Import => resolve(parent(&page), path),
                    _ => None,
                });
            }
        }
        files.retain(|file| is_page(file) && !site.holds(file) && self.paths.contains(file));
        files
    }

    /// What the site needs for all the languages that are being added.
    pub(super) fn setup(&self) -> Option<Setup> {
        let manual = self.chosen_manual().ok()??;
        let site = manual.site.clone()?;
        // The settings name a language's whole directory, even if the job is for a part of it.
        let whole = Manual {
            dir: site.pages.clone(),
            ..manual
        };
        let wanted = |code: &str| Wanted {
            code: code.to_owned(),
            dir: self.place(&whole, &whole.spelled(code)),
        };
        Some(site.setup(&Vec::from_iter(self.codes().map(wanted)), self))
    }

    /// What a person should check, or must do, about the pages that were or were not taken.
    pub(super) fn notes(&self, values: &Values) -> Vec<String> {
        let others = ["others", "beside"]
            .into_iter()
            .filter_map(|name| values.get(name))
            .filter(|glob| self.has_match(glob));
        let mut notes: Vec<_> = others
            .map(|glob| format!("left out `{glob}` as translations"))
            .collect();
        notes.extend(values.get("unlike").map(|glob| {
            format!("kept `{glob}` as sources, since their pages do not mirror the manual's")
        }));
        let unreached = values
            .get("unreached")
            .into_iter()
            .flat_map(|it| it.lines());
        notes.extend(unreached.map(|what| format!("not translated: {what}")));
        if let Some(glob) = values.get("among_sources") {
            let is_earlier =
                |path: &&String| Glob("**/src/{translate-*,docs}.prose.md").matches(path);
            let excludes = |path: &String| {
                let text = self.read(path);
                text.split('`')
                    .filter_map(|span| span.strip_prefix('!'))
                    .any(|except| Glob(except).covers(glob))
            };
            let earlier = self
                .paths
                .iter()
                .filter(is_earlier)
                .filter(|path| !excludes(path));
            notes.extend(earlier.map(|path| {
                format!("add \"- `!{glob}`\" under `### Requires` in {path}, which would read those pages too")
            }));
        }
        notes
    }
}

impl Manual {
    fn spelled(&self, code: &str) -> String {
        let site = self.site.as_ref();
        site.map_or(code.to_owned(), |site| site.spelled(code))
    }

    fn is_own_language(&self, code: &str) -> bool {
        is_english(code) || self.site.iter().any(|site| site.first_language() == code)
    }
}

/// A directory with `code` in place of each language that it names, as a step or as the end of one such as `docs.de`.
fn swapped(dir: &str, code: &str, is_language: impl Fn(&str) -> bool) -> Option<String> {
    let swap = |step: &str| {
        let ends = step.match_indices(['.', '-', '_']).map(|(at, _)| at + 1);
        let start = [0]
            .into_iter()
            .chain(ends)
            .find(|at| is_language(&step[*at..]))?;
        Some(format!("{}{code}", &step[..start]))
    };
    let steps = dir
        .split('/')
        .map(|step| swap(step).unwrap_or(step.to_owned()));
    let names_one = dir.split('/').any(|step| swap(step).is_some());
    names_one.then(|| Vec::from_iter(steps).join("/"))
}
