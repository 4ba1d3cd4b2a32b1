// The first view: the leading themes' curves, their course over time, and the list of themes.

const HEATMAP_ROWS = 25;

function findingsView(analysis) {
  const { sets, significant, noun } = analysis;
  const leaders = significant.length
    ? [...analysis.themes.keys()]
    : analysis.all.filter((row) => analysis.hasResult(row));
  if (!leaders.length) return [];
  const kind = sets && significant.length ? "themes" : `${noun}s`;
  const cards = leaders.slice(0, report.plots).map((row) => card(analysis, row));
  return [
    cards.length > 0 && [
      el("h2", null, significant.length ? `Leading ${kind}` : `Best-ranked ${kind}, none significant`),
      el(
        "p",
        { class: "muted" },
        kind === "themes" && "Each theme is shown by its most significant set. ",
        curveCaption(analysis),
      ),
      el("div", { class: "cards" }, cards),
    ],
    significant.length > 0 && [
      overTime(analysis, leaders.slice(0, HEATMAP_ROWS), kind),
      el("h2", null, sets ? "All themes" : "Significant genes"),
      el("p", { class: "muted" }, directionKey(analysis)),
      rowTable(analysis, sets ? "themes" : "genes", leaders, {
        limit: 20,
        noun: sets ? "theme" : noun,
        extra: sets ? [themeSizeColumn(analysis)] : [],
      }),
      isPrinting() && leaders.length < significant.length && everySignificantSet(analysis),
    ],
  ];
}

function curveCaption({ sets, unit, course }) {
  return [
    `Points are means${course.binned ? " of neighbouring samples" : ""}, with standard errors. Lines are the formula's least squares fit.`,
    sets && ` A set's level is the mean of its genes, each about its own average.`,
    unit === "gene SDs" && " A gene SD is a gene's standard deviation over all samples.",
  ];
}

function directionKey({ directions, rhythm, noun, comparisons, rows }) {
  if (rhythm) {
    const apart = rows.directions.includes(0) ? ` “Out of step” sets ${directions.get(0).phrase}.` : "";
    const change = rhythm.compares ? ` “Weaker” ${noun}s ${directions.get(-1).phrase}.` : "";
    return `A rhythm's amplitude is half its swing, and its peak is the time in the cycle at which it is highest. A faint rhythm's peak means little.${change}${apart}`;
  }
  const furthest = comparisons.length > 1 ? " A direction is that of the largest effect." : "";
  const both = rows.directions.includes(0) ? " “Both ways” means that a set's genes move apart." : "";
  return `“Up” ${noun}s ${directions.get(1).phrase}, and “down” ${noun}s ${directions.get(-1).phrase}.${furthest}${both}`;
}

const themeLink = (analysis, leader, text) =>
  el("span", { class: "whole" }, link({ view: "table", theme: analysis.rows.names[leader] }, text));

function themeSizeColumn(analysis) {
  const key = (row) => analysis.themes.get(row).length;
  return { heading: "Sets", key, cell: (row) => themeLink(analysis, row, whole(key(row))), style: "number" };
}

function card(analysis, row) {
  const size = analysis.themes.get(row)?.length;
  const parts = [
    directionMark(analysis, row),
    el("span", { class: "whole" }, `adj. p ${pValue(analysis.value("padj", row))}`),
    size > 1 && themeLink(analysis, row, counted(size, "set")),
  ];
  return el(
    "article",
    { class: "card" },
    el("h3", null, rowLink(analysis, row)),
    el("p", { class: "muted" }, joined(parts.filter(Boolean), " · ")),
    analysis.sets && el("p", null, leadingGenes(analysis, row, 4)),
    figure({
      name: analysis.rows.labels[row],
      draw: curveChart(analysis, analysis.rowProfile(row), levelLabel(analysis), 180),
    }),
  );
}

const levelLabel = ({ sets, unit }) => `${sets ? "Level" : "Expression"} (${unit})`;

function overTime(analysis, leaders, kind) {
  const cycles = analysis.rhythm && !analysis.rhythm.compares; // no group is compared, and no time comes first
  const columns = (cycles ? cellColumns : differenceColumns)(analysis);
  if (columns.length < 2 || leaders.length < 2) return null;
  const rows = d3
    .sort(leaders, (row) => -analysis.rows.directions[row])
    .map((row) => ({
      label: analysis.rows.labels[row],
      href: rowLink(analysis, row).getAttribute("href"),
      means: analysis.rowProfile(row).means,
    }));
  return [
    el("h2", null, cycles ? "Around the cycle" : "Where the differences lie"),
    figure({
      name: `Differences in the leading ${kind}`,
      caption: `${cycles ? "Observed means, about each row's average," : "Differences of observed means"} in the first ${rows.length} ${kind}. Red is higher, and blue lower.`,
      draw: heatChart(analysis, rows, columns, analysis.unit),
    }),
  ];
}

function everySignificantSet(analysis) {
  const columns = rowColumns(analysis).filter((each) => each && !["Curve", "Leading genes"].includes(each.heading));
  const { cell } = columns[0];
  columns[0].cell = (row) => el("div", { class: analysis.themes.has(row) ? "leader" : "member" }, cell(row));
  return [
    el("h2", null, "All significant sets, by theme"),
    table({ id: "significant", noun: "set", items: [...analysis.themes.values()].flat(), columns }),
  ];
}
