// A link to a sound becomes a player. It is fetched whole, since a browser seeks only in what it has.

document.addEventListener("click", async (event) => {
  const link = event.target.closest("[data-plays]");
  if (!link) return;
  event.preventDefault();
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  const reply = await fetch(link.href).catch(() => null);
  const sound = reply?.ok && await reply.blob().catch(() => null);
  link.ariaBusy = null;
  if (!sound) return void (link.textContent = "No sound came. Try again");
  const player = new Audio(URL.createObjectURL(sound));
  Object.assign(player, { controls: true, ariaLabel: link.dataset.plays });
  link.replaceWith(player);
  player.focus();
  player.play().catch(() => {}); // the player shows why not
});

// One at a time.
document.addEventListener("play", ({ target }) => {
  for (const player of document.querySelectorAll("audio")) if (player !== target) player.pause();
}, true);
