import { execFileSync } from "node:child_process";
import { expect, test } from "./fixtures";

test.beforeAll(() => void execFileSync("make", ["-C", "..", "functions"]));

test("a module is uploaded, listed, called in a preview and deleted", async ({ page, builder, cluster }) => {
  await page.goto("/console/functions");
  const choosing = page.waitForEvent("filechooser");
  await builder.button("Upload a module").click();
  await (await choosing).setFiles("../examples/functions/mask-email.wasm");
  await builder.button("Upload").click();
  await expect(page.getByRole("region", { name: "mask-email" })).toContainText("#maskEmail(");

  await builder.import({
    name: "masking",
    nodes: [
      { id: "users", op: "stream", topic: await cluster.topic("users", [{ value: "john.doe@example.com" }]) },
      { id: "mask", op: "mapValues", from: "users", value: "#maskEmail(value)" },
    ],
  });
  await builder.node("mask").click();
  await expect(builder.lane("Out")).toContainText("j***@example.com");

  await page.getByRole("link", { name: "Functions" }).click();
  await builder.button("Delete the module").click();
  await builder.button("Delete").click();
  await expect(page.getByText("No custom functions")).toBeVisible();
});
