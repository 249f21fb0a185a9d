//! `add`: fills in a job's templates with what the repository shows. A job is a folder under `examples/jobs/`.

mod catalogue;
mod changelog;
mod docs;
mod find;
mod manual;
mod translation;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use self::find::Project;
use super::author::lint::with_id;
use super::examples::{BUNDLE, NewFile};
use crate::host::git::{self, Git};
use crate::host::shared_config;
use crate::local::Context;
use crate::pure::site::Setup;
use crate::pure::text::Objection;
use crate::store;

/// What stands for each `{{name}}` in a template.
pub type Values = BTreeMap<&'static str, String>;

/// The flags whose values the repository may show.
const FOUND: [&str; 4] = ["from", "pages", "code", "forge"];

/// A folder's `job.toml`.
#[derive(Deserialize)]
pub struct Job {
    #[serde(skip)]
    pub name: String,
    pub about: String,
    /// The values that must be given or found.
    needs: Vec<String>,
    /// A line is left out if it uses one of these that has no value.
    #[serde(default)]
    may_take: Vec<String>,
    /// A value that is a list, for each item of which the files are written.
    for_each: Option<String>,
    /// A value that is a glob. The node of the first file must adopt the files that match it already.
    adopts: Option<String>,
    file: Vec<Template>,
}

#[derive(Deserialize)]
struct Template {
    template: PathBuf,
    /// From the top of the repository.
    path: String,
    /// It is written only if this has a value.
    when: Option<String>,
    /// It is no fault if the file is there already.
    #[serde(default)]
    if_missing: bool,
    /// For a template that is also used as it stands: texts in it, each with what replaces it where that has its values.
    #[serde(default)]
    swap: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Added {
    pub files: Vec<NewFile>,
    /// The files that it needs and that were there already, such as a glossary.
    pub shared: BTreeSet<PathBuf>,
    /// The values that were found and not given.
    pub chosen: Values,
    /// The nodes whose files exist already.
    pub to_adopt: Vec<String>,
    /// What was taken for translations, and what the contracts of earlier jobs now need.
    pub notes: BTreeSet<String>,
    /// What the site's generator needs for new languages.
    pub site: Option<Setup>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Usage(#[from] Objection),
    #[error(transparent)]
    Git(#[from] git::Error),
}

impl Job {
    pub fn all() -> impl Iterator<Item = Self> {
        BUNDLE
            .get_dir("jobs")
            .into_iter()
            .flat_map(|jobs| jobs.dirs())
            .filter_map(|dir| {
                let job =
                    toml::from_str(dir.get_file(dir.path().join("job.toml"))?.contents_utf8()?)
                        .ok()?;
                Some(Self {
                    name: dir.path().file_name()?.to_str()?.to_owned(),
                    ..job
                })
            })
    }

    /// Writes nothing. `top` is the work tree.
    pub fn fit(&self, context: &Context, top: &Path, given: &Values) -> Result<Added, Error> {
        let takes = |name: &str| {
            self.needs
                .iter()
                .chain(&self.may_take)
                .any(|known| known == name)
        };
        if let Some(name) = given.keys().find(|name| !takes(name)) {
            return Err(
                Objection(format!("the job `{}` takes no {}", self.name, flag(name))).into(),
            );
        } else if let Some((name, _)) = given.iter().find(|(_, value)| !is_plain(value)) {
            return Err(Objection(format!(
                "{} is empty, or holds a backtick or a line break",
                flag(name)
            ))
            .into());
        }
        let dir = top.join(&context.root.project);
        let paths = Git::at(&dir).listed_files()?;
        let project = Project {
            context,
            top,
            paths: &paths,
            given,
        };
        let list = self
            .for_each
            .as_deref()
            .and_then(|name| given.get_key_value(name));
        let items = list.map(|(name, list)| {
            list.split(',')
                .map(|item| Some((*name, item.trim().to_owned())))
                .collect()
        });
        let mut jobs = Vec::new();
        for item in items.unwrap_or(vec![None]) {
            let mut values = given.clone();
            values.extend(item);
            if takes("from") {
                jobs.extend(project.translations(&self.needs, values)?);
            } else {
                project.complete(&self.needs, &mut values)?;
                jobs.push(values);
            }
        }
        let mut added = Added::default();
        for values in jobs {
            if let Some(name) = self
                .needs
                .iter()
                .find(|name| !values.contains_key(name.as_str()))
            {
                return Err(Objection(format!(
                    "the job `{}` needs {}{}",
                    self.name,
                    flag(name),
                    find::hint(name)
                ))
                .into());
            }
            let is_chosen =
                |name: &&str| FOUND.contains(name) && takes(name) && !given.contains_key(name);
            added.chosen.extend(
                values
                    .clone()
                    .into_iter()
                    .filter(|(name, _)| is_chosen(name)),
            );
            let mut files = self.files(&values, top, &mut added.shared)?;
            for NewFile { path, text } in files
                .iter_mut()
                .filter(|file| store::is_contract(&file.path.to_string_lossy()))
            {
                *text = with_id(
                    &path.to_string_lossy(),
                    text.as_bytes(),
                    context.settings.now(),
                )
                .unwrap_or(text.clone());
            }
            let target = self.adopts.as_deref().and_then(|name| values.get(name));
            if target.is_some_and(|glob| project.has_match(glob)) {
                let name = |file: &NewFile| {
                    Some(
                        file.path
                            .file_name()?
                            .to_str()?
                            .strip_suffix(".prose.md")?
                            .to_owned(),
                    )
                };
                // The job that copies a site's other files comes second.
                let adopters = 1 + usize::from(values.contains_key("has_copies"));
                let adopters = files.iter().take(adopters);
                added.to_adopt.extend(adopters.filter_map(name));
            }
            added.notes.extend(project.notes(&values));
            added.notes.extend(values.get("note").cloned());
            added.files.extend(files);
            if values.contains_key("site_code") {
                added.site = project.setup();
            }
        }
        if added
            .files
            .iter()
            .any(|file| store::is_contract(&file.path.to_string_lossy()))
        {
            added.files.extend(review_setting(context, top));
            let settings = PathBuf::from(context.root.path(shared_config::NAME));
            added
                .shared
                .extend(top.join(&settings).exists().then_some(settings));
        }
        added.files.sort_by(|a, b| a.path.cmp(&b.path));
        added.files.dedup_by(|a, b| a.path == b.path);
        Ok(added)
    }

    fn files(
        &self,
        values: &Values,
        top: &Path,
        shared: &mut BTreeSet<PathBuf>,
    ) -> Result<Vec<NewFile>, Error> {
        let mut files = Vec::new();
        for file in self.file.iter().filter(|file| {
            file.when
                .as_deref()
                .is_none_or(|name| values.contains_key(name))
        }) {
            let path = PathBuf::from(fill(&file.path, values));
            let is_taken = top.join(&path).symlink_metadata().is_ok();
            if is_taken && !file.if_missing {
                return Err(Objection(format!(
                    "{} exists, so nothing was written",
                    path.display()
                ))
                .into());
            } else if is_taken {
                shared.insert(path.clone());
            }
            let mut source = PathBuf::from("jobs").join(&self.name);
            for step in file.template.components() {
                if step == Component::ParentDir {
                    _ = source.pop()
                } else {
                    source.push(step)
                }
            }
            let template = BUNDLE
                .get_file(source)
                .and_then(|file| file.contents_utf8())
                .unwrap_or_default();
            let swaps = file
                .swap
                .iter()
                .filter(|(_, new)| fill(new, values) != **new);
            let template = swaps.fold(template.to_owned(), |text, (old, new)| {
                text.replace(old, new)
            });
            let lacks = |line: &str, name: &String| {
                !values.contains_key(name.as_str()) && line.contains(&mark(name))
            };
            let lines = template
                .split_inclusive('\n')
                .filter(|line| !self.may_take.iter().any(|name| lacks(line, name)));
            files.extend((!is_taken).then(|| NewFile {
                path,
                text: lines.map(|line| fill(line, values)).collect(),
            }));
        }
        Ok(files)
    }
}

/// The `prose.config` of a root that is new, by which a model's work waits for review in every clone.
fn review_setting(context: &Context, top: &Path) -> Option<NewFile> {
    let path = PathBuf::from(context.root.path(shared_config::NAME));
    let root = top.join(&context.root.dir);
    let has_jobs = store::contracts_on_disk(&root.join("src"), true)
        .chain(store::contracts_on_disk(&root, false))
        .next();
    if has_jobs.is_some()
        || root.join("state").exists()
        || top.join(&path).symlink_metadata().is_ok()
    {
        return None;
    }
    let text = "# Settings for every clone. `git config` outranks them.\n[prose]\n\t# The branch on which results wait for review.\n\tto = prose\n";
    Some(NewFile {
        path,
        text: text.to_owned(),
    })
}

fn mark(name: &str) -> String {
    format!("{{{{{name}}}}}")
}

/// In one sweep, so that a value is never taken for a template.
fn fill(template: &str, values: &Values) -> String {
    let mut pieces = template.split("{{");
    let first = pieces.next().unwrap_or_default().to_owned();
    let filled = |piece: &str| {
        piece
            .split_once("}}")
            .and_then(|(name, rest)| Some(values.get(name)?.clone() + rest))
    };
    pieces.fold(first, |text, piece| {
        text + &filled(piece).unwrap_or_else(|| format!("{{{{{piece}"))
    })
}

/// Whether it can stand in a code span.
fn is_plain(value: &str) -> bool {
    !value.trim().is_empty() && !value.contains(|c: char| c == '`' || c.is_control())
}

fn flag(name: &str) -> String {
    if name == "url" {
        "URL".to_owned()
    } else {
        format!("`--{name}`")
    }
}
