// A click on a heading sorts the cases by that column, and another turns the order round.

const table = document.getElementById("cases"), headings = [...(table?.tHead.rows[0].cells ?? [])];
const byUrgency = [...(table?.tBodies[0].rows ?? [])];
const inWords = new Intl.Collator(undefined, { numeric: true }).compare;

function sortBy(heading) {
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  const entries = byUrgency.map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: cell.dataset.value ? Number(cell.dataset.value) : cell.textContent.trim() };
  });
  const order = (first, second) => (typeof first === "number" ? first - second : inWords(first, second));
  // Empty cells go last either way.
  entries.sort(({ key: first }, { key: second }) =>
    first === "" || second === "" ? (first === "") - (second === "") : direction * order(first, second));
  // Moving rows one by one within a long table is slow.
  table.tBodies[0].replaceChildren();
  for (const { row } of entries) table.tBodies[0].append(row);
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
}

for (const heading of headings) heading.querySelector("button")?.addEventListener("click", () => sortBy(heading));
