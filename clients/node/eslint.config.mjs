import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig({ ignores: ["build"] }, js.configs.recommended, ts.configs.strict, ts.configs.stylistic, {
  rules: { eqeqeq: "error", "max-len": ["error", 120] },
});
