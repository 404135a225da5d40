import { follow, Unreachable } from "../api.js";
import { pause } from "../poll.js";
import { stateTones, watchStatus } from "../status.js";
import { Result } from "./result.js";

const retryAfter = 2000;

// followed returns a live Result of a named query. It follows again after a break, and when the query runs again.
export function followed(name, title, signal) {
  const result = new Result(title, signal);
  let query, following = false, missed = "";

  // once returns whether another attempt could do better.
  async function once() {
    const stopping = new AbortController();
    try {
      for await (const { start, rows, end } of follow(name, AbortSignal.any([signal, stopping.signal]))) {
        following = !end;
        if (start) result.start(start);
        if (start) showState();
        if (rows) result.add(rows);
        if (end?.reason === "shutdown") throw new Unreachable();
        if (end?.reason === "cut_off") {
          missed = "The server cut this page off, since rows came faster than it took them. It has skipped ahead; the query has lost nothing.";
          result.tell("warn", "cut off", missed);
        } else if (end) result.tell(stateTones[end.reason], end.reason, end.error);
      }
    } catch (error) {
      if (error instanceof Unreachable) {
        result.tell("bad", "reconnecting", error.message);
      } else if (error.status === 404) result.tell("plain", "dropped");
      else result.tell("bad", "stopped", error.message);
      return error instanceof Unreachable || error.status !== undefined;
    } finally {
      following = false;
      stopping.abort();
    }
    return true;
  }

  function showState() {
    if (following) result.tell(...query?.state === "paused" ? ["warn", "paused"] : missed ? ["warn", "live, after a gap", missed] : ["good", "live"]);
  }

  async function keepFollowing() {
    while (await once()) {
      do await pause(retryAfter, signal);
      while (!signal.aborted && query?.state !== "running" && query?.state !== "paused");
      if (signal.aborted) return;
    }
  }

  watchStatus(status => {
    const before = query?.state;
    query = status.queries.find(q => q.name === name);
    if (query?.state !== before) showState();
  }, signal);
  keepFollowing();
  return result.element;
}
