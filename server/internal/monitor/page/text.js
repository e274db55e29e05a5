// Elements and figures. All text reaches the page through textContent, so none of it is markup.

const byId = (id) => document.getElementById(id);

function element(tag, className = "", text = "") {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.textContent = text;
  return made;
}

function holding(parent, ...children) {
  parent.append(...children);
  return parent;
}

// show leaves unchanged text alone, so that it stays selected and is not read aloud again.
function show(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function fill(id, children) {
  const old = byId(id).children;
  if (old.length !== children.length || children.some((child, i) => !child.isEqualNode(old[i]))) {
    byId(id).replaceChildren(...children);
  }
}

// fillTable takes cells as text or as <td>. Columns from firstNumber on are aligned right.
function fillTable(id, headings, firstNumber, rows) {
  const row = (tag, cells) => holding(element("tr"), ...cells.map((content, column) => {
    const cell = content instanceof Node ? content : element(tag, "", content);
    if (column >= firstNumber) cell.classList.add("number");
    return cell;
  }));
  fill(id, rows.length ? [row("th", headings), ...rows.map((cells) => row("td", cells))] : []);
}

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

const units = [[31557600e3, "years"], [86400e3, "days"], [3600e3, "h"], [60e3, "min"], [1e3, "s"]];

function duration(ms) {
  const [size, name] = units.find(([size]) => ms >= 2 * size) ?? [1, "ms"];
  const count = ms / size;
  return `${count < 10 ? Number(count.toFixed(1)) : Math.floor(count)} ${name}`;
}

const signed = (ms) => (ms > 0 ? "+" : ms < 0 ? "−" : "") + duration(Math.abs(ms));
const seconds = (count) => (count < 2 ? `${count} s` : duration(count * 1000));
const utc = (unixMs) => new Date(unixMs).toISOString();
