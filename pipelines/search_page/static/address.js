// The address holds the whole query, so that it can be linked to and the back button works.

import { element } from "./elements.js";

export const query = () => ({ view: "moments", ...Object.fromEntries(new URLSearchParams(location.search)) });

export const encode = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

// This query with some values changed. An empty one is dropped.
export const changed = (changes) => `/?${encode({ ...query(), top: "", ...changes })}`;

export const link = (kind, changes, ...children) => element(kind, { href: changed(changes) }, ...children);

export async function ask(path, signal) {
  const response = await fetch(path, { signal }).catch(() => {
    throw new Error("The server does not answer. Is `showtell serve` still running?");
  });
  const answer = await response.json().catch(() => ({ error: `The server failed (${response.status}).` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}
