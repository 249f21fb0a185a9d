//! What moves a fingerprint, what the gate refuses, and the canonical form.

use serde_json::{Value, json};

use super::cel::Condition;
use super::*;
use crate::pure::id::Instant;

const NOW: &str = "2026-03-02T09:00:00Z";

fn now() -> Instant {
    NOW.parse().unwrap()
}

fn canonicalizer() -> Canonicalizer {
    let rule = |field, effect| Rule {
        field: Field::parse(field),
        effect,
    };
    let of_a = [
        ("tags", Effect::Unordered),
        ("name", Effect::IgnoreCase),
        ("note", Effect::IgnoreWhiteSpace),
        ("price", Effect::RoundTo(0.01)),
    ];
    let facets = vec![
        FacetRules {
            name: "a".into(),
            rules: of_a.map(|(field, effect)| rule(field, effect)).into(),
        },
        FacetRules {
            name: "b".into(),
            rules: vec![rule("kept", Effect::Material)],
        },
    ];
    Canonicalizer {
        rules: vec![rule("at", Effect::Immaterial)],
        facets,
    }
}

/// One meaning for each `n`, written in a way that `rng` picks.
fn spelled(n: u32, rng: &mut fastrand::Rng) -> Truth {
    let mut tags = [n, n + 1, n + 2];
    rng.shuffle(&mut tags);
    let mut fields = [
        format!(r#""tags": {tags:?}"#),
        format!(r#""count": {n}{}"#, rng.choice(["", ".0", "e0"]).unwrap()),
        format!(
            r#""name": "{}""#,
            rng.choice(["élan", "ÉLAN", "Élan"]).unwrap()
        ),
        format!(r#""note": "x{}y""#, rng.choice([" ", "  ", "\\n"]).unwrap()),
        format!(r#""price": {n}.25{:02}"#, rng.u8(..49)),
        format!(r#""steps": [{{"at": {}}}, 1, 2]"#, rng.u32(..)),
        format!(r#""valid_until": "{}-01-01""#, rng.u32(2027..2100)),
    ];
    rng.shuffle(&mut fields);
    let text = format!(
        r#"{{"at": {0}, "b": {{"kept": {n}, "other": {0}}}, "a": {{{1}}}}}"#,
        rng.u32(..),
        fields.join(",")
    );
    json::parse_truth(text.as_bytes()).unwrap()
}

fn moved(old: &Truth, new: &Truth) -> Vec<String> {
    let [old, new] = [old, new].map(|truth| {
        canonicalizer()
            .apply(&Packed::of_truth(truth), now())
            .fingerprints
    });
    new.iter()
        .filter(|(facet, token)| old[*facet] != **token)
        .map(|(facet, _)| facet.to_string())
        .collect()
}

#[test]
fn immaterial_edits_move_nothing_and_material_ones_move_their_facet() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let n = rng.u32(..100_000);
        let old = spelled(n, &mut rng);
        assert_eq!(moved(&old, &spelled(n, &mut rng)), [""; 0], "seed {seed}");
        for (facet, field, value) in [
            ("a", "tags", json!([n, n, n + 1, n + 2])),
            ("a", "count", json!(n.to_string())),
            ("a", "name", json!("elan")),
            ("a", "note", json!("X y")),
            ("a", "price", json!(f64::from(n) + 0.26)),
            ("a", "steps", json!([{}, 2, 1])),
            ("a", "valid_until", json!(NOW)),
            ("a", "new", Value::Null),
            ("b", "kept", json!(n + 1)),
        ] {
            let mut new = spelled(n, &mut rng);
            new[facet][field] = value;
            assert_eq!(
                moved(&old, &new),
                ["@atomic", facet],
                "seed {seed}, {field}"
            );
        }
    }
}

#[test]
fn the_gate_says_why() {
    let postconditions = [
        Postcondition {
            id: "p1".into(),
            text: "grows".into(),
            cel: Some("prior == null && truth.a + 1 > inputs.x".into()),
        },
        Postcondition {
            id: "p2".into(),
            text: "reads well".into(),
            cel: None,
        },
    ];
    for (truth, attested, want) in [
        (json!({"a": 1, "b": null}), None, None),
        (
            json!({"a": 1, "b": null}),
            Some(vec!["p2".to_owned()]),
            None,
        ),
        (
            json!({"a": 1, "b": null}),
            Some(vec![]),
            Some("postcondition_unattested"),
        ),
        (
            json!({"a": 0, "b": null}),
            None,
            Some("postcondition_failed"),
        ),
        (
            json!({"a": "one", "b": null}),
            None,
            Some("postcondition_failed"),
        ),
        (json!({"a": 1}), None, Some("facet_missing")),
        (
            json!({"a": 1, "b": {"other": 1}}),
            None,
            Some("nothing_material"),
        ),
        (
            json!({"a": 1, "b": null, "valid_until": "soon"}),
            None,
            Some("truth_invalid"),
        ),
    ] {
        let inputs = Packed::of(&json!({"x": 1}));
        let evidence = Evidence {
            texts: &Default::default(),
            prior: Part::default(),
            inputs: inputs.part(),
            now: now(),
            attested: attested.as_deref(),
        };
        let refusal = check(
            &Packed::of(&truth),
            &canonicalizer(),
            &postconditions,
            &evidence,
        )
        .err();
        assert_eq!(refusal.map(|it| it.code()), want, "{truth}");
    }
}

#[test]
fn json_past_a_limit_is_refused() {
    let nested =
        |depth| json::parse(format!("{}{}", "[".repeat(depth), "]".repeat(depth)).as_bytes());
    assert!(nested(100).is_ok());
    assert!(matches!(nested(101), Err(json::Error::TooDeep)));
    assert!(matches!(
        json::parse(b"[\n18446744073709551616]"),
        Err(json::Error::LongInteger(2))
    ));
    assert!(json::parse(br#""\"18446744073709551616""#).is_ok());
    assert!(matches!(
        json::parse_truth(b"[]"),
        Err(json::Error::NotAnObject)
    ));
    assert!(matches!(
        json::parse_truth(&vec![b' '; json::MAX_TRUTH_BYTES + 1]),
        Err(json::Error::TooLarge)
    ));
}

/// JSON text with keys out of order and repeated, and every kind of number.
fn any_json(rng: &mut fastrand::Rng, depth: u32) -> String {
    const SCALARS: &str = r#"null true false 0 127 128 -1 -129 18446744073709551615 -9223372036854775808 1.0 -0.5 1e300 "" "é\n""#;
    let long = format!("\"{}\"", "x".repeat(200));
    let count = rng.usize(..5);
    match rng.u32(..2 + depth) {
        0 | 1 => rng
            .choice(SCALARS.split(' ').chain([&*long]).collect::<Vec<_>>())
            .unwrap()
            .to_owned(),
        2 => format!(
            "[{}]",
            (0..count)
                .map(|_| any_json(rng, depth - 1))
                .collect::<Vec<_>>()
                .join(",")
        ),
        _ => {
            let mut field = |_| {
                let key = rng
                    .choice([r#""""#, r#""a""#, r#""ab""#, r#""b""#, r#""é""#, &long])
                    .unwrap();
                format!("{key}:{}", any_json(rng, depth - 1))
            };
            format!(
                "{{{}}}",
                (0..count).map(&mut field).collect::<Vec<_>>().join(",")
            )
        }
    }
}

#[test]
fn a_packed_value_is_what_serde_json_reads_and_is_stored_the_same() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let [old, new] = [(); 2].map(|()| format!("{{\"v\": {}}}", any_json(&mut rng, 4)));
        let [a, b] = [&old, &new].map(|text| json::pack_truth(text.as_bytes()).unwrap());
        let [x, y] = [&old, &new].map(|text| serde_json::from_str::<Value>(text).unwrap());
        assert_eq!(json::pretty(&a), json::pretty(&x), "{old}");
        assert!(a == Packed::of(&x), "{old}");
        let mut differs = false;
        changes(a.part(), b.part(), &mut |change| {
            differs |= change.old != change.new
        });
        assert_eq!(differs, x != y, "{old} {new}");
    }
}

#[test]
fn a_truth_that_indenting_would_blow_up_is_refused() {
    let deep = |items| {
        format!(
            "{{\"a\":{}{}0{}}}",
            "[".repeat(98),
            "0,".repeat(items),
            "]".repeat(98)
        )
    };
    assert!(json::pack_truth(deep(1000).as_bytes()).is_ok());
    assert!(matches!(
        json::pack_truth(deep(1_400_000).as_bytes()),
        Err(json::Error::TooLargeIndented)
    ));
}

#[test]
fn the_canonical_form_is_rfc_8785_with_exact_integers() {
    for (text, want) in [
        (
            "[1.0, -0.0, 4.50, 2e-3, 1e-7, 1e20, 1E21, 333333333.33333329]",
            "[1,0,4.5,0.002,1e-7,100000000000000000000,1e+21,333333333.3333333]",
        ),
        (
            "[18446744073709551615, -9007199254740993]",
            "[18446744073709551615,-9007199254740993]",
        ),
        (
            r#"{"\ufb33": 1, "\ud83d\ude00": 2, "b": 3, "B": "\u000f\n\/"}"#,
            "{\"B\":\"\\u000f\\n/\",\"b\":3,\"😀\":2,\"\u{fb33}\":1}",
        ),
    ] {
        assert_eq!(
            String::from_utf8(json::canonical(&json::parse(text.as_bytes()).unwrap())).unwrap(),
            want
        );
    }
}

#[test]
fn hostile_cel_is_an_error_and_no_crash() {
    let chains = ["+1", ".a", "[0]", "<1", ".f()", "?1:1"]
        .map(|link| format!("truth{}", link.repeat(1_990 / link.len())));
    let nests = ["(", "[", "!", "-", "{1:", "f("]
        .map(|open| format!("{}truth", open.repeat(1_990 / open.len())));
    let closed = format!("{}truth{}", "(".repeat(90), ")".repeat(90));
    let odd = [
        "-9223372036854775808 % -1",
        "'\\ud800'",
        "'é'[1]",
        "duration('9999999999999h')",
        "now + duration('2562047h') + now",
        "a{b: 1}",
        "é",
        "\0",
    ];
    for source in chains
        .iter()
        .chain(&nests)
        .chain([&closed])
        .map(String::as_str)
        .chain(odd)
    {
        let result = Condition::parse(source).and_then(|condition| {
            assert!(
                condition.free_variables().len() < 3
                    && condition.unknown_function().is_none_or(|name| name == "f")
            );
            condition.holds(&[("truth", &json!(1))], now())
        });
        assert!(result.is_err(), "{source}");
    }
}
