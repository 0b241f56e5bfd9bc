"use strict";
const { cards, reviewKey } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 30;
const [controls, list, more] = ["controls", "cards", "more"].map((id) => document.getElementById(id));
const marks = new Map(reviewKey ? JSON.parse(localStorage.getItem(reviewKey) || "[]") : []);
let shown = [];

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function menu(id, label, choices) {
  const select = add(add(controls, "label", { textContent: `${label} ` }), "select", { id, onchange: refresh });
  for (const [value, textContent] of choices) add(select, "option", { value, textContent });
  return select;
}

const sortBy = menu("sort", "Sort by", Object.keys(cards[0].values).map((name) => [name, name]));
const order = menu("order", "Order", [[-1, "highest first"], [1, "lowest first"]]);
const filters = Object.keys(cards[0].tags).flatMap((name) => {
  const choices = [...new Set(cards.flatMap((card) => card.tags[name]))].sort();
  return choices.length ? [[name, menu(`filter-${name}`, `Filter by ${name}`, [["", "all"], ...choices.map((c) => [c, c])])]] : [];
});
const count = add(controls, "span", { id: "count", className: "note" });
if (reviewKey) add(controls, "button", { id: "download", textContent: "Download marks", onclick: download });

function refresh() {
  const missing = order.value * Infinity;
  const value = (card, name = sortBy.value) => card.values[name] ?? missing;
  const tieBreaker = sortBy.options[1]?.value;
  shown = cards.filter((card) => filters.every(([name, select]) => !select.value || card.tags[name].includes(select.value)));
  shown.sort((a, b) => order.value * (value(a) - value(b) || value(a, tieBreaker) - value(b, tieBreaker)) || 0);
  list.replaceChildren();
  showMore();
}

function showCount() {
  count.textContent = `${shown.length} of ${cards.length} photos${reviewKey ? `, ${marks.size} marked` : ""}`;
}

// Only a page of cards exists at a time, so thousands of photos open at once.
function showMore() {
  for (const card of shown.slice(list.children.length, list.children.length + PAGE)) {
    const article = add(list, "article");
    add(article, "h3", { textContent: card.name });
    const values = Object.entries(card.values).map(([name, value]) => `${name} ${value?.toPrecision(3) ?? "n/a"}`);
    add(article, "p", { className: "note", textContent: values.join(" · ") });
    add(article, "img", { loading: "lazy", src: card.picture, alt: card.name });
    for (const flag of card.tags.flag ?? []) add(article, "p", { className: "flag", textContent: flag });
    for (const line of card.lines) add(article, "p", { textContent: line });
    if (reviewKey) addMarkButtons(add(article, "div"), card.name);
  }
  more.hidden = list.children.length >= shown.length;
  showCount();
}

function addMarkButtons(row, name) {
  const paint = () => {
    for (const button of row.children) button.setAttribute("aria-pressed", marks.get(name) === button.textContent);
  };
  for (const mark of ["keep", "fix", "drop"]) {
    add(row, "button", { textContent: mark }).onclick = () => {
      const undo = marks.get(name) === mark;
      // Another tab may have saved marks since this one loaded.
      marks.clear();
      for (const entry of JSON.parse(localStorage.getItem(reviewKey) || "[]")) marks.set(...entry);
      undo ? marks.delete(name) : marks.set(name, mark);
      localStorage.setItem(reviewKey, JSON.stringify([...marks]));
      paint();
      showCount();
    };
  }
  paint();
}

function download() {
  const cell = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const rows = cards.filter((card) => marks.has(card.name)).map((card) => `${cell(card.name)},${marks.get(card.name)}`);
  const file = new Blob([["image,mark", ...rows, ""].join("\r\n")], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "review.csv" }).click();
}

more.onclick = showMore;
refresh();
