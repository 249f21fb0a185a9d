// Loads a JSON catalogue with i18next and an ICU formatter, and prints what they say for some numbers.
const assert = require("node:assert");
const i18next = require("i18next");
const { IntlMessageFormat } = require("intl-messageformat");

const [path, lng, list] = process.argv.slice(2);
const translation = require(path);
const numbers = JSON.parse(list);
i18next.init({ lng, resources: { [lng]: { translation } }, fallbackLng: false, initAsync: false, showSupportNotice: false });

/** @type {(value: object, start: string) => string[]} */
const keysOf = (value, start) =>
  Object.entries(value).flatMap(([key, inner]) => (typeof inner === "string" ? [start + key] : keysOf(inner, `${start}${key}.`)));
const keys = keysOf(translation, "");
for (const key of keys) assert(i18next.exists(key), key);

const message = new IntlMessageFormat(translation.icu, lng);
console.log(JSON.stringify({
  found: keys.length,
  i18next: numbers.map((/** @type {number} */ count) => i18next.t("shape", { count })),
  icu: numbers.map((/** @type {number} */ count) => message.format({ count })),
}));
