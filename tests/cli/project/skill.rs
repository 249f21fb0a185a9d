//! The skill for coding agents: its command, and its first job as it tells it.

use crate::room::Room;

const PATH: &str = ".claude/skills/git-prose/SKILL.md";

#[test]
fn the_first_job_goes_as_the_installed_skill_tells_it() {
    let room = Room::new();
    room.commit_file("notes/home.md", "TODO: water the plants\n");
    room.prose("skill install").ok();
    let skill = room.read(PATH);
    assert_eq!(room.read(".agents/skills/git-prose/SKILL.md"), skill);
    let parts = Vec::from_iter(skill.split("```"));
    let mut output = None;
    for pair in parts.chunks_exact(2) {
        let (language, text) = pair[1].split_once('\n').unwrap();
        if language == "sh" {
            output = Some(room.sh(&format!("set -e\n{text}")).ok());
        } else {
            let caption = pair[0].trim_end().lines().last().unwrap();
            room.write(caption.split('`').nth(1).unwrap(), text);
        }
    }
    output
        .unwrap()
        .says("0 errors, 0 warnings")
        .says("water the plants");
    room.prose("test").ok();
    room.prose("skill show render-protocol")
        .ok()
        .says("PROSE_INPUTS");
}

#[test]
fn an_edited_skill_is_replaced_only_by_force() {
    let room = Room::new();
    room.write(PATH, "mine");
    room.prose("skill install").exits(1).says("--force");
    assert!(!room.exists(".agents"));
    room.prose("skill install --force").ok();
    assert_eq!(room.read(PATH), room.prose("skill show").stdout);
}
