//! A parsed script.

use serde_json::Value;

use super::Condition;

#[derive(Default)]
pub struct Script {
    /// Each alias with what it stands for.
    pub uses: Vec<(String, String)>,
    pub agents: Vec<Agent>,
    pub blocks: Vec<Block>,
    pub body: Body,
    /// Every call's target as written, and its line.
    pub called: Vec<(String, usize)>,
    /// Each property of an agent or a session that ProseScript lacks, and the line of its owner.
    pub passed_on: Vec<(String, usize)>,
    /// The line of its first `gate`.
    pub gate: Option<usize>,
    /// The line of each `commit_world_model`, which is read as `return`.
    pub commits: Vec<usize>,
}

pub type Body = Vec<Statement>;
pub type Fields = Vec<(String, Expr)>;

pub struct Agent {
    pub name: String,
    pub line: usize,
    pub persists: bool,
    pub properties: Fields,
}

pub struct Block {
    pub name: String,
    pub line: usize,
    pub parameters: Vec<String>,
    pub body: Body,
}

pub struct Statement {
    pub line: usize,
    pub step: Step,
}

pub enum Step {
    Let {
        binding: Binding,
        constant: bool,
        value: Expr,
    },
    Assign(Reference, Expr),
    Append(Reference, Expr),
    Return(Expr),
    Throw(Option<Expr>),
    Continue,
    Break,
    If {
        arms: Vec<(Condition, Body)>,
        otherwise: Body,
    },
    Choice {
        criteria: String,
        options: Vec<(String, Body)>,
    },
    Try {
        body: Body,
        catch: Option<(Option<String>, Body)>,
        finally: Body,
    },
    Value(Expr),
}

pub enum Binding {
    Whole(String),
    Fields(Vec<String>),
}

pub enum Expr {
    Literal(Value),
    /// The parts of a string that interpolates.
    Text(Vec<Expr>),
    Reference(Reference),
    List(Vec<Expr>),
    Object(Fields),
    Sum(Box<[Expr; 2]>),
    Difference(Box<[Expr; 2]>),
    Call(Box<Call>),
    Session(Box<Session>),
    /// A question for a person: its text, its payload, or both in that order.
    Gate(Vec<Expr>),
    /// Where its value is used it `yields`, and `return` then ends only it.
    Do {
        body: Body,
        yields: bool,
    },
    Invoke(String, Vec<Expr>),
    Parallel(Join, Body),
    Loop(Box<Loop>),
    Pipeline(Box<Expr>, Vec<(Stage, Body)>),
}

pub struct Reference {
    pub name: String,
    pub steps: Vec<Expr>,
}

pub struct Call {
    pub target: String,
    pub arguments: Fields,
    pub retry: Retry,
}

pub struct Session {
    pub agent: Option<String>,
    pub resumes: bool,
    pub properties: Fields,
    pub retry: Retry,
}

#[derive(Clone, Copy, Default)]
pub struct Retry {
    pub times: u32,
    pub backoff: Backoff,
}

#[derive(Clone, Copy, Default)]
pub enum Backoff {
    #[default]
    None,
    Linear,
    Exponential,
}

pub struct Loop {
    pub over: Over,
    pub item: Option<String>,
    /// Counts from 0.
    pub index: Option<String>,
    pub max: Option<Expr>,
    /// Set if its rounds run at once.
    pub join: Option<Join>,
    /// Its value is used, so `return` ends only a round, and gives that round's value.
    pub yields: bool,
    pub body: Body,
}

/// Where there are no items, the item is the round's number, from 1.
pub enum Over {
    Times(Expr),
    Items(Expr),
    Until(Condition),
    While(Condition),
    Ever,
}

#[derive(Clone, Copy, Default)]
pub struct Join {
    /// How many successes end it, if not all branches are waited for.
    pub enough: Option<usize>,
    /// Its value is the winner's, and no list.
    pub single: bool,
    pub on_fail: OnFail,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum OnFail {
    #[default]
    FailFast,
    Continue,
    Ignore,
}

pub enum Stage {
    Map,
    ParallelMap,
    Filter,
    Reduce(String, String),
}

impl Binding {
    pub fn names(&self) -> &[String] {
        match self {
            Self::Whole(name) => std::slice::from_ref(name),
            Self::Fields(names) => names,
        }
    }
}

impl Script {
    pub fn agent(&self, name: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.name == name)
    }

    pub fn block(&self, name: &str) -> Option<&Block> {
        self.blocks.iter().find(|block| block.name == name)
    }
}
