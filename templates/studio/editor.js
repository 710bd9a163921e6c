// The rule editor: save on every keystroke, and fetch diagnostics when typing pauses.

const DEBOUNCE_MS = 250;
// The session storage key of `{ revision, text }`, until the server has accepted that edit.
const UNSAVED_KEY = "unsaved";

// One editor serves every visit to the page, so that its undo history survives navigation.
let editor;
let revision;
let conflict = null;
let isLoadingText = false;
let errorMarkerId;
let debounceTimer;
let diagnosticsQueue = Promise.resolve();

function createEditor(text) {
  ace.config.set("basePath", "ace");
  editor = ace.edit(Object.assign(document.createElement("div"), { id: "editor" }), {
    mode: createRuleMode(),
    wrap: true,
    minLines: 6,
    maxLines: 19,
    fontSize: 13,
    newLineMode: "unix",
    showPrintMargin: false,
    showFoldWidgets: false,
    enableKeyboardAccessibility: true,
    textInputAriaLabel: "The rules",
    enableBasicAutocompletion: [ruleCompleter],
    enableLiveAutocompletion: [ruleCompleter],
  });
  editor.session.setValue(text);
  // These commands load scripts that the studio does not serve.
  editor.commands.removeCommands(["showSettingsMenu", "openCommandPalette", "gotoline"]);
  editor.commands.on("afterExec", refilterCompletions);
  editor.on("change", () => isLoadingText || saveText());
}

function initEditor(slot) {
  const text = JSON.parse(slot.dataset.text), isFirstVisit = !editor;
  if (isFirstVisit) createEditor(text);
  const isNewText = isFirstVisit || text !== editor.getValue();
  slot.append(editor.container);
  // A reload or a conflict can leave an edit that the server does not have.
  const unsaved = JSON.parse(sessionStorage.getItem(UNSAVED_KEY));
  revision = unsaved?.revision ?? slot.dataset.revision;
  conflict = null;
  loadText(unsaved?.text ?? text);
  if (unsaved) saveText();
  editor.resize(true);
  if (isNewText) editor.scrollToLine(slot.dataset.initialLine - 2);
  markDiagnostics();
  valuesByColumn = JSON.parse(slot.dataset.completions);
}

// Replace the text as one step of the undo history, without saving it.
function loadText(text) {
  if (text === editor.getValue()) return;
  isLoadingText = true;
  editor.session.getUndoManager().startNewGroup();
  editor.session.getDocument().setValue(text);
  editor.session.getUndoManager().startNewGroup();
  editor.clearSelection();
  isLoadingText = false;
}

function saveText() {
  const text = editor.getValue();
  getElement("diagnostics").classList.add("stale");
  clearTimeout(debounceTimer);
  enqueueTask(async () => {
    if (editor.getValue() !== text) return; // a later task saves the newer text
    const headers = { "Content-Type": "application/json" };
    const result = await (await sendRequest("text", { method: "POST", headers, body: JSON.stringify({ revision, text }) })).json();
    showConflict(result.conflict ?? null);
    if (conflict) return;
    revision = result.revision;
    if (editor.getValue() !== text) return storeUnsavedText();
    sessionStorage.removeItem(UNSAVED_KEY);
    debounceTimer = setTimeout(() => refreshDiagnostics(text), DEBOUNCE_MS);
  });
  storeUnsavedText();
}

function storeUnsavedText() {
  sessionStorage.setItem(UNSAVED_KEY, JSON.stringify({ revision, text: editor.getValue() }));
}

function showConflict(newConflict) {
  conflict = newConflict;
  const notice = getElement("conflict");
  if (!notice) return;
  notice.hidden = !conflict;
  if (!conflict) return;
  const [local, remote] = [editor.getValue(), conflict.text].map((text) => new Set(text.split("\n")));
  const formatLines = (label, lines) => [...lines].map((line) => label + line);
  notice.querySelector("pre").textContent = [...formatLines("Mine:  ", local.difference(remote)), ...formatLines("Other: ", remote.difference(local))].join("\n");
}

// Both versions enter the undo history.
function resolveConflict(keepsLocalText) {
  const localText = editor.getValue();
  loadText(conflict.text);
  if (keepsLocalText) loadText(localText);
  revision = conflict.revision;
  saveText();
  editor.focus();
}

// Requests are serialized, so that slow ones do not accumulate on the server.
function refreshDiagnostics(text) {
  const isCurrent = () => editor.container.isConnected && editor.getValue() === text;
  diagnosticsQueue = diagnosticsQueue.then(async () => {
    const html = isCurrent() && (await (await sendRequest("diagnostics")).text());
    if (!html || !isCurrent()) return;
    getElement("diagnostics").innerHTML = html;
    getElement("diagnostics").classList.remove("stale");
    markDiagnostics();
  }).catch((error) => setAlert(error.message));
}

function markDiagnostics() {
  const { session } = editor;
  const diagnostics = [...document.querySelectorAll("[data-line]")].map(({ dataset }) => dataset);
  session.setAnnotations(diagnostics.map(({ line, severity, message }) => ({ row: line - 1, text: message, type: severity === "fault" ? "error" : "info" })));
  session.removeMarker(errorMarkerId);
  const error = diagnostics.find(({ column }) => column);
  if (!error) return;
  const row = error.line - 1, line = session.getLine(row);
  const start = Math.max(0, Math.min(error.column, line.length) - 1);
  const length = line.slice(start).match(/^\S*/)[0].length || 1;
  errorMarkerId = session.addMarker(new ace.Range(row, start, row, start + length), "error-position", "text");
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("#keep-local, #keep-remote")) resolveConflict(target.id === "keep-local");
  if (!target.matches("[data-line]")) return;
  editor.gotoLine(+target.dataset.line, (target.dataset.column || 1) - 1);
  editor.focus();
});
