// Sorting and filtering of the rule table, and collapsing of the tree, in the report and the studio.
// A user's copy of report.js calls `fold`, `unfoldAbove` and `reveal`, so those names must not change.

// Collapse or expand the subtree that `button` controls.
function fold(button, isCollapsed) {
  button.setAttribute("aria-expanded", !isCollapsed);
  button.parentElement.nextElementSibling.hidden = isCollapsed;
}

// Expand every collapsed ancestor of `node`.
function unfoldAbove(node) {
  for (let list = node.closest("ul[hidden]"); list; list = node.closest("ul[hidden]")) {
    fold(list.previousElementSibling.querySelector(".fold"), false);
  }
}

function sortRows(table, columnIndex, isDescending) {
  for (const cell of table.tHead.rows[0].cells) cell.removeAttribute("aria-sort");
  const body = table.tBodies[0];
  const getSortKey = (row) => row.cells[columnIndex].dataset.key * (isDescending ? -1 : 1);
  for (const row of [...body.rows].sort((a, b) => getSortKey(a) - getSortKey(b))) body.append(row);
}

function sortRuleTable(header) {
  const currentOrder = header.getAttribute("aria-sort");
  const isDescending = currentOrder ? currentOrder === "ascending" : header.matches(".number");
  sortRows(header.closest("table"), header.cellIndex, isDescending);
  header.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
}

function splitWords(text) {
  return text.toLowerCase().split(/[\s(),"]+/).filter(Boolean);
}

// Return the words of the id, the conditions and the outcome in `row`, and of its group's name.
function listSearchWords(row) {
  const texts = [...row.cells].slice(0, 3).flatMap((cell) => [...cell.childNodes].map((node) => node.textContent));
  const firstRow = row.parentElement.firstElementChild;
  const groupName = firstRow.matches(".group") ? firstRow.cells[0].firstChild.textContent : "";
  return splitWords([...texts, groupName].join(" "));
}

// A term that is a whole word in some row matches only that word, so that R1 does not match R10.
function filterRuleTable(searchInput) {
  const table = searchInput.closest(".rule-table");
  const rows = [...table.querySelectorAll("tbody tr:not(.group)")];
  const rowWords = rows.map(listSearchWords);
  const lists = [...document.querySelectorAll("[data-list]")].map((row) => [row.dataset.list.toLowerCase(), splitWords(row.querySelector("span").textContent)]);
  const allWords = new Set([...rowWords, ...lists.map(([, values]) => values)].flat());
  const hasTerm = (words, term) => (allWords.has(term) ? words.includes(term) : words.some((word) => word.includes(term)));
  const terms = splitWords(searchInput.value);
  // A value also matches the rules that name a list with it.
  const listNames = new Map(terms.map((term) => [term, lists.filter(([, values]) => hasTerm(values, term)).map(([name]) => name)]));
  const matchesTerm = (words, term) => hasTerm(words, term) || listNames.get(term).some((name) => words.includes(name));
  rows.forEach((row, index) => (row.hidden = !terms.every((term) => matchesTerm(rowWords[index], term))));
  for (const heading of table.querySelectorAll("tr.group")) {
    heading.hidden = !heading.parentElement.querySelector("tr[id]:not([hidden])");
  }
  const matchCount = rows.filter((row) => !row.hidden).length;
  table.querySelector("output").value = searchInput.value ? `${matchCount} of ${rows.length} rules` : "";
}

// Make the link target `target` visible: expand its ancestors, and clear a search that hides it.
function reveal(target) {
  unfoldAbove(target);
  if (target.hidden) {
    const searchInput = target.closest(".rule-table").querySelector(".find");
    searchInput.value = "";
    filterRuleTable(searchInput);
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".fold")) fold(target, target.getAttribute("aria-expanded") === "true");
  if (target.matches(".sort")) sortRuleTable(target.parentElement);
  if (target.matches("[data-fold-all]")) {
    for (const button of target.closest("section").querySelectorAll(".tree .fold")) {
      fold(button, target.dataset.foldAll === "true" && button.closest("li li") !== null);
    }
  }
  if (target.matches('a[href^="#rule-"], a[href^="#leaf-"]')) {
    reveal(document.getElementById(target.getAttribute("href").slice(1)));
  }
});

document.addEventListener("input", ({ target }) => {
  if (target.matches(".find")) filterRuleTable(target);
});

// The first match decides, so a printout has the rules in the order of the file.
window.addEventListener("beforeprint", () => {
  for (const table of document.querySelectorAll(".rules:has([aria-sort])")) sortRows(table, 0, false);
});
