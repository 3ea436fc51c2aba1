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
  await expect(page.getByRole("link", { name })).toBeHidden();
});
