import type { Page } from "@playwright/test";
import { expect, test } from "./fixtures";
import { ADMIN_TOKEN } from "./server";

test.use({ viewport: { width: 1280, height: 760 } });

/** Fifty nodes: a source and seven or forty-nine in a row, as many times as that takes. */
function fifty(inRow: number) {
  const steps = Array.from({ length: 49 }, (_, number) => ({
    id: `step-${number}`,
    op: "filter",
    from: number % inRow === 0 ? "in" : `step-${number - 1}`,
    predicate: "true",
  }));
  return { name: "fifty", nodes: [{ id: "in", op: "stream", topic: "in" }, ...steps] };
}

/** How many nodes are not wholly on the canvas, and the size on screen of the smallest name. */
function sight(page: Page) {
  return page.locator(".react-flow").evaluate((canvas) => {
    const room = canvas.getBoundingClientRect();
    const cards = [...canvas.querySelectorAll<HTMLElement>(".node")].map((card) => {
      const { left, right, top, bottom, width } = card.getBoundingClientRect();
      const font = parseFloat(getComputedStyle(card.querySelector("strong")!).fontSize);
      const isHidden = left < room.left || right > room.right || top < room.top || bottom > room.bottom;
      return { isHidden, pixels: (font * width) / card.offsetWidth };
    });
    return {
      hidden: cards.filter((card) => card.isHidden).length,
      pixels: Math.min(...cards.map((card) => card.pixels)),
    };
  });
}

for (const inRow of [7, 49]) {
  test(`fifty nodes, ${inRow} in a row, can be read and found, and the settings hide none`, async ({
    page,
    builder,
  }) => {
    await builder.import(fifty(inRow));
    await expect.poll(async () => (await sight(page)).hidden).toBe(0);
    expect((await sight(page)).pixels).toBeGreaterThan(10);

    await builder.button("Settings").click();
    await expect(builder.drawer).toBeVisible();
    await expect.poll(async () => (await sight(page)).hidden).toBe(0);

    await page.keyboard.press("ControlOrMeta+k");
    await page.keyboard.type("step-4");
    await page.keyboard.press("Enter");
    await expect(builder.field("Id")).toHaveValue("step-4");
    await expect(builder.node("step-4")).toBeInViewport({ ratio: 0.99 });
  });
}

test("a blank canvas has no error, until a node lacks something", async ({ page, builder }) => {
  await page.goto("/console/new");
  await page.getByRole("button", { name: "Blank canvas" }).click();
  await expect(builder.button("Deploy")).toBeDisabled();
  await expect(builder.problems).toBeHidden();
  await page.keyboard.press("Shift+?");
  await expect(page.getByRole("dialog")).toContainText("F8");
  await page.keyboard.press("Escape");

  await builder.button("stream").click();
  await builder.button("Close the drawer").click();
  await expect(builder.problems).toContainText("1 error");
  await expect(builder.problems).toHaveAttribute("aria-busy", "false");
  await page.keyboard.press("F8");
  await expect(builder.field("Topic")).toBeVisible();
});

test("YAML is imported, a node typed in moves no other, and a second tab follows", async ({ page, builder }) => {
  await builder.importFile("a.yaml", "name: a\nnodes:\n  - {id: in, op: stream, topic: t, ui: {x: 400, y: 300}}\n");
  const other = await page.context().newPage();
  await other.addInitScript((token) => sessionStorage.setItem("millrace.token", token), ADMIN_TOKEN);
  await other.goto(page.url());
  await expect(other.locator(".node")).toHaveCount(1);

  await builder.button("JSON").click();
  const nodes = [
    { id: "in", op: "stream", topic: "t" },
    { id: "out", op: "to", from: "in", topic: "u" },
  ];
  await builder.write("Topology JSON", JSON.stringify({ name: "a", nodes }));
  expect((await builder.download("Export")).json).toMatchObject({
    nodes: [{ ui: { x: 400, y: 300 } }, { ui: { y: 300 } }],
  });
  await expect(other.locator(".node")).toHaveCount(2);
});
