// Builds elements, words and files. Users' text only ever becomes a text node or an attribute's value.

const byId = (id) => document.getElementById(id);

/** An element. An option such as `onclick` is a handler, and any other an attribute. Empty children are left out. */
function el(tag, options, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(options ?? {})) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  fill(element, children);
  return element;
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) element.append(child);
}

const joined = (items, between = ", ") => items.map((item, place) => (place ? [between, item] : item));
const notice = (...children) => el("p", { class: "notice" }, children);
const button = (text, onclick) => el("button", { type: "button", class: "button", onclick }, text);

const saveButton = (format, name, onclick) =>
  el("button", { type: "button", class: "save", onclick, title: `Save “${name}” as ${format}` }, `Save ${format}`);

/** `options` are pairs of value and text. */
function menu(label, options, chosen, onchange) {
  const select = el(
    "select",
    { name: label.toLowerCase(), "aria-label": label, onchange: () => onchange(select.value) },
    options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)),
  );
  return el("label", null, el("span", { class: "muted" }, `${label} `), select);
}

/** Pairs of term and description. A pair that is false is left out. */
function facts(...pairs) {
  return el(
    "dl",
    { class: "facts" },
    pairs.filter(Boolean).map(([term, text]) => [el("dt", null, term), el("dd", null, text)]),
  );
}

const whole = d3.format(",");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);

function number(value, digits = 3, sign = "") {
  if (value == null || Number.isNaN(value)) return "–";
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "−∞";
  const tiny = value !== 0 && Math.abs(value) < 0.001;
  return d3.format(tiny ? `${sign}.${digits - 1}e` : `${sign},.${digits}r`)(value);
}

const pValue = (value) => number(value, 2);
const signed = (value, digits = 3) => number(value, digits, "+");

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  el("a", { href, download: name.replace(/[^\p{L}\p{N}.]+/gu, "-").slice(-100) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** As `to_tsv` does, this puts an apostrophe before text that a spreadsheet would run. */
function downloadTable(name, lines) {
  const safe = (cell) =>
    typeof cell === "string" ? cell.replace(/^(\s*[=+\-@])/, "'$1") : Number.isNaN(cell) ? "" : cell;
  download(`${name}.tsv`, "text/tab-separated-values", `${d3.tsvFormatRows(lines.map((line) => line.map(safe)))}\n`);
}
