// Keeping the pictures in step: drafts while the artist works, and full quality in a pause.

import { $, call, oneAtATime } from "./common.js";

const PAUSE_MS = 400;

/** Return the function to call after each change. `composition` may throw to explain a gap. */
export function followChanges(composition) {
  let changes = 0;
  let shown = 0;
  let gain = null;
  let pause;

  async function draw(draft) {
    const change = changes;
    try {
      const answer = await call("preview", {
        composition: composition(),
        draft,
        stops: $("stops").valueAsNumber,
        gain: $("metered").checked ? null : gain,
      });
      if (answer.outdated || change < shown || (!draft && change < changes)) return;
      shown = change;
      gain = answer.gain;
      await show(answer);
      report("");
      if (change < changes) return;
      $("stage").dataset.quality = answer.draft ? "draft" : "full";
      if (answer.draft) pause = setTimeout(refine, PAUSE_MS);
    } catch (error) {
      if (change === changes) report(error.message);
    }
    if (change === changes) $("stage").ariaBusy = "false";
  }

  const sketch = oneAtATime(() => draw(true));
  const refine = oneAtATime(() => shown === changes && draw(false));
  return () => {
    changes++;
    clearTimeout(pause);
    $("stage").ariaBusy = "true";
    delete $("stage").dataset.quality;
    sketch();
  };
}

async function show({ images, lux }) {
  const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 2 });
  $("lux").textContent = lux ? `sun ${rounded(lux.sun)} lx · sky ${rounded(lux.sky)} lx` : "";
  const decoded = Object.entries(images).map(([name, url]) => {
    $(name).src = url;
    return $(name).decode();
  });
  await Promise.allSettled(decoded);
}

function report(problem) {
  $("problem").textContent = problem;
  $("stage").classList.toggle("stale", Boolean(problem));
}
