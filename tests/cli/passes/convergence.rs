//! Whatever the edits and passes on the way, the fingerprints end as those of one cold pass.

use fastrand::Rng;

use crate::room::Room;

const NODES: usize = 6;
const FILES: usize = 4;

/// Few values, so that many renders move nothing and many changes come back.
const SUM: &str = r#"cat /dev/null $(find data "$PROSE_INPUTS" -type f 2>/dev/null) | awk -v salt="$salt" '
    /^ *("[ab]": )?[0-9]+,?$/ { sum += $NF; if ($NF + 0 == 3) odd = 1 }
    END { printf "{\"a\": %d, \"b\": %d, \"noise\": \"%d\"}", (sum + salt) % 3, odd, sum }'"#;

/// Writes a node anew. It reads only nodes before it, so there is no cycle.
fn write_node(room: &Room, rng: &mut Rng, n: usize) {
    let mut node = room
        .node(&format!("n{n}"))
        .maintains("Immaterial: `noise`.")
        .facets(&["a", "b"]);
    for producer in 0..n {
        node = match rng.u8(..6) {
            0 => node.requires(&format!("`a` from `n{producer}`")),
            1 => node.requires(&format!("`b` from `n{producer}`")),
            2 => node.requires(&format!("the whole truth of `n{producer}`")),
            _ => node,
        };
    }
    node = match rng.u8(..3) {
        0 => node.requires("`data/*.txt`: all"),
        1 => node.requires(&format!("`data/{}.txt`: one", rng.usize(..FILES))),
        _ => node,
    };
    node.render(&script(rng));
}

fn script(rng: &mut Rng) -> String {
    format!("salt={}\n{SUM}", rng.u8(..3))
}

fn step(room: &Room, rng: &mut Rng) {
    let (n, file) = (
        rng.usize(..NODES),
        format!("data/{}.txt", rng.usize(..FILES)),
    );
    match rng.u8(..8) {
        0 => write_node(room, rng, n),
        1 => room.script(&format!("n{n}"), &script(rng)),
        2 if room.exists(&file) => room.remove(&file),
        3 if room.exists(".git/prose") => room.remove(".git/prose"),
        _ => room.write(&file, format!("{}\n", rng.u8(..4))),
    }
    room.commit();
    let line = match rng.u8(..4) {
        0 => return,
        1 => format!("reconcile n{}", rng.usize(..NODES)),
        _ => format!("reconcile -j {}", rng.u8(1..4)),
    };
    let mut renders = room.prose(&line).ok().renders;
    renders.sort();
    assert!(
        renders.is_sorted_by(|a, b| a < b),
        "a node rendered twice: {renders:?}"
    );
}

#[test]
fn passes_converge_on_what_a_cold_pass_makes() {
    for seed in 0..6 {
        println!("seed {seed}");
        let (room, mut rng) = (Room::new(), Rng::with_seed(seed));
        (0..NODES).for_each(|n| write_node(&room, &mut rng, n));
        (0..16).for_each(|_| step(&room, &mut rng));
        room.prose("reconcile").ok();
        room.assert_quiet();
        room.assert_sound();

        let cold = room.clone_to("cold", &["--depth=1"]);
        cold.remove("state");
        cold.commit();
        assert_eq!(cold.prose("reconcile").ok().renders.len(), NODES);
        for node in (0..NODES).map(|n| format!("n{n}")) {
            let (warm, cold) = (room.last_receipt(&node), cold.last_receipt(&node));
            for field in ["contract_fingerprint", "input_fingerprints", "fingerprints"] {
                assert_eq!(warm[field], cold[field], "{field} of {node}");
            }
        }
    }
}
