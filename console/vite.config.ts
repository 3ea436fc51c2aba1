import { defineConfig } from "vite";

export default defineConfig({
  base: "/console/",
  build: {
    // The first versions with `light-dark()`, `JSON.rawJSON` and anchor positioning.
    target: ["chrome133", "firefox147", "safari26"],
    // The page's policy allows no inline fonts.
    assetsInlineLimit: 0,
    // Monaco is one large chunk, loaded when the first editor opens.
    chunkSizeWarningLimit: 4000,
    reportCompressedSize: false,
    // Libraries carry "use client", which means nothing without a server renderer.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  worker: { format: "es" },
  server: {
    fs: { allow: [".", "../examples"] },
    proxy: { "^/(?!console/)": { target: process.env.MILLRACE_URL ?? "http://127.0.0.1:8083", ws: true } },
  },
});
