// The box that splits an ID into its bits. IDs are BigInts, since a Number rounds above 2^53.

const fieldLabels = { seq: "sequence" };

// decode returns the fields from high to low, or throws a RangeError that says what is wrong.
function decode(text, { layout, epochEndMs }) {
  if (!/^\d+$/.test(text)) throw new RangeError("An ID has only the digits 0 to 9.");
  let rest = BigInt(text);
  const fields = layout.fields.split(",").reverse().map((field) => {
    const [name, bits] = field.split(":");
    const value = BigInt.asUintN(Number(bits), rest);
    rest >>= BigInt(bits);
    return { name, bits: value.toString(2).padStart(Number(bits), "0"), value };
  }).reverse();
  const unixMs = BigInt(layout.epochMs) + fields[0].value * BigInt(layout.unitMs);
  if (rest > 0n || BigInt(text) >= 2n ** 63n || unixMs >= BigInt(epochEndMs)) {
    throw new RangeError("This number is too large to be an ID of this layout.");
  }
  fields[0].value = utc(Number(unixMs));
  return fields;
}

function showDecoded(status) {
  const text = byId("id").value.trim();
  if (!text || !status) return fill("decoded", []);
  try {
    fill("decoded", decode(text, status).map(({ name, bits, value }) => holding(
      element("div", name),
      element("code", "", bits),
      element("p", "note", `${fieldLabels[name] ?? name} · ${bits.length} bits`),
      element("p", "", value),
    )));
  } catch (error) {
    fill("decoded", [element("p", "bad", error.message)]);
  }
}
