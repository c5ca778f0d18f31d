// Connects the controls to the address, and draws the page whenever that changes.

// Counting is the slow part, and depends only on the Pythons.
let counted = { pythons: null };

// Browsers limit how often the address may change, so it waits for a pause in scrolling.
const SCROLL_PAUSE_MS = 100;
let scrolled;

function draw() {
  const pythons = JSON.stringify([choices.from, choices.to]);
  if (counted.pythons !== pythons) {
    const scope = new Scope(choices);
    counted = { pythons, scope, totals: tally(scope) };
  }
  const { scope, totals } = counted;
  drawPythonChoice();
  drawTiles(scope, totals);
  drawCauses(scope, totals);
  drawCharts(scope, totals);
  const selected = select(choices, scope);
  drawFilters(scope, totals, selected);
  drawList(scope, selected);
}

function connectControls() {
  const on = (id, event, listener) => byId(id).addEventListener(event, listener);
  on("from", "change", ({ target: { value: from } }) => {
    const next = data.pythons[data.pythons.indexOf(from) + 1] ?? data.pythons.at(-2);
    choosePythons(from, from && [from, ""].includes(choices.to) ? next : choices.to);
  });
  on("to", "change", ({ target: { value: to } }) => choosePythons(to && choices.from, to));
  on("show", "change", ({ target }) => choose({ show: target.value }));
  on("category", "change", ({ target }) => choose({ category: target.value }));
  on("search", "input", ({ target }) => {
    byId("list").classList.add("is-visited");
    choose({ search: target.value }, !choices.search);
  });
  on("filters", "submit", (event) => event.preventDefault());
  // These buttons may now be hidden, and the keyboard should carry on from the new rows.
  on("more", "click", () => showMore().firstChild.focus());
  on("earlier", "click", () => showEarlier().firstChild.focus());
  on("more-causes", "click", () => {
    const first = byId("cause-list").childElementCount;
    shownCauses = first + PAGE_SIZE;
    drawCauses(counted.scope, counted.totals);
    byId("cause-list").children[first].firstChild.focus();
  });
  addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== byId("search") && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      byId("search").focus();
    }
  });
}

function start() {
  connectControls();
  linkWarnings();
  addEventListener(CHOICES_CHANGED, draw);
  addEventListener("popstate", () => {
    clearTimeout(scrolled);
    choices = readAddress();
    draw();
    goToPlace();
  });
  addEventListener("scroll", () => {
    clearTimeout(scrolled);
    scrolled = setTimeout(rememberPlace, SCROLL_PAUSE_MS);
  });
  document.querySelector("header").dataset.at = "top";
  byId("no-script").remove();
  byId("list").hidden = false;
  draw();
  // The browser would return to a height, at which other rows may lie now.
  history.scrollRestoration = "manual";
  goToPlace();
}

start();
