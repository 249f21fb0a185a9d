//! `--propose`, with stand-ins that replay what the real `gh` and `glab` printed. `.ci/real-forges` records that.

use serde_json::{Value, json};

use crate::room::{Output, Room};
use crate::teams::review::{A, B, first_line, manual};

/// Logs its arguments, keeps what it is sent, and prints the answer that is laid out for its method.
const REPLAY: &str = r#"echo "$*" >> "$HOME/calls"
case $4 in */issues/1|users/5) cat "$HOME/closer"; exit;; esac
[ "$3" = GET ] || cat > "$HOME/sent"
cat "$HOME/$3"
if [ "$3" = GET ] && [ -e "$HOME/next" ]; then mv "$HOME/next" "$HOME/GET"; fi
[ ! -e "$HOME/refusal" ] || { cat "$HOME/refusal" >&2; exit 1; }"#;

struct Team {
    tool: &'static str,
    recorded: Value,
    server: Room,
    person: Room,
    runners: std::cell::Cell<usize>,
}

impl Team {
    fn new(tool: &'static str) -> Self {
        let (recorded, host) = match tool {
            "gh" => (include_str!("../../recorded/gh.json"), "github"),
            _ => (include_str!("../../recorded/glab.json"), "gitlab"),
        };
        let server = manual().clone_to("server", &["--bare"]);
        let url = format!("git@{host}.invalid:team/manual.git");
        server.git(&[
            "config",
            "--global",
            &format!("url.file://{}.insteadOf", server.dir.display()),
            &url,
        ]);
        server.set_env("URL", &url);
        server.tool(tool, REPLAY);
        server.write_home("closer", r#"{"closed_by": {"type": "User"}, "bot": false}"#);
        let person = server.clone_to("person", &[]);
        let team = Self {
            tool,
            recorded: serde_json::from_str(recorded).unwrap(),
            server,
            person,
            runners: 0.into(),
        };
        for (method, call) in [
            ("GET", "none"),
            ("POST", "create"),
            ("PATCH", "edit"),
            ("PUT", "edit"),
        ] {
            team.server
                .write_home(method, team.recorded[call]["stdout"].as_str().unwrap());
        }
        team
    }

    fn push(&self, path: &str, text: &str) {
        self.person.commit_file(path, text);
        self.person.git(&["push", "-q"]);
    }

    fn runner(&self) -> Room {
        self.runners.set(self.runners.get() + 1);
        let runner = self
            .server
            .clone_to(&format!("runner{}", self.runners.get()), &["--depth=1"]);
        runner.sh("git remote set-url origin \"$URL\"").ok();
        runner
    }

    fn propose(&self) -> Output {
        self.server.write_home("calls", "");
        self.runner()
            .prose("reconcile --sync --to bot --propose --json")
    }

    /// The last pass listed the requests, and made these other calls, with the arguments that the real tool took.
    #[track_caller]
    fn assert_wrote(&self, calls: &[&str]) {
        let line = |call: &&str| {
            let args = self.recorded[call]["args"].as_array().unwrap();
            args.iter()
                .map(|arg| arg.as_str().unwrap())
                .collect::<Vec<_>>()
                .join(" ")
        };
        let made = self.server.read_home("calls");
        assert!(made.starts_with(&line(&"none")), "{made}");
        let writes: Vec<_> = made
            .lines()
            .filter(|it| !it.contains("--method GET"))
            .collect();
        assert_eq!(writes, calls.iter().map(line).collect::<Vec<_>>());
    }

    fn body_field(&self) -> &'static str {
        if self.tool == "gh" {
            "body"
        } else {
            "description"
        }
    }

    fn sent(&self) -> Value {
        serde_json::from_str(&self.server.read_home("sent")).unwrap()
    }

    fn body(&self) -> String {
        self.sent()[self.body_field()].as_str().unwrap().to_owned()
    }

    /// The recorded list of this name, cut to its newest request, which has the body that was last sent.
    fn listing(&self, state: &str) -> Value {
        let mut list: Value =
            serde_json::from_str(self.recorded[state]["stdout"].as_str().unwrap()).unwrap();
        list[0][self.body_field()] = self.body().into();
        json!([list[0]])
    }

    fn set_state(&self, state: &str) {
        self.server
            .write_home("GET", &self.listing(state).to_string());
    }

    /// A request is open for a new first page.
    fn proposing(tool: &'static str) -> Self {
        let team = Self::new(tool);
        team.push("en/a.md", "two\n");
        assert!(
            team.propose().ok().ran(&[A]).json()["pull_request"]
                .as_str()
                .unwrap()
                .ends_with("/1")
        );
        team.assert_wrote(&["create"]);
        team.set_state("open");
        team
    }

    fn pages(&self) -> [String; 2] {
        ["bot:fr/a.md", "bot:fr/b.md"].map(|page| first_line(&self.server, page))
    }
}

#[test]
fn a_request_shows_a_translations_doubts_first_and_links_to_its_new_pages() {
    let team = Team::new("gh");
    let job = team.person.node("de").requires("each `en/*.md`");
    let job = job.maintains("The same page in German (`de`).");
    let job = job.runtime("publish", "de/**").runtime("by", "block");
    job.render(r#"echo '{"b1": "90 Tage"}' >"$PROSE_OUT/truth.json""#);
    team.push("en/a.md", "45 days\n");
    team.propose().ok();
    let body = team.body();
    let place = |text: &str| {
        body.find(text)
            .unwrap_or_else(|| panic!("{text} in {body}"))
    };
    assert!(place("de/a.md:1: it lacks the number 45") < place("source: 45 days"));
    assert!(place("source: 45 days") < place("+45 DAYS"));
    place("(https://github.invalid/team/manual/blob/bot/de/a.md): new, 1 block, 1 in doubt\n");
}

#[test]
fn a_request_is_opened_edited_and_closed_only_as_what_waits_changes() {
    for tool in ["gh", "glab"] {
        let team = Team::proposing(tool);
        assert!(
            team.body().contains("-ONE\n") && team.body().contains("+TWO\n"),
            "{}",
            team.body()
        );
        let generated = team.server.git(&["show", "bot:state/.gitattributes"]);
        assert!(generated.contains("\n* linguist-generated"), "{generated}");
        team.push("notes", "unrelated");
        team.propose().ok().ran(&[]);
        team.assert_wrote(&[]);

        team.push("en/b.md", "buzz\n");
        team.propose().ok().ran(&[B]);
        team.assert_wrote(&["edit"]);
        assert!(team.body().contains("+TWO") && team.body().contains("+BUZZ"));

        team.runner().prose("reject tr --sync --to bot").ok();
        assert_eq!(
            team.propose().ok().ran(&[]).json()["pull_request"],
            Value::Null
        );
        team.assert_wrote(&["edit"]);
        assert!(team.sent()["state"] == "closed" || team.sent()["state_event"] == "close");
    }
}

#[test]
fn closing_rejects_what_it_showed_once_and_nothing_later() {
    for tool in ["gh", "glab"] {
        let team = Team::proposing(tool);
        team.set_state("closed");
        team.push("en/b.md", "buzz\n");
        team.runner()
            .prose("reconcile --sync --to bot")
            .ok()
            .ran(&[B]);
        team.server.git(&["branch", "-D", "bot"]);
        team.propose()
            .ok()
            .ran(&[])
            .says("was closed, which rejects tr@en/a.md");
        team.assert_wrote(&["create"]);
        assert_eq!(team.pages(), ["ONE", "BUZZ"]);

        // The forge still lists only the closed one.
        team.push("en/a.md", "three\n");
        team.propose().ok().ran(&[A]);
        team.propose().ok().ran(&[]);
        assert_eq!(team.pages(), ["THREE", "BUZZ"]);
    }
}

#[test]
fn closing_a_request_with_a_subscriber_in_it_buys_and_proposes_nothing() {
    let team = Team::new("gh");
    team.person
        .node("count")
        .requires("`in.json`")
        .render("cat in.json");
    team.person
        .node("echo")
        .requires("the whole truth of `count`")
        .render("input count");
    team.person.commit_file("in.json", r#"{"n": 1}"#);
    team.person.pass(&["count", "echo"]);
    team.push("in.json", r#"{"n": 2}"#);
    team.propose().ok().ran(&["count", "echo"]);
    team.set_state("closed");
    team.propose().ok().ran(&[]);
    team.assert_wrote(&[]);
}

#[test]
fn a_request_that_is_closed_during_the_pass_is_not_opened_again() {
    let team = Team::proposing("gh");
    team.server
        .write_home("next", &team.listing("closed").to_string());
    team.propose().ok().ran(&[]);
    team.assert_wrote(&[]);
    assert_eq!(team.pages(), ["ONE", "BEE"]);
}

#[test]
fn a_merged_request_and_one_from_a_fork_reject_nothing() {
    for tool in ["gh", "glab"] {
        let team = Team::proposing(tool);
        let mut forked = team.listing("closed");
        forked[0]["head"]["repo"]["id"] = 8.into();
        forked[0]["source_project_id"] = 8.into();
        team.server.write_home("GET", &forked.to_string());
        team.server.git(&["branch", "-D", "bot"]);
        team.propose().ok().ran(&[]);
        team.assert_wrote(&["create"]);
        assert_eq!(team.pages(), ["TWO", "BEE"]);

        team.person.sh("git fetch -q && git merge -q --squash origin/bot && git commit -qm Squash && git push -q").ok();
        team.set_state("merged");
        team.propose().ok().ran(&[]);
        team.assert_wrote(&[]);
    }
}

#[test]
fn a_tool_that_refuses_or_is_missing_loses_nothing() {
    for (tool, by_hand) in [
        ("gh", "gh pr create --head bot"),
        ("glab", "glab mr create --source-branch bot"),
    ] {
        let team = Team::new(tool);
        team.server.write_home(
            "refusal",
            team.recorded["refused"]["stderr"].as_str().unwrap(),
        );
        team.propose().ok().says("nothing waits");
        team.push("en/a.md", "two\n");
        team.propose()
            .exits(1)
            .ran(&[A])
            .says("401")
            .says(&format!("{tool} auth status"))
            .says(by_hand);
        assert_eq!(team.pages(), ["TWO", "BEE"]);

        let only_git = r#"mkdir "$HOME/only" && ln -s "$(command -v git)" "$(command -v git-prose)" "$HOME/only"
            PATH=$HOME/only git-prose reconcile --sync --to bot --propose"#;
        team.runner()
            .sh(only_git)
            .exits(3)
            .ran(&[])
            .says("is not installed")
            .says(by_hand);
    }
}

#[test]
fn a_workflow_that_may_not_open_a_request_is_told_the_setting() {
    let team = Team::new("gh");
    team.push("en/a.md", "two\n");
    let refusal =
        "gh: GitHub Actions is not permitted to create or approve pull requests. (HTTP 403)";
    team.server.write_home("refusal", refusal);
    team.propose()
        .exits(1)
        .says("Settings, under Actions, General");
}

#[test]
fn a_remote_that_names_no_forge_says_what_to_set() {
    let team = Team::new("gh");
    team.push("en/a.md", "two\n");
    let line = "reconcile --sync --to bot --propose";
    team.person
        .prose(line)
        .exits(1)
        .ran(&[A])
        .says("names no project");
    let url = "https://code.invalid/team/manual";
    team.person.git(&[
        "config",
        &format!("url.file://{}.insteadOf", team.server.dir.display()),
        url,
    ]);
    team.person.git(&["remote", "set-url", "origin", url]);
    team.person
        .prose(line)
        .exits(1)
        .says("git config prose.forge");
    team.person.git(&["config", "prose.forge", "GitHub"]);
    team.person.prose(line).ok().ran(&[]).says("pull/1");
}

#[test]
fn a_clone_that_is_behind_restores_a_deleted_branch_and_does_not_take_it_for_its_own() {
    const PASS: &str = "reconcile --sync --to bot --propose";
    let team = Team::new("gh");
    let lasting = team
        .server
        .clone_to("lasting", &[])
        .with_env("OPENPROSE_TO", "bot");
    lasting.sh("git remote set-url origin \"$URL\"").ok();
    team.push("en/a.md", "two\n");
    lasting.prose(PASS).ok().ran(&[A]);
    team.person
        .sh("git commit -q --amend -m Reworded && git push -qf")
        .ok();
    team.push("en/b.md", "buzz\n");
    team.propose().ok().ran(&[B]);
    let annotate = "git fetch -q && git switch -q --detach origin/bot && echo note >>fr/b.md && git commit -qam Note";
    team.person
        .sh(&format!("{annotate} && git push -q origin HEAD:bot"))
        .ok();
    team.propose().ok().ran(&[]);
    team.person.git(&["push", "-q", "origin", ":bot"]);
    // At the same instant, this clone would compute the very commit that the runner did.
    team.server.advance("1m");
    for _ in 0..2 {
        lasting.prose(PASS).ok().ran(&[]);
        let page = team.server.git(&["show", "bot:fr/b.md"]);
        assert!(page.starts_with("BUZZ") && page.ends_with("note"), "{page}");
    }
}

#[test]
fn a_request_that_a_robot_closed_is_opened_again() {
    for tool in ["gh", "glab"] {
        let team = Team::proposing(tool);
        let mut closed = team.listing("closed");
        closed[0]["closed_by"] = json!({ "id": 5 });
        team.server.write_home("GET", &closed.to_string());
        let answer = match tool {
            "gh" => json!({ "closed_by": { "type": "Bot" } }),
            _ => json!({ "id": 5, "bot": true }),
        };
        team.server.write_home("closer", &answer.to_string());
        assert!(team.propose().ok().ran(&[]).json()["pull_request"].is_string());
        team.assert_wrote(&["edit"]);
        assert!(team.sent()["state"] == "open" || team.sent()["state_event"] == "reopen");
        assert_eq!(team.pages(), ["TWO", "BEE"]);
    }
}

#[test]
fn opening_a_request_again_takes_its_rejection_back_for_nothing() {
    for tool in ["gh", "glab"] {
        let team = Team::proposing(tool);
        for _ in 0..2 {
            team.set_state("closed");
            team.propose().ok().ran(&[]);
            assert_eq!(team.pages(), ["ONE", "BEE"]);
            team.set_state("open");
            team.propose()
                .ok()
                .ran(&[])
                .says("opened again, which brings back tr@en/a.md");
            assert_eq!(team.pages(), ["TWO", "BEE"]);
        }
        team.person
            .sh("git fetch -q && git prose accept --to bot")
            .ok();
        team.person.assert_quiet();
        team.person.assert_sound();
        assert_eq!(
            team.person.prose("cost --json").json()["total"]["fresh"],
            30
        );
    }
}
