//! The pull request for a branch, on GitHub through `gh api` or on GitLab through `glab api`.
//!
//! The tools hold the login. Their `api` commands take a body of any size on standard input, and print the forge's own JSON.

use std::io::{Read, Seek, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::git::Repo;
use crate::pure::id::UNSAFE;
use crate::pure::text;

/// A forge that stalls must not hold the pass lock for ever.
const DEADLINE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    GitHub,
    GitLab,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the URL of `{0}` names no project on a forge, as https://HOST/OWNER/NAME does")]
    NoProject(String),
    #[error("it is not clear which forge {0} is; run `git config prose.forge github`, or `gitlab`")]
    Unknown(String),
    #[error("`{0}` is not installed")]
    Missing(&'static str),
    #[error("`{tool}` failed ({why}); check its login with `{tool} auth status`")]
    Failed { tool: &'static str, why: String },
    #[error(
        "GitHub does not let this workflow open one; in the repository's Settings, under Actions, General, turn on \
         \"Allow GitHub Actions to create and approve pull requests\""
    )]
    ActionsMayNotOpen,
    #[error(
        "GitHub says that the token lacks a permission; give it `pull-requests: write` and `issues: read`"
    )]
    LacksPermission,
}

type Result<T> = std::result::Result<T, Error>;

pub struct Request {
    pub number: u64,
    pub url: String,
    pub state: State,
    pub body: String,
    /// On GitLab, the id of the user who closed it.
    closer: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Open,
    Merged,
    /// Closed by a person, without being merged.
    Closed,
    /// Closed by a robot, such as one that clears away stale requests.
    Lapsed,
}

/// The requests to merge one branch of a project into another.
pub struct Forge {
    kind: Kind,
    project: Project,
    head: String,
    base: String,
}

#[derive(Debug, PartialEq)]
struct Project {
    host: String,
    /// Such as `owner/name`.
    path: String,
}

impl Forge {
    /// `kind` overrides what the remote's host suggests.
    pub fn of(
        repo: &Repo,
        kind: Option<Kind>,
        remote: &str,
        head: &str,
        base: &str,
    ) -> Result<Self> {
        // `url.*.insteadOf` may spell out a short name, or lead to a mirror on disk.
        let expanded = repo
            .git
            .command(["ls-remote", "--get-url", "--", remote])
            .text()
            .ok();
        let mut urls = expanded
            .into_iter()
            .chain(repo.config(&format!("remote.{remote}.url")));
        let project = urls
            .find_map(|url| Project::parse(&url))
            .ok_or_else(|| Error::NoProject(remote.to_owned()))?;
        let kind = kind
            .or(project.kind())
            .ok_or_else(|| Error::Unknown(project.host.clone()))?;
        Ok(Self {
            kind,
            project,
            head: head.to_owned(),
            base: base.to_owned(),
        })
    }

    /// The most bytes that a body may have.
    pub fn body_limit(&self) -> usize {
        match self.kind {
            Kind::GitHub => 65_536,
            Kind::GitLab => 1_000_000,
        }
    }

    /// The address under which it shows the files of the request's branch.
    pub fn files_url(&self) -> String {
        let Project { host, path } = &self.project;
        let branch = Vec::from_iter(self.head.split('/').map(encode)).join("/");
        match self.kind {
            Kind::GitHub => format!("https://{host}/{path}/blob/{branch}"),
            Kind::GitLab => format!("https://{host}/{path}/-/blob/{branch}"),
        }
    }

    /// A shell line that opens the request by hand.
    pub fn by_hand(&self) -> String {
        let head = text::shell_word(&self.head);
        let base = text::shell_word(&self.base);
        match self.kind {
            Kind::GitHub => format!("gh pr create --head {head} --base {base}"),
            Kind::GitLab => format!("glab mr create --source-branch {head} --target-branch {base}"),
        }
    }

    /// The open request, or else the newest.
    pub fn find(&self) -> Result<Option<Request>> {
        let head = encode(&self.head);
        let base = encode(&self.base);
        let query = match self.kind {
            Kind::GitHub => {
                let owner = encode(self.project.path.split('/').next().unwrap_or_default());
                format!("?state=all&head={owner}%3A{head}&base={base}&sort=created&direction=desc")
            }
            Kind::GitLab => {
                format!(
                    "?state=all&source_branch={head}&target_branch={base}&order_by=created_at&sort=desc"
                )
            }
        };
        let answer = self.call("GET", &self.requests(&query), None)?;
        let listed = answer
            .as_array()
            .ok_or_else(|| self.failed("its answer is no list"))?;
        // Anyone can open a request from a branch of the same name in a fork.
        let is_from_here = |it: &&Value| match self.kind {
            Kind::GitHub => it["head"]["repo"]["id"] == it["base"]["repo"]["id"],
            Kind::GitLab => it["source_project_id"] == it["target_project_id"],
        };
        let all = listed
            .iter()
            .filter(is_from_here)
            .map(|it| self.read(it))
            .collect::<Result<Vec<_>>>()?;
        let mut found = all
            .into_iter()
            .max_by_key(|it| (it.state == State::Open, it.number));
        if let Some(closed) = found.as_mut().filter(|it| it.state == State::Closed)
            && self.is_closed_by_robot(closed)?
        {
            closed.state = State::Lapsed;
        }
        Ok(found)
    }

    /// GitHub says who closed a request only where it shows it as an issue, and GitLab marks a bot only in its profile.
    fn is_closed_by_robot(&self, request: &Request) -> Result<bool> {
        Ok(match (self.kind, request.closer) {
            (Kind::GitHub, _) => {
                let issue = format!("repos/{}/issues/{}", self.project.path, request.number);
                self.call("GET", &issue, None)?["closed_by"]["type"] == "Bot"
            }
            (Kind::GitLab, Some(user)) => {
                self.call("GET", &format!("users/{user}"), None)?["bot"] == true
            }
            (Kind::GitLab, None) => false,
        })
    }

    pub fn open(&self, title: &str, body: &str) -> Result<Request> {
        let Self { head, base, .. } = self;
        let fields = match self.kind {
            Kind::GitHub => json!({ "title": title, "body": body, "head": head, "base": base }),
            Kind::GitLab => {
                json!({ "title": title, "description": body, "source_branch": head, "target_branch": base })
            }
        };
        self.read(&self.call("POST", &self.requests(""), Some(fields))?)
    }

    /// Replaces its body, and has it open or closed.
    pub fn edit(&self, request: &Request, body: &str, state: State) -> Result<()> {
        let (method, mut fields, switch, [open, close]) = match self.kind {
            Kind::GitHub => (
                "PATCH",
                json!({ "body": body }),
                "state",
                ["open", "closed"],
            ),
            Kind::GitLab => (
                "PUT",
                json!({ "description": body }),
                "state_event",
                ["reopen", "close"],
            ),
        };
        if state != request.state {
            fields[switch] = if state == State::Open { open } else { close }.into();
        }
        let endpoint = self.requests(&format!("/{}", request.number));
        self.call(method, &endpoint, Some(fields)).map(drop)
    }

    fn read(&self, given: &Value) -> Result<Request> {
        let [number, url, body] = match self.kind {
            Kind::GitHub => ["number", "html_url", "body"],
            Kind::GitLab => ["iid", "web_url", "description"],
        };
        let state = match given["state"].as_str() {
            // GitLab locks a request while it merges it.
            Some("open" | "opened" | "locked") => State::Open,
            Some("merged") => State::Merged,
            Some("closed") if given["merged_at"].is_string() => State::Merged,
            Some("closed") => State::Closed,
            _ => return Err(self.failed("its answer has no known state")),
        };
        Ok(Request {
            number: given[number]
                .as_u64()
                .ok_or_else(|| self.failed("its answer has no number"))?,
            url: text::one_line(given[url].as_str().unwrap_or_default()),
            state,
            body: given[body].as_str().unwrap_or_default().to_owned(),
            closer: given["closed_by"]["id"].as_u64(),
        })
    }

    /// The address of the project's requests, with `rest` after it.
    fn requests(&self, rest: &str) -> String {
        let path = &self.project.path;
        match self.kind {
            Kind::GitHub => format!("repos/{path}/pulls{rest}"),
            Kind::GitLab => format!("projects/{}/merge_requests{rest}", encode(path)),
        }
    }

    fn call(&self, method: &str, endpoint: &str, fields: Option<Value>) -> Result<Value> {
        let host_variable = match self.kind {
            Kind::GitHub => "GH_HOST",
            Kind::GitLab => "GITLAB_HOST",
        };
        let mut command = Command::new(self.tool());
        command.args(["api", "--method", method, endpoint]);
        if fields.is_some() {
            command.args(["--header", "Content-Type: application/json", "--input", "-"]);
        }
        // The user's own value stands, for a remote whose host is an SSH alias.
        if std::env::var_os(host_variable).is_none_or(|value| value.is_empty()) {
            command.env(host_variable, &self.project.host);
        }
        // Inside a repository, the tools would choose a host from its remotes. Colour would spoil the JSON.
        command
            .current_dir("/")
            .env_remove("GIT_DIR")
            .env_remove("GH_FORCE_TTY")
            .env_remove("CLICOLOR_FORCE");
        match run(
            command,
            &fields.map(|it| it.to_string()).unwrap_or_default(),
        ) {
            Ok(stdout) => {
                serde_json::from_slice(&stdout).map_err(|_| self.failed("its answer is not JSON"))
            }
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                Err(Error::Missing(self.tool()))
            }
            Err(error) => Err(self.failed(&error.to_string())),
        }
    }

    fn tool(&self) -> &'static str {
        match self.kind {
            Kind::GitHub => "gh",
            Kind::GitLab => "glab",
        }
    }

    fn failed(&self, why: &str) -> Error {
        if why.contains("GitHub Actions is not permitted to create") {
            return Error::ActionsMayNotOpen;
        } else if why.contains("Resource not accessible by") {
            return Error::LacksPermission;
        }
        Error::Failed {
            tool: self.tool(),
            why: text::excerpt(why, 400),
        }
    }
}

/// Its output. If it fails, the error is what it said. Files stand in for pipes, so that waiting needs no threads.
fn run(mut command: Command, input: &str) -> std::io::Result<Vec<u8>> {
    let mut stdin = tempfile::tempfile()?;
    let mut stdout = tempfile::tempfile()?;
    let mut stderr = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let mut child = command
        .stdin(Stdio::from(stdin))
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?)
        .spawn()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        } else if start.elapsed() > DEADLINE {
            child.kill()?;
            child.wait()?;
            return Err(std::io::Error::other("it gave no answer in two minutes"));
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    let read = |file: &mut std::fs::File| {
        let mut bytes = Vec::new();
        file.rewind()
            .and_then(|()| file.read_to_end(&mut bytes))
            .map(|_| bytes)
    };
    if status.success() {
        return read(&mut stdout);
    }
    let said =
        String::from_utf8_lossy(&[read(&mut stderr)?, read(&mut stdout)?].join(&b' ')).into_owned();
    Err(std::io::Error::other(if said.trim().is_empty() {
        status.to_string()
    } else {
        said
    }))
}

impl Project {
    /// Reads `scheme://user@host:port/path` or `user@host:path`.
    fn parse(url: &str) -> Option<Self> {
        let (scheme, (authority, path)) = match url.split_once("://") {
            Some((scheme, rest)) => (scheme, rest.split_once('/')?),
            None => ("ssh", url.split_once(':')?),
        };
        let mut host = authority.rsplit('@').next()?;
        if !scheme.starts_with("http") {
            // The port and these names are those of the SSH service, and not of the API.
            host = host.split(':').next()?;
            host = match host {
                "ssh.github.com" => "github.com",
                "altssh.gitlab.com" => "gitlab.com",
                other => other,
            };
        }
        let path = path.trim_matches('/').trim_end_matches(".git");
        let is_plain = text::is_plain(path, "/._-+");
        let is_project =
            !host.is_empty() && !authority.contains('/') && path.contains('/') && is_plain;
        is_project.then(|| Self {
            host: host.to_lowercase(),
            path: path.to_owned(),
        })
    }

    fn kind(&self) -> Option<Kind> {
        if self.host.contains("github") || self.host.ends_with(".ghe.com") {
            Some(Kind::GitHub)
        } else {
            self.host.contains("gitlab").then_some(Kind::GitLab)
        }
    }
}

/// As one part of a URL.
fn encode(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, UNSAFE).to_string()
}

#[cfg(test)]
mod tests {
    use super::Project;

    #[test]
    fn a_url_gives_the_host_of_the_api_and_no_password() {
        for (url, wanted) in [
            ("git@github.com:o/r.git", Some("github.com o/r")),
            ("ssh://git@ssh.github.com:443/o/r", Some("github.com o/r")),
            (
                "https://me:secret@GitLab.example.org:8443/a/b/c.git/",
                Some("gitlab.example.org:8443 a/b/c"),
            ),
            ("file:///srv/o/r", None),
            ("../with:colon/r", None),
        ] {
            assert_eq!(
                Project::parse(url)
                    .map(|it| format!("{} {}", it.host, it.path))
                    .as_deref(),
                wanted,
                "{url}"
            );
        }
    }
}
