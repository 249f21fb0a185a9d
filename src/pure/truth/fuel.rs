//! Bounds the work of a CEL expression by counting it, so that the limit does not depend on the machine.
//!
//! The crate has no such limit. So each part of the expression whose cost grows with the data is wrapped in a call to a
//! function of ours, which takes a toll for the value and hands it on.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cel::common::ast::{CallExpr, EntryExpr, Expr, operators};
use cel::common::types::Kind;
use cel::common::value::{CowVal, Val};
use cel::{Context, ExecutionError, FunctionContext, IdedExpr};

pub const MAX_STEPS: u64 = 20_000_000;
const CHARS_PER_STEP: u64 = 16;
/// `matches` compiles its pattern at every call.
const REGEX_STEPS: u64 = 200;

type Function = Box<
    dyn for<'a, 'b> Fn(&mut FunctionContext<'a, 'b>) -> Result<CowVal<'a, 'b>, ExecutionError>
        + Send
        + Sync,
>;

#[derive(Default)]
pub struct Meter {
    spent: Arc<AtomicU64>,
    tolls: usize,
}

#[derive(Clone, Copy)]
enum Toll {
    /// The value is copied or compared.
    Whole,
    /// The right side of `in`. A map is only looked into.
    Searched,
    /// A macro goes over it, with a body of this many steps.
    Range(u64),
}

impl Meter {
    pub fn is_spent(&self) -> bool {
        self.spent.load(Ordering::Relaxed) > MAX_STEPS
    }

    /// Puts tolls into an expression. Returns the steps that it takes apart from those.
    pub fn install(&mut self, expression: &mut IdedExpr, context: &mut Context) -> u64 {
        let mut parts: Vec<(&mut IdedExpr, Option<Toll>)> = Vec::new();
        let mut steps = 1;
        match &mut expression.expr {
            Expr::Call(call) => {
                let name = call.func_name.as_str();
                let has_literal = call
                    .args
                    .iter()
                    .any(|it| matches!(it.expr, Expr::Literal(_)));
                // The crate builds the result of `map` in place only if it finds its accumulator, `@result`, bare.
                let appends = call
                    .args
                    .iter()
                    .any(|it| matches!(&it.expr, Expr::Ident(name) if name.starts_with('@')));
                let toll = match name {
                    operators::IN => Some(Toll::Searched),
                    operators::ADD if !appends => Some(Toll::Whole),
                    "contains" | "matches" | "string" | "bytes" | "min" | "max" => {
                        Some(Toll::Whole)
                    }
                    operators::EQUALS | operators::NOT_EQUALS if !has_literal => Some(Toll::Whole),
                    _ => None,
                };
                if name == "matches" {
                    steps += REGEX_STEPS;
                }
                parts.extend(
                    call.target
                        .as_deref_mut()
                        .into_iter()
                        .chain(&mut call.args)
                        .map(|part| (part, toll)),
                );
            }
            Expr::Select(select) => parts.push((&mut select.operand, None)),
            Expr::List(list) => parts.extend(
                list.elements
                    .iter_mut()
                    .map(|part| (part, Some(Toll::Whole))),
            ),
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        parts.extend([
                            (&mut entry.key, Some(Toll::Whole)),
                            (&mut entry.value, Some(Toll::Whole)),
                        ]);
                    }
                }
            }
            Expr::Comprehension(it) => {
                let body = self.install(&mut it.loop_step, context);
                parts.push((&mut it.iter_range, Some(Toll::Range(body))));
            }
            _ => {}
        }
        for (part, toll) in parts {
            steps += self.install(part, context);
            if let Some(toll) = toll.filter(|_| !matches!(part.expr, Expr::Literal(_))) {
                self.wrap(part, toll, context);
            }
        }
        steps
    }

    fn wrap(&mut self, part: &mut IdedExpr, toll: Toll, context: &mut Context) {
        self.tolls += 1;
        // No text can spell this name, so it is free.
        let func_name = format!("@toll{}", self.tolls);
        let spent = self.spent.clone();
        let function: Function = Box::new(move |call| match call.args.pop() {
            Some(value) if toll.pay(value.as_ref(), &spent) => Ok(value),
            _ => Err(ExecutionError::function_error(call.name, "out of steps")),
        });
        if context.add_function(&func_name, function).is_ok() {
            let inner = IdedExpr {
                id: part.id,
                expr: std::mem::replace(&mut part.expr, Expr::Unspecified),
            };
            part.expr = Expr::Call(CallExpr {
                func_name,
                target: None,
                args: vec![inner],
            });
        }
    }
}

impl Toll {
    /// Says whether the limit still holds. A macro pays for all of its range, even if it then stops early.
    fn pay(self, value: &dyn Val, spent: &AtomicU64) -> bool {
        if spent.load(Ordering::Relaxed) > MAX_STEPS {
            return false;
        }
        let steps = match self {
            Self::Searched | Self::Range(_) if value.get_type().kind() == Kind::Map => 1,
            _ => weight(value),
        };
        let looping = if let Self::Range(body) = self {
            body * size(value)
        } else {
            0
        };
        spent.fetch_add(steps + looping, Ordering::Relaxed) + steps + looping <= MAX_STEPS
    }
}

fn size(value: &dyn Val) -> u64 {
    value
        .as_sizer()
        .map_or(0, |it| it.size().inner().unsigned_abs())
}

/// One step for each value in it, and more for a long text.
fn weight(value: &dyn Val) -> u64 {
    let Some(iterable) = value.as_iterable() else {
        return 1 + size(value) / CHARS_PER_STEP;
    };
    let map = value
        .as_indexer()
        .filter(|_| value.get_type().kind() == Kind::Map);
    let mut items = iterable.iter();
    let mut total = 1;
    while let Some(item) = items.next() {
        total += map
            .and_then(|map| map.get(item).ok())
            .map_or_else(|| weight(item), |member| weight(member.as_ref()));
    }
    total
}
