//! `prose.notify` and `-q`: each piece of news is told once.

use crate::commands::web::{HTML, Site};
use crate::room::Room;

/// Fails while `~/down` exists.
const NOTIFY: &str = r#"test ! -e "$HOME/down" && cat >>"$HOME/told""#;

fn costs(site: &Site, price: u32) {
    let page = format!("<h1>Plans</h1><p>Jam is free.<p>Tea costs {price}.");
    site.answer(HTML, page);
}

fn watching(site: &Site) -> Room {
    costs(site, 3);
    let room = Room::new();
    room.node("tea")
        .continuity("self-driven: hourly")
        .runtime("fetch", &site.url)
        .by_agent();
    room.commit();
    room.write_home("told", "");
    room
}

fn listening(room: Room) -> Room {
    room.with_env("OPENPROSE_NOTIFY", NOTIFY)
}

/// What was told since this was last asked.
fn told(room: &Room) -> String {
    let told = room.read_home("told");
    room.write_home("told", "");
    told
}

fn prices(told: &str) -> Vec<&str> {
    let lines = told.lines().filter(|line| line.contains("costs"));
    lines.map(str::trim).collect()
}

fn later(room: &Room, command: &str) -> crate::room::Output {
    room.advance("1h");
    room.prose(command)
}

#[test]
fn a_change_is_told_once_and_waits_for_a_command_that_fails() {
    let site = Site::new();
    let room = listening(watching(&site));
    room.git(&["config", "prose.to", "prose"]);
    room.pass(&[]);
    assert_eq!(told(&room), "");
    costs(&site, 4);
    later(&room, "reconcile").ok();
    let headline = format!("tea changed at 2026-03-02T10:00:00Z: {}", site.url);
    let lines = "  # Plans\n  - Tea costs 3.\n  + Tea costs 4.\n";
    assert_eq!(told(&room), format!("{headline}\n{lines}"));

    room.prose("reject tea").ok();
    room.pass(&[]);
    later(&room, "reconcile").ok();
    assert_eq!(told(&room), "");

    room.write_home("down", "");
    for price in [5, 4] {
        costs(&site, price);
        later(&room, "reconcile").exits(1).says("the news is kept");
    }
    room.sh("rm ~/down && rm -r .git/prose").ok();
    room.pass(&[]);
    room.pass(&[]);
    assert_eq!(
        prices(&told(&room)).join(" "),
        "- Tea costs 4. + Tea costs 5. - Tea costs 5. + Tea costs 4."
    );
    room.assert_sound();
}

#[test]
fn runners_share_what_was_told_whichever_of_them_looked() {
    let site = Site::new();
    let server = watching(&site).clone_to("server", &["--bare"]);
    let one = listening(server.clone_to("one", &[]));
    let silent = server.clone_to("silent", &[]);
    let fresh = |name: &str| listening(server.clone_to(name, &["--depth=1"]));
    one.prose("reconcile --sync").ok();
    for price in [4, 5] {
        costs(&site, price);
        later(&silent, "reconcile --sync -q").ok();
    }
    one.write_home("down", "");
    one.prose("reconcile --sync").exits(1);
    one.sh("rm ~/down").ok();
    let two = fresh("two");
    two.prose("reconcile --sync --claim").ok();
    one.prose("reconcile --sync").ok();
    assert_eq!(prices(&told(&one)).len(), 4);

    costs(&site, 6);
    one.advance("1h");
    let racing = [&one, &two].map(|clone| clone.start("reconcile --sync"));
    for pass in racing {
        pass.wait().ok();
    }
    fresh("three").prose("reconcile --sync").ok();
    assert_eq!(prices(&told(&one)), ["- Tea costs 5.", "+ Tea costs 6."]);
    assert_eq!(server.git(&["for-each-ref", "refs/prose/claim"]), "");
}

#[test]
fn where_the_server_takes_only_branches_each_runner_tells_of_its_own_look() {
    let site = Site::new();
    let server = watching(&site).clone_to("server", &["--bare"]);
    server.git(&["config", "receive.hideRefs", "refs/prose"]);
    let clones = ["one", "two"].map(|name| listening(server.clone_to(name, &[])));
    for price in [3, 4] {
        costs(&site, price);
        server.advance("1h");
        for clone in &clones {
            clone.prose("reconcile --sync").ok();
        }
    }
    assert_eq!(prices(&told(&server)), ["- Tea costs 3.", "+ Tea costs 4."]);
}

#[test]
fn a_quiet_pass_prints_news_and_a_failure_only_when_it_begins() {
    let site = Site::new();
    let room = watching(&site);
    let said = |exit| {
        let output = later(&room, "reconcile -q").exits(exit);
        output.stdout + &output.stderr
    };
    assert_eq!(said(0), "");
    site.answer("404 Not Found", "");
    assert!(said(1).contains("error: tea failed"));
    assert_eq!(said(1), "");
    assert_eq!(room.prose("reconcile -q").exits(1).stderr, "");
    room.prose("reconcile").exits(1).says("404");
    costs(&site, 4);
    let news = said(0);
    assert!(news.starts_with("tea works again\n\ntea changed"), "{news}");
    assert_eq!(said(0), "");
}

#[test]
fn a_failure_its_end_and_a_digest_are_news() {
    let site = Site::new();
    let room = listening(watching(&site));
    room.node("digest")
        .requires("the whole truth of `tea`")
        .runtime("publish", "digest.md")
        .render(r#"test ! -e ~/broken; echo "Seen at $PROSE_NOW" >>digest.md; echo {}"#);
    room.commit();
    room.pass(&["digest"]);
    assert!(told(&room).starts_with("digest wrote digest.md\n  Seen at"));
    room.write_home("broken", "");
    costs(&site, 4);
    later(&room, "reconcile").exits(1);
    later(&room, "reconcile").exits(1);
    assert_eq!(told(&room).matches("digest failed").count(), 1);
    room.sh("rm ~/broken").ok();
    later(&room, "reconcile").ok();
    assert_eq!(
        told(&room),
        "digest works again\n\ndigest wrote digest.md\n  Seen at 2026-03-02T12:00:00Z\n"
    );
}

#[test]
fn text_from_a_page_stays_text_and_no_committed_file_names_the_command() {
    let site = Site::new();
    let room = watching(&site);
    room.write("prose.config", "[prose]\nnotify = touch ~/ran\n");
    room.commit_file(".env", "OPENPROSE_NOTIFY='touch ~/ran'\n");
    room.pass(&[]);
    costs(&site, 4);
    later(&room, "reconcile").ok();

    room.git(&["config", "prose.notify", NOTIFY]);
    let page = "~! touch ~/ran\n.\n$(touch ~/ran) `touch ~/ran`\n\x1b[2J\rTo: x\n@everyone <!here>";
    site.answer(HTML, format!("<pre>{}</pre>", page.replace('<', "&lt;")));
    later(&room, "reconcile").ok();
    let told = told(&room);
    assert!(told.contains("+ $(touch ~/ran) `touch ~/ran`\n"), "{told}");
    assert!(told.lines().skip(1).all(|line| line.starts_with("  ")));
    for live in ["\x1b", "\r", "@everyone", "<!here"] {
        assert!(!told.contains(live), "{told}");
    }
    assert!(!room.home("ran").exists());
}

#[test]
fn the_shared_record_holds_nothing_from_a_commit_that_was_not_pushed() {
    for is_down in [false, true] {
        let site = Site::new();
        let room = watching(&site);
        room.node("digest")
            .requires("the whole truth of `tea`")
            .requires("`title.txt`")
            .runtime("publish", "digest.md")
            .render("cat title.txt >digest.md; echo {}");
        room.commit_file("title.txt", "Prices\n");
        let server = room.clone_to("server", &["--bare"]);
        let one = listening(server.clone_to("one", &[]));
        one.prose("reconcile --sync").ok();
        if is_down {
            one.write_home("down", "");
        }
        one.commit_file("title.txt", "We buy Acme\n");
        later(&one, "reconcile").exits(is_down.into());
        one.git(&["reset", "-q", "--hard", "@{upstream}"]);
        one.prose("reconcile --sync --now 2026-03-02T09:30:00Z")
            .exits(is_down.into());
        assert!(!server.git(&["log", "--all", "-p"]).contains("Acme"));
        one.sh("rm -f ~/down").ok();
        one.prose("reconcile --sync").ok();
        assert_eq!(told(&one).matches("Acme").count(), 1);
    }
}

#[test]
fn text_that_is_served_under_a_type_of_its_own_is_watched() {
    for media in ["x-ndjson", "yaml", "csv", "x-sh"] {
        let site = Site::new();
        let room = listening(watching(&site));
        for text in ["{\"costs\": 3}", "{\"costs\": 3}\n{\"costs\": 4}"] {
            site.answer(&format!("200 OK\nContent-Type: application/{media}"), text);
            later(&room, "reconcile").ok();
        }
        assert_eq!(prices(&told(&room)), ["+ {\"costs\": 4}"]);
    }
}
