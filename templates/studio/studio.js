// Send the user's actions to the server, and show the pages that it renders.

// A tree that does not fit at the last of these scales is scrolled instead.
const TREE_SCALES = [1, 0.9, 0.8, 0.7];
const UNSAVED_MESSAGE = "This tab has an edit that is not saved, and this page does not include it. Return to Edit.";

const getElement = (id) => document.getElementById(id);

function setAlert(message) {
  getElement("alert").firstElementChild.textContent = message;
  getElement("alert").hidden = !message;
}

async function sendRequest(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The studio is not responding. Is `id3gen studio` still running?");
  });
  if (response.ok || response.status === 409) return response;
  const errorBody = await response.json().catch(() => ({ error: `The studio failed: ${response.statusText}.` }));
  throw new Error(errorBody.error);
}

// Tasks run one at a time, in order, so that no page is rendered before an edit is saved.
let taskQueue = Promise.resolve();
let pendingTaskCount = 0;

function enqueueTask(task) {
  document.body.ariaBusy = ++pendingTaskCount > 0;
  taskQueue = taskQueue.then(task).catch((error) => setAlert(error.message));
  return (taskQueue = taskQueue.then(() => (document.body.ariaBusy = --pendingTaskCount > 0)));
}

const parsePage = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

const getPageAddress = () => location.pathname + location.search;
let shownAddress = getPageAddress();

async function navigateTo(url, { inPlace = false } = {}) {
  const response = await sendRequest(url);
  const view = (await parsePage(response)).getElementById("view");
  const focusedId = document.activeElement.id;
  const scrollPositions = [...document.querySelectorAll(".scroll")].map((container) => [container.scrollLeft, container.scrollTop]);
  if (inPlace) {
    for (const details of document.querySelectorAll("details[id][open]")) view.querySelector(`#${details.id}`)?.setAttribute("open", "");
  }
  getElement("view").replaceWith(view);
  // A stage has one history entry, so that Back returns to the previous stage.
  const isSameStage = new URL(response.url).pathname === location.pathname;
  history[inPlace || isSameStage ? "replaceState" : "pushState"](null, "", response.url);
  shownAddress = getPageAddress();
  if (inPlace) document.querySelectorAll(".scroll").forEach((container, index) => container.scrollTo(...(scrollPositions[index] ?? [0, 0])));
  else scrollTo(0, 0);
  (getElement(focusedId) ?? document.querySelector("main")).focus({ preventScroll: true });
  initPage();
}

// Choose the largest scale at which the tree fits. An outline may continue in a second column.
function fitTree(container) {
  const tree = container.firstElementChild;
  for (const zoom of TREE_SCALES) {
    for (const columnCount of tree.matches(".wide") ? ["auto"] : ["auto", 2]) {
      Object.assign(tree.style, { zoom, columnCount });
      if (container.scrollWidth <= container.clientWidth && container.scrollHeight <= container.clientHeight) return;
    }
  }
  tree.style.columnCount = "auto";
}

function initPage() {
  const container = document.querySelector(".step-tree"), node = container?.querySelector(".lit");
  if (node) {
    fitTree(container);
    const [nodeRect, containerRect] = [node.getBoundingClientRect(), container.getBoundingClientRect()];
    container.scrollBy(Math.max(0, nodeRect.right - containerRect.right + 20), Math.max(0, nodeRect.bottom - containerRect.bottom + 20));
  }
  if (getElement("progress")) pollProgress(getElement("progress")).catch((error) => setAlert(error.message));
  if (getElement("cutoff-slider")) initCutoffSlider(getElement("cutoff-slider"));
  if (getElement("editor-slot")) initEditor(getElement("editor-slot"));
  else if (sessionStorage.getItem(UNSAVED_KEY)) setAlert(UNSAVED_MESSAGE);
  highlightFlags([...document.querySelectorAll(".columns .failed")].map((element) => element.textContent).join(" "));
}

async function pollProgress(bar) {
  const { stage, fraction, error } = await (await sendRequest("progress")).json();
  if (!bar.isConnected) return;
  if (error) return enqueueTask(() => navigateTo("data", { inPlace: true }).then(() => showFormError(getElement("training-form"), error)));
  if (stage === undefined) return enqueueTask(() => bar.isConnected && navigateTo("steps", { inPlace: true }));
  bar.value = fraction;
  getElement("stage").textContent = stage;
  await new Promise((resolve) => setTimeout(resolve, 250));
  await pollProgress(bar);
}

async function postAction(url, body) {
  const { question, next } = await (await sendRequest(url, { method: "POST", body })).json();
  if (question && confirm(question)) await postAction(`${url}?discard`, body);
  if (!next) return;
  // These actions replace the rules, with the user's confirmation if they were edited.
  if (/^(reset|revert|open|restore|train)\?discard/.test(url)) sessionStorage.removeItem(UNSAVED_KEY);
  await navigateTo(next, { inPlace: next === "strategy" });
}

// Highlight the control of each flag that `message` suggests, and return those controls' labels.
// A reading option has a control in two forms. That of `form` is preferred, else the first.
function highlightFlags(message, form) {
  const labels = [...document.querySelectorAll(".setting code, [data-flag]")];
  for (const label of labels) label.classList.remove("suggested");
  return [...new Set(message.match(/--[a-z][a-z-]*/g))].flatMap((flag) => {
    const candidates = labels.filter((label) => (label.dataset.flag ?? label.textContent) === flag);
    const label = candidates.find((candidate) => form?.contains(candidate)) ?? candidates[0];
    label?.classList.add("suggested");
    label?.closest("details")?.setAttribute("open", "");
    return label ?? [];
  });
}

function showFormError(form, message) {
  setAlert(message);
  highlightFlags(message, form)[0]?.scrollIntoView({ block: "center" });
}

function submitForm(form, submitter) {
  const body = new FormData(form, submitter), action = form.getAttribute("action");
  const maxMb = form.elements.file?.dataset.maxMb;
  setAlert("");
  if (maxMb && body.get("file").size > maxMb * 2 ** 20) {
    setAlert(`${body.get("file").name} is larger than the studio's limit: ${maxMb} MB. Use \`id3gen train\`.`);
  } else if (form.method === "post") enqueueTask(() => postAction(action, body).catch((error) => showFormError(form, error.message)));
  else enqueueTask(() => refreshFragments(`${action}?${new URLSearchParams(body)}`));
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  submitForm(event.target, event.submitter);
});

document.addEventListener("change", ({ target }) => {
  if (target.type === "file" ? target.files.length : target.form?.matches("[data-live]")) submitForm(target.form);
  if (target.form?.id === "training-form") {
    const body = new FormData(target.form);
    enqueueTask(() => postAction("form", body));
    if ("refresh" in target.dataset) enqueueTask(() => refreshFragments("data"));
  }
});

// Replace only the elements that depend on a form, so that its controls keep their state.
async function refreshFragments(url) {
  const page = await parsePage(await sendRequest(url));
  for (const fragment of page.querySelectorAll("[data-refreshed]")) getElement(fragment.id)?.replaceWith(fragment);
  history.replaceState(null, "", url);
  shownAddress = getPageAddress();
}

async function downloadFile(route, form) {
  if (sessionStorage.getItem(UNSAVED_KEY)) throw new Error(UNSAVED_MESSAGE);
  const response = await sendRequest(`${route}?${new URLSearchParams(new FormData(form))}`);
  const download = decodeURIComponent(response.headers.get("X-File-Name"));
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(await response.blob()), download });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.id === "dismiss") setAlert("");
  if (target.dataset.download) enqueueTask(() => downloadFile(target.dataset.download, target.form));
  if (target.id === "to-reading-options") getElement("reading-options").open = true;
  if (target.type === "file") target.value = ""; // so that choosing the same file name fires `change` again
  if (target.matches("[data-step]")) enqueueTask(() => navigateTo(`steps?step=${+target.dataset.step + 1}`, { inPlace: true }));
  if (target.matches('a[href]:not([href^="#"])') && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    setAlert("");
    // Read the URL when the task runs, so that each of several quick clicks advances one step.
    const getUrl = () => (getElement(target.id) ?? target).getAttribute("href");
    enqueueTask(() => getUrl() && navigateTo(getUrl(), { inPlace: "inPlace" in target.dataset }));
  }
});

document.addEventListener("keydown", (event) => {
  const button = getElement({ ArrowLeft: "previous-step", ArrowRight: "next-step" }[event.key]);
  if (!event.altKey && !event.metaKey && !event.target.matches(".scroll")) button?.click();
});

document.addEventListener("dragover", (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
});

document.addEventListener("drop", async (event) => {
  const { files } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  const getForm = () => getElement("earlier") ?? getElement("upload");
  if (!getForm()) await enqueueTask(() => navigateTo("data"));
  getForm().elements.file.files = files;
  submitForm(getForm());
});

// A fragment link also fires popstate, and needs no request.
addEventListener("popstate", () => getPageAddress() === shownAddress || enqueueTask(() => navigateTo(location.href, { inPlace: true })));
addEventListener("DOMContentLoaded", initPage);
