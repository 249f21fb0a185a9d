use super::choice::Concern;
use super::*;
use crate::pure::view::{View, extensions};

/// A path, and its old and new text.
type Edit<'a> = (&'a str, Option<&'a str>, Option<&'a str>);

fn change(subject: &str, edits: &[Edit]) -> Change {
    let see = |path, text: Option<&str>| View::Api.see(path, text?.as_bytes()).ok();
    let seen = edits
        .iter()
        .map(|(path, old, new)| [see(path, *old), see(path, *new)]);
    let seen: Vec<_> = seen.collect();
    let mut files = Vec::new();
    for (&(path, old, new), [before, after]) in edits.iter().zip(&seen) {
        let version = |text, api| Version { path, text, api };
        files.push(ChangedFile {
            old: old.map(|text| version(text, before.as_ref())),
            new: new.map(|text| version(text, after.as_ref())),
            merged: Vec::new(),
        });
    }
    Change::of(subject, &files)
}

fn concerns(change: &Change, pages: &[&str], around: &Surroundings) -> Vec<Concern> {
    let pages: Vec<_> = pages
        .iter()
        .map(|it| Page::of("a.md", it.as_bytes()))
        .collect();
    change.choose(&Vec::from_iter(&pages), around)
}

fn chosen(edit: Edit, pages: &[&str]) -> Vec<usize> {
    let concerns = concerns(&change("Edit", &[edit]), pages, &Surroundings::default());
    let mut chosen: Vec<_> = concerns.iter().map(|it| it.page).collect();
    chosen.sort_unstable();
    chosen
}

const OTHER: &str = "This page is about the licence, and that is all.";

#[test]
fn a_name_is_found_however_it_is_spelled() {
    let edit = (
        "a.c",
        Some("int maxDepth = 3;\n"),
        Some("int maxDepth = 5;\n"),
    );
    for page in [
        "`--max-depth`",
        "MAX_DEPTH",
        "\\fB\\-\\-max\\-depth\\fR",
        "使用max_depth参数",
    ] {
        assert_eq!(chosen(edit, &[OTHER, page]), [1], "{page}");
    }
}

#[test]
fn a_body_concerns_the_page_of_its_function_and_not_of_the_next() {
    let old = "def boil(\n  litres\n) do\n  heat(90)\nend\ndef pour\nend\n";
    let new = old.replace("90", "95");
    assert_eq!(
        chosen(("a.ex", Some(old), Some(&new)), &["`pour`", "`boil`"]),
        [1]
    );
}

#[test]
fn layout_and_common_words_concern_nobody() {
    let page = "`boil` returns the result, and that is all.";
    let old = Some("boil('a', b)\n");
    assert!(chosen(("a.rb", old, Some("boil(\n  \"a\",\n  b,\n)\n")), &[page]).is_empty());
    assert!(chosen(("a.rb", Some(""), Some("return all # and that\n")), &[page]).is_empty());
}

#[test]
fn the_nearest_pages_are_few_but_all_that_are_contradicted_count() {
    let pages = |text| [vec![text; 9], vec![OTHER; 7]].concat();
    let count = |path, old, new, text| chosen((path, Some(old), Some(new)), &pages(text)).len();
    assert_eq!(count("a.sh", "brew 1\n", "brew 2\n", "`brew`"), 4);
    assert_eq!(count("a.sh", "brew 1\n", "steep 1\n", "`brew`"), 9);
    assert_eq!(
        count(
            "a.c",
            "hot = f(\"hot\")",
            "hot = f(\"warm\")",
            "Pass --hot."
        ),
        9
    );
    let (old, new) = ("def find(n=10): pass\n", "def find(n=25): pass\n");
    assert_eq!(count("a.py", old, new, "`find` gives 10 books."), 9);
    assert_eq!(count("a.py", old, new, "`find` gives books."), 4);
}

#[test]
fn a_name_that_another_file_still_has_contradicts_nothing() {
    let change = change("Edit", &[("a.sh", Some("brew 1\n"), Some("steep 1\n"))]);
    let pages = [vec!["`brew`"; 9], vec![OTHER; 7]].concat();
    let around = Surroundings {
        still_there: ["brew".to_owned()].into_iter().collect(),
        ..Surroundings::default()
    };
    assert_eq!(concerns(&change, &pages, &around).len(), 4);
}

#[test]
fn a_page_that_names_a_class_is_concerned_by_its_bases() {
    let old = "class Vessel:\n    def __init__(self): pass\n";
    let new = old.replace("self", "self, lid");
    let change = change("Edit", &[("a.py", Some(old), Some(&new))]);
    let heirs = "class Pot(Generic[T], a.Vessel): pass\nexport class Kettle<T> extends Pot {}\n";
    let around = Surroundings {
        extensions: extensions(heirs),
        ..Surroundings::default()
    };
    let concerns = concerns(&change, &["`Cup()`", "`Kettle()`"], &around);
    assert_eq!(concerns.len(), 1);
    assert_eq!((concerns[0].page, &concerns[0].hunks[..]), (1, &[0][..]));
}

#[test]
fn a_page_gets_its_hunks_and_what_took_the_place_of_a_name() {
    let change = change(
        "Edit",
        &[
            ("a.sh", Some("brew --strong\n"), Some("brew --steep-long\n")),
            ("b.sh", Some("x=1\n"), Some("x=1\nsteep_long=9\n")),
            ("c.sh", Some("paint 1\n"), Some("paint 2\n")),
        ],
    );
    let concerns = concerns(&change, &["`brew --strong`"], &Surroundings::default());
    assert_eq!(concerns[0].words, ["strong", "brew"]);
    assert_eq!(concerns[0].hunks, [0, 1]);
    let edit = "@@ -1 +1 @@\n-It paints 1.\n+It paints 2.\n";
    assert_eq!(nearest_hunk(edit, change.hunks.iter()), Some(2));
}

#[test]
fn what_is_no_source_is_left_out_unless_a_glob_spells_it_out() {
    for path in [
        "tests/a.py",
        "a/b_test.go",
        "a.spec.ts",
        "Cargo.lock",
        "a.min.js",
        "NOTES.md",
    ] {
        assert!(!is_source(path, "**"), "{path}");
        assert!(is_source(path, path), "{path}");
    }
    assert!(is_source("Makefile", "**") && is_source("a/latest.py", "**"));
    assert!(is_source("tests/a.py", "tests/**") && is_source("prompts/a.md", "prompts/*.md"));
    assert_eq!(source_text(b"// Code generated by x. DO NOT EDIT.\n"), None);
    assert_eq!(source_text(b"\xef\xbb\xbfa\r\n").as_deref(), Some("a\n"));
}

#[test]
fn any_text_can_be_compared() {
    let mut random = fastrand::Rng::with_seed(26);
    let pieces = [
        "\n", "\n", "  ", "é", "İa", "猫", "`", "--", "class ", "aB", "\"", "#", "_", "9",
    ];
    for _ in 0..300 {
        let [old, new, page] = [(); 3].map(|()| -> String {
            (0..random.usize(..60))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect()
        });
        let change = change(&page, &[("a.x", Some(&old), Some(&new))]);
        let around = Surroundings {
            extensions: extensions(&new),
            ..Surroundings::default()
        };
        for concern in concerns(&change, &[&page], &around) {
            assert!(!concern.words.is_empty() && !concern.hunks.is_empty());
        }
    }
}

#[test]
fn an_attribute_belongs_to_the_field_below_it() {
    let old =
        "struct O {\n    cold: bool,\n\n    #[arg(\n        long,\n    )]\n    hot: bool,\n}\n";
    let new = old.replace("long,", "long,\n        short,");
    assert_eq!(
        chosen(("a.rs", Some(old), Some(&new)), &["--cold", "--hot"]),
        [1]
    );
}

#[test]
fn a_deprecation_concerns_every_page_that_has_the_name() {
    let new = "warn(\"'pints' is deprecated; use 'litres'\")\n";
    let pages = [vec!["`pints`"; 9], vec![OTHER; 7]].concat();
    assert_eq!(chosen(("a.rb", Some(""), Some(new)), &pages).len(), 9);
}
