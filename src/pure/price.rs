//! What tokens cost. A price is looked up when it is asked for, and is never stored.

use std::fmt;
use std::sync::LazyLock;

use serde::{Serialize, Serializer};

use super::ledger::{Cost, Tokens};

/// List prices of December 2026, written as `prose.price` is.
static SHIPPED: LazyLock<Vec<(String, Price)>> = LazyLock::new(|| {
    include_str!("prices.txt")
        .lines()
        .filter_map(Price::parse)
        .collect()
});

/// What providers charge for writing to a cache, as a multiple of the price of input.
const CACHE_WRITE: f64 = 1.25;

/// Dollars a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    input: f64,
    output: f64,
    cached: f64,
}

/// The user's prices, over those that are shipped.
#[derive(Clone, Default)]
pub struct Prices(pub Vec<(String, Price)>);

/// A sum of money, part of which may have no price.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Dollars {
    pub known: f64,
    pub is_partial: bool,
}

impl Price {
    pub const HOW: &str = "expected MODEL INPUT OUTPUT [CACHED], in dollars a million tokens, such as `my-model 1 5 0.1`";

    pub fn parse(line: &str) -> Option<(String, Self)> {
        let mut words = line.split_whitespace();
        let model = words.next()?.to_owned();
        match words.map(parse_dollars).collect::<Option<Vec<_>>>()?[..] {
            [input, output] => Some((
                model,
                Self {
                    input,
                    output,
                    cached: input,
                },
            )),
            [input, output, cached] => Some((
                model,
                Self {
                    input,
                    output,
                    cached,
                },
            )),
            _ => None,
        }
    }

    /// Fresh tokens of no known kind get the dearest price, so that a cost is never understated.
    pub fn of(self, tokens: Tokens) -> f64 {
        let parts = [
            (tokens.input, self.input),
            (tokens.output, self.output),
            (tokens.cache_write, self.input * CACHE_WRITE),
            (tokens.reused, self.cached),
            (
                tokens.fresh.saturating_sub(tokens.itemised()),
                self.input.max(self.output),
            ),
        ];
        parts
            .iter()
            .map(|(count, price)| *count as f64 * price)
            .sum::<f64>()
            / 1e6
    }
}

impl Prices {
    /// A name with a date or `-latest` at its end has the price of the name without.
    pub fn find(&self, model: Option<&str>) -> Option<Price> {
        let model = model?;
        let is_version = |rest: &str| {
            let digits = rest.replace('-', "");
            rest == "-latest"
                || (rest.starts_with('-') && digits.len() == 8 && digits.parse::<u32>().is_ok())
        };
        let among = |prices: &[(String, Price)]| {
            let exact = prices
                .iter()
                .rfind(|(name, _)| name.eq_ignore_ascii_case(model));
            let dated = || {
                prices
                    .iter()
                    .rfind(|(name, _)| model.strip_prefix(name.as_str()).is_some_and(is_version))
            };
            exact.or_else(dated).map(|(_, price)| *price)
        };
        among(&self.0).or_else(|| among(&SHIPPED))
    }

    pub fn of_tokens(&self, model: Option<&str>, tokens: Tokens) -> Dollars {
        if tokens == Tokens::default() {
            return Dollars::default();
        }
        self.find(model).map_or(Dollars::UNPRICED, |price| Dollars {
            known: price.of(tokens),
            is_partial: false,
        })
    }

    pub fn of(&self, cost: &Cost) -> Dollars {
        let billed = cost
            .billed()
            .map(|(model, tokens)| self.of_tokens(model, tokens));
        billed
            .chain(cost.unknown.then_some(Dollars::UNPRICED))
            .sum()
    }

    /// The models whose output costs more than this one's, the dearest first.
    pub fn dearer_than(&self, model: Option<&str>) -> Vec<&str> {
        let own = self.find(model).unwrap_or_default().output;
        let is_overridden = |name: &str| self.0.iter().any(|(it, _)| it.eq_ignore_ascii_case(name));
        let shipped = SHIPPED.iter().filter(|(name, _)| !is_overridden(name));
        let mut dearer = Vec::from_iter(self.0.iter().chain(shipped));
        dearer.retain(|(_, price)| price.output > own);
        dearer.sort_by(|(_, a), (_, b)| b.output.total_cmp(&a.output));
        dearer.into_iter().map(|(name, _)| name.as_str()).collect()
    }

    /// For a cap, under which nothing may count as free: a model with no price gets the dearest that the
    /// user has set, or else the dearest that is shipped.
    pub fn at_most(&self, model: Option<&str>, tokens: Tokens) -> f64 {
        let dearest = || {
            let all = if self.0.is_empty() {
                &*SHIPPED
            } else {
                &self.0
            };
            all.iter()
                .map(|(_, price)| price.of(tokens))
                .fold(0.0, f64::max)
        };
        self.find(model)
            .map_or_else(dearest, |price| price.of(tokens))
    }
}

/// The newest model that is shipped for `sonnet`, `opus` or `haiku`. The table lists each family oldest first.
pub fn newest_claude(family: &str) -> Option<&'static str> {
    let start = format!("claude-{}-", family.to_lowercase());
    SHIPPED
        .iter()
        .map(|(name, _)| name.as_str())
        .rfind(|name| name.starts_with(&start))
}

pub const DOLLARS: &str = "expected an amount of dollars, such as 5 or 0.25";

pub fn parse_dollars(text: &str) -> Option<f64> {
    text.trim_start_matches('$')
        .parse()
        .ok()
        .filter(|dollars| (0.0..1e9).contains(dollars))
}

impl Dollars {
    pub const UNPRICED: Self = Self {
        known: 0.0,
        is_partial: true,
    };

    pub fn exactly(known: f64) -> Self {
        Self {
            known,
            is_partial: false,
        }
    }
}

impl std::ops::AddAssign for Dollars {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            known: self.known + other.known,
            is_partial: self.is_partial || other.is_partial,
        };
    }
}

impl std::iter::Sum for Dollars {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, dollars| {
            sum += dollars;
            sum
        })
    }
}

/// `null` if any of it has no price.
impl Serialize for Dollars {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (!self.is_partial)
            .then(|| (self.known * 1e9).round() / 1e9)
            .serialize(to)
    }
}

impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let amount = match self.known {
            0.0 => "$0".to_owned(),
            ..0.0001 => "<$0.0001".to_owned(),
            known @ ..0.1 => format!("${known:.4}"),
            known => format!("${known:.2}"),
        };
        f.pad(&match (self.is_partial, self.known > 0.0) {
            (false, _) => amount,
            (true, false) => "unpriced".to_owned(),
            (true, true) => format!("{amount}+unpriced"),
        })
    }
}

/// Tokens with what they cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bill {
    pub tokens: Tokens,
    pub usd: Dollars,
}

impl Bill {
    pub fn of(cost: &Cost, prices: &Prices) -> Self {
        Self {
            tokens: cost.tokens,
            usd: prices.of(cost),
        }
    }
}

impl std::ops::AddAssign for Bill {
    fn add_assign(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.usd += other.usd;
    }
}

impl fmt::Display for Bill {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, {}", self.tokens, self.usd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dated_name_has_its_models_price_and_a_longer_name_has_none() {
        assert_eq!(SHIPPED.len(), include_str!("prices.txt").lines().count());
        let prices = Prices(Price::parse("GPT-5 $1 2").into_iter().collect());
        let cost = |model| {
            prices
                .of_tokens(Some(model), Tokens::billed(1_000_000, 1_000_000, 0, 0))
                .to_string()
        };
        assert_eq!(
            ["gpt-5", "gpt-4o-2024-08-06", "claude-haiku-4-5-20251001"].map(cost),
            ["$3.00", "$12.50", "$6.00"]
        );
        assert_eq!(["gpt-5-pro", "claude-opus-5-9"].map(cost), ["unpriced"; 2]);
        assert!(
            ["m", "m 1", "m 1 x", "m -1 2", "m 1 NaN", "m 1 2 3 4"]
                .iter()
                .all(|it| Price::parse(it).is_none())
        );
    }
}
