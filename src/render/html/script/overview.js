// What stands above the list: the choice of Pythons, the tiles and the charts.
// Every number here counts stages, and is the length of the list that a click on it gives.

const CHART_ROWS = 8;
// One of the Pythons that run the user's own code is the reference, so two leave nothing to choose.
const MIN_PYTHONS_TO_CHOOSE = say(2, 3);

function increaseWithin(totals, key, innerKey, amount) {
  if (!totals.has(key)) totals.set(key, new Map());
  increase(totals.get(key), innerKey, amount);
}

// One pass over the stages for everything that is counted. Kinds and causes have a total for each noun.
function tally(scope) {
  const [kinds, causes, categories] = [new Map(), new Map(), new Map()];
  const profiles = data.profiles.map(() => 0);
  for (const stage of data.stages) {
    const own = scope.kinds(stage);
    profiles[stage.profile] += stage.size;
    if (!own.length) continue;
    for (const kind of own) increaseWithin(kinds, kind, countsRows(kind) ? nounOf(kind) : stage.noun, weight(stage, kind));
    if (stage.causes.length) for (const cause of new Set(scope.causes(stage))) increaseWithin(causes, cause, stage.noun, stage.size);
    increaseWithin(categories, stage.record.category, own[0], stage.size);
  }
  return { kinds, causes, categories, profiles };
}

// The kinds that occur, and those whose absence is news.
function tileKinds(scope, { kinds }) {
  const gate = data.hasBaseline ? ["failing", "accepted"] : [];
  const all = scope.isPair ? [...CHANGES, "now-fails", "outside", "warned", "no-claim", "same", "skipped"]
    : [...gate, "drifted", "now-fails", ...FINDINGS, "unchecked", "outside", "warned", "reproduced", "skipped"];
  return [...new Set(all)].filter((kind) => kinds.has(kind) || [...gate, "drifted", "reproduced", "stops"].includes(kind));
}

function drawPythonChoice() {
  const pythons = data.pythons.map((label) => [label, label]);
  fillSelect(byId("from"), [["", say("the recordings", "the reference")], ...(data.comparesPythons ? pythons : [])], choices.from);
  fillSelect(byId("to"), [["", "every Python"], ...pythons], choices.to);
  byId("compare").hidden = pythons.length < MIN_PYTHONS_TO_CHOOSE;
}

function drawTiles(scope, totals) {
  const isAcross = data.comparesPythons && scope.to < 0;
  replaceButtons(byId("tiles"), tileKinds(scope, totals).map((kind) => {
    const [[name, meaning], sizes] = [KINDS[kind], totals.kinds.get(kind) ?? new Map()];
    const stages = sum(sizes);
    const noun = sizes.size === 1 ? [...sizes.keys()][0] : nounOf(kind);
    const isOnSome = FINDINGS.includes(kind) && data.pythons.length >= MIN_PYTHONS_TO_CHOOSE;
    const where = !isAcross ? "" : kind === "reproduced" ? " on every Python" : isOnSome ? " on some Python" : "";
    const isChosen = choices.show === kind;
    const tile = button(
      stages ? kind : "zero",
      () => (isChosen ? choose({ show: "", at: "top" }) : chooseAndShowList({ show: kind })),
      element("span", "", element("b", "", number(stages)), element("span", "muted", ` ${noun}${stages === 1 ? "" : "s"}`)),
      element("span", "name", name + where),
      element("span", "muted", sizes.size > 1 ? describe(sizes) : meaning));
    tile.value = kind;
    tile.setAttribute("aria-pressed", isChosen);
    return tile;
  }));
}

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
    const onClick = () => (isChosen ? choosePythons("", "", "charts") : choosePythons(from, to, "charts"));
    return { label: `${from} to ${to}`, totals, figure: upgrade.words, share: sum(totals) / most, isChosen, onClick };
  }), data.upgrades.length && data.pythons.length >= MIN_PYTHONS_TO_CHOOSE);

  drawChart("by-python", data.pythons.map((label, column) => {
    const totals = new Map();
    data.profiles.forEach(({ cells: { [column]: cell } }, profile) => {
      if (cell) totals.set(cell.verdict, (totals.get(cell.verdict) ?? 0) + profiles[profile]);
    });
    const isChosen = !scope.isPair && scope.to === column;
    return { label, totals, isChosen, onClick: () => choosePythons("", isChosen ? "" : label, "charts") };
  }), data.isOfRecords && data.pythons.length > 1);

  const worstFirst = [...categories].sort(([, a], [, b]) => newsIn(b) - newsIn(a) || sum(b) - sum(a));
  drawChart("by-category", worstFirst.slice(0, CHART_ROWS).map(([label, totals]) => {
    const isChosen = choices.category === label;
    const onClick = () => (isChosen ? choose({ category: "", at: "charts" }) : chooseAndShowList({ category: label, show: "all" }));
    return { label, totals, isChosen, onClick };
  }), data.isOfRecords && categories.size > 1);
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
