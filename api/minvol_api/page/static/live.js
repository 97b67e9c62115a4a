// Keeps the parts marked data-live current. The rest is left alone, and so is the keyboard's focus.

export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

const PATIENCE = 20_000; // milliseconds
const isOnScreen = (part) => {
  const { top, bottom } = part.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
};

// A picture that did not come must not go on saying that it is being drawn.
document.addEventListener("error", ({ target }) => target.matches?.("img") && target.classList.add("lost"), true);
function drawAgain() {
  for (const picture of document.querySelectorAll("img.lost")) {
    picture.classList.remove("lost");
    picture.src += "";
  }
}
addEventListener("online", drawAgain);

async function fetchPage(address) {
  const reply = await fetch(address, { signal: AbortSignal.timeout(PATIENCE) }).catch(() => null);
  const html = reply?.status < 500 ? await reply.text().catch(() => null) : null;
  const alert = document.getElementById("unreachable");
  if (html !== null && !alert.hidden) drawAgain();
  alert.hidden = html !== null;
  return html && parse(html);
}

let turn = 0;

// Returns the page at this address. It tries until that comes, or another address is wanted.
export async function update(address) {
  const mine = ++turn;
  let fresh;
  while (!(fresh = await fetchPage(address)) && mine === turn) await new Promise((wake) => setTimeout(wake, 1000));
  if (mine !== turn) return fresh;
  const parts = [...document.querySelectorAll("[data-live]")];
  if (parts.some((part) => !fresh.getElementById(part.id))) return location.reload();
  await Promise.all(parts.map(async (part) => {
    const html = fresh.getElementById(part.id).innerHTML;
    if ((part.shown ?? part.innerHTML) === html) return;
    const twin = document.importNode(fresh.getElementById(part.id), true);
    const picture = twin.querySelector("img");
    if (picture && isOnScreen(part)) { // or it would blink
      part.ariaBusy = "true";
      picture.loading = "eager";
      await picture.decode().catch(() => {});
      part.ariaBusy = null;
    }
    if (mine !== turn) return;
    part.replaceChildren(...twin.childNodes);
    part.shown = html;
  }));
  return fresh;
}

async function follow() {
  const fresh = await update(location.href);
  if (!fresh || fresh.querySelector("main[data-changing]")) setTimeout(follow, document.hidden ? 5000 : 1000);
}
if (document.querySelector("main[data-changing]")) setTimeout(follow, 400);
