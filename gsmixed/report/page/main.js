// Shows the view that the address names, and keeps it in step with the search box, the window and the printer.

const VIEWS = new Map([
  ["findings", findingsView],
  ["table", tableView],
  ["set", setView],
  ["gene", geneView],
  ["checks", checksView],
  ["untested", untestedView],
  ["methods", () => []],
]);
const pageTitle = document.title;

function tabs(analysis, view) {
  const untested = failedRows(analysis).length + (analysis.sets?.skipped.names.length ?? 0);
  const names = {
    findings: "Findings",
    table: `All ${analysis.noun}s`,
    checks: "Checks",
    untested: untested > 0 && "Not tested",
    methods: "Methods",
  };
  return Object.entries(names).map(
    ([name, text]) => text && el("a", { href: address({ view: name }), "aria-current": name === view && "page" }, text),
  );
}

function render() {
  const state = route();
  const view = VIEWS.has(state.view) ? state.view : "findings";
  const current = analyses.find(({ name }) => name === state.type) ?? analyses[0];
  const everything = isPrinting() && view === "findings";
  fill(document.querySelector("nav"), tabs(current, view));
  if (byId("type")) byId("type").selectedIndex = analyses.indexOf(current);
  if (byId("across")) byId("across").hidden = view !== "findings";
  if (byId("search").value !== (state.q ?? "")) byId("search").value = state.q ?? "";
  byId("methods").hidden = view !== "methods" && !everything;
  document.querySelectorAll(".analysis").forEach((section, place) => {
    const [analysis, [opening, content]] = [analyses[place], section.children];
    section.hidden = analysis !== current && !everything;
    opening.hidden = view !== "findings";
    fill(content, !section.hidden && VIEWS.get(view)(analysis));
  });
  drawFigures();
  const heading = view !== "findings" && document.querySelector(".view h2, #methods:not([hidden]) h2");
  document.title = heading ? `${heading.textContent} · ${pageTitle}` : pageTitle;
}

const viewLinks = () => [...document.querySelectorAll("main a")];

addEventListener("hashchange", () => {
  render();
  const followed = viewLinks()[history.state?.link];
  if (document.activeElement !== byId("type")) (followed ?? document.querySelector("main")).focus({ preventScroll: true });
  scrollTo(0, history.state?.scroll ?? 0);
});
history.scrollRestoration = "manual";
const keepPlace = (place) => isPrinting() || history.replaceState({ ...history.state, scroll: scrollY, ...place }, "");
addEventListener("click", ({ target }) => keepPlace({ link: viewLinks().indexOf(target.closest("a")) }), true);
addEventListener("scrollend", () => keepPlace());

byId("search").oninput = ({ target }) => {
  if (route().view === "table") remember({ q: target.value });
  else history.pushState(null, "", address({ view: "table", q: target.value }));
  render();
  scrollTo(0, 0);
};
if (byId("type"))
  byId("type").onchange = ({ target }) => {
    location.hash = address({ ...route(), theme: null, type: analyses[target.selectedIndex].name });
  };

let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth && !isPrinting()) drawFigures();
  drawnWidth = innerWidth;
});

function setPrinting(printing) {
  if (printing === isPrinting()) return;
  keepPlace();
  document.body.classList.toggle("printing", printing);
  render();
  if (!printing) scrollTo(0, history.state?.scroll ?? 0);
}
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
const printMedium = matchMedia("print");
printMedium.onchange = () => setPrinting(printMedium.matches);

byId("bar").hidden = false;
document.body.classList.toggle("printing", printMedium.matches);
render();
