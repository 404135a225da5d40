"""Print the events of `go test -json` as plain `go test` would, and judge the skipped tests.

A test that needs a broker names WEIR_KAFKA or WEIR_AMQP when it skips, and one that needs a browser names chromium.
Any such skip is a failure here.
"""
import json
import sys
from collections import defaultdict

output = defaultdict(str)
failed = False
for line in sys.stdin:
    event = json.loads(line)
    action, package, test = event["Action"], event.get("Package"), event.get("Test")
    if action == "build-output":
        print(event["Output"], end="")
    elif action == "output":
        output[package, test] += event["Output"]
    elif action in ("pass", "fail", "skip"):
        text = output.pop((package, test), "")
        must_run = action == "skip" and any(need in text for need in ("WEIR_KAFKA", "WEIR_AMQP", "chromium"))
        failed |= action == "fail" or must_run
        if must_run:
            print(f"FAIL: {package} {test} needs a broker or a browser, and was skipped")
        if not test:
            # A test that a crash or a timeout cut short has no event of its own.
            for unfinished in [key for key in output if key[0] == package]:
                print(output.pop(unfinished), end="")
            print(text.removeprefix("PASS\n"), end="", flush=True)
        elif action != "pass":
            print(text, end="", flush=True)
sys.exit(failed)
