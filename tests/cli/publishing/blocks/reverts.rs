//! A person reverts renders by block.

use super::*;

fn spent(room: &Room) -> Value {
    room.prose("cost --json").ok().json()["total"]["fresh"].take()
}

#[test]
fn a_revert_that_git_merges_with_a_later_render_is_no_correction() {
    for flag in ["--rebase", "--no-rebase"] {
        let room = translated();
        edit(&room, "en/a.md", "hot", "cold");
        pass(&room);
        edit(&room, "en/a.md", "Boil", "Heat");
        let laptop = room.clone_to("laptop", &[]);
        laptop.prose("init").ok();
        pass(&laptop);
        room.git(&["revert", "--no-edit", "HEAD~"]);
        laptop.git(&["pull", "-q", "--no-edit", flag]);
        assert_eq!(pass(&laptop), ["Drink it cold."], "{flag}");
        edit(&laptop, "fr/a.md", "cold", "hot");
        edit(&laptop, "en/a.md", "three", "five");
        assert_eq!(pass(&laptop), ["Wait five minutes."]);
        laptop.assert_sound();
    }
}

#[test]
fn a_reverted_render_keeps_its_cost_after_its_page_has_gone() {
    let room = translated();
    room.commit_file("en/b.md", "Grind the beans.\n");
    pass(&room);
    room.sh("git revert --no-edit HEAD && git rm -q en/b.md && git commit -qm Delete")
        .ok();
    let clone = room.clone_to("clone", &[]);
    pass(&clone);
    assert_eq!(spent(&clone), 200);
    clone.assert_quiet();
    clone.assert_sound();
}

#[test]
fn a_reverted_render_keeps_its_cost_though_a_join_had_passed_it_over() {
    let room = translated().with_env("OPENPROSE_TO", "bot");
    edit(&room, "en/a.md", "three", "four");
    pass(&room);
    edit(&room, "en/a.md", "hot", "cold");
    edit(&room, "fr/a.md", "«Wait three minutes.»", "Patientez.");
    pass(&room);
    room.sh("git merge -q --no-ff --no-edit bot && git revert -m1 --no-edit HEAD")
        .ok();
    let clone = room.clone_to("clone", &[]);
    assert!(pass(&clone).is_empty());
    assert_eq!(spent(&clone), 300);
}

#[test]
fn a_revert_is_known_though_a_render_in_it_only_recorded_a_correction() {
    let room = translated();
    room.commit_file("en/b.md", "Pour the milk.\n");
    assert_eq!(pass(&room).len(), 1);
    edit(&room, "fr/a.md", "«Drink it hot.»", "Buvez chaud.");
    edit(&room, "fr/a.md", "«Boil the water.»\n\n", "");
    edit(&room, "en/a.md", "Boil the water.\n\n", "");
    edit(&room, "en/b.md", "milk", "cream");
    assert_eq!(pass(&room).len(), 1);
    room.git(&["revert", "--no-edit", "HEAD"]);
    assert!(pass(&room).is_empty());
    assert_eq!(room.read("fr/b.md"), "«Pour the milk.»\n");
    room.assert_sound();
}
