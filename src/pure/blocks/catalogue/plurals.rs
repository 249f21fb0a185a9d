//! The plural forms of a language, from CLDR.

/// A row has codes in lower case, their forms for counting, their forms for ranking, and their header for gettext.
const CLDR: &str = include_str!("plurals.tsv");

/// In the order in which catalogues have them.
pub const CATEGORIES: [&str; 6] = ["zero", "one", "two", "few", "many", "other"];

#[derive(Clone, Copy)]
pub struct Plurals {
    cardinal: &'static str,
    ordinal: &'static str,
    /// The value of `Plural-Forms`.
    pub header: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Counting {
    /// One file, two files.
    Cardinal,
    /// The 1st file, the 2nd file.
    Ordinal,
}

/// One plural form of a string.
#[derive(Clone)]
pub struct Form {
    /// Its category, or its index in a `.po` file.
    pub name: String,
    /// The first numbers that it is for, as in `2, 3, 4, 22, …`.
    pub numbers: String,
    /// The source's text for most numbers. Any form may use its placeholders.
    pub general: String,
    /// Programs do without it, so it is not added to a translation that people wrote.
    pub is_optional: bool,
}

impl Plurals {
    /// Those of a code such as `pl`, `pt_PT` or `sr@latin`, in any letter case.
    pub fn of(code: &str) -> Option<Self> {
        let mut tag = code.to_lowercase().replace(['_', '@'], "-");
        loop {
            for row in CLDR.lines().filter(|row| !row.starts_with('#')) {
                let mut columns = row.split('\t');
                if columns.next()?.split(' ').any(|code| code == tag) {
                    return Some(Self {
                        cardinal: columns.next()?,
                        ordinal: columns.next()?,
                        header: columns.next()?,
                    });
                }
            }
            tag.truncate(tag.rfind('-')?);
        }
    }

    /// The first numbers of a category, if the language has that.
    pub fn numbers(self, counting: Counting, category: &str) -> Option<&'static str> {
        let forms = match counting {
            Counting::Cardinal => self.cardinal,
            Counting::Ordinal => self.ordinal,
        };
        let mut forms = forms.split("; ");
        forms.find_map(|form| form.strip_prefix(category)?.strip_prefix(": "))
    }
}

impl Form {
    pub fn new(name: &str, numbers: &str, general: &str) -> Self {
        Self {
            name: name.to_owned(),
            numbers: numbers.to_owned(),
            general: general.to_owned(),
            is_optional: false,
        }
    }

    pub fn is_for(&self, number: &str) -> bool {
        self.numbers.split(", ").any(|it| it == number)
    }

    /// Such a form may say its number in words.
    pub fn is_for_one_number(&self) -> bool {
        !self.numbers.is_empty() && !self.numbers.contains(',')
    }

    /// Such a form must show its number.
    pub fn is_for_endless_numbers(&self) -> bool {
        self.numbers.ends_with('…')
    }

    /// As a request has it.
    pub fn describe(&self) -> String {
        if self.numbers.is_empty() {
            return self.name.clone();
        }
        format!("{}: for {}", self.name, self.numbers)
    }
}
