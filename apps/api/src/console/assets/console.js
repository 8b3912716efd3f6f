// Conveniences only: every page and every action works without this script.

const REFRESH_MS = 2000;
const TIMEOUT_MS = 10000;

const main = document.getElementById("main");
const toggle = document.getElementById("live");
const stale = document.getElementById("stale");

// A form's action is part of its key, so that a focused button never turns into another.
const keyOf = (node) =>
  [node.nodeName, ...["id", "action"].map((name) => node.getAttribute?.(name))].join();

// Makes `old` equal to `fresh` in place, which keeps the focus, the selection and the scrolling.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const unmatched = [...old.childNodes];
  for (const child of [...fresh.childNodes]) {
    const at = unmatched.findIndex((node) => keyOf(node) === keyOf(child));
    if (at < 0) {
      old.insertBefore(child, unmatched[0] ?? null);
    } else {
      unmatched.splice(0, at).forEach((node) => node.remove());
      morph(unmatched.shift(), child);
    }
  }
  unmatched.forEach((node) => node.remove());
}

async function refresh() {
  const reply = await fetch(location.href, {
    headers: { "X-Refresh": "1" },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (reply.status === 401) return location.reload();
  if (!reply.ok) throw new Error(`the server answered ${reply.status}`);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  document.title = page.title;
  morph(main, page.getElementById("main"));
}

// Old figures must never pass for present ones.
function markStale(why) {
  stale.hidden = !why;
  stale.textContent = why ? `These figures are from ${main.dataset.asOf}: ${why}.` : "";
}

async function keepLive() {
  let isPaused = false;
  toggle.hidden = false;
  toggle.addEventListener("click", () => {
    isPaused = !isPaused;
    toggle.textContent = isPaused ? "Frozen" : "Live";
    toggle.classList.toggle("frozen", isPaused);
    markStale(isPaused && "the refresh is paused");
  });
  while ("live" in main.dataset) {
    await new Promise((wake) => setTimeout(wake, REFRESH_MS));
    if (isPaused || document.hidden) continue;
    const trouble = await refresh().catch((error) => `the refresh failed (${error.message})`);
    if (!isPaused) markStale(trouble);
  }
  toggle.hidden = true;
}

if ("live" in main.dataset) keepLive();

for (const label of document.querySelectorAll("[data-select-all]")) {
  label.hidden = false;
  label.addEventListener("change", ({ target }) => {
    for (const box of target.form.querySelectorAll("[name=id]")) box.checked = target.checked;
  });
}

// A poster that cannot be loaded gives way to the initial behind it.
for (const image of document.querySelectorAll(".poster img")) {
  image.addEventListener("error", () => image.remove());
  if (image.complete && !image.naturalWidth) image.remove();
}

// "/" goes to the page's search box, or else to the look-up.
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea, select");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const search = document.querySelector("[type=search]");
  if (search) search.focus();
  else location.assign("/console/events");
});
