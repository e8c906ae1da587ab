// Keyboard movement, reordering and spreadsheet paste for the field grid. The server parses the cells.

const gridBody = document.querySelector("#field-grid tbody");
const headersByColumn = JSON.parse(document.getElementById("column-headers").textContent);
const columnNames = Object.keys(headersByColumn);

const getCell = (row, name) => row.querySelector(`textarea[name="${name}"]`);
const isBlankRow = (row) => columnNames.every((name) => !getCell(row, name).value.trim());

function appendRow() {
  gridBody.append(document.getElementById("blank-row").content.cloneNode(true));
  return gridBody.lastElementChild;
}

function moveRow(row, direction) {
  if (direction < 0) row.previousElementSibling?.before(row);
  else row.nextElementSibling?.after(row);
}

// Spreadsheets copy tab-separated text, and quote a cell that holds a tab, a line break or a quote.
function parseClipboard(text) {
  const rows = [[]];
  const source = text.replace(/\r\n?/g, "\n").replace(/\n+$/, "");
  for (const [, quoted, plain, separator] of source.matchAll(/(?:"((?:[^"]|"")*)"(?=[\t\n]|$)|([^\t\n]*))([\t\n]|$)/g)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (separator === "\n") rows.push([]);
    if (!separator) break;
  }
  return rows;
}

function findColumn(header) {
  return columnNames.find((name) => headersByColumn[name].includes(header.trim().toLowerCase()));
}

// With a header row, columns go by name and the rows are added at the end. Otherwise they fill from the cursor.
function pasteRows(cell, rows) {
  const named = rows[0].map(findColumn);
  const hasHeader = named.filter(Boolean).length >= 2;
  const columns = hasHeader ? named : columnNames.slice(columnNames.indexOf(cell.name));
  const values = hasHeader ? rows.slice(1) : rows;
  const ignored = rows[0].filter((_, index) => !columns[index] && values.some((cells) => cells[index]));
  let row = cell.closest("tr");
  if (hasHeader) {
    while (gridBody.lastElementChild && isBlankRow(gridBody.lastElementChild)) gridBody.lastElementChild.remove();
    row = null;
  }
  for (const cells of values) {
    row ??= appendRow();
    cells.forEach((text, index) => {
      if (columns[index]) getCell(row, columns[index]).value = text;
    });
    row = row.nextElementSibling;
  }
  if (ignored.length) showToast(`The grid has no column for: ${ignored.join(", ")}. Those cells were not pasted.`);
}

gridBody.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text/plain");
  // Several lines pasted into the choices are one field's choices, not several fields.
  const isOneCell = !text.includes("\t") && (event.target.name === "choices" || !text.trim().includes("\n"));
  if (isOneCell || !event.target.matches("textarea")) return;
  event.preventDefault();
  pasteRows(event.target, parseClipboard(text));
});

gridBody.addEventListener("keydown", (event) => {
  const cell = event.target;
  const direction = { ArrowUp: -1, ArrowDown: 1, Enter: 1 }[event.key];
  if (!direction || event.shiftKey || event.isComposing || !cell.matches("textarea")) return;
  event.preventDefault();
  const row = cell.closest("tr");
  if (event.altKey) {
    moveRow(row, direction);
    cell.focus();
    return;
  }
  const adjacent = direction < 0 ? row.previousElementSibling : row.nextElementSibling;
  const target = adjacent ?? (event.key === "Enter" ? appendRow() : row);
  getCell(target, cell.name).select();
});

gridBody.addEventListener("click", ({ target }) => {
  const row = target.closest("tr");
  if (target.dataset.move) moveRow(row, Number(target.dataset.move));
  if ("delete" in target.dataset) {
    getCell(row.nextElementSibling ?? row.previousElementSibling ?? appendRow(), "name").focus();
    row.remove();
  }
});

document.getElementById("add-row").addEventListener("click", () => getCell(appendRow(), "name").focus());
