// Prints src/pure/language/cldr.tsv from the CLDR data that Node.js carries.
const letters = [..."abcdefghijklmnopqrstuvwxyz"];
const pairs = letters.flatMap((one) => letters.map((other) => one + other));
const triples = pairs.flatMap((pair) => letters.map((last) => pair + last));
const english = new Intl.DisplayNames("en", { type: "language", fallback: "none" });
const isLanguage = (/** @type {string} */ code) => Intl.DateTimeFormat.supportedLocalesOf(code).length > 0;
const scriptOf = (/** @type {string} */ code) => new Intl.Locale(code).maximize().script;
const regions = [...pairs.map((pair) => pair.toUpperCase()), "419"];

/** Prints a row for `code`, with the names of the tag `named`.
 * @param {string} code
 * @param {string} named */
function row(code, named) {
  const own = new Intl.DisplayNames(named, { type: "language" }).of(named);
  const direction = new Intl.Locale(named).maximize().getTextInfo().direction;
  console.log([code.toLowerCase(), english.of(named), own, direction].join("\t"));
}

console.log(`# From Unicode CLDR ${process.versions.cldr} (Unicode License v3), by .ci/sites/languages.mjs.`);
for (const code of [...pairs, ...triples]) {
  const canonical = Intl.getCanonicalLocales(code)[0];
  const isAlias = canonical !== code && code !== "tl";
  if (isAlias || !isLanguage(code) || !english.of(code)) continue;
  row(code, code === "zh" ? "zh-Hans" : code);
  const scripts = new Set();
  for (const region of regions) {
    const tag = `${code}-${region}`;
    if (Intl.getCanonicalLocales(tag)[0] !== tag) continue;
    if (scriptOf(tag) !== scriptOf(code)) {
      scripts.add(scriptOf(code)).add(scriptOf(tag));
      row(tag, `${code}-${scriptOf(tag)}`);
    } else if (english.of(tag)?.includes("(") === false) {
      row(tag, tag);
    }
  }
  for (const script of scripts) row(`${code}-${script}`, `${code}-${script}`);
}
