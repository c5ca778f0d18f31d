// Small builders. Text from records enters the page only as text nodes and attribute values.

const byId = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en-US");
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// Children that are null, false or empty are left out.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function button(className, onClick, ...children) {
  const node = element("button", className, ...children);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

// A row that opens. What `draw` returns is made only then.
function disclosure(summary, draw, isOpen) {
  const details = element("details", "", element("summary", "row", ...summary));
  const fill = () => details.open && details.childElementCount === 1 && details.append(draw());
  details.open = isOpen;
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

// Text that is meant to be pasted somewhere, and a button that copies it.
function copyable(text) {
  const block = element("pre", "", text);
  const copy = button("", async () => {
    try {
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(block);
      copy.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    setTimeout(() => (copy.textContent = "Copy"), 2000);
  }, "Copy");
  copy.setAttribute("aria-live", "polite");
  return element("div", "command", block, copy);
}

// Replaces a container's buttons, and keeps the keyboard on the one with the same value.
function replaceButtons(container, buttons) {
  const focused = container.contains(document.activeElement) ? document.activeElement.value : null;
  container.replaceChildren(...buttons);
  buttons.find((one) => one.value === focused)?.focus({ preventScroll: true });
}

// `options` are pairs of a value and its label.
function fillSelect(select, options, chosen) {
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  select.value = chosen;
}
