"""A scripted agent for the `command` back end: `agent.py FOLDER`. It obeys FOLDER/rules.json, and logs to FOLDER/calls.

`World.script` describes the rules. With none, every role gives a plain, passing answer.
"""

import fcntl
import json
import os
import sys
import time

TRACE = {"summary": "Did it.", "root_cause": "A cause.", "options": ["one"], "correction": "patch", "level": "here"}
TRACE |= {"input_trust": "checked", "evidence": "tests"}
ACTIONS = {"write", "append", "output", "raw", "exit", "sleep", "wait_for", "shell", "usage", "times", "prompt_has"}


def usual_output(question):
    leaf = question["leaf"]
    return {
        "scout": {"files": [f"leaf_{leaf}.txt"], "size": "small"},
        "plan": {"groups": [{"title": "All", "detail": "All of it.", "files": question["context"].get("files", [])}]},
        "implement": TRACE,
        "integrate": TRACE,
        "review": {"findings": []},
        "audit": {"findings": []},
        "diagnose": {"causes": []},
        "skeptic": {"real": True, "reason": "It is so."},
        "verify": {"holds": True, "reason": "It is gone."},
    }.get(question["role"], {"summary": "Mended."})


def usual_edits(question):
    """`implement` adds a comment line to each of its files, `fix` one to leaf_N.txt, and `resolve` keeps both sides."""
    leaf, files = question["leaf"], question["context"].get("files", [])
    if question["role"] == "implement":
        for name in files or [f"leaf_{leaf}.txt"]:
            put(name.replace("**", "*").replace("*", f"new_{leaf}"), f"# leaf {leaf}\n", "a")
    if question["role"] == "fix":
        put(f"leaf_{leaf}.txt", "# fixed\n", "a")
    if question["role"] == "resolve":
        for name in files:
            with open(name) as file:
                lines = [line for line in file if not line.startswith(("<<<<<<<", "=======", ">>>>>>>"))]
            put(name, "".join(lines), "w")


def put(name, text, mode):
    if text is None:
        os.remove(name)
        return
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, mode) as file:
        file.write(text)


def matches(rule, question):
    facts = question["context"] | {key: question[key] for key in ("role", "leaf", "model")}
    wanted = {key: value for key, value in rule.items() if key not in ACTIONS}
    if wanted.get("lens") in facts.get("lenses", []):
        del wanted["lens"]
    return rule.get("prompt_has", "") in question["prompt"] and all(facts.get(k) == v for k, v in wanted.items())


def choose(folder, question):
    """The newest rule that matches and is not used up."""
    with open(f"{folder}/rules.json") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        for number, rule in reversed(list(enumerate(json.load(file)))):
            if matches(rule, question):
                if "times" not in rule:
                    return rule
                with open(f"{folder}/used-{number}", "a") as used:
                    if used.tell() < rule["times"]:
                        used.write(".")
                        return rule
    return {}


def main(folder):
    question = json.load(sys.stdin)
    rule = choose(folder, question)
    log = f"{folder}/calls/{time.time_ns()}-{os.getpid()}"
    call = question | {"started": time.time(), "pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)}
    put(log + ".new", json.dumps(call), "w")
    os.rename(log + ".new", log + ".json")
    while "wait_for" in rule and not os.path.exists(f"{folder}/{rule['wait_for']}"):
        if time.time() > call["started"] + 120:
            sys.exit(f"{rule['wait_for']} was never released")
        time.sleep(0.02)
    time.sleep(rule.get("sleep", 0))
    if not rule.keys() & {"write", "append", "shell"}:
        usual_edits(question)
    for key, mode in (("write", "w"), ("append", "a")):
        for name, text in rule.get(key, {}).items():
            put(name, text, mode)
    if "shell" in rule:
        os.system(f"({rule['shell']}) >&2")
    usage = rule.get("usage", {"input_tokens": 900, "output_tokens": 40, "cost_usd": 0.01})
    reply = {"output": usual_output(question) | rule.get("output", {})} | ({"usage": usage} if usage else {})
    put(log + ".ended", "", "w")
    print(rule["raw"] if "raw" in rule else "" if rule.get("exit") else json.dumps(reply))
    sys.exit(rule.get("exit", 0))


if __name__ == "__main__":
    main(sys.argv[1])
