// The reader's choices live in the address, after the #, so that links, reload and Back keep them.
// The page is always drawn from the address, and never from what a control happens to show.

const NO_FILTERS = { from: "", to: "", show: "", category: "", cause: "", warning: "" };

// A link may be older than the report, so a Python or a kind that this one lacks is dropped.
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const read = { ...NO_FILTERS, search: "" };
  for (const name of Object.keys(read)) read[name] = fields.get(name) ?? "";
  if (!data.pythons.includes(read.to)) read.to = "";
  if (!data.pythons.includes(read.from) || !data.comparesPythons || !read.to) read.from = "";
  if (read.show !== "all" && !Object.hasOwn(KINDS, read.show)) read.show = "";
  // With no causes to open on, the page opens on its first finding.
  const [first] = data.stages;
  const isFresh = !location.hash && !data.causes.length && first && data.profiles[first.profile].urgency < 2;
  return { ...read, open: isFresh ? [keyOf(first)] : fields.getAll("open").filter(Boolean) };
}

let choices = readAddress();
const CHOICES_CHANGED = "choices-changed";

function writeAddress(isNewStep) {
  const { open, ...filters } = choices;
  const fields = [...Object.entries(filters).filter(([, value]) => value), ...open.map((key) => ["open", key])];
  const address = `#${new URLSearchParams(fields).toString().replaceAll("%2F", "/") || "open="}`;
  try {
    history[isNewStep && address !== location.hash ? "pushState" : "replaceState"](null, "", address);
  } catch {
    // A sandboxed frame has no history. The page works without it.
  }
}

// Back undoes a choice, unless it only goes on from the one before, as typing does.
function choose(changes, isNewStep = true) {
  choices = { ...choices, open: [], ...changes };
  writeAddress(isNewStep);
  dispatchEvent(new Event(CHOICES_CHANGED));
}

// For controls that are far above the list.
function chooseAndShowList(changes) {
  choose({ search: "", category: "", cause: "", warning: "", ...changes });
  byId("list").classList.add("is-visited");
  byId("list").scrollIntoView();
  byId("show").focus({ preventScroll: true });
}

// The kinds of stage and the causes of one choice of Pythons mean nothing in another.
function choosePythons(from, to) {
  choose({ from, to, show: "", cause: "", warning: "" });
}

function rememberOpen(key, isOpen) {
  if (choices.open.includes(key) === isOpen) return;
  choices.open = isOpen ? [...choices.open, key] : choices.open.filter((other) => other !== key);
  writeAddress(false);
}
