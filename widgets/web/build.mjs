// Bundles the sources into ../static, which is committed so that an install needs no Node.
// With --check it writes nothing, and fails if the bundles are out of date.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build, transform } from "esbuild";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const cssAsText = {
  name: "css-as-text",
  setup(bundler) {
    bundler.onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const { code } = await transform(readFileSync(path, "utf8"), { loader: "css", minify: true });
      return { contents: code, loader: "text" };
    });
  },
};

const { outputFiles } = await build({
  entryPoints: { widget: here("widget.ts"), offline: here("offline/main.ts") },
  outdir: here("../static"),
  bundle: true,
  format: "esm",
  target: "es2022",
  minify: true,
  write: false,
  banner: { js: "// Built from widgets/web by `npm run build`. Includes Preact (MIT, (c) Jason Miller)." },
  plugins: [cssAsText],
});

for (const { path, text } of outputFiles) {
  if (!process.argv.includes("--check")) writeFileSync(path, text);
  else if (!existsSync(path) || readFileSync(path, "utf8").replaceAll("\r\n", "\n") !== text) {
    console.error(`${path} is out of date. Run: npm run build`);
    process.exitCode = 1;
  }
}
