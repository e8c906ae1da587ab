// The review page: keys, the grid, and keeping focus and scroll while the server replaces parts of the page.

const review = document.getElementById("review");
const getElement = (id) => document.getElementById(id);
const PIXELS_PER_POINT = 1.3; // 8-point text is legible at this scale
const MIN_LEGIBLE_SCALE = 0.72; // the smallest scale at which schedule marks are legible
const MARGIN_PIXELS = 12;
const PERSISTENT_DETAILS_SELECTOR = "#checks, #list > details";

htmx.config.defaultSettleDelay = 0; // queued keys run immediately after the swap

let isRequestPending = false;
let queuedKeys = [];
let savedViewState = null;
let lastLinkId = null;
let selectedCell = null;
let isZoomed = false;

// Navigation

function shouldKeepUnsavedEdits() {
  const unsaved = review.querySelector("[data-editor][data-changed]");
  const note = getElement("note");
  const hasUnsentComment = [...review.querySelectorAll("#comments textarea")].some((input) => input.value.trim());
  const changed = unsaved || hasUnsentComment || (note && note.value !== note.defaultValue);
  return changed && !window.confirm("Leave without saving what you have typed?");
}

function navigateTo(url, link = null) {
  if (!link?.matches("[data-cite]")) {
    if (shouldKeepUnsavedEdits()) return;
    lastLinkId = link?.id;
  }
  htmx.ajax("GET", url, { source: review, swap: "none" });
}

function getCurrentLink() {
  const links = [...getElement("queue").querySelectorAll(`a.line[href="${getElement("card").dataset.query}"]`)];
  return links.find((link) => link.id === lastLinkId) ?? links[0];
}

function moveSelection(offset) {
  const current = getCurrentLink();
  const links = [...getElement("queue").querySelectorAll("a.line")].filter((link) => link === current || link.checkVisibility());
  links[Math.max(links.indexOf(current) + offset, 0)]?.click();
}

function filterItems() {
  const searchText = getElement("filter").value.trim().toLowerCase();
  for (const group of getElement("list").querySelectorAll("details")) {
    const lines = [...group.querySelectorAll(".line")];
    for (const line of lines) line.hidden = !line.textContent.toLowerCase().includes(searchText);
    group.hidden = lines.every((line) => line.hidden);
    if (searchText) group.open = true;
  }
  getElement("no-match").hidden = !searchText || Boolean(getElement("list").querySelector("details:not([hidden])"));
}

// Scrolls one pane, and never the window, until `element` is visible.
function scrollPaneTo(pane, element, { top = 0, left = 0 } = {}) {
  const frame = pane.getBoundingClientRect();
  const box = element.getBoundingClientRect();
  const computeScrollDelta = (start, end, from, to) => (start < from ? start - from : end > to ? Math.min(end - to + 16, start - from) : 0);
  if (top !== null) pane.scrollTop += computeScrollDelta(box.top, box.bottom, frame.top + top, frame.bottom - 16);
  if (left !== null) pane.scrollLeft += computeScrollDelta(box.left, box.right, frame.left + left, frame.right - 16);
}

// The grid

const getVisitHeaders = (table) => table.querySelector(".visits").cells;

function scrollGridTo(target, { across = true, down = true } = {}) {
  const corner = getVisitHeaders(target.closest("table"))[0].getBoundingClientRect();
  scrollPaneTo(getElement("grid-scroll"), target, { top: down ? corner.height : null, left: across ? corner.width : null });
}

function getCellAt({ table, row, column }) {
  return getElement("grid").querySelectorAll("table")[table]?.tBodies[0].rows[row]?.cells[column];
}

function selectCell(target, focus) {
  const table = target.closest("table");
  getElement("grid").querySelector("[tabindex]")?.removeAttribute("tabindex");
  selectedCell = { table: [...getElement("grid").querySelectorAll("table")].indexOf(table), row: target.parentElement.sectionRowIndex, column: target.cellIndex };
  target.tabIndex = 0;
  if (focus) target.focus({ preventScroll: true });
}

function activateCell(target) {
  if (target.matches("th")) return target.dataset.item && navigateTo(`?item=${target.dataset.item}`);
  const form = getElement("toggle");
  if (!form || shouldKeepUnsavedEdits()) return;
  form.elements.event_oid.value = getVisitHeaders(target.closest("table"))[target.cellIndex].dataset.oid;
  form.elements.form_oid.value = target.parentElement.cells[0].dataset.oid;
  form.elements.on.value = !target.matches(".on, .if");
  form.requestSubmit();
}

function handleGridKey(key) {
  const [down, across] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[key] ?? [];
  if (down === undefined) return activateCell(getCellAt(selectedCell));
  const next =
    getCellAt({ ...selectedCell, row: selectedCell.row + down, column: selectedCell.column + across }) ??
    (down && getCellAt({ table: selectedCell.table + down, row: 0, column: 0 }));
  if (!next) return;
  selectCell(next, true);
  scrollGridTo(next, { across: next.cellIndex > 0 });
}

function highlightGridSelection(cardChanged) {
  const grid = getElement("grid");
  for (const marked of grid.querySelectorAll(".chosen")) marked.classList.remove("chosen");
  for (const header of grid.querySelectorAll("th[data-item]")) {
    const line = getElement(`line-${header.dataset.item}`);
    header.dataset.status = line?.classList[1] ?? "";
    if (!line || header.dataset.item !== getElement("card").dataset.item) continue;
    const table = header.closest("table");
    const isVisit = header.scope === "col";
    const cells = isVisit ? [header, ...[...table.tBodies[0].rows].map((row) => row.cells[header.cellIndex])] : header.parentElement.cells;
    for (const gridCell of cells) gridCell.classList.add("chosen");
    if (cardChanged) scrollGridTo(header, { across: isVisit, down: !isVisit });
    if (cardChanged && isVisit && table.getBoundingClientRect().bottom < getElement("grid-scroll").getBoundingClientRect().top + 160) scrollPaneTo(getElement("grid-scroll"), table, { left: null });
    else if (cardChanged && isVisit) scrollPaneTo(getElement("grid-scroll"), header, { left: null });
  }
  const start = (selectedCell && getCellAt(selectedCell)) ?? grid.querySelector("tbody td");
  if (start) selectCell(start, false);
}

// The source page image

// Fits the schedule table (or the whole page) to the pane if that is legible, and otherwise the cited region.
function layoutSourcePage() {
  const pane = getElement("page");
  const page = pane?.querySelector("svg");
  if (!page) return;
  const { width } = page.viewBox.baseVal;
  const table = page.querySelector(".extent");
  const mark = page.querySelector(".highlight") ?? table;
  const computeFitScale = (part) => Math.min(PIXELS_PER_POINT, (pane.clientWidth - 2 * MARGIN_PIXELS) / (part?.getBBox().width || width));
  const fullPageScale = pane.clientWidth / width;
  const contextElement = table ?? page.querySelector("image");
  const defaultScale = Math.max(fullPageScale, computeFitScale(computeFitScale(contextElement) >= MIN_LEGIBLE_SCALE ? contextElement : mark));
  page.style.width = `${width * (!isZoomed ? defaultScale : defaultScale < PIXELS_PER_POINT || defaultScale === fullPageScale ? defaultScale * 1.7 : fullPageScale)}px`;
  if (!mark) return;
  const [frame, box, outer] = [pane, mark, contextElement].map((element) => element.getBoundingClientRect());
  const computeCentringOffset = ({ left, width }) => left - frame.left - Math.max((pane.clientWidth - width) / 2, MARGIN_PIXELS);
  const fitsFromLeftEdge = box.right - outer.left < pane.clientWidth - MARGIN_PIXELS;
  pane.scrollLeft += computeCentringOffset(fitsFromLeftEdge ? outer : box);
  const fitsFromTopEdge = table && box.bottom - outer.top < pane.clientHeight - 80;
  pane.scrollTop += fitsFromTopEdge ? outer.top - frame.top - 2 * MARGIN_PIXELS : box.top - frame.top - Math.max((pane.clientHeight - box.height) / 3, MARGIN_PIXELS);
}

// Request lifecycle

function updateView(cardChanged) {
  const link = getCurrentLink();
  for (const previousLink of getElement("queue").querySelectorAll("[aria-current]")) previousLink.removeAttribute("aria-current");
  link?.setAttribute("aria-current", "true");
  lastLinkId = link?.id;
  if (link && cardChanged) {
    link.closest("details")?.setAttribute("open", "");
    scrollPaneTo(getElement("queue"), link, { top: 8, left: null });
  }
  for (const counter of getElement("list").querySelectorAll("[data-tally]")) {
    const group = counter.closest("details");
    counter.textContent = `${group.querySelectorAll(".accepted, .rejected").length} of ${group.querySelectorAll(".line").length}`;
  }
  if (getElement("filter").value) filterItems();
  highlightGridSelection(cardChanged && !savedViewState?.inGrid);
  layoutSourcePage();
  const editor = review.querySelector("[data-editor]");
  if (editor && (!savedViewState?.editing || document.activeElement === document.body)) {
    const invalid = editor.querySelector("[aria-invalid]");
    if (invalid) invalid.focus();
    else editor.querySelector(".inputs input:not([type=hidden])").focus({ preventScroll: true });
  }
}

review.addEventListener("htmx:beforeRequest", ({ detail }) => {
  isRequestPending = true;
  review.setAttribute("aria-busy", "true");
  detail.xhr.addEventListener("loadend", finishRequest);
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const active = document.activeElement;
  savedViewState = {
    query: getElement("card").dataset.query,
    editing: getElement("card").matches(".editing"),
    focus: active.matches("#note") ? "" : active.id,
    inComments: Boolean(detail.target.closest("#comments")),
    inGrid: getElement("grid-scroll").contains(active),
    note: detail.xhr.status >= 400 && getElement("note")?.value !== getElement("note")?.defaultValue && getElement("note").value,
    open: [...review.querySelectorAll(PERSISTENT_DETAILS_SELECTOR)].map((group) => group.open),
    scrolls: ["queue", "grid-scroll", "card-scroll"].map((id) => [id, getElement(id).scrollLeft, getElement(id).scrollTop]),
  };
});

function restoreViewState() {
  const card = getElement("card");
  const cardChanged = card.dataset.query !== savedViewState.query;
  const groups = review.querySelectorAll(PERSISTENT_DETAILS_SELECTOR);
  if (groups.length === savedViewState.open.length) groups.forEach((group, n) => (group.open ||= savedViewState.open[n]));
  const sameCard = !cardChanged && savedViewState.editing === card.matches(".editing") && !card.querySelector("[role=alert]");
  for (const [id, left, top] of savedViewState.scrolls) if (id !== "card-scroll" || sameCard) getElement(id).scrollTo(left, top);
  if (savedViewState.note && !cardChanged && getElement("note")) getElement("note").value = savedViewState.note;
  if (savedViewState.inComments) getElement("comments")?.scrollIntoView({ block: "nearest" });
  updateView(cardChanged);
  if (document.activeElement === document.body) {
    const focusTarget = savedViewState.inGrid ? getCellAt(selectedCell) : getElement(savedViewState.focus);
    (focusTarget && !focusTarget.disabled ? focusTarget : card).focus({ preventScroll: true });
  }
  if (cardChanged && card.getBoundingClientRect().top < 0) card.scrollIntoView(); // on a phone, the list is below the card
  history.replaceState(null, "", card.dataset.query);
}

function finishRequest() {
  if (savedViewState) restoreViewState();
  savedViewState = null;
  isRequestPending = false;
  review.removeAttribute("aria-busy");
  while (!isRequestPending && queuedKeys.length) handleKey(queuedKeys.shift());
}

// A toolbar action replaces the card, so unsaved edits need a confirmation.
review.addEventListener("htmx:confirm", (event) => {
  if (event.target.closest("#bar") && shouldKeepUnsavedEdits()) event.preventDefault();
});
// An error response discards the queued keys, which were meant for the next card.
review.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  if (detail.xhr.status >= 400) queuedKeys = [];
});

// Keys and clicks

function handleKey(key) {
  if ("jk/".includes(key) && review.classList.contains("big-grid")) getElement("enlarge").click();
  if (key === "j" || key === "k") return moveSelection(key === "j" ? 1 : -1);
  if (key === "/") return getElement("filter").focus();
  if (key === "s") {
    const currentCitation = review.querySelector(".cites [aria-current]");
    return (currentCitation?.nextElementSibling ?? currentCitation?.parentElement.firstElementChild)?.click();
  }
  if (key.length > 1 && key !== "Escape") return handleGridKey(key);
  const target = review.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!target?.checkVisibility()) return; // a shortcut never activates a hidden control
  if (target.matches("input, textarea")) target.focus();
  else target.click();
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const key = event.key === " " ? "Space" : event.key;
  const editing = getElement("card").matches(".editing");
  if (target.matches("#note") && key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    return target.form.querySelector("button[hidden]").click();
  }
  if (target.matches("#filter") && key === "Enter") {
    getElement("card").focus({ preventScroll: true });
    return getElement("list").querySelector(".line:not([hidden])")?.click();
  }
  if (editing ? key !== "Escape" : target.matches("input, textarea, select")) {
    if (key === "Escape") getElement("card").focus({ preventScroll: true });
    return;
  }
  const isGridKey = getElement("grid-scroll").contains(target) && /^(Arrow|Space|Enter)/.test(key);
  if (!isGridKey && !/^([jksarefnocumgzA/?1-9]|Escape)$/.test(key)) return;
  event.preventDefault();
  if (event.repeat && (isRequestPending || !/^(j|k|Arrow)/.test(key))) return; // auto-repeat is for navigation keys only
  if (isRequestPending) queuedKeys.push(key);
  else handleKey(key);
});

review.addEventListener("click", (event) => {
  const { target } = event;
  const link = target.closest("a[data-go]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    return navigateTo(link.getAttribute("href"), link);
  }
  const clickedCell = target.closest(".grid tbody td, .grid th[data-item]");
  if (clickedCell && !isRequestPending) {
    if (clickedCell.closest("tbody")) selectCell(clickedCell, true);
    activateCell(clickedCell);
  } else if (target.closest("[data-zoom]")) {
    isZoomed = !isZoomed;
    layoutSourcePage();
  } else if (target.closest("[data-enlarge]")) {
    const enlarged = review.classList.toggle("big-grid");
    ((enlarged && selectedCell && getCellAt(selectedCell)) || getElement("card")).focus({ preventScroll: true });
    layoutSourcePage();
  }
});

getElement("filter").addEventListener("input", filterItems);
window.addEventListener("resize", layoutSourcePage);
updateView(true);
