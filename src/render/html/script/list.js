// The list of stages with its filters. It draws a screenful at a time.

const PAGE_SIZE = 100;
// To reach the reader's place, the list draws at most this many rows before it. Beyond that it starts there.
const MAX_ROWS_BEFORE = 1000;
// The rows from `start` up to `end` are drawn.
let listed = { matches: [], scope: null, start: 0, end: 0 };

// Each count is the length of the list that the option would give, with the other filters as they are.
function drawFilters(scope, totals, { kinds: byKind, categories: byCategory }) {
  if (byId("search").value !== choices.search) byId("search").value = choices.search;
  const option = (value, label, amount) => [value, `${label} (${number(amount ?? 0)})`];
  const chosen = shownKind(choices, scope);
  const kinds = new Set(["all", ...(scope.isPair ? ["changed"] : []), ...tileKinds(scope, totals), chosen]);
  fillSelect(byId("show"), [...kinds].map((kind) => option(kind, KINDS[kind]?.[0] ?? kind, byKind.get(kind))), chosen);
  const categories = [...new Set([...totals.categories.keys(), choices.category])].filter(Boolean).sort();
  const options = categories.map((name) => option(name, name, byCategory.get(name)));
  fillSelect(byId("category"), [option("", "all", sum(byCategory)), ...options], choices.category);

  // The choices whose controls are out of sight.
  const cause = data.causes.find(({ id }) => id === choices.cause)?.title ?? choices.cause;
  const chips = [
    [choices.to, scope.isPair ? `${choices.from} to ${choices.to}` : `on ${choices.to}`, () => choosePythons("", "", "list")],
    [cause, `cause: ${cause}`, () => choose({ cause: "" })],
    [choices.warning, choices.warning, () => choose({ warning: "" })],
  ];
  byId("chips").replaceChildren(...chips.filter(([isSet]) => isSet).map(([, text, remove]) => {
    const chip = button("", () => { remove(); byId("search").focus({ preventScroll: true }); }, `${text} ✕`);
    chip.setAttribute("aria-label", `Remove the filter ${text}`);
    return chip;
  }));
}

function drawList(scope, { matches, hidden, unsearched }) {
  byId("unsearched").textContent = unsearched ? `The checks and source of ${count(unsearched, data.noun)} are not in this page, and were not searched.` : "";
  const notice = byId("hidden-matches");
  notice.hidden = !hidden;
  notice.replaceChildren(
    `The filters hide ${count(hidden, matches.length ? `more ${data.noun}` : data.noun)} that the search finds. `,
    button("link", () => choose(NO_FILTERS), "Clear the filters"));

  // The rows on both sides of the reader's place are drawn, so that the screen is as it was.
  const place = choices.at.includes("/") ? matches.findIndex((stage) => keyOf(stage) === choices.at) : -1;
  const start = place > MAX_ROWS_BEFORE ? place - PAGE_SIZE / 2 : 0;
  listed = { matches, scope, start, end: start };
  byId("stages").replaceChildren();
  showMore(Math.ceil((place + 1 - start) / PAGE_SIZE + 0.4) * PAGE_SIZE);
}

const rowViews = (start, end) => listed.matches.slice(start, end).map((stage) => stageView(stage, listed.scope));

// Both return the added row that is next to the old ones.
function showMore(rows = PAGE_SIZE) {
  const added = rowViews(listed.end, listed.end + rows);
  byId("stages").append(...added);
  listed.end += added.length;
  drawStatus();
  return added[0];
}

function showEarlier() {
  const added = rowViews(Math.max(0, listed.start - PAGE_SIZE), listed.start);
  byId("stages").prepend(...added);
  listed.start -= added.length;
  drawStatus();
  return added.at(-1);
}

function drawStatus() {
  const { matches, scope, start, end } = listed;
  const kind = shownKind(choices, scope);
  const size = (stages) => stages.reduce((total, stage) => total + weight(stage, kind), 0);
  // Rows that stand for no test, such as a file with a warning, are counted only if there is nothing else.
  const [shown, total, noun] = size(matches) ? [size(matches.slice(start, end)), size(matches), nounOf(kind)] : [end - start, matches.length, "result"];
  byId("count").textContent = total ? `Showing ${number(shown)} of ${count(total, noun)}` : `No ${data.noun} matches`;
  byId("earlier").hidden = !start;
  byId("more").hidden = end === matches.length;
  const signs = Object.entries(SIGNS).filter(([kind]) => byId("stages").querySelector(`.cell.${kind}`));
  byId("key").replaceChildren(...signs.map(([kind, sign]) => element("span", kind, element("b", "", sign), ` ${KINDS[kind][0]}`)));
}
