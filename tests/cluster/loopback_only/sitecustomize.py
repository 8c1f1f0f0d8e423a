"""Loaded into every Python process of a test cluster: logs each address used, and stops any but the loopback one."""

import os
import sys


def check_address(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    with open(os.environ["ADDRESS_LOG"], "a") as log:
        print(host, file=log)
    if host != "127.0.0.1":
        raise PermissionError(f"{event} for {host}")


sys.addaudithook(check_address)
