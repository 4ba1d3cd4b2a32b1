// Unpacks the data that page_data.py wrote, and looks things up in it. A "row" is a tested set or gene.

const ARRAYS = {
  int8: Int8Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};

function unpack(_, value) {
  if (!value?.dtype) return value;
  const text = atob(value.base64);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new ARRAYS[value.dtype](bytes.buffer);
}

function matrixRow({ codes, low, step, missing }, row) {
  const width = codes.length / low.length;
  const own = codes.subarray(row * width, (row + 1) * width);
  return Array.from(own, (code) => (code === missing ? NaN : low[row] + code * step[row]));
}

const bit = (packed, place) => Boolean(packed && (packed[place >> 3] >> (7 - (place & 7))) & 1);

/** A matrix, stored row by row, times a vector. */
function times(matrix, vector) {
  const width = vector.length;
  return d3
    .range(matrix.length / width)
    .map((row) => d3.sum(vector, (value, place) => value * matrix[row * width + place]));
}

class Analysis {
  constructor(data, alpha) {
    Object.assign(this, data, { alpha });
    this.columns = new Map(this.table.map(({ name, values }) => [name, values]));
    this.directions = new Map(this.directions);
    this.rows.labels ??= this.columns.get("description");
    this.all = d3.range(this.rows.names.length);
    this.significant = this.all.filter((row) => this.isSignificant(row));
    this.themes = d3.group(this.significant, (row) => this.rows.leaders[row]);
    this.subjects = this.samples.columns.find(({ name }) => name === this.samples.subject);
    this.cellSamples = this.course.cells.map(() => []);
    this.samples.cells.forEach((cell, sample) => this.cellSamples[cell].push(sample));
  }

  value(column, row) {
    return this.columns.get(column)?.[row];
  }
  isSignificant(row) {
    return this.rows.leaders[row] >= 0;
  }
  hasResult(row) {
    return !Number.isNaN(this.value("pvalue", row));
  }
  geneLabel(gene) {
    return (this.genes.labels ?? this.genes.ids)[gene];
  }

  /** The model's estimate if it has one, and otherwise the largest difference. */
  effect(row) {
    return this.estimateUnit ? this.value("estimate", row) : this.rows.effects[row];
  }

  /** Its `mark`, `word` and `phrase`. */
  direction(row) {
    return this.directions.get(this.rows.directions[row]);
  }

  /** The `amplitude` and `peak` in each `group`, of one of the "rows" or "genes". */
  waves(kind, place) {
    const [{ groups }, { amplitudes, peaks }] = [this.rhythm, this.rhythm[kind]];
    const start = place * groups.length;
    return groups.map((group, code) => ({ group, amplitude: amplitudes[start + code], peak: peaks[start + code] }));
  }

  /** A gene's value of each of the `comparisons`. */
  geneEffects(gene) {
    return matrixRow(this.genes.effects, gene);
  }

  /** A profile has a value for each sample, where the page has those, and a mean for each cell of group and time. */
  profile(values) {
    return { values, means: this.cellSamples.map((samples) => d3.mean(samples, (sample) => values[sample]) ?? NaN) };
  }

  /** Of a cell's mean. One subject's samples count once. */
  standardError({ values }, cell) {
    const seen = values ? this.cellSamples[cell].filter((sample) => Number.isFinite(values[sample])) : [];
    const mean = (samples) => d3.mean(samples, (sample) => values[sample]);
    const means = d3.rollup(seen, mean, (sample) => this.subjects?.codes[sample] ?? sample);
    return means.size > 1 ? d3.deviation(means.values()) / Math.sqrt(means.size) : 0;
  }

  geneProfile(gene) {
    const values = matrixRow(this.genes.values, gene);
    return this.genes.bySample ? this.profile(values) : { means: values };
  }

  rowProfile(row) {
    return this.sets ? this.profile(matrixRow(this.sets.scores, row)) : this.geneProfile(this.rows.places[row]);
  }

  /** The formula's least squares curve through a complete profile. */
  fittedCurve({ values }) {
    if (!values || values.some(Number.isNaN)) return [];
    const { groups, places, rows, estimator } = this.course.curves;
    return times(rows, times(estimator, values)).map((y, point) => ({ group: groups[point], x: places[point], y }));
  }

  genesOf(row) {
    return this.sets.members.subarray(this.sets.starts[row], this.sets.starts[row] + this.value("size", row));
  }

  /** A set's genes in the method's own order or, if it has none, by how far they move the set's way. */
  members(row) {
    const { starts, turned, influential, driver } = this.sets;
    const members = Array.from(this.genesOf(row), (gene, place) => ({
      gene,
      effect: this.geneEffects(gene)[this.rows.peaks[row]],
      sign: bit(turned, starts[row] + place) ? -1 : 1,
      influential: bit(influential, starts[row] + place),
      driver: bit(driver, starts[row] + place),
    }));
    const direction = this.rhythm ? 0 : this.rows.directions[row];
    return influential
      ? members
      : d3.sort(members, ({ effect, sign }) => -(direction * sign * effect || Math.abs(effect)));
  }

  setsOf(gene) {
    return this.all.filter((row) => this.genesOf(row).includes(gene));
  }

  /** The other sets that have any of its genes, the most alike first. */
  overlapping(row) {
    const own = new Uint8Array(this.genes.ids.length);
    for (const gene of this.genesOf(row)) own[gene] = 1;
    const shared = new Map();
    for (const other of this.all) {
      const count = this.genesOf(other).reduce((sum, gene) => sum + own[gene], 0);
      if (count && other !== row) shared.set(other, count);
    }
    const size = this.columns.get("size");
    return new Map(d3.sort(shared, ([other, count]) => -count / (size[row] + size[other] - count)));
  }
}

const report = JSON.parse(document.getElementById("data").textContent, unpack);
const analyses = report.analyses.map((data) => new Analysis(data, report.alpha));
