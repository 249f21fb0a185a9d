//! What a request shows besides its blocks.

use super::*;

fn hints(desk: &Desk) -> Vec<String> {
    let plan = desk.plan(false);
    let known = desk.memory.results(&desk.memory.read(&desk.page, "a.md"));
    let hints = plan.hints(&Vec::from_iter(&plan.asks), &known.iter().collect());
    let shown = |hint: &Hint| serde_json::to_string(hint).unwrap().replace('"', "");
    Vec::from_iter(hints.iter().map(shown))
}

#[test]
fn a_new_block_is_shown_its_neighbours_and_a_correction_with_its_rare_word() {
    let mut desk =
        Desk::new("A borrower reads.\n\nOther things.\n\nFirst.\n\n```\nx\n```\n\nLast.\n");
    desk.correct("⟦A borrower reads.⟧", "Un preneur lit.")
        .correct("⟦Other things.⟧", "Autres choses.");
    desk.edit("First.", "First.\n\nOther borrowers wait.");
    let expected = [
        "{role:before,result:⟦First.⟧}",
        "{role:after,result:⟦Last.⟧}",
        "{role:correction,text:A borrower reads.,result:Un preneur lit.}",
    ];
    assert_eq!(hints(&desk), expected);
}

#[test]
fn a_cell_is_shown_its_row_and_its_column() {
    let mut desk = Desk::new("| Tea | Time |\n|---|---|\n| Black | Long |\n| `green` | Short |\n");
    desk.edit("Short", "Brief");
    assert_eq!(
        hints(&desk),
        [
            "{role:row,text:`green`}",
            "{role:column,text:Time,result:⟦Time⟧}"
        ]
    );
}

#[test]
fn context_stays_small_however_much_changes() {
    let block = |n| format!("Block number{n} {}.\n\n", "and so on ".repeat(40));
    let mut desk = Desk::new(&(0..60).map(block).collect::<String>());
    desk.page = desk.page.replace("⟦Block", "Le bloc");
    for n in (0..60).step_by(2) {
        desk.edit(
            &format!("Block number{n} "),
            &format!("See number{}.\n\nBlock number{n} ", n + 1),
        );
    }
    let hints = hints(&desk);
    assert!(hints.len() == 5 && hints.concat().len() < 2000, "{hints:?}");
}
