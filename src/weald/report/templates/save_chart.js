// A chart is HTML text around stretched paths. This redraws what the browser shows as one SVG, for a paper.
function chartAsSvg(figure) {
  const frame = figure.getBoundingClientRect();
  const margin = 12;
  const [width, height] = [frame.width + 2 * margin, frame.height + 2 * margin];
  const make = (name, attributes, parent) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    parent?.append(element);
    return element;
  };
  const svg = make("svg", { width, height, viewBox: `${frame.x - margin} ${frame.y - margin} ${width} ${height}` });
  const paper = getComputedStyle(document.documentElement).backgroundColor;
  make("rect", { x: frame.x - margin, y: frame.y - margin, width, height, fill: paper }, svg);

  function drawPath(path, style) {
    // Scaled point by point: not every editor keeps a stretched path's line width.
    const matrix = path.getScreenCTM();
    const scale = { x: (x) => matrix.a * x + matrix.e, y: (y) => matrix.d * y + matrix.f };
    const d = path.getAttribute("d").replace(/([MLHV])([^A-Za-z]+)/g, (_, command, numbers) => {
      const axes = { H: "x", V: "y" }[command] ?? "xy";
      return command + numbers.trim().split(/[ ,]+/).map((n, i) => scale[axes[i % axes.length]](+n).toFixed(1)).join(" ");
    });
    const names = ["stroke", "stroke-width", "stroke-linecap", "stroke-linejoin", "stroke-dasharray", "opacity", "fill"];
    make("path", { d, ...Object.fromEntries(names.map((name) => [name, style.getPropertyValue(name)])) }, svg);
  }

  function drawBox(element, style) {
    const { x, y, width, height } = element.getBoundingClientRect();
    if (style.backgroundColor !== "rgba(0, 0, 0, 0)") {
      const rx = Math.min(parseFloat(style.borderTopLeftRadius), height / 2);
      make("rect", { x, y, width, height, rx, fill: style.backgroundColor, opacity: style.opacity }, svg);
    }
    for (const [side, x2, y2] of [["Left", x, y + height], ["Top", x + width, y]]) {
      const thickness = parseFloat(style[`border${side}Width`]);
      if (!thickness) continue;
      const line = make("line", { x1: x, y1: y, x2, y2, stroke: style[`border${side}Color`], "stroke-width": thickness }, svg);
      if (style[`border${side}Style`] === "dashed") line.setAttribute("stroke-dasharray", "5 4");
    }
  }

  function drawText(node, style) {
    const range = document.createRange();
    const lines = new Map();
    for (const { 0: character, index } of node.data.matchAll(/[^]/gu)) {
      range.setStart(node, index);
      range.setEnd(node, index + character.length);
      const box = range.getBoundingClientRect();
      if (!box.width) continue;
      if (!lines.has(box.y)) lines.set(box.y, { x: box.x, y: box.y + 0.8 * box.height, text: "" });
      lines.get(box.y).text += character;
    }
    const font = { "font-family": style.fontFamily, "font-size": style.fontSize, "font-weight": style.fontWeight };
    for (const { x, y, text } of lines.values()) make("text", { x, y, fill: style.color, ...font }, svg).textContent = text;
  }

  function draw(element) {
    const style = getComputedStyle(element);
    if (style.display === "none" || element.matches("button, #marker")) return;
    if (element instanceof SVGPathElement) drawPath(element, style);
    else if (element instanceof HTMLElement && element !== figure) drawBox(element, style);
    for (const child of element.childNodes) {
      if (child instanceof Element) draw(child);
      else if (child instanceof Text) drawText(child, style);
    }
  }

  draw(figure);
  return new XMLSerializer().serializeToString(svg);
}

for (const [index, figure] of document.querySelectorAll("figure:has(.plot, .row)").entries()) {
  const button = Object.assign(document.createElement("button"), { className: "save", textContent: "Save as SVG" });
  button.addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([chartAsSvg(figure)], { type: "image/svg+xml" }));
    Object.assign(document.createElement("a"), { href, download: `chart-${index + 1}.svg` }).click();
  });
  figure.append(button);
}
