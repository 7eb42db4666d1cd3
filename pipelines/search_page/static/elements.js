// Every element is made here, and a string only ever becomes a text node: never HTML.

export const byId = (id) => document.getElementById(id);

// element("a.chip", {href}, "text", ...). Children may be nested in arrays, and falsy ones are left out.
export function element(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  return fill(made, children);
}

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return parent;
}

// Set apart, so that a right-to-left name cannot reorder the text around it.
export const name = (text) => element("bdi", { title: text }, text);

export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

export function clock(time_s) {
  const whole = Math.floor(time_s);
  const [hours, minutes, seconds] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60, whole % 60];
  const two = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(seconds)}`;
}

// A pseudo-box has a time, a moment has a span, and an object has both.
export const spanOf = (result) => [result.start_s ?? result.time_s, result.end_s ?? result.time_s + 1];

export const secondOf = (result) => result.time_s ?? Math.floor((result.start_s + result.end_s) / 2);

export const when = (result) => (result.box ? clock(result.time_s) : spanOf(result).map(clock).join("–"));

// It is letterboxed just as the picture under it is, so the box is given in the frame's own pixels.
export function boxOver({ box: [x0, y0, x1, y1], width, height }) {
  const [svg, rect] = ["svg", "rect"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  for (const [key, value] of Object.entries({ x: x0, y: y0, width: x1 - x0, height: y1 - y0 })) {
    rect.setAttribute(key, value);
  }
  return fill(svg, rect);
}

export function thumbnail(result) {
  const src = `/thumbnails/${result.video_id}?time_s=${secondOf(result)}`;
  const image = element("img", { loading: "lazy", alt: "", src });
  image.onerror = () => image.replaceWith(element("span.absent", {}, "No picture"));
  return element("span.picture", {}, image, result.box && boxOver(result));
}
