// The header, the findings and a node's panel. Names from the model reach them only as text.
const data = JSON.parse(byId("data").textContent);

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  if (text) element.textContent = text;
  if (className) element.className = className;
  return element;
}

// What stands between a pair of backticks becomes code.
function addLine(parent, label, text) {
  const line = add(parent, "p");
  if (label) add(line, "strong", label + " ");
  text.split(/`([^`]+)`/).forEach((part, place) => (place % 2 ? add(line, "code", part) : line.append(part)));
}

function addPlace(parent, text) {
  const line = add(parent, "p");
  add(line, "strong", "At: ");
  add(line, "code", text);
}

function addCommand(command, place) {
  const row = add(byId("commands"), "div", "", "command");
  add(row, "strong", place ? "Then:" : "Next:");
  const [code, button] = [add(row, "code", command), add(row, "button", "Copy")];
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code); // the browser allows only a copy by hand
      button.textContent = "Ctrl+C";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

function fillHeader() {
  byId("verdict").textContent = data.verdict + ".";
  byId("verdict").className = data.severity || "";
  for (const part of ["count", "time", "target"]) byId(part).textContent = data[part];
  byId("remarks").textContent = data.remarks.join(" ");
  data.commands.forEach(addCommand);
  if (data.guess) addLine(add(byId("commands"), "div", "", "quiet"), "", data.guess);
}

function addRemedy(parent, finding) {
  addLine(parent, "Fix:", finding.remedy);
  for (const line of finding.edits) addLine(parent, `${finding.framework}:`, line);
  if (finding.gain) addLine(parent, ...finding.gain.split(/ (.*)/, 2));
}

function addFinding(finding, choose) {
  const card = add(byId("findings"), "section", "", "finding " + finding.severity);
  add(card, "code", `${finding.number ? `[${finding.number}] ` : ""}${finding.severity} ${finding.rule}`);
  add(add(card, "p"), "strong", finding.title);
  for (const place of finding.places) addPlace(card, place);
  for (const line of finding.details) addLine(card, "", line);
  addRemedy(card, finding);
  card.tabIndex = 0;
  // A drag across the card selects its text, and is no click.
  card.addEventListener("click", () => {
    if (getSelection().isCollapsed || !getSelection().containsNode(card, true)) choose();
  });
  card.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    choose();
  });
  return card;
}

function fillNodePanel(index, close) {
  const [node, panel] = [data.nodes[index], byId("node")];
  panel.replaceChildren();
  panel.scrollTop = 0;
  add(panel, "button", "Close").addEventListener("click", close);
  add(panel, "h2", node.title);
  add(add(panel, "p"), "code", node.name);
  addLine(panel, node.place, node.macs ? `(${node.macs})` : "");
  for (const [label, text] of node.times) addLine(panel, label, text);
  const layer = data.accuracy?.layers.find((each) => each.node === index);
  if (layer) addLine(panel, "Accuracy:", [`${layer.db} dB after this layer`, ...layer.causes].join("; "));
  if (node.source) addPlace(panel, node.source);
  const findings = data.findings.filter((finding) => finding.nodes.includes(index));
  for (const [rule, text, remedy] of node.reasons) {
    add(panel, "h3", rule);
    addLine(panel, "", text);
    if (!findings.some((finding) => finding.rule === rule)) addLine(panel, "Fix:", remedy);
    for (const finding of findings.filter((finding) => finding.rule === rule)) {
      if (!finding.details.includes(text) && finding.details.length === 1) addLine(panel, "", finding.details[0]);
      addRemedy(panel, finding);
    }
  }
  for (const finding of findings.filter((finding) => !node.reasons.some(([rule]) => rule === finding.rule))) {
    add(panel, "h3", finding.rule);
    for (const line of [finding.title + ".", ...finding.details]) addLine(panel, "", line);
    addRemedy(panel, finding);
  }
  for (const part of ["attributes", "inputs", "outputs"]) {
    if (node[part].length) add(panel, "h3", part);
    for (const [name, value, role] of node[part]) {
      const line = add(panel, "p");
      if (role) line.append(`${role}: ${value} `);
      add(line, "code", name);
      if (!role) line.append(": " + value);
    }
  }
}
