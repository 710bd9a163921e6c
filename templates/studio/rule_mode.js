// Highlighting and completion of rule text in the Ace editor.

const KEYWORDS = "IF THEN ELSE AND OR NOT IN IS MISSING BECAUSE ACTION POINTS ALWAYS OTHERWISE SCORE PROBABILITY ORDERED".split(" ");
const STRING_PATTERN = /"(?:\\.|[^"\\])*"/g;

// By column name, its categories, as they are written in a rule.
let valuesByColumn = {};

function createRuleMode() {
  const { Mode } = ace.require("ace/mode/text");
  const { TextHighlightRules } = ace.require("ace/mode/text_highlight_rules");
  class RuleHighlightRules extends TextHighlightRules {
    $rules = {
      start: [
        { token: "comment", regex: /#.*/ },
        { token: "string", regex: STRING_PATTERN },
        { token: "keyword", regex: /^\s*(?:TARGET|POSITIVE|COLUMN|LIST|REASON|GROUP|END GROUP|PREDICT)\b/ },
        { token: "variable", regex: /^\s*[A-Za-z]+\d+(?=:)/ },
        { token: "constant.numeric", regex: /[-+]?\d[\d.]*(?:e[-+]?\d+)?\b/ },
        { token: (word) => (KEYWORDS.includes(word) ? "keyword" : "text"), regex: /[\w\u0080-\uffff]+/ },
      ],
    };
  }
  return Object.assign(new Mode(), { HighlightRules: RuleHighlightRules, lineCommentStart: "#" });
}

// After `Name =` or inside `Name IN (`, complete that column's values. Elsewhere, names and keywords.
function listCompletions(linePrefix) {
  const subject = linePrefix.match(/^(.*?)\s*(?:!?=\s*|\s(?:NOT\s+)?IN\s*\([^()]*)$/i)?.[1];
  const names = Object.keys(valuesByColumn);
  if (subject === undefined) {
    return [...names.map((value) => ({ value, meta: "column", score: 2 })), ...KEYWORDS.map((value) => ({ value, meta: "keyword", score: 1 }))];
  }
  const [name] = names.filter((each) => subject.endsWith(each)).sort((a, b) => b.length - a.length);
  return (valuesByColumn[name] ?? []).map((value) => ({ value, meta: name }));
}

const ruleCompleter = {
  getCompletions(_editor, session, { row, column }, prefix, callback) {
    const precedingText = session.getLine(row).slice(0, column - prefix.length);
    // Enter accepts a completion, so none is offered in a comment, a string or a number.
    const isFreeText = /[#"]/.test(precedingText.replaceAll(STRING_PATTERN, "")) || /^-?\d+$/.test(prefix);
    callback(null, isFreeText ? [] : listCompletions(precedingText));
  },
};

// Ace updates the popup's prefix in a timer, and browsers dispatch queued keys before timers.
// Tab would then replace the length of an outdated prefix, so update it after every command.
function refilterCompletions({ editor: { completer } }) {
  if (!completer?.activated) return;
  completer.getPopup().on("hide", clearActiveDescendant); // Ace adds each listener only once
  completer.updateCompletions(true);
}

// Ace leaves `aria-activedescendant` pointing at an entry of the closed popup.
function clearActiveDescendant() {
  editor.textInput.setAriaOptions({});
}
