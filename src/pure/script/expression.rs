//! Reads values, calls, sessions and pipelines.

use serde_json::Value;

use super::cursor::{Cursor, name_length};
use super::{
    Backoff, Call, Expr, Fields, Reference, Result, Retry, Session, Stage, Statement, Step,
};

const MAX_RETRIES: u64 = 10;
const PROPERTIES: [&str; 5] = ["prompt", "model", "context", "skills", "shape"];

impl Cursor<'_> {
    pub fn expression(&mut self) -> Result<Expr> {
        self.piped(true)
    }

    /// `yields` is false for a statement whose value nobody takes.
    pub fn piped(&mut self, yields: bool) -> Result<Expr> {
        let outer = self.indent;
        let source = self.sequence(yields)?;
        let mut stages = Vec::new();
        loop {
            if let Some(line) = self
                .next_line()
                .filter(|line| line.text.starts_with('|') && (line.indent > outer || outer == 0))
            {
                self.enter(line)?;
            }
            if !self.eat("|") {
                return Ok(if stages.is_empty() {
                    source
                } else {
                    Expr::Pipeline(source.into(), stages)
                });
            }
            let stage = match self.name()?.as_str() {
                "map" => Stage::Map,
                "pmap" => Stage::ParallelMap,
                "filter" => Stage::Filter,
                "reduce" => match <[String; 2]>::try_from(
                    self.expect("(")
                        .and_then(|()| self.items(")", Self::name))?,
                ) {
                    Ok([sum, item]) => Stage::Reduce(sum, item),
                    Err(_) => {
                        return self.wrong("`reduce` takes two names, as in `reduce(sum, item)`");
                    }
                },
                other => {
                    return self.wrong(format!(
                        "`{other}` is none of `map`, `pmap`, `filter` and `reduce`"
                    ));
                }
            };
            stages.push((stage, self.body()?));
        }
    }

    /// A value or a sum, or sessions that `->` joins. Those run in turn, and give the last one's value.
    fn sequence(&mut self, yields: bool) -> Result<Expr> {
        let line = self.line;
        let first = self.atom(yields)?;
        if let Expr::Reference(Reference { name, .. }) = &first {
            self.refuse_operands(name)?;
        }
        if !matches!(first, Expr::Session(_)) || !self.eat("->") {
            return self.sum(first);
        }
        let rest = self.nested(|cursor| cursor.sequence(true))?;
        let body = [first, rest]
            .map(|value| Statement {
                line,
                step: Step::Value(value),
            })
            .into();
        Ok(Expr::Do { body, yields: true })
    }

    /// Says what to write where a name is used as a statement or a function of another language.
    fn refuse_operands(&mut self, name: &str) -> Result<()> {
        if self.word().is_empty() && !self.rest.starts_with(['"', '*', '{', '(']) {
            return Ok(());
        }
        let advice = match name {
            "gate" => super::gate::HOW,
            "assert" => "write `if …:` with a `throw` under it",
            "exec" => "`call` a function that has a `command` under `### Runtime`",
            "import" => "install the skill under `skills/`, and name it in the agent's `skills`",
            _ => "write `call NAME` with its arguments under it, `do BLOCK(…)`, or `session \"…\"`",
        };
        self.wrong(format!("ProseScript has no `{name} …`; {advice}"))
    }

    /// Adds any `+ value` and `- value` that follow, from left to right.
    pub fn sum(&mut self, left: Expr) -> Result<Expr> {
        let join = match () {
            _ if self.eat("+") => Expr::Sum,
            _ if self.eat("- ") => Expr::Difference,
            _ if ["==", "!=", "<", ">"]
                .iter()
                .any(|sign| self.rest.starts_with(sign)) =>
            {
                return self
                    .wrong("a comparison is no value; write `if …:` with `true` under it, and `else:` with `false`");
            }
            _ => return Ok(left),
        };
        self.nested(|cursor| {
            let right = cursor.atom(true)?;
            cursor.sum(join([left, right].into()))
        })
    }

    pub fn atom(&mut self, yields: bool) -> Result<Expr> {
        if self.eat("[") {
            return self.items("]", Self::expression).map(Expr::List);
        } else if self.eat("{") {
            let fields = self.items("}", Self::field)?;
            return self
                .distinct(fields.iter().map(|(name, _)| name))
                .map(|()| Expr::Object(fields));
        } else if self.rest.starts_with('"') {
            return self.string();
        } else if self
            .rest
            .starts_with(|c: char| c.is_ascii_digit() || c == '-')
        {
            return self.number();
        }
        let word = self.word();
        match word {
            "" => self.expected("a value"),
            "true" | "false" | "null" => self
                .name()
                .map(|_| Expr::Literal(word.parse().unwrap_or_default())),
            "call" => self.name().and_then(|_| self.nested(Self::call)),
            "session" | "resume" => self
                .name()
                .and_then(|_| self.nested(|cursor| cursor.session(word == "resume"))),
            "do" | "parallel" | "repeat" | "for" | "loop" => self.construct(yields),
            "try" if self.rest[3..].starts_with(':') => {
                let line = self.line;
                let indent = self.indent;
                self.name()?;
                Ok(Expr::Do {
                    body: vec![Statement {
                        line,
                        step: self.attempt(indent)?,
                    }],
                    yields,
                })
            }
            "gate" | "await" if self.is_at_gate() => self.nested(Self::gate),
            "read_world_model" | "read_subscription" | "input"
                if self.rest[word.len()..].starts_with('(') =>
            {
                self.reading()
            }
            _ => self.reference().map(Expr::Reference),
        }
    }

    /// Another way to write one of a node's variables, such as `read_world_model("self")` for `prior`.
    fn reading(&mut self) -> Result<Expr> {
        let function = self.name()?;
        self.expect("(")?;
        let mut names = self.items(")", Self::label)?.into_iter();
        let name = match names.next() {
            Some(name) if name == "self" && function == "read_world_model" => "prior".to_owned(),
            Some(name) => name,
            None => {
                return self.wrong(format!(
                    "`{function}` takes a name, as in `{function}(\"orders\")`"
                ));
            }
        };
        Ok(Expr::Reference(Reference {
            name,
            steps: names.map(|step| Expr::Literal(step.into())).collect(),
        }))
    }

    fn field(&mut self) -> Result<(String, Expr)> {
        let name = self.label()?;
        let value = if self.eat(":") {
            self.expression()?
        } else {
            Expr::Reference(Reference {
                name: name.clone(),
                steps: Vec::new(),
            })
        };
        Ok((name, value))
    }

    /// A name, or a string that interpolates nothing.
    pub fn label(&mut self) -> Result<String> {
        self.spaces();
        if !self.rest.starts_with('"') {
            return self.name();
        }
        match self.string()? {
            Expr::Literal(Value::String(text)) => Ok(text),
            _ => self.wrong("this string cannot interpolate"),
        }
    }

    pub fn reference(&mut self) -> Result<Reference> {
        let name = self.name()?;
        let mut steps = Vec::new();
        loop {
            if self.rest.starts_with('.') {
                self.advance(1);
                steps.push(Expr::Literal(self.name()?.into()));
            } else if self.rest.starts_with('[') {
                self.advance(1);
                steps.push(self.nested(|cursor| cursor.atom(true))?);
                self.expect("]")?;
            } else {
                return Ok(Reference { name, steps });
            }
        }
    }

    fn number(&mut self) -> Result<Expr> {
        let length = 1 + self.rest[1..]
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(self.rest.len() - 1);
        let Ok(number) = crate::pure::truth::json::parse(&self.rest.as_bytes()[..length]) else {
            return self.expected("a number");
        };
        self.advance(length);
        Ok(Expr::Literal(number))
    }

    fn string(&mut self) -> Result<Expr> {
        let quote = if self.rest.starts_with("\"\"\"") {
            "\"\"\""
        } else {
            "\""
        };
        let mut parts = Vec::new();
        let mut text = String::new();
        self.advance(quote.len());
        // A long string may end in a quotation mark, so the last three close it.
        while !self.rest.starts_with(quote)
            || (quote.len() > 1 && self.rest.starts_with("\"\"\"\""))
        {
            let mut chars = self.rest.chars();
            let Some(c) = chars.next().filter(|c| *c != '\n' || quote.len() > 1) else {
                return self.wrong("this string is never closed");
            };
            self.advance(c.len_utf8());
            let is_path = |path: &str| {
                name_length(path) > 0
                    && path
                        .trim_start_matches(|c: char| c.is_alphanumeric() || "_-.[]".contains(c))
                        .starts_with('}')
            };
            match (c, chars.next()) {
                ('\\', Some(escaped @ ('\\' | '"' | '{' | '}' | 'n' | 't'))) => {
                    self.advance(1);
                    text.push(match escaped {
                        'n' => '\n',
                        't' => '\t',
                        other => other,
                    });
                }
                // A long string may quote a shell command that goes on over several lines.
                ('\\', Some('\n')) if quote.len() > 1 => text.push(c),
                ('\\', _) => {
                    return self.wrong(
                        "a backslash may come only before `\\`, `\"`, `n`, `t`, `{` or `}`",
                    );
                }
                ('{', _) if is_path(self.rest) => {
                    parts.extend([
                        Expr::Literal(std::mem::take(&mut text).into()),
                        Expr::Reference(self.reference()?),
                    ]);
                    self.expect("}")?;
                }
                _ => text.push(c),
            }
        }
        self.advance(quote.len());
        let last = Expr::Literal(text.into());
        Ok(if parts.is_empty() {
            last
        } else {
            Expr::Text(parts.into_iter().chain([last]).collect())
        })
    }

    fn call(&mut self) -> Result<Expr> {
        self.spaces();
        let length = self
            .rest
            .find(|c: char| !c.is_alphanumeric() && !"_-./".contains(c))
            .unwrap_or(self.rest.len());
        let target = match self.rest[..length].to_owned() {
            bare if bare.is_empty() => self.label()?,
            bare => {
                self.advance(length);
                bare
            }
        };
        self.script.called.push((target.clone(), self.line));
        if !self.word().is_empty() || self.rest.starts_with(['(', '{', '.']) {
            return self.wrong("a call's arguments go under it, as one `name: value` to a line");
        }
        let mut arguments = self.properties()?;
        let retry = self.retry(&mut arguments)?;
        Ok(Expr::Call(
            Call {
                target,
                arguments,
                retry,
            }
            .into(),
        ))
    }

    fn session(&mut self, resumes: bool) -> Result<Expr> {
        let line = self.line;
        let outer = self.indent;
        let mut properties = Fields::new();
        let mut agent = None;
        if !resumes && self.word().is_empty() && self.rest.starts_with('"') {
            properties.push(("prompt".to_owned(), self.string()?));
        } else {
            let label = self.word();
            self.eat(label);
            self.expect(":")?;
            if resumes || !self.at_end_of_line() {
                agent = Some(self.name()?);
                self.spaces();
                if self.rest.starts_with('"') {
                    properties.push(("prompt".to_owned(), self.string()?));
                }
            }
        }
        self.indent = outer;
        let mut below = self.properties()?;
        let retry = self.retry(&mut below)?;
        self.note_unknown(&below, line);
        // A `prompt` below adds to the text on the first line.
        properties.extend(below);
        if agent.is_none() && properties.iter().all(|(name, _)| name != "prompt") {
            return self
                .wrong("this session has no task; write `session \"…\"`, or `prompt:` under it");
        }
        Ok(Expr::Session(
            Session {
                agent,
                resumes,
                properties,
                retry,
            }
            .into(),
        ))
    }

    /// The `name: value` lines under this one. A name with no value has such lines of its own.
    pub fn properties(&mut self) -> Result<Fields> {
        let fields = self.lines(Some(self.indent), |cursor| {
            let name = cursor.name()?;
            cursor.expect(":")?;
            let value = if cursor.at_end_of_line() {
                Expr::Object(cursor.nested(Self::properties)?)
            } else {
                cursor.expression()?
            };
            Ok((name, value))
        })?;
        self.distinct(fields.iter().map(|(name, _)| name))
            .map(|()| fields)
    }

    pub fn note_unknown(&mut self, properties: &Fields, line: usize) {
        let unknown = properties
            .iter()
            .filter(|(name, _)| !PROPERTIES.contains(&name.as_str()));
        self.script
            .passed_on
            .extend(unknown.map(|(name, _)| (name.clone(), line)));
    }

    fn retry(&self, fields: &mut Fields) -> Result<Retry> {
        let mut retry = Retry::default();
        for (name, value) in fields.extract_if(.., |(name, _)| name == "retry" || name == "backoff")
        {
            match (name.as_str(), value.as_word(), &value) {
                ("retry", _, Expr::Literal(times))
                    if let Some(times @ 1..=MAX_RETRIES) = times.as_u64() =>
                {
                    retry.times = times as u32
                }
                ("retry", ..) => {
                    return self.wrong(format!(
                        "`retry` takes a whole number from 1 to {MAX_RETRIES}"
                    ));
                }
                (_, Some("none"), _) => {}
                (_, Some("linear"), _) => retry.backoff = Backoff::Linear,
                (_, Some("exponential"), _) => retry.backoff = Backoff::Exponential,
                _ => return self.wrong("`backoff` is `none`, `linear` or `exponential`"),
            }
        }
        Ok(retry)
    }
}

impl Expr {
    /// The bare words in it, and in its lists and objects.
    pub fn words(&self) -> Vec<&str> {
        match self {
            Self::Reference(_) => self.as_word().into_iter().collect(),
            Self::List(items) => items.iter().flat_map(Self::words).collect(),
            Self::Object(fields) => fields.iter().flat_map(|(_, value)| value.words()).collect(),
            _ => Vec::new(),
        }
    }

    /// A string, or a bare word that may stand for one.
    pub fn as_word(&self) -> Option<&str> {
        match self {
            Self::Literal(value) => value.as_str(),
            Self::Reference(word) if word.steps.is_empty() => Some(&word.name),
            _ => None,
        }
    }
}
