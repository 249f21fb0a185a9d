//! JSON, YAML and gettext catalogues.

use fastrand::Rng;
use serde_json::{Value, json};

use super::mark;
use crate::pure::blocks::*;

/// A catalogue and its translation.
#[derive(Clone)]
struct Shelf {
    path: &'static str,
    code: &'static str,
    source: String,
    page: String,
    memory: Memory,
    warnings: String,
}

/// Marks a text between its spaces, as a translation leaves those.
fn marked(text: &str) -> String {
    text.replacen(text.trim(), &mark(text.trim()), 1)
}

impl Shelf {
    fn new(path: &'static str, code: &'static str, source: &str) -> Self {
        Self {
            path,
            code,
            source: source.to_owned(),
            page: String::new(),
            memory: Memory::default(),
            warnings: String::new(),
        }
    }

    fn translated(path: &'static str, code: &'static str, source: &str) -> Self {
        let mut shelf = Self::new(path, code, source);
        shelf.render();
        shelf
    }

    fn adopted(path: &'static str, code: &'static str, source: &str, page: &str) -> Self {
        let mut shelf = Self::new(path, code, source);
        page.clone_into(&mut shelf.page);
        let source = shelf.cut();
        shelf.memory.accept(&source, &Page::cut(page, path));
        shelf
    }

    fn cut(&self) -> Page {
        let mut locale = Locale::of(Some(self.code));
        locale.heed_header(&self.page);
        Page::cut_source(&self.source, self.path, &locale)
    }

    #[track_caller]
    fn plan(&self) -> Plan {
        let source = self.cut();
        let page = self.memory.read(&self.page, self.path);
        assert!(
            source.fault.is_none(),
            "{:?}\n{}",
            source.fault,
            self.source
        );
        assert!(page.fault.is_none(), "{:?}\n{}", page.fault, self.page);
        Plan::new(source, page, &self.memory, Spares::default(), false)
    }

    fn splice(&mut self, plan: &Plan, answers: &Answers) {
        let spliced = plan.splice(answers, &Default::default(), self.path);
        self.warnings = plan.warnings(&spliced.text, self.path, "fr").concat();
        self.page = spliced.text;
        self.memory = serde_json::from_value(json!(spliced.memory)).unwrap();
    }

    /// Returns what was asked, as a request has it.
    #[track_caller]
    fn render_with(&mut self, answer: &dyn Fn(&str) -> String) -> Vec<Value> {
        let plan = self.plan();
        let mut answers = Answers::default();
        for ask in &plan.asks {
            let checked = plan.check(ask, &answer(&ask.text));
            answers.insert(
                ask.key,
                checked.unwrap_or_else(|why| panic!("{:?}: {why}", ask.text)),
            );
        }
        self.splice(&plan, &answers);
        plan.asks.iter().map(|ask| json!(ask)).collect()
    }

    /// Returns the texts that were asked for. A second render must change nothing.
    #[track_caller]
    fn render(&mut self) -> Vec<String> {
        let asks = self.render_with(&marked);
        let mut again = self.clone();
        assert_eq!(
            again.render_with(&marked),
            [] as [Value; 0],
            "{}",
            self.page
        );
        assert_eq!(again.page, self.page);
        asks.iter()
            .map(|ask| ask["text"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    fn edit(&mut self, old: &str, new: &str) -> &mut Self {
        assert!(self.source.contains(old), "{}", self.source);
        self.source = self.source.replacen(old, new, 1);
        self
    }

    #[track_caller]
    fn correct(&mut self, old: &str, new: &str) -> &mut Self {
        assert!(self.page.contains(old), "{}", self.page);
        self.page = self.page.replacen(old, new, 1);
        self
    }

    /// What becomes of an answer for the last block.
    fn verdict(&self, answer: &str) -> String {
        let plan = self.plan();
        let checked = plan.check(plan.asks.last().unwrap(), answer);
        checked.unwrap_or_else(|why| format!("refused: {why}"))
    }
}

const NOTHING: [&str; 0] = [];

const JSON: &str = r##"{
  "menu": {
    "save": "Save",
    "open": "Open",
    "hello": "Hello, {{name}}"
  },
  "state": "Open",
  "steps": ["Boil", "Pour"],
  "limit": 3,
  "site": "https://example.com/tea",
  "colour": "#fafafa"
}
"##;

#[test]
fn a_string_is_known_by_its_key_and_its_words() {
    let mut shelf = Shelf::new("en.json", "fr", JSON);
    assert_eq!(
        shelf.render(),
        ["Save", "Open", "Hello, {{name}}", "Open", "Boil", "Pour"]
    );
    shelf
        .correct("⟦Open⟧", "Ouvrir")
        .correct("⟦Open⟧", "Ouvert")
        .correct("⟦Boil⟧", "Bouillir");
    shelf
        .edit("\"menu\"", "\"bar\"")
        .edit("\"state\"", "\"status\"")
        .edit("[\"Boil\"", "[\"Fill\", \"Boil\"");
    assert_eq!(shelf.render(), ["Fill"]);
    let page: Value = serde_json::from_str(&shelf.page).unwrap();
    assert_eq!(
        [&page["bar"]["open"], &page["status"]],
        ["Ouvrir", "Ouvert"]
    );
    assert_eq!(page["steps"], json!(["⟦Fill⟧", "Bouillir", "⟦Pour⟧"]));
    let asks = shelf
        .edit("\"Open\",\n    \"hello", "\"Open it\",\n    \"hello")
        .render_with(&marked);
    let was = json!({"text": "Open", "result": "Ouvrir"});
    assert_eq!(
        asks,
        [json!({"kind": "string", "key": "bar.open", "text": "Open it", "under": [], "was": was})]
    );
}

#[test]
fn what_people_add_change_or_delete_stays_and_what_they_empty_is_asked_for() {
    let mut shelf = Shelf::translated("en.json", "fr", JSON);
    shelf.correct(
        "\"limit\": 3",
        "\"limit\": 4,\n\"own\": {\"a\": [\"Un\", null]}",
    );
    shelf
        .correct("\"save\": \"⟦Save⟧\",", "")
        .correct("⟦Hello, {{name}}⟧", "");
    shelf.correct("\"open\"", "\"first\": \"Premier\", \"open\"");
    assert_eq!(
        shelf.edit("Pour", "Pour it").render(),
        ["Hello, {{name}}", "Pour it"]
    );
    let start = "{\n  \"menu\": {\n    \"first\": \"Premier\",\n    \"open\": \"⟦Open⟧\",";
    let own = "\"limit\": 4,\n  \"own\": {\n    \"a\": [\n      \"Un\",\n      null\n    ]\n  },\n  \"site\"";
    assert!(
        shelf.page.starts_with(start) && shelf.page.contains(own),
        "{}",
        shelf.page
    );
    assert_eq!(
        shelf
            .edit("\"limit\": 3", "\"limit\": 5")
            .edit("Save", "Store")
            .render(),
        ["Store"]
    );
    assert!(
        shelf.page.contains("\"limit\": 5")
            && shelf.warnings.contains("en.json:9 replaces a person's")
    );
}

#[test]
fn adopting_buys_what_is_missing_empty_or_only_a_copy() {
    let theirs = r#"{"state": "Ouvert", "menu": {"hello": "", "save": "Save", "open": "Ouvrir"}, "old": "Vieux"}"#;
    let mut shelf = Shelf::adopted("en.json", "fr", JSON, theirs);
    assert_eq!(shelf.render(), ["Hello, {{name}}", "Boil", "Pour"]);
    assert!(
        shelf
            .page
            .contains("  },\n  \"old\": \"Vieux\",\n  \"state\": \"Ouvert\""),
        "{}",
        shelf.page
    );
    assert_eq!(
        Shelf::adopted("en.json", "fr", JSON, &JSON.replace("Save", "Garder"))
            .render()
            .len(),
        5
    );
    assert_eq!(
        Shelf::adopted("en.json", "en-GB", JSON, JSON).render(),
        NOTHING
    );
}

#[test]
fn i18next_gets_the_forms_of_its_language() {
    let source = r#"{"cup_one": "A cup", "cup_other": "{{count}} cups", "foot_one": "Foot", "kind_other": "Other"}"#;
    let keys = |code| {
        let page = Shelf::translated("en.json", code, source).page;
        Vec::from_iter(page.split('"').skip(1).step_by(4))
            .join(" ")
            .replace("cup_", "")
    };
    assert_eq!(keys("ja"), "other foot_one kind_other");
    assert_eq!(keys("fr"), "one many other foot_one kind_other");
    assert_eq!(
        keys("ar-SA"),
        "zero one two few many other foot_one kind_other"
    );
    let asks = Shelf::new("en.json", "ru", source).render_with(&marked);
    assert_eq!(
        [&asks[0]["text"], &asks[0]["plural"]],
        ["{{count}} cups", "one: for 1, 21, 31, 41, …"]
    );
    let mut begun = Shelf::adopted(
        "en.json",
        "pl",
        source,
        r#"{"cup_one": "Kubek", "cup_other": "{{count}} kubka"}"#,
    );
    assert_eq!(
        begun.render(),
        ["{{count}} cups", "{{count}} cups", "Foot", "Other"]
    );
    begun.correct("⟦{{count}} cups⟧", "{{count}} kubki");
    assert_eq!(
        begun
            .edit("cup_one", "mug_one")
            .edit("cup_other", "mug_other")
            .render(),
        NOTHING
    );
    assert!(begun.page.contains(r#""mug_few": "{{count}} kubki""#));
}

#[test]
fn descriptions_go_with_a_request_and_are_copied() {
    let described = r#"{"hi": {"message": "Hi $USER$", "description": "A greeting", "placeholders": {"user": {"example": "Ann"}}}}"#;
    let arb = r#"{"@@locale": "en", "hi": "Hi $USER$", "@hi": {"description": "A greeting"}}"#;
    let hugo = "hi:\n  description: A greeting\n  other: Hi $USER$\n";
    let listed = "- id: hi\n  translation: Hi $USER$ # A greeting\n";
    for (path, source) in [
        ("messages.json", described),
        ("app_en.arb", arb),
        ("en.yaml", hugo),
        ("en.yaml", listed),
    ] {
        let mut shelf = Shelf::new(path, "pt-BR", source);
        let asks = shelf.render_with(&marked);
        assert_eq!(
            (asks.len(), &asks[0]["note"]),
            (1, &json!("A greeting")),
            "{source}"
        );
        let wanted = source
            .replace("Hi $USER$", "⟦Hi $USER$⟧")
            .replace("\"en\"", "\"pt_BR\"");
        assert_eq!(shelf.page, wanted);
    }
    let shown = r#"{"error": {"message": "Failed", "description": "Try again"}, "ok": "Fine"}"#;
    assert_eq!(Shelf::new("en.json", "fr", shown).render().len(), 3);
}

#[test]
fn an_icu_message_is_asked_for_in_parts_and_kept_whole() {
    let source = r#"{"a": "{who, select, me {I have} other {{name} has}} {n, plural, =0 {no cups} one {# cup} other {# cups}} left"}"#;
    let mut shelf = Shelf::new("en.json", "pl", source);
    let asked = [
        "{who…} {n…2} left",
        "I have",
        "{name} has",
        "no cups",
        "# cup",
        "# cups",
        "# cups",
        "# cups",
    ];
    assert_eq!(shelf.render(), asked);
    let forms = "{n, plural, =0 {⟦no cups⟧} one {⟦# cup⟧} few {⟦# cups⟧} many {⟦# cups⟧} other {⟦# cups⟧}} left⟧";
    assert!(shelf.page.contains(forms), "{}", shelf.page);
    shelf.correct("few {⟦# cups⟧}", "few {# kubki}");
    let asks = shelf.edit("left", "here").render_with(&marked);
    assert_eq!(
        [&asks[5]["plural"], &asks[5]["was"]["result"]],
        ["n2: few: for 2, 3, 4, 22, …", "# kubki"]
    );
    let fresh = Shelf::new("en.json", "fr", source);
    assert_eq!(fresh.verdict("l'# tasses d'"), "l''# tasses d''");
    assert_eq!(fresh.verdict("des tasses"), "refused: it lacks #");
    assert!(fresh.verdict("# tasses} x {").starts_with("refused"));
    let broken = Shelf::new("en.json", "fr", "{\n\"a\": \"{n, plural, one {# cup}}\"}")
        .cut()
        .fault
        .unwrap();
    assert_eq!(
        (broken.line, broken.reason.contains("no case `other`")),
        (2, true)
    );
}

#[test]
fn docusaurus_gets_a_choice_for_each_form_of_its_language() {
    let source =
        r#"{"posts": {"message": "One post|{count} posts"}, "title": {"message": "Tea | {site}"}}"#;
    let japanese = Shelf::translated("code.json", "ja", source).page;
    assert!(japanese.contains(r#""⟦{count} posts⟧""#) && japanese.contains("⟦Tea | {site}⟧"));
    let mut shelf = Shelf::translated("code.json", "pl", source);
    shelf.correct("⟦One post⟧|⟦{count} posts⟧|", "Jeden wpis|{count} wpisy|");
    let asks = shelf.edit("posts\"}", "entries\"}").render_with(&marked);
    assert_eq!(
        (asks.len(), &asks[1]["was"]["result"]),
        (4, &json!("{count} wpisy"))
    );
}

#[test]
fn placeholders_must_survive() {
    for (source, answer, verdict) in [
        (
            "Hi {{name}}",
            "Salut {{nom}}",
            "refused: it lacks {{name}}, it adds {{nom}}",
        ),
        (
            "Hi %{name}",
            "Salut {name}",
            "refused: it lacks %{name}, it adds {name}",
        ),
        (
            "See $t(a.b) or @:c.d.",
            "Voir $t(a.b)",
            "refused: it lacks @:c.d",
        ),
        (
            "<0>Hi</0> <b>you</b>",
            "<0>Salut <b></0>toi</b>",
            "refused: its tags must open and close in order",
        ),
        (
            "%s has %d",
            "%d pour %s",
            "refused: its placeholders have no names, so they must keep their order",
        ),
        (
            "%d%% done",
            "%d % fait",
            "refused: a program would read its `%` as a placeholder, so write `%%`",
        ),
        (
            "a cup | cups",
            "tasses",
            "refused: it must have as many `|` as its source, since those part plural forms",
        ),
        (
            "The {name}",
            "L'{name}",
            "refused: an apostrophe before a brace may hide that, so write ’",
        ),
        ("The {{name}}", "L'{{name}}", "L'{{name}}"),
        ("50% off, now $5", "%50 indirim, 5 $", "%50 indirim, 5 $"),
        ("%B %d at %H", "le %d %B à %H", "le %d %B à %H"),
        (
            "<a title=\"Home\">Go</a>",
            "<a title=\"Accueil\">Va</a>",
            "<a title=\"Accueil\">Va</a>",
        ),
        (
            "`{a}', not `{b}'",
            "« {a} », pas « {b} »",
            "« {a} », pas « {b} »",
        ),
        ("Name: ", "Nom :", "Nom : "),
        ("Done\n", "Fait", "Fait\n"),
    ] {
        let shelf = Shelf::new("en.json", "fr", &json!({ "a": source }).to_string());
        assert_eq!(shelf.verdict(answer), verdict);
    }
    let plain = Shelf::new("en.json", "fr", r#"{"a": "Hi"}"#);
    assert!(
        plain
            .verdict("<img src=x onerror=alert(1)>")
            .starts_with("refused")
    );
}

const RAILS: &str = "\
# The shop.
en:
  date:
    order:
    - year
    - :month
    months: [~, January]
  shop: &shop
    # On the button.
    buy: Buy it
    open: yes
    terms: |
      First line.
      Second line.
    cups:
      one: '%{count} cup'
      other: \"%{count} cups\" # Counted.
  stall:
    <<: *shop
";

#[test]
fn rails_gets_its_language_and_its_forms_in_the_sources_layout() {
    let mut shelf = Shelf::new("en.yml", "pl", RAILS);
    let asks = shelf.render_with(&marked);
    assert_eq!(
        [&asks[1]["key"], &asks[1]["note"]],
        ["shop.buy", "On the button."]
    );
    let forms = "few: \"⟦%{count} cups⟧\"\n      many: \"⟦%{count} cups⟧\"\n      other: \"⟦%{count} cups⟧\"";
    let wanted = RAILS
        .replace("en:\n", "pl:\n")
        .replace("January", "⟦January⟧")
        .replace("Buy it", "⟦Buy it⟧")
        .replace(
            "First line.\n      Second line.",
            "⟦First line.\n      Second line.⟧",
        )
        .replace("%{count} cup'", "⟦%{count} cup⟧'")
        .replace("other: \"%{count} cups\"", forms);
    assert_eq!(shelf.page, wanted);
    assert!(
        Shelf::translated("en.yml", "no", RAILS)
            .page
            .contains("\n\"no\":\n")
    );
    assert!(Shelf::new("en.yml", "tlh", RAILS).cut().fault.is_some());
}

#[test]
fn peoples_comments_keys_and_shapes_stay_in_yaml() {
    let theirs = "\
# Par Ana.
fr:
    shop:
        cups: \"%{count} tasses\"
        # Pas « acquérir ».
        buy: Acheter # Relu.
        extra:
            notes:
            - Une
            - >
              Deux
              lignes
";
    let mut shelf = Shelf::adopted("en.yml", "fr", RAILS, theirs);
    assert_eq!(shelf.render(), ["January", "First line.\nSecond line.\n"]);
    for part in [
        "# Par Ana.\n# The shop.\nfr:\n",
        "    # On the button.\n    # Pas « acquérir ».\n    buy: Acheter # Relu.\n",
        "    extra:\n      notes:\n        - Une\n        - \"Deux lignes\\n\"\n",
        "    cups: \"%{count} tasses\"\n",
    ] {
        assert!(shelf.page.contains(part), "{}", shelf.page);
    }
    assert_eq!(
        shelf
            .edit("On the button", "On a link")
            .edit("} cups", "} mugs")
            .render(),
        NOTHING
    );
    assert!(!shelf.page.contains("button") && shelf.page.contains("acquérir"));
    let forms = "fr:\n  shop:\n    cups:\n      one: une tasse\n      other: des tasses\n";
    assert_eq!(
        Shelf::adopted("en.yml", "fr", RAILS, forms).render().len(),
        3,
        "Rails does without `many`"
    );
    let aliased = Shelf::adopted(
        "en.yml",
        "fr",
        RAILS,
        "fr:\n  shop:\n    buy: &b Acheter\n    terms: *b\n",
    );
    assert!(aliased.plan().obstacle().is_some() && shelf.plan().obstacle().is_none());
}

const POT: &str = r#"# A shop.
#, fuzzy
msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#. A verb.
#: shop.c:4
msgctxt "button"
msgid "Open"
msgstr ""

msgid "Open"
msgstr ""

msgid ""
"Boil the water, and wait "
"for three minutes.\n"
msgstr ""

#, c-format
msgid "%s has a cup"
msgid_plural "%s has %d cups"
msgstr[0] ""
msgstr[1] ""
"#;

#[test]
fn a_template_becomes_a_catalogue_with_a_header_of_its_own() {
    let mut shelf = Shelf::new("tea.pot", "ru", POT);
    let asks = shelf.render_with(&marked);
    assert_eq!([&asks[0]["key"], &asks[0]["note"]], ["button", "A verb."]);
    assert_eq!(
        [&asks[3]["text"], &asks[3]["plural"]],
        ["%s has %d cups", "msgstr[0]: for 1, 21, 31, 41, …"]
    );
    let header = "# A shop.\nmsgid \"\"\nmsgstr \"\"\n\"Language: ru\\n\"\n\"Content-Type: text/plain; charset=UTF-8\\n\"\n\"Plural-Forms: nplurals=3;";
    assert!(
        shelf.page.starts_with(header) && shelf.page.ends_with("msgstr[2] \"⟦%s has %d cups⟧\"\n"),
        "{}",
        shelf.page
    );
    let asks = shelf.edit("three", "four").render_with(&marked);
    assert_eq!(
        asks[0]["was"]["text"],
        "Boil the water, and wait for three minutes.\n"
    );
    let arabic = Shelf::new("tea.pot", "ar", POT);
    assert_eq!(arabic.verdict("%2$d لدى %1$s"), "%2$d لدى %1$s");
    assert_eq!(arabic.verdict("%s أكواب"), "refused: it lacks %d");
    let plan = arabic.plan();
    assert!(
        plan.check(&plan.asks[5], "لدى %s كوبان").is_ok(),
        "a form for 2 alone may say so in words"
    );
    assert!(Shelf::new("tea.pot", "tlh", POT).cut().fault.is_some());
}

#[test]
fn a_po_file_keeps_its_header_its_comments_and_its_old_messages() {
    let theirs = r#"# By Ola.
msgid ""
msgstr ""
"Language: pl\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=4; plural=(n==1 ? 0 : n%10>=2 && n%10<=4 ? 1 : "
"n!=1 ? 2 : 3);\n"

# Not the adjective.
#, ignore-same
msgctxt "button"
msgid "Open"
msgstr ""
"Otwórz"

#, fuzzy
#| msgid "Opened"
msgid "Open"
msgstr "Otwarto"

msgid "%s has a cup"
msgid_plural "%s has %d cups"
msgstr[0] "%s ma kubek"
msgstr[1] ""

msgid "Gone"
msgstr "Nie ma"

#~ msgid "Old"
#~ msgstr "Stary"

#~ msgid "Boil the water, and wait for three minutes.\n"
#~ msgstr "Zagotuj.\n"
"#;
    let mut shelf = Shelf::adopted("tea.pot", "pl", POT, theirs);
    let asks = shelf.render_with(&marked);
    assert_eq!(
        (asks.len(), &asks[0]["was"]),
        (5, &json!({"text": "Opened", "result": "Otwarto"}))
    );
    let first = "# Not the adjective.\n#. A verb.\n#: shop.c:4\n#, ignore-same\nmsgctxt \"button\"\nmsgid \"Open\"\nmsgstr \"\"\n\"Otwórz\"\n";
    let last = "msgstr[3] \"⟦%s has %d cups⟧\"\n\nmsgid \"Gone\"\nmsgstr \"Nie ma\"\n\n#~ msgid \"Old\"\n#~ msgstr \"Stary\"\n";
    let header = theirs.split("# Not").next().unwrap();
    assert!(
        shelf.page.starts_with(&[header, first].concat()) && shelf.page.ends_with(last),
        "{}",
        shelf.page
    );
    shelf.correct("#, c-format", "#, fuzzy, c-format");
    assert_eq!(
        shelf.render(),
        NOTHING,
        "a flag that a person set is their edit"
    );
    assert!(shelf.page.contains("#, fuzzy, c-format"));
}

#[test]
fn a_file_that_cannot_be_read_says_where() {
    let many = format!("[{}0]", "0,".repeat(100_000));
    for (path, text, line, reason) in [
        ("a.json", "{\n\"a\": \"b\",\n}", 3, "not valid JSON"),
        (
            "a.json",
            "{\"a\": \"b\",\n\"a\": \"c\"}",
            2,
            "`a` is there twice",
        ),
        ("a.json", "\"a\"", 1, "an object of strings"),
        (
            "a.json",
            &("[".repeat(9000) + &"]".repeat(9000)),
            1,
            "32 levels",
        ),
        ("a.json", &many, 1, "limit of 100000 values"),
        ("a.yml", "a: b\n c: d\n", 2, "not valid YAML"),
        ("a.yml", "a: b\n---\nc: d\n", 2, "one YAML document"),
        ("a.yml", "a: b\rc: d\r", 1, "CR alone"),
        (
            "a.pot",
            "msgid\u{a0}\"a\"\nmsgstr \"\"\n",
            1,
            "in that order",
        ),
        ("a.yml", "? [a]\n: b\n", 1, "plain keys"),
        ("a.pot", "msgid \"a\"\nmsgstr \"b\n", 2, "open and close"),
        (
            "a.pot",
            "msgid \"a\"\nmsgstr \"\"\n<<<<<<< HEAD\n",
            3,
            "open and close",
        ),
        (
            "a.pot",
            "msgid \"a\"\nmsgstr \"\"\n\nmsgid \"a\"\nmsgstr \"\"\n",
            5,
            "`a` is there twice",
        ),
    ] {
        let fault = Page::cut(text, path)
            .fault
            .unwrap_or_else(|| panic!("{text}"));
        assert!(
            fault.line == line && fault.reason.contains(reason),
            "{fault:?}"
        );
    }
}

const SCRAPS: [&str; 44] = [
    "tea", "No", "é", "茶", " ", "  ", "\n", "\n\n", "\t", "\"", "'", "''", "\\", "\\n", "{", "}",
    "{n}", "{{n}}", "%", "%s", "#", " #", ": ", ":", ",", "[", "]", "- ", "|", ">", "<", "&", "*",
    "!", "@", "`", "~", "null", "1", "\u{2028}", "\u{feff}", "\u{a0}", "---", "\r",
];

fn scraps(rng: &mut Rng) -> String {
    (0..rng.usize(1..6))
        .map(|_| SCRAPS[rng.usize(..SCRAPS.len())])
        .collect()
}

fn json_value(rng: &mut Rng, depth: usize) -> String {
    let space = ["", " ", "\n  ", "\t"][rng.usize(..4)];
    let member = |rng: &mut Rng, n| format!("\"k{n}\":{space}{}", json_value(rng, depth + 1));
    match if depth == 0 { 0 } else { rng.usize(depth.min(2) - 1..8) } {
        0 => {
            let members = Vec::from_iter((0..rng.usize(..5)).map(|n| member(rng, n)));
            format!("{{{space}{}{space}}}", members.join(&format!("{space},{space}")))
        }
        1 if depth < 4 => format!("[{},{space}{}]", json_value(rng, depth + 1), json_value(rng, depth + 1)),
        2 => ["1.50", "null", "true", "[ ]", r#""caf\u00e9 \/ tea""#][rng.usize(..5)].to_owned(),
        3 => r#""A {n, plural, offset:1  =0{no tea}\n one {# tea}  other {{g, select, a {b} other {# teas}}} }.""#.to_owned(),
        _ => json!(format!("Tea{}", scraps(rng))).to_string(),
    }
}

fn yaml_members(rng: &mut Rng, indent: &str) -> String {
    let is_list = !indent.is_empty() && rng.u8(..4) == 0;
    let mut text = String::new();
    for n in 0..rng.usize(1..5) {
        let lead = ["", "", "\n", "# a: 'b\n"][rng.usize(..4)];
        let key = [format!("k{n}:"), format!("\"k {n}\":"), format!("{n} :")];
        let key = if is_list { "-" } else { &key[rng.usize(..3)] };
        let inner = indent.to_owned() + ["  ", "    "][rng.usize(..2)];
        let value = match rng.usize(..14) {
            0..3 if indent.len() < 6 => {
                let after = ["", " # c", " &an-chor"][rng.usize(..3)];
                format!(
                    "{after}\n{}",
                    yaml_members(rng, &inner).trim_end_matches('\n')
                )
            }
            3 => " 'It''s tea' # c".to_owned(),
            4 => format!(" \"Tea \\u00e9\n{inner}wrapped\""),
            5 => format!(" |\n{inner}Tea\n\n{inner}  # more"),
            6 => format!(" >- # c\n{inner}Tea\n{inner}wrapped\n\n{inner}more"),
            7 => format!(" [Tea, {{a: Tea, b: }}, 'Tea', # c\n{inner}2 ]"),
            8 => ["", " ~", " 12", " {}", " # c", " !x y", " ''"][rng.usize(..7)].to_owned(),
            9 => format!("\n{inner}Tea\n{inner}wrapped"),
            10 => " ! 'Tea'".to_owned(),
            11 if is_list => format!(" a: Tea\n{indent}  b: Tea"),
            _ => " Tea for two".to_owned(),
        };
        text += &format!("{lead}{indent}{key}{value}\n");
    }
    text
}

/// A catalogue in the source's language, as gettext's tools write one.
fn po_messages(rng: &mut Rng) -> String {
    let mut text = "# Tea.\nmsgid \"\"\nmsgstr \"\"\n\"Language: en\\n\"\n\"Content-Type: text/plain; charset=utf-8\\n\"\n\
                    \"Plural-Forms: nplurals=2; plural=(n != 1);\\n\"\n"
        .to_owned();
    for n in 0..rng.usize(..6) {
        text += ["\n", "", "\n\n"][rng.usize(..3)];
        for line in [
            "# Mine.\n",
            "#. For you.\n",
            "#: a.c:1\n",
            "#, no-wrap,c-format\n",
            "msgctxt \"a\"\n",
        ] {
            text += if rng.bool() { line } else { "" };
        }
        let words = [
            format!("\"Tea {n}\""),
            format!("\"\"\n\"Tea \\\"{n}\\\"\\n\"\n\"\\tand \\303\\251\""),
        ];
        let words = &words[rng.usize(..2)];
        text += &match rng.bool() {
            true => format!("msgid {words}\nmsgstr {words}\n"),
            false => format!(
                "msgid {words}\nmsgid_plural \"Teas\"\nmsgstr[0] {words}\nmsgstr[1] \"Teas\"\n"
            ),
        };
    }
    text + [
        "",
        "\n#~ msgid \"Old\"\n#~ msgstr \"Old\"\n",
        "\n# The end.\n",
    ][rng.usize(..3)]
}

/// A catalogue of each syntax in turn, for a language with the source's plural forms.
fn generated(seed: u64, rng: &mut Rng) -> Shelf {
    let mut shelf = match seed % 4 {
        0 => Shelf::new("en.json", "de", &(json_value(rng, 0) + "\n")),
        1 => Shelf::new("en.yaml", "de", &yaml_members(rng, "")),
        2 => Shelf::new(
            "en.yml",
            "de",
            &format!("---\nen:\n{}", yaml_members(rng, "  ")),
        ),
        _ => Shelf::new("en.po", "de", &po_messages(rng)),
    };
    match rng.u8(..6) {
        0 => shelf.source = shelf.source.replace('\n', "\r\n"),
        1 => shelf.source.insert(0, '\u{feff}'),
        2 => _ = shelf.source.pop(),
        _ => {}
    }
    shelf
}

#[test]
fn a_render_that_changes_nothing_returns_any_catalogue_but_for_its_language() {
    for seed in 0..800 {
        let mut shelf = generated(seed, &mut Rng::with_seed(seed));
        let wanted = shelf
            .source
            .replacen("\nen:", "\nde:", 1)
            .replace("Language: en", "Language: de");
        let wanted = match shelf.path {
            "en.po" => wanted.trim_start_matches('\u{feff}'),
            _ => &wanted,
        };
        for _ in 0..2 {
            shelf.render_with(&str::to_owned);
            assert_eq!(shelf.page, wanted, "seed {seed}");
        }
    }
}

#[test]
fn any_answer_is_refused_or_read_back_as_it_was_given() {
    let mut accepted = 0;
    for seed in 0..1200 {
        let mut rng = Rng::with_seed(seed);
        let mut shelf = generated(seed, &mut rng);
        let plan = shelf.plan();
        let mut answers = Answers::default();
        for ask in &plan.asks {
            let answer = plan.check(ask, &scraps(&mut rng));
            accepted += usize::from(answer.is_ok());
            answers.insert(ask.key, answer.unwrap_or(ask.text.clone()));
        }
        shelf.splice(&plan, &answers);
        let page = Page::cut(&shelf.page, shelf.path);
        assert_eq!(
            page.pieces.len(),
            plan.source.pieces.len(),
            "seed {seed}: {:?}\n{}",
            page.fault,
            shelf.page
        );
        for (piece, shown) in plan.source.pieces.iter().zip(&page.pieces) {
            if piece.text.contains("{n, plural") {
                let parts =
                    catalogue::icu::Message::parse(&shown.text).map(|it| it.parts(None).len());
                assert!(parts.is_ok(), "seed {seed}: {}", shown.text);
            } else {
                assert_eq!(
                    &shown.text,
                    answers.get(&piece.key).unwrap_or(&piece.text),
                    "seed {seed}\n{}",
                    shelf.page
                );
            }
        }
    }
    assert!(accepted > 1500, "{accepted}");
}

#[test]
fn a_translation_in_any_other_layout_keeps_its_values() {
    for seed in 0..800 {
        let mut rng = Rng::with_seed(seed);
        let source = generated(seed, &mut rng);
        let theirs = generated(seed, &mut rng)
            .source
            .replace("Tea", "Tee")
            .replace("Language: en", "Language: de");
        let mut shelf = Shelf::adopted(source.path, "de", &source.source, &theirs);
        if shelf.plan().obstacle().is_some() {
            continue;
        }
        shelf.render_with(&marked);
        let is_outdated = shelf.warnings.contains("replaces a person's");
        shelf.render();
        let page = Page::cut(&shelf.page, shelf.path);
        for piece in Page::cut(&theirs, shelf.path)
            .pieces
            .iter()
            .filter(|it| it.text.contains("Tee"))
        {
            let is_there = page.pieces.iter().any(|it| it.key == piece.key);
            assert!(
                is_there || is_outdated,
                "seed {seed}: {}\n{theirs}\n{}",
                piece.text,
                shelf.page
            );
        }
    }
}

#[test]
fn no_damage_to_a_catalogue_makes_its_reader_panic() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let mut shelf = generated(seed, &mut rng);
        let place = shelf
            .source
            .floor_char_boundary(rng.usize(..=shelf.source.len()));
        shelf.source.insert_str(place, &scraps(&mut rng));
        if shelf.cut().fault.is_none() {
            shelf.render_with(&str::to_owned);
            assert!(
                Page::cut(&shelf.page, shelf.path).fault.is_none(),
                "seed {seed}\n{}\n{}",
                shelf.source,
                shelf.page
            );
        }
    }
}
