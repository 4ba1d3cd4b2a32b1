// The views of one set and of one gene.

const HEATMAP_GENES = 30;

function missingView(analysis, kind, name) {
  const where = analysis.name ? ` in ${analysis.name}` : "";
  return [
    el("h2", null, name ?? ""),
    notice(`There is no ${kind} of this name${where}. `, link({ view: "table", q: name }, "Search for it")),
  ];
}

function effectText(analysis, effect, peak, unit) {
  return [
    analysis.comparisons.length > 1 ? "Largest effect" : "Effect",
    `${signed(effect)} ${unit} (${analysis.comparisons[peak]})`,
  ];
}

function waveFacts(waves, unit) {
  const text = ({ amplitude, peak }) =>
    `Amplitude ${WAVE_FORMATS.amplitude(amplitude)} ${unit}, peak at ${WAVE_FORMATS.peak(peak)}`;
  return waves.map((wave) => [wave.group ? `In ${wave.group}` : "Wave", text(wave)]);
}

/** The test of a set or gene, as pairs for `facts`. */
function testFacts(analysis, row) {
  const value = (name) => analysis.value(name, row);
  if (!analysis.hasResult(row)) return [["No result", `${capital(value("status"))}.`]];
  const verdict = analysis.isSignificant(row) ? "Significant" : "Not significant";
  const { rows, estimateUnit, comparisons, rhythm } = analysis;
  const meaning = analysis.direction(row).phrase;
  return [
    value("status") !== "ok" && ["Caution", `${capital(value("status"))}.`],
    ["Result", [el("b", null, verdict), `: adjusted p = ${pValue(value("padj"))}, p = ${pValue(value("pvalue"))}`]],
    [
      directionName(analysis),
      [directionMark(analysis, row), el("span", { class: "muted" }, ` (${analysis.noun}s that ${meaning})`)],
    ],
    estimateUnit && [
      "Estimate",
      `${signed(value("estimate"))} ${estimateUnit}, standard error ${number(value("se"), 2)}`,
    ],
    ...(rhythm ? waveFacts(analysis.waves("rows", row), analysis.unit) : []),
    !rhythm &&
      (!estimateUnit || comparisons.length > 1) &&
      effectText(analysis, rows.effects[row], rows.peaks[row], analysis.unit),
  ];
}

/** The same set or gene in the other cell types. */
function otherTypes(analysis, name) {
  const links = analyses.flatMap((other) => {
    const row = other === analysis ? -1 : other.rows.names.indexOf(name);
    if (row < 0) return [];
    const padj = `, adjusted p ${pValue(other.value("padj", row))}`;
    return el(
      "p",
      null,
      link({ view: route().view, name, type: other.name }, other.name),
      ": ",
      directionMark(other, row),
      padj,
    );
  });
  return links.length > 0 && ["Other types", links];
}

function profileFigures(analysis, profile, name, label, caption) {
  const lines = analysis.samples.subject ? " A line joins one subject's samples." : "";
  return el(
    "div",
    { class: "grid" },
    figure({ name, title: "Curves", caption, draw: curveChart(analysis, profile, label) }),
    profile.values &&
      figure({
        name: `${name}, by sample`,
        title: "Samples",
        caption: `Each point is a sample; point at it for its name.${lines} Check that the pattern does not rest on one or two of them.`,
        draw: sampleChart(analysis, profile, label),
      }),
  );
}

function setView(analysis) {
  const { rows } = analysis;
  const { name } = route();
  const row = analysis.sets ? rows.names.indexOf(name) : -1;
  if (row < 0) return missingView(analysis, "tested set", name);
  const [label, leader, description] = [rows.labels[row], rows.leaders[row], analysis.value("description", row)];
  const [members, shared] = [analysis.members(row), analysis.overlapping(row)];
  const drivers = members.filter(({ driver }) => driver);
  const themeSize = analysis.themes.get(leader)?.length;
  return [
    el("h2", null, label),
    el("p", { class: "muted" }, [name, description].filter((text) => text && text !== label).join(" · ")),
    facts(
      ...testFacts(analysis, row),
      ["Leading genes", leadingGenes(analysis, row, 8)],
      drivers.length > 0 && ["Drivers", joined(drivers.map(({ gene }) => geneLink(analysis, gene)))],
      themeSize > 1 && [
        "Theme",
        [
          leader === row ? "It leads a theme of " : "One of ",
          themeLink(analysis, leader, counted(themeSize, "set")),
          leader !== row && [" led by ", rowLink(analysis, leader)],
        ],
      ],
      otherTypes(analysis, name),
    ),
    profileFigures(analysis, analysis.rowProfile(row), label, levelLabel(analysis), curveCaption(analysis)),
    geneHeatmap(analysis, members, label),
    el("h3", null, "All its genes"),
    memberTable(analysis, row, members),
    el("h3", null, "Overlapping sets"),
    shared.size
      ? rowTable(analysis, "overlapping", [...shared.keys()], {
          limit: 10,
          excerpt: true,
          extra: [numberColumn("Shared genes", (other) => shared.get(other), whole)],
        })
      : el("p", null, "No other tested set has any of its genes."),
  ];
}

function geneHeatmap(analysis, members, label) {
  const rows = members
    .slice(0, HEATMAP_GENES)
    .map(({ gene }) => ({
      label: analysis.geneLabel(gene),
      href: geneLink(analysis, gene).getAttribute("href"),
      means: analysis.geneProfile(gene).means,
    }));
  return figure({
    name: `${label}, by gene`,
    title: rows.length < members.length ? `The first ${rows.length} genes` : "Genes",
    caption:
      "Each gene's means, about its own average. Look for whether many genes share the pattern, or a few carry it. Grey is missing.",
    draw: heatChart(analysis, rows, cellColumns(analysis), analysis.geneUnit),
  });
}

function memberTable(analysis, row, members) {
  const { ids } = analysis.genes;
  const { influential } = analysis.sets;
  const own = ({ effect }) => effect;
  const name = ({ gene, sign }) => [
    geneLink(analysis, gene),
    ids[gene] !== analysis.geneLabel(gene) && el("small", null, ids[gene]),
    sign < 0 && el("small", null, "has a negative weight, so counts in reverse"),
  ];
  const marks = influential ? ["driver", "influential"] : [];
  const waves = ({ gene }) => analysis.waves("genes", gene);
  const columns = [
    { heading: "Gene", cell: name, key: ({ gene }) => analysis.geneLabel(gene) },
    curveColumn(analysis, ({ gene }) => analysis.geneProfile(gene)),
    {
      ...numberColumn("Effect", own, (effect) => (Number.isNaN(effect) ? "–" : d3.format("+.2f")(effect))),
      note: analysis.geneUnit,
    },
    analysis.rhythm?.groups.length > 1 && waveColumn(analysis, "amplitude", waves),
    waveColumn(analysis, "peak", waves),
    ...marks.map((mark) => {
      const cell = (member) => (member[mark] ? "yes" : "");
      return { heading: capital(mark), cell, key: cell };
    }),
  ];
  const lines = [
    ["gene", ({ gene }) => ids[gene]],
    ["label", ({ gene }) => analysis.geneLabel(gene)],
    ["effect", ({ effect }) => +effect.toFixed(3)],
    ...waveLines(analysis, waves),
    ...marks.map((mark) => [mark, (member) => member[mark]]),
  ];
  const tsv = (items) => [lines.map(([name]) => name), ...items.map((item) => lines.map(([, cell]) => cell(item)))];
  return [
    el(
      "p",
      { class: "muted" },
      `The effect is the gene's own: ${analysis.comparisons[analysis.rows.peaks[row]]}.`,
      influential && [
        " A driver is significant on its own, within the set, and moves over twice as far as the set's average gene.",
        " An influential gene moves further than the set as a whole, by the model's prediction, which also orders them.",
      ],
    ),
    el("div", { class: "prose" }, table({ id: "members", noun: "gene", items: members, columns, limit: 500, tsv })),
  ];
}

function geneView(analysis) {
  const { genes, sets } = analysis;
  const { name } = route();
  const gene = genes.ids.indexOf(name);
  if (gene < 0) return missingView(analysis, "measured gene", name);
  const [label, row] = [analysis.geneLabel(gene), sets ? -1 : analysis.rows.places.indexOf(gene)];
  const own = sets ? analysis.setsOf(gene) : [];
  const found = own.filter((each) => analysis.isSignificant(each));
  const [profile, effects] = [analysis.geneProfile(gene), analysis.geneEffects(gene)];
  const peak = d3.maxIndex(effects, Math.abs);
  const caption = analysis.fittedCurve(profile).length
    ? curveCaption({ course: analysis.course })
    : "Lines join the observed means.";
  return [
    el("h2", { class: "gene" }, label),
    name !== label && el("p", { class: "muted" }, name),
    row >= 0
      ? facts(...testFacts(analysis, row), otherTypes(analysis, name))
      : facts(
          ...(analysis.rhythm
            ? waveFacts(analysis.waves("genes", gene), analysis.geneUnit)
            : [peak >= 0 && effectText(analysis, effects[peak], peak, analysis.geneUnit)]),
          sets && [
            "Sets",
            own.length
              ? `In ${counted(own.length, "tested set")}; significant: ${whole(found.length)}`
              : "In no tested set",
          ],
        ),
    profileFigures(analysis, profile, label, `Expression (${analysis.geneUnit})`, caption),
    own.length > 0 && [el("h3", null, "Its sets"), rowTable(analysis, "sets", own, { limit: 20 })],
  ];
}
