// Fences and workers found taken, above everything else.

const fenceTitles = { fenced: "The store is fenced", in_doubt: "The store is in doubt", moved: "The store has moved" };

const stopsGrants = (fence) => fence.state in fenceTitles;

// incident leaves out the rows that have no text.
function incident(tone, title, aside, rows) {
  const cells = rows.filter(([, text]) => text).flatMap(([label, text]) => [element("dt", "", label), element("dd", "", text)]);
  return holding(element("section", tone), holding(element("h2", "", title), element("small", "", aside)), holding(element("dl"), ...cells));
}

function fenceIncidents(fence) {
  const { store, state, reason, advice, raisedAt, unsigned, lostFrom, lostUntil, movedTo, clockLeadMs } = fence;
  const evidence = [["Evidence", reason], ["Raised", raisedAt], ["Lost writes", lostFrom && `${lostFrom} to ${lostUntil}`]];
  const found = [];
  if (stopsGrants(fence)) {
    found.push(incident("bad", fenceTitles[state], store,
      [...evidence, ["Not signed", unsigned.join(", ")], ["Moved to", movedTo], ["What to do", advice]]));
  } else if (state === "unprotected") {
    found.push(incident("warn", "A failover or a restore can repeat values", store, [["What to do", advice]]));
  } else if (lostFrom && fence.raised > 0) {
    found.push(incident("warn", "The store lost writes, and is open again", store,
      [...evidence, ["Forgotten", "keys that were finished, and codes that were stored or revoked, in that span"]]));
  }
  if (clockLeadMs > 0) {
    found.push(incident("warn", `The store's clock is ${duration(clockLeadMs)} ahead`, store,
      [["What to do", "check the time service on the store and on this host; stored codes expire by the store's clock"]]));
  }
  return found;
}

function showIncidents({ fences, collisions, collisionCount }) {
  const found = fences.flatMap(fenceIncidents);
  if (collisions.length) {
    found.push(incident("bad", "IDs may have been issued twice", listed(collisions.length, collisionCount), [
      ...collisions.map(({ worker, from, until }) => [`Worker ${worker}`, `was also another's from ${from} to ${until}`]),
      ["What to do", "check the IDs of that span with firn bounds and firn verify"],
    ]));
  }
  fill("incidents", found);
}
