// For the tests: node validate.js FILE prints the findings of Khronos' glTF validator as JSON.
import { readFileSync } from "node:fs";
import { validateBytes } from "gltf-validator";

console.log(JSON.stringify((await validateBytes(new Uint8Array(readFileSync(process.argv[2])))).issues));
