//! `by: block`: only new text is bought, and people's edits stay.

mod catalogues;
mod conflicts;
mod content;
mod dating;
mod landed;
mod memory;
mod reverts;
mod sites;
mod waiting;

use serde_json::{Value, json};

use crate::agents::openai::model::{Mock, completion};
use crate::room::Room;

const NODE: &str = "tr@en/a.md";
const PAGE: &str = "# Tea\n\nBoil the water.\n\nWait three minutes.\n\nSee [the table](table.md).\n\nDrink it hot.\n";

/// Notes each request, and marks each block. `$HOME/spoil` is a sed script for its answers.
const MARK: &str = r#"cat "$PROSE_BLOCKS" >>"$HOME/asked"
echo '{"tokens": {"fresh": 100}}' >"$PROSE_REPORT"
touch "$HOME/spoil"
awk '{
    count = split($0, blocks, /[{]"id":"/)
    for (n = 2; n <= count; n++) {
        id = blocks[n]; sub(/".*/, "", id)
        text = substr(blocks[n], index(blocks[n], "\"text\":\"") + 8); sub(/".*/, "", text)
        printf "%s\"%s\": \"«%s»\"", (n == 2 ? "{" : ","), id, text
    }
    print "}"
}' "$PROSE_BLOCKS" | sed -f "$HOME/spoil" >"$PROSE_OUT/truth.json""#;

fn contract(room: &Room, command: Option<&str>) {
    let node = room
        .node("tr")
        .requires("each `en/**/*.md`")
        .requires("`glossary.txt`");
    let node = node.runtime("publish", "fr/**").runtime("by", "block");
    match command {
        Some(command) => node.render(command),
        None => node.by_agent(),
    }
    room.write("glossary.txt", "pot: théière\n");
    room.write_home("asked", "");
    room.commit_file("en/a.md", PAGE);
}

fn translated() -> Room {
    let room = Room::new();
    contract(&room, Some(MARK));
    assert_eq!(pass(&room).len(), 5);
    room
}

/// The blocks that were asked for since this was last called.
fn blocks(room: &Room) -> Vec<Value> {
    let asked = room.read_home("asked");
    room.write_home("asked", "");
    let blocks = |line| {
        serde_json::from_str::<Value>(line).unwrap()["blocks"]
            .as_array()
            .unwrap()
            .clone()
    };
    asked.lines().flat_map(blocks).collect()
}

fn texts(room: &Room) -> Vec<String> {
    blocks(room)
        .iter()
        .map(|block| block["text"].as_str().unwrap().to_owned())
        .collect()
}

#[track_caller]
fn pass(room: &Room) -> Vec<String> {
    room.prose("reconcile").ok();
    texts(room)
}

fn edit(room: &Room, path: &str, old: &str, new: &str) {
    room.replace(path, old, new);
    room.commit();
}

#[test]
fn only_new_text_is_asked_for_and_every_command_says_how_much() {
    let room = translated();
    edit(&room, "en/a.md", "three", "four");
    assert_eq!(
        room.prose("reconcile --dry-run --json").row(NODE)["blocks"],
        json!({"asked": 1, "total": 5})
    );
    room.prose("why tr").says("1 of 5 blocks to ask for");
    room.prose("reconcile").ok().says("asked for 1 of 5 blocks");
    let was = json!({"text": "Wait three minutes.", "result": "«Wait three minutes.»"});
    let block = json!({"id": "b1", "kind": "paragraph", "text": "Wait four minutes.", "under": ["Tea"], "was": was});
    assert_eq!(blocks(&room), [block]);
    room.prose("why tr").says("asked for 1 of 5 blocks");
    room.prose(&format!("diff {NODE}"))
        .says("+«Wait four minutes.»");
    let state = room.git(&["grep", "-h", "", "--", "state"]);
    assert_eq!(
        state.matches('«').count(),
        1,
        "state has only what was retired"
    );
    room.assert_sound();
}

#[test]
fn with_nothing_to_ask_no_agent_and_no_budget_is_needed() {
    let room = Room::new();
    contract(&room, None);
    room.agent(MARK);
    assert_eq!(pass(&room).len(), 5);
    let clone = room
        .clone_to("clone", &["--depth=1"])
        .with_env("OPENPROSE_MAX_RENDERS", "0");
    edit(&clone, "en/a.md", "Boil the water.\n", "```\nbrew\n```\n");
    clone
        .prose("reconcile --dry-run")
        .ok()
        .says("free: none of its 4 blocks");
    clone.prose("run tr").ok().says("+brew");
    clone.pass(&[]);
    assert!(
        clone
            .read("fr/a.md")
            .starts_with("# «Tea»\n\n```\nbrew\n```\n\n«Wait")
    );
    edit(&clone, "en/a.md", "three", "four");
    clone.prose("reconcile --json").outcome(NODE, "deferred");
}

#[test]
fn blocks_that_passed_are_not_bought_again_in_any_clone() {
    let room = Room::new();
    contract(&room, Some(MARK));
    room.write_home("spoil", "s/table.md/tableau.md/");
    room.prose("reconcile")
        .exits(1)
        .says("en/a.md:7: it lacks the link target table.md");
    assert_eq!(
        room.prose(&format!("log {NODE} --json"))
            .stdout
            .matches("block_invalid")
            .count(),
        1
    );
    assert_eq!(
        blocks(&room)[5]["refused"]["result"],
        "«See [the table](tableau.md).»"
    );
    assert!(!room.exists("fr/a.md"));
    room.write_home("spoil", "");
    let clone = room.clone_to("clone", &["--depth=1"]);
    clone.prose("reconcile --retry").ok();
    assert_eq!(texts(&clone), ["See [the table](table.md)."]);
    assert_eq!(clone.read("fr/a.md").matches('«').count(), 5);
    clone.assert_sound();
}

#[test]
fn a_long_page_goes_on_where_a_budget_stopped_it() {
    let room = Room::new();
    contract(&room, Some(MARK));
    room.commit_file(
        "en/a.md",
        (0..450)
            .map(|n| format!("Line {n}.\n\n"))
            .collect::<String>(),
    );
    room.prose("reconcile --max-tokens 150 --json")
        .outcome(NODE, "deferred");
    assert_eq!(texts(&room).len(), 400);
    assert_eq!(pass(&room.clone_to("clone", &["--depth=1"])).len(), 50);
}

#[test]
fn a_correction_survives_a_rename_and_a_new_glossary_and_is_then_the_was() {
    let room = translated();
    edit(&room, "fr/a.md", "«Drink it hot.»", "Buvez-le chaud.");
    let room = room.clone_to("clone", &["--depth=1"]);
    room.git(&["mv", "en/a.md", "en/b.md"]);
    room.commit();
    room.pass(&[]);
    assert!(!room.exists("fr/a.md"));
    room.commit_file("glossary.txt", "pot: pot\n");
    assert_eq!(pass(&room).len(), 4);
    edit(&room, "fr/b.md", "Buvez-le", "Bois-le");
    edit(&room, "en/b.md", "hot", "warm");
    room.prose("reconcile").ok();
    assert_eq!(blocks(&room)[0]["was"]["result"], "Bois-le chaud.");
    room.assert_sound();
}

#[test]
fn a_page_that_is_renamed_along_with_its_source_is_free() {
    let room = translated();
    room.sh("git mv en/a.md en/b.md && git mv fr/a.md fr/b.md")
        .ok();
    edit(&room, "fr/b.md", "«Drink it hot.»", "Buvez-le chaud.");
    room.pass(&[]);
    edit(&room, "en/b.md", "three", "four");
    assert_eq!(pass(&room), ["Wait four minutes."]);
    assert!(room.read("fr/b.md").ends_with("Buvez-le chaud.\n"));
    room.assert_sound();
}

#[test]
fn a_translation_that_is_committed_with_its_source_stands() {
    let room = translated().clone_to("clone", &["--depth=1"]);
    room.replace("en/a.md", "three minutes.", "four minutes.\n\nStir.");
    edit(
        &room,
        "fr/a.md",
        "«Wait three minutes.»",
        "Attendez quatre minutes.\n\nRemuez.",
    );
    let page = room.read("fr/a.md");
    room.pass(&[]);
    assert_eq!(room.read("fr/a.md"), page);
    room.assert_quiet();
}

#[test]
fn a_translation_stands_only_if_it_came_in_the_commit_that_changed_its_source() {
    for (is_one_commit, main_moves) in [(true, false), (true, true), (false, false), (false, true)]
    {
        let room = translated();
        room.git(&["switch", "-qc", "side"]);
        room.replace("en/a.md", "Drink it hot.", "Never drink it hot.");
        if !is_one_commit {
            room.commit();
        }
        edit(&room, "fr/a.md", "«Drink it hot.»", "Jamais chaud.");
        room.git(&["switch", "-q", "main"]);
        if main_moves {
            edit(&room, "en/a.md", "Boil", "Heat");
        }
        room.git(&["merge", "-q", "--no-ff", "--no-edit", "side"]);
        room.prose("reconcile").ok();
        let asked = blocks(&room);
        assert_eq!(
            asked.len(),
            usize::from(main_moves) + usize::from(!is_one_commit)
        );
        assert_eq!(
            asked
                .iter()
                .any(|block| block["was"]["result"] == "Jamais chaud."),
            !is_one_commit
        );
        assert_eq!(
            room.read("fr/a.md").ends_with("Jamais chaud.\n"),
            is_one_commit
        );
    }
}

#[test]
fn a_later_typo_fix_is_no_translation_of_a_rewrite() {
    let room = translated();
    edit(
        &room,
        "en/a.md",
        "Wait three minutes.",
        "Never leave the pot alone.",
    );
    edit(&room, "fr/a.md", "three minutes.", "three minute.");
    room.prose("reconcile").ok();
    assert!(
        room.read("fr/a.md")
            .contains("«Never leave the pot alone.»")
    );
}

#[test]
fn a_later_correction_that_has_the_old_link_is_no_translation_of_the_new() {
    let room = translated();
    edit(&room, "en/a.md", "table.md", "chart.md");
    edit(&room, "fr/a.md", "«See", "«Voir");
    assert!(pass(&room).is_empty());
    assert!(
        room.read("fr/a.md")
            .contains("«Voir [the table](chart.md).»")
    );
}

#[test]
fn a_new_page_that_comes_with_its_translation_needs_no_adopt() {
    let room = translated();
    room.write("en/b.md", "New page.\n");
    room.commit_file("fr/b.md", "Nouvelle page.\n");
    edit(&room, "en/b.md", "page.", "page.\n\nMore.");
    assert_eq!(pass(&room), ["More."]);
    assert_eq!(room.read("fr/b.md"), "Nouvelle page.\n\n«More.»\n");
    room.assert_quiet();
    room.assert_sound();
    room.write("en/c.md", "A copy.\n");
    room.commit_file("fr/c.md", "A copy.\n");
    room.prose("reconcile").exits(1).says("git prose adopt");
}

#[test]
fn a_page_follows_a_change_of_publish_for_nothing() {
    let room = translated();
    edit(&room, "fr/a.md", "«Drink it hot.»", "Buvez.");
    let page = room.read("fr/a.md");
    edit(&room, "src/tr.prose.md", "fr/**", "french/**");
    assert!(!room.prose("reconcile").ok().stdout.contains("dropped"));
    room.git(&["mv", "french", "i18n"]);
    edit(&room, "src/tr.prose.md", "french/**", "i18n/**");
    assert!(pass(&room).is_empty() && !room.exists("fr/a.md"));
    assert_eq!(room.read("i18n/a.md"), page);
    room.assert_sound();
}

#[test]
fn a_correction_that_stays_is_not_said_to_be_dropped() {
    let room = translated();
    edit(&room, "fr/a.md", "«Wait three minutes.»", "Patientez.");
    edit(&room, "en/a.md", "minutes.", "minutes.\n\nStir.");
    assert!(!room.prose("reconcile").ok().stdout.contains("dropped"));
    edit(&room, "fr/a.md", "Patientez.", "Attendez.");
    edit(&room, "en/a.md", "three", "four");
    assert!(!room.prose("reconcile").ok().stdout.contains("dropped"));
}

#[test]
fn pages_follow_their_sources_when_an_old_name_is_used_again() {
    let room = translated();
    room.commit_file("en/b.md", "Coffee.\n\nGrind the beans.\n");
    pass(&room);
    room.replace("fr/a.md", "«Drink it hot.»", "Buvez.");
    edit(&room, "fr/b.md", "«Coffee.»", "Café.");
    let pages = ["fr/a.md", "fr/b.md"].map(|path| room.read(path));
    room.sh("git mv en/b.md en/c.md && git mv en/a.md en/b.md")
        .ok();
    room.commit_file("en/a.md", "Moved.\n");
    assert_eq!(pass(&room), ["Moved."]);
    assert_eq!(["fr/b.md", "fr/c.md"].map(|path| room.read(path)), pages);
    room.sh("git mv -f en/b.md en/a.md && git mv en/c.md en/b.md")
        .ok();
    room.commit();
    assert!(pass(&room).is_empty() && !room.exists("fr/c.md"));
    assert_eq!(["fr/a.md", "fr/b.md"].map(|path| room.read(path)), pages);
    room.sh("for d in en fr; do git mv $d/b.md $d/c.md && git mv $d/a.md $d/b.md; done")
        .ok();
    room.commit();
    assert!(pass(&room).is_empty());
    assert_eq!(["fr/b.md", "fr/c.md"].map(|path| room.read(path)), pages);
    room.assert_quiet();
    room.assert_sound();
}

#[test]
fn what_two_branches_bought_is_not_bought_after_their_merge() {
    let room = translated();
    room.git(&["switch", "-qc", "side"]);
    edit(
        &room,
        "en/a.md",
        "Drink it hot.",
        "Drink it warm.\n\nRinse the pot.",
    );
    room.prose("reconcile --branch side").ok();
    room.git(&["switch", "-q", "main"]);
    edit(
        &room,
        "en/a.md",
        "Boil the water.",
        "Fill the kettle.\n\nHeat the water.",
    );
    assert_eq!(pass(&room).len(), 4);
    room.try_git(&["merge", "-q", "side"]).exits(1);
    room.prose("resolve").ok();
    room.commit();
    room.pass(&[]);
    assert_eq!(
        room.read("fr/a.md").replace(['«', '»'], ""),
        room.read("en/a.md")
    );
    room.assert_sound();
}

#[test]
fn adopt_lines_up_an_older_translation_and_spares_a_new_glossary() {
    let room = Room::new();
    contract(&room, Some(MARK));
    room.commit_file(
        "fr/a.md",
        "# Thé\n\nFaites bouillir.\n\nAttendez trois minutes.\n\nBuvez chaud.\n",
    );
    room.prose("reconcile")
        .exits(1)
        .ran(&[])
        .says("git prose adopt");
    room.prose("adopt tr")
        .ok()
        .says("recorded fr/a.md as committed")
        .says("1 block with no counterpart: en/a.md:7");
    assert_eq!(pass(&room), ["See [the table](table.md)."]);
    assert!(
        room.read("fr/a.md")
            .ends_with("minutes.\n\n«See [the table](table.md).»\n\nBuvez chaud.\n")
    );
    room.commit_file("glossary.txt", "pot: pot\n");
    room.prose("adopt tr").ok();
    room.assert_quiet();
    edit(&room, "en/a.md", "three", "four");
    assert_eq!(pass(&room), ["Wait four minutes."]);
    room.assert_sound();
}

#[test]
fn an_image_is_found_beside_the_source_unless_the_target_has_its_own() {
    let room = translated();
    for image in ["en/pot.png", "en/cup.png", "fr/cup.png"] {
        room.write(image, "image");
    }
    edit(
        &room,
        "en/a.md",
        "Drink it hot.",
        "![](pot.png) ![](cup.png) ![](none.png)",
    );
    room.pass(&[]);
    assert!(
        room.read("fr/a.md")
            .ends_with("![](../en/pot.png) ![](cup.png) ![](none.png)\n")
    );
}

#[test]
fn a_source_may_be_read_through_a_view() {
    let room = Room::new();
    room.node("tr")
        .requires("each `en/*.md` as `prose`")
        .runtime("publish", "fr/**")
        .runtime("by", "block")
        .render(MARK);
    room.commit_file("en/a.md", PAGE);
    assert_eq!(pass(&room).len(), 5);
    edit(&room, "en/a.md", "three", "four");
    assert_eq!(pass(&room), ["Wait four minutes."]);
}

#[test]
fn a_page_that_was_rendered_whole_keeps_its_corrections() {
    let room = Room::new();
    let whole = room
        .node("tr")
        .requires("each `en/**/*.md`")
        .runtime("publish", "fr/**");
    whole.render("mkdir -p fr; sed 's/[.]$/ !/' en/a.md >fr/a.md");
    room.commit_file("en/a.md", PAGE);
    room.pass(&[NODE]);
    edit(&room, "fr/a.md", "Drink it hot !", "Buvez-le chaud.");
    contract(&room, Some(MARK));
    assert_eq!(pass(&room).len(), 4);
    assert!(room.read("fr/a.md").ends_with("»\n\nBuvez-le chaud.\n"));
}

#[test]
fn one_file_is_published_where_its_contract_says() {
    let room = Room::new();
    room.node("tr")
        .requires("`README.md`")
        .runtime("publish", "README.fr.md")
        .runtime("by", "block")
        .render(MARK);
    room.node("lost")
        .requires("`README.md`")
        .runtime("by", "block")
        .render(MARK);
    room.commit_file("README.md", "Tea\n");
    room.prose("reconcile")
        .exits(1)
        .ran(&["tr"])
        .says("`by: block` needs one glob under `publish`");
    assert_eq!(room.read("README.fr.md"), "«Tea»\n");
}

#[test]
fn a_page_that_cannot_be_cut_is_held_by_name() {
    let room = translated();
    room.write("en/long.md", "word ".repeat(1 << 20));
    room.commit_file("en/latin.md", b"th\xe9\n");
    let output = room.prose("reconcile").exits(1).ran(&[]);
    output
        .says("`en/long.md` is past the limit of 4 MiB")
        .says("`en/latin.md` is not UTF-8");
}

#[test]
fn the_built_in_agent_makes_one_request_without_tools_and_a_test_replays_it() {
    let mock = Mock::start(|request| {
        let asked = request["messages"][1]["content"].as_str().unwrap().lines();
        let result = |id| json!({"id": format!("b{id}"), "result": "Du thé."});
        let answers = json!({"results": Value::from_iter((1..=asked.count()).map(result))});
        completion(json!({"content": answers.to_string()}), "stop")
    });
    let room = Room::new();
    contract(&room, None);
    room.write("en/a.md", "Tea.\n\nMore tea.\n");
    let fixtures =
        "### Fixtures\n\n- `en/a.md`: `Green tea.`\n\n### Expects\n\n- `size(rendered) == 1`\n";
    room.commit_file(
        "tests/t.prose.md",
        format!("---\nname: t\nkind: test\nsubject: tr\n---\n\n{fixtures}"),
    );
    let paying = room
        .with_env("OPENPROSE_AGENT", "openai")
        .with_env("OPENAI_BASE_URL", &mock.address);
    paying.prose("test --update").ok();
    assert_eq!(mock.take().len(), 1);
    room.prose("test").ok();
    paying.prose("reconcile").ok();
    assert_eq!(room.read("fr/a.md"), "Du thé.\n\nDu thé.\n");
    let [request] = &mock.take()[..] else {
        panic!("not one request")
    };
    let system = request.body["messages"][0]["content"].as_str().unwrap();
    assert!(request.body["tools"].is_null() && !system.contains("More tea"));
    assert!(
        system.find("théière").unwrap() < system.find("en/a.md").unwrap(),
        "{system}"
    );
}

#[test]
fn a_section_of_the_source_is_all_that_the_page_holds() {
    let room = Room::new();
    let node = room.node("tr").requires("each `en/*.md` as `section Use`");
    node.runtime("publish", "fr/**")
        .runtime("by", "block")
        .render(MARK);
    room.commit_file("en/a.md", "# Use\n\nDrink it hot.\n\n# News\n\nNone.\n");
    assert_eq!(pass(&room), ["Use", "Drink it hot."]);
    room.replace("en/a.md", "hot", "warm");
    edit(&room, "fr/a.md", "«Drink it hot.»", "Buvez tiède.");
    room.pass(&[]);
    assert_eq!(room.read("fr/a.md"), "# «Use»\n\nBuvez tiède.\n");
}

#[test]
fn blocks_go_through_messages_and_responses_with_words_around_the_answer() {
    let text = "<think>{a}</think>Here it is:\n```json\n{\"b1\": \"Du thé.\"}\n```";
    let content = json!([{"type": "text", "text": text}]);
    let usage = json!({"input_tokens": 5, "output_tokens": 5});
    let reply = json!({"content": content, "output": [{"type": "message", "content": content}], "usage": usage});
    let mock = Mock::start(move |_| ("200 OK", reply.to_string()));
    for (agent, path) in [("anthropic", "/v1/messages"), ("openai", "/responses")] {
        let room = Room::new()
            .with_env("OPENPROSE_AGENT", agent)
            .with_env("OPENPROSE_DEFAULT_MODEL", "m");
        room.set_env(&format!("{}_BASE_URL", agent.to_uppercase()), &mock.address);
        room.git(&["config", "prose.openaiApi", "responses"]);
        contract(&room, None);
        room.commit_file("en/a.md", "Tea.\n");
        room.prose("reconcile").ok();
        assert_eq!(room.read("fr/a.md"), "Du thé.\n");
        assert!(matches!(&mock.take()[..], [only] if only.head[0].contains(path)));
    }
}

#[test]
fn a_rejected_block_is_asked_for_again_with_the_reviewers_note() {
    let room = Room::new();
    contract(&room, None);
    room.agent(&format!("cat >\"$HOME/prompt\"\n{MARK}"));
    pass(&room);
    room.git(&["config", "prose.to", "bot"]);
    edit(&room, "en/a.md", "three", "four");
    pass(&room);
    room.prose("reject tr -m 'too formal'").ok();
    edit(&room, "en/a.md", "hot", "warm");
    assert_eq!(pass(&room), ["Wait four minutes.", "Drink it warm."]);
    assert!(room.read_home("prompt").contains("too formal"));
}

#[test]
fn an_agent_is_shown_a_failed_check_and_may_mend_its_blocks_once() {
    let room = Room::new();
    let node = room
        .node("tr")
        .requires("each `en/*.md`")
        .runtime("publish", "fr/**")
        .runtime("by", "block");
    node.runtime("check", "! grep -r hot fr").by_agent();
    room.write_home("asked", "");
    room.agent(&format!("cat >\"$HOME/prompt\"\n{MARK}"));
    room.commit_file("en/a.md", "Drink it hot.\n");
    room.prose("reconcile").exits(1).says("git prose trigger");
    assert_eq!(blocks(&room)[1]["refused"]["result"], "«Drink it hot.»");
    assert!(room.read_home("prompt").contains("fr/a.md:«Drink it hot.»"));
    room.agent(&format!(
        "grep -q refused && echo s/hot/chaud/ >\"$HOME/spoil\"\n{MARK}"
    ));
    room.prose(&format!("trigger {NODE}")).ok();
    assert_eq!(room.read("fr/a.md"), "«Drink it chaud.»\n");
    assert_eq!(room.prose("cost --json").json()["total"]["fresh"], 400);
}
