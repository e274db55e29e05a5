// Polls the node and draws what it says. Neither route that is polled uses an ID up.

const pollMs = 2000;
const timeoutMs = 4000;
const chartSpans = [60e3, 120e3, 300e3, 600e3];
const lateHeartbeatMs = 30e3;
const applicationRenewalMs = 30_000;
const largeSkewMs = 1000;
const mapCells = { least: 128, most: 1024 };

let status; // the last answer of /status
let answeredAt;
let rates = []; // of { fromMs, toMs, perSecond }, by the node's uptime

async function ask(route) {
  // Not location.href: fetch refuses an address that holds a password.
  const response = await fetch(new URL(route, location.origin + location.pathname), { signal: AbortSignal.timeout(timeoutMs) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return { body: await response.json(), ageSeconds: Number(response.headers.get("Age")) };
}

function showState(state, tone, notice) {
  show("state", state);
  byId("state").className = `pill ${tone}`;
  show("notice", notice);
  byId("notice").hidden = !notice;
  document.title = `${status?.name ?? "firn"} · ${state}`;
}

function recordRate(before, now) {
  if (!before || now.name !== before.name || now.uptimeMs <= before.uptimeMs || now.idsIssued < before.idsIssued) {
    rates = []; // another process is answering
    return;
  }
  const perSecond = (now.idsIssued - before.idsIssued) * 1000 / (now.uptimeMs - before.uptimeMs);
  rates.push({ fromMs: before.uptimeMs, toMs: now.uptimeMs, perSecond });
  rates = rates.filter((rate) => now.uptimeMs - rate.toMs < chartSpans.at(-1));
}

function showRate() {
  const coveredMs = rates.length ? status.uptimeMs - rates[0].fromMs : 0;
  const spanMs = chartSpans.find((span) => span >= coveredMs) ?? chartSpans.at(-1);
  const peak = Math.max(1, ...rates.map((rate) => rate.perSecond));
  const decade = 10 ** Math.floor(Math.log10(peak));
  const top = Math.ceil(peak / decade) * decade;
  const x = (ms) => Math.max(0, 600 - 600 * (status.uptimeMs - ms) / spanMs).toFixed(1);
  const y = (rate) => (100 - 100 * rate.perSecond / top).toFixed(1);
  const line = rates.length ? `M${x(rates[0].fromMs)} ${y(rates[0])}` + rates.map((rate) => `L${x(rate.toMs)} ${y(rate)}`).join("") : "";
  byId("chart-line").setAttribute("d", line);
  byId("chart-area").setAttribute("d", line && `${line}V100H${x(rates[0].fromMs)}Z`);
  show("chart-top", compact(top));
  show("chart-span", `${duration(spanMs)} ago`);
  show("rate", rates.length ? whole(rates.at(-1).perSecond) : "–");
  show("issued", `${whole(status.idsIssued)} issued by this node in ${duration(status.uptimeMs)}`);
}

function showTiles() {
  const tile = (label, value, note, worrying) => holding(
    element("div"), element("dt", "", label), element("dd", worrying ? "warn" : "", value), element("dd", "note", note));
  const { lastRollback: last, storeConnected, storeCalls, clockSkewMs, freeWorkers, workersLimit } = status;
  const epochLeftMs = Math.max(0, status.epochEndMs - Date.now());
  const latency = storeCalls ? `${duration(1000 * status.storeSeconds / storeCalls)} a call, ` : "";
  const rollback = last ? `${duration(last.behindMs)} back at ${last.at.slice(0, 16).replace("T", " ")} UTC: ${last.outcome}` : `policy: ${status.onRollback}`;
  fill("tiles", [
    tile("Lease left", seconds(status.leaseSeconds), "without the store", !storeConnected || !status.leaseSeconds),
    tile("Store", storeConnected ? "connected" : "unreachable", `${latency}${whole(status.storeErrors)} failed`, !storeConnected),
    tile("Clock skew", signed(clockSkewMs), "against the store", Math.abs(clockSkewMs) > largeSkewMs),
    tile("Rollbacks", whole(status.rollbacks), rollback, status.rollbacks > 0),
    tile("Free workers", whole(freeWorkers), status.spareShortage ?? `of ${whole(workersLimit)}`, status.spareShortage || freeWorkers * 4 < workersLimit),
    tile("Epoch left", duration(epochLeftMs), `until ${utc(status.epochEndMs - 1).slice(0, 10)}`, epochLeftMs < 365 * 86400e3),
  ]);
}

const listed = (shown, total) => (shown < total ? `${whole(shown)} of ${whole(total)} shown` : "");

function showCounters({ top = [], tags, failing } = {}) {
  show("counters-note", !top.length ? "none used on this node" : failing ? `${whole(failing)} failing` : listed(top.length, tags) || "on this node");
  fillTable("counters", ["Tag", "Issued", "Buffered", "Fetch size"], 1, top.map((tag) => {
    const name = element("td", tag.error ? "bad" : "", tag.name);
    name.title = tag.error?.message ?? tag.name;
    if (tag.format) name.append(element("small", "note", ` ${tag.format}`));
    const fetching = tag.keyed ? "keyed" : tag.strict ? "strict" : tag.format ? "–" : whole(tag.fetchSize);
    return [name, whole(tag.issued), tag.format ? "–" : whole(tag.buffered), tag.error?.code ?? fetching];
  }));
}

function showCodes({ top = [], spaces, error } = {}) {
  show("codes-note", error ? `not read: ${error.code}` : !top.length ? "none" : listed(top.length, spaces) || "in the whole cluster");
  fillTable("codes", ["Space", "Kind", "Used", "In batches", "Redeemed", "Capacity"], 3, top.map((space) => {
    const filled = element("span");
    filled.style.width = `${100 * space.share}%`;
    const used = holding(element("td", space.crowded ? "warn" : ""), holding(element("span", "bar"), filled), `${(100 * space.share).toFixed(1)}%`);
    const capacity = Number(space.capacity);
    const counts = [space.batched, space.redeemed].map((count) => (count ? compact(count) : "–"));
    return [space.name, space.kind, space.kind === "encoded" ? "–" : used, ...counts, capacity < 1e15 ? compact(capacity) : capacity.toExponential(1)];
  }));
}

const isMine = (worker) => status.workers.includes(worker) || status.spares.includes(worker);

// showMap draws the low end of the pool, where the workers are: a layout may have millions.
function showMap(workers) {
  const highest = workers.at(-1)?.worker ?? 0;
  const count = Math.min(status.workersLimit, mapCells.most, Math.max(mapCells.least, 2 ** Math.ceil(Math.log2(highest + 1))));
  const cells = Array.from({ length: count }, () => element("i"));
  for (const { worker, role, holder } of workers.filter(({ worker }) => worker in cells)) {
    cells[worker].className = isMine(worker) ? `${role} mine` : role;
    cells[worker].title = `${worker}: ${role}, ${holder}`;
  }
  byId("map").style.gridTemplateColumns = `repeat(${count > 256 ? 32 : 16}, 1fr)`;
  fill("map", cells);
  show("map-note", `IDs 0 to ${whole(count - 1)}. This node's are outlined.`);
}

function showWorkers({ body: { workers, records }, ageSeconds }) {
  const stale = ageSeconds * 1000 > 3 * pollMs;
  const isHeld = ({ role }) => ["active", "spare", "application"].includes(role);
  byId("cluster").classList.toggle("stale", stale);
  show("workers-note", stale ? `the store is slow; this list is ${seconds(ageSeconds)} old`
    : listed(workers.length, records) || `${whole(workers.filter(isHeld).length)} held`);
  showMap(workers);
  fillTable("workers", ["ID", "Holder", "Role", "Heartbeat", "Skew", "Lease"], 3, workers.toSorted((a, b) => isHeld(b) - isHeld(a)).map((record) => {
    const { worker, holder, role, heartbeatAgeMs: ageMs, clockSkewMs: skewMs, leaseSeconds } = record;
    const cell = (value, format, worrying) => element("td", worrying && isHeld(record) ? "warn" : "", value === undefined ? "–" : format(value));
    const name = element("td", "", holder);
    name.title = holder;
    return [
      worker, name, role,
      cell(ageMs, (ms) => `${seconds(Math.floor(ms / 1000))} ago`, ageMs > lateHeartbeatMs + (role === "application" ? applicationRenewalMs : 0)),
      cell(skewMs, signed, Math.abs(skewMs) > largeSkewMs),
      cell(leaseSeconds, seconds),
    ];
  }));
}

function describeOutage({ storeConnected, leaseSeconds, database }) {
  if (!storeConnected) return `The store does not answer. This node can issue IDs for another ${seconds(leaseSeconds)} without it.`;
  if (database?.connected === false) return "The database does not answer, or takes no writes; this node's log has the cause.";
  return "";
}

function showStatus(before) {
  const { name, state, ready, message, layout } = status;
  const outage = describeOutage(status);
  const fence = status.fences.find(stopsGrants);
  const tone = !ready || fence ? "bad" : outage ? "warn" : "good";
  showState(ready && fence ? `ready for IDs, store ${fence.state}` : state, tone, ready ? outage : message);
  showIncidents(status);
  show("name", name);
  show("layout", `${layout.fields} · ticks of ${duration(layout.unitMs)} from ${utc(layout.epochMs)}`);
  show("about", `firn ${status.version} · cluster ${status.cluster || "not known yet"}`);
  showRate();
  showTiles();
  showDatabase(status.database);
  showWaits(status.storeWaits, before?.storeWaits);
  showCounters(status.counters);
  showCodes(status.codes);
  showDecoded(status);
}

async function refresh() {
  const [node, cluster] = await Promise.allSettled([ask("status"), ask("workers")]);
  byId("main").classList.toggle("stale", !node.value);
  if (!node.value) {
    byId("cluster").classList.remove("stale");
    const since = answeredAt ? ` These figures are from ${answeredAt.toLocaleTimeString()}.` : "";
    showState("not answering", "bad", `The node is not answering (${node.reason.message}).${since} Still trying.`);
    return;
  }
  const before = status;
  recordRate(before, node.value.body);
  [status, answeredAt] = [node.value.body, new Date()];
  showStatus(before);
  if (cluster.value) {
    showWorkers(cluster.value);
  } else {
    byId("cluster").classList.add("stale");
    show("workers-note", `the list cannot be read just now (${cluster.reason.message})`);
  }
}

// The next poll waits for this one, so that a slow node is not asked more.
const poll = () => refresh().finally(() => setTimeout(poll, pollMs));

function decodeFromAddress() {
  byId("id").value = location.hash.slice(1, 65);
  showDecoded(status);
}

byId("id").addEventListener("input", () => showDecoded(status));
addEventListener("hashchange", decodeFromAddress);
decodeFromAddress();
poll();
