//! A page that came back in the language of its source.

use super::answer::Answers;
use super::content::{MIN_WORDS, Words, is_same};
use super::plan::{Action, Plan};

impl Plan {
    /// Whether so many of these answers are echoes that the page is not translated.
    pub fn is_untranslated(&self, answers: &Answers) -> bool {
        // How many words each block has.
        let mut echoes = Vec::new();
        let mut translated = Vec::new();
        for ask in &self.asks {
            let Some(result) = answers.get(&ask.key) else {
                continue;
            };
            if self.brief.is_echo(&ask.text, result) {
                echoes.push(Words::of(&ask.text).count());
            } else if !is_same(&ask.text, result) {
                // Any other block that came back as it was may be a name, so it counts neither way.
                translated.push(Words::of(&ask.text).count());
            }
        }
        let words = |counts: &[usize]| counts.iter().sum::<usize>();
        let is_most = echoes.len() > translated.len() || words(&echoes) > 4 * words(&translated);
        let keeps_some = self
            .steps
            .iter()
            .any(|step| matches!(step.action, Action::Keep(_)));
        let is_enough = echoes.len() > 1 && (words(&echoes) >= MIN_WORDS || !keeps_some);
        let is_whole_page = translated.is_empty() && !keeps_some && self.asks.len() > 1;
        is_most && (is_enough || is_whole_page)
    }
}
