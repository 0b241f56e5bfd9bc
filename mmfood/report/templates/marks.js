"use strict";
// A review's marks. Each belongs to one version of a photo's annotation, and all tabs share them through the storage.
class Marks {
  static KINDS = ["keep", "fix", "drop"];

  constructor({ key, earlierKey, audit }, cards, onChange) {
    Object.assign(this, { key, earlierKey, audit, cards, onChange, isStored: true, entries: new Map() });
    this.read();
    const catchUp = () => (this.read(), onChange());
    // Not every browser sends storage events between files, so a tab also looks when it is returned to.
    for (const event of ["storage", "focus"]) addEventListener(event, catchUp);
  }

  static id(card) {
    return JSON.stringify([card.name, card.version]);
  }

  stored(key) {
    return new Map(JSON.parse(localStorage.getItem(key) ?? "[]"));
  }

  // Without the storage, the marks last as long as the page.
  withStorage(action) {
    try {
      if (this.isStored) action();
    } catch {
      this.isStored = false;
    }
  }

  read() {
    this.withStorage(() => {
      this.entries = this.stored(this.key);
      this.unversioned = this.stored(this.earlierKey);
    });
  }

  change(edit) {
    this.read();
    edit();
    this.withStorage(() => localStorage.setItem(this.key, JSON.stringify([...this.entries])));
    this.onChange();
  }

  of(card) {
    return this.entries.get(Marks.id(card))?.mark;
  }

  set(cards, markOf) {
    this.change(() => {
      for (const card of cards) {
        if (markOf(card)) this.entries.set(Marks.id(card), { mark: markOf(card), audit: this.audit });
        else this.entries.delete(Marks.id(card));
      }
    });
  }

  clear() {
    const names = new Set(this.cards.map((card) => card.name));
    this.change(() => {
      for (const id of this.entries.keys()) if (names.has(JSON.parse(id)[0])) this.entries.delete(id);
      this.forgetUnversioned();
    });
  }

  // mmfood 0.1.0 didn't note which annotation a mark judged, so its marks return only when asked for.
  restorable() {
    return this.cards.filter((card) => this.unversioned?.has(card.name) && !this.of(card));
  }

  restore() {
    const earlier = this.unversioned;
    this.set(this.restorable(), (card) => earlier.get(card.name));
    this.change(() => this.forgetUnversioned());
  }

  forgetUnversioned() {
    for (const card of this.cards) this.unversioned?.delete(card.name);
    this.withStorage(() => localStorage.setItem(this.earlierKey, JSON.stringify([...this.unversioned])));
  }

  marked() {
    return this.cards.filter((card) => this.of(card));
  }

  notices() {
    const marked = this.marked();
    const earlier = marked.filter((card) => this.entries.get(Marks.id(card)).audit !== this.audit).length;
    const everMarked = new Set([...this.entries.keys()].map((id) => JSON.parse(id)[0]));
    const changed = this.cards.filter((card) => everMarked.has(card.name) && !this.of(card)).length;
    return [
      !this.isStored && "This browser doesn't let the page store marks. Download them before you close or reload it.",
      earlier && `Marks kept from an earlier audit, since their annotations are the same: ${earlier}.`,
      changed && `Marks left out, since their annotations have changed: ${changed}.`,
    ].filter(Boolean);
  }

  download() {
    this.read();
    this.onChange();
    const cell = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
    const rows = this.marked().map((card) => `${cell(card.name)},${this.of(card)}`);
    const file = new Blob([["image,mark", ...rows, ""].join("\r\n")], { type: "text/csv" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "review.csv" }).click();
  }
}
