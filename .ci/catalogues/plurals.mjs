// Prints src/pure/blocks/catalogue/plurals.tsv. Its argument is the directory of the npm package `cldr-core`.
import { readFileSync } from "node:fs";

/** @typedef {Record<string, string>} Rules */

const CATEGORIES = ["zero", "one", "two", "few", "many", "other"];
const EXAMPLES = 4;

const read = (/** @type {string} */ name) =>
  JSON.parse(readFileSync(`${process.argv[2]}/supplemental/${name}.json`, "utf8")).supplemental;

/** Each category that a language has, with its condition and the first numbers that it is for.
 * @param {Rules} rules */
function formsOf(rules) {
  return CATEGORIES.filter((name) => `pluralRule-count-${name}` in rules).map((name) => {
    const rule = rules[`pluralRule-count-${name}`];
    const listed = rule.match(/@integer([^@]*)/)?.[1].split(",").map((it) => it.trim()) ?? [];
    const whole = listed.filter((it) => /^[\d~]+$/.test(it)).flatMap((it) => {
      const [first, last = first] = it.split("~").map(Number);
      return Array.from({ length: last - first + 1 }, (_, step) => first + step);
    });
    const hasMore = listed.includes("…") || whole.length > EXAMPLES;
    const examples = whole.length ? [...whole.slice(0, EXAMPLES), ...(hasMore ? ["…"] : [])] : ["0.5", "1.5", "…"];
    return { name, condition: rule.split("@")[0].trim(), whole, examples };
  });
}

/** A relation such as `i % 10 = 2..4` in C, for a whole number `n`, or else whether it always holds.
 * @param {string} text */
function relation(text) {
  const [, operand, modulus, sign, list] = text.match(/^(\w)(?: % (\d+))? (!?=) (.*)$/) ?? [];
  const ranges = list.split(",").map((it) => it.split("..").map(Number));
  if (!"ni".includes(operand)) return ranges.some(([first]) => first === 0) === (sign === "=");
  const left = modulus ? `n%${modulus}` : "n";
  if (sign === "!=") {
    return ranges.map(([first, last]) => (last ? `(${left}<${first} || ${left}>${last})` : `${left}!=${first}`)).join(" && ");
  }
  const within = (/** @type {number[]} */ [first, last]) =>
    !last ? `${left}==${first}` : first ? `${left}>=${first} && ${left}<=${last}` : `${left}<=${last}`;
  return ranges.length > 1 ? `(${ranges.map(within).join(" || ")})` : within(ranges[0]);
}

/** The header of a .po file. As is usual there, it has no form for fractions, nor one for whole millions alone.
 * @param {Rules} rules */
function gettext(rules) {
  const forms = formsOf(rules).filter(({ name, whole }) => whole.some((it) => it < 1e6) || (name === "other" && whole.length));
  const inC = (/** @type {string} */ condition) =>
    condition.split(" or ").map((all) => all.split(" and ").map(relation)).filter((all) => !all.includes(false))
      .map((all) => all.filter((it) => it !== true).join(" && ")).join(" || ");
  const choices = forms.slice(0, -1).map(({ condition }, index) => `${inC(condition)} ? ${index} : `);
  const formula = choices.join("") + (forms.length - 1);
  const usual = { "n==1 ? 0 : 1": "n != 1", "n<=1 ? 0 : 1": "n > 1", "(n==0 || n==1) ? 0 : 1": "n > 1", "n==0 || n==1 ? 0 : 1": "n > 1" };
  return `nplurals=${forms.length}; plural=${forms.length > 1 ? `(${usual[formula] ?? formula})` : 0};`;
}

const cardinals = read("plurals");
const ordinals = read("ordinals")["plurals-type-ordinal"];
const column = (/** @type {Rules} */ rules) => formsOf(rules).map(({ name, examples }) => `${name}: ${examples.join(", ")}`).join("; ");
/** @type {Map<string, string[]>} */
const rows = new Map();
for (const [code, rules] of Object.entries(cardinals["plurals-type-cardinal"])) {
  if (code === "und") continue;
  const row = [column(rules), column(ordinals[code] ?? ordinals[code.split("-")[0]] ?? ordinals.und), gettext(rules)].join("\t");
  rows.set(row, [...(rows.get(row) ?? []), code.toLowerCase()]);
}
console.log(`# From Unicode CLDR ${cardinals.version._cldrVersion} (Unicode License v3), by .ci/catalogues/plurals.mjs.`);
for (const [row, codes] of rows) console.log(`${codes.join(" ")}\t${row}`);
