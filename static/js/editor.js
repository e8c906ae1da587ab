// The lists of an artifact's edit form: open, add, move and remove entries. The server generates the input names.

let addedEntryCount = 0;

async function fetchEntry(list, token, state = "") {
  const response = await fetch(list.closest("[data-editor]").dataset.editor, {
    method: "POST",
    headers: JSON.parse(document.body.getAttribute("hx-headers")),
    body: new URLSearchParams({ list_name: list.dataset.list, token, state }),
  }).catch(() => null);
  if (!response?.ok || response.redirected) return showErrorOnce("That entry could not be opened. Your edits are still in the form.");
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  return template.content.firstElementChild;
}

function focusFirstInput(container) {
  container.querySelector("input:not([type=hidden], [readonly]), select, textarea")?.focus();
}

async function toggleEntry(button, entry, list) {
  const stateInput = entry.querySelector(":scope > [data-state]");
  if (!stateInput) {
    const inputs = entry.querySelector(":scope > .inputs");
    inputs.hidden = !inputs.hidden;
    return button.setAttribute("aria-expanded", !inputs.hidden);
  }
  const expandedEntry = await fetchEntry(list, entry.dataset.token, stateInput.value);
  if (!expandedEntry || !entry.isConnected) return;
  entry.replaceWith(expandedEntry);
  focusFirstInput(expandedEntry);
}

async function addEntry(list) {
  const entries = list.querySelector(".entries");
  if ("single" in list.dataset && entries.children.length) return;
  const entryTemplate = list.querySelector(":scope > .control > template");
  const entry = entryTemplate ? entryTemplate.content.firstElementChild.cloneNode(true) : await fetchEntry(list, `new${++addedEntryCount}`);
  if (!entry) return;
  entries.append(entry);
  focusFirstInput(entry);
}

function findVisibleSibling(entry, direction) {
  const siblingProperty = direction === "up" ? "previousElementSibling" : "nextElementSibling";
  let sibling = entry[siblingProperty];
  while (sibling?.hidden) sibling = sibling[siblingProperty];
  return sibling;
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-editor] [data-list] button");
  if (!button) return;
  const entry = button.closest(".entry");
  const list = button.closest("[data-list]");
  if ("unfold" in button.dataset) return toggleEntry(button, entry, list);
  button.form.dataset.changed = "";
  if ("add" in button.dataset) return addEntry(list);
  if ("drop" in button.dataset) {
    (entry.nextElementSibling?.querySelector(":scope > .tools [data-drop]") ?? list.querySelector(":scope > .control > p > [data-add]")).focus();
    return entry.remove();
  }
  findVisibleSibling(entry, button.dataset.move)?.[button.dataset.move === "up" ? "before" : "after"](entry);
  button.focus();
});

document.addEventListener("input", ({ target }) => {
  if (!target.closest("[data-editor]")) return;
  if (!("find" in target.dataset)) {
    target.form.dataset.changed = "";
    return target.closest(".input")?.classList.add("touched");
  }
  const searchText = target.value.toLowerCase();
  for (const entry of target.nextElementSibling.children) {
    const inputValues = [...entry.querySelectorAll("input:not([type=hidden]), textarea")].map((input) => input.value);
    entry.hidden = !`${entry.querySelector(".opener")?.textContent ?? ""} ${inputValues}`.toLowerCase().includes(searchText);
  }
});

document.addEventListener("keydown", (event) => {
  const form = event.target.closest("[data-editor]");
  if (!form || event.key !== "Enter") return;
  if (event.ctrlKey || event.metaKey) form.querySelector("[data-submit]").click(); // HTMX learns the button from its click
  if (event.ctrlKey || event.metaKey || "find" in event.target.dataset) event.preventDefault();
});

document.addEventListener("submit", ({ target }) => {
  if (target.method === "post") delete target.dataset.changed;
});
window.addEventListener("beforeunload", (event) => {
  if (document.querySelector("[data-editor][data-changed]")) event.preventDefault();
});
document.addEventListener("DOMContentLoaded", () => document.querySelector("[data-editor] [aria-invalid]")?.focus());
