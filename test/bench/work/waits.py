"""Threads that wait for a lock, a queue, a socket, a timer and the interpreter's own lock. They
are idle until there is a file named go."""
import os
import queue
import socket
import threading
import time

jobs, lock, (near, far) = queue.Queue(), threading.Lock(), socket.socketpair()


def work():
    while True:
        size = jobs.get()
        total = sum(sorted(range(size), key=str))
        with lock:
            near.sendall(b"%d" % total)
            near.recv(100)


def answer():
    while True:
        question = far.recv(100)
        time.sleep(0.002)
        far.sendall(question)


for target in (work, work, work, answer):
    threading.Thread(target=target, daemon=True).start()
open("ready", "w").close()
while not os.path.exists("go"):
    time.sleep(0.2)
while True:
    for size in (100, 3000, 500):
        jobs.put(size)
    time.sleep(0.04)
