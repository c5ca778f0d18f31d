// The list of stages with its filters. It draws a screenful at a time.

const PAGE_SIZE = 100;
let listed = { matches: [], scope: null, drawn: 0, ahead: [] };

function drawFilters(scope, totals) {
  if (byId("search").value !== choices.search) byId("search").value = choices.search;
  const chosen = shownKind(choices, scope);
  const kinds = new Set([...(scope.isPair ? ["changed"] : []), ...tileKinds(scope, totals), chosen]);
  kinds.delete("all");
  const label = (kind) => `${KINDS[kind][0]} (${number(totals.kinds.get(kind) ?? 0)})`;
  fillSelect(byId("show"), [["all", "all"], ...[...kinds].map((kind) => [kind, label(kind)])], chosen);
  const categories = [...new Set([...totals.categories.keys(), choices.category])].filter(Boolean).sort();
  fillSelect(byId("category"), [["", "all"], ...categories.map((name) => [name, name])], choices.category);

  // The choices whose controls are out of sight.
  const cause = data.causes.find(({ id }) => id === choices.cause)?.title ?? choices.cause;
  const chips = [
    [choices.to, scope.isPair ? `${choices.from} to ${choices.to}` : `on ${choices.to}`, () => choosePythons("", "")],
    [cause, `cause: ${cause}`, () => choose({ cause: "" })],
    [choices.warning, choices.warning, () => choose({ warning: "" })],
  ];
  byId("chips").replaceChildren(...chips.filter(([isSet]) => isSet).map(([, text, remove]) => {
    const chip = button("", () => { remove(); byId("search").focus({ preventScroll: true }); }, `${text} ✕`);
    chip.setAttribute("aria-label", `Remove the filter ${text}`);
    return chip;
  }));
}

function drawList(scope) {
  const { matches, hidden, unsearched } = select(choices, scope);
  byId("unsearched").textContent = unsearched ? `The checks and source of ${count(unsearched, "stage")} are not in this page, and were not searched.` : "";
  const notice = byId("hidden-matches");
  notice.hidden = !hidden;
  notice.replaceChildren(
    `The filters hide ${count(hidden, matches.length ? "more stage" : "stage")} that the search finds. `,
    button("link", () => choose(NO_FILTERS), "Clear the filters"));

  // A stage that the address opens is shown even if it lies far down the list.
  const wanted = new Set(choices.open);
  const ahead = wanted.size ? matches.slice(PAGE_SIZE).filter((stage) => wanted.has(keyOf(stage))) : [];
  listed = { matches: matches.filter((stage) => !ahead.includes(stage)), scope, drawn: 0, ahead };
  byId("stages").replaceChildren(...ahead.map((stage) => stageView(stage, scope)));
  showMore();
}

// Returns the first row that it added.
function showMore() {
  const { matches, scope, drawn, ahead } = listed;
  const added = matches.slice(drawn, drawn + PAGE_SIZE).map((stage) => stageView(stage, scope));
  byId("stages").append(...added);
  listed.drawn += added.length;
  const [shown, total] = [listed.drawn + ahead.length, matches.length + ahead.length];
  byId("count").textContent = total ? `Showing ${number(shown)} of ${count(total, "stage")}` : "No stage matches";
  byId("more").hidden = shown === total;
  const signs = Object.entries(SIGNS).filter(([kind]) => byId("stages").querySelector(`.cell.${kind}`));
  byId("key").replaceChildren(...signs.map(([kind, sign]) => element("span", kind, element("b", "", sign), ` ${KINDS[kind][0]}`)));
  return added[0];
}
