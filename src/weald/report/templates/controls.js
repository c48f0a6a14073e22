const byId = (id) => document.getElementById(id);
const curves = JSON.parse(byId("alerts").dataset.curves);
const [model, baseRate, threshold] = ["model", "base-rate", "threshold"].map(byId);

// Both round as Python does, half to even, so that a figure reads as it does elsewhere on the page.
const rounded = (value) => value.toLocaleString("en", { maximumFractionDigits: 0, roundingMode: "halfEven" });

function percent(share) {
  if (Number.isNaN(share)) return "undefined";
  let digits = 1;
  while (digits < 4 && share % 1 && (100 * share).toFixed(digits) % 100 === 0) digits += 1;
  const isTie = (100 * share * 2 ** (digits + 1)) % 2 === 1;
  const style = { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" };
  return `${isTie ? (100 * share).toLocaleString("en", style) : (100 * share).toFixed(digits)}%`;
}

function update() {
  const curve = curves[model.value];
  const point = curve.points[threshold.value];
  byId("rule").textContent = `${curve.title} alerts ${point.rule}`;
  byId("marker").setAttribute("transform", `translate(${point.x} ${100 - point.y})`);
  threshold.setAttribute("aria-valuetext", point.rule);
  byId("option").textContent = `--threshold ${point.threshold}`;
  byId("picked").hidden = point.threshold === null;

  const isUntouched = baseRate.value === baseRate.defaultValue;
  const share = isUntouched ? Number(baseRate.dataset.exact) : baseRate.valueAsNumber / 100;
  const isValid = share > 0 && share < 1;
  byId("bad-rate").hidden = isValid;
  baseRate.setAttribute("aria-invalid", !isValid);

  const [[recall, leastRecall, mostRecall], [rate, leastRate, mostRate]] = [point.recall, point.rate];
  const precision = (recall, rate) => percent((share * recall) / (share * recall + (1 - share) * rate));
  const hasRange = (recall || rate) && (baseRate.dataset.given || !isUntouched);
  const [positives, negatives] = [100000 * share, 100000 - 100000 * share];
  const whole = (count) => Number(rounded(count).replaceAll(",", ""));
  const texts = {
    positives: rounded(positives),
    caught: rounded(positives * recall),
    missed: rounded(whole(positives) - whole(positives * recall)),
    alarms: rounded(negatives * rate),
    worst: rounded(negatives * mostRate),
    precision: precision(recall, rate),
    range: hasRange ? `${precision(leastRecall, mostRate)} to ${precision(mostRecall, leastRate)}` : "",
  };
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = isValid ? text : "–";
}

function chooseModel() {
  threshold.max = curves[model.value].points.length - 1;
  threshold.value = curves[model.value].start;
  threshold.disabled = threshold.max === "0";
  update();
}

model.addEventListener("input", chooseModel);
baseRate.addEventListener("input", update);
threshold.addEventListener("input", update);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("controls").hidden = false;
chooseModel();
