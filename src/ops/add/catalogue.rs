//! Finds a project's catalogues, and where their translations go.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Values;
use super::find::{Project, prefix};
use crate::pure::blocks::{self, Syntax};
use crate::pure::compile::normal_glob;
use crate::pure::glob::escaped;
use crate::pure::language::{self, Language};
use crate::pure::live::is_obeyed;
use crate::pure::text::{self, Objection, shell_word};

/// Stands for the code of a language in a path. No path holds it.
const CODE: &str = "\0";
/// The directories that hold a directory of catalogues for each language.
const HOLDERS: &str =
    "locale locales _locales i18n l10n lang langs languages translations messages gettext";

/// The catalogues of one job.
#[derive(Clone)]
struct Sources {
    /// The file, or the directory that has them all.
    path: String,
    /// As globs, with [`CODE`] in the second.
    need: String,
    publish: String,
    is_family: bool,
    /// The path of one of their translations, with [`CODE`].
    sample: String,
}

impl Project<'_> {
    /// The values of each job that `add translate` writes for one language: that of the pages, and those of catalogues.
    pub(super) fn translations(
        &self,
        needs: &[String],
        mut values: Values,
    ) -> Result<Vec<Values>, Objection> {
        let named = self
            .given
            .get("from")
            .map(|from| self.named_catalogues(from))
            .transpose()?;
        let mut sources = named.unwrap_or_default();
        let has_pages = sources.is_empty();
        self.complete(if has_pages { needs } else { &[] }, &mut values)?;
        let mut seen = Vec::new();
        if !self.given.contains_key("from") {
            let listed = values
                .get("site_catalogues")
                .into_iter()
                .flat_map(|it| it.lines());
            sources = listed.filter_map(|path| self.one_catalogue(path)).collect();
            seen = self.seen_catalogues();
            seen.retain(|path| {
                !sources
                    .iter()
                    .any(|it| Path::new(&it.path).starts_with(path))
            });
        }
        let hint = seen.first().map(|first| {
            format!(
                "saw catalogues in {}; for those, give one, as in `--from {}`, and delete any contract that you do not want",
                text::list(&seen, 5),
                shell_word(first)
            )
        });
        let Some(code) = values.get("to").cloned() else {
            return Ok(vec![values]);
        };
        if let Some(hint) = hint.as_ref().filter(|_| !values.contains_key("from")) {
            return Err(format!("found no manual in Markdown, but {hint}").into());
        } else if code.len() < 2 || !text::is_plain(&code, "-_") {
            return Err(format!(
                "`{code}` is no code of a language; write one such as `fr` or `pt-BR`"
            )
            .into());
        }
        let mut jobs = Vec::new();
        if has_pages {
            let mut pages = values.clone();
            pages.extend(hint.map(|hint| ("note", hint)));
            jobs.push(pages);
        }
        for sources in &sources {
            jobs.push(self.catalogue_job(sources, &code, &values)?);
        }
        let mut names = BTreeSet::new();
        for job in &mut jobs {
            let name = self.job_name(job, &code, &names);
            names.insert(name.clone());
            job.insert("job", name);
        }
        Ok(jobs)
    }

    /// Those that `--from` names. There are none if it names pages.
    fn named_catalogues(&self, from: &str) -> Result<Vec<Sources>, Objection> {
        let Some(path) = normal_glob(from).map(|it| if it == "**" { String::new() } else { it })
        else {
            return Ok(Vec::new());
        };
        let path = path.trim_end_matches("/**");
        if self.paths.iter().any(|it| it == path) {
            blocks::check_format(path)?;
            if Syntax::of(path).is_none() {
                return Ok(Vec::new());
            }
            let unnamed = || {
                format!(
                    "`{path}` has no code of a language in its path, so its translation has no place; rename it, as to `en.json`"
                )
            };
            return Ok(vec![self.one_catalogue(path).ok_or_else(unnamed)?]);
        } else if Syntax::of(path).is_some() {
            return Err(format!("`{path}` is no file of the project, or git ignores it").into());
        }
        let inside = Vec::from_iter(
            self.paths
                .iter()
                .filter(|it| Path::new(it).starts_with(path)),
        );
        // A directory of catalogues may have a note for translators.
        let is_page = |file: &&String| {
            let name = file.rsplit('/').next().unwrap_or_default().to_lowercase();
            let is_note = ["readme", "contributing", "translating"]
                .iter()
                .any(|it| name.starts_with(it));
            (name.ends_with(".md") || name.ends_with(".mdx")) && !is_note
        };
        if inside.iter().any(is_page) {
            return Ok(Vec::new());
        }
        let own = path.split('/').rfind(|step| language::is_likely_code(step));
        let is_source = |code: &str| language::is_english(code) || own == Some(code);
        let found = self.catalogues_among(&inside, path, &is_source);
        let other = inside
            .iter()
            .find(|file| found.is_empty() && pattern(file, &is_source).is_some());
        other.map(|file| blocks::check_format(file)).transpose()?;
        Ok(found)
    }

    /// The paths that `--from` could name.
    fn seen_catalogues(&self) -> Vec<String> {
        let is_sample = |step: &str| {
            ["test", "example", "fixture", "node_modules", "vendor", "."]
                .iter()
                .any(|it| step.starts_with(it))
        };
        let files = Vec::from_iter(
            self.paths
                .iter()
                .filter(|path| !path.split('/').any(is_sample)),
        );
        let found = self.catalogues_among(&files, "", &language::is_english);
        let is_likely = |it: &Sources| {
            !it.is_family
                || it.need.ends_with(".pot")
                || it.path.split('/').any(|step| text::is_among(HOLDERS, step))
        };
        let paths: BTreeSet<_> = found
            .into_iter()
            .filter(is_likely)
            .map(|it| it.path)
            .collect();
        Vec::from_iter(paths)
    }

    fn one_catalogue(&self, path: &str) -> Option<Sources> {
        Syntax::of(path)?;
        let target = match is_template(path) {
            true => self.beside_template(path),
            false => pattern(path, &language::is_english)
                .or_else(|| pattern(path, &language::is_likely_code))?,
        };
        Some(Sources::one(path, target))
    }

    /// The jobs for those of these files that are in a source's language. All are under `dir`.
    fn catalogues_among(
        &self,
        files: &[&String],
        dir: &str,
        is_source: &dyn Fn(&str) -> bool,
    ) -> Vec<Sources> {
        let mut files = files.to_vec();
        files.retain(|path| {
            Syntax::of(path).is_some() && !is_obeyed(path.rsplit('/').next().unwrap_or(path))
        });
        // A template has the same messages as the catalogue of its own language, and is the one that tools keep up.
        files.sort_by_key(|path| !is_template(path));
        let mut targets = BTreeSet::new();
        let mut families: BTreeMap<String, Vec<(Sources, Sources)>> = BTreeMap::new();
        for path in files {
            let target = if is_template(path) {
                Some(self.beside_template(path))
            } else {
                pattern(path, is_source)
            };
            if let Some(target) = target.filter(|it| targets.insert(it.clone())) {
                let one = Sources::one(path, target);
                let family = one.family(dir).unwrap_or_else(|| one.clone());
                families
                    .entry(family.need.clone())
                    .or_default()
                    .push((one, family));
            }
        }
        let choose = |mut members: Vec<(Sources, Sources)>| {
            let (one, family) = members.pop()?;
            // A directory of a language is likely to gain files.
            let has_own_dir =
                family.path != dir || pattern(&format!("{dir}/"), is_source).is_some();
            Some(
                if members.is_empty() && (!has_own_dir || is_template(&one.path)) {
                    one
                } else {
                    family
                },
            )
        };
        families.into_values().filter_map(choose).collect()
    }

    /// Where the translations of a `.pot` file go: as the project has its others, or else beside it.
    fn beside_template(&self, path: &str) -> String {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
        let dir = prefix(dir);
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let near = Vec::from_iter(self.paths.iter().filter_map(|it| it.strip_prefix(&dir)));
        let is_alone = near
            .iter()
            .filter(|it| is_template(it) && !it.contains('/'))
            .count()
            == 1;
        let mut places = Vec::from_iter(is_alone.then(|| format!("{CODE}.po")));
        places.extend([
            format!("{CODE}/LC_MESSAGES/{stem}.po"),
            format!("{CODE}/{stem}.po"),
        ]);
        places.extend(["-", ".", "_"].map(|mark| format!("{stem}{mark}{CODE}.po")));
        let translations = near.iter().filter(|it| it.ends_with(".po"));
        let used: BTreeSet<_> = translations
            .filter_map(|it| pattern(it, &language::is_likely_code))
            .collect();
        dir + places
            .iter()
            .find(|it| used.contains(*it))
            .unwrap_or(&places[0])
    }

    fn catalogue_job(
        &self,
        sources: &Sources,
        code: &str,
        given: &Values,
    ) -> Result<Values, Objection> {
        let sample = &sources.sample;
        let start = sample.split(CODE).next().unwrap_or_default();
        let code_in = |path: &String| {
            let code = path.strip_prefix(start)?.split(['/', '.']).next()?;
            (sample.replace(CODE, code) == *path).then(|| code.to_owned())
        };
        let codes = Vec::from_iter(self.paths.iter().filter_map(code_in));
        let takes_underscores = sample.ends_with(".po")
            || sample.ends_with(".arb")
            || sample.contains("_locales/")
            || codes
                .iter()
                .any(|it| it.contains('_') && language::is_likely_code(it));
        let usual = match given.get("site_code") {
            _ if takes_underscores => code.replace('-', "_"),
            site_code => site_code.map_or(code, String::as_str).to_owned(),
        };
        let normal = |code: &str| code.to_lowercase().replace('_', "-");
        let spelled = codes.iter().find(|it| normal(it) == normal(code));
        let publish = sources.publish.replace(CODE, spelled.unwrap_or(&usual));
        if publish == sources.need {
            return Err(format!("`{}` is in that language already", sources.path).into());
        }
        let name =
            Language::of(code).map_or(format!("the language `{code}`"), |it| it.name.to_owned());
        let mut values = given.clone();
        values.retain(|name, _| ["root", "project", "to", "from"].contains(name));
        let is_bare = !sources.need.contains('/');
        values.extend([
            (
                "catalogue",
                format!("{}{}", if is_bare { "./" } else { "" }, sources.need),
            ),
            (
                "each",
                if sources.is_family { "each " } else { "" }.to_owned(),
            ),
            ("publish", publish),
            ("language", name),
        ]);
        let regional = codes
            .iter()
            .find(|it| normal(it).starts_with(&format!("{}-", normal(code))));
        values.extend(regional.filter(|_| spelled.is_none()).map(|other| {
            let path = sample.replace(CODE, other);
            (
                "note",
                format!("left {path} alone; to go on with that one, give `--to {other}`"),
            )
        }));
        Ok(values)
    }

    /// `translate-fr`, unless a job that publishes other files has that name, or one of `taken` does.
    fn job_name(&self, values: &Values, code: &str, taken: &BTreeSet<String>) -> String {
        let publish = values
            .get("publish")
            .map(|glob| format!("`{glob}`"))
            .unwrap_or_default();
        let part = values.get("part").map_or("", String::as_str);
        let plain = format!("translate-{code}{part}");
        let source = values.get("catalogue").map_or("pages", String::as_str);
        let mut words = Vec::from_iter(source.split(|c: char| !c.is_ascii_alphanumeric()));
        words.retain(|word| {
            word.len() > 2 && !text::is_among("json yml yaml arb pot MESSAGES", word)
        });
        let word = words
            .last()
            .map_or("strings".to_owned(), |word| word.to_lowercase());
        let numbered = (2..).map(|number| format!("{plain}-{word}-{number}"));
        let mut names = [plain.clone(), format!("{plain}-{word}")]
            .into_iter()
            .chain(numbered);
        let is_free = |name: &String| {
            let path = self
                .top
                .join(self.context.root.path(&format!("src/{name}.prose.md")));
            let is_same = |text: String| {
                let are_pages =
                    !values.contains_key("catalogue") && !text.contains(": a catalogue");
                are_pages || text.contains(&publish)
            };
            !taken.contains(name) && std::fs::read_to_string(path).ok().is_none_or(is_same)
        };
        names.find(is_free).unwrap_or_default()
    }
}

impl Sources {
    fn one(path: &str, target: String) -> Self {
        Self {
            path: path.to_owned(),
            need: escaped(path),
            publish: escaped(&target),
            is_family: false,
            sample: target,
        }
    }

    /// All the files under `dir` that are named as this one is, if one glob can give the places of their translations.
    fn family(&self, dir: &str) -> Option<Self> {
        let (own_dir, name) = self.path.rsplit_once('/')?;
        let (target_dir, target_name) = self.sample.rsplit_once('/')?;
        if is_template(name) {
            return target_dir.contains(CODE).then(|| Self {
                path: own_dir.to_owned(),
                need: format!("{}/*.pot", escaped(own_dir)),
                publish: format!("{}/*.po", escaped(target_dir)),
                is_family: true,
                sample: self.sample.clone(),
            });
        }
        // The ending starts at the mark before the code, or else at the last dot.
        let kept = target_name
            .find(CODE)
            .map_or(name.rfind('.'), |at| at.checked_sub(1));
        let glob = |name: &str| kept.map_or(name.to_owned(), |at| format!("*{}", &name[at..]));
        let steps = match Vec::from_iter(target_dir.split('/'))
            .iter()
            .rposition(|step| *step == CODE)
        {
            Some(last) => last + 1,
            None if dir.is_empty() => return None,
            None => dir.split('/').count(),
        };
        let steps = steps.max(dir.split('/').count());
        let start = |dir: &str| Vec::from_iter(dir.split('/').take(steps)).join("/");
        Some(Self {
            path: start(own_dir),
            need: format!("{}/**/{}", escaped(&start(own_dir)), glob(name)),
            publish: format!("{}/**/{}", escaped(&start(target_dir)), glob(target_name)),
            is_family: true,
            sample: self.sample.clone(),
        })
    }
}

fn is_template(path: &str) -> bool {
    path.ends_with(".pot")
}

/// The path with [`CODE`] for its last directory that is such a code, and for the end of its file's name if that is.
fn pattern(path: &str, is_code: &dyn Fn(&str) -> bool) -> Option<String> {
    let mut steps = Vec::from_iter(path.split('/').map(str::to_owned));
    let mut name = steps.pop()?;
    let stem = name.rfind('.').unwrap_or(0);
    let starts = name[..stem]
        .match_indices(['.', '_', '-'])
        .map(|(at, _)| at + 1);
    let start = [0]
        .into_iter()
        .chain(starts)
        .find(|start| is_code(&name[*start..stem]));
    let own = start.map(|start| name[start..stem].to_owned());
    // Beside a file that names its language, a directory such as `id` or `it` is only a directory.
    if let Some(step) = steps.iter_mut().rfind(|step| {
        own.as_ref()
            .map_or_else(|| is_code(step), |own| own == *step)
    }) {
        CODE.clone_into(step);
    }
    if let Some(start) = start {
        name.replace_range(start..stem, CODE);
    }
    steps.push(name);
    Some(steps.join("/")).filter(|it| it.contains(CODE))
}
