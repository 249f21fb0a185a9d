//! Finds a project's manual, the translations that it has, and where a new one goes.

use std::collections::BTreeSet;
use std::path::Path;

use super::Values;
use super::find::{Project, any_of, prefix};
use crate::host::git::join;
use crate::pure::compile::normal_glob;
use crate::pure::glob::{Glob, escaped};
use crate::pure::text::{self, Objection};

const LANGUAGES: &str = "ar Arabic,bn Bengali,ca Catalan,cs Czech,da Danish,de German,el Greek,en English,es Spanish,fa Persian,\
    fi Finnish,fr French,he Hebrew,hi Hindi,hu Hungarian,id Indonesian,it Italian,ja Japanese,ko Korean,nl Dutch,\
    no Norwegian,pl Polish,pt Portuguese,pt-br Brazilian Portuguese,ro Romanian,ru Russian,sk Slovak,sv Swedish,th Thai,tr Turkish,\
    uk Ukrainian,vi Vietnamese,zh Simplified Chinese,zh-hant Traditional Chinese,zh-tw Traditional Chinese";

/// The other languages that manuals are translated into. Codes that are also common endings of files are left out.
const OTHER_CODES: &str = "af am az be bg bs cy eo et eu fil ga gl gu ha hr hy is ka kk km kn ku ky lo lt lv mk ml mn mr ms \
    my nb ne nn pa si sl sq sr sw ta te tg tk tl ug ur uz yo zu";

/// The Markdown that is no part of a manual at the top of the project.
const NOT_PAGES: &str = "{.*/**,**/*.prose.md}";

/// Pages that are about older code, and change with nearly every commit.
const HISTORIES: [&str; 5] = [
    "changelog",
    "changes",
    "releasehistory",
    "releasenotes",
    "whatsnew",
];

#[derive(Clone, Copy, PartialEq)]
enum Generator {
    Docusaurus,
    VitePress,
    Other,
}

struct Manual {
    dir: String,
    /// The directory of the generator's settings.
    site: String,
    generator: Generator,
}

impl Manual {
    /// One that no generator's settings name.
    fn plain(dir: &str) -> Self {
        Self {
            dir: dir.to_owned(),
            site: String::new(),
            generator: Generator::Other,
        }
    }
}

impl Project<'_> {
    fn has_pages(&self, dir: &str) -> bool {
        self.paths
            .iter()
            .any(|path| is_page(path) && Path::new(path).starts_with(dir))
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.top.join(&self.context.root.project).join(file))
            .unwrap_or_default()
    }

    /// The paths of the pages under a directory, from there.
    fn pages_in(&self, dir: &str) -> BTreeSet<&str> {
        let prefix = prefix(dir);
        self.paths
            .iter()
            .filter(|path| is_page(path))
            .filter_map(|path| path.strip_prefix(&prefix))
            .collect()
    }

    /// The directories in this one that have pages.
    fn dirs_in(&self, dir: &str) -> BTreeSet<&str> {
        self.pages_in(dir)
            .into_iter()
            .filter_map(|page| Some(page.split_once('/')?.0))
            .collect()
    }

    /// Whether at least half of the pages in a directory of the manual are named as pages of the manual are.
    /// Any directory may have an index, so that counts only if it is alone.
    fn mirrors(&self, dir: &str, name: &str) -> bool {
        let manual = self.pages_in(dir);
        let mut pages = self.pages_in(&join(dir, name));
        let is_index = |page: &str| {
            ["index.", "_index.", "readme."]
                .iter()
                .any(|it| page.to_lowercase().starts_with(it))
        };
        if !pages.iter().all(|page| is_index(page)) {
            pages.retain(|page| !is_index(page));
        }
        !pages.is_empty() && pages.intersection(&manual).count() * 2 >= pages.len()
    }

    fn manual(&self) -> Option<Manual> {
        let of_settings = |path: &String| {
            let (site, name) = path.rsplit_once('/').unwrap_or(("", path));
            let within = |key, usual: &str| {
                from_site(
                    site,
                    &setting(&self.read(path), key).unwrap_or(usual.to_owned()),
                )
            };
            let (dir, generator) = match name {
                "mkdocs.yml" | "mkdocs.yaml" => (within("docs_dir", "docs"), Generator::Other),
                "book.toml" => (within("src", "src"), Generator::Other),
                _ if name.starts_with("docusaurus.config.") => {
                    let dir = setting(&docs_options(&self.read(path)), "path")
                        .unwrap_or("docs".to_owned());
                    (from_site(site, &dir), Generator::Docusaurus)
                }
                _ => {
                    let site = format!("/{path}")
                        .split_once("/.vitepress/")?
                        .0
                        .trim_start_matches('/')
                        .to_owned();
                    (
                        from_site(
                            &site,
                            &setting(&self.read(path), "srcDir").unwrap_or_default(),
                        ),
                        Generator::VitePress,
                    )
                }
            };
            Some(Manual {
                dir: dir?,
                site: site.to_owned(),
                generator,
            })
        };
        let usual = [
            "docs",
            "doc",
            "documentation",
            "manual",
            "guide",
            "site/content",
            "content",
        ]
        .map(Manual::plain);
        let rank = |manual: &Manual| {
            let is_sample = manual
                .dir
                .split('/')
                .any(|step| step.starts_with("test") || step.starts_with("example"));
            let is_translation = manual.dir.split('/').any(is_other_language);
            (is_sample, is_translation, manual.dir.matches('/').count())
        };
        // Of two that rank the same, one that holds the whole project says less.
        let configured = self
            .paths
            .iter()
            .filter_map(of_settings)
            .filter(|it| self.has_pages(&it.dir));
        let configured = configured.min_by_key(|it| (rank(it), it.dir.is_empty()));
        let mut manual = configured
            .filter(|it| !rank(it).0)
            .or(usual.into_iter().find(|it| self.has_pages(&it.dir)))?;
        if let Some(english) = self
            .dirs_in(&manual.dir)
            .into_iter()
            .find(|name| is_english(name))
        {
            manual.dir = join(&manual.dir, english);
        }
        Some(manual)
    }

    /// `md`, `mdx` or both, as the pages under a directory have them.
    fn endings(&self, dir: &str) -> &'static str {
        let has = |ending| {
            self.paths
                .iter()
                .any(|path| path.ends_with(ending) && Path::new(path).starts_with(dir))
        };
        if has(".mdx") { "{md,mdx}" } else { "md" }
    }

    /// The directories of translations inside the manual's own, as a glob.
    fn translations_in(&self, dir: &str, coming: &[&str]) -> Option<String> {
        let is_translation =
            |name: &&str| (is_other_language(name) || is_english(name)) && self.mirrors(dir, name);
        let codes: BTreeSet<_> = self
            .dirs_in(dir)
            .into_iter()
            .filter(is_translation)
            .chain(coming.iter().copied())
            .collect();
        match &Vec::from_iter(codes)[..] {
            [] => None,
            [one] => Some(join(&escaped(dir), one)),
            several => Some(join(&escaped(dir), &format!("{{{}}}", several.join(",")))),
        }
    }

    /// The translations that stand beside their pages, as `a.fr.md` does beside `a.md`, as a glob.
    fn translations_beside(&self, dir: &str, coming: &[&str]) -> Option<String> {
        let pages = self
            .paths
            .iter()
            .filter(|path| is_page(path) && Path::new(path).starts_with(dir));
        let pages: BTreeSet<_> = pages
            .filter_map(|path| Some(path.rsplit_once('.')?.0))
            .collect();
        let has_source =
            |stem: &str| pages.contains(stem) || pages.contains(&*format!("{stem}.en"));
        let named = pages.iter().filter_map(|page| page.rsplit_once('.'));
        let named = named.filter(|(stem, code)| is_other_language(code) && has_source(stem));
        let codes: BTreeSet<_> = named
            .map(|(_, code)| code)
            .chain(coming.iter().copied())
            .map(escaped)
            .collect();
        let glob = |codes| {
            format!(
                "{}**/*.{codes}.{}",
                prefix(&escaped(dir)),
                self.endings(dir)
            )
        };
        (!codes.is_empty()).then(|| glob(any_of(&Vec::from_iter(codes))))
    }

    pub(super) fn translation(&self, values: &mut Values) -> Result<(), Objection> {
        let manual = match (self.given.get("from"), self.manual()) {
            (None, None) => return Ok(()),
            (None, Some(found)) => found,
            (Some(dir), found) => {
                let dir = normal_dir(dir)
                    .filter(|it| self.has_pages(it))
                    .ok_or(format!("`{dir}` holds no Markdown page"))?;
                found
                    .filter(|it| it.dir == dir)
                    .unwrap_or(Manual::plain(&dir))
            }
        };
        let Manual {
            dir,
            site,
            generator,
        } = &manual;
        let from = if dir.is_empty() {
            ".".to_owned()
        } else {
            escaped(dir)
        };
        values.extend([("from", from), ("endings", self.endings(dir).to_owned())]);
        values.extend(dir.is_empty().then(|| ("not_pages", NOT_PAGES.to_owned())));
        let Some(code) = values.get("to").cloned() else {
            return Ok(());
        };
        if code.len() < 2 || !text::is_plain(&code, "-_") {
            return Err(format!(
                "`{code}` is no code of a language; write one such as `fr` or `pt-BR`"
            )
            .into());
        }
        let inside = join(dir, &code);
        let is_inside = self.mirrors(dir, &code);
        let target = if dir.split('/').any(is_english) {
            Some(
                dir.split('/')
                    .map(|step| if is_english(step) { &code } else { step })
                    .collect::<Vec<_>>()
                    .join("/"),
            )
        } else if *generator == Generator::Docusaurus {
            Some(join(
                site,
                &format!("i18n/{code}/docusaurus-plugin-content-docs/current"),
            ))
        } else if !is_inside && self.translations_beside(dir, &[]).is_some() {
            None
        } else if *generator == Generator::VitePress || dir.is_empty() || is_inside {
            Some(inside.clone())
        } else {
            Some(join(
                dir.rsplit_once('/').map_or("", |(parent, _)| parent),
                &format!("i18n/{code}"),
            ))
        };
        let goes_inside = target.as_ref() == Some(&inside);
        if target.as_ref() == Some(dir) {
            return Err(format!("`{dir}` is in that language already").into());
        } else if goes_inside && !is_inside && self.has_pages(&inside) {
            return Err(format!("the pages in `{inside}` do not mirror the manual's, so a translation cannot go there; move them").into());
        }
        let coming = |is_wanted: bool| {
            Vec::from_iter(
                self.given["to"]
                    .split(',')
                    .map(str::trim)
                    .filter(|_| is_wanted),
            )
        };
        values.extend(
            self.translations_in(dir, &coming(goes_inside))
                .map(|glob| ("others", glob)),
        );
        values.extend(
            self.translations_beside(dir, &coming(target.is_none()))
                .map(|glob| ("beside", glob)),
        );
        let beside = format!("{}**/*.{code}.{}", prefix(&escaped(dir)), self.endings(dir));
        let publish = target
            .as_ref()
            .map_or(beside, |target| escaped(target) + "/**");
        values
            .extend((goes_inside || target.is_none()).then(|| ("among_sources", publish.clone())));
        let name = language(&code).map_or(format!("the language `{code}`"), str::to_owned);
        let unlike = self
            .dirs_in(dir)
            .into_iter()
            .filter(|name| is_other_language(name) && !self.mirrors(dir, name));
        let unlike: Vec<_> = unlike.map(str::to_owned).collect();
        values.extend(
            (!unlike.is_empty()).then(|| ("unlike", join(&escaped(dir), &any_of(&unlike)))),
        );
        values.extend([("publish", publish), ("language", name)]);
        Ok(())
    }

    pub(super) fn pages(&self, values: &mut Values) -> Result<(), Objection> {
        let found = self.manual().map(|it| (self.pages_under(&it.dir), it.dir));
        let readme = self
            .paths
            .iter()
            .find(|path| path.eq_ignore_ascii_case("readme.md"))
            .map(|it| format!("./{it}"));
        match (self.given.get("pages"), found) {
            (Some(glob), _) => {
                drop(values.insert("pages", self.as_need(glob, |dir| self.pages_under(dir))?))
            }
            (None, Some((glob, dir))) => {
                values.extend(dir.is_empty().then(|| ("not_pages", NOT_PAGES.to_owned())));
                values.extend(self.histories(&glob).map(|glob| ("histories", glob)));
                values.extend(self.translations_in(&dir, &[]).map(|glob| ("others", glob)));
                values.extend(
                    self.translations_beside(&dir, &[])
                        .map(|glob| ("beside", glob)),
                );
                values.insert("pages", glob);
            }
            (None, None) => values.extend(readme.map(|path| ("pages", path))),
        }
        Ok(())
    }

    /// What a person should check, or must do, about the pages that were or were not taken for translations.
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

    fn pages_under(&self, dir: &str) -> String {
        format!("{}**/*.{}", prefix(&escaped(dir)), self.endings(dir))
    }

    /// The release notes and changelogs among these pages, as a glob. A directory of them counts as one.
    fn histories(&self, pages: &str) -> Option<String> {
        let is_history = |path: &Path| {
            let name = path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase();
            HISTORIES.contains(&&*name.replace(['-', '_', ' '], ""))
        };
        let below = |dir: &&Path| !Path::new(Glob(pages).stem()).starts_with(dir);
        let glob_for = |page: &String| {
            let found = Path::new(page)
                .ancestors()
                .take_while(below)
                .filter(|it| is_history(it))
                .last()?
                .to_str()?;
            Some(escaped(found) + if found == page { "" } else { "/**" })
        };
        let globs: BTreeSet<_> = self
            .paths
            .iter()
            .filter(|it| Glob(pages).matches(it))
            .filter_map(glob_for)
            .collect();
        (!globs.is_empty()).then(|| any_of(&Vec::from_iter(globs)))
    }
}

/// The value of a key in settings of any common format, on a line of its own or in braces.
fn setting(text: &str, key: &str) -> Option<String> {
    let lines = text::without_bom(text).lines().map(str::trim_start);
    let mut entries = lines
        .filter(|line| !line.starts_with(['#', '/', '*']))
        .flat_map(|line| line.split(['{', ',']));
    entries.find_map(|entry| {
        let rest = entry
            .trim_start_matches([' ', '"', '\''])
            .strip_prefix(key)?;
        let value = rest
            .trim_start_matches([' ', '"', '\''])
            .strip_prefix([':', '='])?
            .trim_start();
        let quoted = value
            .strip_prefix(['"', '\'', '`'])
            .and_then(|rest| rest.split(['"', '\'', '`']).next());
        Some(quoted.or(value.split('#').next())?.trim().to_owned())
    })
}

/// What Docusaurus's settings say of the manual, without the objects that are nested in that.
fn docs_options(text: &str) -> String {
    let after = ["docs", "plugin-content-docs"]
        .into_iter()
        .flat_map(|name| {
            let ends = text
                .match_indices(name)
                .map(|(at, name)| &text[at + name.len()..]);
            let separator = if name == "docs" { ':' } else { ',' };
            ends.filter_map(move |rest| {
                rest.trim_start_matches(['"', '\''])
                    .strip_prefix(separator)?
                    .trim_start()
                    .strip_prefix('{')
            })
        });
    let mut depth = 1;
    let depths = { after }.next().unwrap_or_default().chars().map(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        (c, depth)
    });
    depths
        .take_while(|(_, depth)| *depth > 0)
        .filter(|(_, depth)| *depth == 1)
        .map(|(c, _)| c)
        .collect()
}

/// A directory that settings in `site` name. It may lead up, but not out of the project.
fn from_site(site: &str, dir: &str) -> Option<String> {
    let mut steps = Vec::new();
    for step in site
        .split('/')
        .chain(dir.split('/'))
        .filter(|step| !matches!(*step, "" | "."))
    {
        if step == ".." {
            _ = steps.pop()?
        } else {
            steps.push(step)
        }
    }
    Some(steps.join("/"))
}

fn normal_dir(text: &str) -> Option<String> {
    normal_glob(text).map(|dir| if dir == "**" { String::new() } else { dir })
}

fn is_page(path: &str) -> bool {
    path.ends_with(".md") || path.ends_with(".mdx")
}

/// The `pt` of `pt-BR`, if what follows it is a region or a script.
fn base(code: &str) -> Option<String> {
    let code = code.to_lowercase();
    let mut parts = code.split(['-', '_']);
    let base = parts.next()?.to_owned();
    parts
        .all(|part| part.len() == 2 || ["419", "hans", "hant", "latn", "cyrl"].contains(&part))
        .then_some(base)
}

fn language(code: &str) -> Option<&'static str> {
    let named = |code: &str| {
        LANGUAGES
            .split(',')
            .find_map(|entry| entry.strip_prefix(code)?.strip_prefix(' '))
    };
    named(&code.to_lowercase().replace('_', "-")).or_else(|| named(&base(code)?))
}

fn is_english(code: &str) -> bool {
    base(code).is_some_and(|base| base == "en")
}

fn is_other_language(code: &str) -> bool {
    let is_known = |base: String| language(&base).is_some() || text::is_among(OTHER_CODES, &base);
    base(code).is_some_and(is_known) && !is_english(code)
}
