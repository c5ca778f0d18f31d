// One stage: its row in the list, and what the row opens to.

// The sign in each cell of the matrix, so that nothing rests on colour alone.
const SIGNS = { reproduced: "✓", warned: "w", drifted: "✕", flaky: "~", aborted: "!", corrupt: "?", unrecorded: "–", accepted: "a" };

// `3.12` for `3.12.14`, unless another Python would then have the same name.
const shortLabels = data.pythons.map((label) => label.replace(/(\d+\.\d+)\.\d+/, "$1"))
  .map((short, column, all) => (all.indexOf(short) === all.lastIndexOf(short) ? short : data.pythons[column]));

function cellKind(stage, column) {
  const { verdict, accepted } = cellsOf(stage)[column];
  if (verdict !== "reproduced") return accepted ? "accepted" : verdict;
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
  const { verdict, accepted, summary, runs, lines, excerpts, differences, notes } = outcome;
  const pythons = runs.map(([column]) => data.pythons[column]).join(", ");
  const rest = verdict === "reproduced" ? `: ${summary}` : `${summary && ` (${summary})`}${accepted ? ", accepted by the baseline" : ""}`;
  return element("div", `outcome ${verdict}`,
    element("p", "", element("b", "", verdict), ` on ${pythons}${rest}`),
    ...lines.map((line) => element("p", "", line)),
    ...excerpts.map((excerpt) => element("pre", "", excerpt)),
    differences.length && tableView(["Difference", "Recorded", "Now"], differences),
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
    return element("div", "detail", ...warnings,
      isFinding && element("p", "muted", "There was no room for what differs. The JSON report has every finding in full."),
      leftOutView(stage));
  }
  const { place, sha256, outcomes: all, contract, checks, moreChecks, source, isBrief } = JSON.parse(stage.detail);
  const outcomes = all.filter(({ runs }) => runs.some(([column]) => scope.has(column)));
  const section = (heading, ...content) => element("div", "", element("h3", "", heading), ...content);
  const isCut = source && source.lines.length < source.totalLines;
  return element("div", "detail",
    element("p", "muted small", `${place}. SHA-256 ${sha256}`),
    ...warnings,
    ...outcomes.map((outcome, index) => outcomeView(outcome, scope, index === 0 || outcome.verdict !== "reproduced")),
    contract && section("Contract", element("p", "", contract)),
    source && section(isCut ? `Source (${source.lines.length} of ${number(source.totalLines)} lines)` : "Source",
      sourceView(source, outcomes.flatMap(({ marks }) => marks))),
    checks.length && section(moreChecks ? `Recorded checks (the first ${checks.length} of ${number(checks.length + moreChecks)})` : "Recorded checks",
      checksView(checks)),
    isBrief && leftOutView(stage));
}

function stageView(stage, scope) {
  const [kinds, key] = [scope.kinds(stage), keyOf(stage)];
  const verdict = scope.isPair ? cellsOf(stage)[scope.to]?.verdict ?? "not run" : kinds[0];
  const tag = (kind, text) => kinds.includes(kind) && element("span", `badge ${kind}`, text);
  const heading = [
    element("span", "", element("span", `badge ${verdict}`, verdict)),
    element("span", "", element("b", "", `${stage.record.id} ${stage.name}`), ` ${stage.record.title} `,
      tag("accepted", "accepted"), " ", tag("warned", "warning")),
    data.pythons.length > 1 ? matrixView(stage, scope) : element("span", "aside", stage.summary),
  ];
  const view = disclosure(heading, () => detailView(stage, scope), choices.open.includes(key));
  view.addEventListener("toggle", () => view.isConnected && rememberOpen(key, view.open));
  return view;
}
