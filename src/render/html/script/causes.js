// The causes of drift: where each shows in the project, what to do about it, and the evidence.

const FIRST_CAUSES = 6;
let shownCauses = FIRST_CAUSES;

function linkView(address) {
  const [release, pep] = [address.match(/whatsnew\/(\d+\.\d+)/), address.match(/pep-0*(\d+)/)];
  const topic = address.split("#")[1] ?? address.split("/").at(-1).replace(".html", "");
  const name = release ? `What's new in ${release[1]}` : pep ? `PEP ${pep[1]}` : `Documentation of ${topic}`;
  return Object.assign(element("a", "", name), { href: address, rel: "noreferrer" });
}

// One place in the project, with the first of the tests that it changes.
function exampleView({ origin, name, result: { lines, diffs, sides, differences } }) {
  const rows = differences.map(([subject, ...values]) => [subject ? `${name}: ${subject}` : name, ...values]);
  return element("div", "example",
    origin && originView(origin, sides, rows),
    !origin && rows.length && tableView(["", ...sides], rows),
    ...diffs.map(diffView),
    ...lines.map((line) => element("p", "", rows.length ? line : `${name}: ${line}`)));
}

function causeView(cause, sizes) {
  const { id, title, good, bad, examples, places, reproducer, outputs, replacement, links } = cause;
  const printed = (python, index) =>
    element("div", "", element("h3", "", `${python} prints`), element("pre", "", outputs[index]));
  const place = examples[0]?.origin?.place;
  const summary = [
    element("span", "size", describe(sizes)),
    element("span", "", element("span", "title", title), " ",
      place && element("code", "place", place + (places > 1 ? ` and ${count(places - 1, "more place")}` : ""))),
    element("span", "aside", `${good ? `same on ${good}, ` : ""}differs on ${bad}`),
  ];
  const list = () => chooseAndShowList({ cause: id, show: "" });
  const first = examples[0]?.result;
  const rerun = first?.runs.find(([column]) => column === first.nearest)?.[1];
  return rememberedRow(causeKey(id), summary, () => element("div", "detail",
    ...examples.map(exampleView),
    cause.package && element("p", "", `Package: ${cause.package}`),
    replacement && element("p", "", `Use instead: ${replacement}`),
    first && nextView(examples[0].next),
    rerun && element("div", "rerun", element("h3", "", "Run it again"), copyable(rerun)),
    reproducer && good && element("div", "program",
      element("h3", "", "A short program that shows it"), copyable(reproducer),
      element("div", "outputs", ...[good, bad].map(printed))),
    element("div", "links", button("link", list, `List the ${describe(sizes)}`), ...links.map(linkView))));
}

// Worst first, as in the terminal. Between two Pythons, by the stages that each changes there.
function drawCauses(scope, { causes: totals }) {
  const causes = data.causes.filter((cause) => totals.has(cause));
  if (scope.to >= 0) causes.sort((a, b) => sum(totals.get(b)) - sum(totals.get(a)));
  const wanted = new Set([choices.at, causeKey(choices.cause), ...choices.open]);
  const shown = causes.slice(0, Math.max(shownCauses, causes.findLastIndex(({ id }) => wanted.has(causeKey(id))) + 1));
  byId("cause-list").replaceChildren(...shown.map((cause) => causeView(cause, totals.get(cause))));
  byId("causes").hidden = !causes.length;
  byId("cause-count").textContent = causes.length > 1 ? `${number(causes.length)} found, worst first` : "";
  byId("more-causes").hidden = shown.length === causes.length;
  byId("more-causes").textContent = `Show more (${number(causes.length - shown.length)} left)`;
}
