// Sorts, filters and pages `rows`. Only one page is in the document, and only as text.
const PAGE = 25;
const byId = (id) => document.getElementById(id);
const themeColumn = columns.findIndex((column) => column.name === "theme");
const texts = rows.map((row) => row.filter((cell) => typeof cell === "string").join(" ").toLowerCase());
const collator = new Intl.Collator(undefined, { numeric: true });
const order = rows.map((_, number) => number);
let page = 0;
let theme = null;

function format(cell) {
  if (typeof cell !== "number" || Number.isInteger(cell)) return cell ?? "";
  return Math.abs(cell) < 0.001 ? cell.toExponential(2) : Number(cell.toPrecision(3));
}

function show(wanted = 0) {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const shown = order.filter(
    (number) => (theme === null || rows[number][themeColumn] === theme) && words.every((word) => texts[number].includes(word)),
  );
  page = wanted;
  const body = byId("sets").tBodies[0];
  body.replaceChildren();
  for (const number of shown.slice(page * PAGE, (page + 1) * PAGE)) {
    const line = body.insertRow();
    columns.forEach((column, place) => {
      Object.assign(line.insertCell(), { textContent: format(rows[number][place]), className: column.numeric ? "number" : "" });
    });
  }
  const end = Math.min((page + 1) * PAGE, shown.length);
  const where = theme === null ? "" : ` in theme ${theme}`;
  byId("count").textContent = shown.length ? `${page * PAGE + 1} to ${end} of ${shown.length}${where}` : "No set matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = end === shown.length;
  byId("every").hidden = theme === null;
}

function sortBy(place, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  order.sort((first, second) => {
    const [a, b] = [rows[first][place], rows[second][place]];
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (columns[place].numeric ? a - b : collator.compare(a, b));
  });
  show();
}

function chooseTheme(number) {
  theme = number;
  show();
  byId("all").scrollIntoView();
}

columns.forEach((column, place) => {
  const heading = byId("sets").tHead.rows[0].appendChild(document.createElement("th"));
  heading.className = column.numeric ? "number" : "";
  heading.appendChild(document.createElement("button")).textContent = column.name;
  heading.onclick = () => sortBy(place, heading);
});
for (const button of document.querySelectorAll("[data-theme]")) button.onclick = () => chooseTheme(Number(button.dataset.theme));
byId("every").onclick = () => chooseTheme(null);
byId("search").oninput = () => show();
byId("previous").onclick = () => show(page - 1);
byId("next").onclick = () => show(page + 1);
show();
