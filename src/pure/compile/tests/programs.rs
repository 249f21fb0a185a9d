//! Whole roots: errors, fingerprints and the manifest.

use super::*;

const SAMPLE: &str = "### Requires\n\n- `stock` from `shop`: what is left on the shelves (not `prices`)\n- `a/*.md`\n\n\
    ### Maintains\n\nImmaterial: `at`. All the rest is the point.\n\n#### sum\n\nPostconditions:\n\n- Some is there: `truth.sum>0`\n\n\
    ### Schedule\n\n- every weekday at 09:00 Europe/Paris\n\n### Execution\n\nFirst call `tidy` and then add it up.\n\n\
    ### Runtime\n\n- `command`: `./run.sh`";

fn codes(program: &Program) -> Vec<&str> {
    program
        .all_diagnostics()
        .map(|it| it.code.as_str())
        .collect()
}

#[test]
fn a_broken_contract_is_a_held_stub() {
    for (text, code) in [
        (b"---\nkind: [\n---\n".to_vec(), "contract_unreadable"),
        (b"---\nkind: gateway\n".to_vec(), "contract_unreadable"),
        (b"caf\xe9".to_vec(), "contract_unreadable"),
        (
            vec![b'a'; crate::pure::contract::MAX_BYTES + 1],
            "contract_unreadable",
        ),
        ("+ ".repeat(10_000).into_bytes(), "contract_unreadable"),
        (b"---\nkind: service\n---\n".to_vec(), "kind_retired"),
        (b"---\nkind: chore\n---\n".to_vec(), "kind_unknown"),
        (b"---\n---\n".to_vec(), "kind_unknown"),
        (
            b"---\nname: a@b\nkind: gateway\n---\n".to_vec(),
            "name_invalid",
        ),
    ] {
        let draft = draft("src/it.prose.md", &text);
        assert_eq!(draft.nodes[0].intent.hold().unwrap().code, code);
    }
}

#[test]
fn duplicates_and_broken_functions_hold_their_nodes() {
    assert_eq!(
        codes(&compile(&[node("a", ""), node("A", "")])),
        ["duplicate_name"]
    );
    let with_id = |name| file(name, "gateway\nid: same", "");
    assert_eq!(
        codes(&compile(&[with_id("a"), with_id("b")])),
        ["duplicate_id"; 2]
    );
    let program = compile(&[
        file("tidy", "function\nx: [", ""),
        node("it", "### Execution\n\ncall tidy"),
    ]);
    assert_eq!(
        (codes(&program), program.nodes.len()),
        (vec!["contract_unreadable", "call_broken"], 1)
    );
}

#[test]
fn a_cycle_holds_only_its_members_however_long_it_is() {
    let needs = |name: &str, other: &str| {
        node(
            name,
            &format!("### Requires\n\n- the whole truth of `{other}`"),
        )
    };
    let program = compile(&[needs("a", "b"), needs("b", "a"), needs("c", "a")]);
    assert_eq!(codes(&program), ["cycle"; 2]);
    assert!(
        program.nodes[0]
            .hold()
            .unwrap()
            .message
            .ends_with("a → b → a")
    );
    let ring: Vec<_> = (0..3_000)
        .map(|n| needs(&format!("n{n}"), &format!("n{}", (n + 1) % 3_000)))
        .collect();
    assert!(
        compile(&ring)
            .nodes
            .iter()
            .all(|node| node.hold().is_some() && node.edges.len() == 1)
    );
}

#[test]
fn the_fingerprint_covers_what_is_called_and_run() {
    let fingerprint = |body: &str, inner: &str, token: &str| {
        let tidy = file(
            "tidy",
            "function",
            "### Shape\n\n- `delegates`:\n  - `inner`: the work",
        );
        let files = [node("it", body), tidy, file("inner", "function", inner)];
        it(compile_with(&files, &|path| {
            (path == "run.sh").then(|| token.to_owned())
        }))
        .contract_fingerprint
    };
    let base = fingerprint(SAMPLE, "One.", "1");
    assert_ne!(base, fingerprint(SAMPLE, "Two.", "1"));
    assert_ne!(base, fingerprint(SAMPLE, "One.", "2"));
    assert_ne!(
        base,
        fingerprint(&SAMPLE.replace("sum>0", "sum >0"), "One.", "1")
    );
    let watched = SAMPLE.replace("a/*.md", "run.sh");
    assert_eq!(
        fingerprint(&watched, "One.", "1"),
        fingerprint(&watched, "One.", "2")
    );
    let inline = |text| format!("{SAMPLE}\n\n## tidy\n\n### Returns\n\n{text}");
    assert_eq!(
        fingerprint(&inline("A."), "One.", "1"),
        fingerprint(&inline("A."), "Two.", "1")
    );
    assert_ne!(
        fingerprint(&inline("A."), "One.", "1"),
        fingerprint(&inline("B."), "One.", "1")
    );
}

#[test]
fn reformatting_never_moves_a_fingerprint() {
    let base = intent(SAMPLE).contract_fingerprint;
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut text = format!(
            "---\nname: n{seed}\nid: i{seed}\nversion: {seed}\nkind: responsibility\n---\n# T{seed}\n"
        );
        let bullet = rng.choice(["- ", "* ", "+ ", "1. "]).unwrap();
        for line in SAMPLE.lines() {
            let (marker, rest) = line
                .strip_prefix("- ")
                .map_or(("", line), |rest| (bullet, rest));
            let gaps = if line.starts_with('#') {
                &[" "][..]
            } else {
                &[" ", " ", "  ", "\n", " \n   "]
            };
            let words: String = rest
                .split(' ')
                .map(|word| format!("{}{word}", gaps[rng.usize(..gaps.len())]))
                .collect();
            text += &format!("{marker}{}\n", words.trim_start());
        }
        text += &format!("\n### Description\n\nNumber {seed}.\n");
        let text = if rng.bool() {
            format!("\u{feff}{}", text.replace('\n', "\r\n"))
        } else {
            text
        };
        assert_eq!(
            compile(&[(format!("{seed}.prose.md"), text.clone())]).nodes[0].contract_fingerprint,
            base,
            "{text}"
        );
    }
}

#[test]
fn mangled_contracts_compile_and_survive_the_cache() {
    let scraps: Vec<_> = "`|```|\n|\n- |\n  - |\n## |\n#### |\n> |**|(|)|:|.|é|\\|<!--|\0|\r|\t|---\n| not |!|'s|Material:| is |every |1:|Postcondition".split('|').collect();
    for seed in 0..1_500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (path, mut text) = node(
            "it",
            &SAMPLE.replace(
                "Schedule",
                if rng.bool() { "Schedule" } else { "Continuity" },
            ),
        );
        for _ in 0..rng.usize(1..25) {
            let at = text.floor_char_boundary(
                rng.usize(if seed % 8 == 0 { 0 } else { 38 }..text.len().max(39)),
            );
            let end = text.floor_char_boundary(at + rng.usize(..6));
            text.replace_range(at..end, scraps[rng.usize(..scraps.len())]);
        }
        let program = compile(&[
            node("shop", "### Maintains\n\n#### stock"),
            (path.clone(), text.clone()),
        ]);
        assert!(
            program
                .all_diagnostics()
                .all(|it| it.line > 0 && it.column + it.width <= it.source_line.chars().count() + 1)
        );
        let bytes = postcard::to_stdvec(&draft(&path, text.as_bytes())).unwrap();
        assert_eq!(
            postcard::to_stdvec(&postcard::from_bytes::<Draft>(&bytes).unwrap()).unwrap(),
            bytes
        );
    }
}

#[test]
fn the_manifest_has_exactly_the_fields_of_the_ir() {
    let program = compile(&[
        file("a", "gateway", "### Maintains\n\n#### f"),
        node("b", "### Requires\n\n- `a.f`\n- `x`"),
    ]);
    let [a, b] = [0, 1].map(|index| program.nodes[index].contract_fingerprint);
    let want = serde_json::json!({
        "kind": "openprose.compile-phase-ir", "version": 2,
        "sources": [{"path": "src/a.prose.md", "kind": "gateway", "name": "a"}, {"path": "src/b.prose.md", "kind": "responsibility", "name": "b"}],
        "topology": {
            "nodes": [{"node": "a", "contract_fingerprint": a, "wake_source": "external"}, {"node": "b", "contract_fingerprint": b, "wake_source": "input"}],
            "edges": [{"subscriber": "b", "producer": "a", "facet": "f"}], "entry_points": ["a"], "acyclic": true,
        },
        "canonicalizers": [{"node": "a", "artifact": "a", "facets": ["@atomic", "f"]}, {"node": "b", "artifact": "b", "facets": ["@atomic"]}],
        "postconditions": [{"node": "a", "artifact": "a", "mode": "deterministic"}, {"node": "b", "artifact": "b", "mode": "deterministic"}],
        "contract_fingerprints": {"a": a, "b": b},
        "diagnostics": [{"severity": "warning", "message": "need_unresolved: no other node is named `x` or declares it", "sourcePath": "src/b.prose.md"}],
    });
    assert_eq!(
        serde_json::to_value(manifest(&program, &|node| node.name.to_string())).unwrap(),
        want
    );
}
