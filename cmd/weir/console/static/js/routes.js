// The address of a view, and perhaps of one thing in it, is #/view/name.

export const link = (view, name) => name ? `#/${view}/${encodeURIComponent(name)}` : `#/${view}`;

export function currentRoute() {
  const [, view, name] = location.hash.split("/");
  try {
    return { view, name: name && decodeURIComponent(name) };
  } catch {
    return { view };
  }
}
