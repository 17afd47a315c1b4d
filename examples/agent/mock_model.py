"""Stands in for a language model: it looks an order up, and asks to refund one that is lost."""

import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer


def reply_to(messages: list[dict]) -> dict:
    found = re.search(r"\b[A-Z]\d+\b", messages[0]["text"])
    if found is None:
        return {"role": "model", "text": "Which order do you mean?"}
    order, last = found[0], messages[-1]
    if last["role"] == "user" or last["text"] == "lost in the post":
        tool = "look_up" if last["role"] == "user" else "refund"
        return {
            "role": "model",
            "calls": [{"id": f"call-{len(messages)}", "name": tool, "order": order}],
        }
    return {"role": "model", "text": f"Order {order}: {last['text']}."}


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        prompt = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body = json.dumps(reply_to(prompt["messages"])).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", 8091), Model).serve_forever()
