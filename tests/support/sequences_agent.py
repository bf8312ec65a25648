"""The agent of the random sequences: `sequences_agent.py FOLDER`. It logs each call as JSON in FOLDER/calls.jsonl.

Leaf N edits only N.txt. Every line that it writes reads `WORD N STAMP` and is unique, so the oracle can follow it.
FOLDER/authors.json gives each leaf one of `AUTHORS`. Verifiers are honest. Reviewers never repeat a confirmed fault.
While FOLDER/out-of-order exists, every call fails. Once the log has as many calls as FOLDER/barrier says, a call waits
for that file's lock.
"""

import fcntl
import json
import os
import sys
import time

AUTHORS = {
    "sound": [],
    "faulty": ["FAULT"],  # Its fixer removes the fault.
    "stubborn": ["FAULT"],  # Its fixer does not.
    "broken": ["BROKEN"],  # The gate is red.
    "clashing": ["CLASH"],  # The gate is red together with another such leaf.
    "asking": [],  # It first stops at a question, with half of its edits made.
}
TRACE = {"summary": "Did it.", "root_cause": "A cause.", "options": ["one"], "correction": "patch", "level": "here"}
TRACE |= {"input_trust": "checked", "evidence": "tests"}


def read_lines(path):
    if not os.path.exists(path):
        return []
    with open(path) as file:
        return file.read().splitlines()


def write_lines(path, lines):
    with open(path, "w") as file:
        file.writelines(f"{line}\n" for line in lines)


def read_calls(folder):
    return [json.loads(line) for line in read_lines(f"{folder}/calls.jsonl")]


def new_line(word, leaf):
    return f"{word} {leaf} {time.time_ns()}"


def answer(folder, question):
    role, leaf = question["role"], question["leaf"]
    with open(f"{folder}/authors.json") as file:
        author = json.load(file)[str(leaf)]
    path = f"{leaf}.txt"
    lines = read_lines(path)
    has_fault = any(line.startswith("FAULT") for line in lines)
    if role == "implement" and author == "asking" and all(call["leaf"] != leaf for call in read_calls(folder)):
        write_lines(path, [*lines, new_line("half", leaf)])
        return TRACE | {"outcome": "question", "question": "Up or down?"}
    if role == "implement":
        write_lines(path, lines + [new_line(word, leaf) for word in ("work", "stray", *AUTHORS[author])])
        return TRACE
    if role == "review":
        is_known = any((call["role"], call["leaf"]) == ("skeptic", leaf) for call in read_calls(folder))
        finding = {"severity": "blocking", "title": f"The fault of leaf {leaf}", "file": path, "line": 1}
        finding |= {"detail": "Why.", "suggestion": "How."}
        return {"findings": [finding] if has_fault and not is_known else []}
    if role == "skeptic":
        return {"real": True, "reason": "It is so."}
    if role == "verify":
        return {"holds": not has_fault, "reason": "I read the file."}
    unwanted = ("BROKEN", "CLASH", "<<<<<<<", "|||||||", "=======", ">>>>>>>")
    if author != "stubborn":
        unwanted += ("FAULT",)
    write_lines(path, [line for line in lines if not line.startswith(unwanted)] + [new_line(role, leaf)])
    return {"summary": "Mended."}


def wait_at_barrier(folder):
    for calls in read_lines(f"{folder}/barrier"):
        if len(read_calls(folder)) >= int(calls):
            write_lines(f"{folder}/waiting", [])
            with open(f"{folder}/barrier") as barrier:
                fcntl.flock(barrier, fcntl.LOCK_SH)


def main(folder):
    question = json.load(sys.stdin)
    if os.path.exists(f"{folder}/out-of-order"):
        with open(f"{folder}/refused", "a") as log:
            log.write(f"{question['leaf']}\n")
        sys.exit("the licence server does not answer")
    wait_at_barrier(folder)
    found = {name: read_lines(name) for name in sorted(os.listdir()) if name.endswith(".txt")}
    output = answer(folder, question)
    call = {key: question[key] for key in ("role", "leaf", "prompt")}
    call |= {"found": found, "left": read_lines(f"{question['leaf']}.txt")}
    with open(f"{folder}/calls.jsonl", "ab", buffering=0) as log:
        log.write(f"{json.dumps(call)}\n".encode())
    print(json.dumps({"output": output, "usage": {"input_tokens": 900, "output_tokens": 40, "cost_usd": 0.01}}))


if __name__ == "__main__":
    main(sys.argv[1])
