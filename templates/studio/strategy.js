// The cut-off slider. The server has computed every position, so moving it sends no request.

function initCutoffSlider(slider) {
  const rows = JSON.parse(getElement("cutoff-rows").textContent);
  const chart = document.querySelector(".trade-off svg");
  const cursor = chart.appendChild(document.createElementNS(chart.namespaceURI, "circle"));
  cursor.id = "cutoff-cursor";

  function showSelection() {
    const { acceptRate, x, y, texts } = rows[slider.value];
    for (const [name, value] of Object.entries({ cx: x, cy: y, r: 7 })) cursor.setAttribute(name, value);
    slider.form.elements.accept_rate.value = acceptRate;
    slider.form.querySelectorAll("dd b").forEach((element, index) => (element.textContent = texts[index]));
    slider.ariaValueText = `${texts[1]} accepted`;
  }

  function selectNearestRow({ clientX, clientY, buttons }) {
    if (buttons !== 1) return;
    const { x } = new DOMPoint(clientX, clientY).matrixTransform(chart.getScreenCTM().inverse());
    const getDistance = (index) => Math.abs(rows[index].x - x);
    slider.value = [...rows.keys()].reduce((best, index) => (getDistance(index) < getDistance(best) ? index : best));
    showSelection();
  }

  slider.addEventListener("input", showSelection);
  chart.addEventListener("pointerdown", selectNearestRow);
  chart.addEventListener("pointermove", selectNearestRow);
  showSelection();
}
