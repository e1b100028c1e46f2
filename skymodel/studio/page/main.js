// Joins the controls to the previews and the export.

import { $, call } from "./common.js";
import { watchExport } from "./export.js";
import { recall, remember } from "./memory.js";
import { Painting } from "./painting.js";
import { followChanges } from "./previews.js";
import { clock, setSun, showSun, sunControls, updatePath } from "./sun.js";
import { showTool, watchSurface } from "./surface.js";
import { offerWeather, showPreset, weatherControls } from "./weather.js";

const NOT_IN_PREVIEWS = ["tool", "brush", "size", "projection", "disc"];
const MOVES_THE_PATH = ["placing", "latitude", "longitude", "date", "offset"];

const model = await call("model");
$("model").textContent = model.name ?? "Sky engine";
$("elevation").min = Math.ceil(model.lowest_sun * 10) / 10;
setSun(model.sun ?? { azimuth: 180, elevation: 45 });
$("cover").value = 100 * (model.cloud_cover ?? 0);
offerWeather(model);
const painting = new Painting(model.mask_width, recall());
const updatePreviews = followChanges(composition);

function composition() {
  const wrong = document.querySelector(".fields:not([hidden]) input:invalid, #seed:invalid");
  if (wrong) throw new Error(`${wrong.labels[0].textContent.split(",")[0]}: ${wrong.validationMessage}`);
  const always = { seed: $("seed").valueAsNumber, ground: $("ground").value };
  if (!model.conditioned) return always;
  const cover = $("cover").value / 100;
  const mask = painting.strokes.length ? painting.mask(cover) : null;
  const clouds = { mask, cloud_cover: mask && !model.takes_weather ? null : cover };
  return { ...always, ...sunControls(), ...clouds, ...weatherControls() };
}

function showControls() {
  const stops = $("stops").valueAsNumber;
  const readings = {
    stops: `${stops < 0 ? "−" : "+"}${Math.abs(stops).toFixed(1)} EV`,
    cover: `${$("cover").value}%`,
    minutes: clock($("minutes").valueAsNumber),
  };
  for (const [name, text] of Object.entries(readings)) {
    $(`${name}-value`).value = $(name).ariaValueText = text;
  }
  $("undo").disabled = !painting.history.length;
  $("clear").disabled = !painting.strokes.length;
  $("command").hidden = true; // it was for the sky before this change
  showSun();
  showTool();
  if (!model.conditioned) $("hint").textContent = "This model takes only a seed.";
}

function changed() {
  showControls();
  updatePreviews();
}

const thenUpdate = (action) => () => {
  action();
  changed();
};
const press = (selector) => () => document.querySelector(selector).click();
const resizeBrush = (steps) => () => {
  $("brush").stepUp(steps);
  showControls();
};

$("undo").onclick = thenUpdate(() => painting.undo());
$("clear").onclick = thenUpdate(() => painting.clear());
$("previous").onclick = thenUpdate(() => $("seed").stepDown());
$("next").onclick = thenUpdate(() => $("seed").stepUp());
$("stops").ondblclick = thenUpdate(() => ($("stops").value = 0));

const SHORTCUTS = {
  s: press('[value="sun"]'),
  b: press('[value="paint"]'),
  e: press('[value="erase"]'),
  "[": resizeBrush(-2),
  "]": resizeBrush(2),
  ",": press("#previous"),
  ".": press("#next"),
  "Ctrl+z": press("#undo"),
  "Ctrl+Shift+z": thenUpdate(() => painting.redo()),
};

document.addEventListener("keydown", (event) => {
  if (event.target.matches('[type="number"], [type="date"], select, textarea')) return;
  // AltGr, which many keyboards need for brackets, also sets Ctrl.
  const control = (event.ctrlKey || event.metaKey) && !event.altKey;
  const held = control ? `Ctrl+${event.shiftKey ? "Shift+" : ""}` : "";
  const action = SHORTCUTS[held + event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
});

document.addEventListener("input", ({ target }) => {
  const name = target.id || target.name;
  if (name === "preset" && target.value) showPreset(model.presets[target.value]);
  if (MOVES_THE_PATH.includes(name)) updatePath();
  if (NOT_IN_PREVIEWS.includes(name)) showControls();
  else changed();
});
document.addEventListener("visibilitychange", () => remember(painting.strokes));

if (model.conditioned) {
  watchSurface(painting, changed);
  updatePath();
} else {
  document.body.classList.add("fixed-sun");
  for (const group of document.querySelectorAll(".steers")) group.disabled = true;
}
watchExport(composition);
changed();
