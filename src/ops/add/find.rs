//! Works out a job's values from the project: where its code is, and which forge it is on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Values;
use crate::host::git::join;
use crate::local::Context;
use crate::ops::cron::Runs;
use crate::ops::examples::globs;
use crate::pure::compile::{normal_glob, parse_duration};
use crate::pure::glob::{self, Glob};
use crate::pure::text::{self, Objection, shell_word};
use crate::pure::web;

/// The tests that stand among the code.
const TESTS: [&str; 3] = [
    "**/*_test.go",
    "**/{*.test,*.spec,__tests__/**/*}.{ts,tsx,js,jsx}",
    "**/{test_*,*_test,conftest,tests/**/*}.py",
];

pub(super) struct Project<'a> {
    pub context: &'a Context,
    pub top: &'a Path,
    /// Its files, from the project's directory.
    pub paths: &'a [String],
    pub given: &'a Values,
}

/// What to add when a value is missing.
pub(super) fn hint(name: &str) -> &'static str {
    match name {
        "to" => ", as in `--to fr,de`",
        "from" => ": no manual in Markdown was found",
        "pages" => ": no manual or README was found",
        "code" => ": no Rust, Python, JavaScript, TypeScript or Go was found",
        "forge" => ", `github` or `gitlab`: the remote's address names neither",
        _ => "",
    }
}

impl Project<'_> {
    /// Adds the values that are needed and not given, and those that follow from them.
    pub fn complete(&self, needs: &[String], values: &mut Values) -> Result<(), Objection> {
        let root = &self.context.root;
        for (name, dir) in [("root", &root.dir), ("project", &root.project)] {
            values.insert(name, prefix(dir));
        }
        for need in needs {
            match need.as_str() {
                "from" => self.translation(values)?,
                "pages" => self.pages(values)?,
                "code" => self.code(values)?,
                "changes" => self.changes(values)?,
                "index" => self.index(values)?,
                "url" => self.watch(values)?,
                "forge" => self.forge(values)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn has_match(&self, glob: &str) -> bool {
        self.paths.iter().any(|path| Glob(glob).matches(path))
    }

    /// A glob that was given, as a need must spell it. For a directory, `under` makes the glob.
    pub(super) fn as_need(
        &self,
        given: &str,
        under: impl Fn(&str) -> String,
    ) -> Result<String, Objection> {
        let glob = normal_glob(given).ok_or(format!("`{given}` is outside the project"))?;
        let is_literal = Glob(&glob).is_literal() && !Glob(&glob).has_braces();
        let need = match is_literal {
            true if !self.paths.contains(&glob) => under(&glob),
            true if !glob.contains('/') => format!("./{glob}"),
            _ => glob,
        };
        if normal_glob(&need).is_some_and(|glob| self.has_match(&glob)) {
            Ok(need)
        } else {
            Err(format!("`{given}` matches no file of the project").into())
        }
    }

    /// The source files under a directory, or all its files if none is in a language that has views.
    fn code_under(&self, dir: &str) -> String {
        let glob = |ending: &&str| format!("{dir}/**/*.{ending}");

        let globs: Vec<_> = ["rs", "py", "go", "ts", "tsx", "js", "jsx"]
            .iter()
            .map(glob)
            .filter(|glob| self.has_match(glob))
            .collect();
        if globs.is_empty() {
            format!("{dir}/**")
        } else {
            any_of(&globs)
        }
    }

    /// The changelog, and the history that it follows: that of the code, or else all of it.
    fn changes(&self, values: &mut Values) -> Result<(), Objection> {
        self.changelog(values)?;
        self.code(values)?;
        let log = values
            .get("code_dirs")
            .map_or("git log".to_owned(), |dirs| format!("git log -- {dirs}"));
        values.insert("changes", log);
        Ok(())
    }

    /// A wiki's index takes a name that no file has.
    fn index(&self, values: &mut Values) -> Result<(), Objection> {
        let is_free = |name: &&str| {
            !self
                .paths
                .iter()
                .any(|path| path.eq_ignore_ascii_case(name))
        };
        let index = ["wiki/README.md", "wiki/modules.md", "wiki/api-index.md"]
            .into_iter()
            .find(is_free);
        let index =
            index.ok_or("each name for the wiki's index is taken; move `wiki/modules.md`")?;
        values.extend([
            ("index", index.to_owned()),
            ("publish", "wiki/api/**".to_owned()),
        ]);
        Ok(())
    }

    /// The package's own sources, in the language that most of them are in.
    fn code(&self, values: &mut Values) -> Result<(), Objection> {
        let mut by_ending = BTreeMap::<_, Vec<_>>::new();
        for glob in globs::code(self.paths)
            .into_iter()
            .filter(|glob| self.is_package(glob))
        {
            let ending = glob
                .rsplit('.')
                .next()
                .unwrap_or_default()
                .trim_end_matches('x')
                .to_owned();
            // Where a directory holds many packages, their sources are what counts.
            let of_packages = glob.replacen("/**/", "/*/src/**/", 1);
            let has_packages = !glob.starts_with("src/") && self.has_match(&of_packages);
            by_ending.entry(ending).or_default().push(if has_packages {
                of_packages
            } else {
                glob
            });
        }
        let matching = |globs: &[String]| -> Vec<_> {
            self.paths
                .iter()
                .filter(|path| glob::any_matches(globs, path))
                .collect()
        };
        let (ending, mut globs) = match (
            self.given.get("code"),
            by_ending
                .into_iter()
                .max_by_key(|(_, it)| matching(it).len()),
        ) {
            (Some(glob), _) => (
                String::new(),
                vec![self.as_need(glob, |dir| self.code_under(dir))?],
            ),
            (None, Some(found)) => found,
            (None, None) => return Ok(()),
        };
        // Only Go keeps a package's sources beside its directories.
        if ending != "go" && globs.iter().any(|glob| glob.contains('/')) {
            globs.retain(|glob| glob.contains('/'));
        }
        // A pathspec has no braces.
        let each: Vec<_> = globs
            .iter()
            .flat_map(|glob| Glob(glob).alternatives())
            .collect();
        let dirs: BTreeSet<_> = each
            .iter()
            .map(|glob| {
                Some(Glob(glob).stem())
                    .filter(|it| !it.is_empty())
                    .unwrap_or(glob)
            })
            .collect();
        values.insert(
            "code_dirs",
            dirs.into_iter()
                .map(text::shell_word)
                .collect::<Vec<_>>()
                .join(" "),
        );
        let code = matching(&globs);
        let is_among_code = |tests: &&str| {
            (1..code.len()).contains(&code.iter().filter(|it| Glob(tests).matches(it)).count())
        };
        values.extend(
            TESTS
                .into_iter()
                .find(is_among_code)
                .map(|tests| ("tests", tests.to_owned())),
        );
        values.insert("code", any_of(&globs));
        Ok(())
    }

    /// Python that is in no package is a script or a sample, and so is what Go keeps to itself.
    fn is_package(&self, glob: &str) -> bool {
        let dir = Glob(glob).stem();
        let has_init = |dir: &str| {
            self.paths
                .iter()
                .any(|path| *path == join(dir, "__init__.py"))
        };
        match glob.rsplit('.').next() {
            _ if dir.starts_with(['_'])
                || dir.starts_with("doc")
                || ["website", "playground"].contains(&dir) =>
            {
                false
            }
            Some("py") => ["src", "lib", ""].contains(&dir) || has_init(dir),
            Some("go") => !["internal", "cmd"].contains(&dir),
            _ => true,
        }
    }

    fn watch(&self, values: &mut Values) -> Result<(), Objection> {
        let Some(url) = self.given.get("url") else {
            return Ok(());
        };
        let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
        let rest = rest.ok_or(format!("`{url}` does not begin with https:// or http://"))?;
        if url.contains(char::is_whitespace) || web::address(url).is_none() {
            return Err(format!(
                "`{url}` is no web address; write its host in ASCII, and a space as %20"
            )
            .into());
        }
        if let Some(select) = self.given.get("select") {
            web::check_select(select)?;
        }
        let mut reading = web::Reading::default();
        if let Some(selector) = self.given.get("ignore") {
            reading.ignore(selector)?;
        }
        if let Some(pattern) = self.given.get("ignore-text") {
            reading.ignore_text(pattern)?;
        }
        let every = values.entry("every").or_insert("6h".to_owned());
        parse_duration(every).ok_or(format!(
            "`--every` is `{every}`; write a length of time such as 30m or 6h"
        ))?;
        if let Some(digest) = values.get_mut("digest") {
            let schedule = match &*digest.to_lowercase() {
                "daily" => "daily at 09:00",
                "weekly" => "Mondays at 09:00",
                "monthly" => "`0 9 1 * *`",
                _ => {
                    return Err(format!(
                        "`--digest` is `{digest}`; write daily, weekly or monthly"
                    )
                    .into());
                }
            };
            schedule.clone_into(digest);
        }
        let host = rest
            .split(['/', ':', '?'])
            .next()
            .unwrap_or_default()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let is_second = self
            .top
            .join(self.context.root.path("src/watch.prose.md"))
            .exists();
        let name = values.entry("name").or_insert(if is_second {
            format!("watch-{host}")
        } else {
            "watch".to_owned()
        });
        let is_name =
            name.starts_with(|c: char| c.is_ascii_alphabetic()) && text::is_plain(name, "-_");
        if is_name {
            Ok(())
        } else {
            Err(format!(
                "`--name` is `{name}`; begin with a letter, and use letters, digits and `-`"
            )
            .into())
        }
    }

    fn forge(&self, values: &mut Values) -> Result<(), Objection> {
        let repo = &self.context.repo;
        let branch = repo.branch().ok().flatten().unwrap_or_default();
        let branch = branch.trim_start_matches("refs/heads/");
        let address = repo
            .upstream(branch)
            .and_then(|(remote, _)| repo.config(&format!("remote.{remote}.url")));
        let Some(named) = self
            .given
            .get("forge")
            .cloned()
            .or(repo.config("prose.forge"))
            .or(address)
        else {
            return Ok(());
        };
        let forge = ["github", "gitlab"]
            .into_iter()
            .filter_map(|it| Some((named.to_lowercase().find(it)?, it)))
            .min();
        values.remove("forge");
        let trunk = repo
            .symbolic_target("refs/remotes/origin/HEAD")
            .ok()
            .flatten();
        let trunk = trunk.as_ref().map_or(branch, |name| {
            name.trim_start_matches("refs/remotes/origin/")
        });
        let is_usual = |name: &str| {
            repo.resolve(&format!("refs/heads/{name}"))
                .is_ok_and(|tip| tip.is_some())
        };
        if !["", "main", "master"].contains(&trunk)
            && (trunk != branch || !is_usual("main") && !is_usual("master"))
        {
            values.insert("trunk", serde_json::Value::from(trunk).to_string());
        }
        let root = &self.context.root;
        values.extend(
            (!root.project.is_empty()).then(|| ("inner_root", shell_word(&root.dir).to_string())),
        );
        if let Some((_, forge)) = forge {
            let runs = Runs::needed(self.context).map_err(|error| error.to_string())?;
            values.insert("github_schedule", runs.for_github().join("\n    "));
            values.insert("gitlab_schedule", runs.lines().join("\n#   "));
            // A pipeline that is there already must include ours.
            let has_pipeline = self.top.join(".gitlab-ci.yml").exists();
            // A pipeline for a merge request would take the place of the branch's, and hide that one's failures.
            let pipeline = std::fs::read_to_string(self.top.join(".gitlab-ci.yml"));
            if pipeline.is_ok_and(|text| !text.contains("merge_request")) {
                let rule = "$CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH";
                values.insert("on_branches", rule.to_owned());
            }
            let file = if has_pipeline {
                ".gitlab/prose.yml"
            } else {
                ".gitlab-ci.yml"
            };
            values.extend([("forge", forge.to_owned()), (forge, file.to_owned())]);
        }
        Ok(())
    }
}

/// A directory with its slash. The top of the project is empty.
pub(super) fn prefix(dir: &str) -> String {
    if dir.is_empty() {
        String::new()
    } else {
        format!("{dir}/")
    }
}

pub(super) fn any_of(globs: &[String]) -> String {
    if let [one] = globs {
        one.clone()
    } else {
        format!("{{{}}}", globs.join(","))
    }
}
