// Shows a result in the first way that works: the file itself, a clip cut by the server, or its frames.

import { ask } from "./address.js";
import { boxOver, byId, clock, element, fill, secondOf, spanOf } from "./elements.js";

const AROUND_S = 3; // what a clip shows before and after the result
const MOST_CLIP_S = 60; // the server's limit
const CLOCKS_AGREE_S = 0.5;

let stop = () => {};

export function stopPlaying() {
  stop();
  fill(byId("stage"));
}

export function play(result) {
  const [start_s, end_s] = spanOf(result);
  const jump_s = result.box ? result.time_s : start_s;
  const from_s = Math.max(0, Math.floor(jump_s) - AROUND_S);
  const to_s = Math.min(Math.ceil(end_s) + AROUND_S, from_s + MOST_CLIP_S);
  const clip = `/clips/${result.video_id}?start_s=${from_s}&end_s=${to_s}`;
  const frame = (second) => `/frames/${result.video_id}?time_s=${second}`;
  const box = result.box && boxOver(result);

  function show(shown, note, onStop) {
    stop();
    stop = onStop;
    fill(byId("stage"), shown, box);
    fill(byId("how"), note);
  }

  // `zero_s` is the library's time at the start of `src`.
  function showVideo(src, zero_s, note, fits, otherwise) {
    const video = element("video", { controls: true, playsInline: true, poster: frame(secondOf(result)), src });
    show(video, note, () => {
      video.onerror = video.onloadedmetadata = video.ontimeupdate = null;
      video.removeAttribute("src");
      video.load(); // ends its request
    });
    video.onerror = otherwise;
    video.onloadedmetadata = () => {
      // With a codec that it lacks, a browser may play the sound alone and report no error.
      if (!video.videoWidth || !fits(video)) return otherwise();
      video.currentTime = jump_s - zero_s + 0.001;
      if (!box) video.play().catch(() => {}); // a browser may want a click first
    };
    video.ontimeupdate = () => {
      box?.classList.toggle("gone", Math.abs(video.currentTime + zero_s - jump_s) > 0.25);
    };
  }

  function showClip() {
    const span = `${clock(from_s)} to ${clock(Math.min(to_s, result.duration_s))}`;
    showVideo(clip, from_s, `A clip from ${span}: this browser cannot play the file itself.`, () => true, showFrames);
  }

  async function showFrames() {
    const seconds = box ? 1 : Math.max(1, Math.ceil(end_s) - Math.floor(start_s));
    const image = element("img", { src: frame(Math.floor(jump_s)), alt: "A frame of the video" });
    let step = 0;
    const timer = setInterval(() => (image.src = frame(Math.floor(jump_s) + (++step % seconds))), 1000);
    const note = "The video cannot be played, so its frames are shown.";
    show(image, note, () => clearInterval(timer));
    box?.classList.remove("gone");
    const response = await fetch(clip, { headers: { Range: "bytes=0-0" } }).catch(() => null);
    const reason = response?.ok ? "" : await ask(clip).catch((error) => error.message);
    if (image.isConnected) fill(byId("how"), `${note} ${reason}`);
  }

  // Where a file's timestamps do not begin at zero, a browser's clock is not the library's.
  const sameClock = (video) =>
    video.currentTime < CLOCKS_AGREE_S && Math.abs(video.duration - result.duration_s) < CLOCKS_AGREE_S;
  showVideo(`/videos/${result.video_id}`, 0, "", sameClock, showClip);
}
