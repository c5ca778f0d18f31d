// One stage: its row in the list, and what the row opens to.

// The sign in each cell of the matrix, so that nothing rests on colour alone.
const SIGNS = { reproduced: "✓", warned: "w", drifted: "✕", flaky: "~", aborted: "!", corrupt: "?", unrecorded: "–", unchecked: "!", accepted: "a" };

// `3.12` for `3.12.14`, unless another Python would then have the same name.
const shortLabels = data.pythons.map((label) => label.replace(/(\d+\.\d+)\.\d+/, "$1"))
  .map((short, column, all) => (all.indexOf(short) === all.lastIndexOf(short) ? short : data.pythons[column]));

function cellKind(stage, column) {
  const { verdict, accepted } = cellsOf(stage)[column];
  if (verdict !== "reproduced") return accepted ? "accepted" : stage.isOwn ? ownKinds([verdict])[0] : verdict;
  return stage.warnings.some(([, on]) => on === column) ? "warned" : verdict;
}

function matrixView(stage, scope) {
  return element("span", "cells", ...cellsOf(stage).map((cell, column) => {
    if (!cell) return null;
    const kind = cellKind(stage, column);
    const view = element("span", `cell ${kind}`, element("i", "", SIGNS[kind]), shortLabels[column]);
    view.classList.toggle("aside-of-choice", !scope.has(column));
    view.title = `${data.pythons[column]}: ${KINDS[kind][0]}`;
    view.setAttribute("role", "img");
    view.setAttribute("aria-label", view.title);
    return view;
  }));
}

// A value comes in parts, of which every second one differs from the value beside it.
function valueView(parts) {
  if (!parts) return element("span", "muted", "nothing");
  return element("span", "", ...parts.map((part, index) => (index % 2 ? element("mark", "", part) : part)));
}

// Each row is a heading and two values.
function tableView(headings, rows) {
  const cell = (value, index) => {
    const view = element("td", "", valueView(value));
    view.dataset.heading = headings[index + 1];
    return view;
  };
  return element("table", "",
    element("thead", "", element("tr", "", ...headings.map((heading) => element("th", "", heading)))),
    element("tbody", "", ...rows.map(([heading, ...values]) => element("tr", "", element("th", "", heading), ...values.map(cell)))));
}

// A line of the project with its expression marked, and under it the Pythons as columns. `rows` are further
// differences between the two `sides`.
function originView({ place, line, source, values }, sides, rows) {
  const text = element("div", "marked", valueView(source));
  text.dataset.line = line;
  const pythons = values.map(([python]) => python);
  const own = values.length === 2 ? [[element("code", "", source[1] ?? "the line"), ...values.map(([, value]) => value)]] : [];
  const tables = pythons.join() === sides.join() ? [[sides, [...own, ...rows]]] : [[pythons, own], [sides, rows]];
  return element("div", "origin",
    element("h3", "", "In ", element("code", "", place)), element("div", "source", text),
    ...tables.map(([headings, some]) => some.length && tableView(["", ...headings], some)));
}

function diffView([heading, lines]) {
  const tones = { "-": "bad", "+": "good", " ": "" };
  const line = ([sign, parts]) => element("div", "", element("b", tones[sign], `${sign} `), valueView(parts));
  return element("div", "diff", element("h3", "", heading), element("pre", "", ...lines.map(line)));
}

const nextView = (step) => element("p", "next", element("b", "", "Next: "), step);

function checksView(checks) {
  const outcome = (passed) => passed !== null && element("b", passed ? "reproduced" : "drifted", passed ? "pass" : "fail");
  const row = ([label, passed, ...values]) => [element("span", "", outcome(passed), " ", label), ...values];
  return tableView(["Check", "Actual", "Expected"], checks.map(row));
}

function sourceView({ firstLine, lines }, marks) {
  const view = element("div", "source");
  view.tabIndex = 0;
  view.setAttribute("role", "region");
  view.setAttribute("aria-label", "Source");
  lines.forEach((text, index) => {
    const here = marks.filter(([line]) => line === firstLine + index);
    view.appendChild(element("div", here.length ? "marked" : "", element("span", "", text))).dataset.line = firstLine + index;
    for (const [, said, values] of here) {
      const sides = values.map(([python, value]) => element("div", "", element("span", "muted", `${python}: `), valueView(value)));
      if (said || sides.length) view.append(element("div", "said", element("div", "", said, ...sides)));
    }
  });
  // The view has no size until it is in the page.
  requestAnimationFrame(() => {
    const marked = view.querySelector(".marked");
    const isOutOfSight = marked && marked.offsetTop > view.clientHeight / 2;
    if (isOutOfSight) view.scrollTop = marked.offsetTop - view.clientHeight / 3;
  });
  return view;
}

// The command names the Python that the reader chose, or else the one that the text speaks of.
function rerunView({ runs, nearest }, scope) {
  const wanted = [scope.to, scope.from, nearest].map((column) => runs.find(([on]) => on === column));
  const [column, command] = wanted.find(Boolean) ?? [];
  return command && element("div", "rerun", element("h3", "", `Run it again on ${data.pythons[column]}`), copyable(command));
}

function outcomeView(outcome, scope, hasCommand) {
  const { verdict, word, accepted, summary, runs, lines, excerpts, diffs, origins, next, sides, differences, notes } = outcome;
  const rows = differences.map(([subject, ...values]) => [subject || "the test", ...values]);
  const headings = sides.map((side) => (data.pythons.includes(side) ? side : side[0].toUpperCase() + side.slice(1)));
  const pythons = runs.map(([column]) => data.pythons[column]).join(", ");
  const rest = verdict === "reproduced" ? summary && `: ${summary}` : `${summary && ` (${summary})`}${accepted ? ", accepted by the baseline" : ""}`;
  return element("div", `outcome ${verdict}`,
    element("p", "", element("b", "", word), ` on ${pythons}${rest}`),
    ...lines.map((line) => element("p", "", line)),
    ...excerpts.map((excerpt) => element("pre", "", excerpt)),
    ...origins.map((origin, index) => originView(origin, headings, index ? [] : rows)),
    !origins.length && rows.length && tableView(["Difference", ...headings], rows),
    ...diffs.map(diffView),
    next && nextView(next),
    ...notes.map((note) => element("p", "muted small", `Note: ${note}`)),
    hasCommand && rerunView(outcome, scope));
}

// Says what is missing, and how to get it.
function leftOutView({ record, file }) {
  const command = `failmap show ${file} --id ${record.id}`;
  const needsNoQuotes = /^\w[\w.+-]*$/.test(record.id) && /^[\w./][\w./+-]*$/.test(file);
  return element("div", "left-out",
    element("p", "muted", "The contract, checks and source are left out: to stay quick, a report has room for those of its first stages only. ",
      element("code", "", "failmap show"), " prints them."),
    needsNoQuotes && copyable(command));
}

function detailView(stage, scope) {
  const warnings = scope.warnings(stage).map((warning) => element("p", "notice", `New warning: ${warning}`));
  if (!stage.detail) {
    const isFinding = data.profiles[stage.profile].urgency < 2;
    if (stage.isOwn && !isFinding) return element("div", "detail", ...warnings, element("p", "", stage.summary));
    return element("div", "detail", ...warnings,
      isFinding && element("p", "muted", "There was no room for what differs. The JSON report has every finding in full."),
      !stage.isOwn && leftOutView(stage));
  }
  const { about, withheld, outcomes: all, contract, checks, moreChecks, source, isBrief } = JSON.parse(stage.detail);
  const outcomes = all.filter(({ runs }) => runs.some(([column]) => scope.has(column)));
  const section = (heading, ...content) => element("div", "", element("h3", "", heading), ...content);
  const isCut = source && source.lines.length < source.totalLines;
  return element("div", "detail",
    element("p", "muted small", about),
    withheld.length && element("p", "muted small", `Withheld in this case: ${withheld.join(", ")}`),
    ...warnings,
    ...outcomes.map((outcome, index) => outcomeView(outcome, scope, index === 0 || outcome.verdict !== "reproduced")),
    contract && section("Contract", element("p", "", contract)),
    source && section(isCut ? `Source (${source.lines.length} of ${number(source.totalLines)} lines)` : "Source",
      sourceView(source, outcomes.flatMap(({ marks }) => marks))),
    checks.length && section((stage.isOwn ? "Checks" : "Recorded checks") + (moreChecks ? ` (the first ${checks.length} of ${number(checks.length + moreChecks)})` : ""),
      checksView(checks)),
    isBrief && leftOutView(stage));
}

function stageView(stage, scope) {
  const kinds = scope.kinds(stage);
  const verdicts = scope.isPair ? [cellsOf(stage)[scope.to]?.verdict] : scope.kindsByProfile[stage.profile];
  const kind = stage.role === "skipped" ? "skipped" : (stage.isOwn ? ownKinds(verdicts) : verdicts)[0];
  const word = stage.isOwn ? KINDS[kind]?.[0] : kind;
  const tag = (one, text) => kinds.includes(one) && element("span", `badge ${one}`, text);
  const failsAlike = stage.isOwn && kind === "reproduced" && /^(failed|error|crashed)/.test(stage.summary);
  const heading = [
    element("span", "", element("span", `badge ${kind}`, word ?? "not run")),
    element("span", "", element("b", "", stage.label), ` ${stage.size > 1 ? count(stage.size, stage.noun) : stage.record.title} `,
      tag("now-fails", "now fails"), " ", tag("accepted", "accepted"), " ", tag("warned", "warning"),
      failsAlike && element("span", "badge same", "fails alike")),
    data.pythons.length > 1 ? matrixView(stage, scope) : element("span", "aside", stage.summary),
  ];
  return rememberedRow(keyOf(stage), heading, () => detailView(stage, scope));
}
