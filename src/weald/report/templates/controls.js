const byId = (id) => document.getElementById(id);
const curves = JSON.parse(byId("alerts").dataset.curves);
const [model, baseRate, threshold] = ["model", "base-rate", "threshold"].map(byId);

function update() {
  const point = curves[model.value].points[threshold.value];
  const rule = point.threshold === null ? "on every row" : `above ${point.threshold}`;
  byId("rule").textContent = `${model.value} alerts ${rule}`;
  byId("marker").setAttribute("transform", `translate(${point.x} ${100 - point.y})`);
  threshold.setAttribute("aria-valuetext", rule);

  const isValid = baseRate.value !== "" && baseRate.validity.valid;
  const positives = 1000 * baseRate.value;
  const negatives = 100000 - positives;
  const caught = positives * point.recall;
  const alarms = negatives * point.rate;
  const missed = Math.round(positives) - Math.round(caught);
  const counts = { positives, caught, missed, alarms, worst: negatives * point.worst };
  for (const [id, count] of Object.entries(counts)) {
    byId(id).textContent = isValid ? Math.round(count).toLocaleString("en") : "?";
  }
  const precision = caught + alarms ? `${((100 * caught) / (caught + alarms)).toFixed(1)}%` : "undefined";
  byId("precision").textContent = isValid ? precision : "?";
}

function chooseModel() {
  threshold.max = curves[model.value].points.length - 1;
  threshold.value = curves[model.value].start;
  update();
}

model.addEventListener("input", chooseModel);
baseRate.addEventListener("input", update);
threshold.addEventListener("input", update);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("controls").hidden = false;
chooseModel();
