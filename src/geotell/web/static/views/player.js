// Plays a video's copy: the very file that will be downloaded.

import { address } from "../api.js";
import { state, update } from "../store.js";
import { $, show, showPicture } from "./dom.js";

const PLAYING = "This is the file that you will download. Watch all of it. To add a mask, choose “Mask”.";
const STILL = "This is the middle frame. A mask that you draw stays in that place throughout.";
const UNPLAYABLE = "This browser cannot play the copy, so its middle frame is shown.";

// Tells whether the player is on show.
export function drawPlayer(file, copy) {
  const player = $("player");
  const url = file.seconds && copy && state.view === "copy" && address(`/copies/${copy.key}`);
  const isUnplayable = url && url === state.unplayable;
  const isPlaying = Boolean(url) && !isUnplayable;
  if (!isPlaying) player.pause();
  else showPicture(player, url);
  show(player, isPlaying);
  show($("video-hint"), file.seconds);
  const kept = `The video is kept in ${state.server.videoFolder} until you close and forget it, or stop geotell.`;
  $("video-hint").textContent = `${isPlaying ? PLAYING : isUnplayable ? UNPLAYABLE : STILL} ${kept}`;
  return isPlaying;
}

// A browser that knows only the sound's format plays that, and reports no error.
$("player").onerror = $("player").onloadedmetadata = ({ target }) => {
  if (target.error || !target.videoWidth) update({ unplayable: target.getAttribute("src") });
};
