use super::language::Language;
use super::{Doubt, MAX_BYTES, Mentions, Seen, View};
use crate::pure::id::Digest;

fn see(view: &str, path: &str, text: &str) -> Seen {
    View::parse(view)
        .unwrap()
        .see(path, text.as_bytes())
        .unwrap_or_else(|doubt| panic!("{path} {doubt}:\n{text}"))
}

fn digest(view: &str, path: &str, text: &str) -> Digest {
    see(view, path, text).digest
}

const RUST: &str = r#"//! A shelf.
use std::fmt;
pub use other::{B, A};

/// Holds books.
#[derive(Default)]
pub struct Shelf<T> {
    /// In order.
    pub titles: Vec<T>, // not a doc
    count: usize,
}

struct Hidden;

impl<T: Clone> Shelf<T> {
    pub fn new() -> Self { todo!() }

    /// Lends one.
    pub fn lend(&mut self, /* which */ title: &str) -> Option<T> {
        None
    }

    pub(crate) fn position(&self) {}
}

impl Drop for Hidden {
    fn drop(&mut self) {}
}

pub trait Lend {
    fn due(&self) -> u32;
}

pub enum Kind { Novel, Poem }
pub const LIMIT: usize = 3;

#[macro_export]
macro_rules! shelf { () => {} }

#[cfg(test)]
mod tests {
    pub fn helper() {}
}
"#;

const PYTHON: &str = r#"# A comment.
"""A client."""
import os

__all__ = ["Client", "_odd"]
LIMIT: int = 3
_cache = {}

class Client(Base):
    """Sends."""

    timeout = 5

    def __init__(self, url):
        self.url = url

    @property
    def send(self):
        # Not a doc.
        """Send it."""
        return 1

    def _retry(self): pass

class Empty:
    def _only(self): pass

class _Hidden:
    def no(self): pass

def _odd(): pass

if os.name == "nt":
    def home(): return "C:"
else:
    async def home(): return "/"

if __name__ == "__main__":
    result = 1
"#;

const SCRIPT: &str = r#"import x from "x";

/** Sends. */
export class Client extends Base {
  #secret = 1;
  timeout = 5;
  constructor(url) { this.url = url; }
  static async send(request) { return 1; }
  #retry() {}
}

export const get = async (url) => fetch(url), LIMIT = 3;
function later(a) { return a; }
function hidden() {}
export { later as after };
module.exports.common = function (b) { return b; };
"#;

const TYPESCRIPT: &str = r#"export interface Options {
  /** In seconds. */
  timeout?: number;
  retry(times: number): void;
}
export abstract class Client<T> {
  private key = 1;
  protected abstract sign(): T;
  @bound
  send(request: T): void { go(); }
  private retry() {}
}
export type Id = string | number;
export enum Kind { A, B }
export namespace Util {
  export function trim(a: string): string { return a; }
  function hidden() {}
}
declare function ambient(a: number): void;
type Hidden = 1;
"#;

const GO: &str = r#"// Package shelf lends.
package shelf

import "fmt"

// Not a doc.

// Shelf holds books.
type Shelf[T any] struct {
	fmt.Stringer
	Titles []T
	count  int
}

type hidden struct{ Field int }

const (
	Novel = iota
	Poem
)

const (
	Limit = 3
	spare = 1
)

var Default = 1

func NewShelf() *Shelf[int] { return nil }

// Lend lends one.
func (s *Shelf[T]) Lend(title string) (T, error) {
	panic(1)
}

func position() {}
"#;

const SAMPLES: [(&str, &str); 5] = [
    ("a.rs", RUST),
    ("a.py", PYTHON),
    ("a.js", SCRIPT),
    ("a.ts", TYPESCRIPT),
    ("a.go", GO),
];

#[test]
fn every_query_compiles() {
    let paths = [
        "a.rs",
        "a.py",
        "__init__.py",
        "a.jsx",
        "a.ts",
        "a.tsx",
        "a.go",
    ];
    let faults: Vec<_> = paths
        .iter()
        .filter_map(|path| Some((path, Language::of(path)?.compile().err()?)))
        .collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn api_is_the_public_declarations_without_their_bodies() {
    let mut shown = String::new();
    for (path, source) in SAMPLES {
        let seen = see("api", path, source);
        let names: Vec<_> = seen
            .parts
            .iter()
            .map(|part| part.name.as_str())
            .filter(|name| !name.is_empty())
            .collect();
        shown += &format!(
            "=== {path}: {}\n{}\n",
            names.join(" "),
            seen.text(source.as_bytes(), None)
        );
        let from_windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
        let other = see("api", path, &from_windows);
        assert_eq!(other.digest, seen.digest);
        assert_eq!(
            other.text(from_windows.as_bytes(), None),
            seen.text(source.as_bytes(), None)
        );
    }
    insta::with_settings!({ snapshot_path => "../../../snapshots", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("api_views", shown);
    });
}

#[test]
fn a_page_names_a_method_with_its_type_and_a_constructor_by_its_type() {
    for (path, source, page, names) in [
        ("a.py", PYTHON, "`send` Client", ""),
        ("a.py", PYTHON, "`Client`", "Client Client.__init__"),
        (
            "a.py",
            PYTHON,
            "```\nc = Client()\nc.send\n```",
            "Client Client.__init__ Client.send",
        ),
        ("a.py", PYTHON, "<code>LIMIT</code> and home", "LIMIT"),
        ("a.rs", RUST, "`Shelf::lend`", "Shelf Shelf.new Shelf.lend"),
        (
            "a.js",
            SCRIPT,
            "`Client` `later`",
            "Client Client.constructor later",
        ),
        ("a.js", SCRIPT, "`after`", "later"),
        (
            "a.js",
            "function f(a) {}; exports.load = f",
            "`load`",
            "f load",
        ),
        (
            "a.js",
            "function f(a) {}; module.exports = { load: f }",
            "`load`",
            "f",
        ),
        (
            "a.py",
            "_T = 1\n_U = 1\ndef _f(a=_T): pass\nrun = _f\ndef g(a=_U): pass",
            "`run`",
            "_T _f run",
        ),
        (
            "a.py",
            "@dataclass\nclass A:\n  x: T\n  def f(): pass",
            "`A(1)`",
            "A A.x",
        ),
        (
            "a.py",
            PYTHON,
            "=== \"Tab\"\n    ```home\n    a\n\n    LIMIT\n    ```",
            "LIMIT",
        ),
        (
            "a.py",
            PYTHON,
            "<details>\n<summary>home</summary>\n```\nLIMIT\n```\n</details>",
            "LIMIT",
        ),
        (
            "a.py",
            PYTHON,
            "{{< highlight py >}}\nLIMIT\n{{< /highlight >}}",
            "LIMIT",
        ),
        ("a.ts", TYPESCRIPT, "`trim(a)`", "Util.trim"),
        ("a.go", GO, "`Shelf`", "Shelf Shelf NewShelf"),
    ] {
        let page = Mentions::of("page.md", page.as_bytes());
        let seen = see("api", path, source);
        assert_eq!(
            seen.parts_for(Some(&page))
                .map(|part| &*part.name)
                .collect::<Vec<_>>()
                .join(" "),
            names
        );
    }
    let page = Mentions::of("page.txt", b"Client.send");
    let text = see("code", "a.py", PYTHON).text(PYTHON.as_bytes(), Some(&page));
    assert!(
        text.contains("return 1") && !text.contains("_retry") && !text.contains("LIMIT"),
        "{text}"
    );
}

/// Each row is a file, two versions of it, and the views that tell them apart.
const PAIRS: &[(&str, &str, &str, &str)] = &[
    (
        "a.py",
        "def f(a):\n  return (a)",
        "def f(\n    a,\n):\n    return a  # b",
        "",
    ),
    (
        "a.py",
        "class A(): x = u'a\\'b'; y = 1.50",
        "class A:\n  x = \"a'b\"\n  y = 1.5",
        "",
    ),
    (
        "a.py",
        "X: a[b, c | d] | e | f = 1",
        "X: (a[b, c | d] | e | f) = 1",
        "",
    ),
    (
        "a.ts",
        "export const f = (() => 1)",
        "export const f = () => 1",
        "",
    ),
    (
        "a.rs",
        "const A: u8 = 1; impl A { pub fn f() {} }",
        "const A: u8 = 1; impl A { pub fn g() {} }",
        "code api",
    ),
    (
        "a.py",
        "class _B:\n  x = 1\nclass A(_B): pass",
        "class _B:\n  x = 2\nclass A(_B): pass",
        "code api",
    ),
    (
        "a.ts",
        "type A = 1; type B = A; export let c: B",
        "type A = 2; type B = A; export let c: B",
        "code api",
    ),
    (
        "a.ts",
        "type A = 1; export function f() { g<A>() }",
        "type A = 2; export function f() { g<A>() }",
        "code",
    ),
    (
        "a.js",
        "function A(b) {}; export default memo(A)",
        "function A(c) {}; export default memo(A)",
        "code api",
    ),
    (
        "a.py",
        "from a import b\n__all__ = ['b']",
        "from c import b\n__all__ = ['b']",
        "code api",
    ),
    (
        "a.js",
        "import {a as b} from 'x'; export {b}",
        "import {a as b} from 'y'; export {b}",
        "code api",
    ),
    (
        "a.ts",
        "import a from 'x'; export {a}",
        "import a from 'y'; export {a}",
        "code api",
    ),
    (
        "a.ts",
        "import a from 'x'; export let b",
        "import a from 'y'; export let b",
        "code",
    ),
    (
        "a.js",
        "const {a} = x; export {a}",
        "const {a} = y; export {a}",
        "code api",
    ),
    (
        "a.js",
        "function f(a) {}; export default {f}",
        "function f(b) {}; export default {f}",
        "code api",
    ),
    (
        "a.js",
        "function f(a) {}; export const g = f",
        "function f(b) {}; export const g = f",
        "code api",
    ),
    (
        "a.js",
        "function f(a) {}; exports = module.exports = f",
        "function f(b) {}; exports = module.exports = f",
        "code api",
    ),
    (
        "a.ts",
        "function f(a) {}; export = f",
        "function f(b) {}; export = f",
        "code api",
    ),
    (
        "a.d.ts",
        "interface A { a: 1 }",
        "interface A { a: 2 }",
        "code api",
    ),
    (
        "a.js",
        "export const A = memo((a) => { b })",
        "export const A = memo((a) => { c })",
        "code",
    ),
    (
        "a.js",
        "export const A = memo((a) => { b })",
        "export const A = memo((c) => { b })",
        "code api",
    ),
    (
        "a.ts",
        "export const a = { m() { b } } as const",
        "export const a = { m() { c } } as const",
        "code",
    ),
    (
        "a.js",
        "export {a, b} from 'x'",
        "export {b, a,} from 'x'",
        "",
    ),
    (
        "a.rs",
        "pub extern fn f() {}",
        "pub extern \"C\" fn f() {}",
        "",
    ),
    (
        "a.md",
        "!!! note\n\n    a b\n    c\n\n    * d",
        "!!! note\n\n    a\n    b c\n\n    - d",
        "",
    ),
    (
        "a.md",
        "!!! note\n\n    a b",
        "!!! note\n\n    a c",
        "prose",
    ),
    (
        "a.md",
        "!!! note\n\n    ```\n    a b\n    ```",
        "!!! note\n\n    ```\n    a  b\n    ```",
        "prose",
    ),
    ("a.md", "::: tip\nHot\n:::", "::: tip Hot\n:::", "prose"),
    (
        "a.md",
        "!!! note\n    ```\n    a\n      b\n    ```",
        "!!! note\n    ```\n    a\n    b\n    ```",
        "prose",
    ),
    (
        "a.mdx",
        "<Tab>\n```\na\n  b\n```\n</Tab>",
        "<Tab>\n```\na\nb\n```\n</Tab>",
        "prose",
    ),
    (
        "a.md",
        "{{< highlight >}}\na\n  b\n{{< /highlight >}}",
        "{{< highlight >}}\na\nb\n{{< /highlight >}}",
        "prose",
    ),
    (
        "a.md",
        "!!! note\n\n    [a][X]\n\n[x]: b",
        "!!! note\n\n    [a][X]\n\n[x]: c",
        "prose",
    ),
    (
        "a.md",
        "[x]\n\n!!! note\n\n    [x]: b",
        "[x]\n\n!!! note\n\n    [x]: c",
        "prose",
    ),
    (
        "a.md",
        "| T |\n|-|\n| `a | b` |",
        "| T |\n|-|\n| `a | c` |",
        "prose",
    ),
    (
        "a.md",
        "|T|U|\n|-|-|\n|a\\|b|c|",
        "| T | U |\n|---|---|\n| a\\|b | c |",
        "",
    ),
    (
        "a.md",
        "* a\n\n  ~~~ sh\n  é\n  ~~~",
        "-   a\n    ```sh\n    é\n    ```",
        "",
    ),
    ("a.md", "a\n```\nb\n```\nc", "a\n\nc\n```\nb\n```", "prose"),
    (
        "a.mdx",
        "<A>\n  <B>\n\n    a b\n    c\n\n  </B>\n</A>",
        "<A>\n  <B>\n\n    a\n    b c\n\n  </B>\n</A>",
        "",
    ),
    (
        "a.md",
        "<div>\n\n    a\n      b\n\n</div>",
        "<div>\n\n    a\n    b\n\n</div>",
        "prose",
    ),
    (
        "a.js",
        "module.exports = r; r.f = function (a) {}",
        "module.exports = r; r.f = function (b) {}",
        "code api",
    ),
    (
        "a.js",
        "var r = exports = {}; r.f = () => {}",
        "var r = (exports = {}); r.f = () => {}",
        "",
    ),
    (
        "a.js",
        "module.exports = r; r.f = r.g = () => { a }",
        "module.exports = r; r.f = r.g = () => { b }",
        "code",
    ),
    (
        "a.js",
        "var r = exports = {}; r.f = (a) => {}",
        "var r = exports = {}; r.f = (b) => {}",
        "code api",
    ),
    (
        "a.js",
        "var r = {}; r.f = (a) => {}",
        "var r = {}; r.f = (b) => {}",
        "code",
    ),
    (
        "a.js",
        "let a = 1; export function f(a) {}",
        "let a = 2; export function f(a) {}",
        "code",
    ),
    (
        "a.ts",
        "let a = 1; export let b = {a} as const",
        "let a = 2; export let b = {a} as const",
        "code api",
    ),
    (
        "a.ts",
        "let d = 1; export type O = typeof d",
        "let d = 2; export type O = typeof d",
        "code api",
    ),
    (
        "a.ts",
        "export default f({ a: { g() { b } } })",
        "export default f({ a: { g() { c } } })",
        "code",
    ),
    (
        "a.ts",
        "export default f({ a: { g(b) {} } })",
        "export default f({ a: { g(c) {} } })",
        "code api",
    ),
    (
        "a.go",
        "package a\ntype A struct {\nX int // s\n}",
        "package a\ntype A struct {\nX int // ms\n}",
        "api",
    ),
    (
        "a.go",
        "package a\ntype A struct {\nx int // s\nY int\n}",
        "package a\ntype A struct {\nx int\nY int\n}",
        "",
    ),
    (
        "a.go",
        "package a\nconst A = 1 // s",
        "package a\nconst A = 1 // ms",
        "api",
    ),
    (
        "a.go",
        "package a\ntype b struct{X T}\ntype A struct{b}",
        "package a\ntype b struct{X U}\ntype A struct{b}",
        "code api",
    ),
    (
        "a.py",
        "_U = 1\n_T = _U\ndef f(a=_T): pass",
        "_U = 2\n_T = _U\ndef f(a=_T): pass",
        "code api",
    ),
    (
        "a.py",
        "_T = 1\ndef f(): return _T",
        "_T = 2\ndef f(): return _T",
        "code",
    ),
    (
        "a.py",
        "def _f(a): pass\nX = _f(1)",
        "def _f(b): pass\nX = _f(1)",
        "code",
    ),
    (
        "a.py",
        "def _f(a): pass\n@_f\ndef g(): pass",
        "def _f(b): pass\n@_f\ndef g(): pass",
        "code",
    ),
    (
        "a.js",
        "function f(a) {}; export let x = f(1)",
        "function f(b) {}; export let x = f(1)",
        "code",
    ),
    (
        "a.js",
        "export let x = [new P(() => { a })]",
        "export let x = [new P(() => { b })]",
        "code",
    ),
    (
        "a.js",
        "export let x = (() => { a })()",
        "export let x = (() => { b })()",
        "code api",
    ),
    (
        "a.go",
        "package a\nvar C = &T{R: func() { a() }}",
        "package a\nvar C = &T{R: func() { b() }}",
        "code",
    ),
    (
        "a.go",
        "package a\nfunc (c *t) F(a T) {}",
        "package a\nfunc (c *t) F(b T) {}",
        "code",
    ),
    (
        "a.go",
        "package a\nvar V *t\nfunc (c *t) F(a T)",
        "package a\nvar V *t\nfunc (c *t) F(b T)",
        "code api",
    ),
    (
        "a.rs",
        "trait T {} impl T for A { fn f(a: u8) {} }",
        "trait T {} impl T for A { fn f() {} }",
        "code",
    ),
    (
        "a.py",
        "def _f(a): pass\nrun = _f",
        "def _f(b): pass\nrun = _f",
        "code api",
    ),
    (
        "a.py",
        "@dataclass\nclass A:\n  x: T\n  y: T",
        "@dataclass\nclass A:\n  y: T\n  x: T",
        "code api",
    ),
    (
        "a.py",
        "class A:\n  x: T\n  y: T",
        "class A:\n  y: T\n  x: T",
        "code",
    ),
    (
        "a.rs",
        "pub struct A(u8, pub u8, u8);",
        "pub struct A(u16, pub u8, u16);",
        "code",
    ),
    (
        "a.rs",
        "pub struct A(u8, pub u8);",
        "pub struct A(u8, pub u16);",
        "code api",
    ),
    (
        "a.rs",
        "pub struct A(pub u8);",
        "pub struct A(pub u16);",
        "code api",
    ),
    (
        "a.rs",
        "pub struct A(pub u8);",
        "pub struct A(pub u8, u8);",
        "code api",
    ),
    (
        "a.rs",
        "pub fn f(self, a: u8) {}",
        "pub fn f(mut self, mut a: u8) {}",
        "code",
    ),
    (
        "a.rs",
        "pub fn f(&self) {}",
        "pub fn f(&mut self) {}",
        "code api",
    ),
    (
        "a.rs",
        "pub fn f(a: &u8) {}",
        "pub fn f(a: &mut u8) {}",
        "code api",
    ),
    ("a.py", "X = br'a', b'\\xA6'", "X = rb'a', b'\\xa6'", ""),
    ("a.py", "X = (1,)", "X = (1)", "code api"),
    ("a.py", "X = a[1,]", "X = a[1]", "code api"),
    ("a.py", "X = (a + b) * c", "X = a + b * c", "code api"),
    ("a.py", "X = 'a b'", "X = 'a  b'", "code api"),
    (
        "a.py",
        "def f():\n  if a:\n    b\n    c",
        "def f():\n  if a:\n    b\n  c",
        "code",
    ),
    (
        "a.py",
        "def f(): pass\ndef g(): pass",
        "def g(): pass\ndef f(): pass",
        "code",
    ),
    (
        "a.py",
        "class A:\n  def f(): pass\nclass B: pass",
        "class A: pass\nclass B:\n  def f(): pass",
        "code api",
    ),
    ("a.py", "if a:\n  X = 1", "if b:\n  X = 1", "code api"),
    ("a.py", "from a import B", "from a import C", "code"),
    (
        "__init__.py",
        "from a import B",
        "from a import C",
        "code api",
    ),
    (
        "a.rs",
        "use b::{d, c};\nuse a::{e};\nfn f() { g(|a| { a }); }",
        "use a::e;\nuse b::{c, d};\nfn f() { g(|a| a); }",
        "",
    ),
    (
        "a.rs",
        "fn f() { match a { 1 => { b } _ => return } }",
        "fn f() { match a { 1 => b, _ => { return; } } }",
        "",
    ),
    (
        "a.rs",
        "/// One two\n/// three.\npub fn f() {}",
        "/// One\n/// two three.\npub fn f() {}",
        "",
    ),
    (
        "a.rs",
        "/// One.\npub fn f() {}",
        "/// Two.\npub fn f() {}",
        "api",
    ),
    (
        "a.rs",
        "pub enum E {\n/// One.\nA, B }",
        "pub enum E { A,\n/// One.\nB }",
        "api",
    ),
    ("a.rs", "pub fn f() { a }", "pub fn f() { a; }", "code"),
    (
        "a.rs",
        "pub type A = (u8,);",
        "pub type A = (u8);",
        "code api",
    ),
    (
        "a.rs",
        "impl<T: A> S<T> { pub fn f() {} }",
        "impl<T: B> S<T> { pub fn f() {} }",
        "code api",
    ),
    (
        "a.rs",
        "impl S { pub fn f() {} pub fn g() {} }",
        "impl S { pub fn g() {} } impl S { pub fn f() {} }",
        "code",
    ),
    (
        "a.rs",
        "impl Send for S {}",
        "impl Sync for S {}",
        "code api",
    ),
    (
        "a.js",
        "export const f = a => new B\ng({'a': .50})",
        "export const f = (a) => new B();\ng({ a: 0.5, });",
        "",
    ),
    ("a.js", "f([a,,])", "f([a,])", "code"),
    ("a.js", "for (;a;) b", "for (;;a) b", "code"),
    ("a.js", "f((a?.b).c)", "f(a?.b.c)", "code"),
    ("a.js", "f(`a ${b} c`)", "f(`a ${b}  c`)", "code"),
    (
        "a.jsx",
        "f(<p>a b <i/></p>)",
        "f(\n<p>\n a\n b{\" \"}\n <i />\n</p>)",
        "",
    ),
    (
        "a.ts",
        "export type A = {a: 1, b: | 2 | 3}",
        "export type A = { a: 1; b: 2 | 3; };",
        "",
    ),
    (
        "a.tsx",
        "export const A = () => <a/>",
        "export const A = () => <b/>",
        "code",
    ),
    (
        "a.go",
        "package a\nfunc F() (int) { a(); b() }",
        "package a\n\nfunc F() int {\n\ta()\n\tb()\n}\n",
        "",
    ),
    (
        "a.go",
        "package a\nconst (\nA = iota\nB\nC\n)",
        "package a\nconst (\nA = iota\nC\nB\n)",
        "code api",
    ),
    (
        "a.go",
        "//go:build a\n\npackage a",
        "//go:build b\n\npackage a",
        "code api",
    ),
    (
        "a.md",
        "A\n=\n* _b_ c\n  d\n\n* [e][f]\n\n[f]: g",
        "# A\n\n- *b*\n  c d\n- [e](g)\n",
        "",
    ),
    ("a.md", "猫が\n寝る", "猫が寝る", ""),
    ("a.md", "a\n\nb", "a\nb", "prose"),
    ("a.md", "```\na  b\n```", "```\na b\n```", "prose"),
    ("a.md", "[a](b)", "[a](c)", "prose"),
    ("a.md", "- a\n  - b", "- a\n- b", "prose"),
    (
        "a.yml",
        "a: [1, 'b']  # c\nd: ~",
        "d: null\na:\n- 1\n- b",
        "",
    ),
    ("a.yml", "a: on", "a: yes", "data"),
    ("a.yml", "a: '1'", "a: 1", "data"),
    ("a.yml", "a: 1\n---\nb: 1", "a: 1\n---\nb: 2", "data"),
    (
        "a.toml",
        "a.b = 1\nc = 1979-05-27",
        "c = 1979-05-27\n[a]\nb = 0x1",
        "",
    ),
];

#[test]
fn respelling_moves_no_view_and_a_change_of_meaning_does() {
    let mut faults = Vec::new();
    for (path, one, other, moved) in PAIRS {
        let views = ["code", "api", "prose", "data"].into_iter();
        let views = views.filter(|view| View::parse(view).unwrap().format(path).is_some());
        let found: Vec<_> = views
            .filter(|view| digest(view, path, one) != digest(view, path, other))
            .collect();
        if found.join(" ") != *moved {
            faults.push(format!("{one:?} and {other:?} differ in {found:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_section_and_a_path_select() {
    let page =
        "# A\n\n## Set `up` {#x}\n\none\n\n### Deeper\n\n```\n## no\n```\n\n## Next\n\ntwo\n";
    let text = |view: &str, path: &str, source: &str| {
        see(view, path, source).text(source.as_bytes(), None)
    };
    assert_eq!(
        text("section set up", "a.md", page),
        "## Set `up` {#x}\n\none\n\n### Deeper\n\n```\n## no\n```\n"
    );
    let hugo = "## A\n\n{{< highlight sh >}}\n# no\n{{< /highlight >}}\n\nb\n";
    assert_eq!(text("section A", "a.md", hugo), hugo);
    assert_eq!(
        text("api", "a.rs", "pub struct A(u8, pub u8);"),
        "pub struct A(_, pub u8);\n"
    );
    assert_eq!(
        text("api", "a.rs", "pub fn f(mut a: u8, mut b: u8) {}"),
        "pub fn f(a: u8, b: u8);\n"
    );
    assert_eq!(text("section no", "a.md", page), "");
    assert_eq!(
        text(
            "data $.a[?@.b > 1].b",
            "a.json",
            r#"{"a": [{"b": 1}, {"b": 2}]}"#
        ),
        "[\n  2\n]\n"
    );
    assert_eq!(text("data $.c", "a.json", "{}"), "[]\n");
    assert_eq!(
        see("data", "a.yaml", "a:\n  b-c: 1").parts[0].name,
        "$.a[\"b-c\"]"
    );
}

#[test]
fn what_cannot_be_read_is_in_doubt() {
    let doubt = |view: View, path: &str, bytes: &[u8]| view.see(path, bytes).err();
    assert_eq!(doubt(View::Api, "a.c", b"int a;"), Some(Doubt::Kind));
    assert_eq!(
        doubt(View::Api, "a.py", b"a = 1\nb = (((\n"),
        Some(Doubt::Syntax("see line 2".into()))
    );
    assert_eq!(
        doubt(View::Code, "a.py", b"a = '\xe9'"),
        Some(Doubt::NotText)
    );
    assert_eq!(
        doubt(View::Prose, "a.md", &vec![b'a'; MAX_BYTES + 1]),
        Some(Doubt::TooLarge)
    );
    assert_eq!(
        doubt(
            View::Prose,
            "a.md",
            b"version https://git-lfs.github.com/spec/v1\n"
        ),
        Some(Doubt::Pointer)
    );
    for (path, text) in [
        ("a.yml", "a: !Ref b"),
        ("a.json", "[123456789012345678901234567890]"),
        ("a.toml", "a ="),
    ] {
        assert!(
            matches!(
                doubt(View::Data(None), path, text.as_bytes()),
                Some(Doubt::Syntax(_))
            ),
            "{text}"
        );
    }
    let deep = format!(
        "{}pub fn f() {{}}{}",
        "pub mod a {".repeat(2000),
        "}".repeat(2000)
    );
    assert_ne!(
        digest("api", "a.rs", &deep),
        digest("api", "a.rs", &deep.replace(" f(", " g("))
    );
}

/// Sources in a notation for what a formatter may choose. `·` is a place for white space or a comment, `¸` for a last
/// comma, `«` and `»` for quotes, `‹` and `›` for brackets that only group. Each `#` is a token that every view
/// counts, and each `%` one in a body or a private declaration.
const TEMPLATES: [(&str, &str, &str); 8] = [
    (
        "a.rs",
        " /* c */ | // c\n|\n\n|\t",
        "·pub·struct·S#·{·pub·a#:·Vec<T#>,·b%:·u8¸·}·impl·S·{·pub·fn·f#(·a:·T#,·b#:·u8¸·)·{·g%(‹a%›·+·b,·c%¸);·}·fn·h%()·{}·}·",
    ),
    (
        "a.py",
        "  # c\n|\n\n|\t",
        "class C#(·B#¸·):\n  x# = ‹«s#»›\n  def f#(·self,·a#=‹d#›¸·):\n    return ‹[·g%,·«t%»¸·]›\ndef _h%(): pass\n",
    ),
    (
        "a.js",
        " /* c */ | // c\n|\n\n|\t",
        "·export class C#·{·f#(·a#·=·«s#»,·b¸·)·{·g%(·‹a%›,·{·k%:·«t%»¸·});·}·}·function h%()·{}·",
    ),
    (
        "a.tsx",
        " /* c */ |\n\n|\t",
        "·export function f#(·a#:·‹T#›¸·):·«s#»·{·g(<p·k%=«t%»·/>);·}·type H%·=·‹U%›;·",
    ),
    (
        "a.go",
        " /* c */ |\t",
        "package p#\nfunc F#(·a#·T#,·b·U#¸·)·{·g%(·‹a%›¸·)·}\nfunc h%()·{}\n",
    ),
    (
        "a.md",
        "\n|  |\n ",
        "Title#\n===\n\nOne#·*two#*·[three#](to#)·`four#`\n\n- five#·six#\n\n```\ncode#\n```\n",
    ),
    (
        "a.json",
        "\n|\t",
        "·{·\"a#\"·:·[·\"b#\",·{·\"c#\":·null·}·]·}·",
    ),
    (
        "a.toml",
        "  # c\n|\n\n|\t",
        "a# = [·«b#»,·«c#»¸·]\n[d#]\ne# = «f#»\n",
    ),
];

/// Writes a template out in a random layout, with one token changed if `changed` is its place.
fn format(
    template: &str,
    spaces: &str,
    changed: Option<usize>,
    random: &mut fastrand::Rng,
) -> String {
    let spaces: Vec<_> = spaces.split('|').chain([" "]).collect();
    let quote = if random.bool() { "'" } else { "\"" };
    let has_brackets = random.bool();
    let mut text = String::new();
    for (at, c) in template.char_indices() {
        match c {
            '·' => text += spaces[random.usize(..spaces.len())],
            '¸' => text += if random.bool() { "," } else { "" },
            '«' | '»' => text += quote,
            '‹' => text += if has_brackets { "(" } else { "" },
            '›' => text += if has_brackets { ")" } else { "" },
            '#' | '%' => text += if changed == Some(at) { "2" } else { "1" },
            c => text.push(c),
        }
    }
    if random.bool() {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
    } else {
        text
    }
}

#[test]
fn in_any_layout_a_view_moves_if_and_only_if_a_token_in_it_does() {
    for seed in 0..20 {
        let random = &mut fastrand::Rng::with_seed(seed);
        for (path, spaces, template) in TEMPLATES {
            let views = ["code", "api", "prose", "data"].into_iter();
            for view in views.filter(|view| View::parse(view).unwrap().format(path).is_some()) {
                let first = format(template, spaces, None, random);
                let before = digest(view, path, &first);
                let tokens = template
                    .match_indices(['#', '%'])
                    .map(|(at, mark)| (Some(at), mark == "#" || view != "api"));
                for (changed, counts) in tokens.chain([(None, false)]) {
                    let other = format(template, spaces, changed, random);
                    assert_eq!(
                        digest(view, path, &other) != before,
                        counts,
                        "seed {seed}, {view}:\n{first}\n{other}"
                    );
                }
            }
        }
    }
}

#[test]
fn only_the_code_in_an_admonition_is_a_mention() {
    let page = Mentions::of(
        "a.md",
        b"!!! note\n\n    Please get a `Client`.\n\n        post()\n",
    );
    assert_eq!(Vec::from_iter(page.0), ["Client", "post"]);
}

#[test]
fn yaml_of_many_values_is_read() {
    let many = format!("a: [{}]", "0,".repeat(260_000));
    assert_eq!(see("data", "a.yaml", &many).parts[0].name, "$.a");
}
