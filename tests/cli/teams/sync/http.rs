//! Syncing over smart HTTP, with `git http-backend` behind a port on loopback.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::json;

use super::server;
use crate::room::Room;

/// Decides from a request's target and its `Authorization` whether to turn it away, and with what status.
type Guard = fn(&str, &str) -> Option<&'static str>;

/// Serves the repositories in a directory until the tests end, and returns its URL.
fn serve(server: &Room, guard: Guard) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let mut backend = server.command("git");
    backend
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", &server.dir)
        .env("GIT_HTTP_EXPORT_ALL", "1");
    std::thread::spawn(move || {
        listener
            .incoming()
            .for_each(|stream| answer(&stream.unwrap(), &mut backend, guard))
    });
    url
}

/// One request through CGI. git sends a body under a megabyte with its length, and ours all are.
fn answer(mut stream: &TcpStream, backend: &mut Command, guard: Guard) {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();
    let header = |name: &str| {
        head.iter()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or_default()
    };
    let [method, target, _] = head[0].split(' ').collect::<Vec<_>>()[..] else {
        panic!("{head:?}")
    };
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut body = tempfile::tempfile().unwrap();
    std::io::copy(
        &mut reader.take(header("Content-Length").parse().unwrap_or(0)),
        &mut body,
    )
    .unwrap();
    body.rewind().unwrap();
    if let Some(status) = guard(target, header("Authorization")) {
        return write!(
            stream,
            "HTTP/1.0 {status}\r\nWWW-Authenticate: Basic realm=\"git\"\r\n\r\n"
        )
        .unwrap();
    }
    backend.envs([
        ("REQUEST_METHOD", method),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
    ]);
    backend
        .env("CONTENT_TYPE", header("Content-Type"))
        .env("HTTP_CONTENT_ENCODING", header("Content-Encoding"));
    let reply = backend
        .env("GIT_PROTOCOL", header("Git-Protocol"))
        .stdin(body)
        .output()
        .unwrap()
        .stdout;
    let mut reply_head = reply
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty());
    let status = reply_head.find_map(|line| line.strip_prefix("Status: ").map(str::to_owned));
    write!(
        stream,
        "HTTP/1.0 {}\r\n",
        status.as_deref().unwrap_or("200 OK")
    )
    .unwrap();
    stream.write_all(&reply).unwrap();
}

#[test]
fn a_runner_pays_only_once_it_may_push() {
    for flags in ["--sync", "--sync --claim"] {
        let server = server();
        server.git(&[
            "clone",
            "-q",
            "--depth=1",
            &serve(&server, |_, _| None),
            "../runner",
        ]);
        let runner = server.beside("runner");
        runner
            .prose(&format!("reconcile {flags}"))
            .exits(1)
            .ran(&[])
            .says("403");
        server.git(&["config", "http.receivepack", "true"]);
        let sync = runner.start_stalled(&format!("trigger inbox --data 1 {flags}"), "paid");
        super::push_file(&server, "notes", "theirs");
        runner.release();
        sync.wait().ok().ran(&["paid", "free", "inbox"]);
        assert_eq!(
            (server.truth("free"), runner.head()),
            (json!({"n": 2}), server.head())
        );
        server.assert_sound();
    }
}

/// As GitLab does: the job's token may only read.
fn gitlab(target: &str, authorization: &str) -> Option<&'static str> {
    match authorization {
        // git-prose:push
        "Basic Z2l0LXByb3NlOnB1c2g=" => None,
        // gitlab-ci-token:job
        "Basic Z2l0bGFiLWNpLXRva2VuOmpvYg==" => {
            target.contains("receive-pack").then_some("403 Forbidden")
        }
        _ => Some("401 Unauthorized"),
    }
}

#[test]
fn the_gitlab_template_pushes_past_the_runners_own_credentials() {
    let (_, script) = include_str!("../../../../examples/ci/gitlab.yml")
        .split_once("  script:\n")
        .unwrap();
    let lines: Vec<_> = script
        .lines()
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("    - "))
        .collect();
    for uses_helper in [false, true] {
        let server = server();
        server.git(&["config", "http.receivepack", "true"]);
        let host = serve(&server.beside(""), gitlab);
        let job = server.clone_to("job", &["--depth=1"]);
        job.git(&["checkout", "-q", "--detach"]);
        job.git(&["branch", "-D", "main"]);
        job.git(&["remote", "set-url", "origin", &format!("{host}server.git")]);
        job.sh("ln -s server ../server.git && ln -s . ../team").ok();
        // A runner supplies the job's token in one of two ways, depending on `FF_GIT_URLS_WITHOUT_TOKENS`.
        if uses_helper {
            job.git(&[
                "config",
                &format!("credential.{host}.username"),
                "gitlab-ci-token",
            ]);
            job.git(&[
                "config",
                &format!("credential.{host}.helper"),
                "!f() { echo password=job; }; f",
            ]);
        } else {
            job.git(&[
                "config",
                &format!(
                    "url.{}.insteadOf",
                    host.replace("://", "://gitlab-ci-token:job@")
                ),
                &host,
            ]);
        }
        job.git(&["fetch", "-q"]);
        job.try_git(&["push", "origin", "HEAD:refs/heads/other"])
            .says("403");
        job.tool("cargo", ":");
        let opens =
            r#"echo "$GITLAB_TOKEN $*" > "$HOME/call"; echo '{"iid": 1, "state": "opened"}'"#;
        job.tool(
            "glab",
            &format!(r#"if [ "$3" = GET ]; then echo []; else {opens}; fi"#),
        );
        let head = server.head();
        job.set_env("CI_PROJECT_URL", &format!("{host}team/server"));
        job.set_env("CI_DEFAULT_BRANCH", "main");
        job.set_env("GIT_PROSE_SOURCE", "unused");
        job.set_env("PROSE_PUSH_TOKEN", "push");
        job.sh(&format!("set -e\n{}", lines.join("\n")))
            .ok()
            .ran(&["paid", "free"]);
        assert!(
            job.read_home("call")
                .starts_with("push api --method POST projects/team%2Fserver/merge_requests")
        );
        assert_eq!(server.head(), head);
        server.git(&["branch", "-M", "prose", "main"]);
        assert_eq!(server.truth("free"), json!({"n": 2}));
    }
}
