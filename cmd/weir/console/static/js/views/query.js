import { why } from "../api.js";
import { html, refresh, setChildren } from "../dom.js";
import { count, rate } from "../format.js";
import { followed } from "../live/follow.js";
import { lagText, lagTone, queryActions, statePill, stateText } from "../query-parts.js";
import { link } from "../routes.js";
import { watchStatus } from "../status.js";
import { action, card, code, emptyState, figure, heading, notice } from "../widgets.js";

export function queryView(signal, name) {
  const state = html("span"), actions = html("div", { class: "row" }), figures = html("dl", { class: "card figures" });
  const failure = html("div", { class: "stack" }), diagnosis = html("div", { class: "stack", id: "why" }), statement = html("div");
  const body = html("div", { class: "stack" });
  const missing = card(null, emptyState("queries", "There is no such query", "It may have been dropped.", html("a", { class: "button", href: link("queries") }, "All queries")));

  async function diagnose() {
    const { sentence, operators } = await why(name, signal);
    setChildren(diagnosis, card([html("h2", {}, "Why"), html("button", { class: "quiet end", click: () => setChildren(diagnosis) }, "Close")],
      notice("info", sentence), operators && html("pre", { tabindex: 0 }, operators)));
  }

  const tools = html("div", { class: "row" },
    html("a", { class: "button", href: link("network", name) }, "Show in network"), action("Why?", diagnose, { title: "What holds this query's result back" }), actions);
  missing.hidden = tools.hidden = true;
  watchStatus(status => {
    const query = status.queries.find(q => q.name === name);
    missing.hidden = Boolean(query);
    body.hidden = tools.hidden = state.hidden = !query;
    if (!query) return;
    if (!body.firstChild) {
      const result = query.bare ? notice("plain", "This is a bare SELECT, whose rows go only to the client that runs it.") : followed(name, "Result", signal);
      setChildren(body, failure, figures, diagnosis, result, card("Statement", statement));
    }
    refresh(state, statePill(query));
    refresh(actions, queryActions(query));
    refresh(failure, query.error && notice("bad", query.error));
    refresh(statement, code(query.statement));
    refresh(figures,
      figure("In", rate(query.rateIn)), figure("Out", rate(query.rateOut)),
      figure("Rows in", count(query.rows_in)), figure("Rows out", count(query.rows_out)),
      figure("Lag", lagText(query.lag_seconds), lagTone(query.lag_seconds)), figure("State size", stateText(query.state_bytes)),
      figure("Bad rows", count(query.bad_rows), query.bad_rows ? "warn" : null));
  }, signal);
  return [heading([name, state], null, tools), missing, body];
}
