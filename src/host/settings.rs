//! Flags, the environment, the root's untracked `.env`, `git config` and the committed `prose.config`, in that order.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::host::env_file::{self, RootEnv};
use crate::host::forge;
use crate::host::git::{self, Author, Oid, Repo, Signers};
use crate::host::reach::Reach;
use crate::host::shared_config::{self, SharedConfig};
use crate::host::tape::Tape;
use crate::pure::compile::Intent;
use crate::pure::id::{Digest, Instant};
use crate::pure::plan::{Budget, Cap, Caps};
use crate::pure::price::{DOLLARS, Price, Prices, newest_claude, parse_dollars};
use crate::pure::text::{COUNT, parse_count};

const DEFAULT_TOKENS_PER_DAY: u64 = 2_000_000;
const DEFAULT_TOKENS_PER_RENDER: u64 = 500_000;
const DEFAULT_RENDERS: u64 = 50;
const DEFAULT_JOBS_WITH_WAITING: usize = 16;
const DEFAULT_OPENAI_MODEL: &str = "gpt-6.2-sol";

#[derive(Clone)]
pub struct Settings {
    fixed_now: Option<Instant>,
    pub agent: Option<Agent>,
    /// More arguments for `claude` or `codex`.
    pub agent_args: Vec<String>,
    /// Whether the built-in agent offers tools. `None` tries them, and does without if they are not taken up.
    pub openai_tools: Option<bool>,
    /// `None` is Responses at OpenAI's own address, and chat completions elsewhere.
    pub openai_api: Option<OpenAiApi>,
    pub model: Option<String>,
    /// Whether renders are confined, where the kernel can do it.
    pub sandbox: bool,
    pub reach: Reach,
    /// The root on disk, and the project directory if that is another.
    pub dirs: Vec<PathBuf>,
    /// Renders at once.
    pub jobs: usize,
    /// The same, with those that only wait for a provider.
    pub jobs_with_waiting: usize,
    /// Whether `compile` may ask the agent.
    pub compile_by_agent: bool,
    pub promote: Promote,
    /// The caps that are set.
    pub caps: Caps,
    /// Those that stand in for the rest.
    pub default_caps: Caps,
    pub max_tokens_per_render: u64,
    pub prices: Prices,
    /// The one branch that carries state, by its short name.
    pub branch: Option<String>,
    /// The side branch that passes commit to instead. `branch` is then its source.
    pub to: Option<String>,
    /// A pull request is kept open for the side branch.
    pub proposes: bool,
    /// `None` goes by the remote's host.
    pub forge: Option<forge::Kind>,
    pub pass_env: Vec<String>,
    pub commit_suffix: Option<String>,
    /// Stands in for the subject of each of our commits, for a project that checks them.
    pub commit_subject: Option<String>,
    pub pull_request_title: Option<String>,
    /// Who our commits are by, if not the user.
    pub author: Option<Author>,
    /// Whether this clone carries out the actions that renders list.
    pub act: bool,
    /// The shell line that gets a pass's news on standard input.
    pub notify: Option<String>,
    /// The pass prints its news and no trouble that it has told before, as `-q` does for cron's mail.
    pub prints_news: bool,
    /// Whose word a producer's truth needs.
    pub signers: Option<Signers>,
    /// The value of [`WITHIN`] for this repository's renders.
    pub within: String,
    /// About what `.env`, `prose.config` or `git config` holds that does not count.
    pub warnings: Vec<String>,
    /// The `prose.config` that these settings were read from.
    pub shared_config: Option<Oid>,
    /// Something else commits the events that wait, at its own pace.
    pub leaves_queue: bool,
    /// Set in a test, where it stands in for the agent.
    pub tape: Option<std::sync::Arc<Tape>>,
    /// The process's variables, over those of an untracked `.env`.
    pub env: BTreeMap<String, OsString>,
    /// The variables of a `.env` that git tracks. Only [`Settings::listed`] gives them out.
    committed_env: BTreeMap<String, OsString>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Agent {
    Command(String),
    Claude,
    Codex,
    OpenAi,
    Anthropic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OpenAiApi {
    Chat,
    Responses,
}

/// What a pass may compile by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promote {
    Never,
    Rules,
    All,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{name} is `{value}`; {expected}")]
    Value {
        name: String,
        value: String,
        expected: String,
    },
    #[error(transparent)]
    EnvFile(#[from] env_file::Error),
    #[error(transparent)]
    SharedConfig(#[from] shared_config::Error),
    #[error(transparent)]
    Git(#[from] git::Error),
}

impl Settings {
    /// `root` is the root's path from the top of the repository. Without one, neither of its files is read.
    pub fn resolve(repo: &Repo, root: Option<&str>, now: Option<Instant>) -> Result<Self, Error> {
        Self::resolve_at(repo, root, now, None)
    }

    /// Reads `prose.config` from the commit `source`, or else from the branch that `prose.branch` names or `HEAD`.
    pub fn resolve_at(
        repo: &Repo,
        root: Option<&str>,
        now: Option<Instant>,
        source: Option<Oid>,
    ) -> Result<Self, Error> {
        let root_on_disk = root.and_then(|root| Some(repo.work_dir.as_ref()?.join(root)));
        let RootEnv {
            env,
            committed,
            warning,
        } = RootEnv::read(repo, root_on_disk.as_deref(), process_env().collect())?;
        let mut from = Sources {
            repo,
            env: &env,
            shared: SharedConfig::default(),
        };
        if let Some(root) = root {
            let source = if source.is_some() {
                source
            } else {
                from.source_commit()?
            };
            from.shared = SharedConfig::at(repo, source, root)?;
        }
        let mut warnings: Vec<_> = warning.into_iter().chain(from.shared.warning()).collect();
        let root = root_on_disk.as_deref();
        let promotes = [
            ("never", Promote::Never),
            ("rules", Promote::Rules),
            ("all", Promote::All),
        ];
        let jobs = from.read(
            "prose.jobs",
            "OPENPROSE_MAX_PARALLEL",
            "expected a number from 1 up",
            |text| text.parse::<std::num::NonZeroUsize>().ok(),
        )?;
        // Taken for false, a slip here would leave receipts unsigned in silence.
        from.read("prose.sign", "", BOOLEAN, boolean)?;
        let project = root
            .filter(|root| root.ends_with(".agents/prose"))
            .and_then(|root| root.ancestors().nth(2));
        let dirs: Vec<_> = root
            .into_iter()
            .chain(project)
            .map(Path::to_owned)
            .collect();
        let reach = Reach::of(repo, &dirs, env.get("HOME").map(Path::new));
        warnings.extend(reach.warning.clone());
        // Most renders wait for a network, so even a small machine runs a few.
        let default_jobs = || {
            std::thread::available_parallelism()
                .map_or(1, usize::from)
                .max(4)
        };
        let caps = from.caps(&mut warnings)?;
        let default_caps = from.default_caps(caps);
        Ok(Self {
            fixed_now: fixed_now(now, &env)?,
            agent: from.agent()?,
            agent_args: from
                .read(
                    "prose.agentArgs",
                    "OPENPROSE_AGENT_ARGS",
                    "expected words as a shell would split them",
                    shlex::split,
                )?
                .unwrap_or_default(),
            openai_tools: from
                .choice(
                    "prose.openaiTools",
                    "OPENPROSE_OPENAI_TOOLS",
                    &[("auto", None), ("on", Some(true)), ("off", Some(false))],
                )?
                .flatten(),
            openai_api: from.choice(
                "prose.openaiApi",
                "OPENPROSE_OPENAI_API",
                &[
                    ("chat", OpenAiApi::Chat),
                    ("responses", OpenAiApi::Responses),
                ],
            )?,
            sandbox: from
                .choice(
                    "prose.sandbox",
                    "OPENPROSE_SANDBOX",
                    &[("auto", true), ("off", false)],
                )?
                .unwrap_or(true),
            reach,
            dirs,
            model: from.text("prose.model", "OPENPROSE_DEFAULT_MODEL"),
            jobs: jobs.map_or_else(default_jobs, usize::from),
            jobs_with_waiting: jobs.map_or_else(
                || default_jobs().max(DEFAULT_JOBS_WITH_WAITING),
                usize::from,
            ),
            compile_by_agent: from
                .choice(
                    "prose.compile",
                    "OPENPROSE_COMPILE",
                    &[("rules", false), ("agent", true)],
                )?
                .unwrap_or(true),
            caps,
            default_caps,
            max_tokens_per_render: from
                .cap(
                    "prose.maxTokensPerRender",
                    "OPENPROSE_MAX_TOKENS_PER_RENDER",
                    DEFAULT_TOKENS_PER_RENDER,
                    &mut warnings,
                )?
                .unwrap_or(DEFAULT_TOKENS_PER_RENDER),
            prices: from.prices()?,
            promote: from
                .choice("prose.promote", "OPENPROSE_PROMOTE", &promotes)?
                .unwrap_or(Promote::Rules),
            branch: from.branch("prose.branch", "OPENPROSE_BRANCH")?,
            to: from.branch("prose.to", "OPENPROSE_TO")?,
            proposes: false,
            forge: from.choice(
                "prose.forge",
                "OPENPROSE_FORGE",
                &[
                    ("github", forge::Kind::GitHub),
                    ("gitlab", forge::Kind::GitLab),
                    ("gh", forge::Kind::GitHub),
                    ("glab", forge::Kind::GitLab),
                ],
            )?,
            pass_env: (repo.config_all("prose.passEnv").iter())
                .flat_map(|names| {
                    names
                        .split([',', ' '])
                        .filter(|name| !name.is_empty())
                        .map(str::to_owned)
                })
                .collect(),
            commit_suffix: from.text("prose.commitSuffix", ""),
            commit_subject: from.text("prose.commitSubject", ""),
            pull_request_title: from.text("prose.pullRequestTitle", ""),
            author: from.read(
                "prose.author",
                "OPENPROSE_AUTHOR",
                "expected `Name <address>`",
                Author::parse,
            )?,
            act: from
                .read("prose.act", "OPENPROSE_ACT", BOOLEAN, boolean)?
                .unwrap_or(repo.config_flag("prose.act")),
            notify: from.text("prose.notify", "OPENPROSE_NOTIFY"),
            prints_news: false,
            signers: repo
                .config_path("prose.signers")
                .map(|path| {
                    let path = repo.top().join(path);
                    Signers::read(repo, path.clone()).map_err(|error| Error::Value {
                        name: "prose.signers".to_owned(),
                        value: path.display().to_string(),
                        expected: format!("that cannot be read: {error}"),
                    })
                })
                .transpose()?,
            within: format!(
                "{} {}",
                std::env::var(WITHIN).unwrap_or_default(),
                mark(repo)
            )
            .trim_start()
            .to_owned(),
            warnings,
            shared_config: from.shared.blob,
            leaves_queue: false,
            tape: None,
            env,
            committed_env: committed,
        })
    }

    /// For a test, whose result must not depend on when or where it runs.
    pub fn for_test(&self, now: Instant, tape: &std::sync::Arc<Tape>) -> Self {
        let for_recording = |caps: Caps| Caps {
            renders: caps.renders.filter(|_| tape.records),
            ..Caps::default()
        };
        Self {
            fixed_now: Some(now),
            tape: Some(tape.clone()),
            branch: None,
            to: None,
            act: false,
            notify: None,
            prints_news: false,
            signers: None,
            promote: Promote::Rules,
            // What a test records is paid from the tape's budget, which has the day's caps.
            caps: for_recording(self.caps),
            default_caps: for_recording(self.default_caps),
            commit_suffix: None,
            commit_subject: None,
            ..self.clone()
        }
    }

    /// The model that this clone's agent is asked for. Claude Code knows a family's name, such as `sonnet`, and so may
    /// an agent that is a command, or a server for which the user has priced that name.
    pub fn model_for<'a>(&'a self, intent: &'a Intent) -> Option<&'a str> {
        let default = || {
            self.default_model()
                .filter(|_| intent.runtime.command.is_none())
        };
        let usual = self.model.as_deref().or_else(default);
        let named = intent.runtime.model.as_deref().or(usual)?;
        let Some(newest) = newest_claude(named).filter(|_| self.prices.find(Some(named)).is_none())
        else {
            return Some(named);
        };
        let is_of_family = |model: &&str| {
            !model.eq_ignore_ascii_case(named) && model.contains(&named.to_lowercase())
        };
        match self.agent {
            Some(Agent::Anthropic) => usual.filter(is_of_family).or(Some(newest)),
            Some(Agent::OpenAi) => usual.or(Some(named)),
            Some(Agent::Codex) => usual,
            _ => Some(named),
        }
    }

    /// Another server that speaks OpenAI's format has models of its own, so it gets none.
    fn default_model(&self) -> Option<&'static str> {
        match self.agent {
            Some(Agent::Anthropic) => newest_claude("sonnet"),
            Some(Agent::OpenAi) if self.var("OPENAI_BASE_URL").is_none() => {
                Some(DEFAULT_OPENAI_MODEL)
            }
            _ => None,
        }
    }

    /// One with these caps, from which nothing is spent yet.
    pub fn budget(&self) -> Budget {
        Budget::new(self.caps, self.default_caps, self.prices.clone())
    }

    pub fn fixed_now(&self) -> Option<Instant> {
        self.fixed_now
    }

    pub fn now(&self) -> Instant {
        self.fixed_now
            .unwrap_or_else(|| jiff::Timestamp::now().into())
    }

    /// Whether a pass asks the agent about contracts by itself.
    pub fn pass_lowers(&self) -> bool {
        self.promote == Promote::All && self.lowers()
    }

    /// Whether anyone is told a pass's news.
    pub fn has_listener(&self) -> bool {
        self.notify.is_some() || self.prints_news
    }

    pub fn lowers(&self) -> bool {
        self.compile_by_agent && self.agent.is_some()
    }

    pub fn home(&self, inside: &str) -> Option<PathBuf> {
        self.var("HOME").map(|home| Path::new(&home).join(inside))
    }

    /// A variable that is set and not empty.
    pub fn var(&self, name: &str) -> Option<String> {
        var(&self.env, name)
    }

    /// A variable as this contract gets it. A committed `.env` supplies only one that the contract lists, and none that
    /// would configure the agent that renders it.
    pub fn listed(&self, intent: &Intent, name: &str) -> Option<&OsString> {
        let own = self.env.get(name);
        let is_listed = intent.environment.iter().any(|wanted| wanted.name == name);
        let is_barred = intent.runtime.command.is_none() && env_file::may_configure_an_agent(name);
        if own.is_none() && is_listed && !is_barred {
            self.committed_env.get(name)
        } else {
            own
        }
    }

    /// The same as text, if it is not empty.
    pub fn listed_text(&self, intent: &Intent, name: &str) -> Option<String> {
        self.listed(intent, name)
            .filter(|value| !value.is_empty())
            .map(|value| value.to_string_lossy().into_owned())
    }
}

/// The variable that marks each repository whose render a process descends from.
pub const WITHIN: &str = "PROSE_WITHIN";

/// Whether a render of this very repository started this process, however indirectly.
pub fn is_within_a_render_of(repo: &Repo) -> bool {
    std::env::var(WITHIN).is_ok_and(|marks| marks.split(' ').any(|it| it == mark(repo)))
}

fn mark(repo: &Repo) -> String {
    Digest::of(repo.common_dir.as_os_str().as_encoded_bytes()).short()
}

/// The time, for a command that has no repository yet.
pub fn now_without_repository(given: Option<Instant>) -> Result<Instant, Error> {
    Ok(
        fixed_now(given, &process_env().collect())?
            .unwrap_or_else(|| jiff::Timestamp::now().into()),
    )
}

fn fixed_now(
    given: Option<Instant>,
    env: &BTreeMap<String, OsString>,
) -> Result<Option<Instant>, Error> {
    const NAME: &str = "OPENPROSE_NOW";
    let (None, Some(value)) = (given, var(env, NAME)) else {
        return Ok(given);
    };
    let expected = "expected an RFC 3339 instant such as 2026-03-02T09:00:00Z".to_owned();
    value.trim().parse().map(Some).map_err(|_| Error::Value {
        name: NAME.to_owned(),
        value,
        expected,
    })
}

fn process_env() -> impl Iterator<Item = (String, OsString)> {
    std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
}

const BOOLEAN: &str = "expected true or false";

fn boolean(text: &str) -> Option<bool> {
    match &*text.to_lowercase() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn var(env: &BTreeMap<String, OsString>, name: &str) -> Option<String> {
    env.get(name)
        .filter(|value| !value.is_empty())
        .map(|value| value.to_string_lossy().into_owned())
}

struct Sources<'a> {
    repo: &'a Repo,
    env: &'a BTreeMap<String, OsString>,
    shared: SharedConfig,
}

/// A setting's value, with the name that it was found under.
struct Found {
    name: String,
    value: String,
    is_shared: bool,
}

impl Sources<'_> {
    /// Either name may be empty. An empty value in `git config` is how a clone declines what `prose.config` says.
    fn find(&self, key: &str, variable: &str) -> Option<Found> {
        if let Some(value) = var(self.env, variable) {
            return Some(Found {
                name: variable.to_owned(),
                value,
                is_shared: false,
            });
        } else if key.is_empty() {
            return None;
        }
        match self.repo.config(key) {
            Some(value) if value.is_empty() => None,
            Some(value) => Some(Found {
                name: key.to_owned(),
                value,
                is_shared: false,
            }),
            None => {
                let name = format!("{key} in {}", self.shared.path);
                self.shared.get(key).map(|value| Found {
                    name,
                    value,
                    is_shared: true,
                })
            }
        }
    }

    /// The tip of the branch that the user has named as the one to work from, or else `HEAD`.
    fn source_commit(&self) -> Result<Option<Oid>, Error> {
        if let Some(branch) = self.branch("prose.branch", "OPENPROSE_BRANCH")?
            && let Some(tip) = self.repo.resolve(&format!("refs/heads/{branch}"))?
        {
            return Ok(Some(tip));
        }
        Ok(self.repo.resolve("HEAD")?)
    }

    fn branch(&self, key: &str, variable: &str) -> Result<Option<String>, Error> {
        self.read(key, variable, "expected the name of a branch", |name| {
            Some(name.trim_start_matches("refs/heads/").to_owned())
                .filter(|name| git::is_branch_name(name))
        })
    }

    fn caps(&self, warnings: &mut Vec<String>) -> Result<Caps, Error> {
        let renders = self.cap(
            "prose.maxRenders",
            "OPENPROSE_MAX_RENDERS",
            DEFAULT_RENDERS,
            warnings,
        )?;
        let tokens = self.cap(
            "prose.maxTokensPerDay",
            "OPENPROSE_MAX_TOKENS_PER_DAY",
            DEFAULT_TOKENS_PER_DAY,
            warnings,
        )?;
        let usd = self.read(
            "prose.maxCostPerDay",
            "OPENPROSE_MAX_COST_PER_DAY",
            DOLLARS,
            parse_dollars,
        )?;
        Ok(Caps {
            renders,
            per_day: Cap { tokens, usd },
        })
    }

    /// A user's own daily cap in dollars replaces the default in tokens. That of `prose.config` could lift it, so it does not.
    fn default_caps(&self, set: Caps) -> Caps {
        let in_dollars = self.find("prose.maxCostPerDay", "OPENPROSE_MAX_COST_PER_DAY");
        let has_daily_cap =
            set.per_day.tokens.is_some() || in_dollars.is_some_and(|found| !found.is_shared);
        Caps {
            renders: set.renders.is_none().then_some(DEFAULT_RENDERS),
            per_day: Cap {
                tokens: (!has_daily_cap).then_some(DEFAULT_TOKENS_PER_DAY),
                usd: None,
            },
        }
    }

    /// A cap, if one is set. `prose.config` can only lower the default.
    fn cap(
        &self,
        key: &str,
        variable: &str,
        default: u64,
        warnings: &mut Vec<String>,
    ) -> Result<Option<u64>, Error> {
        let cap = self.read(key, variable, COUNT, parse_count)?;
        match self.find(key, variable) {
            Some(Found {
                name,
                is_shared: true,
                ..
            }) if cap > Some(default) => {
                warnings
                    .push(format!("{name} is ignored, since it is above the default of {default}; use `git config`"));
                Ok(None)
            }
            _ => Ok(cap),
        }
    }

    /// A variable outranks `git config`, and at each of the two a command outranks a name.
    fn agent(&self) -> Result<Option<Agent>, Error> {
        let names = [
            ("claude", Some(Agent::Claude)),
            ("codex", Some(Agent::Codex)),
            ("openai", Some(Agent::OpenAi)),
            ("anthropic", Some(Agent::Anthropic)),
            ("none", None),
        ];
        let named = self
            .choice("prose.agent", "OPENPROSE_AGENT", &names)?
            .flatten();
        let key = if var(self.env, "OPENPROSE_AGENT").is_some() {
            ""
        } else {
            "prose.agentCommand"
        };
        Ok(self
            .text(key, "OPENPROSE_AGENT_COMMAND")
            .map(Agent::Command)
            .or(named))
    }

    /// The variable holds several, with `;` between them.
    fn prices(&self) -> Result<Prices, Error> {
        const NAME: &str = "OPENPROSE_PRICE";
        let given = var(self.env, NAME).unwrap_or_default();
        let configured = self
            .repo
            .config_all("prose.price")
            .into_iter()
            .map(|line| ("prose.price", line));
        let all = configured.chain(
            given
                .split_terminator(';')
                .map(|line| (NAME, line.to_owned())),
        );
        let parse = |(name, value): (&str, String)| {
            Price::parse(&value).ok_or(Error::Value {
                name: name.to_owned(),
                value,
                expected: Price::HOW.to_owned(),
            })
        };
        all.map(parse).collect::<Result<_, _>>().map(Prices)
    }

    fn text(&self, key: &str, variable: &str) -> Option<String> {
        self.find(key, variable).map(|found| found.value)
    }

    fn read<T>(
        &self,
        key: &str,
        variable: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let Some(Found { name, value, .. }) = self.find(key, variable) else {
            return Ok(None);
        };
        parse(value.trim()).map(Some).ok_or_else(|| Error::Value {
            name,
            value,
            expected: expected.to_owned(),
        })
    }

    fn choice<T: Clone>(
        &self,
        key: &str,
        variable: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, Error> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        let pick = |value: &str| {
            choices
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(value))
                .map(|(_, choice)| choice.clone())
        };
        self.read(
            key,
            variable,
            &format!("expected one of: {}", names.join(", ")),
            pick,
        )
    }
}
