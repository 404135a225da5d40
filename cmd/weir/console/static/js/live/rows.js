// The present rows of a followed query. A change is { time, values, leaves }, and a value is its text, or null.

export const mostShown = 200;

// StreamRows keeps the newest rows, newest first.
export class StreamRows {
  #rows = [];
  total = 0;

  apply(change) {
    this.#rows.push({ ...change, key: this.total++ });
    if (this.#rows.length >= 2 * mostShown) this.#rows.splice(0, mostShown);
  }

  closeStep() {}

  all() {
    return this.#rows.slice(-mostShown).reverse();
  }
}

// RelationRows is a bag. A row that enters takes the place of the one that it replaces, so an update stays where it is.
export class RelationRows {
  #slots = new Map();
  #slotsOf = new Map();
  // The slots that the current step has emptied, by the labels of their last rows.
  #vacant = new Map();
  #next = 0;
  #labelOf;
  total = 0;

  constructor(labelOf) {
    this.#labelOf = labelOf;
  }

  apply(change) {
    const identity = JSON.stringify(change.values), label = this.#labelOf(change.values);
    if (change.leaves) {
      const key = take(this.#slotsOf, identity);
      if (key === undefined) return;
      this.#slots.set(key, null);
      put(this.#vacant, label, key);
      this.total--;
    } else {
      const key = take(this.#vacant, label) ?? this.#next++;
      this.#slots.set(key, { ...change, key });
      put(this.#slotsOf, identity, key);
      this.total++;
    }
  }

  all() {
    return [...this.#slots.values()];
  }

  closeStep() {
    for (const keys of this.#vacant.values()) for (const key of keys) this.#slots.delete(key);
    this.#vacant.clear();
  }
}

function put(lists, name, item) {
  if (lists.has(name)) lists.get(name).push(item);
  else lists.set(name, [item]);
}

function take(lists, name) {
  const item = lists.get(name)?.pop();
  if (lists.get(name)?.length === 0) lists.delete(name);
  return item;
}
