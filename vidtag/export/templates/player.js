// Playing a video from a given moment, where the browser can.

const player = $("#player video");

function play(video, time) {
  $("#playing").textContent = `${video.name} · ${clock(time)}`;
  $("#unplayable").textContent =
    `This browser cannot play the file, or it is no longer where it was beside this page. ` +
    `Open it in a video player and go to ${clock(time)}.`;
  showPlayer(true);
  player.src = `${video.url}#t=${time.toFixed(3)}`;
  $("#player").showModal();
  player.focus();
  player.play().catch(() => {}); // the error event reports what matters
}

function showPlayer(playable) {
  player.hidden = !playable;
  $("#unplayable").hidden = playable;
  if (!playable) player.pause();
}

player.addEventListener("error", () => showPlayer(false));
// A browser that knows only the sound's codec plays on without a picture.
player.addEventListener("loadedmetadata", () => showPlayer(player.videoWidth > 0));
$("#player").addEventListener("close", () => {
  if ($("#player").open) return;
  player.removeAttribute("src");
  player.load();
});

