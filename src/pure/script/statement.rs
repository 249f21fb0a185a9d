//! Reads declarations, statements and the constructs that have a body.

use serde_json::Value;

use super::cursor::Cursor;
use super::{
    Agent, Binding, Block, Body, Condition, Expr, Join, Loop, OnFail, Over, Result, Script,
    Statement, Step,
};

/// `first_line` is the number of the text's first line in its file.
pub fn parse(text: &str, first_line: usize) -> Result<Script> {
    let text = format!("\n{text}");
    let mut cursor = Cursor::new(&text, first_line.saturating_sub(1));
    let body: Body = cursor
        .lines(None, Cursor::top_item)?
        .into_iter()
        .flatten()
        .collect();
    let mut ends = Vec::new();
    last_lines(&body, &mut ends);
    if let Some(&early) = cursor.script.commits.iter().find(|it| !ends.contains(it)) {
        cursor.line = early;
        return cursor.wrong("a script commits its truth once, so make this its last statement");
    }
    let Script {
        uses,
        agents,
        blocks,
        ..
    } = &cursor.script;
    cursor.distinct(
        uses.iter()
            .map(|(alias, _)| alias)
            .chain(agents.iter().map(|it| &it.name))
            .chain(blocks.iter().map(|it| &it.name)),
    )?;
    Ok(Script {
        body,
        ..cursor.script
    })
}

/// Adds the lines of the statements after which a body does nothing more.
fn last_lines(body: &Body, lines: &mut Vec<usize>) {
    let Some(last) = body.last() else { return };
    lines.push(last.line);
    match &last.step {
        Step::If { arms, otherwise } => {
            arms.iter().for_each(|(_, arm)| last_lines(arm, lines));
            last_lines(otherwise, lines);
        }
        Step::Choice { options, .. } => options.iter().for_each(|(_, it)| last_lines(it, lines)),
        Step::Try { body, catch, .. } => {
            last_lines(body, lines);
            catch.iter().for_each(|(_, it)| last_lines(it, lines));
        }
        _ => {}
    }
}

impl Cursor<'_> {
    /// The keyword that starts this statement. A variable may have a keyword's name.
    fn opening(&mut self) -> &str {
        let word = self.word();
        let after = &self.rest[word.len()..];
        if after.starts_with(['.', '[']) || after.trim_start_matches(' ').starts_with('=') {
            ""
        } else {
            word
        }
    }

    fn top_item(&mut self) -> Result<Option<Statement>> {
        let line = self.line;
        if !matches!(self.opening(), "use" | "agent" | "block") {
            return self.statement().map(Some);
        }
        let keyword = self.name()?;
        let name = self.label()?;
        match keyword.as_str() {
            "use" => {
                let stem = name
                    .rsplit('/')
                    .next()
                    .unwrap_or_default()
                    .trim_end_matches(".prose.md")
                    .to_owned();
                let alias = if self.keyword("as") {
                    self.name()?
                } else {
                    stem
                };
                self.script.uses.push((alias, name));
            }
            "agent" => {
                self.expect(":")?;
                let mut properties = self.properties()?;
                let persists = properties
                    .extract_if(.., |(name, _)| name == "persist")
                    .any(|(_, value)| {
                        !matches!(value, Expr::Literal(Value::Bool(false) | Value::Null))
                    });
                self.note_unknown(&properties, line);
                self.script.agents.push(Agent {
                    name,
                    line,
                    persists,
                    properties,
                });
            }
            _ => {
                let parameters = if self.eat("(") {
                    self.items(")", Self::name)?
                } else {
                    Vec::new()
                };
                self.distinct(parameters.iter())?;
                let body = self.body()?;
                self.script.blocks.push(Block {
                    name,
                    line,
                    parameters,
                    body,
                });
            }
        }
        Ok(None)
    }

    pub fn body(&mut self) -> Result<Body> {
        self.indented(Self::statement)
    }

    fn indented<T>(&mut self, read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect(":")?;
        if !self.at_end_of_line() {
            return self.expected("an indented body on the next line");
        }
        self.nested(|cursor| cursor.lines(Some(cursor.indent), read))
    }

    fn statement(&mut self) -> Result<Statement> {
        let line = self.line;
        let indent = self.indent;
        let keyword = self.opening().to_owned();
        let is_ours = [
            "let", "const", "return", "throw", "continue", "break", "record", "append", "if",
            "choice", "try",
        ]
        .contains(&keyword.as_str());
        if is_ours {
            self.name()?;
        }
        let step = match keyword.as_str() {
            "let" | "const" => {
                let binding = if self.eat("{") {
                    Binding::Fields(self.items("}", Self::name)?)
                } else {
                    Binding::Whole(self.name()?)
                };
                self.expect("=")?;
                Step::Let {
                    binding,
                    constant: keyword == "const",
                    value: self.expression()?,
                }
            }
            "return" if self.at_end_of_line() => Step::Return(Expr::Literal(Value::Null)),
            "return" => Step::Return(self.expression()?),
            "commit_world_model" | "write_world_model" => Step::Return(self.committed()?),
            "throw" => Step::Throw(
                (!self.at_end_of_line())
                    .then(|| self.expression())
                    .transpose()?,
            ),
            "continue" => Step::Continue,
            "break" => Step::Break,
            "record" | "append" => {
                let value = self.atom(true).and_then(|first| self.sum(first))?;
                if !self.keyword("in") && !self.keyword("to") {
                    return self.expected("`in` and a list");
                }
                Step::Append(self.reference()?, value)
            }
            "if" => {
                let mut arms = vec![(self.condition()?, self.body()?)];
                while self.clause(indent, "elif")? {
                    arms.push((self.condition()?, self.body()?));
                }
                Step::If {
                    arms,
                    otherwise: if self.clause(indent, "else")? {
                        self.body()?
                    } else {
                        Body::new()
                    },
                }
            }
            "choice" => {
                let criteria = self.condition()?.text;
                let options = self.indented(|cursor| {
                    cursor.expect("option")?;
                    Ok((cursor.label()?, cursor.body()?))
                })?;
                if options.is_empty() {
                    return self.wrong("a `choice` needs an `option`");
                }
                Step::Choice { criteria, options }
            }
            "try" => self.attempt(indent)?,
            "elif" | "else" | "catch" | "finally" | "option" => {
                return self.wrong(format!(
                    "this `{keyword}` follows nothing that it could belong to"
                ));
            }
            "input" | "output" if self.rest[keyword.len()..].starts_with(' ') => {
                return self.wrong(match keyword.as_str() {
                    "input" => "`input` is retired; list the name under `### Parameters`",
                    _ => {
                        "`output` is retired; write `return`, and list the name under `### Returns`"
                    }
                });
            }
            _ => match self.piped(false)? {
                Expr::Reference(place) if self.eat("=") => Step::Assign(place, self.expression()?),
                value => Step::Value(value),
            },
        };
        Ok(Statement { line, step })
    }

    /// The value after `commit_world_model`, with or without brackets.
    fn committed(&mut self) -> Result<Expr> {
        let word = self.name()?;
        self.script.commits.push(self.line);
        let mut values = Vec::new();
        if self.eat("(") {
            values = self.items(")", Self::expression)?;
        } else if !self.at_end_of_line() {
            values.push(self.expression()?);
        }
        if values.len() == 2 && values[0].as_word() == Some("self") {
            values.remove(0);
        }
        match <[Expr; 1]>::try_from(values) {
            Ok([truth]) => Ok(truth),
            Err(_) => self.wrong(format!("`{word}` takes the new truth, as in `{word} next`")),
        }
    }

    pub fn attempt(&mut self, indent: usize) -> Result<Step> {
        let body = self.body()?;
        let mut catch = None;
        if self.clause(indent, "catch")? {
            catch = Some((self.alias()?, self.body()?));
        }
        match self.clause(indent, "finally")? {
            true => Ok(Step::Try {
                body,
                catch,
                finally: self.body()?,
            }),
            false if catch.is_none() => self.wrong("a `try` needs a `catch` or a `finally`"),
            false => Ok(Step::Try {
                body,
                catch,
                finally: Body::new(),
            }),
        }
    }

    fn alias(&mut self) -> Result<Option<String>> {
        self.keyword("as").then(|| self.name()).transpose()
    }

    /// Text between `**` or `***` that is all of it, or else up to a `(max:` or the colon that ends the line.
    fn condition(&mut self) -> Result<Condition> {
        self.spaces();
        let is_only_a_part = |mark: &&str| {
            let after = self.this_line().splitn(3, mark).nth(2).map(str::trim_start);
            after.is_some_and(|after| !after.starts_with([':', '(']) && !after.starts_with("as "))
        };
        let mark = ["***", "**"]
            .into_iter()
            .find(|mark| self.rest.starts_with(mark));
        let line = self.line;
        let mark = mark.filter(|mark| !is_only_a_part(mark));
        self.advance(mark.map_or(0, str::len));
        let header = self.this_line();
        let is_last = |at: &usize| {
            let after = header[at + 1..].trim_start();
            after.is_empty() || after.starts_with('#')
        };
        let end = match mark {
            Some(mark) => self.rest.find(mark),
            None => header
                .find("(max:")
                .or(header.match_indices(':').map(|(at, _)| at).find(is_last)),
        };
        let text = end
            .map(|end| self.rest[..end].trim().to_owned())
            .unwrap_or_default();
        if text.is_empty() {
            return self
                .wrong("expected a condition, and then `:` with its body on the lines below");
        } else if super::calls_a_gate(&text) {
            let how = super::gate::HOW;
            return self.wrong(format!("a condition cannot hold a gate; above it, {how}"));
        }
        self.advance(end.unwrap_or_default() + mark.map_or(0, str::len));
        Ok(Condition::new(text, line, mark.is_some()))
    }

    /// `do`, `parallel` or a loop.
    pub fn construct(&mut self, yields: bool) -> Result<Expr> {
        if self.keyword("do") {
            if self.word().is_empty() {
                return Ok(Expr::Do {
                    body: self.body()?,
                    yields,
                });
            }
            return Ok(Expr::Invoke(
                self.name()?,
                if self.eat("(") {
                    self.items(")", Self::expression)?
                } else {
                    Vec::new()
                },
            ));
        }
        let is_parallel = self.keyword("parallel");
        let mut it = Loop {
            over: Over::Ever,
            item: None,
            index: None,
            max: None,
            join: None,
            yields: yields || is_parallel,
            body: Body::new(),
        };
        let is_open = !is_parallel && self.keyword("loop");
        if self.keyword("for") {
            if is_open {
                self.keyword("each");
            }
            it.item = Some(self.name()?);
            it.index = self.eat(",").then(|| self.name()).transpose()?;
            self.expect("in")?;
            it.over = Over::Items(self.nested(|cursor| cursor.atom(true))?);
        } else if is_open && self.keyword("until") {
            it.over = Over::Until(self.condition()?);
        } else if is_open && self.eat("up to ") {
            it.over = Over::Times(self.count()?);
        } else if is_open && self.keyword("while") {
            it.over = Over::While(self.condition()?);
        } else if !is_open && self.keyword("repeat") {
            it.over = Over::Times(self.count()?);
            it.item = self.alias()?;
        } else if is_parallel {
            let join = self.join()?;
            let body = self.body()?;
            if join.enough.is_some_and(|count| count > body.len()) {
                return self.wrong("`count` is more than there are branches");
            }
            return Ok(Expr::Parallel(join, body));
        }
        it.join = is_parallel.then(|| self.join()).transpose()?;
        if is_open && self.eat("(") {
            self.expect("max")?;
            self.expect(":")?;
            it.max = Some(self.count()?);
            self.expect(")")?;
        }
        if it.item.is_none() {
            it.item = self.alias()?;
        }
        it.body = self.body()?;
        // An inner loop that ends in `return` could run only once, so it must mean a value for each round.
        if let Some(Statement {
            step: Step::Value(Expr::Loop(inner)),
            ..
        }) = it.body.last_mut().filter(|_| it.yields)
        {
            inner.yields |= matches!(
                inner.body.last(),
                Some(Statement {
                    step: Step::Return(_),
                    ..
                })
            );
        }
        Ok(Expr::Loop(it.into()))
    }

    fn count(&mut self) -> Result<Expr> {
        match self.nested(|cursor| cursor.atom(true))? {
            Expr::Literal(count) if count.as_u64().is_none_or(|count| count == 0) => {
                self.wrong("a count is a whole number from 1 up")
            }
            count => Ok(count),
        }
    }

    fn join(&mut self) -> Result<Join> {
        let mut strategy = "all".to_owned();
        let mut count = None;
        let mut on_fail = OnFail::default();
        if self.eat("(") {
            self.items(")", |cursor| {
                match (cursor.label()?.as_str(), cursor.eat(":")) {
                    (word @ ("all" | "first" | "any"), false) => word.clone_into(&mut strategy),
                    ("count", true) => {
                        count = Some(match cursor.count()? {
                            Expr::Literal(count) => count.as_u64().unwrap_or(1) as usize,
                            _ => return cursor.wrong("`count` takes a number"),
                        })
                    }
                    ("on-fail", true) => {
                        on_fail = match cursor.label()?.as_str() {
                            "fail-fast" => OnFail::FailFast,
                            "continue" => OnFail::Continue,
                            "ignore" => OnFail::Ignore,
                            _ => {
                                return cursor.wrong(
                                    "`on-fail` is \"fail-fast\", \"continue\" or \"ignore\"",
                                );
                            }
                        }
                    }
                    _ => {
                        return cursor
                            .wrong("expected \"all\", \"first\", \"any\", `count:` or `on-fail:`");
                    }
                }
                Ok(())
            })?;
        }
        if count.is_some() && strategy != "any" {
            return self.wrong("`count` goes only with \"any\"");
        }
        let races = strategy != "all";
        Ok(Join {
            enough: count.or(races.then_some(1)),
            single: races && count.is_none(),
            on_fail,
        })
    }
}
