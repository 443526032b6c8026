"""A small interactive program that says what happens to it, one line each.

It reads single keys, leaves Ctrl-C and Ctrl-Z to the terminal, and quits with
status 7 on `q`. On `s` it stops itself, as full-screen programs do.
"""

import os
import signal
import termios
import tty

cooked = termios.tcgetattr(0)


def say(text: str) -> None:
    os.write(1, f"<{text}>\n".encode())


def say_size(*_: object) -> None:
    columns, rows = os.get_terminal_size(0)
    say(f"size {columns}x{rows}")


def stop(how: signal.Signals) -> None:
    termios.tcsetattr(0, termios.TCSANOW, cooked)
    say("suspending")
    signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(os.getpid(), how)
    listen()
    say("resumed")


def listen() -> None:
    signal.signal(signal.SIGTSTP, lambda *_: stop(signal.SIGTSTP))
    tty.setcbreak(0, termios.TCSANOW)


signal.signal(signal.SIGINT, lambda *_: say("interrupt"))
signal.signal(signal.SIGWINCH, say_size)
listen()
say_size()
while (key := os.read(0, 1).decode()) not in ("q", ""):
    if key == "s":
        stop(signal.SIGSTOP)
    else:
        say(f"key {key}")
termios.tcsetattr(0, termios.TCSANOW, cooked)
raise SystemExit(7)
