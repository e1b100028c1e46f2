// The dome under mouse, pen, finger and keyboard.

import { $, chosen, clamp } from "./common.js";
import { dragSun, nudgeSun } from "./sun.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const HINTS = {
  sun: "Drag the sun, or use the arrow keys. Seen from below, east is left.",
  paint: "Drag to paint clouds. Or move the brush with the arrow keys and press Space.",
  erase: "Drag to clear the sky. Or move the brush with the arrow keys and press Space.",
};

const surface = $("surface");
const radius = () => $("brush").value / 100;
let cursor = [0, 0];

export function showTool() {
  surface.dataset.tool = chosen("tool");
  $("hint").textContent = HINTS[chosen("tool")];
  $("cursor").setAttribute("r", radius());
  $("cursor").setAttribute("transform", `translate(${cursor})`);
}

export function watchSurface(painting, changed) {
  let pointer = null;

  function use(starting) {
    const tool = chosen("tool");
    if (tool === "sun") dragSun(cursor);
    else if (starting) painting.begin(cursor, radius(), tool === "paint" ? 1 : 0);
    else painting.extend(cursor);
    if (tool !== "sun") painting.drawOn($("strokes"));
    surface.classList.toggle("painting", tool !== "sun");
    changed();
  }

  function follow({ clientX, clientY }) {
    const { left, top, width } = $("dome").getBoundingClientRect();
    cursor = [clientX - left, clientY - top].map((along) => (2 * along) / width - 1);
    showTool();
  }

  surface.addEventListener("pointerdown", (event) => {
    if (event.button || pointer !== null) return;
    pointer = event.pointerId;
    surface.setPointerCapture(pointer);
    follow(event);
    use(true);
  });
  surface.addEventListener("pointermove", (event) => {
    if (pointer !== null && pointer !== event.pointerId) return;
    follow(event);
    if (pointer !== null) use(false);
  });
  for (const name of ["pointerup", "pointercancel"]) {
    surface.addEventListener(name, (event) => {
      if (event.pointerId !== pointer) return;
      pointer = null;
      surface.classList.remove("painting");
    });
  }

  surface.addEventListener("keydown", (event) => {
    const brush = chosen("tool") !== "sun";
    const [right, up] = (ARROWS[event.key] ?? [0, 0]).map((way) => way * (event.shiftKey ? 10 : 1));
    if (!(right || up || (brush && event.key === " "))) return;
    event.preventDefault();
    if (!brush) {
      nudgeSun(right, up);
      changed();
    } else if (event.key === " ") {
      if (!event.repeat) use(true);
    } else {
      cursor = [cursor[0] + right * 0.03, cursor[1] - up * 0.03].map((along) => clamp(along, -1, 1));
      showTool();
      if (surface.classList.contains("painting")) use(false); // Space is still held
    }
  });
  surface.addEventListener("keyup", ({ key }) => key === " " && surface.classList.remove("painting"));
  surface.addEventListener("blur", () => surface.classList.remove("painting"));
}
