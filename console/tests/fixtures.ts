import { test as base, expect, type APIRequestContext, type Locator, type Page } from "@playwright/test";
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { ADMIN_TOKEN, BINARY } from "./server";

export { expect };

export const ORDERS = [
  { customerId: "ada", quantity: 3, priceEur: 20 },
  { customerId: "bob", quantity: 1, priceEur: 10 },
  { customerId: "ada", quantity: 10, priceEur: 12 },
];

/** A name of one test's own. */
export const unique = (name: string) => `${name}-${Math.random().toString(36).slice(2, 7)}`;

/** Sets a test up through the REST API. */
class Cluster {
  constructor(private readonly request: APIRequestContext) {}

  async call(method: string, path: string, data?: unknown): Promise<unknown> {
    const response = await this.request.fetch(path, {
      method,
      data,
      headers: { Authorization: `Bearer ${ADMIN_TOKEN}` },
    });
    const text = await response.text();
    expect(response.ok(), text).toBe(true);
    return text && JSON.parse(text);
  }

  async topic(stem: string, records: object[], partitions = 1): Promise<string> {
    const name = unique(stem);
    await this.call("POST", "/topics", { name, partitions });
    if (records.length > 0) await this.produce(name, records);
    return name;
  }

  produce(topic: string, records: object[]) {
    return this.call("POST", `/topics/${topic}/records`, { records });
  }

  orders() {
    return this.topic(
      "orders",
      ORDERS.map((value) => ({ key: value.customerId, value })),
    );
  }
}

/** The builder, as a person uses it. */
class Builder {
  readonly drawer: Locator;
  readonly preview: Locator;
  readonly problems: Locator;
  readonly wires: Locator;

  constructor(private readonly page: Page) {
    this.drawer = page.locator(".drawer");
    this.preview = page.getByRole("region", { name: "Preview" });
    this.problems = page.getByRole("status", { name: "Problems" });
    this.wires = page.locator(".react-flow__edge");
  }

  node = (id: string) => this.page.locator(`.react-flow__node[data-id="${id}"]`);
  lane = (name: string) => this.preview.getByRole("region", { name, exact: true });
  field = (name: string) => this.drawer.getByLabel(name, { exact: true }).filter({ visible: true });
  button = (name: string) => this.page.getByRole("button", { name, exact: true });

  import(topology: object) {
    return this.importFile("topology.json", JSON.stringify(topology, null, 2));
  }

  /** As an editor on Windows saves it. */
  async importFile(name: string, text: string) {
    await this.page.goto("/console/new");
    const choosing = this.page.waitForEvent("filechooser");
    await this.page.getByRole("button", { name: "From a file" }).click();
    const buffer = Buffer.from("\uFEFF" + text.replaceAll("\n", "\r\n"));
    await (await choosing).setFiles({ name, mimeType: "text/plain", buffer });
    await expect(this.page.locator(".react-flow__node").first()).toBeVisible();
  }

  async rename(id: string) {
    await this.field("Id").fill(id);
    await this.field("Id").press("Enter");
  }

  /** Types over an expression, or the JSON view. */
  async write(label: string, text: string) {
    await this.page.getByRole("textbox", { name: label, exact: true }).focus();
    await this.page.keyboard.press("ControlOrMeta+a");
    await this.page.keyboard.press("Backspace");
    await this.page.keyboard.insertText(text);
  }

  /** Presses on an output, and moves to an input without letting go. */
  async pull(from: string, to: string) {
    await this.node(from).locator(".source").first().hover();
    await this.page.mouse.down();
    const box = (await this.node(to).locator(".target").first().boundingBox())!;
    await this.page.mouse.move(box.x + box.width / 2, box.y + box.height / 2, { steps: 4 });
  }

  async download(button: string): Promise<{ path: string; json: unknown }> {
    const downloading = this.page.waitForEvent("download");
    await this.button(button).click();
    const download = await downloading;
    const path = test.info().outputPath(download.suggestedFilename());
    await download.saveAs(path);
    return { path, json: JSON.parse(await readFile(path, "utf8")) };
  }

  /** Saves the preview as a case, which `millrace test` must pass. */
  async saveCase(): Promise<unknown> {
    const { path, json } = await this.download("Save as test");
    expect(execFileSync(BINARY, ["test", path], { encoding: "utf8" })).toContain("1 passed");
    return json;
  }

  async deploy() {
    await this.page
      .getByRole("dialog")
      .getByRole("button", { name: /deploy/i })
      .click();
    await expect(this.page.getByRole("status", { name: "State" })).toHaveText("Running", { timeout: 60_000 });
  }
}

export const test = base.extend<{ token: string | null; cluster: Cluster; builder: Builder }>({
  token: [ADMIN_TOKEN, { option: true }],
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
  baseURL: ({}, use) => use(process.env.MILLRACE_TEST_URL),
  cluster: ({ request }, use) => use(new Cluster(request)),
  builder: ({ page }, use) => use(new Builder(page)),

  /** Every test also fails on an uncaught error, a breach of the page's policy, or a request to another origin. */
  async page({ page, token, baseURL }, use) {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    page.on("request", (request) => new URL(request.url()).origin !== baseURL && faults.push(request.url()));
    if (token) await page.addInitScript((saved) => sessionStorage.setItem("millrace.token", saved), token);
    await use(page);
    expect(faults).toEqual([]);
  },
});
