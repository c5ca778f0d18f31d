// What stands above the list: the choice of Pythons, the tiles, the causes and the charts.
// Every number here counts stages, and is the length of the list that a click on it gives.

const FIRST_CAUSES = 6;
const CHART_ROWS = 8;
let shownCauses = FIRST_CAUSES;

function increase(totals, key) {
  totals.set(key, (totals.get(key) ?? 0) + 1);
}

// One pass over the stages for everything that is counted.
function tally(scope) {
  const [kinds, causes, categories] = [new Map(), new Map(), new Map()];
  const profiles = data.profiles.map(() => 0);
  for (const stage of data.stages) {
    const own = scope.kinds(stage);
    profiles[stage.profile] += 1;
    if (!own.length) continue;
    for (const kind of own) increase(kinds, kind);
    if (stage.causes.length) for (const cause of new Set(scope.causes(stage))) increase(causes, cause);
    const { category } = stage.record;
    if (!categories.has(category)) categories.set(category, new Map());
    increase(categories.get(category), own[0]);
  }
  return { kinds, causes, categories, profiles };
}

// The kinds that occur, and those whose absence is news.
function tileKinds(scope, { kinds }) {
  const gate = data.hasBaseline ? ["failing", "accepted"] : [];
  const all = scope.isPair ? [...CHANGES, "warned", "no-claim", "same"] : [...gate, ...FINDINGS, "warned", "reproduced"];
  return all.filter((kind) => kinds.has(kind) || [...gate, "drifted", "reproduced", "stops"].includes(kind));
}

function drawPythonChoice() {
  const pythons = data.pythons.map((label) => [label, label]);
  fillSelect(byId("from"), [["", "the recordings"], ...(data.comparesPythons ? pythons : [])], choices.from);
  fillSelect(byId("to"), [["", "every Python"], ...pythons], choices.to);
  byId("compare").hidden = pythons.length < 2;
}

function drawTiles(scope, totals) {
  const isAcross = data.comparesPythons && scope.to < 0;
  replaceButtons(byId("tiles"), tileKinds(scope, totals).map((kind) => {
    const [[name, meaning], stages] = [KINDS[kind], totals.kinds.get(kind) ?? 0];
    const where = !isAcross ? "" : kind === "reproduced" ? " on every Python" : FINDINGS.includes(kind) ? " on some Python" : "";
    const isChosen = choices.show === kind;
    const tile = button(
      stages ? kind : "zero",
      () => (isChosen ? choose({ show: "" }) : chooseAndShowList({ show: kind })),
      element("span", "", element("b", "", number(stages)), element("span", "muted", stages === 1 ? " stage" : " stages")),
      element("span", "name", name + where),
      element("span", "muted", meaning));
    tile.value = kind;
    tile.setAttribute("aria-pressed", isChosen);
    return tile;
  }));
}

function linkView(address) {
  const [release, pep] = [address.match(/whatsnew\/(\d+\.\d+)/), address.match(/pep-0*(\d+)/)];
  const topic = address.split("#")[1] ?? address.split("/").at(-1).replace(".html", "");
  const name = release ? `What's new in ${release[1]}` : pep ? `PEP ${pep[1]}` : `Documentation of ${topic}`;
  return Object.assign(element("a", "", name), { href: address, rel: "noreferrer" });
}

function causeView(cause, stages, isOpen) {
  const { id, title, good, bad, reproducer, outputs, replacement, links } = cause;
  const printed = (python, index) =>
    element("div", "", element("h3", "", `${python} prints`), element("pre", "", outputs[index]));
  const summary = [
    element("span", "size", count(stages, "stage")),
    element("span", "", title),
    element("span", "aside", `${good ? `as recorded on ${good}, ` : ""}differs on ${bad}`),
  ];
  const list = () => chooseAndShowList({ cause: id, show: "" });
  const view = disclosure(summary, () => element("div", "detail",
    replacement && element("p", "", `Use instead: ${replacement}`),
    reproducer && good && element("div", "program",
      element("h3", "", "A short program that shows it"), copyable(reproducer),
      element("div", "outputs", ...[good, bad].map(printed))),
    element("div", "links", button("link", list, `List the ${count(stages, "stage")}`), ...links.map(linkView))), isOpen);
  view.dataset.cause = id;
  return view;
}

// Worst first, as in the terminal. Between two Pythons, by the stages that each changes there.
function drawCauses(scope, { causes: totals }) {
  const causes = data.causes.filter((cause) => totals.has(cause));
  if (scope.to >= 0) causes.sort((a, b) => totals.get(b) - totals.get(a));
  const list = byId("cause-list");
  const opened = new Set([choices.cause, ...[...list.querySelectorAll("[open]")].map((view) => view.dataset.cause)]);
  if (!list.childElementCount) opened.add(causes[0]?.id);
  const shown = causes.filter(({ id }, index) => index < shownCauses || id === choices.cause);
  list.replaceChildren(...shown.map((cause) => causeView(cause, totals.get(cause), opened.has(cause.id))));
  byId("causes").hidden = !causes.length;
  byId("cause-count").textContent = `${number(causes.length)} found, worst first`;
  byId("more-causes").hidden = shown.length === causes.length;
  byId("more-causes").textContent = `Show more (${number(causes.length - shown.length)} left)`;
}

const sum = (totals) => [...totals.values()].reduce((a, b) => a + b, 0);
const isNews = (kind) => !["reproduced", "same"].includes(kind);
const newsIn = (totals) => sum(new Map([...totals].filter(([kind]) => isNews(kind))));

// A row of a chart. `totals` maps kinds to stages, and `share` is how much of the width its bar takes.
function barView({ label, totals, figure, share = 1, isChosen, onClick }) {
  const bar = element("span", "bar");
  const kinds = Object.keys(KINDS).filter((kind) => totals.get(kind));
  for (const kind of kinds) bar.appendChild(element("span", kind)).style.flex = totals.get(kind);
  bar.style.paddingRight = `${100 * (1 - share)}%`;
  const words = (some) => some.map((kind) => `${number(totals.get(kind))} ${KINDS[kind][0]}`).join(", ");
  const part = (kind) => `${number(totals.get(kind))} of ${number(sum(totals))} ${KINDS[kind][0]}`;
  const [worst, ...others] = kinds.filter(isNews);
  figure ??= worst ? [part(worst), words(others)].filter(Boolean).join(", ") : words(kinds);
  const row = button("", onClick, element("span", "", label), element("span", "muted", figure), bar);
  row.value = label;
  row.setAttribute("aria-pressed", isChosen);
  return row;
}

function drawChart(id, rows, isWorthShowing) {
  replaceButtons(byId(id), rows.map(barView));
  byId(id).parentElement.hidden = !isWorthShowing;
}

function drawCharts(scope, { categories, profiles }) {
  const changed = ({ stops, starts, differs_otherwise: anew }) => new Map([["stops", stops], ["starts", starts], ["differs-otherwise", anew]]);
  const most = Math.max(...data.upgrades.map((upgrade) => sum(changed(upgrade))));
  drawChart("by-upgrade", data.upgrades.map((upgrade) => {
    const [from, to] = [data.pythons[upgrade.from], data.pythons[upgrade.to]];
    const [totals, isChosen] = [changed(upgrade), choices.from === from && choices.to === to];
    const onClick = () => (isChosen ? choosePythons("", "") : choosePythons(from, to));
    return { label: `${from} to ${to}`, totals, figure: upgrade.words, share: sum(totals) / most, isChosen, onClick };
  }), data.upgrades.length);

  drawChart("by-python", data.pythons.map((label, column) => {
    const totals = new Map();
    data.profiles.forEach(({ cells: { [column]: cell } }, profile) => {
      if (cell) totals.set(cell.verdict, (totals.get(cell.verdict) ?? 0) + profiles[profile]);
    });
    const isChosen = !scope.isPair && scope.to === column;
    return { label, totals, isChosen, onClick: () => choosePythons("", isChosen ? "" : label) };
  }), data.pythons.length > 1);

  const worstFirst = [...categories].sort(([, a], [, b]) => newsIn(b) - newsIn(a) || sum(b) - sum(a));
  drawChart("by-category", worstFirst.slice(0, CHART_ROWS).map(([label, totals]) => {
    const isChosen = choices.category === label;
    const onClick = () => (isChosen ? choose({ category: "" }) : chooseAndShowList({ category: label, show: "all" }));
    return { label, totals, isChosen, onClick };
  }), categories.size > 1);
  const more = worstFirst.length - CHART_ROWS;
  if (more > 0) byId("by-category").append(element("p", "muted small", `The filter below has ${number(more)} more.`));
}

// The warnings are in the page already. This makes each lead to its stages.
function linkWarnings() {
  for (const text of document.querySelectorAll("#warnings code")) {
    const list = () => chooseAndShowList({ ...NO_FILTERS, warning: text.textContent });
    text.parentElement.append(" ", button("link", list, "List"));
  }
}
