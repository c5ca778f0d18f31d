// The reader's choices and place live in the address, after the #, so that links, reload and Back keep them.
// The page is always drawn from the address, and never from what a control happens to show.

const NO_FILTERS = { from: "", to: "", show: "", category: "", cause: "", warning: "" };
const causeKey = (id) => `cause:${id}`;

// A link may be older than the report, so a Python or a kind that this one lacks is dropped.
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const read = { ...NO_FILTERS, search: "", at: "" };
  for (const name of Object.keys(read)) read[name] = fields.get(name) ?? "";
  if (!data.pythons.includes(read.to)) read.to = "";
  if (!data.pythons.includes(read.from) || !data.comparesPythons || !read.to) read.from = "";
  if (read.show !== "all" && !Object.hasOwn(KINDS, read.show)) read.show = "";
  if (!location.hash) return { ...read, at: "top", open: firstFinding() };
  const open = fields.getAll("open").filter(Boolean);
  const isFiltered = read.show || read.category || read.cause || read.warning || read.search;
  return { ...read, open, at: read.at || open.at(-1) || (isFiltered ? "list" : "top") };
}

// The page opens on its worst cause, or else on its first finding.
function firstFinding() {
  if (data.causes.length) return [causeKey(data.causes[0].id)];
  return data.stages.slice(0, 1).filter((stage) => data.profiles[stage.profile].urgency < 2).map(keyOf);
}

// `open` has the keys of the open causes and stages, and `at` is the key of what the reader looks at.
let choices = readAddress();
const CHOICES_CHANGED = "choices-changed";

const anchors = () => [...document.querySelectorAll("[data-at]")].filter((node) => node.offsetHeight);
const anchor = () => anchors().find((node) => node.dataset.at === choices.at);

// The history also keeps how far down the window the reader's place is, which a link leaves out.
function writeAddress(isNewStep) {
  const { open, ...others } = choices;
  const fields = [...Object.entries(others).filter(([, value]) => value), ...open.map((key) => ["open", key])];
  const address = `#${new URLSearchParams(fields).toString().replaceAll("%2F", "/").replaceAll("%3A", ":")}`;
  const state = { top: anchor()?.getBoundingClientRect().top };
  try {
    history[isNewStep && address !== location.hash ? "pushState" : "replaceState"](state, "", address);
  } catch {
    // A sandboxed frame has no history. The page works without it.
  }
}

// The place stays what the reader last used, for as long as that is on screen.
function rememberPlace() {
  const isOnScreen = (node) => {
    const { top, bottom } = node.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  };
  const current = anchor();
  if (!current || !isOnScreen(current)) choices.at = anchors().find(isOnScreen)?.dataset.at ?? choices.at;
  writeAddress(false);
}

function goToPlace() {
  if (choices.at === "list") byId("list").classList.add("is-visited");
  const node = anchor();
  const top = history.state?.top ?? (choices.at === "top" ? Infinity : 0);
  scrollTo(0, node ? Math.max(0, scrollY + node.getBoundingClientRect().top - top) : 0);
}

// Back undoes a choice, unless it only goes on from the one before, as typing does. Open causes stay open.
function choose(changes, isNewStep = true) {
  rememberPlace();
  const open = choices.open.filter((key) => data.causes.some(({ id }) => causeKey(id) === key));
  choices = { ...choices, open, at: "list", ...changes };
  writeAddress(isNewStep);
  dispatchEvent(new Event(CHOICES_CHANGED));
  writeAddress(false);
}

// For controls that are far above the list.
function chooseAndShowList(changes) {
  choose({ search: "", category: "", cause: "", warning: "", ...changes });
  byId("list").classList.add("is-visited");
  byId("list").scrollIntoView();
  byId("show").focus({ preventScroll: true });
  writeAddress(false);
}

// The kinds of stage and the causes of one choice of Pythons mean nothing in another.
function choosePythons(from, to, at = "top") {
  choose({ from, to, show: "", cause: "", warning: "", at });
}

// A row that opens, and that the address knows by `key`.
function rememberedRow(key, summary, draw) {
  const view = disclosure(summary, draw, choices.open.includes(key));
  view.dataset.at = key;
  view.addEventListener("toggle", () => {
    if (!view.isConnected || choices.open.includes(key) === view.open) return;
    choices.open = view.open ? [...choices.open, key] : choices.open.filter((other) => other !== key);
    choices.at = key;
    writeAddress(false);
  });
  return view;
}
