// Talks to the geotell process that served this page.

const token = new URLSearchParams(location.search).get("token");

export const address = (path, query = {}) => `${path}?${new URLSearchParams({ ...query, token })}`;

function unanswered(error) {
  if (error?.name === "AbortError") throw error;
  throw new Error("geotell did not answer. If it has stopped, start it again with: geotell ui");
}

export async function request(url, options = {}) {
  const response = await fetch(url, options).catch(unanswered);
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

export const getJson = async (path) => (await request(address(path))).json();

export const sendJson = async (path, body, method = "POST") =>
  (await request(address(path), { method, body: JSON.stringify(body) })).json();

// Posts a file or an object, and follows the lines of progress until the result comes.
export async function follow(url, body, { signal, onProgress }) {
  const payload = body instanceof Blob ? body : JSON.stringify(body);
  const response = await request(url, { method: "POST", body: payload, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let chunk; !(chunk = await reader.read().catch(unanswered)).done; ) {
    const lines = (pending + chunk.value).split("\n");
    pending = lines.pop();
    for (const message of lines.map((line) => JSON.parse(line))) {
      if ("error" in message) throw new Error(message.error);
      if ("result" in message) return message.result;
      onProgress?.(message.progress);
    }
  }
  unanswered();
}

export const saveFile = (url, name) => Object.assign(document.createElement("a"), { href: url, download: name }).click();
