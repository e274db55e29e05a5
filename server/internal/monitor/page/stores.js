// The database's health, and how long requests wait for a store.

const slowWaitMs = 500;

const familyNames = { counters: "Counters", codes: "Codes", keys: "Idempotency keys", leases: "Leases" };

function showDatabase(database) {
  byId("database").hidden = !database;
  byId("waits-section").classList.toggle("wide", !database);
  if (!database) return;
  const { store, connected, errors, writeMs, silentMs } = database;
  show("database-state", connected ? "connected" : "unreachable");
  byId("database-state").className = `figure ${connected ? "good" : "bad"}`;
  fill("database-facts", [
    ["Address", store],
    connected ? ["Last write took", writeMs ? duration(writeMs) : "–"] : ["Silent for", duration(silentMs)],
    ["Failed check-ins", whole(errors)],
  ].flatMap(([label, text]) => [element("dt", "", label), element("dd", "", text)]));
}

// percentile gives the end of the bucket that holds it.
function percentile({ count, buckets }, boundsMs, share) {
  let counted = 0;
  const bound = boundsMs[buckets.findIndex((inBucket) => (counted += inBucket) >= share * count)];
  const text = bound === undefined ? `> ${whole(boundsMs.at(-1))} ms` : `≤ ${bound} ms`;
  return element("td", bound <= slowWaitMs ? "" : "warn", text);
}

function spread({ buckets }, boundsMs) {
  const bars = buckets.map((count, i) => {
    const bar = element("span");
    bar.style.height = count ? `${Math.max(15, 100 * count / Math.max(...buckets))}%` : "1px";
    bar.title = `${whole(count)} ${i < boundsMs.length ? `up to ${boundsMs[i]} ms` : "longer"}`;
    return bar;
  });
  return holding(element("td"), holding(element("span", "spread"), ...bars));
}

// showWaits also takes the report of the poll before, if any, for the mean wait since then.
function showWaits({ boundsMs, families }, before) {
  const used = families.filter(({ count }) => count);
  show("waits-note", used.length ? "since this node started" : "no request has had to wait");
  fillTable("waits", ["Routes", "Spread", "Waits", "Median", "99%", "Now"], 2, used.map((times) => {
    const earlier = before?.families.find(({ family }) => family === times.family) ?? times;
    const nowMs = times.count > earlier.count ? 1000 * (times.seconds - earlier.seconds) / (times.count - earlier.count) : 0;
    return [
      familyNames[times.family], spread(times, boundsMs), compact(times.count), percentile(times, boundsMs, 0.5), percentile(times, boundsMs, 0.99),
      element("td", nowMs > slowWaitMs ? "warn" : "", nowMs > 0 ? duration(nowMs) : "–"),
    ];
  }));
}
