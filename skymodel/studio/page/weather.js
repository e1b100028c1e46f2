// The controls that only the sky engine follows: preset, kind of cloud, haze and an open sun.

import { $ } from "./common.js";
import { setSun } from "./sun.js";

const titled = (name) => name[0].toUpperCase() + name.slice(1).replace("-", " ");

export function offerWeather({ takes_weather, presets, kinds }) {
  $("weather").hidden = !takes_weather;
  for (const name of Object.keys(presets)) $("preset").add(new Option(titled(name), name));
  for (const kind of kinds) $("kind").add(new Option(titled(kind), kind));
}

/** Move the other controls to a preset's values, from which the artist can go on. */
export function showPreset({ sun, cover, haze, open_sun }) {
  if (sun) {
    document.querySelector('[name="placing"][value="free"]').checked = true;
    setSun({ azimuth: sun[0], elevation: sun[1] });
  }
  $("kind").value = "";
  $("cover").value = 100 * cover;
  $("haze").value = haze ?? "";
  $("open-sun").checked = open_sun;
}

/** The weather's part of a composition. */
export function weatherControls() {
  if ($("weather").hidden) return {};
  const preset = $("preset").value || null;
  return {
    preset,
    clouds: $("kind").value || null,
    haze: $("haze").value ? $("haze").valueAsNumber : null,
    open_sun: $("open-sun").checked || (preset ? false : null),
  };
}
