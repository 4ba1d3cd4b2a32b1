// The view that checks the samples and the p-values.

const FLAG = "#b2182b";
const NAMED_SAMPLES = 12;

function checksView(analysis) {
  return [
    el("h2", null, "Checks"),
    el(
      "div",
      { class: "grid" },
      componentsFigure(analysis),
      weightsFigure(analysis),
      pValuesFigure(analysis),
      volcanoFigure(analysis),
    ),
    el("h3", null, "Samples, the noisiest first"),
    sampleTable(analysis),
  ];
}

const noisiestFirst = ({ names, quality }) => sorted(d3.range(names.length), (sample) => quality.weight[sample]);

function share(items, value) {
  const scale = d3.scaleLinear(d3.extent(items, value), [0, 1]);
  return (item) => scale(value(item));
}

/** Rings the outliers, and names the worst on whichever side the name covers no other. */
function outlierMarks(samples, x, y, width) {
  const every = d3.range(samples.names.length);
  const outliers = noisiestFirst(samples).filter((sample) => samples.quality.outlier[sample]);
  const [across, up, room] = [share(every, x), share(every, y), width - 80];
  const boxAt = (sample, from, to) => ({
    from: across(sample) * room + from,
    to: across(sample) * room + to,
    top: up(sample) * 200,
  });
  const taken = outliers.map((sample) => boxAt(sample, -6, 6));
  const isFree = ({ from, to, top }) =>
    from > 0 &&
    to < room + 20 &&
    !taken.some((other) => Math.abs(other.top - top) < 11 && other.from < to && from < other.to);
  const names = outliers.slice(0, NAMED_SAMPLES).map((sample) => {
    const text = shortened(samples.names[sample], 0.35 * width);
    const sides = [boxAt(sample, 8, 8 + textWidth(text)), boxAt(sample, -8 - textWidth(text), -8)];
    const side = sides.findIndex(isFree);
    if (side < 0) return null;
    taken.push(sides[side]);
    return Plot.text([sample], {
      x,
      y,
      text: () => text,
      dx: side ? -9 : 9,
      textAnchor: side ? "end" : "start",
      fill: INK,
      stroke: "white",
    });
  });
  return [Plot.dot(outliers, { x, y, r: 6.5, stroke: FLAG, strokeWidth: 1.2 }), names];
}

function componentsFigure({ samples }) {
  const { columns, components, shares, names } = samples;
  const column = () => columns.find(({ name }) => name === route().colour) ?? columns[0];
  const pairs = d3.range(0, components.length - 1, 2).map((first) => [`${first + 1}`, `${first + 1} and ${first + 2}`]);
  const choose = (name) => (value) => {
    remember({ [name]: value });
    element.draw();
  };
  const draw = (width) => {
    const first = pairs.some(([value]) => value === route().pc) ? route().pc - 1 : 0;
    const [x, y] = [first, first + 1].map((pc) => (sample) => components[pc]?.[sample] ?? 0);
    const label = (pc) => `PC${pc + 1} (${d3.format(".0%")(shares[pc] ?? 0)} of the variance)`;
    const { name, labels, codes, ordered } = column();
    const colour = ordered ? (code) => d3.interpolateViridis((0.92 * code) / (labels.length - 1)) : colourOf;
    const symbol = ordered ? () => symbolOf(0) : symbolOf;
    const legend = ordered
      ? [
          { text: labels[0] },
          { ramp: d3.range(9).map((step) => colour((step * (labels.length - 1)) / 8)), text: labels.at(-1) },
        ]
      : labels
          .slice(0, COLOURS.length * SYMBOLS.length)
          .map((text, code) => ({ text, colour: colour(code), symbol: symbol(code) }));
    return {
      ...MARGINS,
      height: 300,
      inset: 10,
      x: { ...xLabel(label(first)), line: true },
      y: { ...axisLabel(label(first + 1)), line: true },
      legend: [{ text: `${name}:` }, ...legend],
      marks: [
        Plot.dot(d3.range(names.length), {
          x,
          y,
          r: 3.4,
          fillOpacity: 0.85,
          fill: (sample) => colour(codes[sample]),
          symbol: (sample) => symbol(codes[sample]),
          title: (sample) => `${names[sample]} (${labels[codes[sample]]})`,
        }),
        outlierMarks(samples, x, y, width),
      ],
    };
  };
  const element = figure({
    name: "Principal components",
    title: "Principal components",
    controls: [
      menu(
        "Colour",
        columns.map(({ name }) => [name, name]),
        column().name,
        choose("colour"),
      ),
      pairs.length > 1 && menu("Components", pairs, route().pc, choose("pc")),
    ],
    caption: `Samples that lie close have similar expression, in the ${whole(samples.componentGenes)} genes that vary most. Look for a sample far from its group, which may be swapped or degraded, and for clusters that the design does not explain, which suggest a batch. Outliers are ringed.`,
    draw,
  });
  return element;
}

function weightsFigure({ samples, course }) {
  const { names, cells, quality } = samples;
  const order = d3.sort(d3.range(names.length), (sample) => cells[sample]);
  const places = new Map(order.map((sample, place) => [sample, place + 1]));
  const [x, y] = [(sample) => places.get(sample), (sample) => Math.log2(quality.weight[sample])];
  const group = (sample) => course.cells[cells[sample]][0];
  const [lowest = 0, highest = 0] = d3.extent(order, y);
  const ticks = d3.range(Math.floor(Math.min(lowest, -1)), Math.ceil(Math.max(highest, 1)) + 1);
  return figure({
    name: "Sample weights",
    title: "Sample weights and outliers",
    caption:
      "How closely each sample follows the model, against a typical one: a weight of 1/2 means twice the variance. Look for a few far below the rest, which are ringed as outliers, and for a whole group or time that is low. An outlier may be a poor sample, or a subject that responds in its own way.",
    draw: (width) => ({
      ...MARGINS,
      height: 345,
      inset: 10,
      marginBottom: 22,
      x: { ...xLabel("Samples, in the order of the design"), line: true, ticks: [] },
      y: {
        ...axisLabel("Weight"),
        domain: d3.extent(ticks),
        grid: true,
        ticks,
        tickSize: 0,
        tickFormat: (power) => `${power < 0 ? "1/" : ""}${2 ** Math.abs(power)}`,
      },
      legend: groupLegend(course),
      marks: [
        Plot.ruleY([0], { stroke: GREY }),
        Plot.dot(order, {
          x,
          y,
          r: order.length > 100 ? 2.5 : 3.4,
          fill: (sample) => colourOf(group(sample)),
          symbol: (sample) => symbolOf(group(sample)),
          title: (sample) => `${names[sample]}: ${number(quality.weight[sample], 2)}`,
        }),
        outlierMarks(samples, x, y, width),
      ],
    }),
  });
}

function pValuesFigure(analysis) {
  const values = analysis.columns.get("pvalue").filter(Number.isFinite);
  const counts = new Array(20).fill(0);
  for (const p of values) counts[Math.min(Math.floor(p * counts.length), counts.length - 1)]++;
  const edge = (place) => place / counts.length;
  return figure({
    name: "P-values",
    title: "P-values",
    caption: `With nothing to find, the bars lie near the dashed line, and real effects add a peak at the left. Look for a hump in the middle or a rise to the right: the model may lack a batch or the subjects.${analysis.sets ? " Sets share genes, so the bars are often uneven." : ""}`,
    draw: () => ({
      ...MARGINS,
      height: 280,
      x: { ...xLabel("p-value"), domain: [0, 1], line: true, ticks: 5 },
      y: { ...axisLabel(`${capital(analysis.noun)}s`), grid: true, nice: true, ticks: 5, tickSize: 0 },
      marks: [
        Plot.rectY(counts, {
          x1: (_, place) => edge(place),
          x2: (_, place) => edge(place + 1),
          y: (count) => count,
          fill: COLOURS[0],
          insetLeft: 1,
        }),
        Plot.ruleY([values.length / counts.length], { strokeDasharray: "4 3" }),
      ],
    }),
  });
}

function volcanoFigure(analysis) {
  const { rows, noun } = analysis;
  const [x, y] = [(row) => analysis.effect(row), (row) => -Math.log10(Math.max(analysis.value("pvalue", row), 1e-300))];
  const tested = analysis.all.filter((row) => analysis.hasResult(row));
  // Rows that would be drawn on top of each other are drawn once.
  const [across, up] = [share(tested, x), share(tested, y)];
  const spot = (row) => `${Math.round(300 * across(row))} ${Math.round(200 * up(row))} ${analysis.isSignificant(row)}`;
  const drawn = [...d3.rollup(tested, ([best]) => best, spot).values()].reverse();
  return figure({
    name: "Effects and p-values",
    title: "Effects and p-values",
    caption: `Each point is a ${noun}; choose it to open it. Look for whether the significant ones have large effects, since a small p alone does not mean a large change.`,
    draw: (width) => ({
      ...MARGINS,
      height: 262,
      inset: 6,
      x: {
        ...xLabel(shortened(`${effectName(analysis)} (${effectUnit(analysis)})`, width - 60)),
        line: true,
        ticks: 5,
      },
      y: { ...axisLabel("−log₁₀ p"), grid: true, nice: true, ticks: 5, tickSize: 0 },
      legend: [
        { text: `adjusted p ≤ ${analysis.alpha}`, colour: COLOURS[0] },
        { text: "other", colour: GREY },
      ],
      marks: [
        Plot.ruleX([0], { stroke: GREY }),
        Plot.dot(drawn, {
          x,
          y,
          r: 2.2,
          fillOpacity: 0.7,
          fill: (row) => (analysis.isSignificant(row) ? COLOURS[0] : GREY),
          title: (row) => rows.labels[row],
          href: (row) => address({ view: noun, name: rows.names[row] }),
        }),
      ],
    }),
  });
}

function sampleTable({ samples }) {
  const { names, quality } = samples;
  const text = (heading, key, style) => ({ heading, key, cell: key, style });
  const columns = [
    text("Sample", (sample) => names[sample]),
    ...samples.columns.map(({ name, labels, codes }) => text(name, (sample) => labels[codes[sample]], "optional")),
    numberColumn(
      "Weight",
      (sample) => quality.weight[sample],
      (weight) => number(weight, 2),
    ),
    quality.used.some((weight) => weight < 1) &&
      numberColumn(
        "Weight in the test",
        (sample) => quality.used[sample],
        (weight) => number(weight, 2),
      ),
    quality.missing.some(Boolean) && numberColumn("Missing", (sample) => quality.missing[sample], d3.format(".0%")),
    text("Outlier", (sample) => (quality.outlier[sample] ? "yes" : "")),
  ].filter(Boolean);
  const tsv = (items) => [
    columns.map(({ heading }) => heading),
    ...items.map((sample) => columns.map(({ key }) => key(sample))),
  ];
  return table({
    id: "samples",
    noun: "sample",
    items: noisiestFirst(samples),
    columns,
    limit: 10,
    excerpt: true,
    tsv,
  });
}
