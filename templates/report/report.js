// The "Try a case" form, and the page's initial and printed states.

const MAX_CLASS_COUNT = 4;
const MAX_EXPANDED_NODE_COUNT = 150;

const ruleFile = JSON.parse(document.getElementById("rule-file").textContent);
const formModel = {{ dossier.form_model | tojson }};
const form = document.getElementById("case");

{% include "report/case_input.js" %}

{% include "report/case_scoring.js" %}

// Highlight the table rows and the tree paths of `rules`, and nothing else.
function highlightRules(rules) {
  for (const element of document.querySelectorAll(".lit")) element.classList.remove("lit");
  for (const { id } of rules) {
    document.getElementById(`rule-${id}`)?.classList.add("lit");
    const leaf = document.getElementById(`leaf-${id}`);
    if (leaf) unfoldAbove(leaf);
    for (let item = leaf?.parentElement; item; item = item.parentElement.closest("li")) {
      item.firstElementChild.classList.add("lit");
    }
  }
}

// Replace the children of the output element `id`, if the page has it. An empty one is hidden.
function setOutput(id, ...children) {
  const output = document.getElementById(id);
  if (!output) return;
  output.replaceChildren(...children);
  output.parentElement.hidden = children.length === 0;
}

function createElement(tag, textContent, properties) {
  return Object.assign(document.createElement(tag), { textContent }, properties);
}

function createLine(text) {
  return createElement("div", text);
}

// Return the id as a link, unless the table omits the rule.
function createRuleLink(id) {
  const isListed = document.getElementById(`rule-${id}`);
  return isListed ? createElement("a", id, { href: `#rule-${id}` }) : createElement("span", id);
}

function cloneCell(rule, selector) {
  const cell = rule && document.getElementById(`rule-${rule.id}`).querySelector(selector);
  return cell ? [...cell.cloneNode(true).childNodes] : [];
}

// Return a line for each of the classes with the highest `values`.
function createClassLines(values, formatValue) {
  return values
    .map((value, index) => ({ value, index }))
    .sort((a, b) => b.value - a.value)
    .slice(0, MAX_CLASS_COUNT)
    .map(({ value, index }) => createLine(`${formModel.classes[index].text} ${formatValue(value)}`));
}

function createClassOutput({ classIndex, rule }) {
  if (classIndex === undefined) return [];
  const { text, color } = formModel.classes[classIndex];
  const chip = createElement("span", text, { className: "chip" });
  chip.style.setProperty("--tint", color);
  return [chip, ...(rule?.reason ? [createElement("small", rule.reason)] : [])];
}

// Return the lines that fired. With a score per class, they show the points of the predicted class.
function createLineRows({ lines, scores, classIndex }) {
  return lines.map(({ id, texts, points, keyword }) => {
    const value = points[scores.length > 1 ? classIndex : 0];
    const row = createElement("div");
    const pointsText = value > 0 ? `+${value}` : value;
    // After "otherwise", the table has the values that remain.
    const remainingText = document.getElementById(`rule-${id}`)?.querySelector(".premise span")?.textContent;
    const test = texts.join(" AND ") || (remainingText ?? keyword);
    row.append(createRuleLink(id), createElement("span", test), createElement("b", pointsText));
    return row;
  });
}

function readForm() {
  const policyValues = new Map(), values = new Map(), imputations = [], abstentions = [], errors = [];
  for (const field of form.querySelectorAll("[data-column]")) {
    const column = ruleFile.columns[field.dataset.column];
    const rawValue = parseField(field, column);
    field.setAttribute("aria-invalid", rawValue === undefined);
    if (rawValue === undefined) errors.push(`${column.name} must be ${field.dataset.expects}.`);
    policyValues.set(column.name, applySpellings(column, rawValue));
    const { value, isImputed, abstentionCause } = imputeValue(column, policyValues.get(column.name));
    values.set(column.name, value);
    if (isImputed) imputations.push(`${column.name} is imputed as ${value}`);
    if (abstentionCause) abstentions.push(`${column.name} is ${abstentionCause}`);
  }
  return { policyValues, values, imputations, abstentions, errors };
}

function clearOutputs(message) {
  highlightRules([]);
  for (const output of document.querySelectorAll(".answer dd")) setOutput(output.id);
  setOutput("answer-none", message);
}

function updatePrediction() {
  const { policyValues, values, imputations, abstentions, errors } = readForm();
  if (errors.length) return clearOutputs(errors.join(" "));
  const result = scoreCase(policyValues, abstentions.length ? null : values);
  const { action, policyRule, scores } = result;
  const decidingRule = policyRule ?? result.rule;
  const noClassMessage = abstentions.length
    ? `This case gets no class, because ${abstentions.join(" and ")}.`
    : "No rule covers this case, so it gets no class.";
  const isActionUnknown = formModel.lacksProbabilities && result.rule;
  const actionText = new Map(formModel.actionTexts).get(action) ?? (isActionUnknown ? "unknown without counts" : "none");
  const actionReason = policyRule?.reason ? [createElement("small", policyRule.reason)] : [];

  highlightRules([decidingRule, ...result.lines].filter(Boolean));
  setOutput("answer-none", ...(result.classIndex === undefined ? [noClassMessage] : []));
  setOutput("answer-action", createElement("b", actionText), ...actionReason);
  setOutput("answer-class", ...createClassOutput(result));
  setOutput("answer-score", ...(scores.length > 1 ? createClassLines(scores, String) : scores.map(createLine)));
  setOutput("answer-rule", ...(decidingRule ? [createRuleLink(decidingRule.id)] : []));
  setOutput("answer-premise", ...cloneCell(decidingRule, ".premise"));
  setOutput("answer-chances", ...createClassLines(result.probabilities, (value) => `${(100 * value).toFixed(1)}%`));
  setOutput("answer-assumed", ...imputations.map(createLine));
  setOutput("answer-lines", ...createLineRows(result));
}

form.addEventListener("input", updatePrediction);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  updatePrediction();
});
form.addEventListener("reset", () => {
  for (const field of form.elements) field.removeAttribute("aria-invalid");
  clearOutputs(document.getElementById("answer-none").dataset.prompt);
});

// A large tree initially shows only its top levels.
if (document.querySelectorAll(".node").length > MAX_EXPANDED_NODE_COUNT) {
  for (const button of document.querySelectorAll(".tree li li .fold")) fold(button, true);
}

// A printout must include every rule and node, so clear the search and expand the tree.
window.addEventListener("beforeprint", () => {
  for (const target of document.querySelectorAll(".rules tr[id][hidden], .node")) reveal(target);
});
