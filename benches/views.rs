//! Views: the time for a large file.

use crate::repo::{Repo, measure};

/// A declaration of ten lines in each language. `#` stands for its number.
const DECLARATIONS: [(&str, &str); 5] = [
    (
        "rs",
        "/// Adds.\npub fn f#(a: &[u32], b: u32) -> u32 {\n    let mut sum = #;\n    for x in a {\n        if *x > b {\n            \
         sum += g(x, \"y\");\n        }\n    }\n    sum\n}\n",
    ),
    (
        "py",
        "def f#(a: list[int], b: int = 0) -> int:\n    \"\"\"Adds.\"\"\"\n    total = #\n    for x in a:\n        if x > b:\n            \
         total += g(x, \"y\")\n        else:\n            total -= 1\n    return total\n\n",
    ),
    ("js", SCRIPT),
    ("ts", SCRIPT),
    (
        "go",
        "// F# adds.\nfunc F#(a []int, b int) int {\n\tsum := #\n\tfor _, x := range a {\n\t\tif x > b {\n\t\t\t\
         sum += g(x, \"y\")\n\t\t}\n\t}\n\treturn sum\n}\n",
    ),
];
const SCRIPT: &str = "/** Adds. */\nexport function f#(a, b = 0) {\n  let sum = #;\n  for (const x of a) {\n    if (x > b) {\n      \
                      sum += g(x, \"y\");\n    }\n  }\n  return sum;\n}\n";

/// Times a whole pass that views a new version of the file, and finds that nothing moved.
pub fn large() {
    for (extension, declaration) in DECLARATIONS {
        let source: String = (0..5000)
            .map(|number| declaration.replace('#', &number.to_string()))
            .collect();
        for view in ["api", "code"] {
            let repo = Repo::new();
            let path = format!("large.{extension}");
            repo.node("reader", &[format!("`{path}` as `{view}`")], "echo {}");
            repo.write(&path, &source);
            repo.commit();
            repo.prose(&["reconcile", "-q"]);
            measure(
                &format!("50,000 lines of .{extension} as `{view}`"),
                3,
                |run| {
                    repo.write(&path, source.clone() + &"\n".repeat(run + 1));
                    repo.commit();
                    repo.prose(&["reconcile", "-q"])
                },
            );
        }
    }
}
