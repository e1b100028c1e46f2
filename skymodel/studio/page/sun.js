// Placing the sun, freely or along a day's path. The dome is stereographic: north up, east left.

import { $, call, chosen, clamp, oneAtATime } from "./common.js";

const RADIANS = Math.PI / 180;
const LABEL_SCALE = 250; // browsers do not draw text as small as the dome's own units
const DUSK_DEG_PER_RADIUS = 110; // below the horizon, so that the lowest sun stays on the page
let path = [];

const timed = () => chosen("placing") === "timed";
const inView = (place) => place.elevation >= Number($("elevation").min);
const twoDigits = (number) => String(number).padStart(2, "0");
export const clock = (minutes) => `${twoDigits(Math.floor(minutes / 60))}:${twoDigits(minutes % 60)}`;

function toPoint({ azimuth, elevation }) {
  const r = elevation < 0 ? 1 - elevation / DUSK_DEG_PER_RADIUS : Math.tan(((90 - elevation) * RADIANS) / 2);
  return [-r * Math.sin(azimuth * RADIANS), -r * Math.cos(azimuth * RADIANS)];
}

function freePlace() {
  return { azimuth: $("azimuth").valueAsNumber % 360, elevation: $("elevation").valueAsNumber };
}

function moment() {
  const offset = Math.round($("offset").valueAsNumber * 60);
  const zone = (offset < 0 ? "-" : "+") + clock(Math.abs(offset));
  return {
    at: `${$("date").value}T${clock($("minutes").valueAsNumber)}:00${zone}`,
    site: { latitude: $("latitude").valueAsNumber, longitude: $("longitude").valueAsNumber },
  };
}

/** The sun's part of a composition. */
export const sunControls = () => (timed() ? { moment: moment() } : { sun: freePlace() });

export function setSun({ azimuth, elevation }) {
  $("azimuth").value = (Math.round((azimuth + 360) * 10) % 3600) / 10;
  $("elevation").value = clamp(Math.round(elevation * 10) / 10, Number($("elevation").min), 90);
}

/** Move the sun to a point on the dome, or to the time at which it comes nearest. */
export function dragSun([x, y]) {
  if (!timed()) {
    const r = Math.hypot(x, y);
    const elevation = r > 1 ? (1 - r) * DUSK_DEG_PER_RADIUS : 90 - (2 * Math.atan(r)) / RADIANS;
    return setSun({ azimuth: Math.atan2(-x, -y) / RADIANS, elevation });
  }
  const gaps = path.map((place) => {
    const [placeX, placeY] = toPoint(place);
    return inView(place) ? Math.hypot(placeX - x, placeY - y) : Infinity;
  });
  const least = Math.min(...gaps);
  if (least < Infinity) $("minutes").value = gaps.indexOf(least) * $("minutes").step;
}

export function nudgeSun(right, up) {
  if (timed()) return $("minutes").stepUp(right + up);
  const { azimuth, elevation } = freePlace();
  setSun({ azimuth: (azimuth || 0) + right, elevation: (elevation || 0) + up });
}

export function showSun() {
  $("free").hidden = timed();
  $("timed").hidden = !timed();
  for (const part of [$("path"), $("hours")]) part.toggleAttribute("hidden", !timed());
  const place = timed() ? path[$("minutes").value / $("minutes").step] : freePlace();
  const shows = Boolean(place) && inView(place) && !Number.isNaN(place.azimuth);
  $("sun").toggleAttribute("hidden", !shows);
  if (shows) $("sun").setAttribute("transform", `translate(${toPoint(place)})`);
  if (shows && timed()) setSun(place); // so that going back to free leaves it where it is
}

export const updatePath = oneAtATime(async () => {
  if (!timed()) return;
  path = await call("sun-path", moment()).catch(() => []); // the preview reports the cause
  const steps = path.map((place, i) => {
    if (!inView(place)) return "";
    return `${i && inView(path[i - 1]) ? "L" : "M"}${toPoint(place)}`;
  });
  $("path").setAttribute("d", steps.join(""));
  $("hours").replaceChildren(...path.flatMap(hourMark));
  showSun();
});

function hourMark(place, index) {
  const hour = (index * $("minutes").step) / 60;
  if (!Number.isInteger(hour) || place.elevation < 0) return [];
  const [x, y] = toPoint(place).map((along) => along * LABEL_SCALE);
  const dot = svg("circle", { cx: x, cy: y, r: 2.5 });
  return hour % 2 ? [dot] : [dot, svg("text", { x, y: y + 21 }, hour)];
}

function svg(tag, attributes, text = "") {
  const element = document.createElementNS($("hours").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}
