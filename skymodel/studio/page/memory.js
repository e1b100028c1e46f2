// Keeping the composition in the browser, so that a reload loses nothing.

const VERSION = 1;
const KEY = `skydome-studio-${VERSION}`;
const fields = () => [...document.querySelectorAll("input, select")];
const nameOf = (field) => field.id || `${field.name}:${field.value}`;
const property = (field) => (["radio", "checkbox"].includes(field.type) ? "checked" : "value");

export function remember(strokes) {
  const values = Object.fromEntries(fields().map((each) => [nameOf(each), each[property(each)]]));
  localStorage.setItem(KEY, JSON.stringify({ values, strokes }));
}

/** Put the controls back as they were, and return the strokes. */
export function recall() {
  try {
    const { values, strokes } = JSON.parse(localStorage.getItem(KEY));
    const known = fields().filter((field) => nameOf(field) in values);
    for (const field of known) field[property(field)] = values[nameOf(field)];
    return strokes;
  } catch {
    return []; // a first visit
  }
}
