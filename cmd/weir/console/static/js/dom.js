// Builds the page. Strings only ever become text nodes or attribute values, so no event or name can be markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

export function setChildren(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

// html makes an element. An attribute whose value is a function is a listener of that event.
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// setText leaves equal text alone, so that a selection in it survives a refresh.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// refresh is setChildren that keeps the children that have not changed, and with them focus and selection.
// Listeners are not compared, so equal-looking children must do the same thing.
export function refresh(element, ...children) {
  const fresh = [...setChildren(html("div"), children).childNodes];
  while (element.childNodes.length > fresh.length) element.lastChild.remove();
  fresh.forEach((child, i) => {
    const old = element.childNodes[i];
    if (!old) element.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
}

// arrange makes these elements the children, and moves only those that are out of place.
export function arrange(parent, elements) {
  const wanted = new Set(elements);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const element of elements) {
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
  }
}
