// Serve a Fetch handler with Node's own server. Deno, Bun, Hono and Next.js take one as it is.
import { createServer } from "node:http";
import { Readable } from "node:stream";

export function listen(port: number, handle: (request: Request) => Promise<Response>): void {
  createServer(async (incoming, outgoing) => {
    try {
      const { method, headers } = incoming;
      const body = method === "POST" ? Readable.toWeb(incoming) : null;
      const options = { method, headers, body, duplex: "half" } as RequestInit;
      const response = await handle(new Request("http://localhost/", options));
      outgoing.writeHead(response.status, Object.fromEntries(response.headers));
      outgoing.end(await response.text());
    } catch {
      outgoing.destroy(); // the request was cut short
    }
  }).listen(port, "127.0.0.1");
}
