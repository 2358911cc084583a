"""Stands in for every worker of a check, and answers from the scenario that simulation.py wrote.

A check starts dozens of these, so it runs under `python -IS` and imports little.
"""

import json
import os
import sys
import time

FOLDER = sys.argv[1]
REQUEST = json.loads(sys.stdin.readline())
EVENTS = os.fdopen(int(os.environ["GPUVET_EVENT_FD"]), "w", buffering=1)


def send(event):
    print(json.dumps(event), file=EVENTS)


def is_asked_for(test):
    return all(REQUEST["parameters"][name] == value for name, value in test["when"].items())


def count_attempt(test, part):
    """0 the first time that this part gets this test."""
    with open(f"{FOLDER}/{test['key']} {part}.attempts", "ab") as marks:
        earlier = marks.tell()
        marks.write(b".")
    return earlier


def leave_pid():
    os.close(os.open(f"{os.getpid()}.pid", os.O_CREAT))


def suffer(moment, scripts):
    faults = {script["fault"] for script in scripts}
    if f"crash {moment}" in faults:
        print("Segmentation fault", file=sys.stderr, flush=True)
        os._exit(139)
    if f"hang {moment}" in faults:
        leave_pid()
        time.sleep(300)


def main():
    with open(f"{FOLDER}/{REQUEST['benchmark']}.scenario") as file:
        (test,) = filter(is_asked_for, json.load(file))
    parts = ["host"] if "host" in test["parts"] else os.environ["CUDA_VISIBLE_DEVICES"].split(",")
    scripts = [test["parts"][part][count_attempt(test, part)] for part in parts]

    send({"event": "hello", "protocol": 1})
    suffer("in set-up", scripts)
    send({"event": "ready", "time": time.time()})
    if json.loads(sys.stdin.readline())["command"] != "go":
        return
    suffer("at work", scripts)
    for script in scripts:
        for event in script["events"]:
            send(event)
    suffer("after its figures", scripts)
    send({"event": "end"})
    if any(script["fault"] == "linger" for script in scripts):
        leave_pid()
        sys.stdin.readline()


main()
