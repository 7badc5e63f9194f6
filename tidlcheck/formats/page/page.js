// What is chosen, and how clicks, keys and the address change it.
const NOTHING = { finding: null, search: "", node: null, run: null, folded: null };
// `run` is the run that is open, and `folded` a closed one that the keyboard has reached.
let state = { ...NOTHING };
let matches = [];

const findingNames = data.findings.map(({ rule }, index) => {
  const earlier = data.findings.slice(0, index).filter((other) => other.rule === rule).length;
  return earlier ? `${rule}.${earlier + 1}` : rule;
});

function address() {
  const parts = new URLSearchParams();
  if (state.finding !== null) parts.set("finding", findingNames[state.finding]);
  if (state.search) parts.set("search", state.search);
  if (state.node !== null) parts.set("node", data.nodes[state.node].id);
  else if (state.run) parts.set("run", state.run);
  return "#" + parts;
}

function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const found = (index) => (index < 0 ? null : index);
  const node = found(data.nodes.findIndex(({ id }) => id === parts.get("node")));
  const run = node === null ? Object.keys(data.runs).find((id) => id === parts.get("run")) : data.nodes[node].run;
  const finding = found(findingNames.indexOf(parts.get("finding")));
  state = { ...NOTHING, finding, node, run: run || null, search: parts.get("search") || "" };
  byId("search").value = state.search;
  matches = search(state.search);
  render();
}

function go(changes) {
  Object.assign(state, { folded: null }, changes);
  if (address() !== (location.hash || "#")) history.pushState(null, "", address());
  render();
}

function goToNode(node, changes = {}) {
  go({ node, run: data.nodes[node].run, ...changes });
}

// The terminal cuts long names to "...end", and folds modules into stages.*.se.
function search(text) {
  const wanted = text.trim().toLowerCase().replace(/^\.\.\./, "").replace(/ \.\.\./, " *");
  if (!wanted) return [];
  const pieces = wanted.split("*");
  const holds = (word) => {
    let from = 0;
    for (const piece of pieces) {
      const at = word.indexOf(piece, from);
      if (at < 0) return false;
      from = at + piece.length;
    }
    return true;
  };
  const [exact, partial] = [[], []];
  for (const index of data.order) {
    const node = data.nodes[index];
    const tensors = [...node.outputs, ...node.inputs].map(([name]) => name);
    const custom = node.attributes.filter(([name]) => name === "custom_code").map(([, value]) => value);
    const own = [node.name, node.title, `${node.title} ${node.name}`, node.module, node.line, ...custom];
    const words = [...own, ...tensors].map((word) => word.toLowerCase());
    if (words.slice(0, own.length + node.outputs.length).includes(wanted)) exact.push(index);
    else if (words.some(holds)) partial.push(index);
  }
  return [...exact, ...partial];
}

// The nodes that next and previous go through, if they are not all.
function tour() {
  return state.finding === null ? matches : data.findings[state.finding].nodes;
}

function boxOf(index) {
  return byId("node" + index) || byId(data.nodes[index].run);
}

function step(by) {
  const following = (items, at) => items[at < 0 ? (by > 0 ? 0 : items.length - 1) : (at + by + items.length) % items.length];
  if (tour().length) return goToNode(following(tour(), tour().indexOf(state.node)));
  const boxes = [...new Set(data.order.map(boxOf))].filter(Boolean);
  const { id } = following(boxes, boxes.indexOf(stage.querySelector(".chosen"))) || { id: "" };
  if (id.startsWith("run")) go({ node: null, folded: id });
  else if (id) goToNode(Number(id.slice("node".length)));
}

function position() {
  const [count, at] = [tour().length, tour().indexOf(state.node)];
  if (state.folded) return "A folded run: Enter opens it";
  if (at >= 0) return `${at + 1} of ${count}`;
  if (state.finding !== null) return count ? `${count} in this finding` : "This finding is about no node";
  if (count) return `${count} ${count > 1 ? "matches" : "match"}: press Enter`;
  return state.search ? "No match" : "";
}

function mark(className, elements) {
  for (const old of document.querySelectorAll(`#stage .${className}, #findings .${className}`)) old.classList.remove(className);
  for (const element of elements) element?.classList.add(className);
}

function renderTour() {
  mark("match", tour().map(boxOf));
  byId("position").textContent = position();
}

function render() {
  byId("run").hidden = !state.run;
  byId("run-title").textContent = data.runs[state.run] || "";
  byId("node").hidden = state.node === null;
  if (state.node !== null) fillNodePanel(state.node, closeNode);
  showPicture(state.run || "whole");
  const chosen = state.node === null ? byId(state.folded) : boxOf(state.node);
  mark("chosen", [chosen, cards[state.finding]]);
  renderTour();
  if (chosen) reveal(chosen);
  cards[state.finding]?.scrollIntoView({ block: "nearest" });
}

function chooseFinding(finding) {
  const [node] = data.findings[finding].nodes;
  clearSearch();
  if (node === undefined) go({ finding, node: null });
  else goToNode(node, { finding });
}

function clearSearch() {
  [state.search, byId("search").value, matches] = ["", "", []];
}

function closeNode() {
  if (byId("node").contains(document.activeElement)) stage.focus();
  go({ node: null });
}

function closeRun() {
  if (!state.run) return;
  go({ node: null, run: null, folded: state.run });
  stage.focus();
}

function closeInnermost() {
  if (state.node !== null) return closeNode();
  if (state.run) return closeRun();
  clearSearch();
  go(NOTHING);
}

const PAN = 80;
const KEYS = {
  ArrowLeft: () => pan(PAN, 0),
  ArrowRight: () => pan(-PAN, 0),
  ArrowUp: () => pan(0, PAN),
  ArrowDown: () => pan(0, -PAN),
  "+": () => zoom(1.3),
  "=": () => zoom(1.3),
  "-": () => zoom(1 / 1.3),
  f: () => fit(0),
  0: () => fit(0),
  n: () => step(1),
  p: () => step(-1),
  "/": () => byId("search").select(),
  "?": () => byId("key").togglePopover(),
  Enter: () => state.folded && go({ run: state.folded }),
  Backspace: closeRun,
  Escape: closeInnermost,
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isTheBrowsers = event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented;
  const isTheTargets =
    target === byId("search") ||
    (key === "Enter" && target.closest("button")) ||
    (key === "Escape" && byId("key").matches(":popover-open")) ||
    (key.startsWith("Arrow") && target.closest("#node"));
  if (isTheBrowsers || isTheTargets || !Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  KEYS[key]();
  if (state.folded) stage.focus(); // so that Enter opens it, and presses no button
});

// Typing only marks the matches, so that a search that fails has moved nothing.
byId("search").addEventListener("input", ({ target }) => {
  Object.assign(state, { search: target.value.trim(), finding: null, folded: null });
  matches = search(state.search);
  for (const card of cards) card.classList.remove("chosen");
  renderTour();
});
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && matches.length) step(event.shiftKey ? -1 : 1);
  if (event.key !== "Escape") return;
  event.preventDefault();
  stage.focus();
});

stage.addEventListener("click", ({ target }) => {
  const [, kind, number] = /^([a-z]+)(\d+)$/.exec(target.closest(".node")?.id) || [];
  if (drag?.moved || !kind) return;
  if (kind === "run") go({ node: null, run: kind + number });
  else goToNode(Number(number));
});
const BUTTONS = { next: "n", previous: "p", back: "Backspace", "zoom-in": "+", "zoom-out": "-", fit: "f" };
for (const [id, key] of Object.entries(BUTTONS)) byId(id).addEventListener("click", KEYS[key]);
window.addEventListener("popstate", readAddress);

fillHeader();
for (const line of data.cautions) add(add(byId("findings"), "p"), "strong", line);
const cards = data.findings.map((finding, index) => addFinding(finding, () => chooseFinding(index)));
if (data.costliest.length) add(byId("findings"), "h2", "Where the estimated time goes");
for (const cost of data.costliest) addCost(cost, () => cost.node !== null && goToNode(cost.node, { finding: null }));
readAddress();
