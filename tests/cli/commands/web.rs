//! `fetch`, against servers on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::room::Room;

/// Gives the same reply to every request, until it is given another.
pub struct Site {
    pub url: String,
    reply: Arc<Mutex<Vec<u8>>>,
    /// In lower case.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/page", listener.local_addr().unwrap());
        let site = Self {
            url,
            reply: Arc::default(),
            requests: Arc::default(),
        };
        let (reply, requests) = (site.reply.clone(), site.requests.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty());
                requests
                    .lock()
                    .unwrap()
                    .push(lines.collect::<Vec<_>>().join("\n").to_lowercase());
                let reply = reply.lock().unwrap().clone();
                let _ = stream.write_all(&reply);
                while reply.ends_with(b"ENDLESS") && stream.write_all(&[b'x'; 1 << 16]).is_ok() {}
                if reply.ends_with(b"SLOW") {
                    let _ = std::io::copy(&mut stream, &mut std::io::sink());
                }
            }
        });
        site
    }

    pub fn answer(&self, head: &str, body: impl AsRef<[u8]>) {
        let head = format!(
            "HTTP/1.1 {}\r\nConnection: close\r\n\r\n",
            head.replace('\n', "\r\n")
        );
        *self.reply.lock().unwrap() = [head.as_bytes(), body.as_ref()].concat();
    }

    fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

pub const HTML: &str = "200 OK\nContent-Type: text/html";
const RSS: &str = "200 OK\nContent-Type: application/rss+xml";

fn watching(site: &Site, more: &str) -> Room {
    let room = Room::new();
    let runtime = format!("- `fetch`: `{}`\n{more}", site.url);
    room.node("site")
        .continuity("self-driven: hourly")
        .section("Runtime", &runtime)
        .by_agent();
    room.commit();
    room
}

fn poll(room: &Room) -> serde_json::Value {
    room.advance("1h");
    room.prose("reconcile").ok();
    room.truth("site")
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

#[test]
fn a_page_becomes_markdown_and_only_its_changes_are_recorded() {
    let site = Site::new();
    let page = |noise: u32| {
        format!(
            "<title>{noise}</title><header>{noise}</header><nav>{noise}</nav><script>{noise}</script><h1>Plans</h1>\
             <p id=a{noise}>Tea is <b>hot </b>&amp; <a href=/{noise}>cheap</a>.<ul><li>one<ul><li>two</ul></ul>\
             <table><tr><th>a<th>b<tr><td>1<td>2</table><pre>x\n  y</pre><footer>{noise}</footer>"
        )
    };
    site.answer(HTML, page(1));
    let room = watching(&site, "");
    let text = "# Plans\n\nTea is **hot** & cheap.\n\n- one\n  - two\n\n| a | b |\n| --- | --- |\n| 1 | 2 |\n\n```\nx\n  y\n```";
    assert_eq!(poll(&room), json!({"url": site.url, "text": text}));
    let head = room.head();
    site.answer(HTML, page(2));
    poll(&room);
    assert_eq!((room.head(), site.requests().len()), (head, 2));
    room.assert_sound();
}

#[test]
fn a_request_is_conditional_until_the_contract_changes() {
    let site = Site::new();
    site.answer(&format!("{HTML}\nETag: \"v1\""), "<p>a<p>b");
    let room = watching(&site, "- `select`: `body > p:nth-child(2)`");
    poll(&room);
    site.answer("304 Not Modified", "");
    assert_eq!(poll(&room)["text"], "b");
    assert!(site.requests()[1].contains("if-none-match: \"v1\""));
    site.answer(HTML, "<p>a<p>b");
    room.replace("src/site.prose.md", "(2)", "(1)");
    room.commit();
    assert_eq!(poll(&room)["text"], "a");
    assert!(!site.requests()[0].contains("if-none-match"));
}

#[test]
fn gzip_and_character_sets_are_read() {
    let site = Site::new();
    let room = watching(&site, "");
    for (head, body, text) in [
        ("\nContent-Encoding: gzip", gzip("<p>thé".as_bytes()), "thé"),
        ("; charset=ISO-8859-1", b"<p>caf\xe9".to_vec(), "café"),
        ("", b"<meta charset='shift_jis'><p>\x92\x83".to_vec(), "茶"),
        ("", b"\xff\xfe<\0p\0>\0a\0".to_vec(), "a"),
        ("; charset=UTF-16BE", b"\0<\0p\0>\0b".to_vec(), "b"),
        ("", b"<p>th\xc3\xa9 \xff".to_vec(), "thé \u{fffd}"),
    ] {
        site.answer(&format!("{HTML}{head}"), body);
        assert_eq!(poll(&room)["text"], text);
    }
}

#[test]
fn each_failure_names_its_cause_and_leaves_the_last_truth() {
    let site = Site::new();
    site.answer(HTML, "<p>good");
    let room = watching(&site, "- `select`: `p`");
    poll(&room);
    let fails = |head: &str, body: &[u8], code: &str, words: &str| {
        site.answer(head, body);
        room.advance("1h");
        room.prose("reconcile").exits(1).says(words);
        assert_eq!(room.last_receipt("site")["reason"]["code"], code);
        assert_eq!(room.truth("site")["text"], "good");
    };
    fails("404 Not Found", b"<p>gone", "fetch_status", "404");
    fails(HTML, b"<div>other</div>", "fetch_select", "matches nothing");
    fails(
        "302 Found\nLocation: /again",
        b"",
        "fetch_failed",
        "redirects more than",
    );
    fails(
        &format!("{HTML}\nContent-Length: 99"),
        b"<p>cut",
        "fetch_failed",
        "cannot be read",
    );
    fails(
        HTML,
        &gzip(b"<p>some words")[..14],
        "fetch_unreadable",
        "gzip",
    );
    fails(
        "200 OK\nContent-Type: application/json",
        b"{\"a\":",
        "fetch_unreadable",
        "JSON",
    );
    fails(HTML, b"ENDLESS", "limit", "16 MiB");
    room.replace(
        "src/site.prose.md",
        "- `select`",
        "- `timeout`: 1s\n- `select`",
    );
    room.commit();
    fails(HTML, b"<p>SLOW", "timeout", "longer than 1s");
}

#[test]
fn retry_after_puts_off_the_next_try() {
    let site = Site::new();
    site.answer("429 Too Many Requests\nRetry-After: 9000", "");
    let room = watching(&site, "");
    for _ in 0..3 {
        room.prose("reconcile").exits(1).says("429");
        room.advance("1h");
    }
    assert_eq!(site.requests().len(), 1);
    site.answer(HTML, "<p>back");
    assert_eq!(poll(&room)["text"], "back");
}

#[test]
fn a_header_stays_with_its_host_and_out_of_the_state() {
    let (site, other) = (Site::new(), Site::new());
    site.answer(&format!("301 Moved\nLocation: {}", other.url), "");
    other.answer(
        "200 OK\nContent-Type: application/json",
        r#"{"a": [{"n": 1}]}"#,
    );
    let more = "- `select`: `$.a[*].n`\n- `header`: `Authorization: Bearer $LOGIN`\n\n### Environment\n\n- `LOGIN`";
    let room = watching(&site, more);
    room.set_env("LOGIN", "open-sesame");
    assert_eq!(poll(&room), json!({"url": site.url, "data": [1]}));
    assert!(site.requests()[0].contains("authorization: bearer open-sesame"));
    assert!(!other.requests()[0].contains("sesame"));
    site.answer("200 OK", r#"{"a": [{"n": "open-sesame"}]}"#);
    room.advance("1h");
    room.prose("reconcile").exits(1).says("LOGIN");
    assert!(!room.git(&["log", "-p"]).contains("sesame"));
}

#[test]
fn each_item_of_an_untidy_feed_is_read_once() {
    let site = Site::new();
    let feed = |ids: &[u32]| {
        let item =
            |id| format!("<item><guid>n{id}</guid><title>Q&A&nbsp;{id} &lt;3</title></item>");
        format!(
            "\n<?xml version='1.0'?><rss><channel>{}</channel></rss>",
            ids.iter().map(item).collect::<String>()
        )
    };
    let room = watching(&site, "\n### Facets\n\n#### item:<id>\n\nA post.");
    room.node("read")
        .requires("the `item:<id>` facet of `site`")
        .render("echo {}");
    room.commit();
    for (ids, new) in [
        (&[1, 2][..], &["read@n1", "read@n2"][..]),
        (&[3, 2], &["read@n3"]),
        (&[2, 1, 3], &[]),
    ] {
        site.answer(RSS, feed(ids));
        room.pass(new);
        room.advance("1h");
    }
    let truth = room.truth("site");
    assert_eq!(truth["item"]["n1"]["title"], "Q&A\u{a0}1 <3");
    for (head, body) in [
        (RSS, feed(&[4]).replace("</channel></rss>", "")),
        (HTML, "<p>Back soon".to_owned()),
    ] {
        site.answer(head, body);
        room.prose("reconcile").exits(1).says(if head == RSS {
            "the feed cannot be read"
        } else {
            "unlike the last one"
        });
        assert_eq!(room.truth("site"), truth);
        room.advance("1h");
    }
}

#[test]
fn each_kind_of_feed_gives_items_and_an_unknown_one_is_not_taken_for_empty() {
    let site = Site::new();
    let room = watching(&site, "");
    let atom = |space: &str, id: &str| {
        format!("<feed xmlns='{space}'><entry><id>{id}</id><title>T</title></entry></feed>")
    };
    let linked = "<item><link>http://example.com/c</link><title>T</title></item>";
    for (body, id) in [
        (
            atom("http://www.w3.org/2005/Atom", "a")
                .replace("<title>", r#"<content type="text/plain" src="a"/><title>"#),
            "a",
        ),
        (atom("http://purl.org/atom/ns#", "b").replace("<title>", "<title type=\"text/plain\">"), "b"),
        (format!("<rss version='0.93' xmlns='urn:x'><channel>{linked}</channel></rss>"), "http://example.com/c"),
        (
            r#"{"version": "https://jsonfeed.org/version/1.1", "title": "", "items": [{"id": "d", "title": "T"}]}"#
                .into(),
            "d",
        ),
        (r#"{"version": "https://jsonfeed.org/version/1", "items": [{"id": 5, "title": "T"}, {}]}"#.into(), "5"),
    ] {
        site.answer("200 OK", body);
        assert_eq!(poll(&room)["item"][id]["title"], "T", "{id}");
    }
    site.answer("200 OK", atom("urn:other", "e"));
    room.advance("1h");
    room.prose("reconcile").exits(1).says("namespace");
}

#[test]
fn a_test_takes_the_reply_from_a_fixture_or_a_recording() {
    let site = Site::new();
    site.answer(HTML, "<p>live");
    let room = watching(&site, "");
    let case = |fixtures: &str, text: &str| {
        let front = "---\nname: t\nkind: test\nsubject: site\n---";
        room.write(
            "tests/t.prose.md",
            format!("{front}\n\n{fixtures}\n\n### Expects\n\n- `truth.text == '{text}'`\n"),
        );
    };
    case("### Fixtures\n\n- `site`: `<p>given</p>`", "given");
    room.prose("test --update").ok();
    case("", "live");
    room.prose("test").exits(1).says("no recording");
    assert!(site.requests().is_empty());
    room.prose("test --update").ok();
    room.prose("test").ok();
    assert_eq!(site.requests().len(), 1);
}

#[test]
fn an_address_as_a_need_shows_the_contract_and_a_fetch_beside_a_command_holds() {
    let site = Site::new();
    let room = Room::new();
    room.node("old")
        .runtime("fetch", &site.url)
        .runtime("wake", "on push")
        .render("echo {}");
    room.node("reader")
        .requires(&format!("`{}`: the prices", site.url))
        .render("echo {}");
    room.commit();
    room.prose("reconcile")
        .exits(1)
        .ran(&[])
        .says("the node has a `command`");
    room.prose("lint")
        .says(&format!("- `fetch`: `{}`", site.url));
    assert!(site.requests().is_empty());
}

const JSON: &str = "200 OK\nContent-Type: application/json";
const ITEMS: &str = "\n### Facets\n\n#### item:<id>\n\nA post.";

#[test]
fn parts_and_patterns_can_be_left_out_and_links_can_count() {
    let (site, moved) = (Site::new(), Site::new());
    site.answer(
        &format!("302 Found\nSet-Cookie: seen=1\nLocation: {}", moved.url),
        "",
    );
    moved.answer(
        HTML,
        "<p class=ad>Buy<p>Updated 12:01<p>Get <a href=v2.zip>it </a>now, 17 views",
    );
    let more = "- `ignore`: `.ad`\n- `ignore_text`: `^Updated.*`\n- `ignore_text`: `, \\d+ views`\n- `links`: `true`";
    let room = watching(&site, more);
    let target = moved.url.replace("page", "v2.zip");
    assert_eq!(poll(&room)["text"], format!("Get it <{target}> now"));
    assert!(moved.requests()[0].contains("cookie: seen=1"));
    room.replace("src/site.prose.md", "`.ad`", "`$..at`");
    room.commit();
    moved.answer(JSON, r#"[{"at": 1, "n": "tea, 3 views"}]"#);
    assert_eq!(poll(&room)["data"], json!([{"n": "tea"}]));
    room.replace("src/site.prose.md", "^Updated", "(Updated");
    room.commit();
    room.prose("reconcile").exits(1).says("unclosed group");
}

#[test]
fn a_reply_of_another_kind_fails_until_the_contract_changes() {
    for (head, body) in [
        (JSON, "{}"),
        ("200 OK\nContent-Type: application/yaml", "a: 1"),
    ] {
        let site = Site::new();
        site.answer(head, body);
        let room = watching(&site, "");
        let truth = poll(&room);
        site.answer(HTML, "<p>Checking your browser");
        room.advance("1h");
        room.prose("reconcile").exits(1).says("unlike the last one");
        assert_eq!(room.truth("site"), truth);
        room.replace("src/site.prose.md", "What the test needs", "A page");
        room.commit();
        assert_eq!(poll(&room)["text"], "Checking your browser");
    }
}

#[test]
fn an_item_is_the_same_over_https_and_plain_text_stays_plain() {
    let site = Site::new();
    let room = watching(&site, ITEMS);
    let item = json!({"http://a.example/1": {
        "title": "", "url": "http://a.example/1", "published": null, "text": "Vec<String>"
    }});
    for scheme in ["http", "https"] {
        let feed = format!(
            "<feed xmlns='http://www.w3.org/2005/Atom'><entry><link href='{scheme}://a.example/1'/>\
             <summary>Vec&lt;String&gt;</summary></entry></feed>"
        );
        site.answer("200 OK", feed);
        assert_eq!(poll(&room)["item"], item);
    }
}

#[test]
fn a_long_list_has_items_that_its_receipts_do_not_repeat() {
    let site = Site::new();
    let room = watching(&site, ITEMS);
    let list =
        |ids: std::ops::Range<u32>| json!(ids.map(|id| json!({"id": id})).collect::<Vec<_>>());
    site.answer(JSON, list(0..21).to_string());
    room.node("read")
        .requires("the `item:<id>` facet of `site`")
        .render("echo {}");
    room.commit();
    assert_eq!(room.prose("reconcile").ok().renders.len(), 21);
    site.answer(JSON, list(5..22).to_string());
    room.advance("1h");
    let pass = room.prose("reconcile --json").ok().ran(&["read@21"]);
    assert_eq!(
        pass.row("site")["moved"],
        json!(["@atomic", "item:21", "item:<id>"])
    );
    assert_eq!(
        room.last_receipt("site")["fingerprints"]
            .as_object()
            .unwrap()
            .len(),
        2
    );
    room.prose("why read@21").ok().says("item.21");
    let clone = room.clone_to("clone", &["--depth=1"]);
    clone.prose("reconcile site").ok();
    clone.assert_quiet();
    clone.assert_sound();
}

#[test]
fn the_first_request_of_a_day_is_unconditional() {
    let site = Site::new();
    site.answer(&format!("{HTML}\nETag: \"v1\""), "<p>a");
    let room = watching(&site, "");
    for wait in ["0s", "1h", "24h", "1h"] {
        room.advance(wait);
        room.pass(&[]);
    }
    let conditional = site
        .requests()
        .into_iter()
        .map(|it| it.contains("if-none-match"));
    assert_eq!(conditional.collect::<Vec<_>>(), [false, true, false, true]);
}

#[test]
fn a_digest_is_given_a_price_that_rose_and_fell_even_in_a_shallow_clone() {
    let site = Site::new();
    site.answer(HTML, "<p>3");
    let room = watching(&site, "");
    room.node("digest")
        .requires("the whole truth of `site`")
        .section("Schedule", "- daily at 08:00")
        .runtime("wake", "schedule")
        .render("cp $PROSE_RENDER ~/render; echo {}");
    room.commit();
    room.pass(&["digest"]);
    for price in ["4", "3"] {
        site.answer(HTML, format!("<p>{price}"));
        room.advance("1h");
        room.pass(&[]);
    }
    let runner = room
        .clone_to("server", &["--bare"])
        .clone_to("runner", &["--depth=1"]);
    room.advance("24h");
    runner.prose("reconcile --sync").ok().ran(&["digest"]);
    let render: serde_json::Value = serde_json::from_str(&room.read_home("render")).unwrap();
    let steps = render["steps"].as_array().unwrap().iter();
    let diffs: Vec<_> = steps.map(|step| &step["diff"]).collect();
    assert_eq!(diffs, ["- 3\n+ 4", "- 4\n+ 3"]);
    room.advance("24h");
    runner.prose("reconcile --sync").ok().ran(&[]);
}

#[test]
fn an_address_that_nothing_fetches_holds_its_job_before_an_agent_is_paid() {
    let room = Room::new();
    room.agent(r#"echo {} >"$PROSE_OUT/truth.json""#);
    let node = || {
        room.node("prices")
            .maintains("What https://shop.example/tea says.")
    };
    node().by_agent();
    room.commit();
    let told = "`fetch`: `https://shop.example/tea`";
    room.prose("reconcile").exits(1).ran(&[]).says(told);
    node().section("Tools", "- `web`").by_agent();
    room.commit();
    room.pass(&["prices"]);
}
