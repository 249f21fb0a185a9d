//! The `Plural-Forms` of a `.po` file: how many forms it has, and an expression in C that picks one for a number.
//!
//! Truth values and numbers are one type there, so an evaluator of another language would misread some headers.

const MAX_FORMS: usize = 12;
/// It also bounds how deeply the evaluation recurses.
const MAX_BYTES: usize = 1000;
const EXAMPLES: usize = 4;

/// From the loosest to the tightest. Of two that start alike, the longer comes first.
const OPERATORS: [&[&str]; 6] = [
    &["||"],
    &["&&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// For each form, the first numbers that it is for. `None` if the header cannot be read.
pub fn numbers(header: &str) -> Option<Vec<String>> {
    let header = header.replace(char::is_whitespace, "");
    let field = |name: &str| header.split(';').find_map(|it| it.strip_prefix(name));
    let count: usize = field("nplurals=")?.parse().ok()?;
    let formula = field("plural=")?;
    if count > MAX_FORMS || formula.len() > MAX_BYTES || formula.matches('(').count() > 100 {
        return None;
    }
    let mut forms = vec![Vec::new(); count];
    for n in (0..=220).chain([1000, 1_000_000]) {
        let mut reader = Reader { rest: formula, n };
        let index = reader.choice().filter(|_| reader.rest.is_empty())?;
        forms
            .get_mut(usize::try_from(index).ok()?)?
            .push(n.to_string());
    }
    let describe = |mut numbers: Vec<String>| {
        if numbers.is_empty() {
            return "0.5, 1.5, …".to_owned();
        } else if numbers.len() > EXAMPLES {
            numbers.truncate(EXAMPLES);
            numbers.push("…".to_owned());
        }
        numbers.join(", ")
    };
    Some(forms.into_iter().map(describe).collect())
}

struct Reader<'a> {
    rest: &'a str,
    n: u64,
}

impl Reader<'_> {
    fn take(&mut self, token: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(token)?;
        Some(())
    }

    fn choice(&mut self) -> Option<u64> {
        let condition = self.binary(0)?;
        if self.take("?").is_none() {
            return Some(condition);
        }
        let then = self.choice()?;
        self.take(":")?;
        let otherwise = self.choice()?;
        Some(if condition != 0 { then } else { otherwise })
    }

    fn binary(&mut self, level: usize) -> Option<u64> {
        let Some(operators) = OPERATORS.get(level) else {
            return self.operand();
        };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|it| self.take(it).is_some()) {
            let right = self.binary(level + 1)?;
            left = match *operator {
                "||" => u64::from(left != 0 || right != 0),
                "&&" => u64::from(left != 0 && right != 0),
                "==" => u64::from(left == right),
                "!=" => u64::from(left != right),
                "<=" => u64::from(left <= right),
                ">=" => u64::from(left >= right),
                "<" => u64::from(left < right),
                ">" => u64::from(left > right),
                "+" => left.wrapping_add(right),
                "-" => left.wrapping_sub(right),
                "*" => left.wrapping_mul(right),
                "/" => left.checked_div(right)?,
                _ => left.checked_rem(right)?,
            };
        }
        Some(left)
    }

    fn operand(&mut self) -> Option<u64> {
        if self.take("n").is_some() {
            return Some(self.n);
        } else if self.take("!").is_some() {
            return Some(u64::from(self.operand()? == 0));
        } else if self.take("(").is_some() {
            let value = self.choice()?;
            return self.take(")").and(Some(value));
        }
        let digits = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let value = self.rest[..digits].parse().ok()?;
        self.rest = &self.rest[digits..];
        Some(value)
    }
}
