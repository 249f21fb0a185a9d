//! `serve` on loopback, and `trigger --lines`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::room::Room;

const JSON: &str = "Content-Type: application/json";

struct Server {
    child: Child,
    address: String,
}

impl Server {
    fn start(room: &Room, more: &[&str]) -> Self {
        let mut child = room
            .command("git-prose")
            .args(["serve", "--json", "--listen", "127.0.0.1:0"])
            .args(more)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self {
            child,
            address: serde_json::from_str::<serde_json::Value>(&line).unwrap()["listen"]
                .as_str()
                .unwrap()
                .to_owned(),
        }
    }

    fn connect(&self, start: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    }

    /// The status, or 0 if the server has gone.
    fn send(&self, line: &str, headers: &[&str], body: &str) -> u16 {
        let unless_given = |name: &str, value: String| {
            headers
                .iter()
                .all(|header| !header.starts_with(name))
                .then(|| format!("{name}: {value}"))
        };
        let all = headers
            .iter()
            .map(ToString::to_string)
            .chain(unless_given("Host", self.address.clone()))
            .chain(unless_given("Content-Length", body.len().to_string()));
        let request = format!(
            "{line} HTTP/1.1\r\n{}\r\n\r\n{body}",
            all.collect::<Vec<_>>().join("\r\n")
        );
        let ask = || {
            let (mut stream, mut status) = (TcpStream::connect(&self.address)?, [0; 12]);
            stream.write_all(request.as_bytes())?;
            stream.read_exact(&mut status).map(|()| status)
        };
        ask().map_or(0, |status| {
            str::from_utf8(&status[9..]).unwrap().parse().unwrap()
        })
    }

    fn post(&self, id: &str, body: &str) -> u16 {
        self.send(
            "POST /hooks/in?x=1",
            &[JSON, &format!("X-GitHub-Delivery: {id}")],
            body,
        )
    }

    fn end(mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn inbox() -> Room {
    let room = Room::new();
    room.node("inbox")
        .gateway()
        .section("Receives", "- `POST /hooks/in`: news")
        .render(r#"stall; printf '{"events": %s}' "$(cat "$PROSE_EVENTS")""#);
    room.commit();
    room
}

fn events(room: &Room) -> Vec<serde_json::Value> {
    room.sh("cd state/world-model/inbox; cat events/* events.jsonl")
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn a_delivery_is_answered_before_its_render_and_once_is_enough() {
    let room = inbox();
    room.arm_stall();
    let server = Server::start(&room, &[]);
    assert_eq!(
        [
            server.send("GET /healthz", &[], ""),
            server.post("a", "1"),
            server.post("a", "2")
        ],
        [200, 202, 202]
    );
    room.wait_until("the render", || room.home("stalled-inbox").exists());
    assert_eq!(server.post("b", "3"), 202);
    room.release();
    room.wait_until("both renders", || {
        room.statuses("inbox").matches("rendered").count() == 2
    });
    assert_eq!(server.post("c", "4"), 202);
    server.end();
    assert_eq!(
        events(&room)
            .iter()
            .map(|event| (event["id"].clone(), event["payload"].clone()))
            .collect::<Vec<_>>(),
        [("a", 1), ("b", 3), ("c", 4)].map(|(id, n)| (json!(id), json!(n)))
    );
    room.assert_sound();
}

#[test]
fn new_contracts_and_clocks_take_effect_by_themselves() {
    let room = inbox();
    room.pass(&[]);
    let server = Server::start(&room.with_env("OPENPROSE_NOW", ""), &[]);
    room.node("tick")
        .gateway()
        .section("Receives", "- PUT /new")
        .continuity("self-driven: every 1s")
        .render("echo {}");
    room.commit();
    assert_eq!(server.send("PUT /new", &[JSON], "{}"), 202);
    room.wait_until("three ticks", || room.chain("tick").len() >= 3);
    server.end();
}

#[test]
fn with_sync_it_follows_the_remote_and_pushes() {
    let remote = inbox().clone_to("remote", &["--bare"]);
    let (runner, author) = (
        remote.clone_to("runner", &[]),
        remote.clone_to("author", &[]),
    );
    let server = Server::start(&runner, &["--sync", "--interval", "1s"]);
    assert_eq!(server.post("a", "1"), 202);
    remote.wait_until("the push", || !remote.chain("inbox").is_empty());
    author.git(&["pull", "-q"]);
    author.node("new").render("echo {}");
    author.commit();
    author.git(&["push", "-q"]);
    remote.wait_until("the new node", || !remote.chain("new").is_empty());
    server.end();
}

#[test]
fn what_is_refused_leaves_nothing_in_git() {
    let room = inbox();
    room.pass(&[]);
    let repository = || room.sh("git for-each-ref; git count-objects -v").stdout;
    let (before, server) = (repository(), Server::start(&room, &[]));
    let stalled = [
        "POST /hooks/in HT",
        "POST /hooks/in HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n1",
    ]
    .map(|start| server.connect(start));
    for (line, headers, body, status) in [
        ("POST /other", &[JSON][..], "1", 404),
        (
            "GET /state/world-model/inbox/published/truth.json",
            &[],
            "",
            404,
        ),
        ("GET /hooks/in", &[], "", 405),
        (
            "POST /hooks/in",
            &[JSON, "Content-Length: 8388609"],
            "",
            413,
        ),
        ("POST /hooks/in", &[JSON], "{", 400),
        ("POST /hooks/in", &["Content-Type: image/png"], "1", 415),
        ("POST /hooks/in", &[JSON, "Origin: null"], "1", 403),
        ("POST /hooks/in", &[JSON, "Host: rebound.test:80"], "1", 403),
        ("POST /hooks/in", &["Content-Type: text/plain"], "1", 403),
    ] {
        assert_eq!(
            server.send(line, headers, body),
            status,
            "{line} {headers:?}"
        );
    }
    for mut stream in stalled {
        let mut said = String::new();
        stream.read_to_string(&mut said).unwrap();
        assert!(said.is_empty() || said.contains(" 408 "), "{said}");
    }
    server.end();
    assert_eq!(repository(), before);
    room.prose("serve --listen 0.0.0.0:0")
        .exits(2)
        .says("OPENPROSE_WEBHOOK_SECRET");
}

#[test]
fn with_a_secret_a_body_must_be_signed() {
    let secret = format!("whsec_{}", STANDARD.encode("a key"));
    let room = inbox().with_env("OPENPROSE_WEBHOOK_SECRET", &secret);
    let server = Server::start(&room, &[]);
    let tag = |key: &str, message: &str| {
        hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()),
            message.as_bytes(),
        )
        .as_ref()
        .to_vec()
    };
    let hub = |kind: &str, signed: &str, body: &str| {
        let hex: String = tag(&secret, signed)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        server.send(
            "POST /hooks/in",
            &[
                kind,
                "Host: example.com",
                &format!("X-Hub-Signature-256: sha256={hex}"),
            ],
            body,
        )
    };
    let standard = |age: i64| {
        let time = crate::room::START
            .parse::<jiff::Timestamp>()
            .unwrap()
            .as_second()
            - age;
        let signature = format!(
            "webhook-signature: v1,AAAA v1,{}",
            STANDARD.encode(tag("a key", &format!("m.{time}.3")))
        );
        server.send(
            "POST /hooks/in",
            &[
                JSON,
                "webhook-id: m",
                &format!("webhook-timestamp: {time}"),
                &signature,
            ],
            "3",
        )
    };
    let form = "Content-Type: application/x-www-form-urlencoded";
    assert_eq!(
        [
            server.post("a", "1"),
            hub(JSON, "1", "2"),
            standard(301),
            hub(JSON, "1", "1"),
            hub(form, "payload=%5B2%5D", "payload=%5B2%5D"),
            standard(10)
        ],
        [401, 401, 401, 202, 202, 202]
    );
    server.end();
    assert_eq!(
        events(&room)
            .iter()
            .map(|event| event["payload"].to_string())
            .collect::<String>(),
        "1[2]3"
    );
}

#[test]
fn a_kill_loses_nothing_that_was_acknowledged() {
    let room = inbox();
    let (server, acknowledged) = (Server::start(&room, &[]), std::sync::Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        let (server, acknowledged) = (&server, &acknowledged);
        for sender in 0..4 {
            scope.spawn(move || {
                (0..)
                    .map(|n| format!("{sender}-{n}"))
                    .take_while(|id| server.post(id, "{}") == 202)
                    .for_each(|id| acknowledged.lock().unwrap().push(id))
            });
        }
        room.wait_until("a render under load", || !room.chain("inbox").is_empty());
        kill_process(Pid::from_child(&server.child), Signal::KILL).unwrap();
    });
    drop(server);
    room.prose("reconcile --wait").ok();
    room.assert_sound();
    let stored: Vec<_> = events(&room)
        .iter()
        .map(|event| event["id"].as_str().unwrap().to_owned())
        .collect();
    assert!(
        acknowledged
            .lock()
            .unwrap()
            .iter()
            .all(|id| stored.iter().filter(|it| *it == id).count() == 1)
    );
}

#[test]
fn events_wait_out_a_detached_head() {
    let room = inbox();
    room.pass(&[]);
    let server = Server::start(&room, &[]);
    room.git(&["switch", "-q", "--detach"]);
    assert_eq!(server.post("a", "1"), 202);
    room.git(&["switch", "-q", "main"]);
    room.wait_until("the render", || !room.chain("inbox").is_empty());
    server.end();
}

#[test]
fn it_stays_with_the_branch_that_it_began_on() {
    let room = inbox();
    room.pass(&[]);
    let server = Server::start(&room, &[]);
    room.sh("git switch -qc other; git rm -q src/inbox.prose.md; git commit -qm Less")
        .ok();
    assert_eq!(
        [
            server.send("POST /none", &[JSON], "1"),
            server.post("a", "1")
        ],
        [404, 202]
    );
    room.sh("git switch -q main; git branch -qD other").ok();
    room.wait_until("the render", || !room.chain("inbox").is_empty());
    server.end();
}

#[test]
fn an_event_that_a_reset_takes_back_at_once_is_put_back() {
    let room = inbox();
    room.pass(&[]);
    room.git(&["tag", "before"]);
    room.arm_stall();
    let server = Server::start(&room, &[]);
    assert_eq!(server.post("a", "1"), 202);
    room.wait_until("the render", || room.home("stalled-inbox").exists());
    room.git(&["reset", "-q", "--hard", "before"]);
    room.release();
    room.wait_until("its receipt", || !room.chain("inbox").is_empty());
    server.end();
    assert_eq!(events(&room).len(), 1);
    room.assert_sound();
}

#[test]
fn each_line_is_an_event_and_a_bad_one_is_named() {
    let room = inbox();
    room.write_home(
        "lines",
        "\u{feff}{\"id\": 1}\r\n\n{\"id\": 1, \"again\": true}\nnot JSON\n{}\n{\"id\": \"b\"}",
    );
    room.sh("git prose trigger inbox --lines --id-field id <~/lines")
        .exits(2)
        .says("line 4 is not JSON")
        .says("line 5 has no `id`")
        .ran(&["inbox"]);
    assert_eq!(room.last_receipt("inbox")["consumed"], json!(["1", "b"]));
    room.sh("seq 3000 | git prose trigger inbox --lines --queue")
        .ok()
        .ran(&[]);
    assert_eq!(events(&room).len(), 3002);
    assert_eq!(
        room.sh("echo 7 | git prose trigger inbox --lines --json")
            .ok()
            .row("inbox")["outcome"],
        "rendered"
    );
    room.assert_sound();
}
