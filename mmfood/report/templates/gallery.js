"use strict";
const { cards, review, lowerIsWorse } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 30;
const [bar, controls, notices, list, more, zoom] = ["bar", "controls", "notices", "cards", "more", "zoom"].map((id) =>
  document.getElementById(id),
);
const marks = review && new Marks(review, cards, showMarks);
const address = new URLSearchParams(location.hash.slice(1));
const settings = [];
let shown = [];
let place = 0; // The index in `shown` of the card that the keys act on.

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// The controls. The address remembers them and the place, for a reload.

function setting(label, tag, properties, choices = []) {
  const input = add(add(controls, "label", { textContent: `${label} ` }), tag, { oninput: () => refresh(), ...properties });
  for (const [value, textContent] of choices) add(input, "option", { value, textContent });
  const remembered = address.get(input.id);
  if (remembered && (!choices.length || choices.some(([value]) => value === remembered))) input.value = remembered;
  settings.push(input);
  return input;
}

function filter(name, values, valuesOf) {
  const select = setting(name, "select", { id: `filter-${name}` }, [["", "all"], ...values.map((value) => [value, value])]);
  return (card) => !select.value || valuesOf(card).includes(select.value);
}

const valueNames = Object.keys(cards[0].values);
const sortBy = setting("sort by", "select", { id: "sort" }, valueNames.map((name) => [name, name]));
const [first, last] = review ? ["worst first", "best first"] : ["highest first", "lowest first"];
const order = setting("", "select", { id: "order", ariaLabel: "order" }, [["1", first], ["-1", last]]);
const filters = Object.keys(cards[0].tags).flatMap((name) => {
  const values = [...new Set(cards.flatMap((card) => card.tags[name]))].sort();
  return values.length ? [filter(name, values, (card) => card.tags[name])] : [];
});
if (marks) filters.push(filter("mark", ["none", ...Marks.KINDS], (card) => [marks.of(card) ?? "none"]));
const search = setting("", "input", { id: "search", type: "search", placeholder: "search by name" });
filters.push((card) => card.name.toLowerCase().includes(search.value.trim().toLowerCase()));
const count = add(controls, "span", { id: "count", className: "note" });
if (marks) {
  add(controls, "button", { id: "download", textContent: "Download marks", onclick: () => marks.download() });
  add(controls, "button", { id: "clear", textContent: "Clear marks" }).onclick = () => {
    if (confirm("Clear the marks of all photos on this page?")) marks.clear();
  };
}

function remember() {
  const state = new URLSearchParams(settings.map((input) => [input.id, input.value]));
  if (place) state.set("at", shown[place].name);
  history.replaceState(null, "", `#${state}`);
}

// The cards. Only those that were asked for exist, so thousands of photos open at once.

function sorted(name, direction) {
  // A photo without a value comes last, in either order.
  const sign = (key) => (lowerIsWorse.includes(key) ? -direction : direction);
  const badness = (card, key) => (typeof card.values[key] === "number" ? sign(key) * card.values[key] : -Infinity);
  const worseFirst = (a, b, key) => badness(b, key) - badness(a, key) || 0;
  return cards.toSorted((a, b) => worseFirst(a, b, name) || worseFirst(a, b, valueNames[1]));
}

function refresh() {
  sorted(sortBy.value, 1).forEach((card, index) => (card.rank = index + 1));
  shown = sorted(sortBy.value, Number(order.value)).filter((card) => filters.every((passes) => passes(card)));
  place = 0;
  list.replaceChildren();
  showUpTo(PAGE);
  remember();
}

function showUpTo(end) {
  for (let index = list.children.length; index < Math.min(end, shown.length); index++) addCard(shown[index], index);
  more.hidden = list.children.length >= shown.length;
  showMarks();
}

function addCard(card, index) {
  const article = add(list, "article", { tabIndex: 0 });
  const header = add(article, "header");
  add(header, "span", { className: "rank", textContent: `#${card.rank}` });
  add(header, "h3", { textContent: card.name });
  if (card.original) add(header, "a", { href: card.original, target: "_blank", textContent: "original photo" });
  if (marks) {
    for (const mark of [...Marks.KINDS, ""]) {
      const button = add(header, "button", { textContent: mark || "unmark", value: mark });
      // The page moves on after a click, so the second of a double click would mark the next photo.
      button.onclick = (event) => event.detail < 2 && markAndGoOn(index, mark);
    }
  }
  for (const flag of card.tags.flag ?? []) add(article, "p", { className: "flag", textContent: flag });
  for (const line of card.lines) add(article, "p", { textContent: line });
  const picture = add(article, "img", { loading: "lazy", src: card.picture, alt: card.name });
  picture.onclick = (event) => event.detail < 2 && enlarge(card);
  const values = Object.entries(card.values).map(([name, value]) => `${name} ${value?.toPrecision(3) ?? "n/a"}`);
  add(article, "p", { className: "note", textContent: values.join(" · ") });
  article.addEventListener("focusin", (event) => {
    place = index;
    remember();
    // Not under the mouse, which would lose its click.
    if (event.target.matches(":focus-visible")) article.scrollIntoView({ block: "nearest" });
  });
}

function goTo(index) {
  if (!shown[index]) return;
  if (index >= list.children.length) showUpTo(index + PAGE);
  list.children[index].focus({ preventScroll: true });
  list.children[index].scrollIntoView({ block: "start" });
}

function enlarge(card) {
  zoom.replaceChildren();
  add(zoom, "img", { src: card.picture, alt: card.name });
  zoom.showModal();
}

// The marks.

function markAndGoOn(index, mark) {
  marks.set([shown[index]], () => mark);
  if (mark) goTo(index + 1);
}

function showMarks() {
  count.textContent = `${shown.length} of ${cards.length} photos${marks ? `, ${marks.marked().length} marked` : ""}`;
  if (!marks) return;
  [...list.children].forEach((article, index) => {
    const mark = marks.of(shown[index]) ?? "none";
    if (article.dataset.mark === mark) return;
    article.dataset.mark = mark;
    for (const button of article.querySelectorAll("button")) button.ariaPressed = button.value === mark;
  });
  const texts = marks.notices();
  const restorable = marks.restorable().length;
  const said = JSON.stringify([texts, restorable]);
  if (notices.dataset.said === said) return; // A button that is replaced under the mouse loses its click.
  notices.dataset.said = said;
  notices.replaceChildren();
  for (const textContent of texts) add(notices, "p", { textContent });
  if (restorable) {
    const notice = add(notices, "p", { textContent: `Marks from an older mmfood, whose annotations may have changed: ${restorable}. ` });
    add(notice, "button", { id: "restore", textContent: "Restore them", onclick: () => marks.restore() });
  }
}

// The keys.

const actions = { n: () => goTo(place + 1), p: () => goTo(place - 1), z: () => enlarge(shown[place]), "/": () => search.focus() };
Object.assign(actions, { ArrowRight: actions.n, ArrowLeft: actions.p });
if (marks) for (const [key, mark] of Object.entries({ k: "keep", f: "fix", d: "drop", u: "" })) actions[key] = () => markAndGoOn(place, mark);

addEventListener("keydown", (event) => {
  const action = actions[event.key] ?? actions[event.key.toLowerCase()];
  const isTyping = event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey;
  if (!action || isTyping || !shown.length) return;
  if (zoom.open) return action === actions.z && zoom.close();
  event.preventDefault();
  // A key never acts on a card that has been scrolled out of sight: it first moves to the one at the top.
  if (action !== actions["/"] && !(isInView(list.children[place]) && list.contains(document.activeElement))) return goTo(topCard());
  if (!event.repeat || action === actions.n || action === actions.p) action();
});

function isInView(article) {
  const { top, bottom } = article.getBoundingClientRect();
  return (top + bottom) / 2 > bar.getBoundingClientRect().bottom && top < innerHeight;
}

function topCard() {
  return Math.max(0, [...list.children].findIndex(isInView));
}

addEventListener("scrollend", () => {
  if (shown.length && !isInView(list.children[place])) {
    if (list.contains(document.activeElement)) document.activeElement.blur();
    place = topCard();
    remember();
  }
});

// Whatever is scrolled to stops below the bar, however many lines that has.
function fitToBar() {
  document.documentElement.style.scrollPaddingTop = `${bar.offsetHeight + 8}px`;
}

new ResizeObserver(fitToBar).observe(bar);
zoom.onclick = (event) => event.detail < 2 && zoom.close();
more.onclick = () => goTo(list.children.length);
history.scrollRestoration = "manual";
refresh();
fitToBar();
if (address.has("at")) goTo(shown.findIndex((card) => card.name === address.get("at")));
