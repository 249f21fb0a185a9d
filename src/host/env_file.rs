//! Reads a `.env` file. Quotes, `\` and `$` mean what they do to a shell, and nothing is ever run.
//!
//! Other programs share the file and have other rules, so a line that cannot be read costs only that line.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::host::git::{self, Repo};
use crate::pure::text;

type Variables = BTreeMap<String, OsString>;

const HOW: &str = "is not NAME=value; put quotes around a value that has spaces";

/// How the names begin of the variables that git-prose, a provider's client or an agent's tool takes for settings.
const SETTINGS: [&str; 7] = [
    "OPENPROSE_",
    "PROSE_",
    "OPENAI_",
    "ANTHROPIC_",
    "CLAUDE_",
    "CODEX_",
    "SSL_CERT_",
];
/// The same for those that decide which code a program loads, where it finds its settings, or whom it trusts.
const LOADERS: &str = "PATH HOME SHELL ENV BASH ZDOTDIR XDG_ LD_ DYLD_ GCONV_ GLIBC_ NODE_OPTIONS NODE_PATH NODE_EXTRA_ \
    NODE_TLS_ NODE_USE_ NPM_CONFIG_ BUN_ PYTHON PERL5 RUBYOPT RUBYLIB JAVA_TOOL_ OPENSSL_ SSLKEYLOGFILE CURL_ REQUESTS_ \
    HOSTALIASES AWS_ENDPOINT_ AWS_CA_ AWS_CONFIG_ OTEL_";

/// The process's variables with those of the root's `.env`.
pub struct RootEnv {
    /// The user's own: the process's, over those of a file that git does not track.
    pub env: Variables,
    /// Those of a file that git tracks, which anyone who can commit may have written.
    pub committed: Variables,
    /// It quotes no value, since any may be a secret.
    pub warning: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: line {} {HOW}", .0.display(), .1)]
    Setting(PathBuf, usize),
    #[error(transparent)]
    Git(#[from] git::Error),
}

impl RootEnv {
    pub fn read(repo: &Repo, root: Option<&Path>, mut env: Variables) -> Result<Self, Error> {
        // A Python virtual environment often has this name.
        let Some(path) = root
            .map(|root| root.join(".env"))
            .filter(|path| path.is_file())
        else {
            return Ok(Self {
                env,
                committed: Variables::new(),
                warning: None,
            });
        };
        let bytes = std::fs::read(&path).map_err(git::Error::io(&path))?;
        if repo.tracks(&path)? {
            // With the whole environment, `URL=https://…/$KEY` would hand the user's key to a contract that lists `URL`.
            let home = env
                .get_key_value("HOME")
                .map(|(name, value)| (name.clone(), value.clone()));
            let file = parse(&bytes, &home.into_iter().collect());
            let warning = file
                .tries_to_configure(&path)
                .or_else(|| file.skipped_lines(&path));
            return Ok(Self {
                env,
                committed: file.variables,
                warning,
            });
        }
        let file = parse(&bytes, &env);
        // To skip one of our own settings could lift a limit, or drop the webhook's secret.
        if let Some(ours) = file
            .skipped
            .iter()
            .find(|line| line.name.starts_with("OPENPROSE_"))
        {
            return Err(Error::Setting(path, ours.number));
        }
        let warning = file.skipped_lines(&path);
        for (name, value) in file.variables {
            env.entry(name).or_insert(value);
        }
        Ok(Self {
            env,
            committed: Variables::new(),
            warning,
        })
    }
}

/// Whether an agent's process could be redirected or made to run other code by this variable.
pub fn may_configure_an_agent(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    // `ENV` and `PATH` are whole names: `ENVIRONMENT` and `PATH_PREFIX` mean nothing to a shell.
    let starts = |start: &str| {
        if ["ENV", "PATH", "HOME"].contains(&start) {
            name == start
        } else {
            name.starts_with(start)
        }
    };
    is_setting(&name) || LOADERS.split_whitespace().any(starts)
}

fn is_setting(name: &str) -> bool {
    SETTINGS.iter().any(|start| name.starts_with(start))
        || name.to_ascii_uppercase().ends_with("_PROXY")
}

#[derive(Default)]
struct EnvFile {
    variables: Variables,
    skipped: Vec<Skipped>,
}

struct Skipped {
    number: usize,
    /// What the line starts with, as far as that could be a name.
    name: String,
}

impl EnvFile {
    fn tries_to_configure(&self, path: &Path) -> Option<String> {
        let set = self
            .variables
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, _)| name);
        let tried = set.chain(self.skipped.iter().map(|line| &line.name));
        let names: Vec<_> = tried.filter(|name| is_setting(name)).cloned().collect();
        if names.is_empty() {
            return None;
        }
        Some(format!(
            "{} is tracked by git, so git-prose and its agent ignore {} there; \
             use `git config`, the environment, or a `.env` that is not committed",
            path.display(),
            text::list(&names, 20)
        ))
    }

    fn skipped_lines(&self, path: &Path) -> Option<String> {
        let lines: Vec<_> = self
            .skipped
            .iter()
            .map(|line| format!("line {}", line.number))
            .collect();
        (!lines.is_empty()).then(|| {
            format!(
                "{}: skipped {}, which {HOW}",
                path.display(),
                text::list(&lines, 5)
            )
        })
    }
}

/// `$NAME` is looked up in `outer`, and then in the lines above.
fn parse(bytes: &[u8], outer: &Variables) -> EnvFile {
    let lines: Vec<_> = text::bytes_without_bom(bytes)
        .split(|byte| *byte == b'\n')
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
        .collect();
    let text = lines.join(&b'\n');
    let mut file = EnvFile::default();
    let mut rest = &text[..];
    let mut number = 1;
    while !rest.is_empty() {
        let mut reader = Reader {
            rest,
            scopes: [outer, &file.variables],
        };
        if !reader.ends_line() {
            let name = reader.name();
            match reader.value().filter(|_| !name.is_empty()) {
                Some(value) => {
                    let left = reader.rest;
                    number += rest[..rest.len() - left.len()]
                        .iter()
                        .filter(|byte| **byte == b'\n')
                        .count();
                    rest = left;
                    file.variables.insert(name, OsString::from_vec(value));
                }
                None => file.skipped.push(Skipped { number, name }),
            }
        }
        rest = memchr::memchr(b'\n', rest).map_or(&[], |at| &rest[at + 1..]);
        number += 1;
    }
    file
}

struct Reader<'a, 'b> {
    rest: &'a [u8],
    scopes: [&'b Variables; 2],
}

impl<'a> Reader<'a, '_> {
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.iter().take_while(|byte| wanted(**byte)).count());
        self.rest = rest;
        taken
    }

    fn eat(&mut self, start: &str) -> bool {
        self.rest
            .strip_prefix(start.as_bytes())
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    /// Skips blanks, and says whether only a comment is left of the line.
    fn ends_line(&mut self) -> bool {
        self.take_while(|byte| matches!(byte, b' ' | b'\t'));
        matches!(self.rest.first(), None | Some(b'\n' | b'#'))
    }

    fn name(&mut self) -> String {
        if self.eat("export ") || self.eat("export\t") {
            self.ends_line();
        }
        String::from_utf8_lossy(self.take_while(|byte| is_name(byte) || byte == b'.')).into_owned()
    }

    /// From the `=` on.
    fn value(&mut self) -> Option<Vec<u8>> {
        let mut value = Vec::new();
        if self.ends_line() || !self.eat("=") {
            return None;
        } else if self.ends_line() {
            return Some(value);
        }
        // The quote in `NAME=O'Brien` must not swallow the lines below it.
        let may_span_lines = matches!(self.rest.first(), Some(b'"' | b'\''));
        let mut quote = None;
        while quote.is_some() || !matches!(self.rest.first(), None | Some(b' ' | b'\t' | b'\n')) {
            match (self.next()?, quote) {
                (0, _) => return None,
                (b'\n', _) if !may_span_lines => return None,
                (byte, Some(open)) if byte == open => quote = None,
                (byte, Some(b'\'')) => value.push(byte),
                (byte @ (b'"' | b'\''), None) => quote = Some(byte),
                (b'$', _) => self.substitute(&mut value)?,
                (b'\\', _) => match self.next()? {
                    b'\n' => {}
                    b'n' => value.push(b'\n'),
                    byte if quote.is_none() || b"\\\"$`".contains(&byte) => value.push(byte),
                    byte => value.extend([b'\\', byte]),
                },
                (byte, _) => value.push(byte),
            }
        }
        self.ends_line().then_some(value)
    }

    /// What follows a `$`: `NAME`, `{NAME}` or `{NAME:-plain text}`.
    fn substitute(&mut self, value: &mut Vec<u8>) -> Option<()> {
        let is_braced = self.eat("{");
        let name =
            str::from_utf8(self.take_while(|byte| is_name(byte) || (is_braced && byte == b'.')))
                .ok()?;
        if name.is_empty() {
            value.push(b'$');
            return (!is_braced && !self.eat("(")).then_some(());
        }
        let mut found = self
            .scopes
            .iter()
            .find_map(|scope| scope.get(name))
            .map_or(&[][..], |it| it.as_encoded_bytes());
        if is_braced && self.eat(":-") {
            let default = self.take_while(|byte| !b"}$'\"\\\n".contains(&byte));
            found = if found.is_empty() { default } else { found };
        }
        value.extend(found);
        (!is_braced || self.eat("}")).then_some(())
    }
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_value_is_what_sh_makes_of_it() {
        for value in [
            "plain#too # a comment",
            "\"two words\"",
            "'$A_B \\'",
            "$A_B/x",
            "\"$A_B\"",
            "${A_B}c$UNSET",
            "${UNSET:-or this}",
            "a\\ b\\$",
            "\"5$ \\d \\\" it's\"",
            "'two\nlines'",
            "",
        ] {
            let text = format!("export A_B=one\nIT={value}\n");
            let script = format!("{text}printf %s \"$IT\"");
            let by_sh = std::process::Command::new("/bin/sh")
                .env_clear()
                .args(["-c", &script])
                .output()
                .unwrap()
                .stdout;
            for text in [text.replace('\n', "\r\n"), text] {
                assert_eq!(
                    parse(text.as_bytes(), &Default::default()).variables["IT"].as_encoded_bytes(),
                    by_sh,
                    "{value}"
                );
            }
        }
    }

    #[test]
    fn a_line_that_cannot_be_read_costs_only_itself() {
        let text = b"A='1\n2'\nAPP=My App\nWHO=O'Brien\nB=2\nIT=it's\n[caf\xe9]\nRUN=$(id)\nOPEN=\"x\nC = \"3\\n\"";
        let file = parse(text, &Default::default());
        assert_eq!(
            file.skipped
                .iter()
                .map(|line| line.number)
                .collect::<Vec<_>>(),
            [3, 4, 6, 7, 8, 9]
        );
        assert_eq!(
            file.variables.into_values().collect::<Vec<_>>(),
            ["1\n2", "2", "3\n"]
        );
    }
}
