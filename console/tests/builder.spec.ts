import { expect, test } from "./fixtures";

const filtering = (topic: string, predicate = "value.get('quantity') > 2") => ({
  name: "filtering",
  nodes: [
    { id: "orders", op: "stream", topic },
    { id: "big", op: "filter", from: "orders", predicate },
    { id: "out", op: "to", from: "big", topic: "big-orders" },
  ],
});

test("copy, delete, undo and redo; the JSON view follows both ways; the draft survives a reload", async ({
  page,
  builder,
  cluster,
}) => {
  const topology = filtering(await cluster.orders());
  await builder.import(topology);

  await builder.node("big").click();
  await page.keyboard.press("ControlOrMeta+c");
  await page.keyboard.press("ControlOrMeta+v");
  await expect(builder.field("Id")).toHaveValue("big-2");
  await expect(builder.wires).toHaveCount(3);

  await builder.node("big").click();
  await page.keyboard.press("Delete");
  await expect(builder.wires).toHaveCount(1);
  await builder.problems.getByRole("button", { name: "1 error" }).click();
  await expect(builder.field("Id")).toHaveValue("out");
  await page.keyboard.press("ControlOrMeta+z");
  await expect(builder.wires).toHaveCount(3);
  await page.keyboard.press("ControlOrMeta+Shift+z");
  await expect(builder.node("big")).toBeHidden();

  await builder.button("JSON").click();
  await expect(page.locator(".json-editor")).toContainText('"id": "big-2"');
  await builder.write("Topology JSON", '{"name": 1');
  await expect(page.locator(".json-view").getByRole("alert")).toContainText("The canvas keeps the last version");
  await page.reload();
  await expect(builder.button("Deploy")).toBeDisabled();
  await builder.button("JSON").click();
  await expect(page.locator(".json-editor")).toContainText('{"name": 1');
  await builder.write("Topology JSON", JSON.stringify(topology).replaceAll('"big"', '"large"'));
  await builder.button("Canvas").click();
  await expect(builder.node("large")).toBeVisible();

  await page.reload();
  await expect(builder.node("large")).toBeVisible();
  await expect(builder.wires).toHaveCount(2);
});

test("only valid connections are offered, and readers follow a renamed branch", async ({ page, builder }) => {
  await builder.import({
    name: "wiring",
    nodes: [
      { id: "events", op: "stream", topic: "events" },
      { id: "route", op: "split", from: "events", branches: [{ name: "all" }] },
      { id: "out", op: "to", from: "route.all", topic: "out" },
      { id: "updates", op: "toStream" },
      { id: "rows", op: "toTable" },
    ],
  });
  await builder.pull("events", "updates");
  await expect(builder.node("rows").locator(".offered")).toHaveCount(1);
  await expect(builder.node("updates").locator(".offered")).toHaveCount(0);
  await page.mouse.up();
  await expect(builder.wires).toHaveCount(2);

  await builder.node("updates").click();
  await expect(builder.field("Input").locator("option")).toHaveText(["Not connected", "rows"]);

  await builder.button("Close the drawer").click();
  await builder.button("Tidy").click();
  await builder.node("route").click();
  await builder.field("Name").fill("everything");
  await builder.field("Name").press("Enter");
  expect((await builder.download("Export")).json).toHaveProperty("nodes.2.from", "route.everything");
});

test("failing samples come first, a typed one flows on, and the preview is saved as a case that passes", async ({
  page,
  builder,
  cluster,
}) => {
  const topic = await cluster.orders();
  await cluster.produce(topic, [{ key: "eve", value: { quantity: "many" } }]);
  await builder.import(filtering(topic, "value.get('quantity') * 1.5 > 3"));

  await builder.node("big").click();
  await expect(builder.preview).toContainText("1 failing");
  await expect(builder.preview.getByRole("status", { name: "Sample on show" })).toHaveText("1 of 4");
  await expect(builder.lane("In")).toContainText('"many"');
  await expect(builder.lane("Out").getByRole("alert")).toBeVisible();
  expect(await builder.saveCase()).toHaveProperty("topology.config.onError", "skip");

  await builder.button("Type a sample").click();
  await page.getByRole("dialog").getByLabel("Value").fill('{"quantity": 7.0, "id": 9007199254740993}');
  await builder.button("Use these samples").click();
  await expect(builder.lane("Out")).toContainText('"id": 9007199254740993');

  await builder.drawer.locator(".token-string").hover();
  await expect(page.locator(".monaco-hover:visible")).toContainText("7.0");

  await builder.button("Fit to view").click();
  await builder.node("out").click();
  await expect(builder.lane("In")).toContainText('"quantity": 7.0');

  expect(await builder.saveCase()).toHaveProperty("expect.big-orders.length", 1);
});

test("a join shows both lanes, and a declared aggregate its growing state", async ({ page, builder, cluster }) => {
  const customers = await cluster.topic("customers", [{ key: "ada", value: { country: "UK" }, timestamp: 1 }]);
  await builder.import({
    name: "joining",
    nodes: [
      { id: "orders", op: "stream", topic: await cluster.orders() },
      { id: "customers", op: "table", topic: customers },
      {
        id: "both",
        op: "join",
        from: ["orders", "customers"],
        joiner: "#leftValue.with('country', #rightValue.get('country'))",
      },
      { id: "totals", op: "aggregate", from: "both", fields: { items: { fn: "count" } } },
    ],
  });
  await builder.node("both").click();
  await expect(builder.lane("Left")).toContainText('"quantity": 3');
  await expect(builder.lane("Right")).toContainText('"country": "UK"');
  await expect(builder.lane("Out")).toContainText(/"quantity": 3.*"country": "UK"/s);

  await builder.button("Fit to view").click();
  await builder.node("totals").click();
  await builder.field("items fn").selectOption("sum");
  await builder.write("Of", "value.get('quantiy')");
  await builder.button("Fix").click();
  await expect(builder.lane("State").getByRole("listitem")).toContainText(['{"items": 3}', '{"items": 13}']);
  await expect(page.getByRole("status", { name: "Status of Of" })).toContainText("Valid");
});

test("a hint gives completions where nothing is known, and is not saved", async ({ page, builder }) => {
  await builder.import(filtering("no-such-topic", "true"));
  await builder.node("big").click();
  await builder.field("Hint for the value").selectOption("object");
  await builder.field("Example of the value").fill('{"colour": "red"}');
  await builder.write("Predicate", "value");
  await page.keyboard.type(".col", { delay: 20 });
  await expect(page.locator(".suggest-widget .focused")).toContainText(/get\('colour'\).*hint/);
  await page.keyboard.press("Escape");
  expect(JSON.stringify((await builder.download("Export")).json)).not.toContain("colour");
});
