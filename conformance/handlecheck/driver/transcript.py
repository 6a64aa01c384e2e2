"""The requests and replies of a batch, and the addresses that a trace has been shown."""

from collections.abc import Callable

Send = Callable[[list[str]], object]


class Transcript:
    """Holds replies until they are sent, and resolves references such as `h0+4` from them.

    Replies are searched for addresses only on demand, so traces without references pay nothing.
    """

    def __init__(self) -> None:
        self.replies: list[str] = []
        self._requests: list[str] = []
        self._send: Send
        self._sent = 0  # how many of the batch's requests have had their replies sent
        self._searched = 0  # how many of `replies` have been searched
        self._shown: dict[str, int] = {}

    def start_batch(self, requests: list[str], send: Send) -> None:
        self._requests, self._send = requests, send
        self._sent = self._searched = 0
        self.replies.clear()

    def start_trace(self) -> None:
        self.flush()
        if self._shown:
            self._shown.clear()

    def flush(self) -> None:
        if self.replies:
            self._sent += len(self.replies)
            self._searched = 0
            self._send(self.replies)
            self.replies.clear()

    def shown(self, name: str) -> int | None:
        """The last `@` address in a reply to a request whose first argument was `name`."""
        self.note_addresses()
        return self._shown.get(name)

    def note_addresses(self) -> None:
        for index in range(self._searched, len(self.replies)):
            reply = self.replies[index]
            if reply[0] == "@":
                words = self._requests[self._sent + index].split(" ", 2)
                base, _, offset = reply[1:].partition(" ")[0].partition("/")[0].partition("+")
                if len(words) > 1:
                    self._shown[words[1]] = int(base, 16) + int(offset or 0)
        self._searched = len(self.replies)
