// Bundles the player into hexsplat/assets/page, or into the folder that is given, so that exporting needs no Node.js.
import { readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const here = import.meta.dirname;
const folder = process.argv[2] ?? `${here}/../hexsplat/assets/page`;
const notices = ["@sparkjsdev/spark", "three"]
  .map((name) => `${name}\n\n${readFileSync(`${here}/node_modules/${name}/LICENSE`, "utf8")}`)
  .join("\n\n");
const { outputFiles } = buildSync({
  absWorkingDir: here,
  entryPoints: ["player.js"],
  bundle: true,
  minify: true,
  format: "iife",
  globalName: "hexsplat",
  banner: { js: `/*\n${notices}\n*/` },
  logLevel: "error",
  write: false,
});
writeFileSync(`${folder}/player.js.gz`, gzipSync(outputFiles[0].contents, { level: 9 }));
writeFileSync(`${folder}/LICENSE.txt`, notices);
