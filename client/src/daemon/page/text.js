// Text from a file, a cell or a server enters the page only through textContent.

export const byId = (id) => document.getElementById(id);

export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Leaves text that has not changed alone, so that it can be selected and is not read out again.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function showFacts(list, facts) {
  const known = facts.filter(([, value]) => value !== undefined && value !== null);
  const items = known.flatMap(([name, value]) => [element("dt", name), element("dd", value)]);
  if (items.map((item) => item.textContent).join("") !== list.textContent) list.replaceChildren(...items);
}

export const formatCount = (count) => count.toLocaleString("en");
