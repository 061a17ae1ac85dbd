// Fits a map and predicts from it: node main.mjs MODULE. A browser does the same with `WebAssembly.instantiateStreaming`.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const gp = (await WebAssembly.instantiate(readFileSync(process.argv[2]))).instance.exports;

const height = (east, north) => 300 + 40 * Math.sin(east / 200) + north / 50;
for (let i = 0; i < 600; i++) {
  const [east, north] = [(754.9 * i) % 1000, (569.8 * i) % 1000];
  gp.observe(east, north, height(east, north) + Math.sin(i * i));
}
assert(gp.fit());

const [lower, median, upper] = [0.025, 0.5, 0.975].map((p) => gp.quantile(400, 700, p));
console.log(`${median.toFixed(1)} m, from ${lower.toFixed(1)} to ${upper.toFixed(1)}; it is ${height(400, 700).toFixed(1)}`);
assert(Math.abs(median - height(400, 700)) < 0.5);
// The noise has a standard deviation of 1/√2.
assert(Math.abs((upper - lower) / (2 * 1.96 * Math.SQRT1_2) - 1) < 0.1);

for (let check = 0; check < gp.checks(); check++) {
  assert(gp.passes(check), `check ${check} of src/models.rs`);
}
