import { expect, test, unique } from "./fixtures";

test("a join shows the partner that was used, and not the newest with that key", async ({ builder, cluster }) => {
  const rates = [1000, 5000].map((timestamp) => ({ key: "eur", value: { since: timestamp }, timestamp }));
  const payments = ["eur", "chf"].map((key) => ({ key, value: { currency: key }, timestamp: 2000 }));
  await builder.import({
    name: "converting",
    nodes: [
      { id: "payments", op: "stream", topic: await cluster.topic("payments", payments) },
      { id: "rates", op: "table", topic: await cluster.topic("rates", rates), history: "1h" },
      { id: "both", op: "join", type: "left", from: ["payments", "rates"], joiner: "#rightValue?.get('since')" },
    ],
  });
  await builder.node("both").click();
  await expect(builder.lane("Out")).toContainText("value1000");
  await expect(builder.lane("Right")).toContainText(/00:00:01\.000.*"since": 1000/s);
  await builder.button("Next sample").click();
  await expect(builder.lane("Left")).toContainText('"chf"');
  await expect(builder.lane("Right")).toContainText("No partner");
});

test("an example keeps its waits, shows what time alone gives, and is saved as a case", async ({ page, builder }) => {
  await page.goto("/console/new");
  await page.getByRole("button", { name: /^nexmark-q7/ }).click();
  await expect(builder.problems).toHaveText("No problems");
  await page
    .getByRole("group", { name: /^aggregate / })
    .first()
    .click();
  await expect(builder.preview.getByRole("group", { name: "Samples of" })).toContainText("typed");
  await expect(builder.lane("In")).toContainText("time moved on");
  await expect(builder.lane("Out")).toContainText("window");
  const saved = (await builder.saveCase()) as { input: object[]; expect: Record<string, object[]> };
  expect(saved.input.at(-1)).toHaveProperty("wait");
  expect(Object.values(saved.expect).flat()).not.toEqual([]);
});

test("a typed sample starts from the whole change event, with its headers", async ({ page, builder, cluster }) => {
  const value = { op: "c", after: { city: "Oslo" } };
  const topic = await cluster.topic("changes", [{ key: "k", value, headers: { source: "web" } }]);
  await builder.import({
    name: "changes",
    nodes: [
      { id: "rows", op: "stream", topic, valueFormat: { type: "debezium", inner: "json" } },
      { id: "place", op: "mapValues", from: "rows", value: "value.get('city') + ' by ' + #headers['source']" },
    ],
  });
  await builder.node("place").click();
  await expect(builder.lane("Out")).toContainText("Oslo by web");
  await builder.button("Type a sample").click();
  await expect(page.getByLabel("Headers")).toHaveValue('{"source":"web"}');
  await page.getByLabel("Headers").fill('{"source": "app"}');
  await builder.button("Use these samples").click();
  await expect(builder.lane("Out")).toContainText("Oslo by app");
});

test("a proposed schema is deployed, and its subject is then offered", async ({ page, builder, cluster }) => {
  const name = unique("typed");
  await builder.import({
    name,
    nodes: [
      { id: "orders", op: "stream", topic: await cluster.orders() },
      { id: "out", op: "to", from: "orders", topic: name },
    ],
  });
  await builder.node("out").click();
  await builder.field("Value format").selectOption("avro");
  await builder.button("Propose a schema").click();
  await expect(builder.field("Schema")).toHaveValue(/"priceEur",\s*"type": "long"/);
  await expect(builder.problems).toHaveText("No problems");
  await builder.button("Deploy").click();
  await builder.deploy();
  await page.goto(`/console/topics/${name}`);
  await expect(page.getByRole("table", { name: "Records" })).toContainText('"customerId": "bob"');

  await builder.button("Start a topology").click();
  await expect(builder.field("Value format")).toHaveValue("avro");
  await builder.button("Subject").click();
  await expect(builder.drawer.locator(`datalist option[value="${name}-value"]`)).toBeAttached();
  await expect(builder.drawer.getByRole("region", { name: "Types from" })).toContainText(/priceEur.*Declared/);
});
