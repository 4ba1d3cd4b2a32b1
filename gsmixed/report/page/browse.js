// The table of all rows, with its search and filters, and the list of what was not tested.

const NAMED_GENES = 12;

function tableView(analysis) {
  const results = el("div");
  const filter = (name) => (value) => {
    remember({ [name]: value }, true);
    fill(results, tableResults(analysis));
  };
  const { show = "", direction = "" } = route();
  const directions = [...analysis.directions]
    .filter(([code]) => code || analysis.rows.directions.includes(0))
    .map(([, { word }]) => [word, word]);
  const significance = [
    ["", "all"],
    ["significant", `significant (adjusted p ≤ ${analysis.alpha})`],
    ["other", "not significant"],
  ];
  fill(results, tableResults(analysis));
  return [
    el("h2", null, `All ${analysis.noun}s`),
    el("p", { class: "muted" }, directionKey(analysis)),
    el(
      "div",
      { class: "controls" },
      menu("Show", significance, show, filter("show")),
      menu(directionName(analysis), [["", "any"], ...directions], direction, filter("direction")),
    ),
    results,
  ];
}

function tableResults(analysis) {
  const { rows, noun } = analysis;
  const { q, show, direction, theme } = route();
  const [found, leader] = [find(analysis, q), rows.names.indexOf(theme)];
  const items = found.rows.filter(
    (row) =>
      (!show || analysis.isSignificant(row) === (show === "significant")) &&
      (!direction || (analysis.hasResult(row) && analysis.direction(row).word === direction)) &&
      (leader < 0 || rows.leaders[row] === leader),
  );
  const hidden = q ? found.rows.length - items.length : 0;
  const genes = (list) => joined(list.slice(0, NAMED_GENES).map((gene) => geneLink(analysis, gene)));
  const nothing = !items.length && !hidden && !found.skipped.length && !found.genes.length;
  return [
    leader >= 0 &&
      notice("In the theme of ", rowLink(analysis, leader), ". ", link({ ...route(), theme: null }, "Show all themes")),
    found.genes.length > 0 &&
      notice(found.genes.length > 1 ? "Genes " : "Gene ", genes(found.genes), geneNote(analysis, found)),
    found.scattered && notice(`No name has the phrase “${q}”. These have each of its words, apart.`),
    found.similar.length > 0 &&
      items.length < NAMED_GENES &&
      notice("Genes that start like this: ", genes(found.similar), found.similar.length > NAMED_GENES && ", …"),
    hidden > 0 &&
      notice(
        `The filters hide ${counted(hidden, `matching ${noun}`)}. `,
        link({ view: "table", q }, "Clear the filters"),
      ),
    found.skipped.length > 0 && skippedNotice(analysis, found.skipped, q),
    nothing &&
      notice(
        q ? `No ${analysis.sets ? "set or " : ""}measured gene matches “${q}”.` : `No ${noun} passes these filters.`,
      ),
    items.length > 0 && rowTable(analysis, `${noun}s`, items),
  ];
}

function geneNote(analysis, { genes }) {
  if (!analysis.sets) return ".";
  const count = new Set(genes.flatMap((gene) => analysis.setsOf(gene))).size;
  return count ? `: in ${counted(count, "tested set")}.` : ": measured, but in no tested set.";
}

function skippedNotice({ sets: { skipped } }, matches, q) {
  const [first] = matches;
  const example = `“${skipped.labels[first]}”, which has ${skipped.reason[first]}`;
  const text =
    matches.length > 1 ? `${counted(matches.length, "skipped set")} match, such as` : "A skipped set matches:";
  return notice(`${text} ${example}. `, link({ view: "untested", q }, "See the skipped sets"));
}

const failedRows = (analysis) => analysis.all.filter((row) => !analysis.hasResult(row));

function untestedView(analysis) {
  const { q } = route();
  const [failed, skipped] = [failedRows(analysis), analysis.sets?.skipped];
  const skippedRows = q ? find(analysis, q).skipped : d3.range(skipped?.names.length ?? 0);
  const reason = (key) => ({ heading: "Reason", key, cell: key });
  const failedColumns = [
    { heading: capital(analysis.noun), cell: (row) => rowLink(analysis, row) },
    reason((row) => analysis.value("status", row)),
  ];
  const name = (row) => [
    skipped.labels[row],
    skipped.labels[row] !== skipped.names[row] && el("small", null, skipped.names[row]),
  ];
  const skippedColumns = [
    { heading: "Set", key: (row) => skipped.labels[row], cell: name },
    numberColumn("Genes listed", (row) => skipped.listed[row], whole),
    numberColumn("Measured", (row) => skipped.size[row], whole),
    reason((row) => skipped.reason[row]),
  ];
  const tsv = (rows) => [
    ["set", "listed", "size", "reason"],
    ...rows.map((row) => [skipped.names, skipped.listed, skipped.size, skipped.reason].map((values) => values[row])),
  ];
  return [
    el("h2", null, "Not tested"),
    !failed.length && !skipped?.names.length && el("p", null, `Every ${analysis.noun} was tested.`),
    failed.length > 0 && [
      el("h3", null, "No result"),
      table({ id: "failed", noun: analysis.noun, items: failed, columns: failedColumns }),
    ],
    skippedRows.length > 0 && [
      el("h3", null, "Skipped sets", q && ` matching “${q}”`),
      el(
        "p",
        { class: "muted" },
        "If few of the listed genes were measured, check that the sets and the study use the same kind of id.",
      ),
      table({ id: "skipped", noun: "set", items: skippedRows, columns: skippedColumns, tsv }),
    ],
  ];
}
