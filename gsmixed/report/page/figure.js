// The frame of every figure: it is drawn at its place's width, as one SVG with its legend, and can be saved.

const FONT = { size: 11.5, family: "Helvetica, Arial, sans-serif" };
const INK = "#1c2127";
const GREY = "#9aa3ad";
// Okabe and Ito's colours, which colour-blind readers can tell apart. Symbols repeat the distinction.
const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C00"];
const SYMBOLS = [d3.symbolCircle, d3.symbolSquare, d3.symbolTriangle, d3.symbolDiamond, d3.symbolStar];
const colourOf = (code) => COLOURS[code % COLOURS.length];
const symbolOf = (code) => SYMBOLS[code % SYMBOLS.length];

const ruler = Object.assign(document.createElement("canvas").getContext("2d"), {
  font: `${FONT.size}px ${FONT.family}`,
});
const textWidth = (text) => ruler.measureText(text).width;

/** On one line, and no wider than `width`. */
function shortened(text, width) {
  const letters = [...text.replace(/\p{Cc}/gu, " ")];
  if (textWidth(letters.join("")) <= width) return letters.join("");
  letters.splice(Math.max(1, Math.floor(width / 2)));
  while (letters.length > 1 && textWidth(`${letters.join("")}…`) > width) letters.pop();
  return `${letters.join("").trimEnd()}…`;
}

/** Of `count` labels from left to right, those that clear the last one kept. */
function uncrowded(count, centre, label) {
  let edge = -Infinity;
  return d3.range(count).filter((place) => {
    const half = textWidth(label(place)) / 2;
    if (centre(place) - half < edge + 5) return false;
    edge = centre(place) + half;
    return true;
  });
}

/**
 * `draw(width)` gives Plot's options, and a `legend`: entries with `text` and, unless they are headings, a `colour`
 * and a `symbol`, or a `ramp` of colours.
 */
function figure({ name, title, caption, controls, draw }) {
  const canvas = el("div", { role: "img", "aria-label": name });
  const save = () => {
    const svg = standalone(framed(draw, Math.max(canvas.clientWidth, 480), name));
    download(`${name}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(svg).replace(/\p{Cc}/gu, " "));
  };
  const element = el(
    "figure",
    null,
    title && el("h3", null, title),
    controls && el("div", { class: "controls" }, controls),
    canvas,
    el("figcaption", null, caption, " ", saveButton("SVG", name, save)),
  );
  element.measure = () => canvas.clientWidth;
  element.draw = (width = canvas.clientWidth) => {
    fill(canvas, framed(draw, Math.max(width, 150))); // a hidden window has no width
    d3.select(canvas).select("svg").attr("aria-hidden", true).selectAll("a").attr("tabindex", -1); // the tables have the same links
  };
  return element;
}

function drawFigures() {
  const figures = [...document.querySelectorAll("figure")];
  const widths = figures.map((each) => each.measure()); // all at once, since each drawing moves the page
  figures.forEach((each, place) => each.draw(widths[place]));
}

/** For a file of its own: with a margin, on white, and without links. */
function standalone(node) {
  const [svg, margin] = [d3.select(node), 8];
  const [width, height] = ["width", "height"].map((side) => Number(svg.attr(side)) + 2 * margin);
  svg.selectAll("a").attr("href", null).attr("xlink:href", null);
  svg.attr("width", width).attr("height", height).attr("viewBox", [-margin, -margin, width, height]);
  return svg.style("background", "white").node();
}

function framed(draw, width, heading) {
  const { legend = [], ...options } = draw(width);
  const style = { fontSize: `${FONT.size}px`, fontFamily: FONT.family };
  const plot = Plot.plot({ width, style, symbol: { type: "identity" }, ...options });
  const svg = d3.create("svg").attr("font-size", FONT.size).attr("font-family", FONT.family).attr("color", INK);
  const entries = heading ? [{ text: heading, bold: true }, ...legend] : legend;
  const top = drawLegend(svg, entries, width);
  const height = top + Number(plot.getAttribute("height"));
  svg
    .append("g")
    .attr("transform", `translate(0,${top})`)
    .append(() => plot);
  return svg.attr("width", width).attr("height", height).attr("viewBox", [0, 0, width, height]).node();
}

/** In as many lines as it needs. Gives its height. */
function drawLegend(svg, entries, width) {
  const [line, swatch] = [18, 9];
  let [x, y] = [0, line / 2];
  for (const { text, colour, symbol = d3.symbolCircle, ramp = [], bold } of entries) {
    const key = colour ? 15 : ramp.length * swatch + (ramp.length && 5);
    const shown = shortened(text, (width - key) * (bold ? 0.9 : 1));
    if (x && x + key + textWidth(shown) > width) [x, y] = [0, y + line];
    const entry = svg.append("g").attr("transform", `translate(${x},${y})`);
    if (colour)
      entry.append("path").attr("d", d3.symbol(symbol, 55)).attr("fill", colour).attr("transform", "translate(6)");
    ramp.forEach((fill, step) => {
      entry
        .append("rect")
        .attr("x", step * swatch)
        .attr("y", -5)
        .attr("width", swatch)
        .attr("height", 10)
        .attr("fill", fill);
    });
    entry
      .append("text")
      .attr("x", key)
      .attr("dy", "0.35em")
      .attr("fill", INK)
      .attr("font-weight", bold && "bold")
      .text(shown);
    x += bold ? width : key + textWidth(shown) + (colour ? 14 : ramp.length ? 14 : 5);
  }
  return entries.length ? y + line / 2 : 0;
}
