//! The contracts and files that every world starts with.
//!
//! Clone N alone edits `data/N/`, `pages/N/` and `notes/N/`, and corrects `out/N/`. So only what passes
//! write can conflict.

use crate::room::Room;

/// Every node but the family `page`.
pub const NODES: [&str; 8] = [
    "source", "news", "left", "right", "alert", "inbox", "join", "tick",
];

/// While `~/pausing` exists, each render and action waits at its start until `~/paused` is removed.
const PAUSE: &str = r#"if [ -e "$HOME/pausing" ]; then
    : >"$HOME/paused"
    while [ -e "$HOME/paused" ]; do sleep 0.005; done
fi"#;

/// Costs one token, and notes a sum of its inputs and a sum of the truth and files that it starts from.
/// Each command of the simulation sets a model of its own, so `cost --by model` has a row for each.
const PAY: &str = r#"echo "{\"model\": \"$PROSE_MODEL\", \"tokens\": {\"fresh\": 1}}" >"$PROSE_REPORT"
key=$(cat "$PROSE_EVENTS" "$PROSE_INPUTS"/*/truth.json pages/*/* 2>/dev/null | cksum)
start=$(cat "$PROSE_PRIOR/truth.json" out/*/* 2>/dev/null | cksum)
echo "$PROSE_NODE $key from $start" >>"$HOME/paid""#;

pub fn write(room: &Room) {
    let free = |script: &str| format!("{PAUSE}\n{script}");
    let paid = |script: &str| format!("{PAUSE}\n{PAY}\n{script}");

    // A diamond, with a gateway that feeds its join.
    let source = r#"echo "{\"a\": \"$(echo $(cat data/*/a.txt))\", \"b\": \"$(echo $(cat data/*/b.txt))\"}""#;
    room.node("source")
        .requires("`data/*/*.txt`: the data")
        .facets(&["a", "b"])
        .render(&free(source));
    let left = r#"input source | tee "$PROSE_OUT/copy.txt" >"$PROSE_OUT/truth.json""#;
    room.node("left")
        .requires("`a` from `source`")
        .render(&paid(left));
    let right = r#"[ ! -e "$HOME/outage" ]; input source"#;
    room.node("right")
        .requires("`b` from `source`")
        .section("Goal", "Draft 0.")
        .render(&free(right));
    // An event that is consumed twice, or never, shows in this truth.
    let inbox = r#"seen=$(cat "$PROSE_PRIOR/truth.json" "$PROSE_EVENTS" 2>/dev/null | grep -o 'note-[0-9]*' | sort)
echo "{\"seen\": \"$(echo $seen)\"}""#;
    room.node("inbox").gateway().render(&paid(inbox));
    let join = r#"echo "{\"left\": $(input left), \"right\": $(input right), \"inbox\": \"$(input inbox | cksum)\"}""#;
    let needs = ["left", "right", "inbox"].map(|name| format!("`{name}`: all of it"));
    needs
        .iter()
        .fold(room.node("join"), |node, need| node.requires(need))
        .render(&paid(join));
    let tick = r#"echo "{\"hour\": \"${PROSE_NOW%%:*}\"}""#;
    room.node("tick")
        .continuity("self-driven: every hour")
        .render(&free(tick));

    // A free render waits in a batch, and a cut to its file leaves the start of what it writes next.
    let news = r#"printf 'News\n%s\n' "$(input source | cksum)" >NEWS.md"#;
    room.node("news")
        .requires("`a` from `source`")
        .runtime("publish", "NEWS.md")
        .render(&free(news));

    // A page's copy has its first line, and keeps the lines that a person added to correct it, in their order.
    let page = r#"copy=out/${PROSE_KEY#pages/}
fixes=$(grep -rh '^fix-' . "$PROSE_PRIOR" | awk '!seen[$0]++')
mkdir -p "${copy%/*}"
{ head -n 1 "$PROSE_KEY"; tail -n 3 "$PROSE_KEY" | tr a-z A-Z; [ -z "$fixes" ] || echo "$fixes"; } >"$copy""#;
    room.node("page")
        .requires("each `pages/*/*.md`")
        .runtime("publish", "out/**")
        .render(&paid(page));

    let notify = r#"echo "$PROSE_ACTION_KEY" >>"$HOME/sent""#;
    room.function("notify", "", "").render(&free(notify));
    let alert = r#"echo "{\"action\": \"notify\", \"key\": \"$(input source | cksum)\", \"arguments\": {}}" >"$PROSE_OUTBOX"
echo {}"#;
    room.node("alert")
        .requires("`b` from `source`")
        .section("Shape", "- `actions`: `notify`")
        .render(&free(alert));

    for owner in 0..3 {
        for name in ["data/N/a.txt", "data/N/b.txt", "notes/N/note.txt"] {
            room.write(&name.replace('N', &owner.to_string()), "text 0\n");
        }
        let body: String = (0..12)
            .map(|line| format!("line {line} of the page that clone {owner} has\n"))
            .collect();
        room.write(&format!("pages/{owner}/page.md"), format!("text 0\n{body}"));
    }
    room.commit();
}
