//! `examples`, and the scripts of the bundled roots under each awk that is installed.

use serde_json::{Value, json};

use crate::room::{Room, snapshot};

const NAMES: [&str; 5] = [
    "api-drift",
    "release-notes",
    "status-watch",
    "translate",
    "changelog",
];

/// A repository in which the example has been played.
fn played(room: &Room, name: &str) -> Room {
    room.prose(&format!("examples -q {name} ../{name}")).ok();
    room.beside(name)
}

fn under_each_awk(test: impl Fn(&Room)) {
    let mut found = 0;
    for awk in ["awk", "mawk", "gawk --posix", "busybox awk", "original-awk"] {
        let room = Room::new();
        let (program, arguments) = awk.split_once(' ').unwrap_or((awk, ""));
        let path = room.sh(&format!("command -v {program}")).stdout;
        if !path.is_empty() {
            println!("under {awk}");
            room.tool("awk", &format!("exec '{}' {arguments} \"$@\"", path.trim()));
            test(&room);
            found += 1;
        }
    }
    assert!(found > 0, "no awk is installed");
}

/// The nodes that a pass rendered, sorted and joined by spaces.
pub fn rendered(output: &str) -> String {
    let mut nodes: Vec<_> = output
        .lines()
        .filter_map(|line| line.strip_prefix("rendered")?.split_whitespace().next())
        .collect();
    nodes.sort_unstable();
    nodes.join(" ")
}

fn names(functions: &Value) -> Vec<&str> {
    functions
        .as_array()
        .unwrap()
        .iter()
        .map(|function| function["name"].as_str().unwrap())
        .collect()
}

#[test]
fn lists_and_tells_a_story() {
    let room = Room::new();
    snapshot!(
        "examples",
        [
            room.prose("examples"),
            room.prose("examples api-drift '../a story'"),
            room.prose("examples drift")
        ]
    );
    let listed = room.prose("examples --json").json();
    assert!(
        NAMES
            .iter()
            .all(|name| names(&listed["examples"]).contains(name))
    );
}

#[test]
fn the_example_that_needs_an_agent_renders_once_it_has_one() {
    let room = played(&Room::new(), "feedback");
    room.agent(r#"echo '{"themes": [{"name": "speed", "files": ["feedback/001.txt"]}]}' >"$PROSE_OUT/truth.json"; echo '{"attested": ["p2"]}' >"$PROSE_REPORT""#);
    room.pass(&["themes"]);
    room.assert_quiet();
}

#[test]
fn each_pass_of_each_story_renders_what_its_words_say() {
    let (api, all, status) = (
        "api-drift api-surface",
        "changes next-version release-notes sections",
        "probes status-page",
    );
    let expected: [&[&str]; 5] = [
        &[api, "", "", "api-surface", api, "", "api-drift"],
        &[
            all,
            "",
            "changes",
            "changes release-notes sections",
            "",
            all,
            "",
        ],
        &[
            status,
            "",
            "probes",
            status,
            status,
            "status-page",
            "",
            status,
        ],
        &[
            "translate@docs/en/guide/search.md translate@docs/en/index.md",
            "translate@docs/en/index.md",
            "",
            "translate@docs/en/index.md",
            "",
        ],
        &["changelog", "", "changelog"],
    ];
    for (name, expected) in NAMES.into_iter().zip(expected) {
        let room = Room::new();
        let story = room.prose(&format!("examples {name} --json")).ok().json();
        let passes = story["steps"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|step| step["command"].as_str().unwrap().contains("git prose"));
        assert_eq!(
            passes
                .map(|step| rendered(step["output"].as_str().unwrap()))
                .collect::<Vec<_>>(),
            expected
        );

        let left = room.beside(story["directory"].as_str().unwrap());
        left.assert_sound();
        left.assert_quiet();
        left.prose("compile --check").ok();
        for command in story["try"].as_array().unwrap() {
            left.sh(command.as_str().unwrap()).ok();
        }
    }
}

#[test]
fn each_example_passes_its_own_tests() {
    let room = Room::new();
    for name in names(&room.prose("examples --json").json()["examples"]) {
        let tests = played(&room, name).prose("test --json").ok().json();
        assert_eq!(tests["tests"][0]["outcome"], "passed", "{name}");
    }
}

#[test]
fn the_users_settings_do_not_reach_a_story() {
    let room = Room::new();
    room.tool("pre-commit", "exit 1");
    let hooks = room.home("../bin");
    let settings = "[commit]\ngpgsign = true\n[prose]\nbranch = trunk\n[user]\nuseConfigOnly = true\n[core]\nhooksPath =";
    room.write_home(".gitconfig", &format!("{settings} {}\n", hooks.display()));
    room.write_home(".config/git/ignore", "scripts\n");
    let set = room
        .with_env("GIT_DIR", room.dir.join(".git").to_str().unwrap())
        .with_env("OPENPROSE_PROMOTE", "never");
    let output = set
        .with_env("OPENPROSE_BRANCH", "other")
        .prose("examples -q api-drift ../story")
        .ok();
    assert_eq!((&*output.stdout, &*output.stderr), ("", ""));
    assert_eq!(room.git(&["for-each-ref"]), "");
    room.beside("story").assert_quiet();
}

#[test]
fn refuses_a_directory_that_is_in_use() {
    let room = Room::new();
    room.write("mine/notes.txt", "mine");
    room.prose("examples api-drift mine")
        .exits(2)
        .says("not an empty directory");
    room.prose("examples api-drift mine/notes.txt").exits(2);
    assert_eq!(room.sh("ls -A mine").stdout, "notes.txt\n");
}

#[test]
fn a_step_that_goes_wrong_ends_the_story() {
    let room = Room::new();
    room.tool("awk", "echo 'awk is broken' >&2; exit 2");
    room.prose("examples api-drift")
        .exits(1)
        .says("awk is broken")
        .says("the story expects 0");
}

const RUST: &str = r####"pub fn r_plain() {}
pub const unsafe fn r_const<T: Into<u8>>(_: T) {}
pub async fn r_async<'a>(_: &'a str) -> char { '"' }
pub unsafe extern "C" fn r_extern() {}
impl A { #[inline] pub fn r_one(&self) {} pub fn r#r_raw() {} }
pub(crate) fn no() {} pub(super) fn no() {} fn no() {} pub const NO: fn() = no;
/// pub fn no() {}
/* /* nested */
pub fn no() {} */
const A: &str = "a \" b
pub fn no() {} \\";
const B: &str = r##"a "# pub fn no() {} \"##; const C: char = '\''; const D: &str = "/*";
macro_rules! m { ($name:ident) => { pub fn $name() {} } }
pub fn r_größe() {}
"####;

const PYTHON: &str = r#"def p_top(
    a,
) -> None:
    """It's so:
def no(): pass
    """
    def no(): pass
class Shelf:
    async def p_method(self): pass  # '''
    def _no(self): pass
class _Hidden:
    def no(self): pass
def p_last(): pass
"#;

const SCRIPT: &str = r#"export default async function j_default() {}
export function* j_generator() { return /[/*`]/.test("a") / 2 }
export const j_arrow: Handler = async (a: number) => a;
export const j_long = ({
}) => 1;
export const $j = a => a;
module.exports.j_common = function () {};
export const NO = (1 + 2), text = `
export function no() {}`;
function no() {}
"#;

const GO: &str = "func GTop[T any](a T) {}\nfunc (s *Shelf[T]) GMethod() {}\nfunc no() {}\nvar a = `\\\nfunc No() {}\\`\nfunc GLast() {}\n";

#[test]
fn api_drift_reads_four_languages_and_whole_words() {
    under_each_awk(|room| {
        let room = played(room, "api-drift");
        room.remove("src/shelf.rs");
        room.write(
            "src/a \"b\" \\=é.rs",
            format!("\u{feff}{}", RUST.replace('\n', "\r\n")),
        );
        room.write("src/b.py", PYTHON);
        room.write("src/c.ts", SCRIPT);
        room.write("src/d/e.go", GO);
        room.write("src/d/e_test.go", "func TestNo() {}");
        room.write(
            "docs/manual.md",
            "“r_plain”—`A::r_one()`, r_const_x, xr_async, R_EXTERN, r_größe, $jq and p_top",
        );
        room.write("docs/more pages/b.md", "p_last\r\nGTop.");
        room.commit();
        room.prose("reconcile").ok();
        assert_eq!(
            room.truth("api-surface")["functions"][0]["file"],
            "src/a \"b\" \\=é.rs"
        );
        let truth = room.truth("api-drift");
        assert_eq!(
            names(&truth["undocumented"]).join(" "),
            "r_raw r_async r_const r_extern p_method $j j_arrow j_common j_default j_generator j_long GLast GMethod"
        );
        assert_eq!(truth["coverage"], json!({ "public": 19, "mentioned": 6 }));
    });
}

#[test]
fn api_drift_takes_thousands_of_files_or_none() {
    let room = played(&Room::new(), "api-drift");
    room.remove("docs");
    (0..2000).for_each(|n| {
        room.write(
            &format!("src/many/a rather long name for file {n}.rs"),
            format!("pub fn f{n}() {{}}"),
        )
    });
    room.commit();
    room.prose("reconcile").ok();
    assert_eq!(
        room.truth("api-drift")["coverage"],
        json!({ "public": 2004, "mentioned": 0 })
    );
    room.remove("src/many");
    room.remove("src/shelf.rs");
    room.commit();
    room.prose("reconcile").ok();
    assert_eq!(
        room.truth("api-drift"),
        json!({ "undocumented": [], "coverage": { "public": 0, "mentioned": 0 } })
    );
}

#[test]
fn status_watch_takes_any_name_and_outlives_bad_events() {
    under_each_awk(|room| {
        let room = played(room, "status-watch");
        room.set_now("2028-02-29T23:30:00Z");
        let name = "d\"b\\ {é}, \\";
        let good = json!({ "service": name, "up": false, "more": [{ "service": "no" }, [], "]"] });
        for payload in [json!([1]), json!({ "service": 1, "up": true }), good] {
            room.prose(&format!("trigger probes --queue --data '{payload}'"))
                .ok();
        }
        room.prose("reconcile").ok();
        let truth = room.truth("probes");
        assert_eq!(
            (names(&truth["services"]), &truth["rejected"]),
            (vec!["api", name], &json!(2))
        );
        assert_eq!(truth["services"][1]["valid_until"], "2028-03-01T00:30:00Z");
        let incidents = json!([{ "name": "api", "state": "silent", "days": 731 }, { "name": name, "state": "down", "days": 0 }]);
        assert_eq!(room.truth("status-page")["incidents"], incidents);
    });
}

#[test]
fn release_notes_keep_text_as_it_is_and_name_a_bad_line() {
    under_each_awk(|room| {
        let room = played(room, "release-notes");
        room.remove("changes");
        room.commit_file(
            "changes/a b.txt",
            "\u{feff}Feature: \"C:\\new\" & 100%s\té\r\n\r\n",
        );
        room.prose("reconcile").ok();
        let notes = "# Release 1.5.0\n\n## Features\n\n- \"C:\\new\" & 100%s é\n";
        assert_eq!(
            room.read(&room.state("release-notes", "published/notes.md")),
            notes
        );
        room.commit_file("changes/c.txt", "fix: One.\nfxi: Two.\n");
        room.prose("reconcile").exits(1).says("changes/c.txt:2");
        assert_eq!(room.truth("release-notes")["notes"], notes);
        room.remove("changes");
        room.commit();
        room.prose("reconcile").ok();
        assert_eq!(room.truth("next-version")["version"], "1.4.2");
    });
}

#[test]
fn translate_and_changelog_keep_text_as_it_is() {
    under_each_awk(|room| {
        let pages = played(room, "translate");
        pages.commit_file("docs/en/a b.md", "a  book é `a book` [a](a)\n```\na\n```\n");
        pages.prose("reconcile").ok();
        assert_eq!(
            pages.read("docs/fr/a b.md"),
            "un  livre é `a book` [un](a)\n```\na\n```\n"
        );
        let log = played(room, "changelog");
        log.write("lib/shelf.txt", "");
        log.git(&["commit", "-qam", "Mend \"C:\\new\" & <b>"]);
        log.prose("reconcile").ok();
        assert_eq!(
            log.read("CHANGELOG.md").lines().nth(2),
            Some("- 2026-03-02: Mend \"C:\\\\new\" & &lt;b>")
        );
    });
}
