// What the list of queries, a query's page and the network all show of a query.
import { records } from "./api.js";
import { bytes, duration, none, quoteName } from "./format.js";
import { reloadStatus, stateTones } from "./status.js";
import { action, confirmed, pill, toast } from "./widgets.js";

// A lag of more seconds than this is shown as a warning.
const longLag = 10;

export const statePill = query => pill(stateTones[query.state], query.state);
export const lagText = seconds => seconds == null ? none : duration(Math.max(seconds, 0));
export const lagTone = seconds => seconds > longLag ? "warn" : null;
export const stateText = size => size ? bytes(size) : none;

export function queryActions({ name, state }) {
  const button = (verb, attributes, mayGoOn = () => true) => action(verb, async () => {
    if (!await mayGoOn()) return;
    await records(`${verb.toUpperCase()} QUERY ${quoteName(name)}`);
    toast("good", `${{ Pause: "Paused", Resume: "Resumed", Drop: "Dropped" }[verb]} ${name}.`);
    await reloadStatus();
  }, { "aria-label": `${verb} ${name}`, ...attributes });
  return [
    state === "running" && button("Pause"),
    (state === "paused" || state === "failed") && button("Resume"),
    button("Drop", { class: "danger" }, () => confirmed(`Drop ${name}?`, "The query stops, and what its windows and patterns hold is lost.", "Drop")),
  ];
}
