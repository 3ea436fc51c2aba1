import { expect, test, unique } from "./fixtures";

test("a running topology is watched, paused, edited with a plan, stopped and deleted", async ({
  page,
  builder,
  cluster,
}) => {
  const [topic, name] = [await cluster.orders(), unique("counting")];
  const nodes = [
    { id: "orders", op: "stream", topic },
    { id: "big", op: "filter", from: "orders", predicate: "value.get('quantity') > 2" },
    { id: "seen", op: "count", from: "big" },
  ];
  await cluster.call("POST", "/topologies", { name, nodes });
  const state = page.getByRole("status", { name: "State" });
  const dialog = page.getByRole("dialog");

  await page.goto("/console/");
  await expect(page.getByRole("row", { name })).toContainText(/Running.*\/s/, { timeout: 60_000 });
  await page.getByRole("link", { name: "Cluster" }).click();
  await expect(page.getByRole("table", { name: "Members" })).toContainText("Leader");
  await page.getByRole("link", { name }).click();
  await page.getByRole("link", { name: "Overview" }).click();
  await expect(builder.node("big")).toContainText("1 dropped");
  await cluster.produce(
    topic,
    Array.from({ length: 50 }, () => ({ key: "cy", value: { quantity: 5 } })),
  );
  await expect(builder.wires.first()).toHaveText(/^[1-9][\d.]*\/s$/);
  await expect(page.getByRole("figure", { name: "Commit time" })).toContainText(/peak [1-9]/);

  await builder.button("Pause").click();
  await expect(state).toHaveText("Paused");
  await builder.button("Resume").click();
  await expect(state).toHaveText("Running");

  await page.getByRole("link", { name: "Stores" }).click();
  await page.getByRole("textbox", { name: "Key", exact: true }).fill("cy");
  await builder.button("Look up").click();
  await expect(page.getByRole("table", { name: "Rows" }).getByRole("row")).toHaveText([/Value/, /"cy"50/]);

  await builder.button("Edit").click();
  await builder.node("seen").click();
  await builder.rename("counted");
  await builder.button("Deploy").click();
  await expect(dialog.getByLabel("Keeps")).toContainText("orders");
  await expect(dialog.getByRole("alert")).toContainText("seen loses its state");
  await expect(builder.button("Reset and deploy")).toBeDisabled();
  await dialog.getByRole("checkbox").check();
  await builder.deploy();
  await page.getByRole("link", { name: "Versions" }).click();
  await expect(page.getByRole("table", { name: "Versions" })).toContainText("added counted, removed seen");

  await test.step("a look at an old version is not what Edit resumes", async () => {
    await builder.button("Open as draft").click();
    await expect(builder.node("seen")).toBeVisible();
    await page.getByRole("link", { name: "Version 1, in place of 2" }).click();
    await builder.button("Edit").click();
    await builder.node("counted").click();
    await builder.rename("other");
    await builder.button("Discard changes").click();
    await expect(builder.node("counted")).toBeAttached();
    await page.getByRole("link", { name: "Editing version 2" }).click();
  });

  await builder.button("Stop").click();
  await expect(state).toHaveText("Stopped");
  await page.getByRole("link", { name: "Offsets" }).click();
  await builder.button("Move all").click();
  await dialog.getByRole("button", { name: "Move", exact: true }).click();
  await expect(page.getByRole("row", { name: topic }).getByRole("cell")).toHaveText([
    topic,
    "0",
    "0",
    "0",
    "53",
    "53",
    "Move",
  ]);

  await builder.button("Delete").click();
  await dialog.getByRole("textbox").fill(name);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "Topologies" })).toBeVisible();
  await expect(page.getByRole("table", { name: "Topologies" }).getByRole("link", { name })).toBeHidden();
});

test("each branch into a merge has its rate, and a window shows its clocks", async ({ page, builder, cluster }) => {
  const [topic, name] = [await cluster.topic("numbers", [], 2), unique("routing")];
  const branches = [{ name: "odd", predicate: "value % 2 == 1" }, { name: "even" }];
  const nodes = [
    { id: "in", op: "stream", topic },
    { id: "route", op: "split", from: "in", branches },
    { id: "both", op: "merge", from: ["route.odd", "route.even"] },
    { id: "all", op: "groupBy", from: "both", key: "'all'" },
    { id: "n", op: "count", from: "all", window: { type: "tumbling", size: "1m", grace: 0 } },
  ];
  await cluster.call("POST", "/topologies", { name, config: { maxIdle: "1h" }, nodes });
  await page.goto(`/console/topologies/${name}`);
  await expect(page.getByRole("status", { name: "State" })).toHaveText("Running", { timeout: 60_000 });
  const wire = (output: string) => builder.wires.and(page.locator(`[data-id^="${output}>"]`));
  await expect(wire("route.odd")).toHaveText("0/s");

  await cluster.produce(topic, [
    { key: "a", value: 1, partition: 0, timestamp: Date.UTC(2024, 0, 1) },
    { key: "a", value: 3, partition: 1, timestamp: Date.UTC(2024, 0, 2) },
  ]);
  await expect(wire("route.odd")).not.toHaveText("0/s");
  await expect(wire("route.even")).toHaveText("0/s");

  await builder.node("n").click();
  await expect(page.getByRole("complementary", { name: "Node n" })).toContainText(/2024-01-01 00:00:00Waits for.*0/);
  await page.getByRole("link", { name: "Clocks" }).click();
  await expect(page.getByRole("table", { name: "Clocks" })).toContainText(/2024-01-01 00:00:00.*partition 0/);
});
