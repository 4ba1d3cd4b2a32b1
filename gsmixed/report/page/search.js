// Finds rows by a phrase in their names, or by a gene. A match starts at a word: RAN is not in "transport".

/** In lower case, with one space around each word. */
const spaced = (text) =>
  ` ${text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim()} `;

class Finder {
  constructor(analysis) {
    const { rows, genes, sets } = analysis;
    const descriptions = analysis.columns.get("description") ?? [];
    const textOf = (...texts) =>
      texts
        .filter((text) => text && !text.includes("://"))
        .map(spaced)
        .join("|");
    this.analysis = analysis;
    this.texts = rows.names.map((name, row) => textOf(name, rows.labels[row], descriptions[row]));
    this.skippedTexts = sets?.skipped.names.map((name, row) => textOf(name, sets.skipped.labels[row])) ?? [];
    this.geneNames = genes.ids.map((id, gene) => [
      ...new Set([id.toLowerCase(), analysis.geneLabel(gene).toLowerCase()]),
    ]);
  }

  genes(test) {
    return d3.range(this.geneNames.length).filter((gene) => this.geneNames[gene].some(test));
  }

  /**
   * Rows and skipped sets that match, which are `scattered` if none has the words together; the genes that the query
   * names; and those whose names start with it.
   */
  find(query) {
    const { analysis } = this;
    const typed = query.trim().toLowerCase();
    if (!typed) return { rows: analysis.all, skipped: [], genes: [], similar: [] };
    const words = typed.split(/[\s,;]+/).filter(Boolean);
    const named = (word) => this.genes((name) => name === word);
    const listed = words.map(named);
    const genes = [...new Set([...named(typed), ...(listed.every((each) => each.length) ? listed.flat() : [])])];

    const phrase = genes.length ? spaced(typed) : spaced(typed).trimEnd(); // the last word may be unfinished
    const matching = (test) =>
      [this.texts, this.skippedTexts].map((texts) => d3.range(texts.length).filter((row) => test(texts[row])));
    let [rows, skipped] = phrase.trim() ? matching((text) => text.includes(phrase)) : [[], []];
    let scattered = false;
    if (!rows.length && !skipped.length && !genes.length && phrase.trim()) {
      const parts = phrase.match(/\S+ ?/g); // each but the last keeps the space that ends it
      [rows, skipped] = matching((text) => parts.every((part) => text.includes(` ${part}`)));
      scattered = rows.length + skipped.length > 0;
    }
    const holding = genes.flatMap((gene) =>
      analysis.sets ? analysis.setsOf(gene) : analysis.rows.places.indexOf(gene),
    );
    rows = d3.sort(new Set([...rows, ...holding.filter((row) => row >= 0)]));
    const similar = genes.length || !analysis.sets ? [] : this.genes((name) => name.startsWith(typed));
    return { rows, skipped, genes, similar, scattered };
  }
}

const find = (analysis, query) => (analysis.finder ??= new Finder(analysis)).find(query ?? "");
