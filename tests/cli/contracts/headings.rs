//! What is meant as a section's heading, and is none.

use crate::room::Room;

fn warnings(room: &Room, body: &str) -> usize {
    room.write(
        "src/job.prose.md",
        format!("---\nkind: responsibility\n---\n\n{body}\n"),
    );
    let output = room.prose("lint --json");
    output.json()["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["code"] == "section_unknown")
        .count()
}

#[test]
fn a_near_miss_is_warned_of_wherever_it_stands() {
    let room = Room::new();
    for heading in [
        "###Requires",
        "###\u{a0}Requires",
        "### \u{200b}Requires",
        "\u{a0}### Requires",
        "###requires: files",
        "**Requires**",
        "__Requires:__",
        "Requires:",
        "Requires\n--------",
        "# Requires",
        "- **Requires**:",
        "- **Requires**: `a.txt`",
        "### Inputs",
        "### Require",
        "## Require",
        "###Reqiures",
        "## Requires",
        "#### Requires",
        "### 1. Requires",
        "### _Requires_",
        "### Requires - files",
        "<h3>Requires</h3>",
        "###Tools",
        "**Execution**",
        "## Schedule",
        "### Invariant",
    ] {
        let missed = format!("{heading}\n\n- `in.txt`\n\n");
        let maintains = "### Maintains\n\nA thing.\n\n";
        assert_eq!(
            warnings(&room, &format!("{missed}{maintains}")),
            1,
            "{heading} first"
        );
        assert_eq!(
            warnings(&room, &format!("{maintains}{missed}")),
            1,
            "{heading} last"
        );
    }
    assert_eq!(
        warnings(&room, "### Maintains\n\n- a thing\n###Requires\n- `in.txt`"),
        1
    );
}

#[test]
fn ordinary_text_is_no_near_miss() {
    let body = "Requires care.\n\n### Maintains\n\n**Postconditions:**\n- It is true\n\n**Facets**\n\n**Errors** — rare\n\n#### schedule\n\n\
        - **Runtime:** in minutes\n\n```\n###Requires\n```\n\n### Edits\n\n### Runtime notes";
    assert_eq!(warnings(&Room::new(), body), 0);
}

#[test]
fn a_near_miss_holds_its_job() {
    let room = Room::new();
    room.node("job").requires("`in.txt`").render("echo {}");
    room.replace("src/job.prose.md", "### Requires", "###Requires");
    room.commit();
    room.prose("reconcile")
        .exits(1)
        .ran(&[])
        .says("section_unknown");
    room.prose("status").says("section_unknown");
}
