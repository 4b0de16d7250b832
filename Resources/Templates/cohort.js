// A click on a heading sorts the cases by that column, and another turns the order round.
// The address keeps the order, and the links hand it to the reports, for the way back.

const table = document.getElementById("cases"), headings = [...(table?.tHead.rows[0].cells ?? [])];
const byUrgency = [...(table?.tBodies[0].rows ?? [])];
const inWords = new Intl.Collator(undefined, { numeric: true }).compare;

const view = new URLSearchParams(location.search), named = [...document.querySelectorAll("[data-case]")];

function sortBy(heading, direction) {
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

function addressReports() {
  for (const row of named)
    for (const link of row.querySelectorAll("a")) {
      const [path] = link.getAttribute("href").split("#"), depth = path.split("/").length - 1;
      link.href = `${path}#${new URLSearchParams({ ...row.dataset, depth, sort: view.get("sort") ?? "" })}`;
    }
  const first = document.getElementById("first");
  if (first) first.href = document.querySelector("#waiting .case a").href;
}

// The order is a column's number from 1, which is negative if it falls.
headings.forEach((heading, column) =>
  heading.querySelector("button")?.addEventListener("click", () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    sortBy(heading, direction);
    view.set("sort", direction * (column + 1));
    view.delete("case");
    history.replaceState(null, "", `?${view}`);
    addressReports();
  }));

const sorted = headings[Math.abs(view.get("sort")) - 1];
if (sorted) sortBy(sorted, Math.sign(view.get("sort")));
addressReports();
const visited = named.find((row) => row.dataset.case === view.get("case"));
visited?.classList.add("current");
visited?.scrollIntoView({ block: "center" });
for (const fold of folds) document.querySelector(`a[href="#${fold.id}"]`).onclick = () => void (fold.open = true);
