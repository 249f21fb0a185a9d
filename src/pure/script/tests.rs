//! What parses and resolves, and that no text makes a parser panic.

use super::*;

fn verdict(text: &str) -> String {
    let target = |name: &str| {
        (name == "f").then(|| Signature {
            parameters: Some(vec![("a".into(), true), ("b".into(), false)]),
            returns: Some(vec!["out".into()]),
        })
    };
    let surface = Surface {
        inputs: vec!["in-put".into(), "xs".into()],
        owes: vec!["out".into()],
        implied: Vec::new(),
        environment: Vec::new(),
        whole: Some("all"),
        is_node: true,
        is_pattern: false,
        target: &target,
    };
    match parse(text, 10).and_then(|script| check(&script, &surface)) {
        Ok(checked) => if checked.asks { "asks" } else { "code" }.to_owned(),
        Err(problem) => format!("{:?} {}", problem.kind, problem.line),
    }
}

const ROWS: [(&str, &str); 38] = [
    ("return call f\n  a: in-put", "code"),
    (
        "let r = call f  # why\n  a: {\n    xs\n    n: 1,\n  }\n\nreturn r",
        "code",
    ),
    (
        "if in-put.is-ok && size(xs)-1 > 0:\n  return { out: \"{xs[0]} {}\" }\nreturn { out: 1 }",
        "code",
    ),
    (
        "if xs look fine: # so\n  return { out: 1 }\nelse:\n  throw \"no\"",
        "asks",
    ),
    (
        "if ***\n  all: is\n  well\n***:\n  return { out: 1 }",
        "asks",
    ),
    (
        "loop until r.out > 2 (max: 3) as n:\n  let r = call f\n    a: n\nreturn r",
        "code",
    ),
    (
        "let out = xs\n  | filter:\n      item\n  | reduce(a, b):\n      do both(a, b)\nreturn { out }\nblock both(a, b):\n  return [a, b]",
        "code",
    ),
    (
        "agent w:\n  persist: true\n  shape:\n    self: [\"a\"]\nlet out = resume: w\n  prompt: \"\"\"a\nb\"\"\"\nreturn { out }",
        "asks",
    ),
    (
        "let out = parallel repeat 2 (\"any\", count: 1):\n  return 1\nreturn { out }",
        "code",
    ),
    ("let input = 1\ninput = 2\nreturn { out: input }", "code"),
    ("return { out: 1 }\n\n  x = 1", "Syntax 12"),
    ("return { out: xs + [1] + xs.length - 1 }", "code"),
    (
        "let out = []\nappend xs[0] + 2 to out\nreturn { out }",
        "code",
    ),
    ("let out = try:\n  xs\ncatch:\n  1\nreturn { out }", "code"),
    (
        "if **xs are few** or xs.length < 1:\n  throw \"\"\"say \"no\"\"\"\"\nreturn { out: 1 }",
        "asks",
    ),
    (
        "loop until **done** (max: 2):\n  xs\nloop while **more** as n:\n  n\nreturn { out: 1 }",
        "asks",
    ),
    ("if **score > 8**:\n  return { out: 1 }", "asks"),
    ("return { all: xs }", "asks"),
    ("exec \"ls\"", "Syntax 10"),
    ("let x = 1 * 2", "Syntax 10"),
    ("if x:\n\treturn 1", "Syntax 11"),
    ("let x = \"a\\qb\"", "Syntax 10"),
    ("try:\n  return { out: 1 }", "Syntax 11"),
    ("else:\n  return 1", "Syntax 10"),
    ("repeat 0:\n  continue", "Syntax 10"),
    ("continue", "Syntax 10"),
    ("input topic: \"a\"", "Syntax 10"),
    ("parallel (count: 2):\n  xs", "Syntax 10"),
    ("return { out: nothing }", "Name 10"),
    ("if xz.ok:\n  throw 1", "Name 10"),
    ("const x = 1\nx = 2", "Name 11"),
    ("for x in xs:\n  x\nreturn { out: x }", "Name 12"),
    ("parallel:\n  let p = 1\n  let q = p", "Name 12"),
    ("call g", "Call 10"),
    ("\ncall f\n  a: 1\n  c: 2", "Argument 11"),
    ("call f\n  b: 1", "Argument 10"),
    ("return { other: 1 }", "Return 10"),
    ("return xs", "Return 10"),
];

#[test]
fn scripts_are_judged_with_their_place() {
    let wrong: Vec<_> = ROWS
        .iter()
        .map(|(text, want)| (text, want, verdict(text)))
        .filter(|(_, want, got)| *want != got)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_comparison_in_the_place_of_a_value_says_what_to_write() {
    let problem = parse("xs | filter:\n  item > 1", 1).err().unwrap();
    assert!(
        problem.message.contains("write `if …:`"),
        "{}",
        problem.message
    );
}

#[test]
fn nesting_is_refused_past_the_limit() {
    let nested = |levels: usize| {
        format!(
            "return {{ out: {}{} }}",
            "[".repeat(levels),
            "]".repeat(levels)
        )
    };
    assert_eq!(
        [
            verdict(&nested(63)),
            verdict(&nested(64)),
            verdict(&nested(500_000))
        ],
        ["code", "TooDeep 10", "TooDeep 10"]
    );
}

/// Splices the seeds together. `FUZZ_SECONDS` makes it go on for that long, from a new seed.
fn fuzz(seeds: &[&str], parser: impl Fn(&[u8]) + std::panic::RefUnwindSafe) {
    const BITS: [&str; 22] = [
        "\n",
        "  ",
        "\t",
        ":",
        "\"",
        "\"\"\"",
        "{",
        "}",
        "[",
        "(",
        "**",
        "\\",
        "#",
        "é",
        "\u{feff}",
        "\r",
        "-",
        "`",
        "```",
        "|",
        "\0",
        "9999999999999999999999",
    ];
    let seconds: Option<u64> = std::env::var("FUZZ_SECONDS")
        .ok()
        .map(|text| text.parse().unwrap());
    let (mut random, started, mut runs) = (
        fastrand::Rng::with_seed(seconds.map_or(1, |_| fastrand::u64(..))),
        std::time::Instant::now(),
        0,
    );
    while seconds.map_or(runs < 1500, |seconds| started.elapsed().as_secs() < seconds) {
        let mut bytes = random.choice(seeds).unwrap().as_bytes().to_vec();
        for _ in 0..random.usize(1..6) {
            let (at, other) = (
                random.usize(..=bytes.len()),
                random.choice(seeds).unwrap().as_bytes(),
            );
            let (end, from) = (
                (at + random.usize(..12)).min(bytes.len()),
                random.usize(..other.len()),
            );
            let piece = match random.u8(..4) {
                0 => &[][..],
                1 => random.choice(BITS).unwrap().as_bytes(),
                _ => &other[from..random.usize(from..=other.len())],
            };
            bytes.splice(
                at..if random.bool() { at } else { end },
                piece.iter().copied(),
            );
        }
        assert!(
            std::panic::catch_unwind(|| parser(&bytes)).is_ok(),
            "{:?}",
            String::from_utf8_lossy(&bytes)
        );
        runs += 1;
    }
    println!("{runs} inputs");
}

#[test]
fn fuzz_scripts() {
    fuzz(&ROWS.map(|(text, _)| text), |bytes| {
        drop(verdict(&String::from_utf8_lossy(bytes)))
    });
}

#[test]
fn fuzz_contracts() {
    let pattern = "---\nkind: function\n---\n### Patterns\n```yaml\n- name: i\n  pattern: p\n  with: {s: [g, {pattern: p, with: {s: g}}]}\n  config: {n: 2}\n```\n### Execution\n```prose\nreturn call i\n```\n\
## g\n### Returns\n- `r`: x\n## p\n### Slots\n- `s`\n### Config\n- `n` (integer, default: 3): x\n- `t` (object[], default: {'a': 1}): y\n### Delegation\n```prose\nrepeat n:\n  call s\n```\n";
    let seeds = [
        pattern,
        include_str!("../../../examples/triage/src/triage.prose.md"),
        include_str!("../../../examples/triage/tests/one-urgent.prose.md"),
        include_str!("../../../examples/translate/src/translate.prose.md"),
        include_str!("../../../examples/status-watch/src/status-page.prose.md"),
        "### Receives\n- POST /a/b\n### Schedule\n- every weekday at 9:30 pm Europe/Paris\n- `*/5 * * * *`\n### Invariants\n- At most 3 `g` a day\n- `actions.all(a, a.key != \"\")`\n### Shape\n- actions: `g`\n",
    ];
    fuzz(&seeds, |bytes| {
        let draft = crate::pure::compile::draft("src/a.prose.md", bytes);
        let project = crate::pure::compile::Project {
            lock: &Default::default(),
            script: &|_| None,
            matches: &|_, _| false,
            local_zone: &|_| "UTC".into(),
            promoted: &|_| None,
            lowering: &|_| None,
        };
        crate::pure::compile::link(&[&draft], &project);
        crate::ops::testing::Case::read("a", bytes);
        crate::ops::author::lint::with_id("a", bytes, crate::pure::id::Instant::from_unix(0));
    });
}

#[test]
fn fuzz_handles_and_locks() {
    let lock = format!("a.b/c/d {}\n# a.b/c/d needs e.f/g/h\n", "1".repeat(40));
    fuzz(
        &[
            &lock,
            "std/roles/critic",
            "git.example.com/o/r/../x.prose.md",
            "a.b/-o/r/.",
        ],
        |bytes| {
            let lock = crate::pure::compile::Lock::parse(bytes).0.to_string();
            assert_eq!(
                crate::pure::compile::Lock::parse(lock.as_bytes())
                    .0
                    .to_string(),
                lock
            );
            if let Some(Ok(handle)) =
                crate::pure::compile::Handle::parse(&String::from_utf8_lossy(bytes))
            {
                assert!(
                    handle
                        .to_string()
                        .split('/')
                        .all(|step| !step.is_empty() && !step.starts_with(['.', '-']))
                );
            }
        },
    );
}
