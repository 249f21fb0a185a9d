//! What is put in place outside the repository's history: hook scripts, completions and the manual page.

use crate::git::hooks::{current, edit_and, hooked};
use crate::room::Room;

/// Every name under `.git` that has to do with hooks, with its mode, its target and its bytes.
fn hook_files(room: &Room) -> String {
    room.sh("ls -ldA .git/hooks*/* | awk '{ print $1, $9, $11 }'; ls -d .git/hooks*; cat .git/hooks*/* | cksum").stdout
}

fn write_hook(room: &Room, path: &str, text: &str) {
    room.write(path, text);
    room.sh(&format!("chmod 750 {path}")).ok();
}

#[test]
fn earlier_hooks_of_every_kind_go_on_working_and_are_put_back() {
    let ran = "echo \"$(basename \"$0\")\" >>\"$HOME/ran\"";
    for (set_up, runs) in [
        (
            "printf '#!/bin/sh\\n%s\\nexit 0\\n' \"$RAN\" >$H; chmod 750 $H",
            true,
        ),
        ("printf '%s\\nexec true\\n' \"$RAN\" >$H; chmod +x $H", true),
        (
            "echo \"$RAN\" >.git/hooks/.lib; echo '. \"$(dirname \"$0\")/.lib\"' >$H; chmod +x $H",
            true,
        ),
        (
            "echo \"$RAN\" >../shared; chmod +x ../shared; ln -s ../../../shared $H",
            true,
        ),
        (
            "echo \"$RAN\" >.git/hooks/all; chmod +x .git/hooks/all; ln -s all $H",
            true,
        ),
        ("echo \"$RAN\" >$H", false),
        ("ln -s nowhere $H", false),
        ("cp /usr/bin/true $H", false),
    ] {
        let room = current()
            .with_env("RAN", ran)
            .with_env("H", ".git/hooks/post-commit");
        room.sh(&format!("mkdir -p .git/hooks; : >$HOME/ran; {set_up}"))
            .ok();
        let before = hook_files(&room);
        room.prose("hooks install").ok().says("yours runs first");
        edit_and(&room, 1, "git commit -qam edit")
            .ok()
            .ran(&["copy"]);
        room.prose("hooks install --on-pull").ok();
        let output = edit_and(&room, 2, "git commit -qam edit")
            .ok()
            .ran(&["copy"]);
        assert!(!output.stderr.contains("hooks"), "{output}");
        assert_eq!(
            room.read_home("ran"),
            "post-commit\n".repeat(if runs { 2 } else { 0 }),
            "{set_up}"
        );
        room.prose("hooks uninstall").ok();
        assert_eq!(hook_files(&room), before, "{set_up}");
        edit_and(&room, 3, "git commit -qam edit").ok().ran(&[]);
    }
}

#[test]
fn a_hook_that_links_to_a_replaced_one_keeps_its_meaning() {
    let room = current();
    write_hook(
        &room,
        ".git/hooks/post-commit",
        "#!/bin/sh\necho \"${0##*/}\" >>\"$HOME/ran\"\n",
    );
    room.sh("ln -s post-commit .git/hooks/commit-msg").ok();
    let before = hook_files(&room);
    room.prose("hooks install").ok();
    for n in [1, 2] {
        edit_and(&room, n, "git commit -qam edit")
            .ok()
            .ran(&["copy"]);
    }
    assert_eq!(room.read_home("ran"), "commit-msg\npost-commit\n".repeat(2));
    room.prose("hooks uninstall").ok();
    assert_eq!(hook_files(&room), before);
}

#[test]
fn an_earlier_pre_commit_is_shielded_from_passes_and_can_still_refuse() {
    let room = current();
    room.commit_file("in.json", "{}");
    write_hook(
        &room,
        ".git/hooks/pre-commit",
        "#!/bin/sh\ngit-prose reconcile; echo \"pass: $?\"; exit 7\n",
    );
    room.prose("hooks install").ok();
    room.sh("git commit --allow-empty -m refused")
        .exits(1)
        .says("pass: 3");
    room.pass(&["copy"]);
}

#[test]
fn a_hook_written_over_ours_loses_nothing() {
    let room = current();
    write_hook(&room, ".git/hooks/pre-commit", "first");
    room.prose("hooks install").ok();
    write_hook(&room, ".git/hooks/pre-commit", "second");
    for command in ["hooks install", "hooks uninstall"] {
        room.prose(command)
            .exits(1)
            .says("hooks.before-prose/pre-commit");
        assert_eq!(
            room.read(".git/hooks/pre-commit") + &room.read(".git/hooks.before-prose/pre-commit"),
            "secondfirst"
        );
    }
}

#[test]
fn shared_and_tracked_directories_are_never_written() {
    for set_up in [
        "git config core.hooksPath tracked",
        "git config --global core.hooksPath '~/hooks'",
        "git config core.hooksPath .git/../tracked",
        "ln -s ../tracked .git/hooks",
    ] {
        let room = current();
        room.commit_file("tracked/README", "");
        room.sh(set_up).ok();
        room.prose("hooks install")
            .ok()
            .says("git-prose hook post-commit \"$@\"");
        room.prose("hooks uninstall").ok();
        assert!(!room.home("hooks").exists());
        assert_eq!(room.git(&["status", "-s", "--ignored", "tracked"]), "");
    }
}

#[test]
fn the_branch_is_set_once() {
    let room = current();
    room.git(&["switch", "-q", "--detach"]);
    room.prose("hooks install").exits(2).says("prose.branch");
    room.sh("git switch -q main && git prose hooks install && git switch -qc topic && git prose hooks install").ok();
    assert_eq!(
        room.git(&["config", "--local", "--get-regexp", "^prose"]),
        "prose.branch main\nprose.hookroot ."
    );
}

#[test]
fn a_short_path_is_enough_and_a_missing_program_is_one_warning() {
    let room = hooked("");
    let commit = "git=$(command -v git); PATH=/nowhere \"$git\" commit -qam edit";
    edit_and(&room, 1, commit).ok().ran(&["copy"]);
    // The program may also be on the PATH of whoever runs the tests.
    room.sh("for hook in .git/hooks/*; do sed '/PATH=/d' $hook >../hook; cat ../hook >$hook; done")
        .ok();
    let output = edit_and(&room, 2, commit)
        .ok()
        .ran(&[])
        .says("git-prose is missing");
    assert_eq!(output.stderr.lines().count(), 1, "{output}");
}

#[test]
fn bash_completes_both_spellings() {
    let room = Room::new();
    room.write_home("script", &room.prose("completions bash").ok().stdout);
    let complete = |call: &str| {
        room.write_home(
            "try",
            &format!(". ~/script; {call}; echo \"${{COMPREPLY[@]}}\""),
        );
        room.sh("bash ~/try").ok().stdout
    };
    assert_eq!(
        complete(
            "COMP_WORDS=(git-prose reco) COMP_CWORD=1; $(complete -p git-prose | grep -o '_[a-z]*') git-prose reco git-prose"
        ),
        "reconcile\n"
    );
    let from_git = "words=(git -C . prose hooks install --on) cword=6 __git_cmd_idx=3 cur=--on prev=install; _git_prose";
    assert_eq!(complete(from_git), "--on-pull\n");
}

#[test]
fn the_manual_page_goes_beside_the_program_and_covers_every_command() {
    let room = Room::new();
    room.prose("man --install")
        .ok()
        .says("/share/man/man1/git-prose.1");
    let page = room.read("../share/man/man1/git-prose.1");
    assert_eq!(page, room.prose("man").ok().stdout);
    for part in [
        ".SS \"git prose reconcile\"",
        ".SS \"git prose hooks install\"",
        "\\-\\-on\\-pull",
        "Exit status",
    ] {
        assert!(page.contains(part), "{part}");
    }
}
