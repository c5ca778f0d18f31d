// The stages that data.rs embeds, and which of them a reader's choices leave.

const FINDINGS = ["drifted", "flaky", "aborted", "corrupt", "unrecorded"];
const CHANGES = ["stops", "starts", "differs-otherwise"];

// The stages come with findings first: those that fail the run, then accepted ones. A test or a script is a
// stage too. Its `size` is how many tests it stands for, and `role` is as in data.rs.
function readData() {
  const { stages: rows, run } = JSON.parse(byId("data").textContent);
  const { strings, profiles } = run;
  for (const profile of profiles) {
    const findings = profile.cells.filter((cell) => cell && cell.verdict !== "reproduced");
    profile.urgency = findings.some((cell) => !cell.accepted) ? 0 : findings.length ? 1 : 3;
  }
  const byUrgency = [[], [], [], [], []];
  const uses = new Map();
  let record;
  for (const [id, title, category, name, summary, file, profile, causes, warnings, detail, own] of rows) {
    if (id !== null) {
      uses.set(id, (uses.get(id) ?? 0) + 1);
      record = { id, title: title ?? "", category: strings[category], repeat: uses.get(id) };
    }
    const { urgency, cells } = profiles[profile];
    const [noun, size, role, label] = own ?? [null, 1, "judged", `${record.id} ${strings[name]}`];
    // Among the findings, drift comes before what could not be judged.
    const isDrift = urgency === 0 && cells.some((cell) => cell?.verdict === "drifted");
    byUrgency[isDrift ? 0 : 1 + Math.min(urgency, warnings.length ? 2 : 3)].push({
      record, profile, causes, warnings, detail, size, role, isOwn: Boolean(own),
      noun: own ? strings[noun] : "stage", label: label ?? `${record.id}::${strings[name]}`,
      name: strings[name], summary: strings[summary], file: strings[file], searchText: "",
    });
  }
  return { ...run, stages: [].concat(...byUrgency) };
}

const data = readData();
// The first of two ways to say a thing is for records, and the second for the user's own code.
const say = (forRecords, otherwise) => (data.isOfRecords ? forRecords : otherwise);

// Every kind of stage that the list can be narrowed to: its name, and what that means.
const KINDS = {
  failing: ["failing the run", `${say("Not reproduced", "A finding")}, and not accepted by the baseline`],
  accepted: ["accepted", `${say("Not reproduced, as", "A finding that")} the baseline expects`],
  drifted: [data.names.drifted, say("The result steadily differs from the recording", "Steadily does something else")],
  "now-fails": ["now failing", `Passed ${say("as recorded", "before")}, and listed first`],
  flaky: ["flaky", "The result changes from one run to the next"],
  aborted: ["aborted", "Ended by a limit or the sandbox"],
  corrupt: ["corrupt", "A wrong digest, or a recording that contradicts itself"],
  unrecorded: ["unrecorded", "No recording to compare with"],
  unchecked: [data.names.unchecked, "Refused, stopped, flaky or never run"],
  outside: ["outside any test", "A finding about the whole run, or a warning"],
  warned: ["with a new warning", "Python warns of something that it did not before"],
  reproduced: [data.names.reproduced, say("The result is as recorded, failures included", "Nothing differs, also where it fails")],
  skipped: ["skipped", "Skipped on the reference"],
  changed: ["changed", "Not the same result on both"],
  stops: [data.names.stops, `${say("As recorded", "As on the reference")} on the first Python only`],
  starts: [data.names.starts, `${say("As recorded", "As on the reference")} on the second Python only`],
  "differs-otherwise": [data.names.differsOtherwise, `Not ${say("as recorded", "as on the reference")} on either, and not alike`],
  "no-claim": ["not comparable", say("Flaky, aborted, not run, or different even where it was recorded", "Not checked on one of the two")],
  same: ["unchanged", "The same result on both"],
};

// These kinds count rows, since a warning belongs to a file and not to its tests.
const countsRows = (kind) => ["warned", "outside"].includes(kind);
const weight = (stage, kind) => (countsRows(kind) ? 1 : stage.size);
const nounOf = (kind) => (kind === "outside" ? "finding" : kind === "warned" && data.noun === "test" ? "file" : data.noun);
const increase = (totals, key, amount) => totals.set(key, (totals.get(key) ?? 0) + amount);
const sum = (totals) => [...totals.values()].reduce((a, b) => a + b, 0);
// `2 tests and 1 script`, from the total of each noun.
const describe = (totals) => [...totals].map(([noun, amount]) => count(amount, noun)).join(" and ");

const cellsOf = (stage) => data.profiles[stage.profile].cells;
// What names a stage in the address. Ids may repeat.
const keyOf = ({ record, name }) => `${record.id}${record.repeat > 1 ? `~${record.repeat}` : ""}/${name}`;

const isGate = (kind) => ["failing", "accepted"].includes(kind);

// As in the summary line, the user's own code has either changed or not been checked.
function ownKinds(kinds) {
  const rest = kinds.filter((kind) => !FINDINGS.includes(kind));
  return rest.length === kinds.length ? kinds : [kinds.includes("drifted") ? "drifted" : "unchecked", ...rest];
}

// The Pythons that the reader looks at: all of them, one, or the change from one to another.
class Scope {
  constructor({ from, to }) {
    [this.from, this.to] = [from, to].map((label) => data.pythons.indexOf(label));
    this.isPair = this.from >= 0 && this.to >= 0;
    this.kindsByProfile = data.profiles.map((profile) => this.kindsOfProfile(profile));
    this.ownKindsByProfile = this.kindsByProfile.map(ownKinds);
  }

  has(column) {
    return this.to < 0 || column === this.to || column === this.from;
  }

  // The first is the one that stands for the stage as a whole.
  kindsOfProfile({ cells, effects }) {
    if (this.isPair) {
      const effect = effects[this.from][this.to];
      if (!CHANGES.includes(effect)) return [effect];
      const [before, after] = [cells[this.from], cells[this.to]];
      const nowFails = (before.passes || effect === "stops") && (after.passes === false || effect === "starts");
      return [effect, "changed", ...(nowFails ? ["now-fails"] : [])];
    }
    const seen = cells.filter((cell, column) => cell && this.has(column));
    const findings = seen.filter((cell) => cell.verdict !== "reproduced");
    if (!findings.length) return seen.length ? ["reproduced"] : [];
    const verdicts = FINDINGS.filter((verdict) => findings.some((cell) => cell.verdict === verdict));
    if (findings.some((cell) => cell.passes === false)) verdicts.push("now-fails");
    return [...verdicts, findings.every((cell) => cell.accepted) ? "accepted" : "failing"];
  }

  kinds(stage) {
    let kinds = (stage.isOwn ? this.ownKindsByProfile : this.kindsByProfile)[stage.profile];
    if (kinds.length && stage.role === "skipped") kinds = ["skipped"];
    if (kinds.length && stage.role === "file") kinds = ["file"];
    if (stage.role === "outside" && kinds.length && !["reproduced", "same"].includes(kinds[0])) kinds = ["outside", ...kinds.filter(isGate)];
    return stage.warnings.length && this.warnings(stage).length ? [...kinds, "warned"] : kinds;
  }

  // Of a pair, those that come only with the second Python.
  warnings(stage) {
    const isOld = (word) => this.isPair && stage.warnings.some(([other, on]) => other === word && on === this.from);
    const isSeen = ([word, column]) => (this.to < 0 || column === this.to) && !isOld(word);
    return [...new Set(stage.warnings.filter(isSeen).map(([word]) => data.strings[word]))];
  }

  // The causes behind the outcomes in view. A stage can drift alike below and above the versions
  // that reproduce it, for two reasons, so the nearest change counts.
  causes(stage) {
    if (!stage.causes.length || this.to < 0) return stage.causes.map(([cause]) => data.causes[cause]);
    const [kind] = this.kindsByProfile[stage.profile];
    if (!["drifted", ...CHANGES].includes(kind)) return [];
    const [cells, drifting] = [cellsOf(stage), kind === "starts" ? this.from : this.to];
    const alike = stage.causes.filter(([, column]) => cells[column].outcome === cells[drifting].outcome);
    const gap = ([, column]) => Math.abs(column - drifting);
    const nearest = Math.min(...alike.map(gap));
    return alike.filter((one) => gap(one) === nearest).map(([cause]) => data.causes[cause]);
  }
}

const folded = (text) => text.normalize("NFC").toLowerCase();
const joined = (parts) => parts?.join("") ?? "";

// All that the page shows of a stage, open or not.
function searchText(stage) {
  const { record, label, summary, file, causes, warnings } = stage;
  const texts = [label, record.title, record.category, summary, file];
  for (const cell of cellsOf(stage)) texts.push(cell?.verdict, cell?.passes === false ? "now fails" : "");
  for (const [cause] of causes) texts.push(data.causes[cause].title);
  for (const [word] of warnings) texts.push(data.strings[word]);
  if (stage.detail) {
    const { about, contract, checks, source, outcomes } = JSON.parse(stage.detail);
    texts.push(about, contract, ...(source?.lines ?? []));
    for (const [label, , actual, expected] of checks) texts.push(label, joined(actual), joined(expected));
    for (const { summary, lines, excerpts, notes, differences, marks, origins, diffs, word } of outcomes) {
      for (const [heading, changed] of diffs) texts.push(heading, ...changed.map(([, parts]) => joined(parts)));
      for (const { place, source, values } of origins) texts.push(place, joined(source), ...values.map(([, value]) => joined(value)));
      texts.push(word, summary, ...lines, ...excerpts, ...notes);
      for (const [subject, recorded, observed] of differences) texts.push(subject, joined(recorded), joined(observed));
      for (const [, said, values] of marks) texts.push(said, ...values.map(([, value]) => joined(value)));
    }
  }
  return folded(texts.join("\n"));
}

// With no choice made, a pair of Pythons shows what changes and anything else shows all.
const shownKind = (choices, scope) => choices.show || (scope.isPair ? "changed" : "all");

// The stages that the choices leave, how many more the search alone would find, and of how many it could read only
// the row. Also the size of each kind and each category under the other filters.
function select(choices, scope) {
  const terms = folded(choices.search).split(/\s+/).filter(Boolean);
  const isFound = (stage) => {
    stage.searchText ||= searchText(stage);
    return terms.every((term) => stage.searchText.includes(term));
  };
  const found = terms.length ? data.stages.filter(isFound) : data.stages;
  const { category, cause, warning } = choices;
  const kind = shownKind(choices, scope);
  const [kinds, categories, nowFailing, others] = [new Map(), new Map(), [], []];
  for (const stage of found) {
    const own = scope.kinds(stage);
    if (!own.length || (cause && !scope.causes(stage).some(({ id }) => id === cause))) continue;
    if (warning && !scope.warnings(stage).includes(warning)) continue;
    const [hasKind, hasCategory] = [kind === "all" || own.includes(kind), !category || stage.record.category === category];
    if (hasCategory) for (const one of ["all", ...own]) increase(kinds, one, weight(stage, one));
    if (hasKind) increase(categories, stage.record.category, weight(stage, kind));
    if (hasKind && hasCategory) (own.includes("now-fails") && !own.includes("accepted") ? nowFailing : others).push(stage);
  }
  const matches = nowFailing.concat(others);
  const hidden = terms.length ? found.length - matches.length : 0;
  const unsearched = terms.length ? data.stages.filter((stage) => !stage.detail && !stage.isOwn).length : 0;
  return { matches, hidden, unsearched, kinds, categories };
}
