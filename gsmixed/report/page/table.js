// Tables that sort and grow, and the columns that tables of sets and genes share.

const LONGEST_ID = 20; // a longer name only repeats its label
const collator = new Intl.Collator(undefined, { numeric: true });

function sorted(items, key, descending) {
  const sign = descending ? -1 : 1;
  const keyed = items.map((item) => [key(item), item]);
  keyed.sort(([a], [b]) => {
    if (typeof a === "string") return sign * collator.compare(a, b);
    return Number.isNaN(a) || Number.isNaN(b) ? Number.isNaN(a) - Number.isNaN(b) : sign * (a > b ? 1 : a < b ? -1 : 0);
  });
  return keyed.map(([, item]) => item);
}

/**
 * A column has a `heading`, perhaps a `note` under it, a `cell(item)` and, if it sorts, a `key(item)`. The order and the number of rows shown
 * are kept in the address, under the table's `id`. In print, every row is shown unless the table is an `excerpt`.
 */
function table({ id, noun, items, columns, limit = 50, excerpt = false, tsv }) {
  const shown = columns.filter(Boolean);
  const [sortKey, limitKey] = [`${id}-sort`, `${id}-rows`];
  const [body, status] = [el("tbody"), el("span", { class: "muted", role: "status" })];
  const change = (changes) => {
    remember(changes);
    show();
  };
  const headings = shown.map(({ heading, note, key, style }) => {
    const onclick = () => change({ [sortKey]: route()[sortKey] === heading ? `-${heading}` : heading });
    return el(
      "th",
      { scope: "col", class: style },
      key && !isPrinting() ? el("button", { type: "button", onclick }, heading) : heading,
      note && el("small", null, note),
    );
  });
  const more = button("Show more", () => {
    const before = body.rows.length;
    change({ [limitKey]: before + Math.max(200, before) });
    body.rows[before].querySelector("a")?.focus({ preventScroll: true });
  });
  let ordered = items;

  function show() {
    const { [sortKey]: order = "", [limitKey]: wanted } = route();
    const [descending, column] = [
      order.startsWith("-"),
      shown.find(({ heading }) => heading === order.replace(/^-/, "")),
    ];
    ordered = column?.key ? sorted(items, column.key, descending) : items;
    headings.forEach(
      (heading, place) => (heading.ariaSort = shown[place] !== column ? null : descending ? "descending" : "ascending"),
    );
    const visible = ordered.slice(0, isPrinting() && !excerpt ? Infinity : Number(wanted) || limit);
    fill(
      body,
      visible.map((item) =>
        el(
          "tr",
          null,
          shown.map(({ cell, style }) => el("td", { class: style }, cell(item))),
        ),
      ),
    );
    status.textContent = `${visible.length < items.length ? `${whole(visible.length)} of ` : ""}${counted(items.length, noun)}`;
    more.hidden = visible.length === items.length;
  }

  show();
  const save = tsv && saveButton("TSV", id, () => downloadTable(id, tsv(ordered)));
  return [
    el("div", { class: "count" }, status, save),
    el("div", { class: "scrolls" }, el("table", { id }, el("thead", null, el("tr", null, headings)), body)),
    el("div", { class: "controls" }, more),
  ];
}

const numberColumn = (heading, key, format, optional) => ({
  heading,
  key,
  cell: (item) => format(key(item)),
  style: optional ? "number optional" : "number",
});

const decimals = (places) => (value) => (Number.isNaN(value) ? "–" : value.toFixed(places));
const WAVE_FORMATS = { amplitude: decimals(2), peak: (value) => decimals(value < 1 ? 2 : 1)(value) };

/** The "amplitude" or "peak" in each group, if a rhythm was tested. It sorts by the first group's. */
function waveColumn({ rhythm }, field, waves) {
  return (
    rhythm && {
      heading: capital(field),
      note: rhythm.groups.join(" / "),
      key: (item) => waves(item)[0][field],
      cell: (item) =>
        waves(item)
          .map((wave) => WAVE_FORMATS[field](wave[field]))
          .join(" / "),
      style: "number",
    }
  );
}

/** The same, as pairs of name and cell for a saved table. */
const waveLines = ({ rhythm }, waves) =>
  (rhythm?.groups ?? []).flatMap((group, code) =>
    Object.keys(WAVE_FORMATS).map((field) => [
      group ? `${field} in ${group}` : field,
      (item) => +waves(item)[code][field].toPrecision(5),
    ]),
  );

/** It is in colour only for a significant row. */
function directionMark(analysis, row) {
  if (!analysis.hasResult(row)) return "–";
  const { mark, word } = analysis.direction(row);
  const style = analysis.isSignificant(row) ? word : "muted";
  return el("span", { class: `whole ${style}` }, el("span", { "aria-hidden": "true" }, `${mark} `), word);
}

const leadingGenes = (analysis, row, count) =>
  joined(
    analysis
      .members(row)
      .slice(0, count)
      .map(({ gene }) => geneLink(analysis, gene)),
  );

const effectName = ({ estimateUnit, comparisons, rhythm }) =>
  rhythm?.effectName ?? (estimateUnit ? "Estimate" : comparisons.length > 1 ? "Largest effect" : "Effect");
const directionName = ({ rhythm }) => (rhythm ? "Rhythm" : "Direction");
const effectUnit = ({ estimateUnit, unit }) => estimateUnit ?? unit;

function curveColumn(analysis, profile, style) {
  const key = groupLegend(analysis.course).map(({ text, colour }) =>
    el("span", { class: "key", style: `--key: ${colour}` }, shortened(text, 80)),
  );
  return { heading: "Curve", note: joined(key, " "), cell: (item) => sparkline(analysis, profile(item)), style };
}

/** `extra` columns follow the name. */
function rowColumns(analysis, ...extra) {
  const { rows, sets } = analysis;
  const value = (name) => (row) => analysis.value(name, row);
  const name = (row) => [
    rowLink(analysis, row),
    rows.names[row] !== rows.labels[row] &&
      rows.names[row].length <= LONGEST_ID &&
      el("small", { class: "optional" }, rows.names[row]),
    analysis.value("status", row) !== "ok" && el("small", null, analysis.value("status", row)),
  ];
  return [
    { heading: capital(analysis.noun), cell: name, key: (row) => rows.labels[row] },
    ...extra,
    sets && numberColumn("Genes", value("size"), whole, true),
    curveColumn(analysis, (row) => analysis.rowProfile(row), "optional"),
    {
      heading: directionName(analysis),
      cell: (row) => directionMark(analysis, row),
      key: (row) => rows.directions[row],
    },
    waveColumn(analysis, "peak", (row) => analysis.waves("rows", row)),
    { ...numberColumn(effectName(analysis), (row) => analysis.effect(row), signed, true), note: effectUnit(analysis) },
    numberColumn("p", value("pvalue"), pValue, true),
    numberColumn("Adjusted p", value("padj"), pValue),
    sets && { heading: "Leading genes", cell: (row) => leadingGenes(analysis, row, 3), style: "optional" },
  ];
}

/** The result's own table for these rows, and what the page adds to it. */
function rowLines(analysis, items) {
  const { rows, table, sets } = analysis;
  const added = [
    ["label", (row) => rows.labels[row]],
    [directionName(analysis).toLowerCase(), (row) => (analysis.hasResult(row) ? analysis.direction(row).word : "")],
    ...waveLines(analysis, (row) => analysis.waves("rows", row)),
    ...(sets ? [["theme", (row) => rows.names[rows.leaders[row]] ?? ""]] : []),
  ].filter(([name]) => !analysis.columns.has(name));
  const columns = [
    ...(analysis.name ? [["type", () => analysis.name]] : []),
    [analysis.noun, (row) => rows.names[row]],
    ...table.map(({ name, values }) => [name, (row) => values[row]]),
    ...added,
  ];
  return [columns.map(([name]) => name), ...items.map((row) => columns.map(([, cell]) => cell(row)))];
}

function rowTable(analysis, id, items, { extra = [], ...options } = {}) {
  return table({
    id,
    noun: analysis.noun,
    items,
    columns: rowColumns(analysis, ...extra),
    tsv: (rows) => rowLines(analysis, rows),
    ...options,
  });
}
