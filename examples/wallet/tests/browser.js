// Headless Chromium and Firefox. CHROMIUM and FIREFOX can name their executables.

import { execFileSync } from "node:child_process";

import { require, until } from "./support.js";

const puppeteer = require("puppeteer-core");

/** Whatever is not for this machine goes to the proxy on `port`, and no name is looked up. */
export function launch(name, port) {
  const options = {
    chromium: {
      browser: "chrome",
      executablePath: process.env.CHROMIUM ?? onPath("chromium"),
      args: [
        ...["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
        `--proxy-server=127.0.0.1:${port}`,
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
      ],
    },
    firefox: {
      browser: "firefox",
      executablePath: process.env.FIREFOX ?? onPath("firefox-esr", "firefox"),
      extraPrefsFirefox: {
        "network.proxy.type": 1,
        "network.proxy.http": "127.0.0.1",
        "network.proxy.http_port": port,
        "network.proxy.ssl": "127.0.0.1",
        "network.proxy.ssl_port": port,
        "network.proxy.allow_bypass": false,
        "network.proxy.failover_direct": false,
        "network.dns.disabled": true,
        "network.trr.mode": 5,
      },
    },
  };
  const defaultViewport = { width: 1040, height: 780 };
  return puppeteer.launch({ ...options[name], defaultViewport, timeout: 600_000, protocolTimeout: 600_000 });
}

function onPath(...names) {
  const script = names.map((name) => `command -v ${name}`).join(" || ");
  return execFileSync("sh", ["-c", script], { encoding: "utf8" }).trim();
}

/** The wallet's page, as its user sees it. */
export class Tab {
  /** Errors that the page did not catch. */
  static complaints = [];

  static async open(browser, url) {
    const tab = new Tab();
    tab.page = await browser.newPage();
    tab.page.setDefaultTimeout(600_000);
    tab.page.on("pageerror", (error) => Tab.complaints.push(error.message));
    tab.page.on("dialog", (dialog) => dialog.accept());
    await tab.page.goto(url);
    await tab.settled();
    return tab;
  }

  async reload() {
    await this.page.reload();
    await this.settled();
  }

  /** An element's text, or `undefined` if it is not shown. */
  async text(selector) {
    const read = (selector) => {
      const element = globalThis.document.querySelector(selector);
      return element?.checkVisibility() ? element.textContent : null;
    };
    return (await this.page.evaluate(read, selector)) ?? undefined;
  }

  /** Waits until an element is shown with text that matches. */
  shows(selector, pattern = /./) {
    return until(async () => (await this.text(selector))?.match(pattern));
  }

  /** Waits for the end of the running command, and returns the problem that the page then shows, if any. */
  async settled() {
    await until(() => this.page.$eval("#sign", (button) => !button.disabled));
    return this.text("#problem p");
  }

  async click(selector) {
    await this.page.bringToFront();
    await this.page.click(selector);
  }

  /** Clicks, and returns any problem that follows. */
  async press(selector) {
    await this.click(selector);
    return this.settled();
  }

  /** Puts `text` in the box as a paste does, which a `maxlength` would cut. */
  async enter(text) {
    await this.click("#message");
    const paste = (box, text) => {
      box.select();
      globalThis.document.execCommand("insertText", false, text);
    };
    await this.page.$eval("#message", paste, text);
  }

  async start(text) {
    await this.enter(text);
    await this.click("#sign");
  }

  async submit(text) {
    await this.start(text);
    return this.settled();
  }

  focused() {
    return this.page.evaluate(() => globalThis.document.activeElement.id);
  }

  /** What the browser has stored, with the share as an array. */
  load() {
    return this.page.evaluate(async () => {
      const saved = await (await import("/storage.js")).load();
      return saved && { ...saved, file: [...saved.file] };
    });
  }

  save(record) {
    return this.page.evaluate(async (record) => {
      await (await import("/storage.js")).save({ ...record, file: Uint8Array.from(record.file) });
    }, record);
  }
}
