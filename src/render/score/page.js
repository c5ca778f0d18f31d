// The reader's choices live in the address, after the #, so that links, reload and Back keep them.
const byId = (id) => document.getElementById(id);
const tasks = [...document.querySelectorAll(".task")];
const samples = [...document.querySelectorAll(".sample")];

function link(fields, ...content) {
  const anchor = document.createElement("a");
  anchor.href = `#${new URLSearchParams(fields)}`;
  anchor.append(...content);
  return anchor;
}

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(["task", "status", "search", "line"].map((name) => [name, fields.get(name) ?? ""]));
}

function draw({ task, status, search }) {
  const hasStatus = ({ dataset }) => !status || (status === "not-passed" ? dataset.status !== "passed" : dataset.status === status);
  const mentions = (node) => node.textContent.toLowerCase().includes(search.toLowerCase());
  for (const section of tasks) {
    const isChosen = !task || section.dataset.task === task;
    const isNamed = mentions(section.querySelector("h3"));
    for (const sample of section.querySelectorAll(".sample")) {
      sample.hidden = !(isChosen && hasStatus(sample) && (isNamed || mentions(sample)));
    }
    section.hidden = section.dataset.task !== task && !section.querySelector(".sample:not([hidden])");
  }
  byId("count").textContent = `Showing ${samples.filter((sample) => !sample.hidden).length} of ${samples.length}`;
  byId("all").hidden = !(task || status || search);
}

function followAddress() {
  const choices = readAddress();
  byId("status").value = choices.status;
  // A link may be older than the report, so a status that this one lacks is dropped.
  if (byId("status").selectedIndex < 0) byId("status").value = choices.status = "";
  byId("search").value = choices.search;
  draw(choices);
  const opened = samples.find((sample) => sample.dataset.line === choices.line);
  if (opened) opened.firstElementChild.open = true;
  if (location.hash) byId("samples").scrollIntoView();
  opened?.scrollIntoView({ block: "nearest" });
}

function followControls() {
  const choices = { task: readAddress().task, status: byId("status").value, search: byId("search").value };
  try {
    history.replaceState(null, "", `#${new URLSearchParams(Object.entries(choices).filter(([, value]) => value))}`);
  } catch {
    // A sandboxed frame has no history. The page works without it.
  }
  draw(choices);
}

// The table lists the tasks in the order of their sections.
document.querySelectorAll('#tasks [scope="row"]').forEach((cell, index) => {
  cell.append(link({ task: tasks[index].dataset.task }, ...cell.childNodes));
});
for (const sample of samples) {
  sample.querySelector("summary").append(link({ task: sample.parentNode.dataset.task, line: sample.dataset.line }, "link"));
}
byId("filters").hidden = false;
byId("status").addEventListener("change", followControls);
byId("search").addEventListener("input", followControls);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", followAddress);
followAddress();
