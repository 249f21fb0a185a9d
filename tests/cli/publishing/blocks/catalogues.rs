//! JSON, YAML and gettext catalogues, from `add translate` on.

use serde_json::{Value, json};

use super::{MARK, edit, pass, texts};
use crate::agents::openai::model::{Mock, completion};
use crate::room::Room;

const STRINGS: &str = "{\n  \"save\": \"Save\",\n  \"open\": \"Open\",\n  \"quit\": \"Quit\"\n}\n";
const TEMPLATE: &str = "#. On the lid.\nmsgid \"Wait 45 seconds\"\nmsgstr \"\"\n\n\
    #, c-format\nmsgid \"%d cup\"\nmsgid_plural \"%d cups\"\nmsgstr[0] \"\"\nmsgstr[1] \"\"\n";

fn project(files: &[(&str, &str)]) -> Room {
    let room = Room::new();
    room.git(&["config", "prose.to", ""]);
    files.iter().for_each(|(path, text)| room.write(path, text));
    room.commit();
    room.agent(MARK);
    room.write_home("asked", "");
    room.rooted(".agents/prose")
}

fn added(files: &[(&str, &str)], flags: &str) -> Room {
    let room = project(files);
    room.prose(&format!("add translate {flags}")).ok();
    room.commit();
    room
}

#[test]
fn a_catalogue_is_adopted_by_key_and_follows_its_source() {
    let theirs = "{\"open\": \"Ouvrir\", \"quit\": \"\"}";
    let room = project(&[("locales/en.json", STRINGS), ("locales/fr.json", theirs)]);
    room.prose("add translate --to fr")
        .exits(2)
        .says("`--from locales/en.json`");
    room.prose("add translate --to fr --from locales")
        .ok()
        .says("git prose adopt translate-fr");
    room.commit();
    room.prose("adopt translate-fr").ok().says("2 blocks");
    assert_eq!(pass(&room), ["Save", "Quit"]);
    assert_eq!(
        room.read("locales/fr.json"),
        STRINGS
            .replace("Save", "«Save»")
            .replace("Open", "Ouvrir")
            .replace("Quit", "«Quit»")
    );

    // One commit edits a string and its translation, and another renames a key and deletes one.
    room.replace("locales/fr.json", "«Save»", "Tout enregistrer");
    edit(&room, "locales/en.json", "Save", "Save all");
    edit(
        &room,
        "locales/en.json",
        "\"open\": \"Open\",\n  \"quit\": \"Quit\"",
        "\"load\": \"Open\"",
    );
    assert!(pass(&room).is_empty());
    assert_eq!(
        room.read("locales/fr.json"),
        "{\n  \"save\": \"Tout enregistrer\",\n  \"load\": \"Ouvrir\"\n}\n"
    );
    room.commit_file("locales/en.json", STRINGS);
    assert!(
        pass(&room).is_empty(),
        "a string that comes back was retired"
    );
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn a_failed_string_that_a_person_supplies_buys_no_other_again() {
    let strings = "{\n  \"open\": \"Open\",\n  \"saved\": \"Saved to {file}\"\n}\n";
    let room = added(&[("locales/en.json", strings)], "--to fr --from locales");
    room.write_home("spoil", "s/{file}/{fichier}/");
    room.prose("reconcile").exits(1).says("it lacks {file}");
    room.commit_file("locales/fr.json", "{\"saved\": \"Dans {file}\"}\n");
    room.prose("adopt translate-fr").ok();
    room.write_home("asked", "");
    assert!(pass(&room).is_empty());
    let page = room.read("locales/fr.json");
    assert!(page.contains("«Open»") && page.contains("Dans {file}"));
}

#[test]
fn a_translators_branch_merges_with_a_render() {
    let room = added(&[("en.json", STRINGS)], "--to fr --from en.json");
    pass(&room);
    room.git(&["checkout", "-qb", "weblate"]);
    edit(&room, "fr.json", "«Save»", "Enregistrer");
    edit(&room, "en.json", "Quit", "Leave");
    pass(&room);
    room.git(&["checkout", "-q", "-"]);
    edit(&room, "en.json", "{\n", "{\n  \"new\": \"New\",\n");
    assert_eq!(pass(&room), ["New"]);
    room.try_git(&["merge", "--no-commit", "weblate"]);
    room.prose("resolve").ok();
    room.commit();
    assert!(pass(&room).is_empty());
    let page: Value = serde_json::from_str(&room.read("fr.json")).unwrap();
    assert_eq!(
        page,
        json!({"new": "«New»", "save": "Enregistrer", "open": "«Open»", "quit": "«Leave»"})
    );
}

#[test]
fn a_doubt_in_a_po_file_is_its_fuzzy_flag() {
    let room = added(&[("po/tea.pot", TEMPLATE)], "--to pl --from po");
    room.write_home("spoil", "s/45 sec/54 sec/");
    assert_eq!(pass(&room).len(), 5);
    assert!(
        room.read("po/pl.po")
            .contains("#. On the lid.\n#, fuzzy\nmsgid \"Wait 45")
    );
    room.prose("status --check").exits(1).says("po/pl.po:10");
    let other = room.clone_to("clone", &[]);
    edit(&other, "po/pl.po", "#, fuzzy\n", "");
    other.prose("status --check").ok();
    room.prose("adopt translate-pl").ok();
    assert!(pass(&room).is_empty());
    assert_eq!(room.read("po/pl.po"), other.read("po/pl.po"));
    room.prose("status --check").ok();
}

#[test]
fn translations_go_where_the_project_has_its_others() {
    let rails = "en:\n  save: Save\n";
    let sources = [
        ("web/locales/en/admin/a.json", STRINGS),
        ("web/locales/README.md", "Help.\n"),
        ("config/locales/en.yml", rails),
        ("config/locales/shop/en.yml", rails),
        ("config/locales/devise.en.yml", rails),
        ("config/locales/shop/cart.en.yml", rails),
        ("lib/l10n/app_en.arb", STRINGS),
        (
            "_locales/en/messages.json",
            "{\"a\": {\"message\": \"Save\"}}",
        ),
        ("locale/tea.pot", TEMPLATE),
        ("locale/de/LC_MESSAGES/tea.po", TEMPLATE),
        ("docs/en/a.md", "Tea.\n"),
    ];
    let room = project(&sources);
    for from in [
        "web/locales",
        "config/locales",
        "lib/l10n/app_en.arb",
        "_locales/en",
        "locale/tea.pot",
    ] {
        room.prose(&format!("add translate --to pt-BR --from {from}"))
            .ok();
    }
    room.prose("add translate --to pt-BR")
        .ok()
        .says("saw catalogues in _locales/en");
    room.prose("add translate --to pt-BR --from _locales/en")
        .exits(2)
        .says("exists");
    room.commit();
    let before = room.head();
    room.prose("reconcile").ok();
    let written = room.git(&["diff", "--name-only", &before, "--", ":!.agents"]);
    let wanted = [
        "_locales/pt_BR/messages.json",
        "config/locales/devise.pt-BR.yml",
        "config/locales/pt-BR.yml",
        "config/locales/shop/cart.pt-BR.yml",
        "config/locales/shop/pt-BR.yml",
        "docs/pt-BR/a.md",
        "lib/l10n/app_pt_BR.arb",
        "locale/pt_BR/LC_MESSAGES/tea.po",
        "web/locales/pt-BR/admin/a.json",
    ];
    assert_eq!(Vec::from_iter(written.lines()), wanted);
    room.assert_quiet();
}

#[test]
fn what_cannot_be_read_is_refused_by_name_before_anything_is_bought() {
    let room = project(&[
        ("i18n/en.toml", "a = \"Tea\"\n"),
        ("strings.json", STRINGS),
        ("en.json", STRINGS),
    ]);
    for (from, message) in [
        ("i18n/en.toml", "`.toml`"),
        ("i18n", "`.toml`"),
        ("strings.json", "no code of a language"),
    ] {
        room.prose(&format!("add translate --to fr --from {from}"))
            .exits(2)
            .says(message);
    }
    room.prose("add translate --to fr --from en.json").ok();
    let node = room.node("tr").requires("each `i18n/*.toml`");
    node.runtime("publish", "fr/**")
        .runtime("by", "block")
        .by_agent();
    room.commit();
    room.prose("reconcile")
        .exits(1)
        .says("`i18n/en.toml` cannot be translated by block");
    assert_eq!(texts(&room).len(), 3);

    edit(&room, "fr.json", "«Open»\",", "Ouvrir\"");
    edit(&room, "en.json", "Quit", "Leave");
    room.prose("reconcile translate-fr")
        .exits(1)
        .says("fr.json:4: it is not valid JSON");
    room.commit_file("en.json", format!("[{}\"a\"]", "\"a\",".repeat(100_000)));
    room.prose("reconcile translate-fr")
        .exits(1)
        .says("en.json:1: the catalogue is past the limit of 100000 values");
    assert!(texts(&room).is_empty() && room.read("fr.json").contains("Ouvrir"));
}

#[test]
fn a_model_is_told_the_key_the_comment_and_the_form() {
    let source = r#"{"cups": "{n, plural, one {# kettle} other {# kettles}}", "@cups": {"description": "In the cart"}}"#;
    let room = added(&[("app_en.arb", source)], "--to ja --from app_en.arb");
    room.commit_file("glossary.ja.txt", "kettle = やかん\n");
    let mock = Mock::start(|request| {
        let said = request["messages"].to_string();
        let block = json!(r##"{"id":"b1","key":"cups","note":"In the cart","plural":"n: other: for 0, 1, 2, 3, …","text":"# kettles"}"##).to_string();
        let is_told = said.contains(block.trim_matches('"')) && said.contains("やかん");
        completion(
            json!({"content": if is_told { r##"{"b1": "やかん#個"}"## } else { "{}" }}),
            "stop",
        )
    });
    room.git(&["config", "--unset", "prose.agentCommand"]);
    room.set_env("OPENPROSE_AGENT", "openai");
    room.set_env("OPENAI_BASE_URL", &mock.address);
    room.prose("reconcile").ok().says("asked for 1 of 1 block");
    assert!(
        room.read("app_ja.arb")
            .starts_with(r#"{"cups": "{n, plural, other {やかん#個}}""#)
    );
}
