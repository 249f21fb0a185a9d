//! A shelf of books to lend.

#[derive(Default)]
pub struct Shelf {
    titles: Vec<String>,
}

impl Shelf {
    pub fn shelve(&mut self, title: impl Into<String>) {
        self.titles.push(title.into());
    }

    pub fn lend(&mut self, title: &str) -> Option<String> {
        self.position(title).map(|at| self.titles.remove(at))
    }

    pub const fn count(&self) -> usize {
        self.titles.len()
    }

    pub(crate) fn position(&self, title: &str) -> Option<usize> {
        self.titles.iter().position(|known| known == title)
    }
}
