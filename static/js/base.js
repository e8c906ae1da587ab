// Behaviour that every page has. Pages opt in with data attributes, as the CSP allows no inline script.

function showToast(text) {
  const notice = document.getElementById("blank-toast").content.cloneNode(true);
  notice.querySelector("span").textContent = text;
  document.getElementById("toasts").append(notice);
}

// The second click of a double click is dropped, as it could hit the button that replaced the first one.
const DOUBLE_CLICK_MILLISECONDS = 350;
const DOUBLE_CLICK_PIXELS = 4;
let lastActionClick = null;

function isActionTarget(element) {
  const button = element.closest("button, input[type=submit]");
  return Boolean(element.closest("[hx-post]:not(form), .grid.editable td") || (button?.type === "submit" && button.form));
}

function dropRepeatedClick(event) {
  if (!event.detail || !isActionTarget(event.target)) return; // `detail` is 0 for a click made with the keyboard
  const previous = lastActionClick;
  const isNear = previous && Math.hypot(event.screenX - previous.screenX, event.screenY - previous.screenY) <= DOUBLE_CLICK_PIXELS;
  if (event.detail > 1 || (isNear && event.timeStamp - previous.timeStamp < DOUBLE_CLICK_MILLISECONDS)) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else {
    lastActionClick = event;
  }
}
document.addEventListener("click", dropRepeatedClick, { capture: true });

// Signing in again in another tab rotates the CSRF secret, which invalidates the tokens in this page.
const readCsrfSecret = () => document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];
let pageCsrfSecret = readCsrfSecret();

// Applies a random mask as Django does, because the server tells one page's submissions by their token.
function maskCsrfSecret(secret) {
  const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  const offsets = [...crypto.getRandomValues(new Uint8Array(secret.length))];
  const encode = (indexes) => indexes.map((index) => alphabet[index % alphabet.length]).join("");
  return encode(offsets) + encode(offsets.map((offset, n) => offset + alphabet.indexOf(secret[n])));
}

function refreshCsrfTokens() {
  const secret = readCsrfSecret();
  if (!secret || secret === pageCsrfSecret) return;
  pageCsrfSecret = secret;
  const token = maskCsrfSecret(secret);
  document.body.setAttribute("hx-headers", JSON.stringify({ "X-CSRFToken": token }));
  for (const input of document.querySelectorAll("[name=csrfmiddlewaretoken]")) input.value = token;
}
for (const type of ["click", "keydown", "change"]) document.addEventListener(type, refreshCsrfTokens, { capture: true });

document.addEventListener("click", ({ target }) => {
  target.closest("[data-dismiss]")?.closest(".notice").remove();
  target.closest("[data-close]")?.closest("dialog").close();
  const dialogTrigger = target.closest("[data-open]");
  if (dialogTrigger) document.getElementById(dialogTrigger.dataset.open).showModal();
  if (target.closest("[data-print]")) window.print();
});

// Reopen a dialog whose form was rendered again with errors.
document.querySelector("dialog:has(.errorlist, .notice.error)")?.showModal();

document.addEventListener("change", ({ target }) => {
  if (target.closest("[data-submit-on-change]")) target.form.requestSubmit();
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !window.confirm(question)) event.preventDefault();
});

// A ServiceError response has an HX-Retarget header and is swapped in. Any other error status shows a toast.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const expiredToast = document.getElementById("expired");
  if (detail.xhr.status < 400) return expiredToast?.remove();
  if (detail.xhr.status === 401) {
    if (!expiredToast) document.getElementById("toasts").append(document.getElementById("expired-toast").content.cloneNode(true));
    return;
  }
  detail.shouldSwap = Boolean(detail.xhr.getResponseHeader("HX-Retarget"));
  detail.isError = !detail.shouldSwap;
  if (detail.isError) showErrorOnce(`That did not work (error ${detail.xhr.status}). Reload the page to see where things stand.`);
});
document.addEventListener("htmx:sendError", () => showErrorOnce("The server cannot be reached. Your last action may not be saved."));

function showErrorOnce(text) {
  if (!document.getElementById("toasts").textContent.includes(text)) showToast(text);
}

// A schedule wider than the paper is printed as several tables, each with the first column repeated.
const PRINTED_COLUMN_COUNT = 12;

function sliceTableColumns(table, start, end) {
  const part = table.cloneNode(true);
  for (const row of part.rows) {
    let column = 0;
    for (const cell of [...row.cells]) {
      const span = cell.colSpan;
      const keptSpan = Math.max(Math.min(column + span, end) - Math.max(column, start), 0) + (column === 0 ? 1 : 0);
      column += span;
      if (keptSpan) cell.colSpan = keptSpan;
      else cell.remove();
    }
  }
  part.classList.add("print-only");
  return part;
}

window.addEventListener("beforeprint", () => {
  for (const table of document.querySelectorAll("table.soa:not(.no-print, .print-only)")) {
    const columnCount = table.querySelector(".visits").cells.length;
    if (columnCount <= PRINTED_COLUMN_COUNT + 1) continue;
    for (let start = 1; start < columnCount; start += PRINTED_COLUMN_COUNT) {
      table.before(sliceTableColumns(table, start, start + PRINTED_COLUMN_COUNT));
    }
    table.classList.add("no-print");
  }
});
