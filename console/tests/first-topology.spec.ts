import { expect, test, unique } from "./fixtures";

test("a topology is drawn, mended, previewed and deployed, and its results are found", async ({
  page,
  builder,
  cluster,
}) => {
  const [orders, name] = [await cluster.orders(), unique("orders-enriched")];
  const { keyboard } = page;
  const drag = (operator: string, x: number, y: number) =>
    page
      .getByRole("complementary", { name: "Operators" })
      .getByRole("button", { name: operator, exact: true })
      .dragTo(page.locator(".react-flow__pane"), { targetPosition: { x, y } });
  async function addByKeyboard(operator: string, id: string) {
    await keyboard.press("ControlOrMeta+k");
    await keyboard.type(operator);
    await keyboard.press("Enter");
    await builder.rename(id);
  }

  await page.goto("/");
  await page.getByRole("link", { name: "New topology" }).click();
  await page.getByRole("button", { name: "Blank canvas" }).click();
  await page.getByLabel("Topology name").fill(name);

  await test.step("a source, by mouse", async () => {
    await drag("stream", 130, 150);
    await expect(builder.node("stream").getByRole("img", { name: "1 error" })).toBeVisible();
    await builder.rename("orders");
    await expect(builder.drawer.locator(`datalist option[value="${orders}"]`)).toBeAttached();
    await builder.field("Topic").fill(orders);
    await builder.field("Key format").selectOption("void");
    await builder.field("Value format").selectOption("json");
    await expect(builder.lane("Out")).toContainText('"customerId": "ada"');
    await expect(builder.preview.getByRole("group", { name: "Samples of orders" })).toContainText("topic");
  });

  await test.step("a completion from the topic's records", async () => {
    await drag("mapValues", 390, 150);
    await builder.rename("enrich");
    await builder.pull("orders", "enrich");
    await page.mouse.up();
    await expect(builder.field("Input")).toHaveValue("orders");
    await expect(builder.drawer.getByRole("region", { name: "Types from orders" })).toContainText("priceEur");
    await expect(builder.field("Hint for the value")).toBeDisabled();

    await page.getByRole("textbox", { name: "Value", exact: true }).focus();
    await keyboard.type("{'customer': value.cust", { delay: 20 });
    await expect(page.locator(".suggest-widget .focused")).toContainText(/get\('customerId'\).*inferred/);
    await keyboard.press("Enter");
    await expect(builder.lane("Out")).toContainText('"customer": "ada"');
    await keyboard.insertText(", 'total': value.get('quantity') * value.get('priceEur')");
    await expect(builder.lane("Out")).toContainText('"total": 60');
    await expect(builder.drawer.locator(".token-string").first()).toContainText("customer");
  });

  await test.step("an error and its fix, by keyboard", async () => {
    await addByKeyboard("filter", "big");
    await builder.write("Predicate", "valeu.get('total') > 50");
    await expect(builder.drawer.locator(".squiggly-error")).toBeVisible();
    await expect(builder.drawer.locator(".problem.error")).toContainText("valeu");
    await expect(builder.problems).toContainText("1 error");
    await expect(builder.problems).toHaveAttribute("aria-busy", "false");
    await keyboard.press("Home");
    await keyboard.press("ControlOrMeta+.");
    await expect(page.locator(".action-widget").first()).toContainText("Change to value.get('total') > 50");
    await keyboard.press("Enter");
    await expect(builder.preview).toContainText("3 in, 2 out");
    await builder.button("Next sample").click();
    await expect(builder.lane("Out")).toContainText("Dropped");
  });

  await test.step("the sink, which completes the example", async () => {
    await addByKeyboard("to", "out");
    await builder.field("Topic").fill(name);
    await expect(builder.problems).toHaveText("No problems");
    expect((await builder.download("Export")).json).toMatchObject({
      name,
      nodes: [
        { id: "orders", op: "stream", topic: orders, keyFormat: "void", valueFormat: "json" },
        {
          id: "enrich",
          op: "mapValues",
          from: "orders",
          value: "{'customer': value.get('customerId'), 'total': value.get('quantity') * value.get('priceEur')}",
        },
        { id: "big", op: "filter", from: "enrich", predicate: "value.get('total') > 50" },
        { id: "out", op: "to", from: "big", topic: name },
      ],
    });
  });

  await test.step("a count, for there to be a store", async () => {
    await builder.button("Fit to view").click();
    await builder.node("big").click();
    await addByKeyboard("groupBy", "by-customer");
    await builder.write("Key", "value.get('customer')");
    await addByKeyboard("count", "big-orders");
    await expect(builder.lane("State").getByRole("listitem")).toHaveCount(2);
  });

  await builder.button("Deploy").click();
  await expect(page.getByRole("dialog").getByLabel("Writes")).toHaveText(name);
  await builder.deploy();

  await page.getByRole("link", { name: "Stores" }).click();
  await expect(page.getByRole("table", { name: "Rows" }).getByRole("row").nth(1).getByRole("cell")).toContainText([
    '"ada"',
    /^2$/,
  ]);

  await page.getByRole("link", { name: "Topics" }).click();
  await page.getByRole("link", { name, exact: true }).click();
  await expect(page.getByRole("table", { name: "Records" }).getByRole("row")).toContainText([
    "Value",
    '{"customer": "ada", "total": 120}',
    '{"customer": "ada", "total": 60}',
  ]);
});
