"""A driver whose arguments are its offer, and replies such as `end -> leak`. Any other is `ok`.

A reply `leak*3` is `leak` three times, and then `clean`.
"""

import sys

offer, *lines = sys.argv[1:]
replies = {"end": "clean"} | dict(line.split(" -> ") for line in lines)
print(f"handlecheck 1 family=handle ops=new dtypes=uint8 {offer}", flush=True)
ends = 0
for request in sys.stdin:
    reply, limited, times = replies.get(request.strip(), "ok").partition("*")
    ends += request == "end\n"
    print("clean" if limited and ends > int(times) else reply, flush=True)
