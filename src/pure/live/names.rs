//! The files that tools run or obey because of their names alone, and what a contract must say to ask for one.

use super::{Format, extension, file_name};
use crate::pure::glob::Glob;
use crate::pure::text::is_among;

/// In lower case, since some disks ignore case.
const OBEYED: &str = "claude.md claude.local.md agents.md agents.override.md agent.md gemini.md qwen.md crush.md warp.md \
    skill.md conventions.md copilot-instructions.md opencode.json \
    conftest.py conf.py setup.py noxfile.py sitecustomize.py usercustomize.py __init__.py __main__.py dodo.py tasks.py \
    pyproject.toml setup.cfg tox.ini pytest.ini ruff.toml uv.toml mypy.ini requirements.txt pipfile \
    makefile gnumakefile justfile taskfile.yml taskfile.yaml rakefile gemfile dockerfile containerfile jenkinsfile \
    vagrantfile procfile compose.yml compose.yaml docker-compose.yml docker-compose.yaml cmakelists.txt meson.build \
    build.bazel build.gradle build.gradle.kts pom.xml directory.build.props directory.build.targets \
    package.json deno.json tsconfig.json gulpfile.js gruntfile.js composer.json cargo.toml build.rs rust-toolchain \
    rust-toolchain.toml go.mod go.work flake.nix shell.nix default.nix mise.toml lefthook.yml \
    mkdocs.yml mkdocs.yaml book.toml hugo.toml _config.yml _quarto.yml docutils.conf \
    codeowners cname _redirects _headers netlify.toml vercel.json renovate.json prose.config";
const OBEYED_ENDINGS: &str = ".instructions.md .prompt.md .agent.md .chatmode.md .mdc .pth .gemspec .11tydata.js \
    .config.js .config.cjs .config.mjs .config.ts .config.mts";
const OBEYED_FOLDERS: &str = "node_modules __pycache__ _plugins";
/// Test runners collect these.
const TEST_ENDINGS: &str =
    "_test.py _test.go _spec.rb .test.js .test.ts .test.jsx .test.tsx .spec.js .spec.ts";

/// What a render has been asked for.
#[derive(Default)]
pub struct Licence<'a> {
    /// The contract's text.
    pub contract: &'a str,
    /// The globs that it may write under.
    pub globs: &'a [String],
    /// The globs that it watches.
    pub watched: &'a [String],
    /// The key of its instance.
    pub member: Option<&'a str>,
}

impl Licence<'_> {
    /// Whether a glob that matches the file names a format that is code, or the contract names such a file.
    pub fn asks_for_code(&self, path: &str) -> bool {
        let Some(format) = Format::of(path).filter(|format| format.is_code()) else {
            return false;
        };
        let is_like_member =
            format == Format::JavaScript && self.member.and_then(Format::of) == Some(format);
        is_like_member
            || self.names(path)
            || self
                .globs_of(path)
                .any(|glob| Format::of(&glob).is_some_and(Format::is_code))
    }

    /// Whether it may create a file that was not there.
    pub fn may_create(&self, path: &str) -> bool {
        let name = file_name(path);
        let lowercase = name.to_lowercase();

        let is_test = has_ending(&lowercase, TEST_ENDINGS)
            || (lowercase.starts_with("test_") && lowercase.ends_with(".py"));
        let mut folders = path.split('/').rev().skip(1);
        if self.names(path) {
            true
        } else if folders.any(|it| {
            (it.starts_with('.') || is_among(OBEYED_FOLDERS, it)) && !self.names_folder(it)
        }) {
            false
        } else if is_obeyed(name) {
            self.is_after_member(name)
                || self.globs_of(path).any(|glob| spells_out(file_name(&glob)))
        } else {
            !is_test || self.is_after_member(name) || self.asks_for_tests(path)
        }
    }

    fn globs_of(&self, path: &str) -> impl Iterator<Item = String> {
        self.globs
            .iter()
            .flat_map(|glob| Glob(glob).alternatives())
            .filter(move |glob| Glob(glob).matches(path))
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        let words = self
            .contract
            .split(|c: char| c.is_whitespace() || "`\"'(),;:<>[]".contains(c));
        words.map(|word| {
            word.trim_end_matches(['.', '!', '?'])
                .trim_start_matches("./")
        })
    }

    /// By its path, or by the end of that. To watch a file of the same name elsewhere is not to ask for another.
    fn names(&self, path: &str) -> bool {
        let is_end = |word: &str| {
            path.strip_suffix(word)
                .is_some_and(|start| start.ends_with('/'))
        };
        let is_watched = |word: &str| self.watched.iter().any(|glob| glob == word);
        let in_output = |word: &str| {
            word.rsplit_once("PROSE_OUT/")
                .is_some_and(|(_, rest)| rest == path)
        };
        self.globs_of(path)
            .any(|glob| file_name(&glob) == file_name(path))
            || self
                .words()
                .any(|word| word == path || in_output(word) || (is_end(word) && !is_watched(word)))
    }

    fn names_folder(&self, folder: &str) -> bool {
        let globs = self.globs.iter().flat_map(|glob| Glob(glob).alternatives());
        let mut paths = globs.chain(self.member.map(str::to_owned));
        paths.any(|path| path.split('/').any(|step| step == folder))
    }

    /// As the member is called, or a page about it.
    fn is_after_member(&self, name: &str) -> bool {
        let Some(member) = self.member.map(file_name) else {
            return false;
        };
        let stem = member.rsplit_once('.').map_or(member, |(stem, _)| stem);
        let is_page = Format::of(name).is_some_and(|format| !format.is_code());
        let own_stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        // A page in another language, as `.notes.fr.md` is for `.notes.md`.
        let is_variant = own_stem
            .rsplit_once('.')
            .is_some_and(|(start, _)| start == stem && !stem.is_empty());
        name == member
            || (is_page
                && (own_stem == member
                    || own_stem == stem
                    || (is_variant && name.starts_with('.'))))
    }

    fn asks_for_tests(&self, path: &str) -> bool {
        self.globs_of(path)
            .any(|glob| extension(&glob) == extension(path) || glob.contains("test"))
            || self
                .words()
                .any(|word| is_among("test tests", &word.to_lowercase()))
    }
}

/// Whether the last step of a glob has more of a name in it than an extension, as `*.prompt.md` has.
fn spells_out(step: &str) -> bool {
    let stem = step.rsplit_once('.').map_or(step, |(stem, _)| stem);
    step.contains(['*', '?']) && (stem.contains(char::is_alphabetic) || step.ends_with(".mdc"))
}

/// Whether some tool would run or obey a file of this name.
pub fn is_obeyed(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with('.') || is_among(OBEYED, &name) || has_ending(&name, OBEYED_ENDINGS)
}

fn has_ending(name: &str, endings: &str) -> bool {
    endings.split(' ').any(|ending| name.ends_with(ending))
}
