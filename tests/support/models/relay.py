"""A `command` agent that asks the scripted server, with one tool: `run`."""

import json
import subprocess
import sys
from http.client import HTTPConnection

question = json.load(sys.stdin)
messages = [{"role": "user", "content": question["prompt"]}]
usage = {"input_tokens": 0, "output_tokens": 0}
while True:
    connection = HTTPConnection(sys.argv[1].removeprefix("http://"))
    body = {"model": "relay", "stream": True, "messages": messages}
    connection.request("POST", "/v1/chat/completions", json.dumps(body), {"x-api-key": "dummy-key-for-tests"})
    response = connection.getresponse()
    if response.status != 200:
        sys.exit(75 if response.status == 529 else 1)
    *chunks, last = [json.loads(line[6:]) for line in response if line.startswith(b"data: {")]
    usage["input_tokens"] += last["usage"]["prompt_tokens"]
    usage["output_tokens"] += last["usage"]["completion_tokens"]
    deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
    parts = [part for delta in deltas for part in delta.get("tool_calls", ())]
    if not parts:
        break
    command = json.loads("".join(part["function"]["arguments"] for part in parts))["command"]
    output = subprocess.run(command, shell=True, capture_output=True, text=True).stdout
    messages.append({"role": "assistant", "tool_calls": parts[:1]})
    messages.append({"role": "tool", "tool_call_id": parts[0]["id"], "content": output})
print(json.dumps({"output": json.loads("".join(delta.get("content", "") for delta in deltas)), "usage": usage}))
