//! Our own work around an agent's render, and the size of its prompt.

use crate::repo::{Repo, compare, time};

const AGENT: &str = r#"cat > "$HOME/prompt"; cp in.json "$PROSE_OUT/truth.json"; echo '{"tokens": {"fresh": 1}}' > "$PROSE_REPORT""#;

pub fn run() {
    let repo = Repo::new();
    repo.write(
        "src/think.prose.md",
        "---\nname: think\nkind: responsibility\n---\n\n### Requires\n\n- `in.json`\n\n### Maintains\n\nA view.\n",
    );
    let pass = |content: String| {
        repo.write("in.json", content);
        repo.commit();
        time(
            repo.prose_command()
                .arg("reconcile")
                .env("OPENPROSE_AGENT_COMMAND", AGENT)
                .env("OPENPROSE_SANDBOX", "off"),
        )
    };
    pass("{}".to_owned());
    let alone = |_| {
        time(
            repo.command("sh")
                .args(["-c", AGENT])
                .envs([("PROSE_OUT", ".."), ("PROSE_REPORT", "/dev/null")]),
        )
        .ms
    };
    compare(
        "a whole pass with one paid render",
        31,
        |run| pass(format!("{{\"n\": {run}}}")),
        "the agent alone",
        alone,
    );
    let prompt = |bytes: usize| {
        pass(format!("{{\"text\": \"{}\"}}", "x".repeat(bytes)));
        repo.dir.join("../prompt").metadata().unwrap().len()
    };
    println!(
        "  the prompt: {} bytes with 10 bytes of input, {} with 10 MB",
        prompt(10),
        prompt(10_000_000)
    );
}
