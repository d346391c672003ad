import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

/**
 * Stands between a browser and the wallet's server, so that a test can break their channel in the same way in every
 * browser. It is also the browser's proxy for other hosts, and refuses those.
 */
export class Proxy {
  /** Code that runs in each new worker before the wallet's own. */
  prelude = "";
  #rules = {};
  #server;
  #listener = createServer((request, response) => {
    this.#answer(request).then(
      ({ status, headers, body }) => response.writeHead(status, { ...headers, connection: "close" }).end(body),
      () => response.destroy(),
    );
  });

  constructor(server) {
    this.#server = server;
  }

  async start() {
    await once(this.#listener.listen(0, "127.0.0.1"), "listening");
    this.port = this.#listener.address().port;
    this.url = `http://127.0.0.1:${this.port}`;
  }

  stop() {
    this.#listener.close();
    this.#listener.closeAllConnections();
  }

  /**
   * Replaces the rules. Each is named for an action, such as `sign`, and is called with the request's JSON and a
   * function that sends JSON on to the server. It returns the answer, or throws to drop the connection.
   */
  intercept(rules = {}) {
    this.#rules = rules;
  }

  async #answer(request) {
    if (!request.url.startsWith("/")) throw new Error("another host");
    const body = await buffer(request);
    const forward = async (json, path = request.url) => {
      const response = await fetch(this.#server.url + path, {
        method: request.method,
        headers: { "Content-Type": "application/json", Authorization: request.headers.authorization ?? "" },
        body: json && JSON.stringify(json),
      });
      const headers = Object.fromEntries([...response.headers].filter(([name]) => name !== "content-length"));
      return { status: response.status, headers, body: Buffer.from(await response.arrayBuffer()) };
    };
    if (request.method === "POST") {
      const rule = this.#rules[request.url.split("/").at(-1)];
      return rule ? rule(JSON.parse(body), forward, request.url) : forward(JSON.parse(body));
    }
    const file = await forward();
    return request.url === "/storage.js" ? { ...file, body: this.prelude + file.body } : file;
  }
}
