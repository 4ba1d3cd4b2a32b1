// What is shown lives in the address, after the #, so that every view has a link and Back works.

const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const isPrinting = () => document.body.classList.contains("printing");

/** The cell type carries over, unless `state` names another. */
function address(state) {
  const entries = Object.entries({ type: route().type, ...state }).filter(([, value]) => value != null && value !== "");
  return `#${new URLSearchParams(entries)}`;
}

/** Records a change that the view shows by itself. Back undoes it only if it is a `step`. */
function remember(changes, step = false) {
  history[step ? "pushState" : "replaceState"](null, "", address({ ...route(), ...changes }));
}

const link = (state, ...children) => el("a", { href: address(state) }, children);

function rowLink(analysis, row) {
  if (!analysis.sets) return geneLink(analysis, analysis.rows.places[row]);
  return link({ view: "set", name: analysis.rows.names[row] }, analysis.rows.labels[row]);
}

function geneLink(analysis, gene) {
  const href = address({ view: "gene", name: analysis.genes.ids[gene] });
  return el("a", { href, class: "gene" }, analysis.geneLabel(gene));
}
