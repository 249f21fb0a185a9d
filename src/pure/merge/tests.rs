//! Seeded histories of one file, in which every line says who wrote it.

use std::cell::RefCell;

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 2000;
const PATH: &str = "page.md";

#[derive(Default)]
struct Store {
    texts: RefCell<Vec<Arc<Vec<u8>>>>,
    missing: Option<usize>,
}

impl Blobs for Store {
    type Id = usize;

    fn read(&self, id: usize) -> Option<Arc<Vec<u8>>> {
        (self.missing != Some(id)).then(|| self.texts.borrow()[id].clone())
    }

    fn write(&self, bytes: Vec<u8>) -> Option<usize> {
        let mut texts = self.texts.borrow_mut();
        let known = texts.iter().position(|text| **text == bytes);
        texts.extend(known.is_none().then(|| Arc::new(bytes)));
        known.or(Some(texts.len() - 1))
    }
}

impl Store {
    fn put(&self, lines: &[String], gap: &str) -> Option<usize> {
        self.write((lines.join(gap) + "\n").into())
    }

    fn lines(&self, id: Option<usize>) -> Vec<String> {
        let text = id
            .map(|id| String::from_utf8(self.texts.borrow()[id].to_vec()).unwrap())
            .unwrap_or_default();
        text.lines()
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect()
    }
}

struct World {
    store: Store,
    rules: Rules,
    sides: [Side<usize>; 2],
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let store = Store::default();
        let gap = ["\n", "\n\n"][rng.usize(..2)];
        let base: Vec<_> = (0..8).map(|place| format!("- base topic{place}")).collect();
        let sides = ["a", "b"].map(|name| {
            let mut lines = base.clone();
            let start = store.put(&lines, gap);
            let mut file = File {
                path: PATH.to_owned(),
                base: start,
                renders: Vec::new(),
                now: start,
            };
            for step in 0..rng.usize(..4) {
                let is_render = rng.bool();
                let place = rng.usize(..lines.len());
                let topic = lines[place].rsplit(' ').next().unwrap().to_owned();
                let author = if is_render { "model" } else { "person" };
                if rng.u8(..4) == 0 {
                    lines.insert(place, format!("- {author}{name}{step} new{name}{step}"));
                } else if !is_render || !lines[place].contains("person") {
                    lines[place] = format!("- {author}{name}{step} {topic}");
                }
                let next = store.put(&lines, gap);
                file.renders.splice(
                    ..0,
                    is_render.then_some(Change {
                        from: file.now,
                        to: next,
                    }),
                );
                file.now = next;
            }
            Side {
                has_rendered: !file.renders.is_empty(),
                is_preferred: rng.bool(),
                files: [(PATH.to_owned(), file)].into(),
            }
        });
        Self {
            store,
            rules: Rules {
                is_changelog: false,
                by_block: rng.bool(),
                is_judged: rng.u8(..4) == 0,
            },
            sides,
        }
    }

    fn decide(&self) -> Verdict<usize> {
        Merge {
            blobs: &self.store,
            rules: self.rules,
        }
        .decide(&self.sides[0], &self.sides[1])
    }

    fn side(&self, which: Which) -> &Side<usize> {
        &self.sides[which as usize]
    }

    fn lines_of(&self, which: Which, author: &str) -> Vec<String> {
        let lines = self.store.lines(self.side(which).files[PATH].now);
        lines
            .into_iter()
            .filter(|line| line.contains(author))
            .collect()
    }

    /// The side that stands, and the lines of the file.
    fn outcome(&self, verdict: &Verdict<usize>) -> (Which, Vec<String>) {
        let (on, version) = match verdict {
            Verdict::Take(on) => (*on, None),
            Verdict::Merged { on, files } | Verdict::Due { on, files, .. } => {
                (*on, files.get(PATH).copied())
            }
            Verdict::Needs(_) => panic!("nothing is missing"),
        };
        (
            on,
            self.store
                .lines(version.unwrap_or(self.side(on).files[PATH].now)),
        )
    }
}

/// Each world, and then the same with its sides swapped.
fn worlds() -> impl Iterator<Item = (u64, World)> {
    (0..SEEDS).flat_map(|seed| {
        let mut swapped = World::new(seed);
        swapped.sides.reverse();
        [(seed, World::new(seed)), (seed, swapped)]
    })
}

#[test]
fn no_order_of_sides_loses_a_persons_text() {
    let mut named = 0;
    for (seed, world) in worlds() {
        let verdict = world.decide();
        let (on, lines) = world.outcome(&verdict);
        assert!(
            world
                .lines_of(on, "person")
                .iter()
                .all(|line| lines.contains(line)),
            "seed {seed}: {lines:?}"
        );
        let others = world.lines_of(on.other(), "person");
        if others.iter().all(|line| lines.contains(line)) {
            continue;
        }
        // The other page is then kept beside the node, or else the file is named to people.
        let is_kept_aside =
            world.rules.by_block && world.sides.iter().any(|side| side.has_rendered);
        let Verdict::Due { conflicts, .. } = &verdict else {
            panic!("seed {seed}: {verdict:?} lost {others:?}")
        };
        assert!(
            is_kept_aside || conflicts == &[PATH],
            "seed {seed}: {lines:?} lacks some of {others:?}"
        );
        assert!(
            !world.lines_of(on, "person").is_empty(),
            "seed {seed}: a render outranked a person"
        );
        named += 1;
    }
    assert!(named > 0);
}

#[test]
fn a_file_has_the_renders_of_the_side_that_stands_and_no_others() {
    for (seed, world) in worlds() {
        let (on, lines) = world.outcome(&world.decide());
        let rendered: Vec<_> = lines
            .into_iter()
            .filter(|line| line.contains("model"))
            .collect();
        assert_eq!(rendered, world.lines_of(on, "model"), "seed {seed}");
    }
}

#[test]
fn mixed_lines_never_stand_on_a_render_whose_check_has_not_seen_them() {
    for (seed, world) in worlds().filter(|(_, world)| world.rules.is_judged) {
        if let Verdict::Merged { on, files } = world.decide() {
            let file = &world.side(on).files[PATH];
            let has_left_it = file.now == file.base;
            assert!(
                files.is_empty() || has_left_it || !world.side(on).has_rendered,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_missing_object_is_asked_for_and_changes_no_verdict() {
    let mut asked = 0;
    for (seed, mut world) in worlds() {
        let verdict = world.decide();
        let count = world.store.texts.borrow().len();
        for id in 0..count {
            world.store.missing = Some(id);
            let without = world.decide();
            assert!(
                without == verdict || without == Verdict::Needs(id),
                "seed {seed}: {without:?}, not {verdict:?}"
            );
            asked += usize::from(without != verdict);
        }
    }
    assert!(asked > 0);
}

#[test]
fn taking_renders_back_leaves_all_that_people_wrote() {
    for (seed, world) in worlds() {
        let merge = Merge {
            blobs: &world.store,
            rules: world.rules,
        };
        let files = merge.without_renders(&world.sides[0]).ok().unwrap();
        let lines = world.store.lines(
            files
                .get(PATH)
                .copied()
                .unwrap_or(world.sides[0].files[PATH].base),
        );
        let left: Vec<_> = lines
            .into_iter()
            .filter(|line| !line.contains("base"))
            .collect();
        assert_eq!(left, world.lines_of(Which::Ours, "person"), "seed {seed}");
    }
}
