"""Runs inside a client's environment: reads [code, variables] lines, and answers each with the code's `result`.

One process serves a whole test file, because importing the clients takes seconds.
"""

import json
import os
import sys
import traceback


def main():
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    scope = {}
    for line in sys.stdin:
        code, variables = json.loads(line)
        scope.update(variables, result=None)
        try:
            exec(code, scope)
            answer = {"result": scope["result"]}
        except Exception as error:
            kinds = [kind.__name__ for kind in type(error).__mro__]
            answer = {"raised": kinds, "trace": traceback.format_exc()}
        print(json.dumps(answer, default=str), file=answers, flush=True)


if __name__ == "__main__":
    main()
