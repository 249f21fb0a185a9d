//! Lowers the clauses that say which fields count. What is not plain stays material.

use super::diagnostic::{Code, Report};
use super::words::{self, Token, follows, phrase, says};
use crate::pure::contract::Block;
use crate::pure::id::Facet;
use crate::pure::truth::{Canonicalizer, Effect, FacetRules, Field, Rule};

const CONDITIONS: &str =
    "unless|when|whenever|if|except|until|while|but|only|within|below|under|sometimes";

/// The rules of the node, or of one facet.
#[derive(Default)]
pub struct Scope {
    rules: Vec<Rule>,
    /// English says that something counts, so no `Material:` list here is the whole of it.
    open: bool,
}

impl Scope {
    pub fn material_names(&self) -> impl Iterator<Item = String> {
        self.rules
            .iter()
            .filter(|rule| is_list(rule))
            .map(|rule| rule.field.to_string())
    }

    fn add(&mut self, fields: &[&Token], effect: Effect) {
        self.rules.extend(fields.iter().map(|field| Rule {
            field: Field::parse(&field.text),
            effect: effect.clone(),
        }));
    }
}

fn is_list(rule: &Rule) -> bool {
    rule.effect == Effect::Material
}

/// `scopes` has the node's first, and then one for each of `facets`.
pub fn canonicalizer(mut scopes: Vec<Scope>, facets: Vec<Facet>) -> Canonicalizer {
    for scope in scopes.iter_mut().filter(|scope| scope.open) {
        scope.rules.retain(|rule| !is_list(rule));
    }
    let rules = scopes.remove(0).rules;
    let node_lists = rules.iter().any(is_list);
    let facet = |(name, scope): (Facet, Scope)| {
        let mut facet = FacetRules {
            name,
            rules: scope.rules,
        };
        if scope.open && node_lists {
            facet.rules.push(Rule {
                field: Field::Path(vec![facet.key().to_owned()]),
                effect: Effect::Material,
            });
        }
        facet
    };
    Canonicalizer {
        facets: facets.into_iter().zip(scopes).map(facet).collect(),
        rules,
    }
}

/// Adds the rules of one block to `scopes[current]`, or to the node's if it says "everywhere".
pub fn read(
    block: &Block,
    tokens: &[Token],
    scopes: &mut [Scope],
    current: usize,
    report: &mut Report,
) {
    let mut english = false;
    for clause in words::split(tokens, ".|;") {
        let scope = &mut scopes[if says(clause, "immaterial everywhere") {
            0
        } else {
            current
        }];
        english |= !labelled(clause, scope);
        english |= !predicates(clause, scope);
    }
    if english {
        report.provisional = true;
        let help = "name the fields in backticks: \"Immaterial: `fetched_at`, `request_id`.\" or \"Material: `title`, `status`.\"";
        report.say(
            block,
            Code::MATERIALITY_ENGLISH,
            "what this says in English still counts as a change",
            help,
        );
    }
}

/// Reads `Material:` and `Immaterial:` lists. False if English was left over.
fn labelled(clause: &[Token], scope: &mut Scope) -> bool {
    let colon = |at: usize| {
        let at = at + 1 + usize::from(phrase(clause, at + 1, "everywhere|fields|field"));
        let aside = phrase(clause, at, "(")
            .then(|| words::after_brackets(&clause[..clause.len().min(at + 24)], at));
        Some(aside.unwrap_or(at)).filter(|at| phrase(clause, *at, ":"))
    };
    let starts = |at: usize| {
        clause[at].is("material|immaterial") && (at == 0 || follows(clause, at, ":|—|,|)"))
    };
    let labels: Vec<_> = (0..clause.len())
        .filter(|at| starts(*at))
        .filter_map(|at| Some((at, colon(at)?)))
        .collect();
    let mut plain = true;
    for (index, &(label, colon)) in labels.iter().enumerate() {
        let end = labels
            .get(index + 1)
            .map_or(clause.len(), |(next, _)| *next);
        let list = clause.get(colon + 1..end).unwrap_or_default();
        let items = words::split(list, ",|and|&");
        if clause[label].is("material") {
            let fields: Option<Vec<_>> = items
                .iter()
                .map(|item| field(item).filter(|_| item.len() == 1 || is_sorted(item)))
                .collect();
            let everything = list.len() == 1 && list[0].is("everything|all");
            scope.open |= fields.is_none();
            plain &= fields.is_some() || everything;
            scope.add(&fields.unwrap_or_default(), Effect::Material);
        } else if says(list, CONDITIONS) || says(&clause[label..colon], CONDITIONS) {
            plain = false;
        } else if !(list.len() == 1 && list[0].is("none|nothing")) {
            plain &= drop_fields(words::split(list, "—|:").first().unwrap_or(&list), scope);
        }
    }
    plain
}

/// The field of an item that is one code span, with or without an aside in brackets.
fn field(item: &[Token]) -> Option<&Token> {
    let item = &item[usize::from(phrase(item, 0, "the|both"))..];
    let first = item.first().filter(|token| is_field(token))?;
    let rest = 1 + usize::from(phrase(item, 1, "field|fields"));
    let end = if phrase(item, rest, "(") {
        words::after_brackets(item, rest)
    } else {
        rest
    };
    (end == item.len()).then_some(first)
}

fn is_field(token: &Token) -> bool {
    let name = token.text.replace("[]", "").replace("[*]", "");
    let is_step = |step: &str| {
        step == "*" || !step.is_empty() && !step.contains(|c| "{}()[],=*|\"<>".contains(c))
    };
    token.is_code() && name != "*" && name.split('.').all(is_step)
}

fn is_sorted(item: &[Token]) -> bool {
    follows(item, item.len(), "( unordered )")
}

/// Drops the items that are fields. False if any was English.
fn drop_fields(list: &[Token], scope: &mut Scope) -> bool {
    let mut plain = true;
    let mut effect = Effect::Immaterial;
    for mut item in words::split(list, ",|and|&") {
        if let Some(order) = ["the order|ordering of", "order|ordering of"]
            .iter()
            .find(|words| phrase(item, 0, words))
        {
            (item, effect) = (&item[order.split(' ').count()..], Effect::Unordered);
        }
        match field(item) {
            Some(_) if is_sorted(item) => {}
            Some(_)
                if item
                    .iter()
                    .any(|it| it.negates() || it.is("order|ordering|case|material")) =>
            {
                plain = false
            }
            Some(field) => scope.add(&[field], effect.clone()),
            // In "the wording of `a` and `b`", `b` is not what is immaterial.
            None if item
                .iter()
                .any(|it| it.is_code() || it.negates() || it.is("of|in")) =>
            {
                return false;
            }
            None => plain = false,
        }
    }
    plain
}

/// Reads "`a` is …" and its kin. False if English about materiality was left over.
fn predicates(clause: &[Token], scope: &mut Scope) -> bool {
    let conditional = says(clause, "unless|when|whenever|if|except|until");
    let mut plain = true;
    let mut start = 0;
    let mut subject = Vec::new();
    for at in 0..clause.len() {
        if clause[at].is(":|—") {
            start = at + 1;
        } else if phrase(clause, at, "is|are immaterial") {
            let tail = at + 2 + usize::from(phrase(clause, at + 2, "everywhere|too"));
            let ends =
                tail == clause.len() || phrase(clause, tail, ",|:|—|(|)|and|because|since|so");
            plain &= ends && !conditional && drop_fields(&clause[start.min(at)..at], scope);
            start = at + 2;
        } else if phrase(clause, at, "is|are material")
            || phrase(clause, at, "is|are also material")
        {
            (plain, scope.open, start) = (false, true, at + 2);
        } else if let Some((effect, length)) = normalisation(clause, at) {
            if !(follows(clause, at, "and|,") && at == start + 1) {
                subject = fields_before(clause, at);
            }
            if conditional || subject.is_empty() {
                // "Keyed by" also describes objects, so it leaves nothing for an agent to lower.
                let describes = matches!(effect, Effect::KeyedBy(_));
                plain &= describes
                    || clause[at].is("(")
                    || !clause[..at].last().is_some_and(Token::is_code);
            } else {
                scope.add(&subject, effect);
            }
            start = at + length;
        }
    }
    plain
}

/// The effect that the words at `at` give, and how many they are.
fn normalisation(clause: &[Token], at: usize) -> Option<(Effect, usize)> {
    let leads = [
        "is|are|(",
        "is|( a|an list|array",
        "is|( a|an list|array ,",
        "are lists|arrays",
    ];
    if let Some(lead) = leads
        .iter()
        .find(|lead| phrase(clause, at, &format!("{lead} keyed by")))
    {
        let place = at + lead.split(' ').count() + 2;
        let place = place + usize::from(phrase(clause, place, "its|their|the"));
        let key = clause.get(place).filter(|key| is_field(key))?;
        let end = place + 1 + usize::from(phrase(clause, place + 1, "field"));
        // In "keyed by `a` and `b`", neither field is the key.
        let next = (end + 1..end + 4).find(|at| !phrase(clause, *at, "and|the|its|their"));
        let next = next.filter(|at| {
            phrase(clause, end, ",|and|&|+") && clause.get(*at).is_some_and(Token::is_code)
        });
        let goes_on = next.is_some_and(|next| !phrase(clause, next + 1, "is|are|("));
        return (!goes_on).then(|| (Effect::KeyedBy(key.text.clone()), end - at));
    }
    let fixed = [
        ("is|are unordered", Effect::Unordered),
        ("( unordered )", Effect::Unordered),
        ("ignores|ignore case", Effect::IgnoreCase),
        ("ignores|ignore letter case", Effect::IgnoreCase),
        ("is|are case-insensitive", Effect::IgnoreCase),
        ("ignores|ignore white space", Effect::IgnoreWhiteSpace),
        (
            "ignores|ignore whitespace|white-space",
            Effect::IgnoreWhiteSpace,
        ),
    ];
    let also = [
        ("whitespace|white-space", Effect::IgnoreWhiteSpace),
        ("white space", Effect::IgnoreWhiteSpace),
        ("case", Effect::IgnoreCase),
    ];
    let goes_on = [
        "ignores|ignore case|whitespace and",
        "ignores|ignore white space and",
    ]
    .iter()
    .any(|it| follows(clause, at, it));
    let mut phrases = fixed.iter().chain(also.iter().filter(|_| goes_on));
    if let Some((words, effect)) = phrases.find(|(words, _)| phrase(clause, at, words)) {
        return Some((effect.clone(), words.split(' ').count()));
    }
    let length = 3 + if phrase(clause, at + 3, "the nearest") {
        2
    } else {
        0
    };
    let step: f64 = clause
        .get(at + length)
        .filter(|_| phrase(clause, at, "is|are rounded to"))?
        .text
        .parse()
        .ok()?;
    // "2 decimal places" and "5 minutes" are not steps of 2 and 5.
    let bare = clause
        .get(at + length + 1)
        .is_none_or(|next| next.is(",|:|—|(|)|and|because|so"));
    (bare && step.is_normal() && step > 0.0).then_some((Effect::RoundTo(step), length + 1))
}

/// The list of fields that ends at `end`, unless it is only part of the subject.
fn fields_before(clause: &[Token], end: usize) -> Vec<&Token> {
    let aside = clause[end].is("(");
    let in_list = |token: &&Token| is_field(token) || token.is(",|and|&");
    let length = clause[..end]
        .iter()
        .rev()
        .take(if aside { 1 } else { end })
        .take_while(in_list)
        .count();
    let list = &clause[end - length..end];
    let governed = list.first().is_some_and(Token::is_code)
        && clause[..end - length]
            .last()
            .is_some_and(|it| it.negates() || !aside && it.is("of|in|inside|within|under"));
    let ends_in_field = list.last().is_some_and(Token::is_code);
    list.iter()
        .filter(|token| token.is_code() && ends_in_field && !governed)
        .collect()
}
