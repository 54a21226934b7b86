// The picker of the server's models.

import { byId, element } from "./text.js";

const picker = byId("model");
let isListed = false;

// Null stands for the daemon's default.
export const chosenModel = () => sessionStorage.getItem("model");

export function modelOption() {
  return chosenModel() === null ? "" : `model=${encodeURIComponent(chosenModel())}`;
}

export function onChoice(then) {
  picker.addEventListener("change", () => {
    sessionStorage.setItem("model", picker.value);
    then();
  });
}

// The daemon asks the server for the list, so the page asks only until it has one.
export async function listModels(headers) {
  if (isListed) return;
  const { models } = await (await fetch("models", { headers })).json();
  if (!models) return;
  isListed = true;
  const chosen = chosenModel() ?? models.find((model) => model.default)?.name;
  // A choice that the server has withdrawn stays, so that no sample goes to another model unasked.
  if (chosen !== undefined && !models.some(({ name }) => name === chosen)) models.push({ name: chosen, input: "withdrawn" });
  const option = ({ name, input }) => Object.assign(element("option", `${name} (${input})`), { value: name });
  picker.replaceChildren(...models.map(option));
  picker.value = chosen;
  byId("picking").hidden = models.length < 2;
}
