// What is chosen, and how clicks, keys and the address change it.
const NOTHING = { finding: null, module: null, search: "", node: null, run: null, folded: null };
// `run` is the run that is open, and `folded` a closed one that the keyboard has reached.
let state = { ...NOTHING };
let matches = [];
let isNewSearch = false; // its first step goes to the best match, whichever node is open

const findingNames = data.findings.map(({ rule }, index) => {
  const earlier = data.findings.slice(0, index).filter((other) => other.rule === rule).length;
  return earlier ? `${rule}.${earlier + 1}` : rule;
});

function address() {
  const parts = new URLSearchParams();
  if (state.finding !== null) parts.set("finding", findingNames[state.finding]);
  if (state.module !== null) parts.set("module", modules[state.module].name);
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
  const module = found(modules.findIndex(({ name }) => name === parts.get("module")));
  state = { ...NOTHING, finding, module, node, run: run || null, search: parts.get("search") || "" };
  byId("search").value = state.search;
  matches = search(state.search);
  isNewSearch = false;
  render(true);
}

// `zoomsIn` is for a box that the user has not seen yet. One that was clicked keeps its size.
function go(changes, zoomsIn = false) {
  Object.assign(state, { folded: null }, changes);
  if (address() !== (location.hash || "#")) history.pushState(null, "", address());
  render(zoomsIn);
}

function goToNode(node, changes = {}, zoomsIn = true) {
  go({ node, run: data.nodes[node].run, ...changes }, zoomsIn);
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
  return (data.findings[state.finding] || modules[state.module])?.nodes || matches;
}

function boxOf(index) {
  return byId("node" + index) || byId(data.nodes[index].run);
}

function step(by) {
  const following = (items, at) => items[at < 0 ? (by > 0 ? 0 : items.length - 1) : (at + by + items.length) % items.length];
  const from = isNewSearch ? -1 : tour().indexOf(state.node);
  isNewSearch = false;
  if (tour().length) return goToNode(following(tour(), from));
  if (state.search) return;
  const boxes = [...new Set(data.order.map(boxOf))].filter(Boolean);
  const { id } = following(boxes, boxes.indexOf(stage.querySelector(".chosen"))) || { id: "" };
  if (id.startsWith("run")) go({ node: null, folded: id }, true);
  else if (id) goToNode(Number(id.slice("node".length)));
}

function position() {
  const [count, at] = [tour().length, tour().indexOf(state.node)];
  const isEnterOurs = !document.activeElement.matches(TAKES_ENTER);
  if (state.folded) return "A folded run" + (isEnterOurs ? ": Enter opens it" : "");
  if (at >= 0 && !isNewSearch) return `${at + 1} of ${count}`;
  if (state.finding !== null) return count ? `${count} in this finding` : "This finding is about no node";
  if (state.module !== null) return `${count} in this module`;
  if (count) return `${count} ${count > 1 ? "matches" : "match"}` + (isEnterOurs ? ": press Enter" : "");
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

function render(zoomsIn) {
  byId("run").hidden = !state.run;
  byId("run-title").textContent = data.runs[state.run] || "";
  byId("node").hidden = state.node === null;
  if (state.node !== null) fillNodePanel(state.node, closeNode);
  showPicture(state.run || "whole");
  const chosen = state.node === null ? byId(state.folded) : boxOf(state.node);
  mark("chosen", [chosen, cards[state.finding], moduleRows[state.module]]);
  renderTour();
  colourByTime();
  if (chosen && zoomsIn) makeLegible();
  if (chosen) reveal(chosen);
  cards[state.finding]?.scrollIntoView({ block: "nearest" });
}

// Begins the tour of a finding or a module, or goes to one node.
function choose([node], tourOf = {}) {
  const changes = { finding: null, module: null, ...tourOf };
  clearSearch();
  if (node === undefined) go({ ...changes, node: null });
  else goToNode(node, changes);
}

function clearSearch() {
  [state.search, byId("search").value, matches, isNewSearch] = ["", "", [], false];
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

function enter() {
  if (state.folded) go({ run: state.folded });
  else if (matches.length) step(1);
}

const TAKES_ENTER = "button, summary, .finding";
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
  t: () => byId("heat").click(),
  "/": () => {
    byId("search").focus();
    byId("search").select();
  },
  "?": () => byId("key").togglePopover(),
  Enter: enter,
  Backspace: closeRun,
  Escape: closeInnermost,
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isTheBrowsers = event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented;
  const isTheTargets =
    target === byId("search") ||
    (key === "Enter" && target.closest(TAKES_ENTER)) ||
    (key === "Escape" && byId("key").matches(":popover-open")) ||
    (key.startsWith("Arrow") && target.closest("#node"));
  if (isTheBrowsers || isTheTargets || !Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  KEYS[key]();
  if ("np".includes(key) && state.folded) stage.focus(); // so that Enter opens it, and presses no button
});
for (const kind of ["focusin", "focusout"]) document.addEventListener(kind, () => (byId("position").textContent = position()));

// Typing only marks the matches, so that a search that fails has moved nothing.
byId("search").addEventListener("input", ({ target }) => {
  Object.assign(state, { search: target.value.trim(), finding: null, module: null, folded: null });
  matches = search(state.search);
  isNewSearch = Boolean(state.search);
  mark("chosen", [state.node === null ? null : boxOf(state.node)]);
  renderTour();
});
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && matches.length) step(event.shiftKey ? -1 : 1);
  else if (event.key === "Enter" && state.folded) enter();
  if (event.key !== "Escape") return;
  event.preventDefault();
  stage.focus();
});

stage.addEventListener("click", ({ target }) => {
  const [, kind, number] = /^([a-z]+)(\d+)$/.exec(target.closest(".node")?.id) || [];
  if (drag?.moved || !kind) return;
  if (kind === "run") go({ node: null, run: kind + number });
  else goToNode(Number(number), {}, false);
});
// The first click of a double one moves the picture, so the second would land on something else.
let beganOnStage = false;
for (const kind of ["mousedown", "click"]) {
  document.addEventListener(kind, (event) => {
    if (event.detail <= 1) beganOnStage = event.composedPath().includes(stage);
    else if (beganOnStage) {
      event.preventDefault();
      event.stopPropagation();
    }
  }, true);
}
const BUTTONS = { next: "n", previous: "p", back: "Backspace", "zoom-in": "+", "zoom-out": "-", fit: "f" };
for (const [id, key] of Object.entries(BUTTONS)) {
  byId(id).addEventListener("click", ({ detail }) => {
    KEYS[key]();
    if (detail) stage.focus(); // after the mouse, Enter is the graph's again
  });
}
byId("heat").addEventListener("click", ({ detail }) => {
  byId("heat").setAttribute("aria-pressed", !isColouredByTime());
  colourByTime();
  if (detail) stage.focus();
});
window.addEventListener("popstate", readAddress);

fillHeader();
for (const line of data.cautions) add(add(byId("findings"), "p"), "strong", line);
if (data.survey) add(byId("findings"), "p", data.survey, "quiet");
const moduleRows = addTimes(choose);
addAccuracy(choose);
const cards = data.findings.map((finding, index) => addFinding(finding, () => choose(finding.nodes, { finding: index })));
readAddress();
