// A client of `provenance-guard serve`, for Node 18 or later, with no packages.
//   provenance-guard serve &
//   node examples/node_client.mjs
const { PROVENANCE_GUARD_URL: url = "http://127.0.0.1:8000", PROVENANCE_GUARD_TOKEN: token } = process.env;

async function post(path, body) {
  const response = await fetch(`${url}/v1/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify({ user_id: "ana", ...body }),
  });
  if (response.status === 429) {
    await new Promise((wake) => setTimeout(wake, 1000 * response.headers.get("Retry-After")));
    return post(path, body);
  }
  if (!response.ok) throw new Error(`${response.status}: ${(await response.json()).detail}`);
  return response.json();
}

// With ids, sending a message again records it once. The candidates would come from your extractor.
const messages = [{ id: "m1", role: "user", content: "I'm a nurse in Bristol. Any ideas for dinner?" }];
const { held } = await post("memories", { messages, candidates: ["User is a nurse", "User is vegetarian"] });
console.log("Held:", held.map((record) => record.text).join(", "));

const { prompt } = await post("recall", { query: "What is their job?" });
console.log(prompt);

const { claims } = await post("replies/check", { reply: "As a vegetarian, you'll love this lentil curry." });
for (const claim of claims) if (claim.flagged) console.log(`Flagged: "${claim.text}". ${claim.reason}`);

console.log("Erased records:", (await post("erase", {})).records);
