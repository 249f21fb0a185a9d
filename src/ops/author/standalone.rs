//! Makes a function of a `.prose` script that stood alone. Such a script had `input`, `output` and `import`, and a
//! model ran it, so its names had no strict scope.

use std::collections::BTreeSet;

use crate::pure::script::{self, Signature, Surface, is_name};
use crate::pure::text;

/// The function's contract, and what is worth a look.
pub fn function(name: &str, script: &str) -> (String, Vec<String>) {
    let lines = logical_lines(script);
    let outputs = lines
        .iter()
        .filter_map(|line| assigned(line.trim_start().strip_prefix("output ")?))
        .map(str::to_owned)
        .collect();
    let is_statement = |line: &&str| {
        line.starts_with(char::is_alphabetic)
            && !["block ", "agent "]
                .iter()
                .any(|word| line.starts_with(word))
    };
    let statements: Vec<_> = lines.iter().copied().filter(is_statement).collect();
    let is_unnamed = |line: &&&str| {
        line.strip_prefix("output ")
            .is_some_and(|rest| assigned(rest).is_none() && !rest.starts_with('='))
    };
    let goes_on = statements
        .iter()
        .rev()
        .skip(1)
        .any(|line| is_unnamed(&line));
    let has_several = statements.iter().filter(is_unnamed).count() > 1;
    let mut new = Rewrite {
        outputs,
        goes_on,
        has_several,
        ..Rewrite::default()
    };
    let mut is_in_block = false;
    for line in &lines {
        if line.starts_with(char::is_alphabetic) {
            is_in_block = line.starts_with("block ");
        }
        new.line(line, is_in_block);
    }
    let mut seen = BTreeSet::new();
    new.outputs.retain(|name| seen.insert(name.clone()));
    if !new.outputs.is_empty() {
        let end = format!("return {{ {} }}", new.outputs.join(", "));
        new.early_ends
            .iter()
            .for_each(|at| new.body[*at] = new.body[*at].replacen("return", &end, 1));
        new.body.push(format!("\n{end}"));
    }
    new.bind_free_names();

    let parameters: String = new
        .parameters
        .iter()
        .map(|(name, about)| format!("- `{name}`: {about}\n"))
        .collect();
    let returns: String = new
        .outputs
        .iter()
        .map(|name| format!("- `{name}`\n"))
        .collect();
    let body = new.body.join("\n");
    let fence = "`".repeat(3.max(1 + body.split(|c| c != '`').map(str::len).max().unwrap_or(0)));
    let contract = format!(
        "---\nname: {}\nkind: function\n---\n\n### Parameters\n\n{parameters}\n### Returns\n\n{returns}\n\
         ### Execution\n\n{fence}prose\n{}\n{fence}\n",
        serde_json::Value::from(name),
        body.trim_matches('\n')
    );
    (contract, new.doubtful)
}

#[derive(Default)]
struct Rewrite<'a> {
    parameters: Vec<(&'a str, String)>,
    outputs: Vec<String>,
    /// A statement follows an `output VALUE`, so that cannot be a `return`.
    goes_on: bool,
    /// There are several of those outside any block or branch, so each needs a key of its own.
    has_several: bool,
    body: Vec<String>,
    /// The places in `body` of each `return` that ends the script with its outputs so far.
    early_ends: Vec<usize>,
    doubtful: Vec<String>,
}

impl<'a> Rewrite<'a> {
    fn line(&mut self, line: &'a str, is_in_block: bool) {
        let code = line.trim_start();
        let margin = &line[..line.len() - code.len()];
        let new = match code.split_once(' ') {
            Some(("input" | "ask", rest))
                if let Some((name, question)) = rest.split_once(':').filter(|it| is_name(it.0)) =>
            {
                return self.input(margin, name, question);
            }
            Some(("output", rest)) if assigned(rest).is_some() => format!("let {rest}"),
            Some(("output", rest))
                if !rest.starts_with('=')
                    && (is_in_block || (self.outputs.is_empty() && !self.goes_on)) =>
            {
                format!("return {rest}")
            }
            Some(("output", rest)) if !rest.starts_with('=') => {
                self.output(rest, self.has_several && margin.is_empty())
            }
            Some(("import", rest)) if let Some((skill, source)) = rest.split_once(" from ") => {
                self.doubtful.push(format!(
                    "no skill is fetched; install {skill} from {source} under `skills/`"
                ));
                format!("# {code}")
            }
            _ => {
                self.early_ends.extend(
                    (code.trim_end() == "return" && !is_in_block).then_some(self.body.len()),
                );
                code.to_owned()
            }
        };
        self.body.push(format!("{margin}{new}"));
    }

    /// Keeps the value of an `output` that has no name: under `result`, or else under a key that is its own.
    fn output(&mut self, value: &str, needs_own_key: bool) -> String {
        let variable = value.split('#').next().unwrap_or(value).trim();
        if needs_own_key && is_name(variable) {
            self.outputs.push(variable.to_owned());
            return format!("# output {value}");
        }
        let mut keys = std::iter::once("result".to_owned())
            .chain((2..).map(|number| format!("result_{number}")));
        let key = keys
            .find(|key| !needs_own_key || !self.outputs.contains(key))
            .unwrap_or_default();
        self.outputs.push(key.clone());
        format!("let {key} = {value}")
    }

    /// An `input` that only some runs reach is optional, and a run that reaches it without a value stops there.
    fn input(&mut self, margin: &str, name: &'a str, question: &str) {
        let question = text::squeezed(question.trim().trim_matches(['"', '*']));
        let is_known = self.parameters.iter().any(|(known, _)| *known == name);
        if margin.is_empty() {
            self.parameters.retain(|(known, _)| *known != name);
            return self.parameters.push((name, described(question)));
        }
        let quoted = question.replace("\\\"", "\"").replace('"', "\\\"");
        self.body.push(format!("{margin}if {name} == null:"));
        self.body.push(format!(
            "{margin}  throw {{ name: \"needs-input\", message: \"Give `{name}`: {quoted}\" }}"
        ));
        if !is_known {
            self.parameters
                .push((name, format!("(optional) {question}")));
            self.doubtful.push(format!(
                "`{name}` is not asked for midway; a run that needs it fails, and says so"
            ));
        }
    }

    /// A name that is set in one scope and read in another is declared at the top. One that is never set, and stands
    /// in braces in a string, is a placeholder that the agent is meant to see.
    fn bind_free_names(&mut self) {
        let mut declared = Vec::new();
        let mut placeholders = Vec::new();
        for name in self.free_names() {
            let mut is_set = false;
            for line in &mut self.body {
                let code = line.trim_start();
                let bare = code
                    .strip_prefix("let ")
                    .or(code.strip_prefix("const "))
                    .unwrap_or(code);
                if assigned(bare) == Some(&name) {
                    is_set = true;
                    *line = format!("{}{bare}", &line[..line.len() - code.len()]);
                }
            }
            if is_set {
                declared.push(format!("let {name} = null"));
            } else if self.body.iter().any(|line| escaped(line, &name) != *line) {
                self.body
                    .iter_mut()
                    .for_each(|line| *line = escaped(line, &name));
                placeholders.push(format!("`{{{name}}}`"));
            }
        }
        if !placeholders.is_empty() {
            self.doubtful.push(format!(
                "these name no variable, so they stay as text: {}",
                text::list(&placeholders, 8)
            ));
        }
        self.body.splice(..0, declared);
    }

    fn free_names(&self) -> BTreeSet<String> {
        let body = self.body.join("\n");
        let words: BTreeSet<_> = body
            .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
            .collect();
        let surface = Surface {
            inputs: self
                .parameters
                .iter()
                .map(|(name, _)| (*name).to_owned())
                .collect(),
            implied: words.into_iter().map(str::to_owned).collect(),
            environment: Vec::new(),
            owes: Vec::new(),
            whole: None,
            is_node: false,
            is_pattern: false,
            target: &|_| Some(Signature::default()),
        };
        let checked = script::parse(&body, 1).and_then(|script| script::check(&script, &surface));
        checked.map(|checked| checked.free).unwrap_or_default()
    }
}

/// An input's description, led by what a parameter's bullet needs in order to mean the same.
fn described(about: String) -> String {
    let lower = about.to_ascii_lowercase();
    let stated = lower.match_indices("default").find_map(|(at, word)| {
        let after = at + word.len();
        let link = [":", "s:", " =", "=", " is ", "s to ", " to "]
            .into_iter()
            .find(|it| lower[after..].starts_with(it));
        let is_aside = lower[..at].ends_with('(')
            || (lower[..at].ends_with(", ") && lower[after..].contains(')'));
        let value = about[after + link.or(is_aside.then_some(""))?.len()..]
            .split([')', ';'])
            .next()?;
        Some(
            value
                .split(". ")
                .next()?
                .replace("\\\"", "\"")
                .trim()
                .trim_end_matches('.')
                .to_owned(),
        )
    });
    match stated {
        Some(value) if value.is_empty() || value.eq_ignore_ascii_case("none") => about,
        Some(value) if value.starts_with(|c: char| c.is_ascii_digit()) && value.contains(' ') => {
            about
        }
        Some(value) => format!(
            "(default: `{}`) {about}",
            value.trim_matches(['`', '\'', '"', '\\'])
        ),
        None if lower.contains("default")
            && !["optional", "by default"]
                .iter()
                .any(|it| lower.contains(it)) =>
        {
            format!("(required) {about}")
        }
        None => about,
    }
}

/// The name in `name = value`.
fn assigned(code: &str) -> Option<&str> {
    let (name, value) = code.split_once('=')?;
    (is_name(name.trim()) && !value.starts_with('=')).then(|| name.trim())
}

/// The line with a backslash before each `{name}` and `{name.field}` after its first quotation mark.
fn escaped(line: &str, name: &str) -> String {
    let (code, quoted) = line.split_at(line.find('"').unwrap_or(line.len()));
    let escape = |text: String, end| {
        let plain = format!("{{{name}{end}");
        let escaped = format!("\\{{{name}{end}");
        text.replace(&escaped, &plain).replace(&plain, &escaped)
    };
    code.to_owned() + &['}', '.', '['].into_iter().fold(quoted.to_owned(), escape)
}

/// Its lines. A string or a text between `**` that goes on over several is part of the first.
fn logical_lines(script: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut start = 0;
    let mut at = 0;
    let mut open = None;
    while let Some(c) = script[at..].chars().next() {
        let rest = &script[at..];
        at += match (open, c) {
            (None | Some("\"" | "#"), '\n') => {
                lines.push(&script[start..at]);
                (start, open) = (at + 1, None);
                1
            }
            (Some("\"" | "\"\"\""), '\\') => rest.chars().take(2).map(char::len_utf8).sum(),
            (Some(mark), _)
                if mark != "#" && rest.starts_with(mark) && !rest.starts_with("\"\"\"\"") =>
            {
                open = None;
                mark.len()
            }
            (None, _)
                if let Some(mark) = ["\"\"\"", "\"", "**", "#"]
                    .into_iter()
                    .find(|it| rest.starts_with(it)) =>
            {
                open = Some(mark);
                mark.len()
            }
            _ => c.len_utf8(),
        };
    }
    lines.extend((start < at).then(|| &script[start..]));
    lines
}
