"""A help desk for template.json to test. Its timetable is out of date."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWERS = {
    "fares": "A single ticket is 14 euros.",
    "luggage": "Yes. Bicycles travel for free.",
    "times": "The last ferry leaves at 21:00.",
}


def answer(asked):
    return {"answers": [{"text": ANSWERS.get(asked["topic"], "I do not know.")}]}


class HelpDesk(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer(asked)).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8000), HelpDesk).serve_forever()
