//! Each wiring rule, and the needs that must stay unwired.

use super::*;

fn check(rows: &[(&str, &str)]) {
    let run = |need: &str| {
        it(compile(&[
            node(
                "shop",
                "# Corner Shop\n\n### Maintains\n\n#### stock\n\n#### prices\n\n#### notes",
            ),
            node("depot", "### Maintains\n\n#### trucks\n\n#### notes"),
            node("till", "### Maintains\n\n- `takings`: the day's sum"),
            file("mail", "gateway", "### Maintains\n\n#### letter:&lt;id&gt;"),
            file(
                "desk",
                "gateway",
                "### Maintains\n\n#### call:a\n\n#### call:b",
            ),
            node(
                "it",
                &format!("### Requires\n\n{need}\n\n### Maintains\n\nA sum."),
            ),
        ]))
    };
    table(rows, run, |intent| {
        let files = intent
            .files
            .iter()
            .flat_map(|it| [it.slot().to_string()].into_iter().chain(it.except.clone()));
        let events = intent.fed_by_events.then(|| "@events".to_owned());
        intent
            .edges
            .iter()
            .map(|edge| edge.slot().to_string())
            .chain(files)
            .chain(events)
            .collect()
    });
}

#[test]
fn each_rule_draws_its_edge() {
    check(&[
        ("- prior `stock` from `shop`", ""),
        ("None.", ""),
        ("- `topic`: supplied by the caller", "@events"),
        ("- `shop.stock`", "shop#stock"),
        (
            "- `goods`: what is left. *(Maintained by `shop.stock`.)*",
            "shop#stock",
        ),
        ("- the files of `shop`", "shop#@files"),
        ("- the whole truth of `shop`", "shop#@atomic"),
        (
            "- totals from `shop`, `depot` and `till` (atomic)",
            "depot#@atomic shop#@atomic till#@atomic",
        ),
        ("- `shop` (via `@atomic`)", "shop#@atomic"),
        ("- `stock` from `shop`", "shop#stock"),
        ("* stock: from the shop", "shop#stock"),
        ("- `stock` and `prices` of `shop`", "shop#prices shop#stock"),
        ("- the shop's `#### prices` facet", "shop#prices"),
        ("- the prices facet of the shop node", "shop#prices"),
        ("- `notes`, kept by the **Corner Shop**", "shop#notes"),
        (
            "- `x`: goods. More words. *(Maintained by `shop`, facet `notes`.)*",
            "shop#notes",
        ),
        (
            "#### notes\n\nFrom the `depot` responsibility.",
            "depot#notes",
        ),
        ("The `trucks` facet.", "depot#trucks"),
        ("- `shop`: all that it knows", "shop#@atomic"),
        ("- `trucks`: where they are", "depot#trucks"),
        ("- `takings`: the money", "till#@atomic"),
        ("- `takings` from `till`", "till#@atomic"),
        ("- news from `shop`", "shop#@atomic need_wide"),
        ("- the `letter:<id>` facet of `mail`", "mail#letter:<id>"),
        ("- `call:<id>` from `desk`", "desk#call:<id>"),
        ("- `call:b` from `desk`", "desk#call:b"),
    ]);
}

#[test]
fn paths_are_file_slots() {
    check(&[
        ("- `docs/**/*.md`: pages like these", "files:docs/**/*.md"),
        ("- **/docs/**/*.md: pages", "files:**/docs/**/*.md"),
        ("- src/__init__.py", "files:src/__init__.py"),
        ("- `./Makefile`", "files:Makefile"),
        (
            "- `a.txt` and `my docs/`: both",
            "files:a.txt files:my docs",
        ),
        ("- `shop.json`", "files:shop.json"),
        ("- `src/`\n- `!src/gen/**`", "files:src src/gen/**"),
        (
            "### Receives\n\n- Files: in/*.csv, !in/old.csv",
            "files:in/*.csv in/old.csv",
        ),
        ("- `../up.txt`", "need_unresolved"),
        ("- `/etc/hosts`", "need_unresolved"),
        ("- `https://example.com/feed.json`", "need_unresolved"),
        ("- each `docs/*.md`: a page", "files:docs/*.md"),
        ("- `git log --all`", "need_unresolved"),
    ]);
}

#[test]
fn a_sentence_may_name_files_or_put_a_node_in_brackets() {
    check(&[
        (
            "- `api`: the public API of `lib/*.py`",
            "files:lib/*.py view_suggested",
        ),
        (
            "- the `Install` section of `README.md`",
            "files:README.md view_suggested",
        ),
        (
            "- the `project.version` key in `a.toml`",
            "files:a.toml view_suggested",
        ),
        ("- `rates` from `rates.csv`", "files:rates.csv"),
        ("- `rates`: as described in `a.md`", "need_unresolved"),
        ("- `stock`: a copy of `a.csv`", "need_unresolved"),
        ("- `Makefile` and the text of `a.md`", "need_unresolved"),
        ("- Cash Box (`till`) gateway's truth", "till#@atomic"),
    ]);
}

#[test]
fn what_a_need_names_and_does_not_watch_is_said() {
    check(&[
        (
            "- the `till` gateway's truth, and `a.md`",
            "till#@atomic need_partial",
        ),
        (
            "- the `till` gateway's truth, and `a.md`\n- `*.md`",
            "till#@atomic files:*.md",
        ),
        ("- `stock` from `shop`, not `a.md`", "shop#stock"),
        (
            "- `a.md`, and the truth of `till`",
            "files:a.md need_partial",
        ),
        (
            "- `a.md` for the text, plus `b.md`",
            "files:a.md need_partial",
        ),
        ("- `docs/`: it starts at `index.md`", "files:docs"),
        ("- `a.md` at revision `abcdef1`", "files:a.md need_partial"),
    ]);
}

#[test]
fn a_pin_holds_in_any_wording() {
    for pin in [
        "at revision blake3:000000000000",
        "at revision `000000000000`",
        "at revision: `blake3:000000000000`",
        "pinned to revision `blake3:000000000000`",
        "at contract revision `blake3:000000000000`",
        "(revision 0000000)",
        "at revision `v2`",
    ] {
        check(&[
            (
                &format!("- the whole truth of `till` {pin}"),
                "till#@atomic revision_moved",
            ),
            (
                &format!("- the `till` (Cash) node {pin}"),
                "till#@atomic revision_moved",
            ),
        ]);
    }
    check(&[("- the latest revision of `till`", "till#@atomic")]);
}

#[test]
fn negations_and_commentary_make_no_edge() {
    check(&[
        (
            "- `stock` from `shop` (not `prices`, not `@atomic`)",
            "shop#stock",
        ),
        (
            "- `stock` from `shop`, never on `prices` or `notes`",
            "shop#stock",
        ),
        ("- `notes` from `depot`, not from `shop`", "depot#notes"),
        (
            "- `stock` from `shop`. The `prices` facet of `depot` is another matter.",
            "shop#stock",
        ),
        (
            "Once `trucks` from `depot`.\n\n- `stock` from `shop`\n  - see `till`'s sums",
            "shop#stock",
        ),
        ("- `trucks`, but not from `depot`", "need_unresolved"),
        ("- `trucks` is not needed", "need_unresolved"),
    ]);
}

#[test]
fn doubt_leaves_the_whole_need_unwired() {
    check(&[
        ("- `stock` from `shpo`", "need_unresolved"),
        ("- `stock` from nobody", "need_unresolved"),
        ("- `stokc` from `shop`", "need_unresolved"),
        ("- `shop.stokc`", "need_unresolved"),
        ("- `nobody.stock`", "need_unresolved"),
        ("- `stock` and `wages` from `shop`", "need_unresolved"),
        (
            "- the whole truth of `shop` and `nobody`",
            "need_unresolved",
        ),
        ("- `stock`: like that of `shop`", "need_unresolved"),
        ("- `stock`, formerly from `shop`", "need_unresolved"),
        ("- a list consumed by the `shop` node", "need_unresolved"),
        ("- a view of shop windows", "need_unresolved"),
        ("- `notes`: remarks", "need_ambiguous"),
        ("- `stock` from `shop` (atomic)", "need_ambiguous"),
        (
            "- `stock` from `shop`, checked against `till`",
            "need_ambiguous",
        ),
        ("- `notes` from `shop` and `depot`", "need_ambiguous"),
    ]);
}

#[test]
fn a_slip_is_shown_with_its_place_and_a_near_name() {
    let program = compile(&[
        node("market", ""),
        node("it", "### Requires\n\n- the whole truth of `makret`"),
    ]);
    let said = it(program).diagnostics.remove(0);
    assert_eq!(
        (said.line, said.column, said.width, &*said.help),
        (8, 3, 27, "did you mean `market`?")
    );
}

#[test]
fn only_a_gateway_without_facets_wires_what_it_emits() {
    for (maintains, edges) in [("Events.", 1), ("#### part", 0)] {
        let gateway = file(
            "door",
            "gateway",
            &format!("### Maintains\n\n{maintains}\n\n### Emits\n\n- it"),
        );
        assert_eq!(it(compile(&[gateway, node("it", "")])).edges.len(), edges);
    }
}
