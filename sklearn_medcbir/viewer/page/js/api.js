// Requests to the server.
//
// The token leaves the address at once, so that a copied address does not give it away. It is kept
// in localStorage, which belongs to this port alone. A cookie would go to every port of the machine.

const inAddress = new URLSearchParams(location.search).get("token");
if (inAddress) {
  localStorage.setItem("token", inAddress);
  history.replaceState(null, "", location.pathname + location.hash);
}
const token = localStorage.getItem("token");

export class ApiError extends Error {
  /** `kind` is the server's word for the problem, or "stopped" if the server does not answer. */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

async function request(path, parameters, { headers, ...options } = {}) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters ?? {})) {
    for (const value of [values ?? []].flat()) query.append(name, value);
  }
  let response;
  try {
    response = await fetch(`/api/${path}?${query}`, {
      ...options,
      headers: { ...headers, Authorization: `Bearer ${token}` },
    });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new ApiError("stopped", "The viewer does not answer. Is medcbir serve still running?");
  }
  if (response.ok) return response;
  const { kind, detail } = await response.json();
  throw new ApiError(kind, detail);
}

export const getJson = async (path, parameters) => (await request(path, parameters)).json();

/** Send `body` as JSON, or `files` as a form with `body` in its field "search". */
export function post(path, { body, files, parameters, signal }) {
  const options = { method: "POST", signal, body: JSON.stringify(body) };
  if (!files) {
    return request(path, parameters, {
      ...options,
      headers: { "Content-Type": "application/json" },
    });
  }
  const form = new FormData();
  if (body) form.append("search", options.body);
  for (const file of files) form.append("files", file, file.name);
  return request(path, parameters, { ...options, body: form });
}
