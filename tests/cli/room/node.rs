//! Writes a contract, and a render for it of a few lines of `sh`.

use super::Room;

/// What every script starts with. It records the render, and defines two functions: `input NODE`
/// prints a producer's truth, and `stall` waits for `Room::release` while `Room::arm_stall` is in force.
const PRELUDE: &str = r#"set -e
echo "$PROSE_NODE" >>"$HOME/renders"
input() { cat "$PROSE_INPUTS/$1/truth.json"; }
stall() {
    [ -e "$HOME/stall" ] || return 0
    : >"$HOME/stalled-${PROSE_NODE##*/}"
    while [ -e "$HOME/stall" ]; do sleep 0.02; done
}
"#;

#[must_use = "`render` or `by_agent` writes it"]
pub struct Node<'a> {
    room: &'a Room,
    name: String,
    front: String,
    kind: &'static str,
    sections: Vec<(String, String)>,
}

impl Room {
    /// A responsibility in `src/NAME.prose.md`. Nothing is committed.
    pub fn node(&self, name: &str) -> Node<'_> {
        let sections = vec![("Maintains".to_owned(), "What the test needs.\n".to_owned())];
        Node {
            room: self,
            name: name.to_owned(),
            front: String::new(),
            kind: "responsibility",
            sections,
        }
    }

    /// A function with these parameters and results, each separated by spaces.
    pub fn function(&self, name: &str, parameters: &str, returns: &str) -> Node<'_> {
        let bullets = |names: &str| {
            names
                .split_whitespace()
                .map(|name| format!("- `{name}`: a value\n"))
                .collect()
        };
        Node {
            kind: "function",
            sections: vec![
                ("Parameters".to_owned(), bullets(parameters)),
                ("Returns".to_owned(), bullets(returns)),
            ],
            ..self.node(name)
        }
    }

    /// Writes `scripts/NAME.sh` in the project directory.
    pub fn script(&self, name: &str, script: &str) {
        let project = self
            .root
            .strip_suffix(".agents/prose/")
            .unwrap_or(&self.root);
        self.write(
            &format!("{project}scripts/{name}.sh"),
            format!("{PRELUDE}{script}\n"),
        );
    }

    /// Makes a script the agent of this repository.
    pub fn agent(&self, script: &str) {
        self.write_home("agent.sh", &format!("{PRELUDE}{script}\n"));
        self.git(&["config", "prose.agentCommand", "sh \"$HOME/agent.sh\""]);
    }
}

impl Node<'_> {
    pub fn gateway(self) -> Self {
        Self {
            kind: "gateway",
            ..self
        }
        .continuity("external-driven")
    }

    pub fn id(self, id: &str) -> Self {
        Self {
            front: format!("id: {id}\n"),
            ..self
        }
    }

    /// A bullet under `### Requires`, such as "`docs/*.md`: the manual" or "`a` from `source`".
    pub fn requires(self, need: &str) -> Self {
        self.section("Requires", &format!("- {need}"))
    }

    /// A paragraph under `### Maintains`, or under the last facet.
    pub fn maintains(self, text: &str) -> Self {
        self.section("Maintains", &format!("\n{text}"))
    }

    pub fn facets(self, names: &[&str]) -> Self {
        names.iter().fold(self, |node, name| {
            node.maintains(&format!("#### {name}\n\nOne part."))
        })
    }

    pub fn continuity(self, bullet: &str) -> Self {
        self.section("Continuity", &format!("- {bullet}"))
    }

    pub fn runtime(self, key: &str, value: &str) -> Self {
        self.section("Runtime", &format!("- `{key}`: `{value}`"))
    }

    /// Adds lines to any `###` section.
    pub fn section(mut self, title: &str, lines: &str) -> Self {
        match self.sections.iter_mut().find(|(known, _)| known == title) {
            Some((_, body)) => body.push_str(&format!("{lines}\n")),
            None => self.sections.push((title.to_owned(), format!("{lines}\n"))),
        }
        self
    }

    /// Writes the contract, and its script, which prints the truth or fills `$PROSE_OUT`.
    pub fn render(self, script: &str) {
        self.room.script(&self.name, script);
        let command = format!("sh scripts/{}.sh", self.name);
        self.runtime("command", &command).by_agent();
    }

    /// Writes the contract with this ProseScript.
    pub fn executes(self, script: &str) {
        self.section("Execution", &format!("```prose\n{script}\n```"))
            .by_agent();
    }

    /// Writes the contract alone, so that only an agent can render it.
    pub fn by_agent(self) {
        let Self {
            room,
            name,
            front,
            kind,
            sections,
        } = self;
        let body: String = sections
            .iter()
            .map(|(title, body)| format!("\n### {title}\n\n{body}"))
            .collect();
        room.write(
            &format!("{}src/{name}.prose.md", room.root),
            format!("---\nname: {name}\nkind: {kind}\n{front}---\n{body}"),
        );
    }
}
