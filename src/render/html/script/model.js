// The stages that data.rs embeds, and which of them a reader's choices leave.

const FINDINGS = ["drifted", "flaky", "aborted", "corrupt", "unrecorded"];
const CHANGES = ["stops", "starts", "differs-otherwise"];

// Every kind of stage that the list can be narrowed to: its name, and what that means.
const KINDS = {
  failing: ["failing the run", "Not reproduced, and not accepted by the baseline"],
  accepted: ["accepted", "Not reproduced, as the baseline expects"],
  drifted: ["drifted", "The result steadily differs from the recording"],
  flaky: ["flaky", "The result changes from one run to the next"],
  aborted: ["aborted", "Ended by a limit or the sandbox"],
  corrupt: ["corrupt", "A wrong digest, or a recording that contradicts itself"],
  unrecorded: ["unrecorded", "No recording to compare with"],
  warned: ["with a new warning", "Python warns of something that it did not before"],
  reproduced: ["reproduced", "The result is as recorded, failures included"],
  changed: ["changed", "Not the same result on both"],
  stops: ["no longer reproduced", "As recorded on the first Python only"],
  starts: ["newly reproduced", "As recorded on the second Python only"],
  "differs-otherwise": ["drifted in another way", "Not as recorded on either, and not alike"],
  "no-claim": ["not comparable", "Flaky, aborted, not run, or different even where it was recorded"],
  same: ["unchanged", "The same result on both"],
};

// The stages come with findings first: those that fail the run, then accepted ones.
function readData() {
  const { stages: rows, run } = JSON.parse(byId("data").textContent);
  const { strings, profiles } = run;
  for (const profile of profiles) {
    const findings = profile.cells.filter((cell) => cell && cell.verdict !== "reproduced");
    profile.urgency = findings.some((cell) => !cell.accepted) ? 0 : findings.length ? 1 : 3;
  }
  const byUrgency = [[], [], [], []];
  const uses = new Map();
  let record;
  for (const [id, title, category, name, summary, file, profile, causes, warnings, detail] of rows) {
    if (id !== null) {
      uses.set(id, (uses.get(id) ?? 0) + 1);
      record = { id, title: title ?? "", category: strings[category], repeat: uses.get(id) };
    }
    const { urgency } = profiles[profile];
    byUrgency[Math.min(urgency, warnings.length ? 2 : 3)].push({
      record, profile, causes, warnings, detail,
      name: strings[name], summary: strings[summary], file: strings[file], searchText: "",
    });
  }
  return { ...run, stages: [].concat(...byUrgency) };
}

const data = readData();
const cellsOf = (stage) => data.profiles[stage.profile].cells;
// What names a stage in the address. Ids may repeat.
const keyOf = ({ record, name }) => `${record.id}${record.repeat > 1 ? `~${record.repeat}` : ""}/${name}`;

// The Pythons that the reader looks at: all of them, one, or the change from one to another.
class Scope {
  constructor({ from, to }) {
    [this.from, this.to] = [from, to].map((label) => data.pythons.indexOf(label));
    this.isPair = this.from >= 0 && this.to >= 0;
    this.kindsByProfile = data.profiles.map((profile) => this.kindsOfProfile(profile));
  }

  has(column) {
    return this.to < 0 || column === this.to || column === this.from;
  }

  // The first is the one that stands for the stage as a whole.
  kindsOfProfile({ cells, effects }) {
    if (this.isPair) {
      const effect = effects[this.from][this.to];
      return CHANGES.includes(effect) ? [effect, "changed"] : [effect];
    }
    const seen = cells.filter((cell, column) => cell && this.has(column));
    const findings = seen.filter((cell) => cell.verdict !== "reproduced");
    if (!findings.length) return seen.length ? ["reproduced"] : [];
    const verdicts = FINDINGS.filter((verdict) => findings.some((cell) => cell.verdict === verdict));
    return [...verdicts, findings.every((cell) => cell.accepted) ? "accepted" : "failing"];
  }

  kinds(stage) {
    const kinds = this.kindsByProfile[stage.profile];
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
  const { record, name, summary, file, causes, warnings } = stage;
  const texts = [record.id, name, record.title, record.category, summary, file];
  for (const cell of cellsOf(stage)) texts.push(cell?.verdict);
  for (const [cause] of causes) texts.push(data.causes[cause].title);
  for (const [word] of warnings) texts.push(data.strings[word]);
  if (stage.detail) {
    const { sha256, contract, checks, source, outcomes } = JSON.parse(stage.detail);
    texts.push(sha256, contract, ...(source?.lines ?? []));
    for (const [label, , actual, expected] of checks) texts.push(label, joined(actual), joined(expected));
    for (const { summary, lines, excerpts, notes, differences, marks } of outcomes) {
      texts.push(summary, ...lines, ...excerpts, ...notes);
      for (const [subject, recorded, observed] of differences) texts.push(subject, joined(recorded), joined(observed));
      for (const [, said, values] of marks) texts.push(said, ...values.map(([, value]) => joined(value)));
    }
  }
  return folded(texts.join("\n"));
}

// With no choice made, a pair of Pythons shows what changes and anything else shows all.
const shownKind = (choices, scope) => choices.show || (scope.isPair ? "changed" : "all");

// The stages that the choices leave, how many more the search alone would find, and of how many
// it could read only the row.
function select(choices, scope) {
  const terms = folded(choices.search).split(/\s+/).filter(Boolean);
  const isFound = (stage) => {
    stage.searchText ||= searchText(stage);
    return terms.every((term) => stage.searchText.includes(term));
  };
  const found = terms.length ? data.stages.filter(isFound) : data.stages;
  const { category, cause, warning } = choices;
  const kind = shownKind(choices, scope);
  const matches = found.filter((stage) =>
    (kind === "all" ? scope.kinds(stage).length : scope.kinds(stage).includes(kind)) &&
    (!category || stage.record.category === category) &&
    (!cause || scope.causes(stage).some(({ id }) => id === cause)) &&
    (!warning || scope.warnings(stage).includes(warning)));
  const hidden = terms.length ? found.length - matches.length : 0;
  return { matches, hidden, unsearched: terms.length ? data.stages.filter((stage) => !stage.detail).length : 0 };
}
