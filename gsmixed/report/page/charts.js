// The figures of profiles: curves, samples, heatmaps and the tables' small lines. Each chart gives `figure` its `draw`.

const MARGINS = { marginLeft: 44, marginRight: 14, marginTop: 26, marginBottom: 38 };
const axisLabel = (label) => ({ label, labelArrow: "none" });
const xLabel = (label) => ({ ...axisLabel(label), labelAnchor: "center" });

function groupLegend({ groups }) {
  return groups.length > 1
    ? groups.map((text, code) => ({ text, colour: colourOf(code), symbol: symbolOf(code) }))
    : [];
}

const byGroup = { fill: ({ group }) => colourOf(group), symbol: ({ group }) => symbolOf(group) };
const groupStroke = ({ group }) => colourOf(group);

/** An axis with a tick at each sampled time, and a `dodge` that sets the groups side by side. */
function timeAxis({ course, samples }, width) {
  const [first, last] = d3.extent(samples.places);
  const pad = course.numeric ? 0.04 * (last - first || 1) : 0.5;
  const scale = d3.scaleLinear([first - pad, last + pad], [MARGINS.marginLeft, width - MARGINS.marginRight]);
  const perPixel = scale.invert(1) - scale.invert(0);
  const label = (time) => shortened(course.ticks[time], course.numeric ? width : Math.max(1 / perPixel - 6, 40));
  const kept = uncrowded(course.places.length, (time) => scale(course.places[time]), label);
  const labels = new Map(kept.map((time) => [course.places[time], label(time)]));
  const ticks = course.binned
    ? { ticks: width / 80 }
    : { ticks: course.places, tickFormat: (place) => labels.get(place) ?? "" };
  const gap = d3.min(d3.pairs(course.places), ([a, b]) => b - a) ?? 1;
  const step = Math.min(8 * perPixel, gap / (3 * course.groups.length));
  return {
    x: { domain: scale.domain(), line: true, ...ticks, ...xLabel(shortened(course.axis, width - 60)) },
    dodge: ({ x, group }) => x + step * (group - (course.groups.length - 1) / 2),
  };
}

function cellPoints({ course }, { means }) {
  const points = course.cells.map(([group, time], cell) => ({ cell, group, x: course.places[time], y: means[cell] }));
  return points.filter(({ y }) => Number.isFinite(y));
}

function curveChart(analysis, profile, label, height = 300) {
  return (width) => {
    const { x, dodge } = timeAxis(analysis, width);
    const [points, fitted] = [cellPoints(analysis, profile), analysis.fittedCurve(profile)];
    const bar =
      (sign) =>
      ({ y, cell }) =>
        y + sign * analysis.standardError(profile, cell);
    return {
      ...MARGINS,
      height,
      x,
      y: { ...axisLabel(label), grid: true, nice: true, ticks: height / 55, tickSize: 0 },
      legend: groupLegend(analysis.course),
      marks: [
        Plot.ruleX(points, { x: dodge, y1: bar(-1), y2: bar(1), stroke: groupStroke, strokeOpacity: 0.55 }),
        Plot.line(fitted.length ? fitted : points, { x: "x", y: "y", z: "group", stroke: groupStroke, strokeWidth: 2 }),
        Plot.dot(points, { x: dodge, y: "y", r: height < 250 ? 2.2 : 3.2, ...byGroup }),
      ],
    };
  };
}

function sampleChart(analysis, { values }, label) {
  const { course, samples, subjects } = analysis;
  const points = values.map((y, sample) => {
    const [group, subject] = [course.cells[samples.cells[sample]][0], subjects?.codes[sample]];
    const title = `${samples.names[sample]}${subjects ? ` (${subjects.labels[subject]})` : ""}: ${number(y)}`;
    return { group, x: samples.places[sample], y, title, line: `${subject} ${group}` };
  });
  const seen = d3.sort(
    points.filter(({ y }) => Number.isFinite(y)),
    ({ x }) => x,
  );
  return (width) => {
    const { x, dodge } = timeAxis(analysis, width);
    return {
      ...MARGINS,
      height: 300,
      x,
      y: { ...axisLabel(label), grid: true, nice: true, ticks: 6, tickSize: 0 },
      legend: groupLegend(course),
      marks: [
        subjects &&
          Plot.line(seen, { x: dodge, y: "y", z: "line", stroke: groupStroke, strokeWidth: 0.8, strokeOpacity: 0.45 }),
        Plot.dot(seen, {
          x: dodge,
          y: "y",
          r: seen.length > 100 ? 2.2 : 3.4,
          fillOpacity: 0.8,
          title: "title",
          ...byGroup,
        }),
      ],
    };
  };
}

/** A heatmap's columns: every cell about the row's own mean. */
function cellColumns({ course }) {
  return course.cells.map(([group, time], cell) => ({
    panel: course.groups[group],
    time,
    value: (means) => means[cell] - d3.mean(means),
  }));
}

/** A heatmap's columns: each group less the first or, without groups, each time less the first. */
function differenceColumns({ course }) {
  return course.differences.map(([cell, from, panel]) => ({
    panel,
    time: course.cells[cell][1],
    value: (means) => means[cell] - means[from],
  }));
}

/** `rows` have a `label`, a `href` and their cells' `means`. */
function heatChart({ course }, rows, columns, unit) {
  const panelStarts = columns.map(({ panel }, place) => !place || panel !== columns[place - 1].panel);
  const gaps = d3.cumsum(panelStarts, (starts, place) => (starts && place ? 0.5 : 0));
  const placed = columns.map((column, place) => ({ ...column, x: place + gaps[place] }));
  const cells = rows.flatMap((row, y) =>
    placed.map((column) => ({ ...column, y, row, value: column.value(row.means) })),
  );
  const limit = d3.quantile(cells, 0.99, ({ value }) => Math.abs(value)) || 1;
  const colour = d3.scaleDiverging([limit, 0, -limit], d3.interpolateRdBu).clamp(true).unknown("#c8ccd1");
  return (width) => {
    const marginLeft = Math.min(d3.max(rows, ({ label }) => textWidth(label)) + 14, 0.45 * width);
    const span = placed.at(-1).x + 1;
    const step = Math.min((width - marginLeft - 10) / span, Math.max(70, 220 / span));
    const tick = (place) => shortened(course.ticks[placed[place].time], Math.max(step - 6, 44));
    const ticks = uncrowded(placed.length, (place) => placed[place].x * step, tick);
    const panels = d3.groups(placed, ({ panel }) => panel);
    return {
      marginLeft,
      marginRight: width - marginLeft - step * span,
      marginTop: 24,
      marginBottom: 38,
      height: 62 + 17 * rows.length,
      x: { domain: [0, span], axis: null },
      y: { domain: [rows.length, 0], axis: null },
      color: { type: "identity" },
      legend: [
        { text: signed(-limit, 2) },
        { ramp: d3.range(-4, 5).map((at) => colour((at * limit) / 4)), text: `${signed(limit, 2)} ${unit}` },
      ],
      marks: [
        Plot.rect(cells, {
          x1: "x",
          x2: ({ x }) => x + 1,
          y1: "y",
          y2: ({ y }) => y + 1,
          inset: step > 8 ? 0.5 : 0,
          fill: ({ value }) => colour(value),
          title: ({ row, panel, time, value }) =>
            `${row.label}\n${[panel, course.times[time]].filter(Boolean).join(", ")}: ${signed(value, 2)}`,
        }),
        Plot.text(rows, {
          x: 0,
          y: (_, y) => y + 0.5,
          dx: -8,
          textAnchor: "end",
          href: "href",
          title: "label",
          text: ({ label }) => shortened(label, marginLeft - 12),
        }),
        Plot.text(ticks, { x: (place) => placed[place].x + 0.5, frameAnchor: "bottom", dy: 16, text: tick }),
        Plot.text(panels, {
          x: ([, own]) => d3.mean(own, ({ x }) => x + 0.5),
          frameAnchor: "top",
          dy: -17,
          text: ([panel, own]) => shortened(panel, own.length * step),
        }),
        Plot.text([shortened(`${course.axis}${course.binned ? ", pooled" : ""}`, span * step)], {
          frameAnchor: "bottom",
          dy: 33,
        }),
      ],
    };
  };
}

/** A row's means over time, by group, small enough for a table. */
function sparkline(analysis, profile) {
  const [width, height] = [84, 24];
  const points = cellPoints(analysis, profile);
  const x = d3.scaleLinear(d3.extent(analysis.course.places), [2, width - 2]);
  const y = d3.scaleLinear(
    d3.extent(points, ({ y }) => y),
    [height - 2, 2],
  );
  const line = d3
    .line(
      (point) => x(point.x),
      (point) => y(point.y),
    )
    .digits(1);
  const svg = d3.create("svg").attr("width", width).attr("height", height).attr("aria-hidden", true);
  svg.attr("fill", "none").attr("stroke-width", 1.4).attr("stroke-linecap", "round").attr("stroke-linejoin", "round");
  for (const [group, own] of d3.group(points, ({ group }) => group)) {
    svg.append("path").attr("d", line(own)).attr("stroke", colourOf(group));
  }
  return svg.node();
}
