"""Sits at a terminal in a user's place: runs a command, waits for its answer on the screen, and quits it.

Usage: typist.py ANSWER KEYS COMMAND...

The screen is compared without its spaces and escape sequences. KEYS are typed with Enter until the command ends.
"""

import os
import pty
import re
import select
import sys
import termios

QUIET_SECONDS = 1.0
ESCAPES_AND_SPACES = re.compile(rb"\x1b\[[0-9;?<>=]*[ -/]*[@-~]|\s")
# What a terminal says when it is asked where its cursor is, and what it is.
REPLIES = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


def attend(terminal: int, answer: bytes, keys: bytes) -> None:
    screen = b""
    strokes: list[bytes] = []
    while True:
        is_readable = bool(select.select([terminal], [], [], QUIET_SECONDS)[0])
        if not is_readable and answer in ESCAPES_AND_SPACES.sub(b"", screen):
            # Apart, or Enter would be taken for part of a paste.
            strokes = strokes or [keys, b"\r"]
            os.write(terminal, strokes.pop(0))
        if not is_readable:
            continue
        try:
            shown = os.read(terminal, 65536)
        except OSError:  # The command has closed its terminal.
            return
        screen += shown
        for question, reply in REPLIES.items():
            os.write(terminal, reply * shown.count(question))


def main(answer: str, keys: str, *command: str) -> int:
    pid, terminal = pty.fork()
    if pid == 0:
        termios.tcsetwinsize(0, (40, 120))
        os.execvp(command[0], command)
    attend(terminal, answer.replace(" ", "").encode(), keys.encode())
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
