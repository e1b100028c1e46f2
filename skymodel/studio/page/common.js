// What every part of the page uses.

export const $ = (id) => document.getElementById(id);
export const chosen = (name) => document.querySelector(`[name="${name}"]:checked`).value;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Ask the studio. A failure throws an Error whose message is fit to show. */
export async function call(name, body, method = body ? "POST" : "GET") {
  const response = await fetch(`api/${name}`, {
    method,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("The studio has stopped. Start it again with skymodel studio.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? "That failed. The terminal may say why.");
  return answer;
}

/** Wrap `work` so that calls made while it runs lead to just one more run. */
export function oneAtATime(work) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}
