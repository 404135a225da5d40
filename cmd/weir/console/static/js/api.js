// The server's routes, as openapi.yaml describes them.

// Refused is the server's own no. Its problem may have a place in the script.
export class Refused extends Error {
  constructor(problem, status) {
    super(problem.error);
    this.problem = problem;
    this.status = status;
  }
}

export class Unreachable extends Error {
  constructor() {
    super("The connection to the server was lost.");
  }
}

// The browser reports a lost connection as a TypeError.
const overNetwork = promise => promise.catch(error => {
  throw error instanceof TypeError ? new Unreachable() : error;
});

async function request(path, options) {
  const answer = await overNetwork(fetch(`v1/${path}`, options));
  if (answer.ok) return answer;
  // The session is over, so this address now gives the sign-in page.
  if (answer.status === 401) location.reload();
  // These also come from a proxy in front of a server that is down.
  if (answer.status === 401 || answer.status >= 502) throw new Unreachable();
  throw new Refused(await answer.json().catch(() => ({ error: `The server answered ${answer.status}.` })), answer.status);
}

const json = async (path, signal) => overNetwork((await request(path, { signal })).json());

const longestPart = 64 << 20;

// parts yields the pieces of a streamed answer that end with a separator.
async function* parts(answer, separator) {
  const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "", last = "";
  for (;;) {
    const { done, value } = await overNetwork(reader.read());
    if (done) return;
    rest += value;
    if (rest.length > longestPart) throw new Error("This result is too large for a browser. Narrow it with WHERE or LIMIT.");
    // Only new text is searched, so that a long part takes linear time.
    const ended = (last + value).includes(separator);
    last = value.at(-1);
    if (!ended) continue;
    const complete = rest.split(separator);
    rest = complete.pop();
    yield* complete;
  }
}

// parseExactly keeps each number as it was written, since a double would lose the digits of a BIGINT or a DECIMAL.
const parseExactly = text => JSON.parse(text, (_, value, { source }) => typeof value === "number" ? JSON.rawJSON(source) : value);

// So many of a stream's latest rows come first, which gives a chart its past.
const recentRows = 1000;

const queryPath = name => `queries/${encodeURIComponent(name)}`;

export const getStatus = signal => json("status", signal);
export const why = (name, signal) => json(`${queryPath(name)}/why`, signal);
export const check = (script, signal) => request("check", { method: "POST", body: script, signal });
export const signOut = () => request("session", { method: "DELETE" });

// submit applies a script and yields the frames of its answer.
export async function* submit(script, signal) {
  let ended = false;
  for await (const line of parts(await request("statements?format=frames&timed=true", { method: "POST", body: script, signal }), "\n")) {
    const frame = line.startsWith('{"rows":') ? parseExactly(line) : JSON.parse(line);
    if (frame.end?.problem) throw new Refused(frame.end.problem);
    ended ||= Boolean(frame.end);
    yield frame;
  }
  if (!ended) throw new Unreachable();
}

export const recordsOf = ({ columns, rows }) => (rows ?? []).map(row => Object.fromEntries(columns.map((name, i) => [name, row[i]])));

// records runs one statement, and returns the rows of its report, if any, by column name.
export async function records(statement, signal) {
  const frames = await Array.fromAsync(submit(statement, signal));
  return frames.flatMap(frame => frame.report ? recordsOf(frame.report) : []);
}

// follow yields a query's { start }, then { rows } in whole steps, and last its { end }.
// EventSource would hide why the server refuses, and would follow an ended query again.
export async function* follow(name, signal) {
  for await (const event of parts(await request(`${queryPath(name)}/follow?batch=true&timed=true&recent=${recentRows}`, { signal }), "\n\n")) {
    const field = prefix => event.split("\n").filter(line => line.startsWith(prefix)).map(line => line.slice(prefix.length).trim());
    const [type] = field("event:"), data = field("data:").filter(Boolean);
    if (type === "rows") yield { rows: data.map(parseExactly) };
    else if (type) yield { [type]: JSON.parse(data[0]) };
    if (type === "end") return;
  }
  throw new Unreachable();
}
