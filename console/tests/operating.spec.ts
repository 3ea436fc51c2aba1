import { expect, test, unique } from "./fixtures";
import { READER_TOKEN } from "./server";

for (const [onError, path] of [
  ["deadLetter", "/dead-letters"],
  ["fail", ""],
]) {
  test(`under ${onError}, a record that failed opens as the sample at its node, and is got past`, async ({
    page,
    builder,
    cluster,
  }) => {
    const [topic, name] = [await cluster.topic("ratios", [{ key: "k", value: { divisor: 0 } }]), unique("dividing")];
    const nodes = [
      { id: "in", op: "stream", topic },
      { id: "divide", op: "mapValues", from: "in", value: "10 / value.get('divisor')" },
      { id: "out", op: "to", from: "divide", topic: `${name}-out` },
    ];
    await cluster.call("POST", "/topologies", { name, config: { onError }, nodes });
    await page.goto(`/console/topologies/${name}${path}`);
    await builder.button("Open as sample").click({ timeout: 60_000 });
    await expect(builder.field("Id")).toHaveValue("divide");
    await expect(builder.preview.getByRole("group", { name: "Samples of in" })).toContainText("typed");
    await expect(builder.lane("In")).toContainText('"divisor": 0');
    await expect(builder.lane("Out").getByRole("alert")).toContainText(/zero/i);

    if (onError === "deadLetter") {
      await builder.write("Value", "10 / (value.get('divisor') + 5)");
      await builder.button("Deploy").click();
      await builder.deploy();
      await page.getByRole("link", { name: "Dead letters" }).click();
      await expect(page.getByRole("table", { name: "Dead letters" })).toContainText("Waiting");
      await builder.button("Replay").click();
      await page.getByRole("dialog").getByRole("button", { name: "Replay" }).click();
      await expect(page.getByRole("table", { name: "Dead letters" })).toContainText("Replayed");
    } else {
      await cluster.produce(topic, [{ key: "k", value: { divisor: 5 } }]);
      await page.goBack();
      await builder.button("Skip the record").click();
      await builder.button("Skip").click();
      await expect(page.getByRole("dialog")).toBeHidden();
    }
    await page.goto(`/console/topics/${name}-out`);
    await expect(page.getByRole("table", { name: "Records" })).toContainText('"k"2');
  });
}

test("a topic is created and written to, and its records are shown as text with their digits", async ({ page }) => {
  const value = '{"note": "<img src=x><b>bold</b>", "id": 9007199254740993, "price": 1.0}';
  const dialog = page.getByRole("dialog");
  await page.goto("/console/topics");
  await page.getByRole("button", { name: "New topic" }).click();
  await dialog.getByLabel("Name").fill(unique("notes"));
  await page.keyboard.press("Enter");
  await expect(page.getByText("No records here")).toBeVisible();

  await page.getByRole("button", { name: "Produce" }).click();
  await dialog.getByRole("textbox", { name: "Value" }).fill("{unfinished");
  await dialog.getByRole("button", { name: "Produce" }).click();
  await expect(dialog.getByRole("alert")).toContainText("not JSON");
  await dialog.getByRole("textbox", { name: "Value" }).fill(value);
  await dialog.getByRole("textbox", { name: "Key" }).fill("1001");
  await dialog.getByRole("button", { name: "Produce" }).click();
  await expect(page.getByRole("table", { name: "Records" })).toContainText(value);

  await page.getByRole("button", { name: "Produce" }).click();
  await expect(dialog.getByRole("textbox", { name: "Key" })).toHaveValue("1001");
});

test.describe("without a token", () => {
  test.use({ token: null });

  test("it asks for one, and a reader's changes nothing", async ({ page }) => {
    await page.goto("/console/topics");
    await page.getByLabel("Token").fill("not-a-token");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert")).toContainText("does not know that token");
    await page.getByLabel("Token").fill(READER_TOKEN);
    await page.keyboard.press("Enter");
    await expect(page.getByText("Read only")).toBeVisible();
    await expect(page.getByRole("button", { name: "New topic" })).toBeDisabled();
    await page.getByRole("button", { name: "Sign out" }).click();
    await expect(page.getByLabel("Token")).toBeVisible();
  });
});
