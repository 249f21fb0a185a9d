// @ts-check
const filter = /** @type {HTMLInputElement} */ (document.getElementById("filter"));
const count = /** @type {HTMLOutputElement} */ (document.getElementById("count"));
const nodes = /** @type {HTMLDetailsElement[]} */ ([...document.querySelectorAll("#nodes > details")]);

/** @returns {void} */
function narrow() {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const node of nodes) {
    const text = [...node.querySelectorAll("summary > .state, summary > b")].map((part) => part.textContent).join(" ");
    node.hidden = !words.every((word) => text.toLowerCase().includes(word));
  }
  count.value = `${nodes.filter((node) => !node.hidden).length} of ${nodes.length}`;
}

/** @returns {void} */
function openLinked() {
  const node = nodes.find((node) => `#${node.id}` === location.hash);
  if (!node) return;
  filter.value = "";
  narrow();
  node.open = true;
  node.querySelector("summary")?.focus();
}

filter.addEventListener("input", narrow);
addEventListener("hashchange", openLinked);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === filter) return;
  event.preventDefault();
  filter.focus();
});
narrow();
openLinked();
